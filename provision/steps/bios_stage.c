#include "provision/steps/bios_stage.h"

#include "base/clock.h"
#include "provision/engine/connection.h"
#include "redfish/client/message.h"

BiosDiff *bios_read_diff(Task *task, json_t *settings, bool for_install, Outcome *outcome)
{
    const Nic *port = for_install ? task_boot_port(task) : NULL;
    BiosWish wish = {settings, port ? port->id : NULL, task->record->bios_job};
    *outcome = OUTCOME_DONE;
    g_autoptr(json_t) system =
        json_object_size(settings) || wish.port_id ? connection_system(task, outcome) : NULL;
    if (!system)
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(BiosDiff) diff = bios_compare(task->bmc, system, &wish, task->found, &error);
    *outcome = !diff                                           ? connection_bmc_failed(task, error)
               : findings_find(task->found, CODE_BIOS_UNKNOWN) ? OUTCOME_STOP
                                                               : OUTCOME_DONE;
    return *outcome ? NULL : g_steal_pointer(&diff);
}

bool bios_job_conflicts(const BiosDiff *diff)
{
    return dell_job_is_open(&diff->job) && diff->job.state != JOB_RUNNING && json_object_size(diff->unstaged);
}

Outcome bios_check_changes(Task *task, const BiosDiff *diff)
{
    g_autoptr(GError) error = NULL;
    bool had_registry = true;
    /* What is being put back was there before. */
    if (!task->staging.checked && !task->giving_up &&
        !bios_check(task->bmc, diff, task->found, &had_registry, &error))
        return connection_bmc_failed(task, error);
    task->staging.checked = true;
    if (!had_registry && task->job->dry)
        findings_add(task->report_findings, CODE_BIOS_UNCHECKED, NULL,
                     "the BMC gives no attribute registry, so only names and types were checked");
    if (bios_job_conflicts(diff) && !task->job->clear_jobs && !same(diff->job.id, task->record->bios_job))
        task_stop(task, CODE_BIOS_JOB, diff->job.id,
                  "a BIOS job that rackwake did not make is waiting, and a Dell takes one at a time");
    return task->found->len ? OUTCOME_STOP : OUTCOME_DONE;
}

static Outcome look_again(Task *task, const char *for_what, double seconds, Code code, const char *subject,
                          const char *otherwise)
{
    if (clock_now() - MAX(task->step_since, task->staging.asked_at) < seconds)
        return task_wait(task, 0.5, for_what);
    return task_stop(task, code, subject, "%s", otherwise);
}

/* A job that runs is never cut short, and one that has our values is taken over, whoever made it. */
static Outcome follow_job(Task *task, const BiosDiff *diff)
{
    const Timeouts *timeouts = &task->job->site->timeouts;
    const BiosJob *job = &diff->job;
    bool ours = diff->only_ours || task->staging.queued || task->staging.sent;
    if (ours)
        set_text(&task->record->bios_job, job->id);
    task->needs_restart |= ours && job->state != JOB_RUNNING;
    if (job->state == JOB_RUNNING)
        return look_again(task, "a BIOS job to end", timeouts->boot, CODE_BIOS_JOB, job->id,
                          "the job is still running");
    if (job->state == JOB_NEW && task->needs_restart)
        return look_again(task, "the BIOS job to be scheduled", timeouts->bmc, CODE_BIOS_JOB, job->id,
                          "the job stays New; the Lifecycle Controller has not scheduled it");
    return OUTCOME_DONE;
}

static Outcome await_controller(Task *task, const BiosDiff *diff)
{
    Outcome outcome = OUTCOME_DONE;
    g_autoptr(json_t) system = diff->job.queue && !task->granted ? connection_system(task, &outcome) : NULL;
    g_autoptr(GError) error = NULL;
    if (!system || dell_check_ready(task->bmc, system, &error))
        return outcome;
    return error->code == ERR_BUSY
               ? look_again(task, "the Lifecycle Controller", task->job->site->timeouts.bmc, CODE_BIOS_JOB,
                            "Lifecycle Controller", error->message)
               : connection_bmc_failed(task, error);
}

static Outcome delete_job(Task *task, const BiosDiff *diff)
{
    g_autoptr(GError) error = NULL;
    if (task->staging.deleted)
        return look_again(task, "the old BIOS job to go", task->job->site->timeouts.bmc, CODE_BIOS_JOB,
                          diff->job.id, "the job is still there although it was deleted");
    if (!task_intend(task, "deleting the BIOS job %s, with its pending values", diff->job.id))
        return OUTCOME_INTENT;
    task->staging.deleted = bmc_delete(task->bmc, diff->job.uri, &error);
    return error ? connection_bmc_failed(task, error) : OUTCOME_DONE;
}

static Outcome send_values(Task *task, const BiosDiff *diff)
{
    Install *install = task->record->install;
    if (task->staging.sent)
        return look_again(task, "the staged BIOS settings to read back", task->job->site->timeouts.bmc,
                          CODE_BIOS_NOT_APPLIED, NULL,
                          "the BMC accepted the settings, but does not show them as pending");
    Outcome outcome = await_controller(task, diff);
    if (outcome)
        return outcome;
    if (install && !task->giving_up)
        bios_note_undo(diff,
                       install->bios_before = install->bios_before ? install->bios_before : json_object());
    set_text(&task->record->bios_job, NULL);
    g_autofree char *changes = bios_describe(diff);
    if (!task_intend(task, "staging BIOS settings: %s", *changes ? changes : "withdrawing pending changes"))
        return OUTCOME_INTENT;
    g_autoptr(GError) error = NULL;
    if (!bios_stage(task->bmc, diff, &error))
        return connection_bmc_failed(task, error);
    task->staging.sent = true;
    task->staging.queued = diff->job.queue && bmc_last_location(task->bmc);
    return OUTCOME_DONE;
}

/* iDRAC8 makes no job by itself. A job that was just made may be missing from the queue for a moment. */
static Outcome queue_job(Task *task, const BiosDiff *diff)
{
    if (task->staging.queued)
        return look_again(task, "the BIOS job to appear", task->job->site->timeouts.bmc, CODE_BIOS_JOB, NULL,
                          "the settings are pending, but no job for them has appeared");
    Outcome outcome = await_controller(task, diff);
    if (outcome || !task_intend(task, "queueing a job for the pending BIOS settings"))
        return outcome ? outcome : OUTCOME_INTENT;
    g_autoptr(GError) error = NULL;
    task->staging.queued =
        dell_make_job(task->bmc, &diff->job, diff->settings_uri, &error) ||
        same(message_id(message_find(bmc_last_body(task->bmc))), "SYS011"); /* there is one */
    return task->staging.queued ? OUTCOME_DONE : connection_bmc_failed(task, error);
}

Outcome bios_converge(Task *task, json_t *settings, bool for_install)
{
    Outcome outcome;
    g_autoptr(BiosDiff) diff = bios_read_diff(task, settings, for_install, &outcome);
    if (!diff || (diff->job.state != JOB_RUNNING && (outcome = bios_check_changes(task, diff))))
        return outcome;
    task->needs_restart = json_object_size(diff->changes) > 0;
    if (bios_job_conflicts(diff))
        outcome = delete_job(task, diff);
    else if (dell_job_is_open(&diff->job))
        return follow_job(task, diff);
    else if (json_object_size(diff->unstaged) && (diff->shows_pending || !task->staging.sent))
        outcome = send_values(task, diff);
    else if (diff->job.queue && task->needs_restart)
        outcome = queue_job(task, diff);
    else
        return OUTCOME_DONE;
    if (outcome)
        return outcome;
    task->staging.asked_at = clock_now();
    return bios_converge(task, settings, for_install); /* each change is made once, so this ends */
}
