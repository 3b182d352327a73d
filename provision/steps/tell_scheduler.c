/* Makes the scheduler show what the ledger says: a host takes jobs only while it is in the pool.
 *
 * Anyone may drain a host. Only the run that holds its lock resumes it, and only if the record says that a
 * drain of ours may be in force. These calls state no intent, since storing a record already does that; see
 * record_doubt_scheduler. A host may be dark, or be the wrong machine, and must still be drained, so they do
 * not pass the gate either.
 *
 * A failure stops no host. It is tried again a few times, goes into the run's result, and leaves the record
 * behind, so that later runs try again. */
#include "provision/steps/steps.h"

/* In place of a drain's reason on record: the host is out of the pool and not drained, and nothing is owed
 * until another command takes it in. */
#define LEFT_AS_FOUND "-"

#define TRIES 3
#define PAUSE_SECONDS 1
#define SECONDS_OF_TRYING 10
#define FRESH_SECONDS 2   /* how old the scheduler's answer may be when a host is about to depend on it */
#define ROUND_SECONDS 600 /* the same for a look at whether somebody has changed it */

typedef struct {
    bool has_failed;   /* so the steps between the others try no more */
    bool has_compared; /* with what the scheduler really shows */
    bool has_said;     /* This task has drained the host. */
    bool has_seen_system;
    bool came_undrained; /* No drain of ours was known before that. */
} Telling;

static Telling *telling(const Task *task)
{
    static const StateKind kind = {.size = sizeof(Telling)};
    return task_state(task, &kind);
}

static bool is_known_drained(const Record *record)
{
    const char *told = record->scheduler_drain;
    return told && !same(told, SCHEDULER_UNSURE) && !same(told, LEFT_AS_FOUND);
}

/* A test across hosts may be all that rackwake ever does with a cluster. So it leaves a host that rackwake
 * has neither installed nor adopted as it found it, unless there is something against the host. */
static bool is_guest(const Task *task)
{
    const Record *record = task->record;
    if (!task->options->test || record->has_os || record->operation || record->drain ||
        record_is_stopped(record))
        return false;
    if (telling(task)->has_said)
        return telling(task)->came_undrained;
    return !task->is_revisit && !is_known_drained(record);
}

/* NULL for a host in the pool. With nothing new to say, the reason for which the host was taken out stays. */
static char *wanted_reason(const Task *task)
{
    const Record *record = task->record;
    if (record->stage == STAGE_USABLE)
        return NULL;
    bool is_dropped = !site_find_host(task->site, record->name);
    g_autofree char *why = is_dropped ? NULL : record_why_out(record);
    if (why)
        return scheduler_reason(why);
    if (is_known_drained(record))
        return g_strdup(record->scheduler_drain);
    return scheduler_reason(is_dropped ? DROPPED_REASON : "not in the pool");
}

bool scheduler_is_behind(const Task *task)
{
    if (!task->shared->scheduler)
        return false;
    g_autofree char *wanted = is_guest(task) ? g_strdup(LEFT_AS_FOUND) : wanted_reason(task);
    return g_strcmp0(wanted, task->record->scheduler_drain) != 0 || task->record->former_names;
}

static bool wants_comparing(const Task *task)
{
    Scheduler *scheduler = task->shared->scheduler;
    bool rechecks = task->options->rechecks_scheduler || task->options->rechecks_installer;
    return scheduler && scheduler_can_show(scheduler) && rechecks && !task->is_revisit &&
           !task_is_cancelled(task);
}

static void report_trouble(Task *task, const GError *error)
{
    json_put(task->report, "scheduler_error", error->message);
    telling(task)->has_failed = true;
}

/* A scheduler that cannot be asked is not taken to differ. */
static bool shows_otherwise(Task *task)
{
    g_autofree char *wanted = wanted_reason(task);
    g_autoptr(GError) error = NULL;
    bool shows = true;
    if (!scheduler_shows(task->shared->scheduler, task->host->name, wanted, ROUND_SECONDS, &shows, &error))
        report_trouble(task, error);
    return !shows;
}

bool scheduler_needs_telling(Task *task)
{
    return scheduler_is_behind(task) || (wants_comparing(task) && shows_otherwise(task));
}

static bool drain(Task *task, const char *reason, GError **error)
{
    Scheduler *scheduler = task->shared->scheduler;
    if (!scheduler_drain(scheduler, task->host->name, reason, error))
        return false;
    if (!is_known_drained(task->record) && !telling(task)->has_said) {
        task_note(task, "told %s to give it no jobs", scheduler_name(scheduler));
        telling(task)->came_undrained = !task->is_revisit;
    }
    telling(task)->has_said = true;
    set_text(&task->record->scheduler_drain, reason);
    return true;
}

bool tell_scheduler_drain(Task *task, const char *reason, GError **error)
{
    Scheduler *scheduler = task->shared->scheduler;
    if (!scheduler)
        return true;
    g_autofree char *marked = scheduler_reason(reason);
    bool shows = false;
    if (telling(task)->has_said && scheduler_can_show(scheduler) &&
        !scheduler_shows(scheduler, task->host->name, marked, FRESH_SECONDS, &shows, error))
        return false;
    return shows || drain(task, marked, error);
}

static bool resume(Task *task, GError **error)
{
    Scheduler *scheduler = task->shared->scheduler;
    if (!scheduler_resume(scheduler, task->host->name, error))
        return false;
    task_note(task, "told %s that it may have jobs", scheduler_name(scheduler));
    set_text(&task->record->scheduler_drain, NULL);
    return true;
}

/* A name that another host has taken is that host's to look after. */
static bool drain_former_names(Task *task, GError **error)
{
    Record *record = task->record;
    g_auto(GStrv) names = g_strsplit(record->former_names ? record->former_names : "", " ", -1);
    g_autofree char *reason = g_strconcat(SCHEDULER_RENAMED_TO, record->name, NULL);
    Scheduler *scheduler = task->shared->scheduler;
    for (char **name = names; *name; name++) {
        if (site_find_host(task->site, *name))
            continue;
        if (!scheduler_drain(scheduler, *name, reason, error))
            return false;
        task_note(task, "told %s to give its former name, %s, no jobs", scheduler_name(scheduler), *name);
    }
    set_text(&record->former_names, NULL);
    return true;
}

static bool let_guest_go(Task *task, GError **error)
{
    if (telling(task)->has_said && !resume(task, error))
        return false;
    set_text(&task->record->scheduler_drain, LEFT_AS_FOUND);
    return true;
}

static bool tell(Task *task, GError **error)
{
    if (is_guest(task))
        return let_guest_go(task, error) && drain_former_names(task, error);
    g_autofree char *wanted = wanted_reason(task);
    bool is_told = g_strcmp0(wanted, task->record->scheduler_drain) == 0;
    if (!is_told && !(wanted ? drain(task, wanted, error) : resume(task, error)))
        return false;
    return drain_former_names(task, error);
}

/* Without the lock, only an operator's drain is sure to be still true. */
static bool is_due(const Task *task)
{
    if (g_atomic_int_get(&task->run->ledger_failed) && task->record->stage == STAGE_USABLE)
        return false;
    if (task->dry)
        return task->record->drain && scheduler_is_behind(task);
    return scheduler_is_behind(task) || (wants_comparing(task) && !telling(task)->has_compared);
}

static Outcome bring_up_to_date(Task *task, void *state)
{
    int *tries = state;
    if (!scheduler_is_behind(task) && shows_otherwise(task)) {
        task_note(task, "%s does not show what it was told", scheduler_name(task->shared->scheduler));
        set_text(&task->record->scheduler_drain, SCHEDULER_UNSURE);
        return task_sleep(task, 0, "the scheduler"); /* so that the doubt is stored first */
    }
    telling(task)->has_compared = true;
    if (!scheduler_is_behind(task))
        return OUTCOME_DONE;
    g_autoptr(GError) error = NULL;
    if (tell(task, &error))
        json_object_del(task->report, "scheduler_error");
    else if (++*tries < TRIES && !task_overdue(task, SECONDS_OF_TRYING) && !task_is_cancelled(task))
        return task_sleep(task, PAUSE_SECONDS, "the scheduler");
    else
        report_trouble(task, error);
    return OUTCOME_DONE;
}

const Step tell_scheduler_step = {
    .name = "scheduler",
    .applies = is_due,
    .run = bring_up_to_date,
    .state_size = sizeof(int),
};

/* A node may join the scheduler only once its system runs, and no earlier drain could reach it. */
static bool has_new_system(const Task *task)
{
    return install_is_needed(task) && task->record->has_os && !task->record->operation &&
           !telling(task)->has_seen_system && scheduler_can_show(task->shared->scheduler);
}

static bool is_out_undrained(const Task *task)
{
    if (!task->shared->scheduler || task->dry || task->record->stage == STAGE_USABLE)
        return false;
    if (is_guest(task)) /* The test drains it when it is about to be used. */
        return false;
    return !telling(task)->has_failed && (!is_known_drained(task->record) || has_new_system(task));
}

static Outcome drain_at_once(Task *task, G_GNUC_UNUSED void *state)
{
    g_autofree char *wanted = wanted_reason(task);
    g_autoptr(GError) error = NULL;
    telling(task)->has_seen_system |= has_new_system(task);
    if (!drain(task, wanted, &error))
        report_trouble(task, error);
    telling(task)->has_compared = !error;
    return OUTCOME_DONE;
}

const Step keep_jobs_away_step = {.name = "scheduler", .applies = is_out_undrained, .run = drain_at_once};
