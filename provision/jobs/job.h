/* A job is what one command does to its hosts: the steps, and the policy around them. jobs.h lists the jobs.
 *
 * A job is carried out in three parts. job_prepare looks at the hosts' records, with no lock, and makes ready
 * all that their steps will need. The operator may then be asked. job_play takes the hosts through the steps,
 * and checks each one's selection again once it is locked. */
#pragma once

#include "provision/engine/dispatcher.h"
#include "provision/options.h"

typedef enum {
    NEED_BMC = 1,        /* Every host must have BMC details. */
    NEED_BMC_IF_ANY = 2, /* They are used where a host has them. */
    NEED_ADDRESS = 4,
    NEED_LOGIN = 8,
    NEED_SSH = NEED_ADDRESS | NEED_LOGIN,
} Needs;

typedef struct Job Job;
struct Job {
    Options options;
    const Step *const *steps;     /* The installer's own go in the place of `installer_steps`. */
    const Step *const *dry_steps; /* For --dry-run: those that find out whether it would act. May be NULL. */
    Needs needs;
    bool dry;    /* It takes no lock, and stores nothing. */
    bool writes; /* It may change a machine, so it needs all that the identity gate asks. */

    /* Checks the options against the site and the hosts, before anything is done. May be NULL. */
    bool (*check)(const Job *job, const Site *site, const GPtrArray *hosts, GError **error);

    /* Makes ready what only this job needs, once the secrets and keys have been fetched. May be NULL. */
    bool (*prepare)(Run *run, GError **error);

    /* Changes each record before the steps, at once and without its lock. May be NULL. */
    void (*amend)(Task *task);

    /* Which of the chosen hosts it works on. */
    bool (*takes)(const Record *record); /* The others are left out. May be NULL. */
    bool spares_drained;
    bool names_spared; /* The result says of each such host why it was left alone. */
    WhenBusy when_busy;
    bool is_passing; /* It holds each host only for a moment, so other runs wait for it. */

    /* Safety rule 1. */
    bool needs_selection; /* It never defaults to all hosts. */
    char *warning;        /* what the operator must agree to; NULL when there is nothing to ask */
    bool starts_hosts;    /* So it asks about those that are drained. */
    bool only_stops;      /* So a drain since the question is no reason to hold back. */

    const char *how_to_confirm; /* the removal of many hosts from the pool; NULL for the usual way */

    /* When it has gone well. */
    bool to_pool;       /* Every host must end up usable, or be drained. */
    bool own_work_only; /* Findings that this run did not raise do not count. */
};

extern const Step installer_steps;

/* Makes the job a rollout that acts on each of its hosts. Its steps must have await_turn_step and vacate_step
 * before any that disturbs a host. `action` is the command's name. */
void job_roll(Job *job, const char *action);

/* Makes a rollout's job one that changes nothing, and whose result has the order of the hosts. */
void job_only_show_order(Job *job);

void job_clear(Job *job);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

typedef struct JobRun JobRun;

/* Fails, with no host touched, when the site file lacks what the job needs, or a secret or key cannot be had.
 * `job` must outlive the result. */
JobRun *job_prepare(const Job *job, const Site *site, Ledger *ledger, const char *ledger_path,
                    const GPtrArray *chosen, GError **error);
void job_run_free(JobRun *job_run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JobRun, job_run_free)

Run *job_engine(const JobRun *job_run);

/* Runs the steps, and then brings the repairs and the hooks up to date. `observer` may be NULL. */
bool job_play(JobRun *job_run, const Observer *observer, GError **error);

/* The command's result; see provision/views/status.h. *is_fine says whether the job did what it was asked to.
 */
json_t *job_report(const JobRun *job_run, RecordSection sections, bool *is_fine);
