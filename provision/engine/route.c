/* Chooses a task's next step, and gets the task a place in that step's counters.
 *
 * A step that does not apply is passed over here, so it costs neither a worker nor a write to the ledger. */
#include "base/clock.h"
#include "provision/engine/commit.h"
#include "provision/engine/entry.h"

/* For a place that is given up with neither a pass nor a code to show. */
#define NO_VERDICT "interrupted"

void route_begin_leg(Dispatcher *dispatcher, TaskEntry *entry, Leg leg)
{
    entry->leg = leg;
    entry->step = dispatcher->legs[leg];
    entry->closes_again = false;
}

void route_leave_call_counter(TaskEntry *entry)
{
    if (entry->call_counter)
        counter_leave(g_steal_pointer(&entry->call_counter), entry, NULL);
    entry->task->counter_for_call = NULL;
}

static void leave_counter(TaskEntry *entry)
{
    const char *failure = entry->failure;
    if (!failure && (entry->task->giving_up || !entry->has_used_counter))
        failure = NO_VERDICT;
    if (entry->counter)
        counter_leave(g_steal_pointer(&entry->counter), entry, failure);
    entry->has_used_counter = false;
}

void route_end_step(TaskEntry *entry)
{
    if (entry->running && entry->running->clear)
        entry->running->clear(entry->state);
    g_clear_pointer(&entry->state, g_free);
    entry->running = NULL;
    entry->booked = false;
    entry->task->request.counter = NULL;
    entry->task->request.is_granted = false;
    entry->task->request.next = NEXT_IN_ORDER;
    task_forget_states(entry->task, false);
}

void route_give_up(Dispatcher *dispatcher, TaskEntry *entry, const char *failure)
{
    Task *task = entry->task;
    route_end_step(entry);
    set_text(&entry->failure, failure);
    task->giving_up = true;
    if (!failure) {
        task->interrupted = true;
        task_note(task, "interrupted");
    }
    entry->is_dirty = true;
    route_begin_leg(dispatcher, entry, LEG_UNDO);
}

/* The record goes on naming the step that failed or was interrupted. */
void route_end_work(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    leave_counter(entry);
    if (task->record) {
        entry->is_dirty = true;
        set_text(&task->record->waiting, NULL);
        if (task->was_taken && (!task->giving_up || task->spared) && !record_is_stopped(task->record))
            set_text(&task->record->step, NULL);
    }
    FOR_EACH (Service, service, dispatcher_services(dispatcher))
        if (service->task_ended)
            service->task_ended(service, task);
    entry_store(entry);
    route_begin_leg(dispatcher, entry, LEG_CLOSING);
}

static void make_revisits(TaskEntry *entry)
{
    g_autoptr(GArray) requests = g_steal_pointer(&entry->revisits);
    for (guint i = 0; i < requests->len; i++) {
        const RevisitRequest *request = &g_array_index(requests, RevisitRequest, i);
        request->visit(entry->task, request->data);
    }
    entry->is_dirty = true;
    entry_store(entry);
}

/* The closing steps tell others what the record says, so they run again when that has changed under them. */
static void end_closing(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (entry->is_dirty)
        set_text(&entry->task->record->waiting, NULL);
    entry_store(entry);
    if (entry->closes_again)
        route_begin_leg(dispatcher, entry, LEG_CLOSING);
    else
        entry->leg = LEG_ENDED;
    FOR_EACH (Service, service, entry->leg == LEG_ENDED ? dispatcher_services(dispatcher) : NULL)
        if (service->task_closed)
            service->task_closed(service, entry->task);
}

static bool is_held(TaskEntry *entry, const Step *step)
{
    entry->held_for = step->hold ? step->hold(entry->task) : NULL;
    return entry->held_for;
}

/* Moves the entry on to the next step that has work to do; NULL when the task has ended. */
static const Step *find_step(Dispatcher *dispatcher, TaskEntry *entry)
{
    while (entry->leg != LEG_ENDED) {
        const Step *step = *entry->step;
        if (entry->leg == LEG_CLOSING && entry->revisits) {
            make_revisits(entry);
            route_begin_leg(dispatcher, entry, LEG_CLOSING);
        } else if (!step && entry->leg == LEG_CLOSING) {
            end_closing(dispatcher, entry);
        } else if (!step) {
            route_end_work(dispatcher, entry);
        } else if (step->applies && !step->applies(entry->task)) {
            entry->step++;
        } else if (entry->leg == LEG_STEPS && dispatcher_is_cancelled(dispatcher)) {
            route_give_up(dispatcher, entry, NULL);
        } else if (!is_held(entry, step) && !step->run) {
            commit_add_findings(entry->task, step->closes);
            entry->is_dirty = true;
            entry->step++;
        } else {
            return step;
        }
    }
    return NULL;
}

static void begin_step(Dispatcher *dispatcher, TaskEntry *entry, const Step *step)
{
    Task *task = entry->task;
    entry->running = step;
    entry->state = g_malloc0(step->state_size);
    entry->began_at = task->step_since = clock_now();
    entry->has_used_counter |= entry->counter && step->counter;
    if (entry->leg == LEG_STEPS)
        set_text(&task->record->step, step->name);
    if (task->record->waiting) {
        set_text(&task->record->waiting, NULL);
        entry->is_dirty = true;
    }
    entry_store(entry);
    entry_show(entry, step->name);
    route_call(dispatcher, entry);
}

/* False when the entry has gone to queue for it. */
static bool take_or_park(Dispatcher *dispatcher, TaskEntry *entry, Counter *counter, Counter **place)
{
    if (counter_try(counter)) {
        *place = counter;
        return true;
    }
    route_leave_call_counter(entry);
    entry->queues_for = counter;
    dispatcher_when_hung_up(dispatcher, entry, admission_park);
    return false;
}

/* A host that starts again from its first step keeps the place that it has queued for. */
static bool keeps_counter(const TaskEntry *entry, const Counter *wanted)
{
    if (entry->leg == LEG_UNDO || entry->counter == wanted)
        return true;
    return !wanted && entry->parked_at && entry->step < entry->parked_at;
}

void route_proceed(Dispatcher *dispatcher, TaskEntry *entry)
{
    const Step *step = find_step(dispatcher, entry);
    if (!step) {
        route_leave_call_counter(entry);
        dispatcher_when_hung_up(dispatcher, entry, admission_release);
        return;
    }
    Counter *counter = entry->leg == LEG_STEPS ? run_counter(dispatcher->run, step->counter) : NULL,
            *call_counter = run_counter(dispatcher->run, step->call_counter);
    if (entry->counter && !keeps_counter(entry, counter))
        leave_counter(entry);
    if (entry->call_counter != call_counter)
        route_leave_call_counter(entry);

    if (entry->held_for) {
        entry->queues_for = NULL;
        dispatcher_when_hung_up(dispatcher, entry, admission_park);
        return;
    }
    if (counter && !entry->counter && counter_halted_by(counter)) {
        counter_rule(counter)->turn_away(entry->task, counter_halted_by(counter));
        g_autofree char *cause = g_strdup(commit_cause(entry->task));
        commit_stop(entry->task);
        route_give_up(dispatcher, entry, cause);
        route_proceed(dispatcher, entry);
        return;
    }
    if (counter && !entry->counter && !take_or_park(dispatcher, entry, counter, &entry->counter))
        return;
    bool may_park = !entry->counter && entry->leg != LEG_UNDO;
    if (call_counter && !entry->call_counter && may_park &&
        !take_or_park(dispatcher, entry, call_counter, &entry->call_counter))
        return;
    begin_step(dispatcher, entry, step);
}

static bool is_to_be_interrupted(const Dispatcher *dispatcher, const TaskEntry *entry)
{
    return entry->leg == LEG_STEPS && dispatcher_is_cancelled(dispatcher);
}

static void queue_in_step(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (is_to_be_interrupted(dispatcher, entry)) {
        dispatcher_make_ready(dispatcher, entry);
        return;
    }
    dispatcher->queued_in_step++;
    counter_queue(entry->queues_for, entry);
}

void route_call(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    const char *name = task->request.counter ? task->request.counter : entry->running->call_counter;
    Counter *counter = run_counter(dispatcher->run, name);
    if (counter && !entry->call_counter && !counter_try(counter)) {
        entry->queues_for = counter;
        dispatcher_when_hung_up(dispatcher, entry, queue_in_step);
        return;
    }
    if (counter && !entry->call_counter)
        entry->call_counter = counter;
    task->counter_for_call = name;
    task->request.counter = NULL;
    dispatcher_make_ready(dispatcher, entry);
}

/* A parked host is admitted whatever the limit on workers, since hosts within it may queue behind this one.
 */
static void give_place(Dispatcher *dispatcher, TaskEntry *entry, Counter *counter)
{
    if (entry->running) {
        dispatcher->queued_in_step--;
        entry->call_counter = counter;
        route_call(dispatcher, entry);
        return;
    }
    if (same((*entry->step)->call_counter, counter_rule(counter)->name))
        entry->call_counter = counter;
    else
        entry->counter = counter;
    admission_admit(dispatcher, entry);
}

void route_serve_counters(Dispatcher *dispatcher)
{
    FOR_EACH (Counter, counter, dispatcher->run->counters) {
        for (TaskEntry *entry; counter_halted_by(counter) && (entry = counter_dismiss(counter));)
            admission_enqueue(dispatcher, entry);
        for (TaskEntry *entry; (entry = counter_admit(counter));)
            give_place(dispatcher, entry, counter);
    }
}

void route_dismiss_queued(Dispatcher *dispatcher)
{
    FOR_EACH (TaskEntry, entry, dispatcher->entries)
        if (entry->task->is_held)
            admission_end_hold(dispatcher, entry);
    FOR_EACH (Counter, counter, dispatcher->run->counters) {
        g_autoptr(GPtrArray) staying = g_ptr_array_new();
        for (TaskEntry *entry; (entry = counter_dismiss(counter));) {
            if (entry->leg != LEG_STEPS) {
                g_ptr_array_add(staying, entry);
            } else if (entry->running) {
                dispatcher->queued_in_step--;
                dispatcher_make_ready(dispatcher, entry);
            } else {
                admission_enqueue(dispatcher, entry);
            }
        }
        FOR_EACH (TaskEntry, entry, staying)
            counter_queue(counter, entry);
    }
}
