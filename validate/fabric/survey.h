/* What the parts of the fabric check share. */
#pragma once

#include "validate/fabric/judge.h"
#include "validate/fabric/naming.h"

#define WHOLE_FABRIC ((Subject){SUBJECT_GROUP, "fabric"})

typedef struct {
    const FabricEvidence *evidence;
    Topology *topology;
    Wiring *wiring;
    Naming *naming;
    FabricVerdict *verdict;
} Survey;

/* Adds to the verdict's faults, and lends the entry. Its `more` is an empty object. */
SubjectFinding *survey_add_fault(const Survey *survey, Code code, Subject about, const char *message);
/* The same for the link that has these two ends, as socket_to_json gives them. The first names it. */
SubjectFinding *survey_add_link_fault(const Survey *survey, Code code, const json_t *ends,
                                      const char *message);

/* The findings of the socket's host, which counts as judged from here on; NULL for a socket that is not a
 * host's. */
GPtrArray *survey_host(const Survey *survey, const Socket *socket);

/* links.c: width, speed and errors. `counters` may be NULL. */
void survey_links(const Survey *survey, const json_t *counters);

/* layout.c: the plan against what is there. Call it last, as it rewires. */
void survey_layout(const Survey *survey);
/* Whether there is a plan, and no node is known to be a device of it. */
bool survey_misses_plan(const Survey *survey);
bool survey_is_on_missing_switch(const Survey *survey, const Socket *socket);

/* unjudged.c: the evidence's open faults that the reading says nothing about. The array lends them. */
GPtrArray *survey_unjudged(const Survey *survey);
