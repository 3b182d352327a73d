#include "provision/services/census.h"

#include "base/clock.h"
#include "inventory/waiver.h"
#include "validate/tally.h"

/* A review goes through every host, so reviews are spaced to take a small share of the dispatcher's time. */
#define LEAST_PAUSE_SECONDS 1.0
#define PAUSE_PER_SECOND_SPENT 20

struct Census {
    Service service;
    Run *run;
    double next_review;

    GMutex lock; /* guards the rest */
    json_t *votes;
    GHashTable *tallies;   /* by Host: a copy of the one that it has voted with */
    GHashTable *to_come;   /* the hosts of this run that may still be counted */
    GHashTable *shortages; /* by the Host that this run has counted: how many it has been revisited for */
    bool has_news;
};

/* Takes the tally. */
static void vote(Census *census, const Host *host, json_t *tally)
{
    tally_vote(census->votes, host, g_hash_table_lookup(census->tallies, host), -1);
    tally_vote(census->votes, host, tally, 1);
    g_hash_table_insert(census->tallies, (Host *)host, tally);
}

json_t *census_count(Census *census, Task *task, const Snapshot *snapshot)
{
    Record *record = task->record;
    tally_take(record->tally, task->host, snapshot, record->traits);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&census->lock);
    vote(census, task->host, json_deep_copy(record->tally));
    g_hash_table_remove(census->to_come, task->host);
    g_hash_table_insert(census->shortages, (Host *)task->host, GUINT_TO_POINTER(0));
    census->has_news = true;
    return tally_due(record->tally, task->host, census->votes, record->findings);
}

/* What the host should have, even if every host that is still to come were like it. Hold the lock. */
static json_t *surely_due(Census *census, const Host *host, const json_t *tally)
{
    int to_come = (int)g_hash_table_size(census->to_come);
    if (to_come)
        tally_vote(census->votes, host, tally, to_come);
    json_t *due = tally_due(tally, host, census->votes, NULL);
    if (to_come)
        tally_vote(census->votes, host, tally, -to_come);
    return due;
}

static void add_shortages(Task *task, const json_t *due, const char *check)
{
    Record *record = task->record;
    g_autoptr(GPtrArray) known = g_ptr_array_new(), found = findings_new();
    g_ptr_array_extend(known, record->findings, NULL, NULL);
    tally_judge_due(record->tally, due, task->host, check, known);
    for (guint i = record->findings->len; i < known->len; i++)
        g_ptr_array_add(found, known->pdata[i]);
    if (found->len == 0)
        return;
    waivers_apply(task->host, found);
    if (findings_worst(found) >= RESULT_UNKNOWN)
        task_leave_pool(task);
    g_ptr_array_extend_and_steal(record->findings, g_steal_pointer(&found));
    json_put(record->checks, check, result_name(record_worst_of(record, check)));
    json_object_del(json_at(task->report, "not_judged"), check);
}

static void compare_again(Task *task, void *data)
{
    Census *census = data;
    g_mutex_lock(&census->lock);
    g_autoptr(json_t) due = surely_due(census, task->host, task->record->tally);
    g_mutex_unlock(&census->lock);
    CheckSelection selection = {.only = task->options->only_checks};
    for (const Check *const *check = all_checks; *check; check++)
        if (selection_has(&selection, (*check)->name))
            add_shortages(task, due, (*check)->name);
}

static guint count_shortages(Census *census, const Host *host)
{
    const json_t *tally = g_hash_table_lookup(census->tallies, host);
    g_autoptr(json_t) due = surely_due(census, host, tally);
    g_autoptr(GPtrArray) found = findings_new();
    for (const Check *const *check = all_checks; *check; check++)
        tally_judge_due(tally, due, host, (*check)->name, found);
    return found->len;
}

static void review(Service *service, bool is_last)
{
    Census *census = (Census *)service;
    double began = clock_now();
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&census->lock);
    if (!census->has_news || (!is_last && began < census->next_review))
        return;
    census->has_news = false;
    GHashTableIter hosts;
    g_hash_table_iter_init(&hosts, census->shortages);
    for (void *host, *before; g_hash_table_iter_next(&hosts, &host, &before);) {
        guint shortages = count_shortages(census, host);
        if (shortages <= GPOINTER_TO_UINT(before))
            continue;
        g_hash_table_iter_replace(&hosts, GUINT_TO_POINTER(shortages));
        run_revisit(census->run, host, compare_again, census);
    }
    census->next_review =
        clock_now() + MAX(LEAST_PAUSE_SECONDS, PAUSE_PER_SECOND_SPENT * (clock_now() - began));
}

static void expect(Service *service, Task *task)
{
    g_hash_table_add(((Census *)service)->to_come, (Host *)task->host);
}

static void task_ended(Service *service, Task *task)
{
    Census *census = (Census *)service;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&census->lock);
    if (g_hash_table_remove(census->to_come, task->host))
        census->has_news = true;
}

static void clear_census(Service *service)
{
    Census *census = (Census *)service;
    g_mutex_clear(&census->lock);
    json_decref(census->votes);
    g_hash_table_unref(census->tallies);
    g_hash_table_unref(census->to_come);
    g_hash_table_unref(census->shortages);
}

Census *census_start(Run *run, bool with_ledger)
{
    Census *census = g_new(Census, 1);
    *census = (Census){
        .service = {.expect = expect, .task_ended = task_ended, .tick = review, .clear = clear_census},
        .run = run,
        .votes = json_object(),
        .tallies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_delete),
        .to_come = g_hash_table_new(NULL, NULL),
        .shortages = g_hash_table_new(NULL, NULL),
    };
    g_mutex_init(&census->lock);
    g_autoptr(json_t) stored = with_ledger ? ledger_tallies(run->ledger) : NULL;
    const char *name;
    json_t *tally;
    json_object_foreach (stored, name, tally)
        if (site_find_host(run->site, name))
            vote(census, site_find_host(run->site, name), json_deep_copy(tally));
    run_add_service(run, &census->service);
    return census;
}
