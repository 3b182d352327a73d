/* The arithmetic of `test storage`. Rates are in MB/s. */
#pragma once

#include "base/common.h"

typedef enum { WRITING, READING, DIRECTIONS } Direction;

/* "write" or "read". */
const char *direction_name(Direction direction);

/* All zero when nothing was measured. */
typedef struct {
    double bytes, seconds;
    double start; /* by any clock that the hosts of one checkpoint share */
} Transfer;

double transfer_rate(const Transfer *transfer);

/* Of an array of doubles, which it sorts. Of two middle ones it is the higher, so one slow host of two shows.
 */
double rates_median(GArray *rates);

/* The rate that a slow transfer should have reached, or 0 if it was fast enough. `expected` may be 0. */
double transfer_missed_rate(const Transfer *transfer, double expected, double median);

typedef struct {
    Transfer all;       /* every byte, from the first start to the last end */
    double last_start;  /* in seconds after the first */
    guint most_at_once; /* how many transfers were under way at one moment */
} Checkpoint;

/* Of an array of Transfers. */
Checkpoint checkpoint_of(const GArray *transfers);
