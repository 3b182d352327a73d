/* The site's job scheduler: Slurm, Kubernetes, or three commands.
 *
 * Every call blocks, is safe to repeat, and may be made from any thread. A host is a node of the same name.
 * A node that the scheduler does not know has no jobs and takes none, so no call fails over it. */
#pragma once

#include "inventory/site.h"

/* The reason on the node that has a host's former name, before the new name. */
#define SCHEDULER_RENAMED_TO "renamed to "

typedef struct Scheduler Scheduler;

/* The site must have a scheduler. Its secrets are resolved by the first call that needs them. */
Scheduler *scheduler_new(const Site *site);
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

/* "Slurm", "Kubernetes" or "the scheduler". */
const char *scheduler_name(const Scheduler *scheduler);

/* A reason as the scheduler is given it: one short line that begins with "rackwake: ". For g_free. */
char *scheduler_reason(const char *text);

/* After true, no new job starts on the host. Those that run go on. Someone else's drain is left as it is. */
bool scheduler_drain(Scheduler *scheduler, const char *host, const char *reason, GError **error);

/* Ends our own drain, and nobody else's. */
bool scheduler_resume(Scheduler *scheduler, const char *host, GError **error);

/* What runs on these hosts now, as {HOST: [TEXT, ...]} with a short text for each job, such as "job 4711 of
 * ana". An idle host has no entry. It changes nothing, and asks once for all hosts where it can. */
json_t *scheduler_jobs(Scheduler *scheduler, const char *const *hosts, GError **error);

/* For a drained host: asks whatever can move elsewhere without harm to do so. That is never a job. */
bool scheduler_evict(Scheduler *scheduler, const char *host, GError **error);

/* Whether it can be asked what it shows. Three commands cannot. */
bool scheduler_can_show(const Scheduler *scheduler);

/* For one that can: whether a drain with this reason, or a resume for NULL, would change nothing. One query
 * serves all hosts, until its answer or its failure is `max_age` seconds old. */
bool scheduler_shows(Scheduler *scheduler, const char *host, const char *reason, double max_age, bool *shows,
                     GError **error);

/* A drained host runs no job, not even that of a test. So Slurm can lend hosts: they take the jobs that name
 * the loan, which is a reservation, and no others. The caller must hold their locks.
 *
 * A loan outlasts a crash, and goes on keeping other jobs away. It ends when one of its hosts is resumed or
 * lent again, or when the last is drained. */
bool scheduler_can_lend(const Scheduler *scheduler);

/* A new name, for g_free. */
char *scheduler_name_loan(void);

/* For hosts that we have drained. The jobs must be those of `user`, or for NULL of the user that we are to
 * the scheduler. Call scheduler_end_loan even after a failure. */
bool scheduler_lend(Scheduler *scheduler, const char *loan, const char *const *hosts, const char *user,
                    GError **error);

/* Ends the loan's jobs, and gives those of these hosts that could not start one now, as
 * {HOST: {"why": TEXT, "may_pass": true}}. The second key says that waiting may help. */
json_t *scheduler_clear_loan(Scheduler *scheduler, const char *loan, const char *const *hosts,
                             GError **error);

/* Drains the loan's hosts again, and ends its jobs. */
bool scheduler_end_loan(Scheduler *scheduler, const char *loan, GError **error);

/* For one that can lend: a command line that runs this one where its programs run, for g_strfreev. */
char **scheduler_command(Scheduler *scheduler, const char *const *argv, GError **error);
/* How many such commands may run at once. */
guint scheduler_most_commands(const Scheduler *scheduler);
