/* Faults that come and go: those whose code is IS_INTERMITTENT. A reading that does not show one proves
 * nothing, so the finding stays open as a quiet one, and so does its repair. It keeps its host out only if
 * its code is also STAYS_OUT, and is otherwise a warning.
 *
 * It closes when a burn-in that loads its part passes, when its GPU is replaced, by a waiver, or by `repairs
 * close`. record_set_findings leaves a quiet finding alone, unless the check has found it again. */
#pragma once

#include "provision/options.h"
#include "validate/snapshot.h"

/* Call when task->found has the check's fresh findings, and before they replace the open ones. */
void intermittent_keep(Task *task, const char *check, bool ran);

/* Call when a burn-in has been judged, and its findings are on record. */
void intermittent_pass_load(Task *task, const Snapshot *snapshot);

/* Closes the faults of the InfiniBand links that a test has loaded without a fault, by their adapters. */
void intermittent_pass_links(Task *task, bool (*has_passed)(const Task *task, const char *adapter));

/* `gpus` maps each serial to its address. Call before the record has taken them in. */
void intermittent_see_gpus(Task *task, json_t *gpus);

/* Closes those of the host's that are among `findings`, which are as a repair lists them. */
void intermittent_close(Task *task, const json_t *findings);

/* What the validation before this one showed: the findings that are not quiet, and those that have been
 * closed since. Call it once in each validation. */
GPtrArray *intermittent_take_reported(Record *record);
