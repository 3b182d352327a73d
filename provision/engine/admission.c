/* A host is locked, and its record is in memory, only while it is worked on.
 *
 * Hosts are admitted in order, as workers become free. One that has to queue for a counter before a step is
 * parked: its record is stored and its lock given up, so that other commands can get at it. When its place
 * comes it is admitted again, and the selection is checked again. If another run has worked on it meanwhile,
 * what the earlier steps read may be out of date, so it starts again from the first one. */
#include "base/clock.h"
#include "provision/engine/entry.h"

#define ADMISSIONS_PER_ROUND 256 /* so that no transaction keeps other processes waiting for long */
#define PATIENCE_SECONDS 600

TaskEntry *entry_new(Dispatcher *dispatcher, Task *task, Progress *row)
{
    TaskEntry *entry = g_memdup2(&(TaskEntry){.task = task, .row = row, .leg = LEG_ENDED}, sizeof(TaskEntry));
    g_ptr_array_add(dispatcher->entries, entry);
    return task->entry = entry;
}

void entry_free(TaskEntry *entry)
{
    entry->task->entry = NULL;
    g_clear_pointer(&entry->revisits, g_array_unref);
    g_free(entry->failure);
    g_free(entry->parked_with);
    g_free(entry);
}

void admission_enqueue(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (!entry->is_active)
        dispatcher->active++;
    entry->is_active = true;
    g_queue_push_tail(&dispatcher->admissions, entry);
}

static void unload(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    if (dispatcher->run->dry && !dispatcher->procedure->is_preview)
        return;
    if (task->record && !task->dry)
        g_ptr_array_add(dispatcher->to_unlock, task);
    task_set_record(task, NULL);
    task->dry = dispatcher->run->dry;
}

void admission_unlock(Dispatcher *dispatcher)
{
    FOR_EACH (const Task, task, dispatcher->to_unlock)
        if (!task->record) /* It may have been admitted again in the same round. */
            ledger_unlock(dispatcher->run->ledger, task->host->name);
    g_ptr_array_set_size(dispatcher->to_unlock, 0);
}

void admission_park(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    if (entry->leg == LEG_STEPS && dispatcher_is_cancelled(dispatcher)) {
        route_proceed(dispatcher, entry);
        return;
    }
    const char *waiting = entry->queues_for ? counter_rule(entry->queues_for)->waiting : entry->held_for;
    if (entry->leg == LEG_STEPS) {
        entry->parked_at = entry->step;
        set_text(&entry->parked_with, waiting);
        set_text(&task->record->waiting, waiting);
        entry->is_dirty = true;
    }
    entry_store(entry);
    task->parked_in = record_state(task->record);
    g_autofree char *doing = g_strconcat("waiting for ", waiting, NULL);
    entry_show(entry, doing);
    unload(dispatcher, entry);
    if (entry->queues_for)
        counter_queue(entry->queues_for, entry);
    else
        task->is_held = true;
}

void admission_end_hold(Dispatcher *dispatcher, TaskEntry *entry)
{
    entry->task->is_held = false;
    set_text(&entry->parked_with, NULL);
    admission_enqueue(dispatcher, entry);
}

static void revive(Dispatcher *dispatcher, TaskEntry *entry)
{
    entry->task->is_revisit = true;
    route_begin_leg(dispatcher, entry, LEG_CLOSING);
    admission_enqueue(dispatcher, entry);
}

void admission_release(Dispatcher *dispatcher, TaskEntry *entry)
{
    entry_show(entry, NULL);
    route_leave_call_counter(entry);
    unload(dispatcher, entry);
    if (!dispatcher->run->dry && !dispatcher->procedure->is_preview)
        task_forget_states(entry->task, true);
    entry->leg = LEG_ENDED;
    entry->is_active = false;
    dispatcher->active--;
    if (entry->revisits)
        revive(dispatcher, entry);
}

void admission_take_revisits(Dispatcher *dispatcher)
{
    GArray *requests = dispatcher->run->revisits;
    for (guint i = 0; i < requests->len; i++) {
        const RevisitRequest *request = &g_array_index(requests, RevisitRequest, i);
        TaskEntry *entry = request->task->entry;
        if (!entry)
            entry = entry_new(dispatcher, request->task, &dispatcher->spare_row);
        if (!entry->revisits)
            entry->revisits = g_array_new(FALSE, FALSE, sizeof(RevisitRequest));
        g_array_append_vals(entry->revisits, request, 1);
        if (!entry->is_active)
            revive(dispatcher, entry);
    }
    g_array_set_size(requests, 0);
}

/* Ends a task that has no record. */
static void drop(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (entry->leg == LEG_STEPS) {
        entry->task->was_taken = false;
        route_end_work(dispatcher, entry);
    }
    g_clear_pointer(&entry->revisits, g_array_unref);
    admission_release(dispatcher, entry);
}

static void drop_interrupted(Dispatcher *dispatcher, TaskEntry *entry)
{
    if (entry->leg == LEG_STEPS)
        entry->task->giving_up = entry->task->interrupted = true;
    drop(dispatcher, entry);
}

static bool waits_for_holder(const Dispatcher *dispatcher, const TaskEntry *entry)
{
    WhenBusy when_busy = dispatcher->procedure->when_busy;
    if (dispatcher_is_cancelled(dispatcher) || when_busy == BUSY_SKIP || when_busy == BUSY_RUN_DRY)
        return false;
    if (entry->deferred_since && clock_now() - entry->deferred_since > PATIENCE_SECONDS)
        return false;
    if (entry->leg == LEG_STEPS && when_busy == BUSY_WAIT)
        return true;
    return ledger_holder_is_passing(dispatcher->run->ledger, entry->task->host->name);
}

static void meet_holder(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    if (waits_for_holder(dispatcher, entry)) {
        if (!entry->deferred_since)
            entry->deferred_since = clock_now();
        route_leave_call_counter(entry);
        entry_show(entry, "waiting for the run that holds it");
        g_queue_push_tail(&dispatcher->deferred, entry);
    } else if (entry->leg != LEG_STEPS || dispatcher_is_cancelled(dispatcher)) {
        drop_interrupted(dispatcher, entry);
    } else {
        run_leave_busy(task, dispatcher->procedure->when_busy);
        drop(dispatcher, entry);
    }
}

/* The holder may let go between the attempt and the look at who it is, so a failure is tried once more. */
static bool lock(const Dispatcher *dispatcher, const TaskEntry *entry)
{
    Ledger *ledger = dispatcher->run->ledger;
    const char *name = entry->task->host->name;
    return ledger_lock(ledger, name) || (!waits_for_holder(dispatcher, entry) && ledger_lock(ledger, name));
}

/* False when the entry has been deferred or has ended. */
static bool load(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    Ledger *ledger = dispatcher->run->ledger;
    const Procedure *procedure = dispatcher->procedure;
    task->dry = dispatcher->run->dry || procedure->is_preview;
    if (!task->dry && !lock(dispatcher, entry)) {
        if (procedure->when_busy != BUSY_RUN_DRY) {
            meet_holder(dispatcher, entry);
            return false;
        }
        task->dry = true;
    }
    entry->deferred_since = 0;
    g_autoptr(Record) record = procedure->is_preview ? ledger_peek(ledger, task->host->name, SECTION_BRIEF)
                                                     : ledger_load(ledger, task->host->name);
    if (!ledger_check(ledger, NULL)) { /* What it gave would pass for a new host. */
        drop_interrupted(dispatcher, entry);
        return false;
    }
    task_set_record(task, g_steal_pointer(&record));
    return true;
}

static void ask_job(Dispatcher *dispatcher, TaskEntry *entry)
{
    const Procedure *procedure = dispatcher->procedure;
    entry->task->was_taken = !procedure->admit || procedure->admit(entry->task) == ADMIT_WORK;
    if (!entry->task->was_taken)
        route_end_work(dispatcher, entry);
}

/* Every run that works on a host changes what its record says that it waits for. */
static void check_selection(Dispatcher *dispatcher, TaskEntry *entry)
{
    Task *task = entry->task;
    if (!entry->parked_at || !same(task->record->waiting, entry->parked_with)) {
        entry->step = dispatcher->legs[LEG_STEPS];
        task->was_stopped = record_is_stopped(task->record);
        task->was_usable = task->record->stage == STAGE_USABLE || task->record->is_set_aside;
    }
    ask_job(dispatcher, entry);
}

/* Storing the record takes in a drain that another run has made. */
void admission_start_over(Dispatcher *dispatcher, TaskEntry *entry)
{
    entry->task->parked_in = record_state(entry->task->record);
    entry_store(entry);
    entry->step = dispatcher->legs[LEG_STEPS];
    ask_job(dispatcher, entry);
}

void admission_admit(Dispatcher *dispatcher, TaskEntry *entry)
{
    bool has_nothing_to_undo = !entry->parked_at && !*dispatcher->legs[LEG_UNDO];
    if (entry->leg == LEG_STEPS && *entry->step && has_nothing_to_undo &&
        dispatcher_is_cancelled(dispatcher)) {
        drop_interrupted(dispatcher, entry);
        return;
    }
    if (!entry->task->record && !load(dispatcher, entry))
        return;
    if (entry->leg == LEG_STEPS)
        check_selection(dispatcher, entry);
    route_proceed(dispatcher, entry);
}

/* Hosts that sleep do not count, since their waits may be long. */
bool admission_has_more(const Dispatcher *dispatcher)
{
    guint wanting_workers = dispatcher->connected + dispatcher->ready.length + dispatcher->queued_in_step;
    return dispatcher->admissions.length && wanting_workers < dispatcher->run->max_workers;
}

void admission_fill(Dispatcher *dispatcher)
{
    for (int i = 0; i < ADMISSIONS_PER_ROUND && admission_has_more(dispatcher); i++)
        admission_admit(dispatcher, g_queue_pop_head(&dispatcher->admissions));
}

void admission_retry_deferred(Dispatcher *dispatcher)
{
    for (guint left = dispatcher->deferred.length; left > 0; left--)
        admission_admit(dispatcher, g_queue_pop_head(&dispatcher->deferred));
}
