#include "provision/engine/task.h"

#include "base/clock.h"
#include "pool/repairs/replacements.h"

Task *task_new(Job *job, const Host *host, Record *record)
{
    Task task = {
        .job = job,
        .host = host,
        .record = record,
        .report = json_object(),
        .report_findings = findings_new(),
        .found = findings_new(),
        .events = json_array(),
        .was_stopped = record_is_stopped(record),
        .was_usable = record->stage == STAGE_USABLE,
        .was_drained = record->drain,
        .stored_drain = g_strdup(record->drain),
        /* A machine that is already on record has been logged in to before. */
        .login.on_initial =
            host->bmc.initial_password &&
            (record->bmc_password ? same(record->bmc_password, PASSWORD_FACTORY) : !record->serial),
        .installing = job->may_install && (job->reprovision || !record->has_os || record->install),
    };
    set_text(&record->address, host->address);
    set_text(&record->planned_bmc, host->bmc.address);
    if (json_object_size(record->parts) ==
        0) /* what the ledger has is what later readings are compared with */
        replacements_see_hardware(record, NULL);
    return g_memdup2(&task, sizeof task);
}

void task_rest(Task *task)
{
    if (task->installer_state)
        task->free_installer_state(g_steal_pointer(&task->installer_state));
    g_clear_pointer(&task->bmc_memory.root, json_decref);
}

void task_free(Task *task)
{
    if (!task)
        return;
    task_rest(task);
    bmc_free(task->bmc);
    ssh_close(task->ssh);
    record_free(task->record);
    json_decref(task->report);
    g_ptr_array_unref(task->report_findings);
    g_ptr_array_unref(task->found);
    json_decref(task->events);
    json_decref(task->evidence);
    g_free(task->deployment);
    g_free(task->stored_drain);
    g_free(task->shown_as);
    g_free(task->bmc_refused);
    g_free(task->intent);
    g_free(task->waiting);
    g_free(task->power.refusal);
    bmc_memory_clear(&task->bmc_memory);
    g_free(task);
}

void task_reset_power(Task *task)
{
    g_free(task->power.refusal);
    task->power = (PowerChange){0};
}

void task_begin_step(Task *task)
{
    task_reset_power(task);
    task->step_since = clock_now();
    task->tries = task->login_retries = 0;
    task->staging = (Staging){0};
    task->granted = false;
}

void task_add_duration(Task *task, const char *step, double seconds)
{
    json_t *durations = task->record->durations;
    if (!task->timed)
        json_object_clear(durations);
    task->timed = true;
    json_object_set_new(durations, step,
                        json_integer(json_int(durations, step) + (json_int_t)(seconds * 1000)));
}

void task_take_processor(Task *task)
{
    g_async_queue_pop(task->job->processors);
}

void task_leave_processor(Task *task)
{
    g_async_queue_push(task->job->processors, task->job);
}

bool task_overdue(const Task *task, double seconds)
{
    return clock_now() - task->step_since > seconds;
}

void task_note(Task *task, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    task_add_event(task, "note", text);
}

void task_add_event(Task *task, const char *kind, const char *text)
{
    json_array_append_new(task->events, json_pack("{ss so}", "kind", kind, "text", json_from_text(text)));
}

void task_see_parts(Task *task, const char *source, const char *part, json_t *listed)
{
    g_autoptr(GPtrArray) news = g_ptr_array_new_with_free_func(g_free);
    if (source)
        replacements_see(task->record, source, part, listed, news);
    else
        replacements_see_hardware(task->record, news);
    FOR_EACH (const char, text, news)
        task_add_event(task, "replaced", text);
}

Outcome task_wait(Task *task, double least, const char *for_what)
{
    set_text(&task->waiting, for_what);
    task->delay = clock_backoff(clock_now() - task->step_since, least, 10 * least);
    return OUTCOME_WAIT;
}

Outcome task_stop(Task *task, Code code, const char *subject, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    findings_add(task->found, code, subject, "%s", message);
    return OUTCOME_STOP;
}

Outcome task_spare(Task *task, Code code, const char *subject, const char *message)
{
    findings_add(task->report_findings, code, subject, "%s", message);
    task->spared = true;
    return OUTCOME_STOP;
}

void task_drain(Task *task, const char *reason)
{
    g_autofree char *text = g_strconcat("drained for: ", reason, NULL);
    if (!same(task->record->drain, reason))
        task_add_event(task, "drain", text);
    set_text(&task->record->drain, reason);
    task_leave_pool(task);
}

bool task_intend(Task *task, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *intent = g_strdup_vprintf(format, args);
    va_end(args);
    bool committed = task->granted && same(task->intent, intent);
    set_text(&task->intent, intent);
    task->granted = false;
    task->intent_powers_on = task->intent_is_blind = false;
    return committed;
}

const Nic *task_boot_port(const Task *task)
{
    const Hardware *hardware = task->record->hardware;
    const Install *install = task->record->install;
    const char *chosen = install && install->started && !task->host->boot_port ? install->boot_mac : NULL;
    const Nic *port = chosen ? hardware_boot_port(hardware, chosen) : NULL;
    return port ? port : hardware_boot_port(hardware, task->host->boot_port);
}

void task_leave_pool(Task *task)
{
    task->record->stage = MIN(task->record->stage, STAGE_INSTALLED);
}
