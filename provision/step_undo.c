/* Tidies up after an install that stopped or was interrupted. Our boot override is always cleared.
 * A host that turned out to hold something, and whose disk we never touched, is put back as it was found. */
#include "provision/install.h"
#include "provision/steps.h"

static bool holds_something(const Record *record)
{
    return record->has_os || findings_find(record->findings, CODE_HOST_IN_USE) ||
           findings_find(record->findings, CODE_INSTALL_OTHER_DISK);
}

static Outcome put_back(Task *task)
{
    const Install *install = task->record->install;
    Outcome outcome = task->tries ? OUTCOME_DONE : bios_converge(task, install->bios_before, false);
    if (outcome)
        return outcome;
    task->tries = 1; /* the BIOS is dealt with */
    if (install->started &&
        (outcome = install->found_on ? power_restart(task, false, NULL) : power_reach(task, false, false)))
        return outcome;
    return task->job->installer->put_back ? task->job->installer->put_back(task) : OUTCOME_DONE;
}

static Outcome undo_install(Task *task)
{
    Record *record = task->record;
    Install *install = record->install;
    if (!task->installing || !install || task->job->dry)
        return OUTCOME_DONE;
    if (task->job->installer)
        task->job->installer->release(task->job->installer, task);
    /* An interrupted run may be resumed. One that failed has used up its consent. */
    bool interrupted = g_atomic_int_get(&task->job->cancelled);
    if (!task->interrupted)
        install_withdraw_consent(install);
    if (!task->claimed && findings_find(record->findings, CODE_HOST_IN_USE))
        install->started = false;
    Outcome outcome = task->bmc_refused ? OUTCOME_STOP : power_disarm(task);
    if (outcome || interrupted || install->phase != PHASE_PREPARING || !holds_something(record))
        return outcome;
    if (task->claimed && (outcome = put_back(task)))
        return outcome;
    if (task->claimed || !install->started)
        install_end(record);
    return OUTCOME_DONE;
}

static Outcome mirror(Task *task)
{
    const Installer *installer = task->job->installer;
    return installer && installer->mirror && !task->job->dry ? installer->mirror(task) : OUTCOME_DONE;
}

static Outcome undo(Task *task)
{
    Outcome outcome = undo_install(task);
    return outcome || g_atomic_int_get(&task->job->cancelled) ? outcome : mirror(task);
}

const Step mirror_step = {"mirror", mirror, false, NULL};
const Step undo_step = {"undo", undo, false, NULL};
