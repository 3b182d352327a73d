/* At a site with no scheduler, the processes that compute on a host's GPUs stand for its jobs. */
#pragma once

#include "provision/options.h"

/* A short text for each process; an empty list for a host that has no GPUs. NULL when the host or its driver
 * does not answer. It changes nothing, and adds no finding. */
json_t *gpu_processes_list(Task *task, GError **error);
