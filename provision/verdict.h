/* Takes what steps have found into the ledger, under the rules that look at more than one host. */
#pragma once

#include "pool/ledger.h"
#include "provision/task.h"

/* The code of the finding that best says why the step has stopped. */
const char *verdict_cause(const Task *task);

/* Moves a step's findings into the record. */
void verdict_take_findings(Task *task, const Step *step, Outcome outcome);

/* Stores the record, with the task's events. Does nothing in a dry run. */
void verdict_store(Ledger *ledger, Task *task);

/* True, with a finding, when another host was seen with this one's serial, UUID or MAC. */
bool verdict_has_twin(Ledger *ledger, Task *task);

/* Takes those of these finished tasks that are usable, yet have failed, out of the pool. When they are many,
 * the trouble is more likely ours: then none is removed, and the alarm is returned. */
char *verdict_on_pool(Ledger *ledger, const GPtrArray *were_usable, const GPtrArray *tasks);
