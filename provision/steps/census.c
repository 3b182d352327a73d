#include "provision/steps/census.h"

#include "inventory/waiver.h"
#include "provision/engine/commit.h"
#include "provision/steps/probe.h"
#include "validate/tally.h"

struct Census {
    GMutex lock;
    json_t *votes;
    GHashTable *tallies; /* by Host: a copy of the one that it has voted with */
    GHashTable *counted; /* the tasks of this run that have */
};

/* Takes the tally. */
static void vote(Census *census, const Host *host, json_t *tally)
{
    tally_vote(census->votes, host, g_hash_table_lookup(census->tallies, host), -1);
    tally_vote(census->votes, host, tally, 1);
    g_hash_table_insert(census->tallies, (Host *)host, tally);
}

Census *census_new(const Site *site, Ledger *ledger)
{
    Census *census = g_new0(Census, 1);
    g_mutex_init(&census->lock);
    census->votes = json_object();
    census->tallies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_delete);
    census->counted = g_hash_table_new(NULL, NULL);
    g_autoptr(json_t) stored = ledger ? ledger_tallies(ledger) : NULL;
    const char *name;
    json_t *tally;
    json_object_foreach (stored, name, tally)
        if (site_find_host(site, name))
            vote(census, site_find_host(site, name), json_deep_copy(tally));
    return census;
}

void census_free(Census *census)
{
    if (!census)
        return;
    g_mutex_clear(&census->lock);
    json_decref(census->votes);
    g_hash_table_unref(census->tallies);
    g_hash_table_unref(census->counted);
    g_free(census);
}

json_t *census_count(Census *census, Task *task, const Snapshot *snapshot)
{
    Record *record = task->record;
    tally_take(record->tally, task->host, snapshot, record->traits);
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&census->lock);
    vote(census, task->host, json_deep_copy(record->tally));
    g_hash_table_add(census->counted, task);
    return tally_due(record->tally, task->host, census->votes, record->findings);
}

/* True when it has found something new. */
static bool compare_again(Task *task, const json_t *due, const char *check)
{
    Record *record = task->record;
    g_autoptr(GPtrArray) known = g_ptr_array_new(), found = findings_new();
    g_ptr_array_extend(known, record->findings, NULL, NULL);
    tally_judge_due(record->tally, due, task->host, check, known);
    for (guint i = record->findings->len; i < known->len; i++)
        g_ptr_array_add(found, known->pdata[i]);
    if (found->len == 0)
        return false;
    waivers_apply(task->host, found);
    if (findings_worst(found) >= RESULT_UNKNOWN)
        task_leave_pool(task);
    g_ptr_array_extend_and_steal(record->findings, g_steal_pointer(&found));
    json_put(record->checks, check, result_name(record_worst_of(record, check)));
    json_object_del(json_at(task->report, "not_judged"), check);
    return true;
}

void census_conclude(Census *census, Ledger *ledger, const GPtrArray *tasks)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    FOR_EACH (Task, task, census ? tasks : NULL) {
        if (!g_hash_table_contains(census->counted, task))
            continue;
        g_autoptr(json_t) due = tally_due(task->record->tally, task->host, census->votes, NULL);
        CheckSelection choice = probe_selection(task);
        bool news = false;
        for (const Check *const *check = all_checks; *check; check++)
            if (selection_has(&choice, (*check)->name))
                news |= compare_again(task, due, (*check)->name);
        if (news && !task->job->dry)
            g_ptr_array_add(changed, task);
    }
    if (changed->len == 0)
        return;
    ledger_begin(ledger);
    FOR_EACH (Task, task, changed)
        commit_store(ledger, task);
    ledger_commit(ledger, NULL);
}
