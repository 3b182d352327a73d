/* A rollout takes hosts of the pool through a job a few at a time; docs/rollouts.md has its rules. */
#pragma once

#include "provision/jobs/job.h"

typedef struct Rollout Rollout;

/* Adds the rollout to the run as a service, before the selection is made. `hosts` may get more. */
Rollout *rollout_new(Run *run, GPtrArray *hosts);

/* What the host's steps are to be told. */
const Options *rollout_options_of(const Rollout *rollout, const Task *task);

/* Whether any of its hosts is in the pool, or is to be brought back into it. */
bool rollout_touches_pool(const Rollout *rollout);

/* Before the question: asks the scheduler, if there is one, what runs on the hosts. */
bool rollout_survey(Rollout *rollout, GError **error);

/* What the operator should know before agreeing, as a list of sentences. */
json_t *rollout_explain(const Rollout *rollout);

/* Stores it, once the operator has agreed. */
void rollout_begin(Rollout *rollout);

/* After a dry run: its settings, and the hosts that it would act on, in order. */
json_t *rollout_order(const Rollout *rollout);
