#include "provision/maas/wait.h"

#include "base/clock.h"
#include "base/text.h"
#include "provision/access/boots.h"
#include "provision/maas/erasing.h"
#include "provision/maas/results.h"
#include "provision/maas/settings.h"
#include "provision/steps/steps.h"
#include "redfish/actions/boot.h"

#define RECHECK_SECONDS 30.0 /* costs no request */

bool maas_owns_power(const Task *task)
{
    return settings_have_driver(machine_state(task)->machine);
}

static char *last_event(Task *task, const char *level, bool *is_start)
{
    g_autoptr(json_t) page =
        machine_try(task, "GET", "events/?op=query&id=ID", WORDS("level", level, "limit", "1"), NULL);
    const json_t *event = json_array_get(json_at(page, "events"), 0);
    const char *type = json_text(event, "type"), *description = json_text(event, "description");
    if (is_start)
        *is_start = type && g_strv_contains(
                                WORDS("Commissioning", "Deploying", "Powering on", "Power cycling"), type);
    return type ? g_strdup_printf("%s%s%s", type, description && *description ? ": " : "",
                                  description ? description : "")
                : g_strdup("no event says why");
}

char *maas_wait_last_error(Task *task)
{
    return last_event(task, "ERROR", NULL);
}

static Outcome timed_out(Task *task, const char *for_what, double limit, Code code)
{
    bool never_booted;
    g_autofree char *event = last_event(task, "INFO", &never_booted), *waited = text_from_seconds(limit);
    if (task->record->operation)
        task->record->operation->install.booted = false;
    if (never_booted)
        return task_stop(task, CODE_BOOT_NO_DHCP, "MAAS",
                         "got as far as power: after %s, MAAS has seen no network boot; its last event is %s",
                         waited, event);
    return task_stop(task, code, "MAAS", "waited %s for %s; its last event is %s", waited, for_what, event);
}

/* With power_type=manual, MAAS only changes the status, and the boot must come after that. */
static Outcome boot_for_maas(Task *task, Status status)
{
    Operation *operation = task->record->operation;
    if (maas_owns_power(task) || status == STATUS_RELEASING || status == STATUS_TESTING ||
        !install_progress(task)->claimed)
        return OUTCOME_DONE;
    if (operation->install.booted &&
        (power_has_restarted(task) || !same(record_identity(task->record)->power, "off")))
        return OUTCOME_DONE;
    operation->undo.started = true;
    Outcome outcome = power_restart(task, false, boot_target(task->host->boot_method));
    operation->install.booted = !outcome;
    machine_state(task)->follow_since = maas_clock(maas_of(task)->client);
    return outcome;
}

Outcome maas_wait_machine(Task *task, const json_t *machine, const char *for_what, double limit,
                          Code timeout_code)
{
    MachineState *state = machine_state(task);
    Maas *maas = maas_of(task);
    Status status = machine_status(machine);
    if (state->following != (int)status) {
        state->following = status;
        state->follow_since = maas_clock(maas->client);
    }
    Outcome outcome = boot_for_maas(task, status);
    if (outcome)
        return outcome;
    events_expect_change(maas->events, json_text(machine, "system_id"), status);
    double left = state->follow_since + limit - maas_clock(maas->client);
    if (left <= 0 && clock_now() - state->read_at < -left)
        return timed_out(task, for_what, limit, timeout_code);
    if (left <= 0) /* only a read made after the deadline may condemn it */
        state->read_at = 0;
    return task_sleep(task, CLAMP(left, 0.05, RECHECK_SECONDS), for_what);
}

void maas_wait_begin(Task *task)
{
    Operation *operation = task->record->operation;
    power_allow_restart(task);
    machine_state(task)->following = 0;
    operation->install.booted = false;
    operation->undo.started = true;
    if (maas_owns_power(task))
        boots_begin(task);
    record_advance(task->record, STAGE_INSTALLING);
}

Outcome maas_wait_retry_once(Task *task, Status failed_in, const char *level)
{
    MachineState *state = machine_state(task);
    bool deployment = failed_in == STATUS_DEPLOYING;
    g_autofree char *reason = last_event(task, level, NULL);
    /* MAAS has already tried the BMC dozens of times. */
    bool may_help = state->failures == 0 && !strstr(reason, "Power on");
    /* A second deployment needs a release, and takes the disks as MAAS has them. */
    if (may_help && deployment) {
        Outcome outcome = erasing_allows_release(task, &may_help);
        if (outcome)
            return outcome;
        may_help &= prepare_still_holds(task, state->machine);
    }
    state->following = 0;
    state->failures++;
    if (may_help) {
        task_note(task, "trying once more after: %s", reason);
        return OUTCOME_DONE;
    }
    g_autoptr(json_t) results = machine_try(task, "GET",
                                            deployment ? "nodes/ID/results/current-installation/"
                                                       : "nodes/ID/results/current-commissioning/",
                                            WORDS("include_output", "1"), NULL);
    g_autofree char *log = results_failure(results);
    return task_stop(task, deployment ? CODE_MAAS_DEPLOYMENT : CODE_MAAS_COMMISSIONING, "MAAS", "%s%s%s",
                     reason, log ? "; " : "", log ? log : "");
}
