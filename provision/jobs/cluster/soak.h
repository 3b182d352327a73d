/* `test fabric`: loads every link at once, between two readings of the fabric. */
#pragma once

#include "provision/jobs/cluster/flows.h"
#include "validate/cluster/soak.h"

typedef struct {
    FlowSettings flows; /* whose `seconds` the test sets */
    int duration;
    const char *on; /* the host that reads the fabric; NULL for any that can */

    /* The test's own. */
    char *script, *reading_script;
    json_t *guids;
    json_t *faulty_ports; /* by host, and then by port: those that have intermittent faults */
    json_t *mended;       /* the names of the links whose faults close */
    SoakVerdict verdict;
} SoakTest;

/* `soak` must outlive the result. */
GroupTest soak_test(SoakTest *soak);
void soak_test_clear(SoakTest *soak);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SoakTest, soak_test_clear)
