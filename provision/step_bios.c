/* BIOS settings. Before an install they are staged, and share the network boot's power-on.
 * On an installed host a difference is a warning, unless the operator allows a restart. */
#include "provision/contact.h"
#include "provision/steps.h"

BiosDiff *bios_read_diff(Task *task, json_t *wanted, Outcome *outcome)
{
    g_autoptr(json_t) system = contact_system(task, outcome);
    if (!system)
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(BiosDiff) diff = bios_compare(task->bmc, system, wanted, task->found, &error);
    *outcome = !diff                                           ? contact_bmc_failed(task, error)
               : findings_find(task->found, CODE_BIOS_UNKNOWN) ? OUTCOME_STOP
                                                               : OUTCOME_DONE;
    return *outcome ? NULL : g_steal_pointer(&diff);
}

static void remember_old_values(Install *install, const BiosDiff *diff)
{
    if (!install->bios_before)
        install->bios_before = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (diff->current, name, value) {
        g_autofree char *text = bios_value_text(value);
        if (!json_object_get(install->bios_before, name))
            json_put(install->bios_before, name, text);
    }
}

Outcome bios_converge(Task *task, json_t *wanted)
{
    Outcome outcome = OUTCOME_DONE;
    g_autoptr(BiosDiff) diff = json_object_size(wanted) ? bios_read_diff(task, wanted, &outcome) : NULL;
    if (!diff)
        return outcome;
    task->needs_restart = json_object_size(diff->changes) > 0;
    if (json_object_size(diff->unstaged) == 0)
        return OUTCOME_DONE;
    if (task->record->install && !task->giving_up)
        remember_old_values(task->record->install, diff);
    g_autofree char *changes = bios_describe(diff);
    if (!task_intend(task, "staging BIOS settings: %s", *changes ? changes : "withdrawing pending changes"))
        return OUTCOME_INTENT;
    g_autoptr(GError) error = NULL;
    return bios_stage(task->bmc, diff, &error) ? OUTCOME_DONE : contact_bmc_failed(task, error);
}

/* Gives each setting that differs a finding of this code. */
static Outcome report_differences(Task *task, Code code)
{
    Outcome outcome = OUTCOME_DONE;
    g_autoptr(BiosDiff) diff =
        json_object_size(task->host->bios) ? bios_read_diff(task, task->host->bios, &outcome) : NULL;
    if (!diff)
        return outcome;
    const char *name;
    json_t *value;
    json_object_foreach (diff->current, name, value) {
        g_autofree char *seen = bios_value_text(value);
        const char *wanted = json_string_value(json_object_get(task->host->bios, name));
        finding_set_values(findings_add(task->found, code, name, "is %s, expected %s", seen, wanted), wanted,
                           seen);
    }
    return findings_worst(task->found) == RESULT_FAIL ? OUTCOME_STOP : OUTCOME_DONE;
}

/* The BMC may show the new values only some time after POST. */
static Outcome await_values(Task *task, double seconds)
{
    Outcome outcome = report_differences(task, CODE_BIOS_NOT_APPLIED);
    if (findings_find(task->found, CODE_BIOS_NOT_APPLIED) && !task_overdue(task, seconds))
        return task_wait(task, 1, "the BIOS settings to apply");
    task->needs_restart &= outcome != OUTCOME_DONE;
    return outcome;
}

static Outcome configure(Task *task)
{
    Record *record = task->record;
    if (record->install->phase == PHASE_WRITTEN || task->installer_at_work)
        return OUTCOME_DONE;
    Outcome outcome = bios_converge(task, task->host->bios);
    if (!outcome)
        record->stage = MAX(record->stage, STAGE_CONFIGURED);
    return outcome;
}

static Outcome confirm(Task *task)
{
    return task->needs_restart ? await_values(task, task->job->site->timeouts.bmc) : OUTCOME_DONE;
}

static Outcome drift(Task *task)
{
    if (!task->host->bmc.address)
        return OUTCOME_DONE;
    if (!task->job->reboot)
        return report_differences(task, CODE_BIOS_DRIFT);
    Outcome outcome =
        task->needs_restart && task->tries ? OUTCOME_DONE : bios_converge(task, task->host->bios);
    if (outcome || !task->needs_restart)
        return outcome;
    task->tries = 1; /* staged */
    outcome = power_restart(task, true, false);
    return outcome ? outcome : await_values(task, task->job->site->timeouts.boot);
}

const Step configure_step = {"configure", configure, true, NULL};
const Step confirm_bios_step = {"confirm-bios", confirm, true, WORDS("bios")};
const Step bios_drift_step = {"bios", drift, false, WORDS("bios")};
