#include "provision/engine/task.h"

#include "base/clock.h"
#include "pool/ledger/sharing.h"
#include "provision/engine/run.h"

#define LONGEST_POLL_SECONDS 14.5

typedef struct {
    const StateKind *kind;
    void *data;
} State;

static void state_clear(void *element)
{
    State *state = element;
    if (state->kind->clear)
        state->kind->clear(state->data);
    g_free(state->data);
}

Task *task_new(Run *run, const Host *host)
{
    Task task = {
        .run = run,
        .site = run->site,
        .host = host,
        .options = run->options,
        .shared = run->shared,
        .found = findings_new(),
        .events = json_array(),
        .report = json_object(),
        .report_findings = findings_new(),
        .dry = run->dry,
        .states = g_array_new(FALSE, FALSE, sizeof(State)),
    };
    g_array_set_clear_func(task.states, state_clear);
    return g_memdup2(&task, sizeof task);
}

void task_free(Task *task)
{
    if (!task)
        return;
    g_array_unref(task->states);
    record_free(task->record);
    g_ptr_array_unref(task->found);
    json_decref(task->events);
    json_decref(task->evidence);
    json_decref(task->report);
    g_ptr_array_unref(task->report_findings);
    g_free(task->request.intent);
    g_free(task->request.waiting);
    json_decref(task->stored_drains);
    g_free(task);
}

void task_set_record(Task *task, Record *record)
{
    record_free(task->record);
    task->record = record;
    json_decref(task->stored_drains);
    task->stored_drains = record ? json_deep_copy(record->drains) : NULL;
    if (record)
        task->last_state = record_state(record);
}

void *task_state(const Task *task, const StateKind *kind)
{
    for (guint i = 0; i < task->states->len; i++)
        if (g_array_index(task->states, State, i).kind == kind)
            return g_array_index(task->states, State, i).data;
    State state = {kind, g_malloc0(kind->size)};
    g_array_append_val(task->states, state);
    return state.data;
}

void task_forget_state(Task *task, const StateKind *kind)
{
    for (guint i = task->states->len; i-- > 0;)
        if (g_array_index(task->states, State, i).kind == kind)
            g_array_remove_index(task->states, i);
}

void task_forget_states(Task *task, bool all)
{
    for (guint i = task->states->len; i-- > 0;)
        if (all || g_array_index(task->states, State, i).kind->lasts_one_step)
            g_array_remove_index(task->states, i);
}

void task_hang_up(Task *task)
{
    for (guint i = 0; i < task->states->len; i++) {
        const State *state = &g_array_index(task->states, State, i);
        if (state->kind->hang_up)
            state->kind->hang_up(state->data);
    }
}

bool task_is_cancelled(const Task *task)
{
    return g_atomic_int_get(&task->run->cancelled);
}

bool task_overdue(const Task *task, double seconds)
{
    return clock_now() - task->step_since > seconds;
}

Outcome task_sleep(Task *task, double seconds, const char *for_what)
{
    set_text(&task->request.waiting, for_what);
    task->request.delay = seconds;
    return OUTCOME_WAIT;
}

Outcome task_wait(Task *task, double least, const char *for_what)
{
    return task_sleep(task, clock_backoff(clock_now() - task->step_since, least, 10 * least), for_what);
}

Outcome task_poll(Task *task, double least, const char *for_what)
{
    double pause = MAX((clock_now() - task->step_since) / 3, least);
    return task_sleep(task, MIN(pause, LONGEST_POLL_SECONDS) * g_random_double_range(0.97, 1), for_what);
}

bool task_take(Task *task, const char *counter)
{
    if (same(task->counter_for_call, counter))
        return true;
    task->request.counter = counter;
    return false;
}

bool task_intend(Task *task, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *intent = g_strdup_vprintf(format, args);
    va_end(args);
    StepRequest *request = &task->request;
    bool committed = request->is_granted && same(request->intent, intent);
    set_text(&request->intent, intent);
    request->is_granted = request->powers_on = request->skips_gate = false;
    return committed;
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

void task_drop_findings(Task *task)
{
    g_ptr_array_set_size(task->found, 0);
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

void task_leave_pool(Task *task)
{
    record_leave_pool(task->record);
}

void task_drain(Task *task, const char *reason)
{
    g_autoptr(json_t) drains = json_pack("[o]", drain_new(sharing_actor(), reason, clock_wall()));
    task_add_drains(task, drains);
}

void task_add_drains(Task *task, const json_t *drains)
{
    g_autoptr(json_t) fresh = drain_list_without(drains, task->record->drains);
    JSON_EACH (drain, fresh) {
        g_autofree char *text = g_strconcat("drained for: ", json_text(drain, "reason"), NULL);
        task_add_event(task, "drain", text);
    }
    record_add_drains(task->record, fresh);
}

void task_end_drains(Task *task, const json_t *drains)
{
    Record *record = task->record;
    JSON_EACH (drain, drains) {
        if (!drain_list_has(record->drains, drain))
            continue;
        g_autofree char *what = drain_to_text(drain),
                        *text = g_strconcat("ended the drain for: ", what, NULL);
        task_add_event(task, "drain", text);
        json_append_to(task->report, "changes", text);
    }
    bool was_drained = record->drain;
    record_set_drains(record, drain_list_without(record->drains, drains));
    if (was_drained && !record->drain)
        task_add_event(task, "drain", "resumed");
}
