/* `blame --drain`. A suspicion is a drain, whose reason names the job, and not a finding: logs give suspects,
 * and only a test convicts. What the tests find is a finding and a repair like any other. Either way the host
 * stays out until `pool resume`. `result` is one of validate/blame/. */
#pragma once

#include "provision/jobs/job.h"

#define BLAME_REASON "blamed for " /* and the job */

/* Fails if a suspect is not in the site. Safety rule 8: unless `is_confirmed`, it also fails if the suspects
 * and the hosts that are still out for the last day's blames would be at least 3, and a fifth of the site. */
bool blame_may_drain(const json_t *result, const Site *site, Ledger *ledger, bool is_confirmed,
                     GError **error);

/* A drain that asks first. The second also says that the tests will follow. */
void job_drain_suspects(Job *job);
void job_drain_suspects_for_tests(Job *job);

/* Puts why each suspect is accused in its history. */
bool blame_record(const json_t *result, const Site *site, Ledger *ledger, GError **error);

/* Validates, and then gives a burn-in to those that pass, once they are idle. */
void job_test_suspects(Job *job);
