/* A run is one command's work on many hosts: their tasks, and the counters and services that span them.
 *
 * Only the dispatcher's thread may call these functions, unless one says otherwise. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/counters.h"
#include "provision/engine/task.h"

/* Something that lasts as long as the run, or that looks across its hosts. A service is allocated with
 * g_malloc, and begins with this struct. Every function may be NULL, and all are called on the dispatcher's
 * thread. */
typedef struct Service Service;
struct Service {
    /* Before the run, for each task that will be admitted. Its record is a brief one, and only lent. */
    void (*expect)(Service *service, Task *task);

    /* Before each intent, and after each step that is done. It stops the task by adding a finding. */
    void (*vet)(Service *service, Task *task);

    /* After a step has ended, with its findings on record. */
    void (*step_ended)(Service *service, Task *task);

    /* After a task's steps and their undoing, and before the closing steps. Unless `was_taken`, the task may
     * have no record. */
    void (*task_ended)(Service *service, Task *task);

    /* After the closing steps, while the task still has its record. It may only read that. */
    void (*task_closed)(Service *service, Task *task);

    /* Several times a second, and with `is_last` once no task is left. Both may ask for revisits. */
    void (*tick)(Service *service, bool is_last);

    /* After the run, with no host locked. It may raise alarms. */
    void (*finish)(Service *service);

    /* Frees what the service points to. */
    void (*clear)(Service *service);
};

typedef void (*Revisit)(Task *task, void *data);

struct Run {
    const Site *site;
    Ledger *ledger;
    const struct Options *options;
    struct Shared *shared;
    bool dry;          /* It takes no lock, and stores nothing. */
    guint max_workers; /* how many hosts may be talked to at once */

    GPtrArray *tasks;
    GPtrArray *alarms; /* what the operator must know of the run as a whole */

    /* Any thread may read these, with g_atomic_int_get. */
    gint cancelled;     /* The run is winding down. Any thread may set it. */
    gint aborts_calls;  /* From the interruption until the steps that it met have ended. */
    gint ledger_failed; /* No intent can be stored any more. */

    /* The engine's own. */
    GHashTable *by_host;
    GPtrArray *services, *counters;
    GAsyncQueue *wakeups;
    GQueue ended_holds;
    GArray *revisits;
    bool is_writing;
};

typedef struct {
    Task *task;
    Revisit visit;
    void *data;
} RevisitRequest;

/* Takes the fields up to `dry` from `settings`. `other_clients` is how many HTTP clients the services may
 * have open, since they share the limit on descriptors with the workers. */
Run *run_new(const Run *settings, guint other_clients);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

Task *run_add_task(Run *run, const Host *host);
/* NULL for a host that is not part of the run. */
Task *run_find_task(const Run *run, const Host *host);

/* Takes the service. */
void run_add_service(Run *run, Service *service);

void run_add_counter(Run *run, const CounterRule *rule);
Counter *run_counter(const Run *run, const char *name);

/* Takes the text. An alarm that has already been raised is not repeated. */
void run_alarm(Run *run, char *text);

/* Ends the task's wait early. Any thread may call it. */
void run_wake(Run *run, Task *task);

/* Has a task that `is_held` admitted again. */
void run_end_hold(Run *run, Task *task);

/* Has `visit` change the host's record once the host's own task has ended, or at once if it has none. The
 * host is locked for that, and then goes through the closing steps. If another process holds it, the revisit
 * is dropped, since that process is judging the host anyway. */
void run_revisit(Run *run, const Host *host, Revisit visit, void *data);

/* Call before changing the ledger. The transaction stays open until run_commit, which the dispatcher calls at
 * the end of each round. */
void run_write(Run *run);
/* A failure cancels the run. */
bool run_commit(Run *run);

/* Ends the task of a host that another process holds, with `host.busy` unless it is to be skipped. */
void run_leave_busy(Task *task, WhenBusy when_busy);

/* Tells the services of the task. */
void run_expect(Run *run, Task *task);
/* Has the services finish. */
void run_finish(Run *run);
