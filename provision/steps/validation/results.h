/* Keeps the checks' results in the record, and lets a host into the pool once all have passed in its present
 * boot. */
#pragma once

#include "provision/options.h"
#include "validate/checks.h"

CheckInput results_input(const Task *task, const Snapshot *snapshot);

/* Takes `results` and task->found into the record. It stops the task for a failure or an `unknown`. */
Outcome results_keep(Task *task, const Snapshot *snapshot, json_t *results);

void results_report_not_judged(Task *task, const Snapshot *snapshot);

/* Silence leaves the checks that the hardware had called for as unknown as those that are asked for. */
void results_keep_silence(Task *task, const CheckSelection *choice);

/* What passed in another boot, or in one that is not known, counts no longer. True when the host is known to
 * have restarted. */
bool results_follow_boot(Record *record, const Snapshot *snapshot);

/* A host in the pool that has restarted is there on passes that no longer count. */
void results_report_owed(Task *task, bool restarted);

/* Makes the host usable, and ends a drain that is to be resumed, if nothing stands in the way. */
void results_promote(Task *task);

/* Notes what the site file asked of the checks that have passed; see inventory/demands.h. */
void results_note_passes(Task *task, json_t *results);
