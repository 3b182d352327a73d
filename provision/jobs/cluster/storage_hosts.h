/* What the phases of `test storage` share: its hosts, and the jobs of templates/probe/storage.sh that they
 * run. */
#pragma once

#include "provision/jobs/cluster/storage.h"
#include "validate/cluster/storage_answer.h"

typedef struct StorageHost {
    const Host *host;
    bool is_in; /* It still takes part. */
    GPtrArray *findings;

    double heard_at;
    int silences;        /* calls in a row that it has not answered */
    double uptime_ahead; /* of clock_now(), once it has had a job alone */

    bool is_direct;
    Transfer alone[DIRECTIONS];    /* its best */
    Transfer together[DIRECTIONS]; /* in the checkpoint, and in its reading back */
    double stored_bytes;           /* of its checkpoint */
    const struct StorageHost *read_from;
} StorageHost;

typedef struct {
    const StorageOptions *options;
    guint connections;
    GHashTable *earlier; /* from a Host to its Record before the test */

    Group *group;
    GPtrArray *hosts;
    char *name, *directory; /* of the test's own directory */
    guint jobs_begun, failed_hosts;
    double sweep;    /* how long it takes to call every host once */
    bool is_shared;  /* Some hosts are known to share the directory. */
    bool is_stopped; /* by an alarm, or an interruption */
} Storage;

typedef struct {
    StorageHost *host;
    char *command;
    double seconds; /* for which it may work; it hangs when it takes timeouts.probe longer */
    StorageAnswer answer;
    bool was_repeated;

    guint number;
    double deadline;
} StorageJob;

/* Makes the hosts, and has each clean up however the test ends. */
void storage_begin(Storage *storage, Group *group);
void storage_clear(Storage *storage);

/* Those that still take part. The array lends them. */
GPtrArray *storage_hosts_in(const Storage *storage);

/* An array that owns its jobs. */
GPtrArray *storage_jobs_new(void);
/* The command is a line of shell. Lends the job. */
StorageJob *storage_jobs_add(GPtrArray *jobs, StorageHost *host, double seconds, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
StorageJob *storage_jobs_add_trial(GPtrArray *jobs, StorageHost *host);
/* `uptime` is the host's at the moment of the start. */
StorageJob *storage_jobs_add_checkpoint(const Storage *storage, GPtrArray *jobs, StorageHost *host,
                                        double uptime, double lead);

/* Runs the jobs side by side to their ends. False when the run has been interrupted. */
bool storage_run(Storage *storage, GPtrArray *jobs);

/* The same, and then it repeats the jobs that have failed, and drops the hosts of those that fail again. So a
 * host that is still in has done its job. False when the test is to stop. */
bool storage_run_surely(Storage *storage, GPtrArray *jobs);

/* Adds a finding about the path. */
#define storage_find(storage, member, code, ...)                                                             \
    findings_add((member)->findings, code, (storage)->options->path, __VA_ARGS__)

/* The host leaves the test, with the finding that goes with this failure. */
void storage_drop(Storage *storage, StorageHost *host, const StorageAnswer *failure);

/* Notes a failure that did not come again. */
void storage_warn(Storage *storage, StorageHost *host, const char *why);

/* Raises an alarm, and is false. */
bool storage_stop(Storage *storage, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The phases that have files of their own. Each is false when the test is to stop. */
bool storage_test_alone(Storage *storage);
bool storage_read_back(Storage *storage);
