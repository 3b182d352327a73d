/* Switches the chassis LED. */
#include "provision/engine/connection.h"
#include "provision/engine/identity.h"
#include "provision/steps/steps.h"
#include "redfish/actions/indicator.h"

static Outcome locate(Task *task)
{
    Outcome outcome = identity_confirm(task);
    if (outcome)
        return outcome;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) system = connection_system(task, &outcome);
    if (!system)
        return outcome;
    if (!indicator_set(task->bmc, system, task->job->lights, &error))
        return connection_bmc_failed(task, error);
    json_put(task->report, "led", task->job->lights ? "on" : "off");
    return OUTCOME_DONE;
}

const Step locate_step = {"locate", locate, false, NULL};
