/* A host's turn in a rollout, as the steps and the rollout share it. jobs/rollout.c gives turns,
 * steps/vacate.c waits for the host's jobs, and jobs/turns.c ends them.
 *
 * Like the record, it belongs to the worker while one of the host's steps runs, but for the atomic fields. */
#pragma once

#include "pool/ledger/rollouts.h"
#include "provision/options.h"

typedef struct {
    const Host *host;
    gint64 rollout; /* the one that has stored this turn; 0 before that */
    TurnState state;
    bool is_out;

    /* As the first look saw the host. */
    bool is_chosen, was_in_pool;
    char *jobs;       /* what ran on it; NULL when nothing is known to */
    char *no_answer;  /* why its GPUs could not be looked at; may be NULL */
    double looked_at; /* by clock_now */

    /* What an earlier run of the same command has left. */
    bool was_done;        /* The host is left out. */
    bool is_inherited;    /* It is chosen whatever the selectors now say. */
    bool is_past_erasing; /* Its reinstall has only to be finished, as `up` would finish it. */

    /* Set by the steps. */
    bool is_due;     /* The job is going to restart, load or erase the host. */
    bool is_vacated; /* It may now do so. */
    bool has_stayed_busy, has_lost_scheduler;

    /* Atomic. */
    gint may_act; /* It is a canary, or the canaries have passed. */
    gint is_turned_away;

    /* Only the dispatcher's thread uses these. */
    bool has_ended;
    double told_at; /* when the closing steps were last asked for */
} Turn;

/* For Shared.turns, which gets no more entries once the steps have begun. */
GHashTable *turn_table_new(void);
/* Gives the host's turn, and adds it first if need be. */
Turn *turn_add(GHashTable *turns, const Host *host);

/* NULL for a host that has no part in a rollout. */
Turn *turn_of(const Task *task);

/* Whether the host has been given its turn, and has not finished with it. */
bool turn_is_taken(const Task *task);

/* Changes the turn, and stores it in the round's transaction. */
void turn_store(Run *run, Turn *turn, TurnState state, bool is_out);

/* A few of a list of jobs, in one line; NULL for none. */
char *turn_describe_jobs(const json_t *jobs);
