#pragma once

#include "cli/writers/output.h"

/* The "rollouts" of `status`, and then what the hosts wait for that those do not account for. */
void write_waits(const json_t *result);

/* The "rollout" of --dry-run, and then the findings. */
void write_rollout_order(const json_t *result);
