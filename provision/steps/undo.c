/* Tidies up after a task that stopped or was interrupted, and after a reprovision that crashed.
 *
 * Our boot override is always cleared. A consent to erase ends, unless the task was interrupted after the
 * write or the release had begun. While the disk is untouched, the host is put back as it was found if it
 * holds something, or if its consent has just been withdrawn. */
#include "provision/engine/connection.h"
#include "provision/install/consent.h"
#include "provision/steps/boots.h"
#include "provision/steps/override.h"
#include "provision/steps/steps.h"

static bool holds_something(const Record *record)
{
    return record->has_os || findings_find(record->findings, CODE_HOST_IN_USE) ||
           findings_find(record->findings, CODE_INSTALL_OTHER_DISK) ||
           findings_find(record->findings, CODE_MAAS_AMBIGUOUS_DISK) ||
           findings_find(record->findings, CODE_MAAS_OTHER_LOADER);
}

/* What rackwake did not start is left running, and what an operator switched off is left off. */
static Outcome put_power_back(Task *task)
{
    const Record *record = task->record;
    Outcome outcome = OUTCOME_DONE;
    if (!task->power.was_off) {
        json_decref(connection_system(task, &outcome));
        if (outcome || (boots_is_ours(task) && (outcome = power_reach(task, false, false))))
            return outcome;
        task->power.was_off = true;
    }
    if (!record->install->found_on || record->switched_off)
        return OUTCOME_DONE;
    return power_give_back(task);
}

static Outcome put_back(Task *task)
{
    const Install *install = task->record->install;
    const Installer *installer = task->job->installer;
    Outcome outcome = task->tries ? OUTCOME_DONE : bios_converge(task, install->bios_before, false);
    if (outcome)
        return outcome;
    task->tries = MAX(task->tries, 1); /* the BIOS is dealt with */
    task->needs_restart = false;
    if (task->tries == 1 && install->started && (outcome = put_power_back(task)))
        return outcome;
    task->tries = 2; /* and so is the power, which the installer may now need */
    return installer && installer->put_back ? installer->put_back(task) : OUTCOME_DONE;
}

/* Only the installer knows whether a release that was asked for has happened. */
static Outcome settle_release(Task *task)
{
    const Install *install = task->record->install;
    const Installer *installer = task->job->installer;
    if (!install->releasing || install->phase != PHASE_PREPARING || !installer || !installer->settle_release)
        return OUTCOME_DONE;
    return installer->settle_release(task);
}

static Outcome settle_consent(Task *task)
{
    Install *install = task->record->install;
    Outcome outcome = settle_release(task);
    if (outcome == OUTCOME_WAIT)
        return outcome;
    g_ptr_array_set_size(task->found, 0); /* the next run asks again */
    if (task->interrupted && install_has_begun(install))
        return OUTCOME_DONE;
    task->consent_withdrawn = task->interrupted && install_has_consent(install);
    install_withdraw_consent(install);
    return OUTCOME_DONE;
}

/* The boot that a failed install leaves running is noted, so that the next run can tell it from a later one.
 */
static Outcome leave_running(Task *task)
{
    Outcome outcome = OUTCOME_DONE;
    if (task->interrupted || !task->record->started_at)
        return OUTCOME_DONE;
    if (task->boot.begun && task->bmc_verified && !task->bmc_refused && !task->record->boot_stamp)
        json_decref(connection_system(task, &outcome));
    if (outcome == OUTCOME_WAIT)
        return outcome;
    g_ptr_array_set_size(task->found, 0);
    boots_give_up(task);
    return OUTCOME_DONE;
}

static Outcome undo_install(Task *task)
{
    Record *record = task->record;
    Install *install = record->install;
    if (task->job->installer)
        task->job->installer->release(task->job->installer, task);
    Outcome outcome = task->consent_settled ? OUTCOME_DONE : settle_consent(task);
    if (outcome)
        return outcome;
    task->consent_settled = true;
    if (!task->claimed && findings_find(record->findings, CODE_HOST_IN_USE))
        install->started = false;
    if ((outcome = task->bmc_refused ? OUTCOME_STOP : override_clear(task)))
        return outcome;
    bool goes_back = task->interrupted ? task->consent_withdrawn : holds_something(record);
    if (!goes_back || install->phase != PHASE_PREPARING || g_atomic_int_get(&task->job->ledger_failed))
        return leave_running(task);
    if (task->claimed && (outcome = put_back(task)))
        return outcome;
    if (task->claimed || !install->started)
        install_end(record);
    if (task->interrupted && task->was_usable && !task->boot.was_stopped && record->has_os &&
        !record_is_stopped(record))
        record->stage = STAGE_USABLE;
    return OUTCOME_DONE;
}

static Outcome mirror(Task *task)
{
    const Installer *installer = task->job->installer;
    return installer && installer->mirror && !task->job->dry ? installer->mirror(task) : OUTCOME_DONE;
}

static Outcome undo_changes(Task *task)
{
    if (task->installing && task->record->install)
        return undo_install(task);
    if (task->interrupted && task->boot.owes_power && task->boot.was_stopped &&
        !g_atomic_int_get(&task->job->ledger_failed))
        return power_give_back(task);
    return OUTCOME_DONE;
}

static void report_not_reprovisioned(Task *task, const char *why)
{
    if (findings_find(task->report_findings, CODE_HOST_NOT_REPROVISIONED))
        return;
    findings_add(task->report_findings, CODE_HOST_NOT_REPROVISIONED, NULL, "%s", why);
    task_note(task, "not reprovisioned: %s", why);
}

static Outcome undo(Task *task)
{
    Record *record = task->record;
    if (task->job->reprovision && !task->interrupted)
        record->reprovision_owed = false; /* a finding says why */
    if (task->job->dry || task->spared)
        return OUTCOME_DONE;
    Outcome outcome = undo_changes(task);
    if (outcome == OUTCOME_WAIT || outcome == OUTCOME_INTENT)
        return outcome;
    if (task->job->reprovision && record->reprovision_owed && !install_has_begun(record->install))
        report_not_reprovisioned(task, "it was interrupted before anything was erased");
    return outcome || g_atomic_int_get(&task->job->cancelled) ? outcome : mirror(task);
}

/* A consent outlives its run only for a write or a release that has begun. */
static Outcome take_up(Task *task)
{
    Record *record = task->record;
    Install *install = record->install;
    Outcome outcome = install ? settle_release(task) : OUTCOME_DONE;
    if (outcome || task->job->reprovision || install_has_begun(install))
        return outcome;
    if (record->reprovision_owed || (install && record->has_os))
        report_not_reprovisioned(task, "an earlier reprovision was interrupted before anything was erased");
    if (install)
        install_withdraw_consent(install);
    if (install && record->has_os) {
        task->installing = false;
        if (!task->job->dry && ((outcome = override_clear(task)) || (outcome = put_back(task))))
            return outcome;
        install_end(record);
    }
    record->reprovision_owed = false;
    return OUTCOME_DONE;
}

const Step take_up_step = {"put-back", take_up, false, NULL};
const Step mirror_step = {"mirror", mirror, false, NULL};
const Step undo_step = {"undo", undo, false, NULL};
