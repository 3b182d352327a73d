/* For `watch`: gives a boot that rackwake started some time, and then leaves the host to a later round, so
 * that one POST does not hold up the watching of the rest. */
#include "provision/access/boots.h"
#include "provision/steps/steps.h"
#include "provision/steps/validation/probe.h"

#define ROUND_WAITS_SECONDS 30.0

static Outcome await_boot(Task *task, G_GNUC_UNUSED void *state)
{
    Outcome outcome;
    connection_leave_ssh(task, probe_host_open(task, &outcome));
    if (outcome == OUTCOME_WAIT && task_overdue(task, ROUND_WAITS_SECONDS))
        return task_spare(task, CODE_HOST_BOOTING, NULL,
                          "it is still booting, so this round did not judge it");
    return outcome;
}

const Step await_boot_step = {.name = "boot", .applies = boots_is_awaited, .run = await_boot};
