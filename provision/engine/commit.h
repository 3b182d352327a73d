/* Takes what steps have found into the ledger. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/task.h"

/* Whether it says only that the BMC could not be read. */
bool commit_is_lost_contact(const Finding *finding);

/* The code of the finding that best says why the step has stopped. */
const char *commit_cause(const Task *task);

/* Moves a step's findings into the record. */
void commit_take_findings(Task *task, const Step *step, Outcome outcome);

/* Stores the record, with the task's events. Does nothing in a dry run. */
void commit_store(Ledger *ledger, Task *task);

/* True, with a finding, when another host was seen with this one's serial, UUID or MAC. */
bool commit_has_twin(Ledger *ledger, Task *task);
