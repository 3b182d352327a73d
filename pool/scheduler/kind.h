/* What each kind of scheduler offers to scheduler.c, which has the table of kinds.
 *
 * The functions mean what those of scheduler.h mean. They are called from many threads, at most
 * SCHEDULER_CALLS_AT_ONCE at a time, and each request ends within `timeouts.scheduler`. ERR_CONNECT says that
 * the scheduler did not answer, and a few of those in a row make scheduler.c leave it alone for a while. */
#pragma once

#include "pool/scheduler/scheduler.h"

/* An sshd allows ten sessions on one connection. */
#define SCHEDULER_CALLS_AT_ONCE 8

/* Every reason that reaches a kind is one short line that begins with this. */
#define SCHEDULER_MARK "rackwake: "

/* The name of every loan begins with this. */
#define SCHEDULER_LOAN_MARK "rackwake-test-"

typedef struct {
    const char *name; /* for people */

    /* Called once, before the first of the others. It resolves secrets and talks to nobody. */
    void *(*open)(const Site *site, GError **error);
    void (*close)(void *self);

    bool (*drain)(void *self, const char *host, const char *reason, GError **error);
    bool (*resume)(void *self, const char *host, GError **error);
    json_t *(*jobs)(void *self, const char *const *hosts, GError **error);
    bool (*evict)(void *self, const char *host, GError **error); /* may be NULL */

    /* Every node, from one query, as {NODE: {"ours": REASON, "theirs": true}}. `ours` is the reason of our
     * own drain, and is "" where only a part of that drain is left. `theirs` says that somebody else keeps
     * jobs away. A node that takes jobs has neither. NULL for a kind that cannot be asked. */
    json_t *(*nodes)(void *self, GError **error);

    /* NULL for a kind that cannot lend. `command` talks to nobody but the host on which it is run. */
    bool (*lend)(void *self, const char *loan, const char *const *hosts, const char *user, GError **error);
    json_t *(*clear_loan)(void *self, const char *loan, const char *const *hosts, GError **error);
    bool (*end_loan)(void *self, const char *loan, GError **error);
    char **(*command)(void *self, const char *const *argv, GError **error);
} SchedulerCalls;

extern const SchedulerCalls commands_calls, kubernetes_calls, slurm_calls;
