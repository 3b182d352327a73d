/* What a host says of one job of templates/probe/storage.sh. */
#pragma once

#include "validate/cluster/storage_rates.h"
#include "validate/snapshot.h"

typedef enum {
    STORAGE_RUNNING,
    STORAGE_DONE,

    /* These say nothing of the storage. */
    STORAGE_LOST,      /* The host does not answer, or has forgotten the test. */
    STORAGE_NO_RESULT, /* fio is missing, or could not work. */

    STORAGE_HUNG, /* Only the caller can tell. */
    STORAGE_MISSING,
    STORAGE_FULL,
    STORAGE_IO_ERROR,
    STORAGE_WRONG_DATA,
} StorageOutcome;

/* What a job does not tell is 0 or NULL. */
typedef struct {
    StorageOutcome outcome;
    char *why; /* of a job that has failed */
    Transfer moved[DIRECTIONS];
    double uptime;  /* of the host, as it answered */
    double started; /* its uptime as it began to write a checkpoint */
    double room;    /* in bytes */
    bool is_direct;
    char *mount;
    char *first;          /* the same on all hosts that see the same directory */
    GPtrArray *leftovers; /* the names of other tests' directories, each as a row of one word */
} StorageAnswer;

/* These replace what the answer held. */
void storage_answer_read(StorageAnswer *answer, const Snapshot *snapshot);
void storage_answer_fail(StorageAnswer *answer, StorageOutcome outcome, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
void storage_answer_clear(StorageAnswer *answer);
