/* What a client of ib_write_bw or iperf3 has printed. */
#pragma once

#include "base/common.h"

/* In falling order of how much they say against the link. */
typedef enum {
    FLOW_BROKEN,   /* The tool hung, or lost its traffic on the way. */
    FLOW_MEASURED, /* It gave a rate. */
    FLOW_NOT_RUN,  /* It did not get as far as sending, which says nothing of the link. */
} FlowEnding;

typedef struct {
    FlowEnding ending;
    double rate; /* in Gb/s */
    char *why;   /* unless it was measured */
} FlowResult;

/* `status` is as snapshot_output gives it, and `errors` may be NULL. `seconds` is for how long perftest
 * counted its iterations, or 0 if that is not known. */
FlowResult perftest_parse(const char *output, const char *errors, int status, double seconds);
FlowResult iperf3_parse(const char *output, const char *errors, int status);
