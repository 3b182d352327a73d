#include "provision/views/rollouts.h"

#include "base/text.h"
#include "pool/ledger/rollouts.h"

static void add_taken(Ledger *ledger, json_t *json, const StoredRollout *rollout, const StoredTurn *turn)
{
    g_autoptr(Record) record = ledger_peek(ledger, turn->host, SECTION_BRIEF);
    if (!record->is_set_aside && !turn->is_usable) {
        json_append_to(json, "at_work", turn->host);
    } else if (rollout->process || record->is_set_aside) {
        json_t *row = json_pack("{ss}", "name", turn->host);
        json_put(row, "for", record->is_set_aside ? record->waiting : NULL);
        json_array_append_new(json_at(json, "waiting"), row);
    } else {
        json_append_to(json, "queued", turn->host);
    }
}

static const char *state_of(const StoredRollout *rollout)
{
    if (rollout->halted)
        return "halted";
    return rollout->process ? "running" : "stopped";
}

static json_t *describe(Ledger *ledger, const StoredRollout *rollout)
{
    static const char *const keys[] = {[TURN_QUEUED] = "queued",
                                       [TURN_DONE] = "done",
                                       [TURN_BROKEN] = "failed",
                                       [TURN_BUSY] = "given_back",
                                       [TURN_LEFT] = "left_alone"};
    json_t *json = json_pack("{ss ss ss ss*}", "command", rollout->command, "state", state_of(rollout),
                             "actor", rollout->actor, "reason", rollout->halted);
    json_give(json, "began", text_from_time(rollout->began));
    if (rollout->process)
        json_object_set_new(json, "process", json_integer(rollout->process));
    for (const char *const *key =
             WORDS("done", "at_work", "waiting", "queued", "failed", "given_back", "left_alone");
         *key; key++)
        json_object_set_new(json, *key, json_array());
    g_autoptr(GPtrArray) turns = rollouts_load_turns(ledger, rollout->id);
    FOR_EACH (const StoredTurn, turn, turns) {
        if (turn->state == TURN_TAKEN)
            add_taken(ledger, json, rollout, turn);
        else
            json_append_to(json, keys[turn->state], turn->host);
    }
    return json;
}

json_t *rollouts_describe(Ledger *ledger)
{
    ledger_hold_view(ledger, true);
    g_autoptr(GPtrArray) rollouts = rollouts_load(ledger);
    json_t *list = rollouts->len ? json_array() : NULL;
    FOR_EACH (const StoredRollout, rollout, rollouts)
        json_array_append_new(list, describe(ledger, rollout));
    ledger_hold_view(ledger, false);
    return list;
}
