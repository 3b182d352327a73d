/* Takes what steps have found into the ledger. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/task.h"

/* Whether it says only that the BMC could not be read. */
bool verdict_is_lost_contact(const Finding *finding);

/* The code of the finding that best says why the step has stopped. */
const char *verdict_cause(const Task *task);

/* Moves a step's findings into the record. */
void verdict_take_findings(Task *task, const Step *step, Outcome outcome);

/* Stores the record, with the task's events. Does nothing in a dry run. */
void verdict_store(Ledger *ledger, Task *task);

/* True, with a finding, when another host was seen with this one's serial, UUID or MAC. */
bool verdict_has_twin(Ledger *ledger, Task *task);
