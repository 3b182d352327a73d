#include "provision/engine/scheduler.h"

#include "base/clock.h"
#include "base/signals.h"
#include "provision/engine/commit.h"
#include "provision/engine/connection.h"
#include "provision/engine/identity.h"
#include "provision/engine/limits.h"
#include "provision/engine/pool_guard.h"
#include "provision/steps/steps.h"

#include <sys/resource.h>

#define TICK_SECONDS 0.2
#define SPARE_DESCRIPTORS 32
#define DESCRIPTORS_PER_TASK 5 /* a curl handle holds three */

/* The scheduler's side of a task. */
typedef struct {
    Task *task;
    Progress *progress;
    const Step *const *step; /* in the run's list */
    Outcome outcome;
    double wake_at, began_at;
    GSequenceIter *timer; /* while it sleeps */
    bool woken;           /* news came while it did not */
    bool has_slot;
    bool slots_suffice; /* there is one for every host of the run */
    bool booked;        /* it has waited for its turn to power on */
    bool connected;     /* it counts against the limit on workers until it hangs up */
    char *failure;      /* the code that stopped it */
} Turn;

typedef struct {
    Ledger *ledger;
    Job *job;
    Gate *gate;
    GThreadPool *workers;
    GAsyncQueue *results;
    GQueue ready;      /* turns that may run once the ledger is committed; connected ones first */
    GSequence *timers; /* waiting turns, soonest first */
    Guard *guard;
    GPtrArray *alarms;
    GHashTable *turns; /* by task */
    guint working;     /* turns that a worker has, in a step other than `undo` */
    guint active, connected, max_connected, turned_away;
} Scheduler;

guint scheduler_worker_limit(const Site *site)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, 1 << 20);
    setrlimit(RLIMIT_NOFILE, &limit);
    gint64 others =
        (site->installer == INSTALLER_MAAS ? site->maas.requests : 0) + 2 * (gint64)site->hooks->len;
    return CLAMP(((gint64)limit.rlim_cur - SPARE_DESCRIPTORS) / DESCRIPTORS_PER_TASK - others, 1,
                 site->limits.connections);
}

static const Step *current_step(const Turn *turn)
{
    return turn->task->giving_up ? &undo_step : *turn->step;
}

static const Step *const *first_that_applies(const Step *const *step, const Task *task)
{
    while (*step && (*step)->installs && !task->installing)
        step++;
    return step;
}

/* Whether the task is sure to run again at once, so that it may keep its connection. */
static bool goes_straight_on(const Turn *turn)
{
    const Task *task = turn->task;
    if (turn->outcome == OUTCOME_INTENT)
        return !task->intent_powers_on || turn->booked || !task->host->rack ||
               task->job->site->limits.power_on_spacing == 0;
    const Step *next =
        turn->outcome == OUTCOME_DONE && !task->giving_up ? *first_that_applies(turn->step + 1, task) : NULL;
    return next && (!next->installs || turn->has_slot || turn->slots_suffice);
}

/* No change is made to a machine that has not passed the identity gate. `undo` only takes ours back. */
static Outcome run_step(Turn *turn)
{
    Task *task = turn->task;
    Outcome outcome = current_step(turn)->run(task);
    if (outcome != OUTCOME_INTENT || task->giving_up || task->intent_is_blind)
        return outcome;
    Outcome gate = identity_confirm(task);
    return gate ? gate : OUTCOME_INTENT;
}

static void work(void *data, void *results)
{
    Turn *turn = data;
    Task *task = turn->task;
    if (task->giving_up && g_atomic_int_get(&task->job->cancelled))
        connection_hang_up(task); /* that connection obeys the interruption */
    if (task->bmc && current_step(turn)->installs)
        bmc_logout(task->bmc); /* an installer may keep it waiting */
    task->bmc_failed = false;
    turn->outcome = run_step(turn);
    if (!task->bmc_failed && turn->outcome != OUTCOME_INTENT)
        task->bmc_failing_since = 0;
    if (!goes_straight_on(turn))
        connection_hang_up(task);
    g_async_queue_push(results, turn);
}

static void show(Turn *turn, const char *doing)
{
    if (!same(turn->progress->doing, doing))
        turn->progress->since = clock_now();
    set_text(&turn->progress->doing, doing);
    turn->progress->state = record_state(turn->task->record);
}

static void make_ready(Scheduler *scheduler, Turn *turn)
{
    if (turn->connected)
        g_queue_push_head(&scheduler->ready, turn);
    else
        g_queue_push_tail(&scheduler->ready, turn);
}

static int by_wake_time(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
    return (((const Turn *)a)->wake_at > ((const Turn *)b)->wake_at) -
           (((const Turn *)a)->wake_at < ((const Turn *)b)->wake_at);
}

static void note_waiting(Scheduler *scheduler, Turn *turn, const char *for_what)
{
    Task *task = turn->task;
    if (same(task->record->waiting, for_what) && json_array_size(task->events) == 0)
        return;
    g_autofree char *doing = g_strconcat("waiting for ", for_what, NULL);
    if (!same(task->record->waiting, for_what))
        task_note(task, "%s", doing);
    set_text(&task->record->waiting, for_what);
    commit_store(scheduler->ledger, task);
    show(turn, doing);
}

static void sleep_until(Scheduler *scheduler, Turn *turn, double moment, const char *for_what)
{
    note_waiting(scheduler, turn, for_what);
    turn->wake_at = turn->woken && !turn->booked ? 0 : moment;
    turn->woken = false;
    turn->timer = g_sequence_insert_sorted(scheduler->timers, turn, by_wake_time, NULL);
}

static void leave_slot(Scheduler *scheduler, Turn *turn)
{
    if (turn->has_slot)
        gate_leave(scheduler->gate, turn,
                   turn->task->giving_up && !turn->failure ? "interrupted" : turn->failure);
    turn->has_slot = false;
}

static void finish(Scheduler *scheduler, Turn *turn)
{
    Task *task = turn->task;
    leave_slot(scheduler, turn);
    set_text(&task->record->waiting, NULL);
    if ((!task->giving_up || task->spared) && !record_is_stopped(task->record))
        set_text(&task->record->step, NULL);
    commit_store(scheduler->ledger, task);
    task_rest(task);
    show(turn, NULL);
    scheduler->active--;
    char *alarm = guard_finish(scheduler->guard, task);
    if (alarm)
        g_ptr_array_add(scheduler->alarms, alarm);
}

static void begin_step(Scheduler *scheduler, Turn *turn)
{
    Task *task = turn->task;
    task_begin_step(task);
    turn->began_at = clock_now();
    set_text(&task->record->waiting, NULL);
    if (!task->giving_up)
        set_text(&task->record->step, (*turn->step)->name);
    show(turn, current_step(turn)->name);
    make_ready(scheduler, turn);
}

static void give_up(Scheduler *scheduler, Turn *turn)
{
    turn->task->giving_up = true;
    if (!turn->failure) {
        turn->task->interrupted = true;
        task_note(turn->task, "interrupted");
    }
    begin_step(scheduler, turn);
    commit_store(scheduler->ledger, turn->task);
}

static void stop(Scheduler *scheduler, Turn *turn, const char *code)
{
    set_text(&turn->failure, code);
    give_up(scheduler, turn);
}

static void enter(Scheduler *scheduler, Turn *turn, const Step *const *step)
{
    turn->step = first_that_applies(step, turn->task);
    if (!*turn->step || !(*turn->step)->installs)
        leave_slot(scheduler, turn);
    if (!*turn->step) {
        finish(scheduler, turn);
    } else if ((*turn->step)->installs && !turn->has_slot) {
        set_text(&turn->task->record->waiting, "an install slot");
        show(turn, "waiting for an install slot");
        gate_queue(scheduler->gate, turn);
    } else {
        begin_step(scheduler, turn);
    }
}

static void take_intent(Scheduler *scheduler, Turn *turn)
{
    Task *task = turn->task;
    double now = clock_now();
    double moment = task->intent_powers_on && !turn->booked
                        ? gate_book_power_on(scheduler->gate, task->host->rack, now)
                        : now;
    turn->booked = moment > now;
    if (turn->booked) {
        sleep_until(scheduler, turn, moment, "its turn in the rack to power on");
        return;
    }
    if (turn->has_slot)
        gate_started(scheduler->gate, turn);
    commit_store(scheduler->ledger, task);
    ledger_add_event(scheduler->ledger, task->host->name, "intent", task->intent);
    task->granted = true;
    make_ready(scheduler, turn);
}

static void take_result(Scheduler *scheduler, Turn *turn)
{
    Task *task = turn->task;
    Outcome outcome = turn->outcome;
    if (!task->bmc && !task->ssh) {
        turn->connected = false;
        scheduler->connected--;
    }
    if (!task->giving_up)
        scheduler->working--;
    g_autofree char *failure = NULL;
    if (outcome == OUTCOME_STOP)
        failure = g_strdup(task->spared ? "spared" : commit_cause(task));
    bool ended = outcome == OUTCOME_DONE || outcome == OUTCOME_STOP;
    commit_take_findings(task, current_step(turn), outcome);
    if (ended && !task->giving_up)
        guard_see(scheduler->guard, task);
    turn->booked &= outcome == OUTCOME_INTENT;
    if (task->giving_up && ended) {
        finish(scheduler, turn);
    } else if (outcome == OUTCOME_STOP) {
        stop(scheduler, turn, failure);
    } else if (outcome != OUTCOME_WAIT && !task->giving_up && commit_has_twin(scheduler->ledger, task)) {
        guard_see(scheduler->guard, task);
        stop(scheduler, turn, code_info(CODE_IDENTITY_DUPLICATE)->code);
    } else if (outcome == OUTCOME_DONE) {
        if (task->installing)
            task_add_duration(task, (*turn->step)->name, clock_now() - turn->began_at);
        enter(scheduler, turn, turn->step + 1);
        commit_store(scheduler->ledger, task);
    } else if (outcome == OUTCOME_INTENT) {
        take_intent(scheduler, turn);
    } else {
        sleep_until(scheduler, turn, clock_now() + task->delay, task->waiting);
    }
}

static void admit_installs(Scheduler *scheduler, bool cancelled)
{
    const char *cause = gate_halted_by(scheduler->gate);
    for (Turn *turn; (cancelled || cause) && (turn = gate_turn_away(scheduler->gate));) {
        if (cancelled) {
            give_up(scheduler, turn);
            continue;
        }
        int failures = scheduler->job->site->limits.first_failures;
        if (scheduler->turned_away++ == 0)
            g_ptr_array_add(
                scheduler->alarms,
                g_strdup_printf(
                    "The first %d installs all failed with %s and none has passed, so no more were started.",
                    failures, cause));
        task_stop(turn->task, CODE_INSTALL_HALTED, NULL,
                  "not started: the first %d installs all failed with %s", failures, cause);
        commit_take_findings(turn->task, NULL, OUTCOME_STOP);
        stop(scheduler, turn, code_info(CODE_INSTALL_HALTED)->code);
    }
    for (Turn *turn; (turn = gate_admit(scheduler->gate));) {
        turn->has_slot = true;
        begin_step(scheduler, turn);
    }
}

static Turn *soonest(const Scheduler *scheduler)
{
    return g_sequence_is_empty(scheduler->timers)
               ? NULL
               : g_sequence_get(g_sequence_get_begin_iter(scheduler->timers));
}

static void wake(Scheduler *scheduler, Turn *turn)
{
    g_sequence_remove(g_steal_pointer(&turn->timer));
    make_ready(scheduler, turn);
}

/* Those that are already giving up keep their waits. */
static void wake_interrupted(Scheduler *scheduler)
{
    GSequenceIter *next = g_sequence_get_begin_iter(scheduler->timers);
    while (!g_sequence_iter_is_end(next)) {
        Turn *turn = g_sequence_get(next);
        next = g_sequence_iter_next(next);
        if (!turn->task->giving_up) {
            turn->booked = false;
            wake(scheduler, turn);
        }
    }
}

static void fire_timers(Scheduler *scheduler, bool cancelled)
{
    for (Task *task; (task = g_async_queue_try_pop(scheduler->job->wakeups));) {
        Turn *turn = g_hash_table_lookup(scheduler->turns, task);
        if (turn->timer && !turn->booked)
            wake(scheduler, turn);
        else
            turn->woken = true;
    }
    for (Turn *turn; (turn = soonest(scheduler)) && turn->wake_at <= clock_now();)
        wake(scheduler, turn);
    if (cancelled)
        wake_interrupted(scheduler);
}

/* After an interruption, whatever would run next is replaced by giving up. */
static void divert_ready(Scheduler *scheduler)
{
    GQueue waiting = scheduler->ready;
    g_queue_init(&scheduler->ready);
    for (Turn *turn; (turn = g_queue_pop_head(&waiting));) {
        if (turn->task->giving_up)
            make_ready(scheduler, turn);
        else
            give_up(scheduler, turn);
    }
}

static void dispatch(Scheduler *scheduler)
{
    for (Turn *turn; (turn = g_queue_peek_head(&scheduler->ready)) &&
                     (turn->connected || scheduler->connected < scheduler->max_connected);) {
        scheduler->connected += !turn->connected;
        turn->connected = true;
        if (!turn->task->giving_up)
            scheduler->working++;
        g_thread_pool_push(scheduler->workers, g_queue_pop_head(&scheduler->ready), NULL);
    }
}

/* One round takes in all that has happened, in one transaction, and only then lets anything go on. */
static void play_round(Scheduler *scheduler, Turn *first_result)
{
    Job *job = scheduler->job;
    bool cancelled = g_atomic_int_get(&job->cancelled), writes = !job->dry && (first_result || cancelled);
    if (writes)
        ledger_begin(scheduler->ledger);
    for (Turn *turn = first_result; turn; turn = g_async_queue_try_pop(scheduler->results))
        take_result(scheduler, turn);
    admit_installs(scheduler, cancelled);
    fire_timers(scheduler, cancelled);
    if (cancelled)
        divert_ready(scheduler);
    if (writes && !ledger_commit(scheduler->ledger, NULL)) {
        g_atomic_int_set(&job->ledger_failed, true);
        g_atomic_int_set(&job->cancelled, true);
        divert_ready(scheduler);
    }
    /* Putting hosts back may need the installer, so its calls are cut short only for the interrupted steps.
     */
    g_atomic_int_set(&job->aborts_calls, g_atomic_int_get(&job->cancelled) && scheduler->working);
    dispatch(scheduler);
}

static void play(Scheduler *scheduler, const Observer *observer, const Progress *rows, guint count)
{
    double next_tick = 0;
    for (Turn *result = NULL; play_round(scheduler, result), scheduler->active;) {
        double now = clock_now();
        if (now >= next_tick) {
            observer->tick(rows, count, observer->data);
            next_tick = now + TICK_SECONDS;
        }
        double until = soonest(scheduler) ? MIN(soonest(scheduler)->wake_at, next_tick) : next_tick;
        result =
            g_async_queue_timeout_pop(scheduler->results, (guint64)(MAX(until - now, 0) * G_USEC_PER_SEC));
        if (signals_await(0)) {
            g_atomic_int_set(&scheduler->job->cancelled, true);
            signals_hold(false);
        }
    }
}

/* A twin may have turned up after a host's own task ended. */
static void settle_twins(Scheduler *scheduler, const GPtrArray *tasks)
{
    FOR_EACH (Task, task, tasks)
        if (!findings_find(task->record->findings, CODE_IDENTITY_DUPLICATE) &&
            commit_has_twin(scheduler->ledger, task)) {
            task_leave_pool(task);
            commit_store(scheduler->ledger, task);
        }
}

bool scheduler_run(Ledger *ledger, Job *job, const GPtrArray *tasks, const Step *const *steps,
                   const Observer *observer, GPtrArray *alarms, GError **error)
{
    g_autoptr(Gate) gate = gate_new(&job->site->limits);
    g_autoptr(GAsyncQueue) results = g_async_queue_new();
    g_autoptr(GSequence) timers = g_sequence_new(NULL);
    g_autoptr(Guard) guard = guard_new(ledger, job);
    g_autoptr(GHashTable) by_task = g_hash_table_new(NULL, NULL);
    g_autofree Turn *turns = g_new0(Turn, tasks->len + 1);
    g_autofree Progress *rows = g_new0(Progress, tasks->len + 1);
    Scheduler scheduler = {.ledger = ledger,
                           .job = job,
                           .gate = gate,
                           .results = results,
                           .timers = timers,
                           .turns = by_task,
                           .guard = guard,
                           .alarms = alarms,
                           .max_connected = scheduler_worker_limit(job->site),
                           .workers = g_thread_pool_new(work, results, -1, FALSE, NULL)};
    ledger_watch(ledger, observer->event, observer->data);
    for (guint i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i];
        rows[i] = (Progress){.host = task->host->name, .state = record_state(task->record)};
        turns[i] = (Turn){.task = task,
                          .progress = &rows[i],
                          .slots_suffice = (int)tasks->len <= job->site->limits.installs};
        g_hash_table_insert(by_task, task, &turns[i]);
        if (task->giving_up)
            continue;
        guard_watch(guard, task);
        scheduler.active++;
    }
    for (guint i = 0; i < tasks->len; i++)
        if (!turns[i].task->giving_up)
            enter(&scheduler, &turns[i], steps);
    play(&scheduler, observer, rows, tasks->len);
    g_thread_pool_free(scheduler.workers, FALSE, TRUE);
    if (!job->dry) {
        ledger_begin(ledger);
        settle_twins(&scheduler, tasks);
        ledger_commit(ledger, NULL);
    }
    ledger_watch(ledger, NULL, NULL);
    for (guint i = 0; i < tasks->len; i++) {
        g_free(turns[i].failure);
        g_free(rows[i].doing);
    }
    return ledger_check(ledger, error);
}
