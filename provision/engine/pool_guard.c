#include "provision/engine/pool_guard.h"

#include "base/clock.h"
#include "base/range.h"
#include "inventory/demands.h"
#include "pool/reliability.h"
#include "pool/repairs/group.h"
#include "provision/engine/commit.h"

#include <fnmatch.h>

#define DAY_SECONDS (24 * 3600)

/* No answer, a refused login, and the clock. So is every `unknown`. */
#define OURS_ANY_TIME "@(bmc.@(unreachable|tls|login|password-change)|clock.*|maas.error|install.error)"

struct Guard {
    Ledger *ledger;
    const Job *job;
    GPtrArray *usable; /* the tasks whose hosts were usable at the start */
    guint unfinished;  /* of those */
    json_t *removed;   /* how many hosts each code has removed in the last day; NULL until it is needed */
    json_t *still_out; /* how many of them this run has, and which still have that code */
};

Guard *guard_new(Ledger *ledger, const Job *job)
{
    return g_memdup2(&(Guard){ledger, job, g_ptr_array_new(), 0, NULL, json_object()}, sizeof(Guard));
}

void guard_free(Guard *guard)
{
    if (!guard)
        return;
    g_ptr_array_unref(guard->usable);
    json_decref(guard->removed);
    json_decref(guard->still_out);
    g_free(guard);
}

static guint count_of(const json_t *counts, const char *code)
{
    return (guint)json_integer_value(json_object_get(counts, code));
}

static void count_one(json_t *counts, const char *code)
{
    json_object_set_new(counts, code, json_integer(count_of(counts, code) + 1));
}

static bool stops(const Finding *finding)
{
    return finding->result >= RESULT_UNKNOWN;
}

static bool has_code(const Record *record, const char *code)
{
    FOR_EACH (const Finding, finding, record->findings)
        if (stops(finding) && same(finding->code, code))
            return true;
    return false;
}

/* Trouble on our side may creep over the hosts, a few in each round of `watch`. */
void guard_watch(Guard *guard, Task *task)
{
    const Record *record = task->record;
    if (guard->job->dry)
        return;
    if (task->was_usable) {
        g_ptr_array_add(guard->usable, task);
        guard->unfinished++;
    } else if (record->removed_at && clock_wall() - record->removed_at < DAY_SECONDS &&
               has_code(record, record->removed_by)) {
        count_one(guard->still_out, record->removed_by);
    }
}

static bool could_be_ours(const Task *task, const Finding *finding)
{
    if (finding->result == RESULT_UNKNOWN || fnmatch(OURS_ANY_TIME, finding->code, FNM_EXTMATCH) == 0)
        return true;
    return demands_have_changed(task->host, task->record->passed_plan, finding->code);
}

static bool is_many(guint count, guint of)
{
    return count >= MANY_HOSTS && count >= MANY_SHARE * of;
}

static bool has_removed_many(Guard *guard, const char *code)
{
    if (!guard->removed)
        guard->removed = reliability_count_removals(guard->ledger, clock_wall() - DAY_SECONDS);
    return is_many(count_of(guard->removed, code), guard->job->site->hosts->len);
}

/* A removal that the operator has confirmed counts towards no later alarm. */
static void remove_host(Guard *guard, Task *task, const char *code)
{
    task_leave_pool(task);
    if (guard->job->remove_failed)
        return;
    task->record->removed_at = clock_wall();
    set_text(&task->record->removed_by, code);
    if (guard->removed)
        count_one(guard->removed, code);
}

static bool is_failing(const Guard *guard, const Task *task)
{
    return !guard->job->dry && task->record->stage == STAGE_USABLE && record_is_stopped(task->record);
}

static bool removes_at_once(Guard *guard, const Task *task, const Finding *finding)
{
    return !could_be_ours(task, finding) && !has_removed_many(guard, finding->code);
}

static void remove_for_own_fault(Guard *guard, Task *task)
{
    if (!is_failing(guard, task))
        return;
    FOR_EACH (const Finding, finding, task->record->findings)
        if (stops(finding) && removes_at_once(guard, task, finding)) {
            remove_host(guard, task, finding->code);
            commit_store(guard->ledger, task);
            return;
        }
}

/* A host that an earlier run held back may have recovered, which only the end of its task shows. */
void guard_see(Guard *guard, Task *task)
{
    if (!task->was_stopped)
        remove_for_own_fault(guard, task);
}

/* A host that was interrupted counts only if something had been found of it by then. */
static guint count_judged(const Guard *guard, json_t *hits)
{
    guint judged = 0;
    FOR_EACH (const Task, task, guard->usable) {
        g_autoptr(json_t) codes = json_object();
        FOR_EACH (const Finding, finding, task->record->findings)
            if (stops(finding) && !json_object_get(codes, finding->code)) {
                json_object_set_new(codes, finding->code, json_true());
                count_one(hits, finding->code);
            }
        judged += !task->interrupted || json_object_size(codes);
    }
    return judged;
}

/* The code of a finding that is not held back, or NULL. */
static const char *find_remover(Guard *guard, const Task *task, const json_t *hits, guint judged)
{
    FOR_EACH (const Finding, finding, task->record->findings) {
        if (!stops(finding))
            continue;
        guint earlier = count_of(guard->still_out, finding->code);
        bool is_held = could_be_ours(task, finding)
                           ? is_many(count_of(hits, finding->code) + earlier, judged + earlier)
                           : has_removed_many(guard, finding->code);
        if (!is_held || guard->job->remove_failed)
            return finding->code;
    }
    return NULL;
}

static char *word_alarm(const Guard *guard, GPtrArray *held, const json_t *codes, guint judged)
{
    g_autofree char *range = range_compress(held);
    g_autoptr(GString) what = g_string_new(NULL);
    const char *code;
    json_t *value;
    json_object_foreach ((json_t *)codes, code, value) {
        guint earlier = MAX(count_of(guard->still_out, code), count_of(guard->removed, code));
        g_string_append_printf(what, "%s%s", what->len ? ", " : "", code);
        if (earlier)
            g_string_append_printf(what, " (after %u others in the last day)", earlier);
    }
    return g_strdup_printf(
        "%u of %u usable hosts failed together (%s), with %s. The cause may be on this side: a "
        "key, the network, the clock or a profile. They were not taken out of the pool; if "
        "they really are broken, %s --remove-failed.",
        held->len, judged, range, what->str,
        guard->job->clean_rounds ? "run `rackwake watch --once` with"
                                 : "run `rackwake validate` on them with");
}

static char *decide(Guard *guard)
{
    g_autoptr(json_t) hits = json_object(), held_codes = json_object();
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    guint judged = count_judged(guard, hits);
    FOR_EACH (Task, task, guard->usable) {
        if (!is_failing(guard, task))
            continue;
        const char *remover = find_remover(guard, task, hits, judged);
        const Finding *stopper = record_stopper(task->record);
        if (remover) {
            remove_host(guard, task, remover);
        } else if (stopper) {
            g_ptr_array_add(held, task->record->name);
            count_one(held_codes, stopper->code);
            if (!task->was_stopped)
                task_note(task, "kept in the pool, because many hosts failed in the same way");
        }
        commit_store(guard->ledger, task);
    }
    return held->len ? word_alarm(guard, held, held_codes, judged) : NULL;
}

char *guard_finish(Guard *guard, Task *task)
{
    remove_for_own_fault(guard, task);
    if (guard->job->dry || !task->was_usable || --guard->unfinished > 0)
        return NULL;
    return decide(guard);
}
