/* A usable host that fails leaves the pool for the first of its findings that is not held back.
 *
 * A finding that only the host can have caused removes it at once, after the step that found it. It is held
 * back only when its code has already removed many of the site's hosts in a day.
 *
 * A finding that our side could cause is held back when its code hits many of the usable hosts that the run
 * judges. That depends on hosts that have yet to finish, so the host is released as a suspect, and is
 * revisited as soon as one of these holds:
 *
 *   - The code could not hit many hosts even if all the unfinished ones failed with it.
 *   - It has not hit many of those judged so far, and has hit no other host for as long as a contact can
 * hang.
 *
 * So a few slow hosts hold up no removal. The suspects that are left at the end stay in the pool, with one
 * alarm.
 */
#include "provision/engine/pool_guard.h"

#include "base/clock.h"
#include "base/range.h"
#include "inventory/demands.h"
#include "pool/reliability.h"
#include "pool/repairs/group.h"

#define DAY_SECONDS (24 * 3600)

typedef struct {
    guint hits; /* how many of the run's usable hosts have ended with the code */
    double last_hit;
    guint still_out; /* how many of its other hosts the code has removed in the last day, and still stops */
} CodeCount;

typedef struct {
    Task *task;
    json_t *codes; /* those that stop it, each with whether our side could be the cause */
    char *stopper;
    bool is_told; /* Its history says that it is kept. */
} Suspect;

typedef struct {
    Service service;
    Run *run;
    bool is_confirmed;
    const char *how_to_confirm;

    GHashTable *unfinished; /* the tasks of usable hosts that have not ended */
    guint judged;
    GHashTable *counts; /* CodeCount, by code */
    json_t *removed;    /* how many hosts each code has removed in the last day; NULL until it is needed */
    GPtrArray *suspects;
} Guard;

static void suspect_free(void *data)
{
    Suspect *suspect = data;
    json_decref(suspect->codes);
    g_free(suspect->stopper);
    g_free(suspect);
}

static CodeCount *count_of(Guard *guard, const char *code)
{
    CodeCount *count = g_hash_table_lookup(guard->counts, code);
    if (!count) {
        count = g_new0(CodeCount, 1);
        g_hash_table_insert(guard->counts, g_strdup(code), count);
    }
    return count;
}

static guint count_removed(Guard *guard, const char *code)
{
    if (!guard->removed)
        guard->removed = reliability_count_removals(guard->run->ledger, clock_wall() - DAY_SECONDS);
    return (guint)json_integer_value(json_object_get(guard->removed, code));
}

static bool is_many(guint count, guint of)
{
    return count >= MANY_HOSTS && count >= MANY_SHARE * of;
}

static bool has_removed_many(Guard *guard, const char *code)
{
    return is_many(count_removed(guard, code), guard->run->site->hosts->len);
}

static json_t *stopping_codes(const Task *task)
{
    json_t *codes = json_object();
    FOR_EACH (const Finding, finding, task->record->findings) {
        if (finding->result < RESULT_UNKNOWN || json_is_false(json_object_get(codes, finding->code)))
            continue;
        bool could_be_ours = finding->result == RESULT_UNKNOWN || finding_could_be_ours(finding) ||
                             demands_have_changed(task->host, task->record->passed_plan, finding->code);
        json_object_set_new(codes, finding->code, json_boolean(could_be_ours));
    }
    return codes;
}

static bool is_failing(const Task *task)
{
    return task->record->stage == STAGE_USABLE && record_is_stopped(task->record);
}

/* A removal that the operator has confirmed counts towards no later alarm. */
static void remove_host(Guard *guard, Task *task, const char *code)
{
    task_leave_pool(task);
    if (guard->is_confirmed)
        return;
    guint before = count_removed(guard, code);
    json_object_set_new(guard->removed, code, json_integer(before + 1));
    task->record->removed_at = clock_wall();
    set_text(&task->record->removed_by, code);
}

static bool is_held_back(Guard *guard, const char *code, bool could_be_ours)
{
    if (guard->is_confirmed)
        return false;
    if (!could_be_ours)
        return has_removed_many(guard, code);
    const CodeCount *count = count_of(guard, code);
    guint hits = count->hits + count->still_out, judged = guard->judged + count->still_out;
    guint unfinished = g_hash_table_size(guard->unfinished);
    if (is_many(hits, judged))
        return true;
    const Timeouts *timeouts = &guard->run->site->timeouts;
    bool more_may_follow =
        clock_now() - count->last_hit < timeouts->request + timeouts->ssh + timeouts->probe;
    return more_may_follow && is_many(hits + unfinished, judged + unfinished);
}

/* The first of these codes that is not held back, or NULL. */
static const char *find_remover(Guard *guard, json_t *codes)
{
    const char *code;
    json_t *could_be_ours;
    json_object_foreach (codes, code, could_be_ours)
        if (!is_held_back(guard, code, json_is_true(could_be_ours)))
            return code;
    return NULL;
}

/* Trouble on our side may creep over the hosts, a few in each run, so earlier removals count too. */
static void expect(Service *service, Task *task)
{
    Guard *guard = (Guard *)service;
    const Record *record = task->record;
    if (record->stage == STAGE_USABLE) {
        g_hash_table_add(guard->unfinished, task);
    } else if (record->removed_by && clock_wall() - record->removed_at < DAY_SECONDS) {
        g_autoptr(json_t) codes = stopping_codes(task);
        if (json_object_get(codes, record->removed_by))
            count_of(guard, record->removed_by)->still_out++;
    }
}

/* A host that an earlier run held back may have recovered, which only the end of its task shows. */
static void step_ended(Service *service, Task *task)
{
    Guard *guard = (Guard *)service;
    if (task->was_stopped || !is_failing(task))
        return;
    g_autoptr(json_t) codes = stopping_codes(task);
    const char *code;
    json_t *could_be_ours;
    json_object_foreach (codes, code, could_be_ours)
        if (json_is_false(could_be_ours) && !has_removed_many(guard, code)) {
            remove_host(guard, task, code);
            return;
        }
}

/* A host that was interrupted counts only if something had been found of it by then. */
static void count_judged(Guard *guard, const Task *task)
{
    g_autoptr(json_t) codes = stopping_codes(task);
    if (!task->interrupted || json_object_size(codes))
        guard->judged++;
    const char *code;
    json_t *could_be_ours;
    json_object_foreach (codes, code, could_be_ours) {
        count_of(guard, code)->hits++;
        count_of(guard, code)->last_hit = clock_now();
    }
}

/* It goes by the record as it is now, since on a revisit another run may have judged the host meanwhile. */
static void decide(Task *task, void *data)
{
    Guard *guard = data;
    if (!is_failing(task))
        return;
    g_autoptr(json_t) codes = stopping_codes(task);
    const char *remover = find_remover(guard, codes);
    if (remover) {
        remove_host(guard, task, remover);
        return;
    }
    Suspect suspect = {task, json_incref(codes), g_strdup(record_stopper(task->record)->code),
                       task->was_stopped};
    g_ptr_array_add(guard->suspects, g_memdup2(&suspect, sizeof suspect));
}

static void task_ended(Service *service, Task *task)
{
    Guard *guard = (Guard *)service;
    g_hash_table_remove(guard->unfinished, task);
    if (!task->was_taken || task->dry)
        return;
    if (task->was_usable)
        count_judged(guard, task);
    decide(task, guard);
}

static void tick(Service *service, bool is_last)
{
    Guard *guard = (Guard *)service;
    for (guint i = guard->suspects->len; i-- > 0;) {
        Suspect *suspect = guard->suspects->pdata[i];
        const Host *host = suspect->task->host;
        if (find_remover(guard, suspect->codes)) {
            run_revisit(guard->run, host, decide, guard);
            g_ptr_array_remove_index_fast(guard->suspects, i);
        } else if (is_last && !suspect->is_told) {
            suspect->is_told = true;
            run_write(guard->run);
            ledger_add_event(guard->run->ledger, host->name, "note",
                             "kept in the pool, because many hosts failed in the same way");
        }
    }
}

static char *describe_codes(Guard *guard)
{
    GString *text = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const Suspect, suspect, guard->suspects) {
        const char *code = suspect->stopper;
        if (!g_hash_table_add(seen, (char *)code))
            continue;
        guint earlier = MAX(count_of(guard, code)->still_out, count_removed(guard, code));
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", code);
        if (earlier)
            g_string_append_printf(text, " (after %u others in the last day)", earlier);
    }
    return g_string_free(text, FALSE);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(Suspect *const *)a)->task->host->name, (*(Suspect *const *)b)->task->host->name);
}

/* The same trouble gives the same words, in whatever order the hosts ended. */
static void finish(Service *service)
{
    Guard *guard = (Guard *)service;
    if (guard->suspects->len == 0)
        return;
    g_ptr_array_sort(guard->suspects, by_name);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const Suspect, suspect, guard->suspects)
        g_ptr_array_add(names, (char *)suspect->task->host->name);
    g_autofree char *range = range_compress(names), *codes = describe_codes(guard);
    run_alarm(guard->run,
              g_strdup_printf(
                  "%u of %u usable hosts failed together (%s), with %s. The cause may be on this side: a "
                  "key, the network, the clock or a profile. They were not taken out of the pool; if "
                  "they really are broken, %s.",
                  names->len, guard->judged, range, codes, guard->how_to_confirm));
}

static void clear_guard(Service *service)
{
    Guard *guard = (Guard *)service;
    g_hash_table_unref(guard->unfinished);
    g_hash_table_unref(guard->counts);
    json_decref(guard->removed);
    g_ptr_array_unref(guard->suspects);
}

Service *pool_guard_new(Run *run, bool is_confirmed, const char *how_to_confirm)
{
    Guard guard = {
        .service =
            {
                .expect = expect,
                .step_ended = step_ended,
                .task_ended = task_ended,
                .tick = tick,
                .finish = finish,
                .clear = clear_guard,
            },
        .run = run,
        .is_confirmed = is_confirmed,
        .how_to_confirm = how_to_confirm,
        .unfinished = g_hash_table_new(NULL, NULL),
        .counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .suspects = g_ptr_array_new_with_free_func(suspect_free),
    };
    return g_memdup2(&guard, sizeof guard);
}
