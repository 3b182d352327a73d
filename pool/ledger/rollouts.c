#include "pool/ledger/rollouts.h"

#include "base/clock.h"
#include "pool/ledger/private.h"
#include "pool/ledger/sharing.h"

static void free_rollout(void *data)
{
    StoredRollout *rollout = data;
    g_free(rollout->command);
    g_free(rollout->consent);
    g_free(rollout->actor);
    g_free(rollout->halted);
    g_free(rollout);
}

static void free_turn(void *data)
{
    StoredTurn *turn = data;
    g_free(turn->host);
    g_free(turn->system);
    g_free(turn);
}

GPtrArray *rollouts_load(Ledger *ledger)
{
    GPtrArray *rollouts = g_ptr_array_new_with_free_func(free_rollout);
    sqlite3_stmt *row = database_query(
        ledger->database, "SELECT id, command, consent, actor, halted, began FROM rollouts ORDER BY id", "");
    while (database_next(ledger->database, row)) {
        StoredRollout rollout = {.id = sqlite3_column_int64(row, 0),
                                 .command = g_strdup(column_text(row, 1)),
                                 .consent = g_strdup(column_text(row, 2)),
                                 .actor = g_strdup(column_text(row, 3)),
                                 .halted = g_strdup(column_text(row, 4)),
                                 .began = sqlite3_column_double(row, 5)};
        rollout.process = ledger_byte_holder(ledger, ROLLOUT_LOCKS + rollout.id);
        g_ptr_array_add(rollouts, g_memdup2(&rollout, sizeof rollout));
    }
    return rollouts;
}

const StoredRollout *rollouts_find(const GPtrArray *rollouts, gint64 id)
{
    FOR_EACH (const StoredRollout, rollout, rollouts)
        if (rollout->id == id)
            return rollout;
    return NULL;
}

static TurnState state_from_name(const char *name)
{
    for (TurnState state = TURN_QUEUED; state < TURN_LEFT; state++)
        if (same(name, WORDS(TURN_STATE_NAMES)[state]))
            return state;
    return TURN_LEFT;
}

#define SELECT_TURNS                                                                                         \
    "SELECT rollout, id, name, turns.state, is_out, system, stage = 'usable',"                               \
    " hosts.state IN ('faulted', 'drained') FROM turns JOIN hosts ON id = host"

GPtrArray *rollouts_load_turns(Ledger *ledger, gint64 id)
{
    GPtrArray *turns = g_ptr_array_new_with_free_func(free_turn);
    sqlite3_stmt *row = id ? database_query(ledger->database, SELECT_TURNS " WHERE rollout = ?", "i", id)
                           : database_query(ledger->database, SELECT_TURNS " WHERE is_out", "");
    while (database_next(ledger->database, row)) {
        const char *name = ledger_row_name(ledger, sqlite3_column_int64(row, 1), column_text(row, 2));
        const Host *host = name ? site_find_host(ledger->site, name) : NULL;
        if (!host)
            continue;
        StoredTurn turn = {.rollout = sqlite3_column_int64(row, 0),
                           .host = g_strdup(host->name),
                           .state = state_from_name(column_text(row, 3)),
                           .is_out = sqlite3_column_int(row, 4),
                           .system = g_strdup(column_text(row, 5)),
                           .is_usable = sqlite3_column_int(row, 6),
                           .awaits_people = sqlite3_column_int(row, 7)};
        g_ptr_array_add(turns, g_memdup2(&turn, sizeof turn));
    }
    return turns;
}

bool rollouts_lock(Ledger *ledger, gint64 id)
{
    return ledger_lock_byte(ledger, ROLLOUT_LOCKS + id, true);
}

gint64 rollouts_add(Ledger *ledger, const char *command, const char *consent)
{
    g_autofree char *valid = g_utf8_make_valid(command, -1);
    gint64 id = database_number(
        ledger->database, database_query(ledger->database,
                                         "INSERT INTO rollouts (command, consent, actor, began, changed)"
                                         " VALUES (?1, ?2, ?3, ?4, ?4) RETURNING id",
                                         "tttr", valid, consent, sharing_actor(), clock_wall()));
    rollouts_lock(ledger, id); /* Nobody else can know of the id before the commit. */
    return id;
}

void rollouts_set_halted(Ledger *ledger, gint64 id, const char *why)
{
    database_run(ledger->database, "UPDATE rollouts SET halted = ?, changed = ? WHERE id = ?", "tri", why,
                 clock_wall(), id);
}

void rollouts_put_turn(Ledger *ledger, gint64 id, const char *host, TurnState state, bool is_out)
{
    database_run(
        ledger->database,
        "INSERT INTO turns (rollout, host, state, is_out)"
        " SELECT rollouts.id, hosts.id, ?3, ?4 FROM rollouts, hosts"
        " WHERE rollouts.id = ?1 AND hosts.id = ?2 ON CONFLICT DO UPDATE SET state = ?3, is_out = ?4",
        "iiti", id, ledger_host_id(ledger, host), WORDS(TURN_STATE_NAMES)[state], (gint64)is_out);
    database_run(ledger->database, "UPDATE rollouts SET changed = ? WHERE id = ?", "ri", clock_wall(), id);
}

void rollouts_note_system(Ledger *ledger, gint64 id, const char *host)
{
    database_run(ledger->database,
                 "UPDATE turns SET system = (SELECT os_id FROM hosts WHERE id = host)"
                 " WHERE rollout = ? AND host = ?",
                 "ii", id, ledger_host_id(ledger, host));
}

void rollouts_delete(Ledger *ledger, gint64 id)
{
    database_run(ledger->database, "DELETE FROM turns WHERE rollout = ?", "i", id);
    database_run(ledger->database, "DELETE FROM rollouts WHERE id = ?", "i", id);
}

void rollouts_delete_stale(Ledger *ledger, double before)
{
    g_autoptr(GPtrArray) rollouts = rollouts_load(ledger);
    FOR_EACH (const StoredRollout, rollout, rollouts) {
        sqlite3_stmt *stale = database_query(
            ledger->database, "SELECT changed < ? FROM rollouts WHERE id = ?", "ri", before, rollout->id);
        if (database_number(ledger->database, stale) && !rollout->process)
            rollouts_delete(ledger, rollout->id);
    }
}

guint rollouts_count_pool(Ledger *ledger)
{
    guint count = 0;
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT id, name FROM hosts WHERE stage = 'usable' OR id IN (SELECT host FROM turns WHERE is_out)",
        "");
    while (database_next(ledger->database, row)) {
        const char *name = ledger_row_name(ledger, sqlite3_column_int64(row, 0), column_text(row, 1));
        count += name && site_find_host(ledger->site, name);
    }
    return count;
}
