/* Runs steps on workers, takes in their outcomes, and keeps the timers. entry.h lists the places that a task
 * can be in.
 *
 * The calling thread owns the ledger, and works in rounds. A round takes in all that has happened, in one
 * transaction. Only when that is committed are locks given up and steps called again, so no change is made
 * before its intent is on disk. A task that waits holds no thread and no connection.
 *
 * After an interruption, or a failure of the ledger, each task gives up in place of its next call. */
#include "base/clock.h"
#include "base/signals.h"
#include "provision/engine/commit.h"
#include "provision/engine/entry.h"

#define TICK_SECONDS 0.2

/* On a worker. Undoing only takes our own changes back, so it needs no gate. */
static Outcome call_step(const Procedure *procedure, TaskEntry *entry)
{
    Task *task = entry->task;
    if (entry->leg != LEG_STEPS && task_is_cancelled(task))
        task_hang_up(task); /* An older connection would obey the interruption. */
    Outcome outcome = entry->running->run(task, entry->state);
    if (outcome != OUTCOME_INTENT || !procedure->gate || entry->leg == LEG_UNDO || task->request.skips_gate)
        return outcome;
    outcome = procedure->gate(task);
    return outcome ? outcome : OUTCOME_INTENT;
}

static void work(void *data, void *user_data)
{
    TaskEntry *entry = data;
    const Dispatcher *dispatcher = user_data;
    if (!entry->after_hang_up)
        entry->outcome = call_step(dispatcher->procedure, entry);
    entry->has_hung_up = entry->after_hang_up || entry->outcome == OUTCOME_WAIT;
    if (entry->has_hung_up)
        task_hang_up(entry->task);
    g_async_queue_push(dispatcher->results, entry);
}

void entry_show(TaskEntry *entry, const char *doing)
{
    if (!same(entry->row->doing, doing))
        entry->row->since = clock_now();
    set_text(&entry->row->doing, doing);
    if (entry->task->record)
        entry->row->state = record_state(entry->task->record);
}

void entry_store(TaskEntry *entry)
{
    if (entry->is_dirty && entry->task->record && commit_store(entry->task))
        entry->closes_again = true;
    entry->is_dirty = false;
}

void dispatcher_make_ready(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (entry->connected)
        g_queue_push_head(&dispatcher->ready, entry);
    else
        g_queue_push_tail(&dispatcher->ready, entry);
}

void dispatcher_when_hung_up(Dispatcher *dispatcher, TaskEntry *entry, Move move)
{
    if (!entry->connected) {
        move(dispatcher, entry);
        return;
    }
    entry->after_hang_up = move;
    dispatcher_make_ready(dispatcher, entry);
}

static int by_wake_time(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    double left = ((const TaskEntry *)a)->wake_at, right = ((const TaskEntry *)b)->wake_at;
    return (left > right) - (left < right);
}

static void start_timer(Dispatcher *dispatcher, TaskEntry *entry)
{
    bool is_interrupted = entry->leg == LEG_STEPS && dispatcher_is_cancelled(dispatcher);
    if (is_interrupted || (entry->woken && !entry->booked))
        entry->wake_at = 0;
    entry->woken = false;
    entry->timer = g_sequence_insert_sorted(dispatcher->timers, entry, by_wake_time, NULL);
}

/* A wait like the last one is not worth a write. */
static void sleep_until(Dispatcher *dispatcher, TaskEntry *entry, double moment, const char *for_what)
{
    Task *task = entry->task;
    route_leave_call_counter(entry);
    g_autofree char *doing = g_strconcat("waiting for ", for_what, NULL);
    if (!same(task->record->waiting, for_what))
        task_note(task, "%s", doing);
    set_text(&task->record->waiting, for_what);
    if (json_array_size(task->events))
        entry_store(entry);
    entry_show(entry, doing);
    entry->wake_at = moment;
    dispatcher_when_hung_up(dispatcher, entry, start_timer);
}

static void take_wait(Dispatcher *dispatcher, TaskEntry *entry)
{
    const StepRequest *request = &entry->task->request;
    entry->booked = false;
    if (request->counter) {
        route_leave_call_counter(entry);
        route_call(dispatcher, entry);
    } else {
        sleep_until(dispatcher, entry, clock_now() + request->delay, request->waiting);
    }
}

static void take_intent(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    double now = clock_now(), turn = now;
    if (task->request.powers_on && !entry->booked)
        turn = spacing_book(dispatcher->power_ons, task->host->rack, now);
    entry->booked = turn > now;
    if (entry->booked) {
        sleep_until(dispatcher, entry, turn, "its turn in the rack to power on");
        return;
    }
    if (entry->counter)
        counter_started(entry->counter, entry);
    task_add_event(task, "intent", task->request.intent);
    entry_store(entry);
    task->request.is_granted = true;
    route_call(dispatcher, entry);
}

static void add_duration(TaskEntry *entry)
{
    json_t *durations = entry->task->record->durations;
    const char *name = entry->running->name;
    if (!entry->has_timed)
        json_object_clear(durations);
    entry->has_timed = true;
    json_int_t spent = (json_int_t)((clock_now() - entry->began_at) * 1000);
    json_object_set_new(durations, name, json_integer(json_int(durations, name) + spent));
}

static void tell_step_ended(Dispatcher *dispatcher, TaskEntry *entry)
{
    FOR_EACH (Service, service, entry->leg == LEG_STEPS ? dispatcher_services(dispatcher) : NULL)
        if (service->step_ended)
            service->step_ended(service, entry->task);
}

static void go_on(Dispatcher *dispatcher, TaskEntry *entry)
{
    NextStep next = entry->task->request.next;
    route_end_step(entry);
    entry->step++;
    if (next == NEXT_IS_FIRST)
        admission_start_over(dispatcher, entry);
    else if (next == NEXT_IS_NONE)
        route_end_work(dispatcher, entry);
    route_proceed(dispatcher, entry);
}

/* A stop in the undoing or the closing goes on record, and does not keep the other such steps from running.
 */
static void take_stop(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    const char *code = task->spared ? NULL : commit_cause(task);
    g_autofree char *cause = g_strdup(code ? code : "spared");
    commit_stop(task);
    tell_step_ended(dispatcher, entry);
    if (entry->leg != LEG_STEPS) {
        go_on(dispatcher, entry);
        return;
    }
    route_leave_call_counter(entry);
    route_give_up(dispatcher, entry, cause);
    route_proceed(dispatcher, entry);
}

static void take_done(Dispatcher *dispatcher, TaskEntry *entry)
{
    bool (*is_timed)(const Task *) = dispatcher->procedure->is_timed;
    tell_step_ended(dispatcher, entry);
    if (entry->leg == LEG_STEPS && is_timed && is_timed(entry->task))
        add_duration(entry);
    go_on(dispatcher, entry);
}

static bool is_vetoed(Dispatcher *dispatcher, TaskEntry *entry)
{
    FOR_EACH (Service, service, entry->leg == LEG_STEPS ? dispatcher_services(dispatcher) : NULL)
        if (service->vet)
            service->vet(service, entry->task);
    return entry->task->found->len > 0;
}

static void take_outcome(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    Outcome outcome = entry->outcome;
    entry->is_dirty = true;
    if (outcome != OUTCOME_INTENT)
        task->calls++;
    if (outcome != OUTCOME_STOP)
        commit_add_findings(task, outcome == OUTCOME_DONE ? entry->running->closes : NULL);

    if (outcome == OUTCOME_WAIT)
        take_wait(dispatcher, entry);
    else if (outcome == OUTCOME_STOP || is_vetoed(dispatcher, entry))
        take_stop(dispatcher, entry);
    else if (outcome == OUTCOME_INTENT)
        take_intent(dispatcher, entry);
    else
        take_done(dispatcher, entry);
}

static void take_result(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (entry->is_abortable)
        dispatcher->abortable--;
    if (entry->has_hung_up) {
        entry->connected = false;
        dispatcher->connected--;
    }
    Move move = entry->after_hang_up;
    entry->after_hang_up = NULL;
    if (move)
        move(dispatcher, entry);
    else
        take_outcome(dispatcher, entry);
}

static TaskEntry *soonest(const Dispatcher *dispatcher)
{
    if (g_sequence_is_empty(dispatcher->timers))
        return NULL;
    return g_sequence_get(g_sequence_get_begin_iter(dispatcher->timers));
}

static void wake(Dispatcher *dispatcher, TaskEntry *entry)
{
    g_sequence_remove(g_steal_pointer(&entry->timer));
    route_call(dispatcher, entry);
}

static void fire_timers(Dispatcher *dispatcher)
{
    for (Task *task; (task = g_queue_pop_head(&dispatcher->run->ended_holds));)
        if (task->is_held)
            admission_end_hold(dispatcher, task->entry);
    for (Task *task; (task = g_async_queue_try_pop(dispatcher->run->wakeups));) {
        TaskEntry *entry = task->entry;
        if (entry->timer && !entry->booked)
            wake(dispatcher, entry);
        else
            entry->woken = true;
    }
    for (TaskEntry *entry; (entry = soonest(dispatcher)) && entry->wake_at <= clock_now();)
        wake(dispatcher, entry);
}

/* Tasks that are already undoing or closing keep their waits. */
static void wake_interrupted(Dispatcher *dispatcher)
{
    FOR_EACH (TaskEntry, entry, dispatcher->entries)
        if (entry->timer && entry->leg == LEG_STEPS)
            wake(dispatcher, entry);
}

static void wind_down(Dispatcher *dispatcher)
{
    if (!dispatcher->has_wound_down) {
        dispatcher->has_wound_down = true;
        wake_interrupted(dispatcher);
        route_dismiss_queued(dispatcher);
    }
    GQueue waiting = dispatcher->ready;
    g_queue_init(&dispatcher->ready);
    for (TaskEntry *entry; (entry = g_queue_pop_head(&waiting));) {
        if (entry->leg != LEG_STEPS || entry->after_hang_up) {
            dispatcher_make_ready(dispatcher, entry);
            continue;
        }
        route_leave_call_counter(entry);
        route_give_up(dispatcher, entry, NULL);
        route_proceed(dispatcher, entry);
    }
}

static void dispatch(Dispatcher *dispatcher)
{
    for (TaskEntry *entry; (entry = g_queue_peek_head(&dispatcher->ready));) {
        if (!entry->connected && dispatcher->connected >= dispatcher->run->max_workers)
            return;
        if (!entry->connected)
            dispatcher->connected++;
        entry->connected = true;
        entry->is_abortable = entry->leg == LEG_STEPS && !entry->after_hang_up;
        if (entry->is_abortable)
            dispatcher->abortable++;
        g_thread_pool_push(dispatcher->workers, g_queue_pop_head(&dispatcher->ready), NULL);
    }
}

static void tick_services(Dispatcher *dispatcher, bool is_last)
{
    FOR_EACH (Service, service, dispatcher_services(dispatcher))
        if (service->tick)
            service->tick(service, is_last);
    admission_take_revisits(dispatcher);
}

static void play_round(Dispatcher *dispatcher, TaskEntry *first_result, bool is_tick)
{
    Run *run = dispatcher->run;
    for (TaskEntry *entry = first_result; entry; entry = g_async_queue_try_pop(dispatcher->results))
        take_result(dispatcher, entry);
    admission_take_revisits(dispatcher);
    if (is_tick) {
        tick_services(dispatcher, false);
        admission_retry_deferred(dispatcher);
    }
    fire_timers(dispatcher);
    route_serve_counters(dispatcher);
    admission_fill(dispatcher);
    if (dispatcher_is_cancelled(dispatcher))
        wind_down(dispatcher);
    if (dispatcher->active == 0)
        tick_services(dispatcher, true);
    if (!run_commit(run))
        wind_down(dispatcher);
    admission_unlock(dispatcher);
    /* Undoing may need the same servers, so their calls are cut short only while interrupted steps run. */
    g_atomic_int_set(&run->aborts_calls, dispatcher_is_cancelled(dispatcher) && dispatcher->abortable);
    dispatch(dispatcher);
}

static TaskEntry *await_result(Dispatcher *dispatcher, double next_tick)
{
    double until = soonest(dispatcher) ? MIN(soonest(dispatcher)->wake_at, next_tick) : next_tick;
    double seconds = admission_has_more(dispatcher) ? 0 : MAX(until - clock_now(), 0);
    TaskEntry *result = g_async_queue_timeout_pop(dispatcher->results, (guint64)(seconds * G_USEC_PER_SEC));
    if (signals_await(0)) {
        g_atomic_int_set(&dispatcher->run->cancelled, true);
        signals_hold(false);
    }
    return result;
}

static void play(Dispatcher *dispatcher, const Observer *observer, const Progress *rows, guint count)
{
    double next_tick = 0;
    for (TaskEntry *result = NULL;; result = await_result(dispatcher, next_tick)) {
        bool is_tick = clock_now() >= next_tick;
        play_round(dispatcher, result, is_tick);
        if (dispatcher->active == 0)
            return;
        if (is_tick)
            next_tick = clock_now() + TICK_SECONDS;
        if (is_tick && observer)
            observer->tick(rows, count, observer->data);
    }
}

static GPtrArray *list_undoing(const Step *const *steps)
{
    GPtrArray *undoing = g_ptr_array_new();
    for (; *steps; steps++)
        if ((*steps)->undo && !g_ptr_array_find(undoing, (*steps)->undo, NULL))
            g_ptr_array_insert(undoing, 0, (Step *)(*steps)->undo);
    g_ptr_array_add(undoing, NULL);
    return undoing;
}

static void add_entries(Dispatcher *dispatcher, Progress *rows)
{
    FOR_EACH (Task, task, dispatcher->run->tasks) {
        rows[task_i] = (Progress){.host = task->host->name, .state = task->last_state};
        TaskEntry *entry = entry_new(dispatcher, task, &rows[task_i]);
        if (task->is_settled)
            continue;
        route_begin_leg(dispatcher, entry, LEG_STEPS);
        admission_enqueue(dispatcher, entry);
    }
}

bool dispatcher_run(Run *run, const Procedure *procedure, const Observer *observer, GError **error)
{
    static const Step *const none[] = {NULL};
    const Step *const *steps = procedure->steps ? procedure->steps : none;
    g_autoptr(GPtrArray) undoing = list_undoing(steps);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func((GDestroyNotify)entry_free);
    g_autoptr(GPtrArray) to_unlock = g_ptr_array_new();
    g_autoptr(GAsyncQueue) results = g_async_queue_new();
    g_autoptr(GSequence) timers = g_sequence_new(NULL);
    guint count = run->tasks->len;
    g_autofree Progress *rows = g_new0(Progress, count + 1);
    Dispatcher dispatcher = {
        .run = run,
        .procedure = procedure,
        .legs = {steps, (const Step *const *)undoing->pdata, procedure->closing ? procedure->closing : none},
        .entries = entries,
        .to_unlock = to_unlock,
        .timers = timers,
        .power_ons = spacing_new(run->site->limits.power_on_spacing),
        .results = results,
    };
    signals_hold(true); /* The workers inherit this. */
    dispatcher.workers = g_thread_pool_new(work, &dispatcher, -1, FALSE, NULL);
    ledger_watch(run->ledger, observer ? observer->event : NULL, observer ? observer->data : NULL);
    add_entries(&dispatcher, rows);
    play(&dispatcher, observer, rows, count);
    g_thread_pool_free(dispatcher.workers, FALSE, TRUE);
    signals_hold(false);
    ledger_watch(run->ledger, NULL, NULL);
    spacing_free(dispatcher.power_ons);
    return ledger_check(run->ledger, error);
}
