#include "provision/jobs/unfinished.h"

#include "provision/install/consent.h"
#include "provision/services/turn.h"

static gint64 lock_last(Run *run, const char *consent)
{
    g_autoptr(GPtrArray) rollouts = rollouts_load(run->ledger);
    for (guint i = rollouts->len; i-- > 0;) {
        const StoredRollout *rollout = rollouts->pdata[i];
        bool is_same = same(rollout->command, run->options->as_typed) && same(rollout->consent, consent);
        if (is_same && !rollout->process && (run->dry || rollouts_lock(run->ledger, rollout->id)))
            return rollout->id;
    }
    return 0;
}

/* Any other job does nothing to a host that needs nothing, so it may look at every host again. */
static bool would_repeat(const Options *options)
{
    return options->acts_on_all && !options->stays_out && !options->afresh;
}

/* Whether the host has been given the system that the site file asks for, or is being given it. */
static bool is_past_erasing(const Run *run, const Turn *turn, const StoredTurn *stored, const Record *record)
{
    const Operation *operation = record->operation;
    if (!run->options->reprovision || stored->state != TURN_TAKEN)
        return false;
    const char *id = operation ? operation->id : record->os_id;
    const char *system = operation ? operation->install.writes : record->installed;
    if (!id || same(id, stored->system) ||
        (system && drift_difference(run->shared->drift, turn->host, system)))
        return false;
    return operation ? operation->kind == OPERATION_INSTALL && operation_has_begun(operation)
                     : record->has_os;
}

/* A host that an operator has drained since it broke is in their hands, and holds no place. */
static void recall(Run *run, const StoredTurn *stored, Turn *turn)
{
    g_autoptr(Record) record = ledger_peek(run->ledger, stored->host, SECTION_BRIEF);
    bool was_cut_short = stored->state == TURN_TAKEN;
    turn->is_past_erasing = is_past_erasing(run, turn, stored, record);
    turn->was_done = would_repeat(run->options) &&
                     (stored->state == TURN_DONE || (turn->is_past_erasing && stored->is_usable));
    bool is_unfinished = (was_cut_short || stored->state == TURN_BROKEN) && !stored->is_usable;
    turn->is_inherited = stored->is_out && is_unfinished && !record->drain;
    turn->is_past_erasing &= turn->is_inherited;
    turn->state = stored->state;
}

gint64 unfinished_find(Run *run, const char *consent, GPtrArray *hosts)
{
    gint64 id = lock_last(run, consent);
    if (!id)
        return id;
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    FOR_EACH (Host, host, hosts)
        g_hash_table_add(chosen, host);
    g_autoptr(GPtrArray) turns = rollouts_load_turns(run->ledger, id);
    FOR_EACH (const StoredTurn, stored, turns) {
        Host *host = site_find_host(run->site, stored->host);
        Turn *turn = turn_add(run->shared->turns, host);
        recall(run, stored, turn);
        if (turn->is_inherited)
            g_hash_table_add(chosen, host);
    }
    g_ptr_array_set_size(hosts, 0);
    FOR_EACH (Host, host, run->site->hosts)
        if (g_hash_table_contains(chosen, host))
            g_ptr_array_add(hosts, host);
    return id;
}

void unfinished_adopt_hosts(Run *run, gint64 own)
{
    g_autoptr(GPtrArray) rollouts = rollouts_load(run->ledger), out = rollouts_load_turns(run->ledger, 0);
    FOR_EACH (const StoredTurn, stored, out) {
        Turn *turn = g_hash_table_lookup(run->shared->turns, site_find_host(run->site, stored->host));
        if (!turn || !turn->is_chosen || rollouts_find(rollouts, stored->rollout)->process)
            continue;
        g_autoptr(Record) record = ledger_peek(run->ledger, stored->host, SECTION_BRIEF);
        bool was_mended = stored->is_usable && stored->state == TURN_BROKEN;
        if (!record->is_set_aside && !stored->is_usable)
            continue;
        turn->is_out = !was_mended;
        TurnState state = stored->state == TURN_TAKEN ? TURN_QUEUED : stored->state;
        if (stored->rollout != own)
            rollouts_put_turn(run->ledger, stored->rollout, stored->host, state, false);
    }
}
