/* What the parts of the fabric check share. */
#pragma once

#include "validate/fabric/judge.h"
#include "validate/fabric/naming.h"

#define WHOLE_FABRIC ((Subject){SUBJECT_GROUP, "fabric"})

typedef struct Story Story;

typedef struct {
    const FabricEvidence *evidence;
    Topology *topology; /* it is empty when the fabric could not be read */
    Wiring *wiring;
    Naming *naming;
    GHashTable *ports; /* Socket to IbPort */
    Story *story;      /* NULL without events */
    FabricVerdict *verdict;
} Survey;

/* NULL unless the reading shows a link there. */
IbPort *survey_port(const Survey *survey, const Socket *socket);

/* Adds to the verdict's faults, and lends the entry. Its `more` is an empty object. */
SubjectFinding *survey_add_fault(const Survey *survey, Code code, Subject about, const char *message);
/* The same for the link that has these two ends, as socket_to_json gives them. The first names it. */
SubjectFinding *survey_add_link_fault(const Survey *survey, Code code, const json_t *ends,
                                      const char *message);
/* The same from its sockets, and a host at either end gets a finding too. `what` follows "the link". `far`
 * may be NULL. */
void survey_report_link(const Survey *survey, const Socket *near, const Socket *far, Code code,
                        const char *what);

/* A table of the faults of links, for survey_fault_at. Where a link has several, it has the gravest. */
GHashTable *survey_index_faults(const GPtrArray *faults);
SubjectFinding *survey_fault_at(GHashTable *index, const Socket *socket);

/* The findings of the socket's host, which counts as judged from here on; NULL for a socket that is not a
 * host's. */
GPtrArray *survey_host(const Survey *survey, const Socket *socket);
GPtrArray *survey_host_named(const Survey *survey, const char *name);

/* links.c: width, speed and errors. `counters` may be NULL. */
void survey_links(const Survey *survey, const json_t *counters);
/* Says of each bad link between switches how to disable it, or that it cannot be spared. */
void survey_offer_commands(const Survey *survey);

/* disabled.c: the links that are off on purpose. From here on the wiring has them as seen. */
void survey_disabled(const Survey *survey);

/* events/judging.c: adds to the faults of the reading. */
void survey_events(const Survey *survey);

/* layout.c: the plan against what is there. It rewires, so `seen` means nothing afterwards. */
void survey_layout(const Survey *survey);
/* Whether there is a plan, and no node is known to be a device of it. */
bool survey_misses_plan(const Survey *survey);
/* Whether there is a plan, and some node is. */
bool survey_has_matched_plan(const Survey *survey);
/* Whether the plan has this switch, and it is reported as missing. */
bool survey_lacks_planned_switch(const Survey *survey, const char *name);
bool survey_is_on_missing_switch(const Survey *survey, const Socket *socket);

/* unjudged.c: the evidence's open faults that the reading says nothing about. The array lends them. */
GPtrArray *survey_unjudged(const Survey *survey);
