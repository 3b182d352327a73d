/* Judges runs of nccl-tests across hosts: each by its output, and then all by their bandwidths. */
#pragma once

#include "base/json.h"

/* In rising order of what they say against the hosts. */
typedef enum { NCCL_PASSED, NCCL_NOT_RUN, NCCL_SLOW, NCCL_FAILED } NcclOutcome;

typedef struct {
    guint hosts, ranks;
    double pair_mark, ring_mark; /* GB/s, for two hosts and for more; 0 for none */

    NcclOutcome outcome;
    double busbw; /* 0 unless it ran to its end */
    double least; /* what it was held to; 0 when there was nothing to go by */
    char why[400];
} NcclGroup;

/* Call with the first four fields set. */
void nccl_group_read(NcclGroup *group, const char *output, int status, bool timed_out);

/* Decides afresh which of the groups that ran to their end were slow. */
void nccl_groups_compare(NcclGroup *groups, guint count);

/* For each size of group: its runs, their median and lowest bandwidths, and what they were held to. */
json_t *nccl_groups_describe(const NcclGroup *groups, guint count);
