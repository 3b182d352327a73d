/* The rollouts that are under way or unfinished, and each host's turn in them. One that has finished is
 * deleted, since the hosts' histories tell what it did.
 *
 * A rollout is live while a process holds its lock. Whatever stores something goes within a transaction. */
#pragma once

#include "pool/ledger/ledger.h"

typedef enum {
    TURN_QUEUED,
    TURN_TAKEN, /* The host is being waited for, or worked on. */
    TURN_DONE,
    TURN_BROKEN, /* It did not come back into the pool. */
    TURN_BUSY,   /* It was given back, since its jobs did not end in time. */
    TURN_LEFT,   /* It was left alone, for a reason of its own. */
} TurnState;
#define TURN_STATE_NAMES "queued", "taken", "done", "broken", "busy", "left"

typedef struct {
    gint64 id;
    char *command; /* as an operator would type it */
    char *consent; /* what the operator agreed to */
    char *actor;
    char *halted; /* why; NULL unless it has */
    double began;
    int process; /* as ledger_holder gives it, so 0 for this process too */
} StoredRollout;

typedef struct {
    gint64 rollout;
    char *host;
    TurnState state;
    bool is_out;  /* It is out of the pool for this rollout, or the scheduler has yet to hear that it is back.
                   */
    char *system; /* the host's os_id when its turn came; may be NULL */

    /* The host as it is now. */
    bool is_usable;
    bool awaits_people; /* It is faulted or drained. */
} StoredTurn;

/* StoredRollouts, the oldest first. */
GPtrArray *rollouts_load(Ledger *ledger);
const StoredRollout *rollouts_find(const GPtrArray *rollouts, gint64 id);

/* The StoredTurns of one rollout; or with 0, those of any rollout that are out. */
GPtrArray *rollouts_load_turns(Ledger *ledger, gint64 id);

/* The lock lasts until the ledger is closed. */
bool rollouts_lock(Ledger *ledger, gint64 id);

/* Gives the new rollout's id, and takes its lock. */
gint64 rollouts_add(Ledger *ledger, const char *command, const char *consent);
void rollouts_set_halted(Ledger *ledger, gint64 id, const char *why);
void rollouts_put_turn(Ledger *ledger, gint64 id, const char *host, TurnState state, bool is_out);
/* Notes the system that the host has now as the one that it had when its turn came. */
void rollouts_note_system(Ledger *ledger, gint64 id, const char *host);
void rollouts_delete(Ledger *ledger, gint64 id);

/* Deletes those that are not live, and in which nothing has happened since then. */
void rollouts_delete_stale(Ledger *ledger, double before);

/* How many of the site's hosts are in the pool, or out of it for a rollout. */
guint rollouts_count_pool(Ledger *ledger);
