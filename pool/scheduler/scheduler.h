/* The site's job scheduler: Slurm, Kubernetes, or three commands.
 *
 * Every call blocks, is safe to repeat, and may be made from any thread. A host is a node of the same name.
 * A node that the scheduler does not know has no jobs and takes none, so no call fails over it. */
#pragma once

#include "inventory/site.h"

typedef struct Scheduler Scheduler;

/* Resolves its secrets and talks to nobody. The site must have a scheduler. */
Scheduler *scheduler_new(const Site *site, GError **error);
void scheduler_free(Scheduler *scheduler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scheduler, scheduler_free)

/* After true, no new job starts on the host. Those that run go on. Someone else's drain is left as it is. */
bool scheduler_drain(Scheduler *scheduler, const char *host, const char *reason, GError **error);

/* Ends our own drain, and nobody else's. */
bool scheduler_resume(Scheduler *scheduler, const char *host, GError **error);

/* What runs on these hosts now, as {HOST: [TEXT, ...]} with a short text for each job, such as "job 4711 of
 * ana". An idle host has no entry. It changes nothing, and asks once for all hosts where it can. */
json_t *scheduler_jobs(Scheduler *scheduler, const char *const *hosts, GError **error);

/* For a drained host: asks whatever can move elsewhere without harm to do so. That is never a job. */
bool scheduler_evict(Scheduler *scheduler, const char *host, GError **error);
