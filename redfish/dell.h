/* Dell's job queue and Lifecycle Controller. On a Dell, pending BIOS values do nothing without a job. */
#pragma once

#include "redfish/client/tree.h"

/* In the order that a job goes through them. */
typedef enum { JOB_NONE, JOB_NEW, JOB_SCHEDULED, JOB_RUNNING, JOB_COMPLETED, JOB_FAILED } JobState;

typedef struct {
    char *queue; /* its URI; NULL for a BMC that has no such queue */
    char *id, *uri, *message;
    JobState state;
} BiosJob;

/* Finds the BIOS job that is open, or else the one with this id. */
void dell_read_job(Tree *tree, const json_t *system, const json_t *pending, const char *id, BiosJob *job);
void dell_clear_job(BiosJob *job);
bool dell_job_is_open(const BiosJob *job);

/* Makes the job for values that are already pending. */
bool dell_make_job(Bmc *bmc, const BiosJob *job, const char *settings_uri, GError **error);

/* ERR_BUSY until the Lifecycle Controller is ready; a job made before then would never be scheduled. */
bool dell_check_ready(Bmc *bmc, const json_t *system, GError **error);
