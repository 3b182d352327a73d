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

TaskEntry *entry_new(Scheduler *scheduler, Task *task, Progress *row)
{
    TaskEntry *entry = g_memdup2(&(TaskEntry){.task = task, .row = row, .leg = LEG_ENDED}, sizeof(TaskEntry));
    g_ptr_array_add(scheduler->entries, entry);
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

void admission_enqueue(Scheduler *scheduler, TaskEntry *entry)
{
    if (!entry->is_active)
        scheduler->active++;
    entry->is_active = true;
    g_queue_push_tail(&scheduler->admissions, entry);
}

static void unload(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    if (scheduler->run->dry && !scheduler->procedure->is_preview)
        return;
    if (task->record && !task->dry)
        g_ptr_array_add(scheduler->to_unlock, task);
    task_set_record(task, NULL);
    task->dry = scheduler->run->dry;
}

void admission_unlock(Scheduler *scheduler)
{
    FOR_EACH (const Task, task, scheduler->to_unlock)
        if (!task->record) /* It may have been admitted again in the same round. */
            ledger_unlock(scheduler->run->ledger, task->host->name);
    g_ptr_array_set_size(scheduler->to_unlock, 0);
}

void admission_park(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    if (entry->leg == LEG_STEPS && scheduler_is_cancelled(scheduler)) {
        route_proceed(scheduler, entry);
        return;
    }
    const char *waiting = counter_rule(entry->queues_for)->waiting;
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
    unload(scheduler, entry);
    counter_queue(entry->queues_for, entry);
}

static void revive(Scheduler *scheduler, TaskEntry *entry)
{
    entry->task->is_revisit = true;
    route_begin_leg(scheduler, entry, LEG_CLOSING);
    admission_enqueue(scheduler, entry);
}

void admission_release(Scheduler *scheduler, TaskEntry *entry)
{
    entry_show(entry, NULL);
    route_leave_call_counter(entry);
    unload(scheduler, entry);
    if (!scheduler->run->dry && !scheduler->procedure->is_preview)
        task_forget_states(entry->task, true);
    entry->leg = LEG_ENDED;
    entry->is_active = false;
    scheduler->active--;
    if (entry->revisits)
        revive(scheduler, entry);
}

void admission_take_revisits(Scheduler *scheduler)
{
    GArray *requests = scheduler->run->revisits;
    for (guint i = 0; i < requests->len; i++) {
        const RevisitRequest *request = &g_array_index(requests, RevisitRequest, i);
        TaskEntry *entry = request->task->entry;
        if (!entry)
            entry = entry_new(scheduler, request->task, &scheduler->spare_row);
        if (!entry->revisits)
            entry->revisits = g_array_new(FALSE, FALSE, sizeof(RevisitRequest));
        g_array_append_vals(entry->revisits, request, 1);
        if (!entry->is_active)
            revive(scheduler, entry);
    }
    g_array_set_size(requests, 0);
}

/* Ends a task that has no record. */
static void drop(Scheduler *scheduler, TaskEntry *entry)
{
    if (entry->leg == LEG_STEPS) {
        entry->task->was_taken = false;
        route_end_work(scheduler, entry);
    }
    g_clear_pointer(&entry->revisits, g_array_unref);
    admission_release(scheduler, entry);
}

static void drop_interrupted(Scheduler *scheduler, TaskEntry *entry)
{
    if (entry->leg == LEG_STEPS)
        entry->task->giving_up = entry->task->interrupted = true;
    drop(scheduler, entry);
}

static bool waits_for_holder(const Scheduler *scheduler, const TaskEntry *entry)
{
    WhenBusy when_busy = scheduler->procedure->when_busy;
    if (scheduler_is_cancelled(scheduler) || when_busy == BUSY_SKIP || when_busy == BUSY_RUN_DRY)
        return false;
    if (entry->deferred_since && clock_now() - entry->deferred_since > PATIENCE_SECONDS)
        return false;
    if (entry->leg == LEG_STEPS && when_busy == BUSY_WAIT)
        return true;
    return ledger_holder_is_passing(scheduler->run->ledger, entry->task->host->name);
}

static void meet_holder(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    if (waits_for_holder(scheduler, entry)) {
        if (!entry->deferred_since)
            entry->deferred_since = clock_now();
        route_leave_call_counter(entry);
        entry_show(entry, "waiting for the run that holds it");
        g_queue_push_tail(&scheduler->deferred, entry);
    } else if (entry->leg != LEG_STEPS || scheduler_is_cancelled(scheduler)) {
        drop_interrupted(scheduler, entry);
    } else {
        run_leave_busy(task, scheduler->procedure->when_busy);
        drop(scheduler, entry);
    }
}

/* The holder may let go between the attempt and the look at who it is, so a failure is tried once more. */
static bool lock(const Scheduler *scheduler, const TaskEntry *entry)
{
    Ledger *ledger = scheduler->run->ledger;
    const char *name = entry->task->host->name;
    return ledger_lock(ledger, name) || (!waits_for_holder(scheduler, entry) && ledger_lock(ledger, name));
}

/* False when the entry has been deferred or has ended. */
static bool load(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    Ledger *ledger = scheduler->run->ledger;
    const Procedure *procedure = scheduler->procedure;
    task->dry = scheduler->run->dry || procedure->is_preview;
    if (!task->dry && !lock(scheduler, entry)) {
        if (procedure->when_busy != BUSY_RUN_DRY) {
            meet_holder(scheduler, entry);
            return false;
        }
        task->dry = true;
    }
    entry->deferred_since = 0;
    g_autoptr(Record) record = procedure->is_preview ? ledger_peek(ledger, task->host->name, SECTION_BRIEF)
                                                     : ledger_load(ledger, task->host->name);
    if (!ledger_check(ledger, NULL)) { /* What it gave would pass for a new host. */
        drop_interrupted(scheduler, entry);
        return false;
    }
    task_set_record(task, g_steal_pointer(&record));
    return true;
}

/* Every run that works on a host changes what its record says that it waits for. */
static void check_selection(Scheduler *scheduler, TaskEntry *entry)
{
    Task *task = entry->task;
    if (!entry->parked_at || !same(task->record->waiting, entry->parked_with)) {
        entry->step = scheduler->legs[LEG_STEPS];
        task->was_stopped = record_is_stopped(task->record);
        task->was_usable = task->record->stage == STAGE_USABLE;
    }
    const Procedure *procedure = scheduler->procedure;
    task->was_taken = !procedure->admit || procedure->admit(task) == ADMIT_WORK;
    if (!task->was_taken)
        route_end_work(scheduler, entry);
}

void admission_admit(Scheduler *scheduler, TaskEntry *entry)
{
    bool has_nothing_to_undo = !entry->parked_at && !*scheduler->legs[LEG_UNDO];
    if (entry->leg == LEG_STEPS && *entry->step && has_nothing_to_undo && scheduler_is_cancelled(scheduler)) {
        drop_interrupted(scheduler, entry);
        return;
    }
    if (!entry->task->record && !load(scheduler, entry))
        return;
    if (entry->leg == LEG_STEPS)
        check_selection(scheduler, entry);
    route_proceed(scheduler, entry);
}

/* Hosts that sleep do not count, since their waits may be long. */
bool admission_has_more(const Scheduler *scheduler)
{
    guint wanting_workers = scheduler->connected + scheduler->ready.length + scheduler->queued_in_step;
    return scheduler->admissions.length && wanting_workers < scheduler->run->max_workers;
}

void admission_fill(Scheduler *scheduler)
{
    for (int i = 0; i < ADMISSIONS_PER_ROUND && admission_has_more(scheduler); i++)
        admission_admit(scheduler, g_queue_pop_head(&scheduler->admissions));
}

void admission_retry_deferred(Scheduler *scheduler)
{
    for (guint left = scheduler->deferred.length; left > 0; left--)
        admission_admit(scheduler, g_queue_pop_head(&scheduler->deferred));
}
