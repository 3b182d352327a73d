/* What the two halves of the fabric check share. */
#pragma once

#include "inventory/finding.h"
#include "validate/fabric/judge.h"
#include "validate/fabric/naming.h"

typedef struct {
    const FabricEvidence *evidence;
    Topology *topology;
    Wiring *wiring;
    Naming *naming;
    FabricVerdict *verdict;
} Survey;

/* Adds to the verdict's faults, and lends the entry. The ends may be NULL. */
json_t *survey_add_fault(const Survey *survey, Code code, const char *subject, const Socket *one,
                         const Socket *other, const char *message);

/* The findings of the socket's host, which counts as judged from here on; NULL for a socket that is not a
 * host's. */
GPtrArray *survey_host(const Survey *survey, const Socket *socket);

/* links.c: width, speed and errors. `counters` may be NULL. */
void survey_links(const Survey *survey, const json_t *counters);

/* layout.c: the plan against what is there. Call it last, as it rewires. */
void survey_layout(const Survey *survey);
