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
    const Scheduler *scheduler = user_data;
    if (!entry->after_hang_up)
        entry->outcome = call_step(scheduler->procedure, entry);
    entry->has_hung_up = entry->after_hang_up || entry->outcome == OUTCOME_WAIT;
    if (entry->has_hung_up)
        task_hang_up(entry->task);
    g_async_queue_push(scheduler->results, entry);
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

void scheduler_make_ready(Scheduler *scheduler, TaskEntry *entry)
{
    if (entry->connected)
        g_queue_push_head(&scheduler->ready, entry);
    else
        g_queue_push_tail(&scheduler->ready, entry);
}

void scheduler_when_hung_up(Scheduler *scheduler, TaskEntry *entry, Move move)
{
    if (!entry->connected) {
        move(scheduler, entry);
        return;
    }
    entry->after_hang_up = move;
    scheduler_make_ready(scheduler, entry);
}

static int by_wake_time(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    double left = ((const TaskEntry *)a)->wake_at, right = ((const TaskEntry *)b)->wake_at;
    return (left > right) - (left < right);
}

static void start_timer(Scheduler *scheduler, TaskEntry *entry)
{
    bool is_interrupted = entry->leg == LEG_STEPS && scheduler_is_cancelled(scheduler);
    if (is_interrupted || (entry->woken && !entry->booked))
        entry->wake_at = 0;
    entry->woken = false;
    entry->timer = g_sequence_insert_sorted(scheduler->timers, entry, by_wake_time, NULL);
}

/* A wait like the last one is not worth a write. */
static void sleep_until(Scheduler *scheduler, TaskEntry *entry, double moment, const char *for_what)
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
    scheduler_when_hung_up(scheduler, entry, start_timer);
}

static void take_wait(Scheduler *scheduler, TaskEntry *entry)
{
    const StepRequest *request = &entry->task->request;
    entry->booked = false;
    if (request->counter) {
        route_leave_call_counter(entry);
        route_call(scheduler, entry);
    } else {
        sleep_until(scheduler, entry, clock_now() + request->delay, request->waiting);
    }
}

static void take_intent(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    double now = clock_now(), turn = now;
    if (task->request.powers_on && !entry->booked)
        turn = spacing_book(scheduler->power_ons, task->host->rack, now);
    entry->booked = turn > now;
    if (entry->booked) {
        sleep_until(scheduler, entry, turn, "its turn in the rack to power on");
        return;
    }
    if (entry->counter)
        counter_started(entry->counter, entry);
    task_add_event(task, "intent", task->request.intent);
    entry_store(entry);
    task->request.is_granted = true;
    route_call(scheduler, entry);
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

static void tell_step_ended(Scheduler *scheduler, TaskEntry *entry)
{
    FOR_EACH (Service, service, entry->leg == LEG_STEPS ? scheduler_services(scheduler) : NULL)
        if (service->step_ended)
            service->step_ended(service, entry->task);
}

static void go_on(Scheduler *scheduler, TaskEntry *entry)
{
    route_end_step(entry);
    entry->step++;
    route_proceed(scheduler, entry);
}

/* A stop in the undoing or the closing goes on record, and does not keep the other such steps from running.
 */
static void take_stop(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    const char *code = task->spared ? NULL : commit_cause(task);
    g_autofree char *cause = g_strdup(code ? code : "spared");
    commit_stop(task);
    tell_step_ended(scheduler, entry);
    if (entry->leg != LEG_STEPS) {
        go_on(scheduler, entry);
        return;
    }
    route_leave_call_counter(entry);
    route_give_up(scheduler, entry, cause);
    route_proceed(scheduler, entry);
}

static void take_done(Scheduler *scheduler, TaskEntry *entry)
{
    bool (*is_timed)(const Task *) = scheduler->procedure->is_timed;
    tell_step_ended(scheduler, entry);
    if (entry->leg == LEG_STEPS && is_timed && is_timed(entry->task))
        add_duration(entry);
    go_on(scheduler, entry);
}

static bool is_vetoed(Scheduler *scheduler, TaskEntry *entry)
{
    FOR_EACH (Service, service, entry->leg == LEG_STEPS ? scheduler_services(scheduler) : NULL)
        if (service->vet)
            service->vet(service, entry->task);
    return entry->task->found->len > 0;
}

static void take_outcome(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    Outcome outcome = entry->outcome;
    entry->is_dirty = true;
    if (outcome != OUTCOME_INTENT)
        task->calls++;
    if (outcome != OUTCOME_STOP)
        commit_add_findings(task, outcome == OUTCOME_DONE ? entry->running->closes : NULL);

    if (outcome == OUTCOME_WAIT)
        take_wait(scheduler, entry);
    else if (outcome == OUTCOME_STOP || is_vetoed(scheduler, entry))
        take_stop(scheduler, entry);
    else if (outcome == OUTCOME_INTENT)
        take_intent(scheduler, entry);
    else
        take_done(scheduler, entry);
}

static void take_result(Scheduler *scheduler, TaskEntry *entry)
{
    if (entry->is_abortable)
        scheduler->abortable--;
    if (entry->has_hung_up) {
        entry->connected = false;
        scheduler->connected--;
    }
    Move move = entry->after_hang_up;
    entry->after_hang_up = NULL;
    if (move)
        move(scheduler, entry);
    else
        take_outcome(scheduler, entry);
}

static TaskEntry *soonest(const Scheduler *scheduler)
{
    if (g_sequence_is_empty(scheduler->timers))
        return NULL;
    return g_sequence_get(g_sequence_get_begin_iter(scheduler->timers));
}

static void wake(Scheduler *scheduler, TaskEntry *entry)
{
    g_sequence_remove(g_steal_pointer(&entry->timer));
    route_call(scheduler, entry);
}

static void fire_timers(Scheduler *scheduler)
{
    for (Task *task; (task = g_async_queue_try_pop(scheduler->run->wakeups));) {
        TaskEntry *entry = task->entry;
        if (entry->timer && !entry->booked)
            wake(scheduler, entry);
        else
            entry->woken = true;
    }
    for (TaskEntry *entry; (entry = soonest(scheduler)) && entry->wake_at <= clock_now();)
        wake(scheduler, entry);
}

/* Tasks that are already undoing or closing keep their waits. */
static void wake_interrupted(Scheduler *scheduler)
{
    FOR_EACH (TaskEntry, entry, scheduler->entries)
        if (entry->timer && entry->leg == LEG_STEPS)
            wake(scheduler, entry);
}

static void wind_down(Scheduler *scheduler)
{
    if (!scheduler->has_wound_down) {
        scheduler->has_wound_down = true;
        wake_interrupted(scheduler);
        route_dismiss_queued(scheduler);
    }
    GQueue waiting = scheduler->ready;
    g_queue_init(&scheduler->ready);
    for (TaskEntry *entry; (entry = g_queue_pop_head(&waiting));) {
        if (entry->leg != LEG_STEPS || entry->after_hang_up) {
            scheduler_make_ready(scheduler, entry);
            continue;
        }
        route_leave_call_counter(entry);
        route_give_up(scheduler, entry, NULL);
        route_proceed(scheduler, entry);
    }
}

static void dispatch(Scheduler *scheduler)
{
    for (TaskEntry *entry; (entry = g_queue_peek_head(&scheduler->ready));) {
        if (!entry->connected && scheduler->connected >= scheduler->run->max_workers)
            return;
        if (!entry->connected)
            scheduler->connected++;
        entry->connected = true;
        entry->is_abortable = entry->leg == LEG_STEPS && !entry->after_hang_up;
        if (entry->is_abortable)
            scheduler->abortable++;
        g_thread_pool_push(scheduler->workers, g_queue_pop_head(&scheduler->ready), NULL);
    }
}

static void tick_services(Scheduler *scheduler, bool is_last)
{
    FOR_EACH (Service, service, scheduler_services(scheduler))
        if (service->tick)
            service->tick(service, is_last);
    admission_take_revisits(scheduler);
}

static void play_round(Scheduler *scheduler, TaskEntry *first_result, bool is_tick)
{
    Run *run = scheduler->run;
    for (TaskEntry *entry = first_result; entry; entry = g_async_queue_try_pop(scheduler->results))
        take_result(scheduler, entry);
    admission_take_revisits(scheduler);
    if (is_tick) {
        tick_services(scheduler, false);
        admission_retry_deferred(scheduler);
    }
    fire_timers(scheduler);
    route_serve_counters(scheduler);
    admission_fill(scheduler);
    if (scheduler_is_cancelled(scheduler))
        wind_down(scheduler);
    if (scheduler->active == 0)
        tick_services(scheduler, true);
    if (!run_commit(run))
        wind_down(scheduler);
    admission_unlock(scheduler);
    /* Undoing may need the same servers, so their calls are cut short only while interrupted steps run. */
    g_atomic_int_set(&run->aborts_calls, scheduler_is_cancelled(scheduler) && scheduler->abortable);
    dispatch(scheduler);
}

static TaskEntry *await_result(Scheduler *scheduler, double next_tick)
{
    double until = soonest(scheduler) ? MIN(soonest(scheduler)->wake_at, next_tick) : next_tick;
    double seconds = admission_has_more(scheduler) ? 0 : MAX(until - clock_now(), 0);
    TaskEntry *result = g_async_queue_timeout_pop(scheduler->results, (guint64)(seconds * G_USEC_PER_SEC));
    if (signals_await(0)) {
        g_atomic_int_set(&scheduler->run->cancelled, true);
        signals_hold(false);
    }
    return result;
}

static void play(Scheduler *scheduler, const Observer *observer, const Progress *rows, guint count)
{
    double next_tick = 0;
    for (TaskEntry *result = NULL;; result = await_result(scheduler, next_tick)) {
        bool is_tick = clock_now() >= next_tick;
        play_round(scheduler, result, is_tick);
        if (scheduler->active == 0)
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

static void add_entries(Scheduler *scheduler, Progress *rows)
{
    FOR_EACH (Task, task, scheduler->run->tasks) {
        rows[task_i] = (Progress){.host = task->host->name, .state = task->last_state};
        TaskEntry *entry = entry_new(scheduler, task, &rows[task_i]);
        if (task->is_settled)
            continue;
        route_begin_leg(scheduler, entry, LEG_STEPS);
        admission_enqueue(scheduler, entry);
    }
}

bool scheduler_run(Run *run, const Procedure *procedure, const Observer *observer, GError **error)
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
    Scheduler scheduler = {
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
    scheduler.workers = g_thread_pool_new(work, &scheduler, -1, FALSE, NULL);
    ledger_watch(run->ledger, observer ? observer->event : NULL, observer ? observer->data : NULL);
    add_entries(&scheduler, rows);
    play(&scheduler, observer, rows, count);
    g_thread_pool_free(scheduler.workers, FALSE, TRUE);
    signals_hold(false);
    ledger_watch(run->ledger, NULL, NULL);
    spacing_free(scheduler.power_ons);
    return ledger_check(run->ledger, error);
}
