/* What a snapshot tells of the boot before the present one. It has that only from a host that has restarted
 * and keeps a journal; templates/probe/last-boot.sh makes the files. */
#pragma once

#include "validate/checks.h"

#define LAST_BOOT_SCRIPT "last-boot.sh"

typedef enum { ENDING_UNKNOWN, ENDING_CLEAN, ENDING_ABRUPT } Ending;

/* For a clean one, *words is what the journal says of it. */
Ending last_boot_ending(const Snapshot *snapshot, char **words);

/* Adds the failures in that boot's kernel log, after waivers. It leaves out those that were `reported` while
 * it ran, since a restart is their remedy. */
void last_boot_judge(const CheckInput *evidence, const GPtrArray *reported, GPtrArray *findings);
