/* Takes every task through a list of steps, each at its own pace.
 *
 * The calling thread owns the timers and the ledger, and commits each result before the task goes on. Workers
 * run the steps. A waiting task holds no thread and no connection. SIGINT, SIGTERM or SIGHUP winds the run
 * down; a second one ends the process, which is as safe as any other crash. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/task.h"

typedef struct {
    const char *host, *state;
    char *doing; /* NULL once the task has ended */
    double since;
} Progress;

typedef struct {
    EventHook event;
    void (*tick)(const Progress *rows, guint count, void *data);
    void *data;
} Observer;

/* Skips tasks that have already stopped. Adds to `alarms` what the operator must know of the run as a whole.
 * Fails only when the ledger does. */
bool scheduler_run(Ledger *ledger, Job *job, const GPtrArray *tasks, const Step *const *steps,
                   const Observer *observer, GPtrArray *alarms, GError **error);

/* How many hosts may be talked to at once. */
guint scheduler_worker_limit(const Site *site);
