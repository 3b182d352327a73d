/* Choosing hosts for a job. */
#pragma once

#include "base/common.h"

typedef struct {
    guint group; /* of the hosts that share their leaf switches; less than the number of candidates */
    bool last_resort;
    enum { PICK_NOT, PICK_HOST, PICK_SPARE } picked;
} Candidate;

/* Marks `wanted` of the candidates, which come most reliable first, in as few groups as can hold them; and
 * among such choices, the more reliable. A last resort is taken only when there are too few others. Spares
 * come from the same groups while those last. There must be enough candidates. */
void pick_hosts(Candidate *candidates, guint count, guint wanted, guint spares);
