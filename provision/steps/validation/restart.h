/* Restarts that nobody asked for. A host has restarted when its boot id is not the one that was last checked.
 *
 * A restart is expected once rackwake has asked to stop the host, has begun an operation on it, or has it out
 * for a drain or a fault, which people mend with the power off. The record keeps that, so it outlives the
 * run. Switching on a host that had gone off by itself does not make its restart expected. */
#pragma once

#include "provision/options.h"
#include "validate/snapshot.h"

bool restart_has_happened(const Record *record, const Snapshot *snapshot);

/* Adds to task->found the restart, if it was not expected, and the failures that the last boot logged. It
 * also closes a `host.restarted` that is a day old. Call it before results_follow_boot. */
void restart_judge(Task *task, const Snapshot *snapshot);
