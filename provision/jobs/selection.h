/* Which of the chosen hosts a job works on. That is settled twice: from a look at the records before the run,
 * on which the question and the preparations rest, and again for each host once it is locked. */
#pragma once

#include "provision/jobs/job.h"

/* Adds the run's tasks. A host that another run holds gets a task that has already failed. */
void selection_make(Run *run, const GPtrArray *hosts);

/* For a host that gets no steps: it is admitted, for the closing steps, only if the installer has yet to be
 * told of its record. */
void selection_settle(Task *task);

/* What that first look has shown. All are false for a host that the job will leave alone. */
bool selection_is_taken(const Task *task);
bool selection_is_to_be_installed(const Task *task);
bool selection_uses_bmc(const Task *task);
bool selection_is_drained(const Task *task);

/* Whether --finding has this code. */
bool selection_names_code(const Options *options, Code code);

/* Fetches the passwords of the BMCs that will be used. */
bool selection_prepare_logins(Run *run, GError **error);

/* Stores that the hosts are to be reprovisioned, so that after a crash `up` can say which were not. */
void selection_note_reprovisions(Run *run);

/* The second look. A host that has changed in a way that the operator has not agreed to is left alone. */
Admission selection_admit(Task *task);
