/* Takes what steps have found into the record, and the record into the ledger. */
#pragma once

#include "provision/engine/run.h"

/* The code of the finding that best says why the step has stopped. */
const char *commit_cause(const Task *task);

/* Moves task->found into the record. None is lost: the findings of the checks in `closes`, which may be NULL,
 * replace the open ones, and all others are added to them. */
void commit_add_findings(Task *task, const char *const *closes);

/* The same after a stop, where every check that has a finding has its open ones replaced. */
void commit_stop(Task *task);

/* Stores the record, with the task's events. It stores nothing for a dry task.
 *
 * A drain needs no lock, and nor does a repair that is opened by hand, so another process may have stored one
 * since the record was loaded. It is taken into the record first, and then the result is true. */
bool commit_store(Task *task);
