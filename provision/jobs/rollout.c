/* Gives the hosts of a rollout their turns.
 *
 * A host that needs a turn is held at steps/vacate.c's await_turn_step. Several times a second, the free
 * places go to those that are held, the idle ones first. Places are counted in the ledger, within the
 * transaction that takes them, so rollouts in other processes count too.
 *
 * Until the canaries have passed, no other host gets a turn. Each run has its own canaries, since the site
 * file or an image may have changed since the last. A halted rollout turns away the hosts that it has not
 * touched, and lets the others finish. */
#include "provision/jobs/rollout.h"

#include "base/clock.h"
#include "base/range.h"
#include "base/text.h"
#include "provision/jobs/unfinished.h"
#include "provision/services/survey.h"

#define COUNT_SECONDS 1.0      /* between two looks for places that another process has freed */
#define STRAGGLER_SECONDS 30.0 /* for which a slow BMC may hold up the hosts that come after it */

struct Rollout {
    Service service;
    Run *run;
    const RolloutSettings *settings;
    Options finishing; /* for hosts that are past erasing */
    gint64 id;
    Survey *survey;   /* NULL without a scheduler */
    GPtrArray *turns; /* those of the chosen hosts, in the site's order */
    guint pool, cap;

    guint passes;
    GPtrArray *failed; /* names */
    char *halted;      /* why */
    double began, counted_at;
    guint free_at_count;
    bool has_said_blocked;
};

/* The hosts that count against the cap. */
typedef struct {
    GPtrArray *names;
    bool some_will_return, are_all_of_others;
} Absent;

static void absent_clear(Absent *absent)
{
    g_ptr_array_unref(absent->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Absent, absent_clear)

/* What a rollout has broken counts only while that rollout runs, or one bad host would block a small site for
 * good. What it left half done counts until it has been finished, or found faulty. */
static bool is_absent(const StoredTurn *turn, bool is_live)
{
    if (turn->state == TURN_BROKEN)
        return is_live && !turn->is_usable;
    if (turn->state == TURN_TAKEN && !is_live)
        return !turn->is_usable && !turn->awaits_people;
    return true;
}

static Absent count_absent(const Rollout *rollout)
{
    Ledger *ledger = rollout->run->ledger;
    g_autoptr(GPtrArray) out = rollouts_load_turns(ledger, 0), rollouts = rollouts_load(ledger);
    Absent absent = {.names = g_ptr_array_new_with_free_func(g_free), .are_all_of_others = true};
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const StoredTurn, turn, out) {
        const StoredRollout *owner = rollouts_find(rollouts, turn->rollout);
        bool is_live = turn->rollout == rollout->id || (owner && owner->process);
        if (!is_absent(turn, is_live))
            continue;
        absent.some_will_return |= turn->state == TURN_TAKEN ? is_live : turn->state != TURN_BROKEN;
        absent.are_all_of_others &= turn->rollout != rollout->id;
        if (g_hash_table_add(seen, turn->host))
            g_ptr_array_add(absent.names, g_strdup(turn->host));
    }
    return absent;
}

static Task *task_of(const Rollout *rollout, const Turn *turn)
{
    return run_find_task(rollout->run, turn->host);
}

static guint count_turns(const Rollout *rollout, TurnState state)
{
    guint count = 0;
    FOR_EACH (const Turn, turn, rollout->turns)
        count += turn->state == state;
    return count;
}

static guint canaries_owed(const Rollout *rollout)
{
    guint canaries = (guint)rollout->settings->canary;
    return canaries - MIN(rollout->passes, canaries);
}

/* Takes the text. */
static void halt(Rollout *rollout, char *why)
{
    rollout->halted = why;
    run_write(rollout->run);
    rollouts_set_halted(rollout->run->ledger, rollout->id, why);
}

static void expect(Service *service, Task *task)
{
    Turn *turn = turn_add(task->shared->turns, task->host);
    turn->is_chosen = true;
    turn->was_in_pool = task->record->stage == STAGE_USABLE || task->record->is_set_aside;
    turn->is_due = task->options->acts_on_all && !turn->is_past_erasing;
    g_ptr_array_add(((Rollout *)service)->turns, turn);
}

static void count_failure(Rollout *rollout, const Task *task)
{
    g_ptr_array_add(rollout->failed, (char *)task->host->name);
    guint limit = (guint)rollout->settings->halt_after;
    g_autofree char *names = range_compress(rollout->failed);
    if (rollout->halted)
        return;
    if (canaries_owed(rollout))
        halt(rollout, g_strdup_printf("its canary %s failed", names));
    else if (limit && rollout->failed->len >= limit)
        halt(rollout, g_strdup_printf("%s failed", names));
}

/* It follows the same call of jobs/turns.c, which has stored the outcome. */
static void task_ended(Service *service, Task *task)
{
    Rollout *rollout = (Rollout *)service;
    const Turn *turn = turn_of(task);
    if (!turn || !turn->is_chosen || !turn->is_out || task->is_revisit)
        return;
    bool has_acted = turn->is_vacated || (turn->is_inherited && !turn->was_in_pool);
    if (turn->state == TURN_DONE && has_acted)
        rollout->passes++;
    else if ((turn->state == TURN_BROKEN && !turn->is_turned_away) || turn->has_lost_scheduler)
        count_failure(rollout, task);
}

static void task_closed(Service *service, G_GNUC_UNUSED Task *task)
{
    ((Rollout *)service)->counted_at = 0;
}

/* A run that carries on may have more hosts out than canaries. */
static void let_act(Rollout *rollout)
{
    guint acting = 0, owed = canaries_owed(rollout);
    FOR_EACH (const Turn, turn, rollout->turns)
        acting += turn->state == TURN_TAKEN && turn->may_act && !turn->has_ended;
    FOR_EACH (Turn, turn, rollout->turns) {
        if (turn->state != TURN_TAKEN || turn->may_act || turn->has_ended || (owed && acting >= owed))
            continue;
        acting++;
        g_atomic_int_set(&turn->may_act, true);
        if (turn->is_inherited)
            run_wake(rollout->run, task_of(rollout, turn));
    }
}

static void turn_away(Rollout *rollout)
{
    FOR_EACH (Turn, turn, rollout->turns) {
        Task *task = task_of(rollout, turn);
        bool is_half_done = turn->may_act && turn->is_inherited && !turn->was_in_pool;
        bool is_waiting = task->is_held || (turn->state == TURN_TAKEN && !is_half_done);
        if (turn->is_turned_away || turn->has_ended || !is_waiting)
            continue;
        g_atomic_int_set(&turn->is_turned_away, true);
        if (task->is_held)
            run_end_hold(rollout->run, task);
        else
            run_wake(rollout->run, task);
    }
}

static GPtrArray *idle_first(const GPtrArray *turns)
{
    GPtrArray *ordered = g_ptr_array_new();
    for (int busy = 0; busy <= 1; busy++)
        FOR_EACH (Turn, turn, turns)
            if ((turn->jobs || turn->no_answer) == busy)
                g_ptr_array_add(ordered, turn);
    return ordered;
}

/* Those that are held, and those of the pool that are on their way there. */
static GPtrArray *list_queue(const Rollout *rollout, guint *held)
{
    GPtrArray *queue = g_ptr_array_new();
    *held = 0;
    FOR_EACH (Turn, turn, rollout->turns) {
        if (turn->state != TURN_QUEUED || turn->has_ended)
            continue;
        *held += task_of(rollout, turn)->is_held;
        if (turn->was_in_pool || task_of(rollout, turn)->is_held)
            g_ptr_array_add(queue, turn);
    }
    return queue;
}

static bool has_work_in_hand(const Rollout *rollout)
{
    FOR_EACH (const Turn, turn, rollout->turns)
        if (!turn->has_ended && !task_of(rollout, turn)->is_held)
            return true;
    return false;
}

/* Nothing else would show why the run does nothing. */
static void say_blocked(Rollout *rollout, const char *why)
{
    FOR_EACH (const Turn, turn, rollout->turns) {
        if (rollout->has_said_blocked || turn->has_ended)
            continue;
        g_autofree char *text = g_strconcat("waiting for its turn, since ", why, NULL);
        run_write(rollout->run);
        ledger_add_event(rollout->run->ledger, turn->host->name, "note", text);
        rollout->has_said_blocked = true;
    }
}

/* It halts the rollout when there is none, and none will come. */
static guint count_free_places(Rollout *rollout)
{
    g_auto(Absent) absent = count_absent(rollout);
    guint places = rollout->cap - MIN(absent.names->len, rollout->cap);
    if (places == 0 && !has_work_in_hand(rollout)) {
        g_autofree char *names = range_compress(absent.names),
                        *why = g_strdup_printf(
                            "max_unavailable is %u, and rollouts have left %s out of the pool", rollout->cap,
                            names);
        if (!absent.some_will_return)
            halt(rollout, g_steal_pointer(&why));
        else if (absent.are_all_of_others)
            say_blocked(rollout, why);
    }
    guint owed = canaries_owed(rollout), taken = count_turns(rollout, TURN_TAKEN);
    return owed ? MIN(places, owed - MIN(taken, owed)) : places;
}

static void give_turns(Rollout *rollout, const GPtrArray *queue)
{
    Run *run = rollout->run;
    run_write(run);
    guint places = count_free_places(rollout);
    bool keeps_order = places < queue->len && clock_now() - rollout->began < STRAGGLER_SECONDS;
    g_autoptr(GPtrArray) ordered = idle_first(queue);
    FOR_EACH (Turn, turn, ordered) {
        Task *task = task_of(rollout, turn);
        if (places == 0 || (!task->is_held && keeps_order))
            return;
        if (!task->is_held || ledger_is_held_for_long(run->ledger, turn->host->name))
            continue;
        places--;
        turn_store(run, turn, TURN_TAKEN, true);
        rollouts_note_system(run->ledger, rollout->id, turn->host->name);
        run_end_hold(run, task);
    }
}

static void fill_places(Rollout *rollout)
{
    guint held;
    g_autoptr(GPtrArray) queue = list_queue(rollout, &held);
    if (held == 0)
        return;
    if (clock_now() - rollout->counted_at > COUNT_SECONDS) {
        rollout->counted_at = clock_now();
        rollout->free_at_count = count_free_places(rollout);
    }
    if (rollout->free_at_count == 0)
        return;
    bool has_choice = rollout->survey && !rollout->run->options->now && rollout->free_at_count < queue->len;
    g_autoptr(GPtrArray) likely_first = idle_first(queue);
    if (has_choice &&
        !survey_is_fresh(rollout->survey, likely_first, rollout->free_at_count, rollout->settings->poll))
        return;
    give_turns(rollout, queue);
    rollout->counted_at = 0;
}

static void tick(Service *service, G_GNUC_UNUSED bool is_last)
{
    Rollout *rollout = (Rollout *)service;
    if (rollout->run->dry || g_atomic_int_get(&rollout->run->cancelled))
        return;
    if (!rollout->halted)
        fill_places(rollout);
    if (rollout->halted)
        turn_away(rollout);
    else
        let_act(rollout);
}

static char *name_turns(const Rollout *rollout, TurnState state)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const Turn, turn, rollout->turns)
        if (turn->state == state)
            g_ptr_array_add(names, (char *)turn->host->name);
    return range_compress(names);
}

static bool has_history(const Rollout *rollout)
{
    g_autoptr(GPtrArray) stored = rollouts_load_turns(rollout->run->ledger, rollout->id);
    FOR_EACH (const StoredTurn, turn, stored)
        if (turn->is_out || turn->state == TURN_DONE)
            return true;
    return false;
}

/* The rollout stays on record only if the same command would have something to carry on from. */
static void finish(Service *service)
{
    Rollout *rollout = (Rollout *)service;
    Run *run = rollout->run;
    if (run->dry)
        return;
    guint queued = count_turns(rollout, TURN_QUEUED), taken = count_turns(rollout, TURN_TAKEN);
    if (rollout->halted && queued)
        run_alarm(run, g_strdup_printf("The rollout halted with %u host%s still to do, since %s. When that "
                                       "is put right, give the same command again.",
                                       queued, queued == 1 ? "" : "s", rollout->halted));
    g_autofree char *half_done = name_turns(rollout, TURN_TAKEN);
    if (taken)
        run_alarm(run, g_strdup_printf("The rollout was at work on %s, which it has left out of the pool. "
                                       "Give the same command again to finish.",
                                       half_done));
    guint left = run->options->test ? taken : queued + taken + count_turns(rollout, TURN_BUSY);
    if (left && has_history(rollout))
        return;
    run_write(run);
    rollouts_delete(run->ledger, rollout->id);
    run_commit(run);
}

static void clear(Service *service)
{
    Rollout *rollout = (Rollout *)service;
    survey_free(rollout->survey);
    g_ptr_array_unref(rollout->turns);
    g_ptr_array_unref(rollout->failed);
    g_free(rollout->halted);
}

static guint count_cap(const HostCount *most, guint pool)
{
    double cap = most->is_percent ? most->amount * pool / 100 : most->amount;
    return MAX((guint)cap, 1);
}

Rollout *rollout_new(Run *run, GPtrArray *hosts)
{
    Rollout *rollout = g_new(Rollout, 1);
    *rollout = (Rollout){
        .service = {.expect = expect,
                    .task_ended = task_ended,
                    .task_closed = task_closed,
                    .tick = tick,
                    .finish = finish,
                    .clear = clear},
        .run = run,
        .settings = &run->options->rollout,
        .id = unfinished_find(run, run->shared->job->warning, hosts),
        .survey = run->shared->scheduler ? survey_new(run->shared->scheduler) : NULL,
        .turns = g_ptr_array_new(),
        .pool = rollouts_count_pool(run->ledger),
        .failed = g_ptr_array_new(),
    };
    rollout->cap = count_cap(&rollout->settings->max_unavailable, rollout->pool);
    rollout->finishing = *run->options;
    rollout->finishing.reprovision = rollout->finishing.erase_data = false;
    rollout->finishing.named = rollout->finishing.reboot = true;
    run_add_service(run, &rollout->service);
    return rollout;
}

const Options *rollout_options_of(const Rollout *rollout, const Task *task)
{
    const Turn *turn = turn_of(task);
    return turn && turn->is_past_erasing ? &rollout->finishing : rollout->run->options;
}

bool rollout_touches_pool(const Rollout *rollout)
{
    FOR_EACH (const Turn, turn, rollout->turns)
        if (turn->was_in_pool || turn->is_inherited)
            return true;
    return false;
}

bool rollout_survey(Rollout *rollout, GError **error)
{
    if (!rollout->survey || rollout->turns->len == 0)
        return true;
    g_autoptr(GError) cause = NULL;
    return survey_take(rollout->survey, rollout->turns, &cause) || rollout->run->options->now ||
           fail(error, cause->code,
                "the scheduler cannot say which hosts are busy: %s. Only --now goes ahead without that",
                cause->message);
}

static void explain(json_t *sentences, const char *format, ...) G_GNUC_PRINTF(2, 3);

static void explain(json_t *sentences, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    json_array_append_new(sentences, json_from_text(text));
}

static char *name_done_before(const Run *run)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (const Task, task, run->tasks)
        if (turn_of(task) && turn_of(task)->was_done && !turn_of(task)->is_chosen)
            g_ptr_array_add(names, (char *)task->host->name);
    return range_compress(names);
}

json_t *rollout_explain(const Rollout *rollout)
{
    const RolloutSettings *settings = rollout->settings;
    json_t *sentences = json_array();
    g_autoptr(GPtrArray) busy = g_ptr_array_new();
    guint in_pool = 0;
    FOR_EACH (const Turn, turn, rollout->turns) {
        in_pool += turn->was_in_pool;
        if (turn->jobs)
            g_ptr_array_add(busy, (char *)turn->host->name);
    }
    g_autofree char *done = name_done_before(rollout->run), *busy_names = range_compress(busy),
                    *wait = text_from_seconds(settings->wait);
    if (*done)
        explain(sentences, "An earlier run of this command has done %s. Only --afresh does that again.",
                done);
    if (in_pool && rollout->run->options->test)
        explain(sentences, "It needs all its hosts at once, so %u of the pool's %u will be out together.",
                in_pool, rollout->pool);
    if (in_pool > 1 && (in_pool > rollout->cap || settings->canary))
        explain(sentences, "At most %u of the pool's %u hosts will be out at once%s.", rollout->cap,
                rollout->pool, settings->canary ? ", and a canary must pass first" : "");
    if (busy->len && rollout->run->options->now)
        explain(sentences, "--now will KILL THE JOBS on %s.", busy_names);
    else if (busy->len)
        explain(sentences, "Jobs run on %s. Each busy host is drained and waited for, for up to %s.",
                busy_names, wait);
    return sentences;
}

void rollout_begin(Rollout *rollout)
{
    Run *run = rollout->run;
    rollout->began = clock_now();
    run_write(run);
    if (rollout->id)
        rollouts_set_halted(run->ledger, rollout->id, NULL);
    else
        rollout->id = rollouts_add(run->ledger, run->options->as_typed, run->shared->job->warning);
    unfinished_adopt_hosts(run, rollout->id);
    FOR_EACH (Turn, turn, rollout->turns) {
        turn->rollout = rollout->id;
        turn->may_act = turn->is_inherited && turn->state == TURN_TAKEN && !turn->was_in_pool;
        bool has_turn = turn->is_inherited || turn->is_out;
        turn_store(run, turn, has_turn ? TURN_TAKEN : TURN_QUEUED, has_turn);
        if (has_turn && !turn->is_past_erasing)
            rollouts_note_system(run->ledger, rollout->id, turn->host->name);
    }
    let_act(rollout);
    rollouts_delete_stale(run->ledger, clock_wall() - UNFINISHED_SECONDS);
    run_commit(run);
}

json_t *rollout_order(const Rollout *rollout)
{
    json_t *at_once = json_array(), *in_turn = json_array();
    g_autoptr(GPtrArray) ordered = idle_first(rollout->turns);
    FOR_EACH (const Turn, turn, ordered) {
        if (!turn->is_due && !turn->is_inherited)
            continue;
        json_t *row = json_pack("{ss}", "name", turn->host->name);
        json_put(row, "jobs", turn->jobs);
        json_put(row, "jobs_unknown", turn->no_answer);
        if (turn->was_in_pool && json_array_size(in_turn) < (size_t)rollout->settings->canary)
            json_object_set_new(row, "canary", json_true());
        json_array_append_new(turn->was_in_pool && !rollout->run->options->test ? in_turn : at_once, row);
    }
    return json_pack("{si si so so so}", "pool", rollout->pool, "max_unavailable", rollout->cap, "at_once",
                     at_once, "order", in_turn, "notes", rollout_explain(rollout));
}
