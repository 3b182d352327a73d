/* A step is one thing to get done for a host, and a procedure is the steps that a run takes each host
 * through.
 *
 * A step reads, compares, changes, and reads back. It is short, blocking and safe to repeat, so resuming
 * after a crash is the same code as running. */
#pragma once

#include "base/common.h"

typedef struct Task Task;

/* OUTCOME_DONE is 0, so a part of a step is followed by `if (outcome) return outcome;`. */
typedef enum {
    OUTCOME_DONE,   /* Go on to the next step. */
    OUTCOME_WAIT,   /* Call this step again later; see task_wait and task_take. */
    OUTCOME_INTENT, /* Commit the record and the intent, then call this step again; see task_intend. */
    OUTCOME_STOP,   /* The findings end the task. */
} Outcome;

typedef struct Step Step;
struct Step {
    const char *name;

    /* Whether the host needs the step; NULL means always. It runs on the dispatcher's thread, and only reads.
     */
    bool (*applies)(const Task *task);

    /* What the host must wait for before this step, or NULL. It runs where `applies` does. A host that is
     * held gives up its lock, and starts again from its first step once a service calls run_end_hold. May be
     * NULL. */
    const char *(*hold)(const Task *task);

    /* It runs on a worker. `state` is `state_size` bytes, which are zero at the first call and last until the
     * step ends. A step whose only work is `closes` has no `run`. */
    Outcome (*run)(Task *task, void *state);
    size_t state_size;
    void (*clear)(void *state); /* frees what the state points to; may be NULL */

    /* When the step is done, the open findings of these checks are closed, unless it has found them again. */
    const char *const *closes;

    /* When a task stops or is interrupted, the `undo` of every step of its procedure is run, the last first.
     * That includes steps which it has not reached, since an earlier run may have crashed in one of them. */
    const Step *undo;

    /* The names of counters; see counters.h. A host keeps its place in `counter` for as long as its steps
     * name it, waits included. It keeps its place in `call_counter` only until it waits, queues, or reaches a
     * step that does not name it. So what one step has read is still fresh in the next. */
    const char *counter, *call_counter;
};

#define STEPS(...) ((const Step *const[]){__VA_ARGS__, NULL})

typedef enum {
    ADMIT_WORK,  /* The host goes through the steps. */
    ADMIT_CLOSE, /* It is left alone, and gets only the closing steps. */
} Admission;

/* What a run does about a host that another process has locked. */
typedef enum {
    BUSY_REPORT,  /* The task fails with `host.busy`, unless the holder says that it is only passing. */
    BUSY_WAIT,    /* It fails only once any holder has had some minutes. */
    BUSY_SKIP,    /* The host is left out. */
    BUSY_RUN_DRY, /* The steps run without the lock, and nothing is stored. */
} WhenBusy;

/* Every list and function may be NULL. */
typedef struct {
    const Step *const *steps;

    /* These run for every host that was admitted, after its steps or their undoing. */
    const Step *const *closing;

    /* Checks the selection again, each time the host has been locked and loaded for its steps. */
    Admission (*admit)(Task *task);

    /* Every intent must pass it, except those of undoing. It runs on the worker, as a part of the step. */
    Outcome (*gate)(Task *task);

    /* Whether the time of each step goes on record. */
    bool (*is_timed)(const Task *task);

    WhenBusy when_busy;

    /* The procedure only looks, ahead of another one on the same tasks. It takes no lock, stores nothing, and
     * leaves the tasks' states for the one that follows. */
    bool is_preview;
} Procedure;
