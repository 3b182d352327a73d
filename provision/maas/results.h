/* What MAAS's script results say. */
#pragma once

#include "base/json.h"
#include "inventory/disk.h"

#define RESOURCES_SCRIPT "50-maas-01-commissioning"
#define SUPPORT_SCRIPT "maas-support-info"

/* Whether every script of the set ran and passed, or was skipped. */
bool results_passed(const json_t *results);

/* Every disk that commissioning saw, also those that MAAS makes no block device of. */
GPtrArray *results_all_disks(const json_t *results);

/* Whether there is a FAT filesystem on the disk, or on anything above it. */
bool results_disk_has_fat(const json_t *results, const Disk *disk);

/* The machine's physical disks, with the WWNs from its commissioning results. */
GPtrArray *results_disks(const json_t *machine, const json_t *results);

/* What commissioning saw on a disk, for g_free; NULL when it is blank. A disk that the results do not
 * describe is not blank. */
char *results_disk_contents(const json_t *results, const Disk *disk);

/* The name and last lines of the first script that failed, or NULL. */
char *results_failure(const json_t *results);
