/* Takes every task of a run through a procedure, each at its own pace. */
#pragma once

#include "provision/engine/run.h"

typedef struct {
    const char *host, *state;
    char *doing; /* NULL before the task is admitted, and once it has ended */
    double since;
} Progress;

typedef struct {
    EventHook event;
    void (*tick)(const Progress *rows, guint count, void *data);
    void *data;
} Observer;

/* Settled tasks are skipped. `observer` may be NULL. SIGINT, SIGTERM or SIGHUP winds the run
 * down; a second one ends the process, which is as safe as any other crash. Fails only when the ledger does.
 */
bool dispatcher_run(Run *run, const Procedure *procedure, const Observer *observer, GError **error);
