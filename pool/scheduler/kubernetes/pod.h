/* Which pods keep a host busy, and which of them may be evicted. These functions only read a pod's JSON. */
#pragma once

#include "base/json.h"

/* A field selector for the pods that have not finished. One that is terminating has not. */
#define POD_UNFINISHED "status.phase!=Succeeded,status.phase!=Failed"

/* False for a DaemonSet's pod and a mirror pod, which belong to the node and never leave it. */
bool pod_is_work(const json_t *pod);

/* Whether its controller simply starts it elsewhere, it asks for no GPU or other device, and it is not
 * leaving already. Any other pod could be a job that would lose its work. */
bool pod_can_move(const json_t *pod);

/* As in "pod ml/train-0 of Job train", for g_free. `hindrance` says why it was not evicted, and may be NULL.
 */
char *pod_describe(const json_t *pod, const char *hindrance);
