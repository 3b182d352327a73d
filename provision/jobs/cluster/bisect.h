/* `bisect`: the search for bad hosts with the operator's own job. */
#pragma once

#include "provision/jobs/cluster/rounds.h"

typedef struct {
    RoundSettings rounds;
    const char *command;
    guint least, most, multiple; /* the sizes of a group; the first is a multiple of the last */
} Bisect;

/* It borrows the settings. */
GroupTest bisect_test(Bisect *bisect);
