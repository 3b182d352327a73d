/* Switches the chassis LED. */
#include "provision/access/connection.h"
#include "provision/access/identity.h"
#include "provision/steps/steps.h"
#include "redfish/actions/indicator.h"

static Outcome locate(Task *task, G_GNUC_UNUSED void *state)
{
    Outcome outcome = identity_confirm(task);
    if (outcome)
        return outcome;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) system = connection_system(task, &outcome);
    if (!system)
        return outcome;
    if (!indicator_set(connection_bmc(task), system, task->options->lights, &error))
        return connection_bmc_failed(task, error);
    json_put(task->report, "led", task->options->lights ? "on" : "off");
    return OUTCOME_DONE;
}

const Step locate_step = {.name = "locate", .run = locate};
