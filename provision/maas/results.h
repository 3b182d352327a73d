/* What MAAS's script results say. */
#pragma once

#include "base/json.h"
#include "inventory/disk.h"

#define RESOURCES_SCRIPT "50-maas-01-commissioning"
#define SUPPORT_SCRIPT "maas-support-info"

/* The machine's physical disks, with the WWNs from its commissioning results. */
GPtrArray *results_disks(const json_t *machine, const json_t *results);

/* What commissioning saw on a disk, for g_free; NULL when it is blank. A disk that the results do not
 * describe is not blank. */
char *results_disk_contents(const json_t *results, const Disk *disk);

/* The name and last lines of the first script that failed, or NULL. */
char *results_failure(const json_t *results);
