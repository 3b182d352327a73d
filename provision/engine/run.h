/* A run: the chosen hosts, locked and loaded, with all that their steps need made ready. */
#pragma once

#include "provision/engine/scheduler.h"

typedef enum {
    NEED_BMC = 1,        /* every host must have BMC details */
    NEED_BMC_IF_ANY = 2, /* they are used where a host has them */
    NEED_ADDRESS = 4,
    NEED_LOGIN = 8,
    NEED_SSH = NEED_ADDRESS | NEED_LOGIN,
} Needs;

typedef struct Run Run;

/* Locks the hosts; one that another run holds is reported as busy and left alone. Fails, with nothing
 * touched, when the site file lacks what the job needs, or a secret or key cannot be had. `job` must outlive
 * the run. */
Run *run_new(Job *job, Ledger *ledger, const GPtrArray *hosts, Needs needs, GError **error);
void run_free(Run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

const GPtrArray *run_tasks(const Run *run);

/* The tasks of the hosts that, once locked, no longer fit the job's `states` or `takes`. They get no step. */
const GPtrArray *run_left_out(const Run *run);

/* Whether an installer that mirrors the ledger has yet to be told of this record. */
bool run_is_behind(const Site *site, const Record *record);

/* Stores that the hosts are to be reprovisioned, so that after a crash `up` can say which were not. */
bool run_note_reprovisions(Run *run, GError **error);

/* Starts the installer, if any host needs it. */
bool run_start_installer(Run *run, GError **error);

/* The steps of `up`, lent. */
const Step *const *run_steps_to_pool(Run *run);

/* May be called again: hosts that have stopped stay stopped. */
bool run_steps(Run *run, const Step *const *steps, const Observer *observer, GError **error);

/* After the last steps: brings the repairs, the hooks and an installer that mirrors the ledger up to date. */
bool run_finish(Run *run, GError **error);

/* The command's result; see provision/views/status.h. */
json_t *run_report(const Run *run, RecordSection bulk);
