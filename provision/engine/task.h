/* A task is one host's part in a run. This is what a step sees of the engine.
 *
 * While a step runs, its worker owns the task and the record. At all other times the dispatcher's thread
 * does. A task lasts as long as its run, but it has the host's record only while the host is admitted. */
#pragma once

#include "inventory/site.h"
#include "pool/ledger/record.h"
#include "provision/engine/step.h"

typedef struct Run Run;

/* Describes state that a module keeps for each task; see task_state. */
typedef struct {
    size_t size;
    void (*clear)(void *state); /* frees what the state points to; may be NULL */
    bool lasts_one_step;        /* and otherwise until the task ends */

    /* Closes any connection. A worker calls it before the task waits or ends. May be NULL. */
    void (*hang_up)(void *state);
} StateKind;

/* Where a task goes after a step that is done. With NEXT_IS_FIRST, the selection is checked again. */
typedef enum { NEXT_IN_ORDER, NEXT_IS_FIRST, NEXT_IS_NONE } NextStep;

/* What a step has asked of the dispatcher. */
typedef struct {
    char *intent;
    bool powers_on;  /* The change waits for the host's turn in its rack. */
    bool skips_gate; /* The procedure's gate has nothing to compare for this change. */
    bool is_granted; /* The intent has just been committed. */

    char *waiting;       /* what it waits for */
    double delay;        /* how long, unless it is woken */
    const char *counter; /* the counter that it waits for, in place of a time */

    NextStep next;
} StepRequest;

struct Task {
    Run *run;
    const Site *site;
    const Host *host;
    const struct Options *options; /* The engine passes these two on, and does not look into them. */
    struct Shared *shared;
    Record *record;

    /* The dispatcher puts these on record after each call of a step. */
    GPtrArray *found; /* findings */
    json_t *events;   /* {kind, text}, for the history */
    json_t *evidence; /* the snapshot that shows a new fault; may be NULL */

    /* These go only into the command's result. */
    json_t *report;
    GPtrArray *report_findings;

    StepRequest request;
    double step_since; /* A step may set this to start its deadline again. */
    guint calls;       /* how many calls of steps have ended in something other than an intent */

    bool dry;                     /* The host is not locked, and nothing is stored. */
    bool is_settled;              /* Nothing is to be done, so the host is not admitted. */
    bool is_held;                 /* It has no record, and waits for run_end_hold. */
    bool was_taken;               /* The host was admitted for the steps. */
    bool was_stopped, was_usable; /* at that time */
    const char *parked_in;        /* the state in which this run last left the host to queue; may be NULL */
    bool giving_up;               /* The task has stopped or was interrupted, or its host was busy. */
    bool interrupted;
    bool spared;     /* It stopped in order to leave the host alone, which is no failure. */
    bool left_out;   /* The host is not part of the result. */
    bool is_revisit; /* The task had ended, and a service has called it back. */

    /* The engine's own. */
    GArray *states;
    const char *last_state; /* of the last record that it was given */
    const char *counter_for_call;
    json_t *stored_drains; /* as the ledger last had them */
    struct TaskEntry *entry;
};

/* The task has no record yet. */
Task *task_new(Run *run, const Host *host);
void task_free(Task *task);

/* The task's state of this kind, which is zeroed at its first use. */
void *task_state(const Task *task, const StateKind *kind);
void task_forget_state(Task *task, const StateKind *kind);

/* Whether the operator has interrupted the run. */
bool task_is_cancelled(const Task *task);

/* Whether the step has gone on for longer than this. */
bool task_overdue(const Task *task, double seconds);

/* Looks again after a pause that grows with the wait, from `least` to ten times that. */
Outcome task_wait(Task *task, double least, const char *for_what);

/* The same for a look that costs a login or a TLS handshake. The pause grows faster, to just under the 15 s
 * within which the end of any wait should be noticed. */
Outcome task_poll(Task *task, double least, const char *for_what);

/* Looks again after exactly this pause. */
Outcome task_sleep(Task *task, double seconds, const char *for_what);

/* True when the task has a place in this counter, which it keeps until the call ends. Otherwise return
 * OUTCOME_WAIT, and the step is called again once it has one. */
bool task_take(Task *task, const char *counter);

/* True when this very intent has just been committed, so the change may be made. Otherwise return
 * OUTCOME_INTENT. Before asking, set the record as it must be after a crash. */
bool task_intend(Task *task, const char *format, ...) G_GNUC_PRINTF(2, 3);

Outcome task_stop(Task *task, Code code, const char *subject, const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Ends the task and leaves the host alone. The finding is for this run's result only. */
Outcome task_spare(Task *task, Code code, const char *subject, const char *message);

/* Takes back what this call of the step has found, as when it is about to look again. */
void task_drop_findings(Task *task);

void task_note(Task *task, const char *format, ...) G_GNUC_PRINTF(2, 3);
void task_add_event(Task *task, const char *kind, const char *text);

/* A host that is about to lose power or its disk leaves the pool first. */
void task_leave_pool(Task *task);

/* Adds a drain that belongs to whoever runs the command, beside any that the host has. */
void task_drain(Task *task, const char *reason);
/* These take lists, as in pool/ledger/drain_list.h. */
void task_add_drains(Task *task, const json_t *drains);
void task_end_drains(Task *task, const json_t *drains);

/* The rest is for the engine. */

/* Takes the record, in place of any that it had. `record` may be NULL. */
void task_set_record(Task *task, Record *record);
void task_hang_up(Task *task);
/* Forgets the states that last one step, or all of them. */
void task_forget_states(Task *task, bool all);
