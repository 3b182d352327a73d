/* A turn ends in two parts. Its outcome is stored with the host's record, so that a crash repeats nothing
 * that has finished. The host goes on counting as out until the closing steps have told the scheduler that it
 * is back, so that the cap holds there too. */
#include "provision/jobs/turns.h"

#include "base/clock.h"
#include "provision/services/sitewide.h"
#include "provision/services/turn.h"
#include "provision/steps/steps.h"

typedef struct {
    Service service;
    Run *run;
} Turns;

static TurnState outcome_in_pool(const Task *task, const Turn *turn)
{
    if (task->was_taken && !task->giving_up)
        return TURN_DONE;
    if (turn->has_stayed_busy)
        return TURN_BUSY;
    if (task->interrupted || turn->is_turned_away || turn->has_lost_scheduler)
        return TURN_QUEUED;
    return TURN_LEFT;
}

/* For a host that the rollout has taken out, and that is not back. */
static TurnState outcome_out_of_pool(const Task *task)
{
    if (task->interrupted)
        return TURN_TAKEN;
    if (!task->was_taken)
        return TURN_LEFT;
    bool is_meant_to_be_out = task->options->stays_out || task->record->drain;
    return is_meant_to_be_out && !task->giving_up ? TURN_DONE : TURN_BROKEN;
}

/* A finding that was being held back when the host was set aside is no new reason to keep it out. */
static void give_back(Task *task)
{
    Record *record = task->record;
    if (!record->is_set_aside)
        return;
    record->is_set_aside = false;
    if (record_is_stopped(record) && !task->was_stopped)
        return;
    record_advance(record, STAGE_USABLE);
    task_note(task, "given back, since nothing was done to it");
}

static void task_ended(Service *service, Task *task)
{
    Turn *turn = turn_of(task);
    if (!turn || !turn->is_chosen || turn->has_ended)
        return;
    turn->has_ended = true;
    turn->told_at = clock_now();
    if (!task->record && turn->is_inherited)
        return;
    bool was_taken_out = turn->is_out && task->record &&
                         (task->record->is_set_aside || turn->is_vacated || turn->is_inherited);
    if (was_taken_out)
        give_back(task);
    bool is_still_out = was_taken_out && task->record->stage != STAGE_USABLE;
    TurnState outcome = is_still_out ? outcome_out_of_pool(task) : outcome_in_pool(task, turn);
    turn_store(((Turns *)service)->run, turn, outcome, turn->is_out);
}

static bool is_coming_back(const Turn *turn)
{
    bool is_over = turn->has_ended || !turn->is_chosen;
    return is_over && turn->is_out && turn->state != TURN_TAKEN && turn->state != TURN_BROKEN;
}

static void task_closed(Service *service, Task *task)
{
    Turn *turn = turn_of(task);
    if (turn && is_coming_back(turn) && task->record && !scheduler_is_behind(task))
        turn_store(((Turns *)service)->run, turn, turn->state, false);
}

/* Has the closing steps run for an abandoned host, and again for any host whose scheduler could not be told.
 */
static void tick(Service *service, bool is_last)
{
    Run *run = ((Turns *)service)->run;
    GHashTableIter turns;
    g_hash_table_iter_init(&turns, run->shared->turns);
    for (Turn *turn; g_hash_table_iter_next(&turns, NULL, (void **)&turn);) {
        bool is_time = !is_last && clock_now() - turn->told_at > run->options->rollout.poll;
        if (!is_coming_back(turn) || (turn->told_at && !is_time))
            continue;
        turn->told_at = clock_now();
        run_revisit(run, turn->host, revisit_as_loaded, NULL);
    }
}

Service *turns_new(Run *run)
{
    Turns turns = {{.task_ended = task_ended, .task_closed = task_closed, .tick = tick}, run};
    return g_memdup2(&turns, sizeof turns);
}

/* False when something has been done to the host. */
static bool give_back_abandoned(Run *run, const char *host)
{
    g_autoptr(Record) record = ledger_load(run->ledger, host);
    if (!record->is_set_aside)
        return false;
    record->is_set_aside = false;
    if (!record_is_stopped(record)) {
        record_advance(record, STAGE_USABLE);
        ledger_add_event(run->ledger, host, "note", "given back, since its rollout has ended");
    }
    ledger_save(run->ledger, record);
    return true;
}

/* A host that was being worked on, or that broke, stays out until someone finishes or repairs it. */
static void take_abandoned(Run *run, const StoredTurn *stored)
{
    TurnState state = stored->state;
    if (state == TURN_TAKEN && give_back_abandoned(run, stored->host))
        state = TURN_QUEUED;
    if (state != TURN_TAKEN && state != TURN_BROKEN) {
        Turn *turn = turn_add(run->shared->turns, site_find_host(run->site, stored->host));
        turn->rollout = stored->rollout;
        turn_store(run, turn, state, true);
    } else if (stored->is_usable) {
        rollouts_put_turn(run->ledger, stored->rollout, stored->host, state, false);
    }
}

void turns_give_back_abandoned(Run *run)
{
    g_autoptr(GPtrArray) before = rollouts_load(run->ledger);
    if (before->len == 0)
        return;
    run_write(run);
    g_autoptr(GPtrArray) rollouts = rollouts_load(run->ledger), out = rollouts_load_turns(run->ledger, 0);
    g_autoptr(GPtrArray) locked = g_ptr_array_new();
    FOR_EACH (const StoredTurn, stored, out) {
        const Turn *ours = g_hash_table_lookup(run->shared->turns, site_find_host(run->site, stored->host));
        bool is_in_hand = (ours && ours->is_chosen) || rollouts_find(rollouts, stored->rollout)->process;
        if (is_in_hand || !ledger_lock(run->ledger, stored->host))
            continue;
        g_ptr_array_add(locked, stored->host);
        take_abandoned(run, stored);
    }
    run_commit(run);
    FOR_EACH (const char, host, locked)
        ledger_unlock(run->ledger, host);
}
