/* What the operator is shown before a run erases, restarts or starts anything: each machine as its BMC gives
 * it now. The identity gate then holds the run to the machines that were shown. */
#pragma once

#include "provision/jobs/job.h"

/* It has `action`, perhaps a `note`, and the `hosts`, of which there are none when there is nothing to ask.
 * Each host has `name`, `machine`, `state`, perhaps `bmc`, and `disks` if its root is to be erased. It stores
 * nothing.
 */
json_t *question_make(Run *run, GError **error);
