/* `test pairs`: runs the rounds that validate/cluster/pairs.h chooses. */
#pragma once

#include "provision/jobs/cluster/flows.h"

typedef struct {
    FlowSettings flows;
    bool ethernet;    /* and otherwise only if no host has a rail */
    char **rails;     /* the only ones to test; NULL for all */
    double mark;      /* in Gb/s; 0 for the profiles' */
    double tolerance; /* see Pairs; 0 for the usual one */

    /* The test's own. */
    char *script;
    json_t *leaves; /* by host, and then by port */
} PairsTest;

/* `pairs` must outlive the result. */
GroupTest pairs_test(PairsTest *pairs);
void pairs_test_clear(PairsTest *pairs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PairsTest, pairs_test_clear)
