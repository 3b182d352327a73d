/* Power, and the one-time boot override. Nothing counts as done until it reads back. */
#include "base/clock.h"
#include "provision/contact.h"
#include "provision/steps.h"
#include "redfish/boot.h"
#include "redfish/system.h"

#define ASK_AGAIN_SECONDS 30.0
#define ASK_AGAIN_AFTER_REFUSAL_SECONDS 5.0

/* A refusal is kept for the finding and not acted on: BMCs refuse both when the host is already in the state,
 * and when it has only just left it. */
static Outcome ask(Task *task, const json_t *system, bool on, bool gently)
{
    PowerChange *change = &task->power;
    if (!on)
        task_leave_pool(task);
    if (!task_intend(task, "%s", on ? "powering on" : gently ? "shutting down" : "powering off")) {
        task->intent_powers_on = on;
        return OUTCOME_INTENT;
    }
    change->asked_at = clock_now();
    change->since = change->since ? change->since : change->asked_at;
    task->just_started |= on;
    g_autoptr(GError) error = NULL;
    system_reset(task->bmc, system, on ? "On" : gently ? "GracefulShutdown" : "ForceOff", &error);
    set_text(&change->refusal, error ? error->message : NULL);
    change->not_gently |= error && bmc_said_no(error);
    return error && !bmc_said_no(error) ? contact_bmc_failed(task, error) : OUTCOME_DONE;
}

static Outcome reach(Task *task, const json_t *system, bool on, bool gently)
{
    const Timeouts *timeouts = &task->job->site->timeouts;
    PowerChange *change = &task->power;
    const char *wanted = on ? "on" : "off";
    double now = clock_now(), grace = gently ? timeouts->shutdown : 0;
    if (same(system_power(system), wanted)) {
        change->since = change->asked_at = 0;
        set_text(&change->refusal, NULL);
        return OUTCOME_DONE;
    }
    bool grace_over = change->since && now >= change->since + grace,
         force_due = grace_over && change->asked_at < change->since + grace;
    if (!force_due && change->since && now > change->since + grace + timeouts->power)
        return task_stop(
            task, CODE_POWER_STUCK, "power", "asked to power %s, but the BMC still reports '%s'%s%s", wanted,
            system_power(system), change->refusal ? "; " : "", change->refusal ? change->refusal : "");
    if (change->since && !force_due &&
        now < change->asked_at + (change->refusal ? ASK_AGAIN_AFTER_REFUSAL_SECONDS : ASK_AGAIN_SECONDS))
        return task_wait(task, 0.5, on ? "power on" : "power off");
    Outcome outcome = ask(task, system, on, gently && !grace_over && !change->not_gently);
    if (outcome)
        return outcome;
    g_autoptr(json_t) after = contact_system(task, &outcome);
    if (!after)
        return outcome;
    return same(system_power(after), wanted) ? reach(task, after, on, gently)
                                             : task_wait(task, 0.5, on ? "power on" : "power off");
}

Outcome power_reach(Task *task, bool on, bool gently)
{
    Outcome outcome;
    g_autoptr(json_t) system = contact_system(task, &outcome);
    return system ? reach(task, system, on, gently) : outcome;
}

/* With no target it clears the override, if that is of a kind that we arm. */
static Outcome set_override(Task *task, const json_t *system, const char *target)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Override) override = override_read(task->bmc, system, &error);
    if (!override)
        return contact_bmc_failed(task, error);
    bool ours = override->armed &&
                g_strv_contains(WORDS(boot_target(BOOT_PXE), boot_target(BOOT_HTTP), BOOT_TARGET_SETUP),
                                override->armed);
    if (target ? same(override->armed, target) && !override->legacy : !ours)
        return OUTCOME_DONE;
    if (!task_intend(task, "%s one-time %s", target ? "arming a" : "clearing the",
                     same(target ? target : override->armed, BOOT_TARGET_SETUP) ? "boot into BIOS setup"
                                                                                : "network boot"))
        return OUTCOME_INTENT;
    task->record->install->booted = false;
    if (!override_write(task->bmc, override, target, &error))
        return contact_bmc_failed(task, error);
    task->power.armed = target != NULL;
    return OUTCOME_DONE;
}

Outcome power_restart(Task *task, bool gently, const char *target)
{
    PowerChange *change = &task->power;
    if (change->restarted)
        return OUTCOME_DONE;
    Outcome outcome;
    g_autoptr(json_t) system = contact_system(task, &outcome);
    if (!system)
        return outcome;
    if (!change->was_off) {
        bool was_on = !same(system_power(system), "off");
        if ((outcome = reach(task, system, false, gently)))
            return outcome;
        change->was_off = true;
        if (was_on) /* `system` is out of date */
            return power_restart(task, gently, target);
    }
    if (target && !change->since && !change->armed) {
        task->record->install->armed = true;
        if ((outcome = set_override(task, system, target)))
            return outcome;
    }
    if ((outcome = reach(task, system, true, false)))
        return outcome;
    change->restarted = true;
    task->step_since = clock_now();
    return OUTCOME_DONE;
}

Outcome power_disarm(Task *task)
{
    Install *install = task->record->install;
    if (!install || !install->armed || !task->host->bmc.address)
        return OUTCOME_DONE;
    Outcome outcome;
    g_autoptr(json_t) system = contact_system(task, &outcome);
    if (system && !(outcome = set_override(task, system, NULL)))
        install->armed = false;
    return outcome;
}

static Outcome power_on(Task *task)
{
    return power_reach(task, true, false);
}

static Outcome power_off(Task *task)
{
    return power_reach(task, false, task->job->graceful);
}

static Outcome power_cycle(Task *task)
{
    return power_restart(task, task->job->graceful, NULL);
}

/* Turns on an installed host that is off, going by what `discover` has just read. */
static Outcome wake(Task *task)
{
    if (!task->host->bmc.address || same(task->record->hardware->power, "on"))
        return OUTCOME_DONE;
    task_leave_pool(task);
    return power_on(task);
}

const Step power_on_step = {"power-on", power_on, false, WORDS("power")};
const Step power_off_step = {"power-off", power_off, false, WORDS("power")};
const Step power_cycle_step = {"power-cycle", power_cycle, false, WORDS("power")};
const Step wake_step = {"power-on", wake, false, WORDS("power")};
