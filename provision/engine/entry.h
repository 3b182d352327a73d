/* What the dispatcher's three files share. All of it runs on the dispatcher's thread.
 *
 *   admission.c  locks and loads a host, and releases it
 *   route.c      chooses a task's next step, and gets it a place in the step's counters
 *   dispatcher.c  runs steps on workers, takes in their outcomes, and keeps the timers
 *
 * An entry that has not ended is in exactly one of these places:
 *
 *   place              record  lock  connection
 *   `admissions`       no      no    no          Its turn has not come.
 *   `deferred`         no      no    no          Another process has the host for a moment.
 *   a counter, parked  no      no    no          It queues before a step, and holds no other counter.
 *   held               no      no    no          A step's `hold` has it wait for a service.
 *   a counter          yes     yes   no          It queues within a step.
 *   `timers`           yes     yes   no          Its step waits.
 *   `ready`            yes     yes   perhaps     It runs once this round is committed.
 *   a worker           yes     yes   yes
 *
 * The task of a dry run has no lock, and keeps its record for the result. */
#pragma once

#include "provision/engine/dispatcher.h"

/* A task goes through these lists of steps in order. It skips LEG_UNDO unless it gives up. */
typedef enum { LEG_STEPS, LEG_UNDO, LEG_CLOSING, LEG_ENDED } Leg;

typedef struct Dispatcher Dispatcher;
typedef struct TaskEntry TaskEntry;
typedef void (*Move)(Dispatcher *dispatcher, TaskEntry *entry);

/* The dispatcher's side of a task. */
struct TaskEntry {
    Task *task;
    Progress *row;
    bool is_active; /* It is in one of the places above. */

    Leg leg;
    const Step *const *step; /* within the list of that leg */
    const Step *running;     /* the step that has begun and not ended, or NULL */
    void *state;             /* that step's */
    double began_at;
    Outcome outcome;
    char *failure; /* the code that stopped the task */
    bool has_timed;

    bool is_dirty;     /* The record has changed since it was stored. */
    bool closes_again; /* It has changed from outside during the closing steps. */
    GArray *revisits;  /* RevisitRequest; may be NULL */

    Counter *counter, *call_counter; /* in which it has a place */
    bool has_used_counter;           /* A step has begun under `counter`. */
    Counter *queues_for;             /* NULL while it is held */
    const char *held_for;
    const Step *const *parked_at; /* where it last gave up its record; NULL if it never has */
    char *parked_with;            /* what the record then said that it waits for */
    double deferred_since;

    bool connected;     /* It counts against the limit on workers until it has hung up. */
    bool has_hung_up;   /* The worker did that at the end of the call. */
    bool is_abortable;  /* The call is one that an interruption cuts short. */
    Move after_hang_up; /* The worker is only to hang up, and this follows. */

    GSequenceIter *timer; /* while it sleeps */
    double wake_at;
    bool woken;  /* News came while it did not sleep. */
    bool booked; /* It has been given its turn to power on. */
};

struct Dispatcher {
    Run *run;
    const Procedure *procedure;
    const Step *const *legs[LEG_ENDED];
    GPtrArray *entries;
    guint active;

    GQueue admissions, deferred;
    GPtrArray *to_unlock; /* tasks that were released in this round */
    guint queued_in_step;

    GQueue ready; /* connected entries first */
    GSequence *timers;
    Spacing *power_ons;
    GThreadPool *workers;
    GAsyncQueue *results;
    guint connected, abortable;
    bool has_wound_down;
    Progress spare_row; /* for tasks that were added during the run */
};

/* admission.c */

TaskEntry *entry_new(Dispatcher *dispatcher, Task *task, Progress *row);
void entry_free(TaskEntry *entry);
void admission_enqueue(Dispatcher *dispatcher, TaskEntry *entry);
/* Whether more hosts would be admitted at once. */
bool admission_has_more(const Dispatcher *dispatcher);
void admission_fill(Dispatcher *dispatcher);
void admission_retry_deferred(Dispatcher *dispatcher);
void admission_admit(Dispatcher *dispatcher, TaskEntry *entry);
/* Puts the entry in the queue of `queues_for` or holds it, and gives up its record and lock meanwhile. */
void admission_park(Dispatcher *dispatcher, TaskEntry *entry);
void admission_end_hold(Dispatcher *dispatcher, TaskEntry *entry);
/* For an entry that has its record: checks the selection again, and goes back to the first step. */
void admission_start_over(Dispatcher *dispatcher, TaskEntry *entry);
void admission_release(Dispatcher *dispatcher, TaskEntry *entry);
/* After the round's commit. */
void admission_unlock(Dispatcher *dispatcher);
/* Hands the run's requests for revisits to their entries, and admits those that had ended. */
void admission_take_revisits(Dispatcher *dispatcher);

/* route.c */

/* Begins the first step from entry->step on that applies, or queues for it, or ends the task. */
void route_proceed(Dispatcher *dispatcher, TaskEntry *entry);
void route_begin_leg(Dispatcher *dispatcher, TaskEntry *entry, Leg leg);
/* Goes on to the undoing. `failure` is the code that stopped the task; NULL for an interruption. */
void route_give_up(Dispatcher *dispatcher, TaskEntry *entry, const char *failure);
/* Ends the steps or their undoing, and goes on to the closing steps. */
void route_end_work(Dispatcher *dispatcher, TaskEntry *entry);
void route_end_step(TaskEntry *entry);
/* Has the running step called again, once it has a place in the counter that the call needs. */
void route_call(Dispatcher *dispatcher, TaskEntry *entry);
void route_leave_call_counter(TaskEntry *entry);
/* Gives the counters' free places to those that queue, and empties the queues of halted ones. */
void route_serve_counters(Dispatcher *dispatcher);
/* After an interruption: takes the entries that have steps left out of their queues and holds. */
void route_dismiss_queued(Dispatcher *dispatcher);

/* dispatcher.c */

void dispatcher_make_ready(Dispatcher *dispatcher, TaskEntry *entry);
/* Makes the move at once, or after a worker has closed the task's connections. */
void dispatcher_when_hung_up(Dispatcher *dispatcher, TaskEntry *entry, Move move);
/* Stores the record if it is dirty. */
void entry_store(TaskEntry *entry);
void entry_show(TaskEntry *entry, const char *doing);

static inline bool dispatcher_is_cancelled(const Dispatcher *dispatcher)
{
    return g_atomic_int_get(&dispatcher->run->cancelled);
}

/* A preview is not the run's work, so the services do not hear of it. */
static inline const GPtrArray *dispatcher_services(const Dispatcher *dispatcher)
{
    return dispatcher->procedure->is_preview ? NULL : dispatcher->run->services;
}
