/* What `test fabric` makes of two readings of a fabric, one before its load and one after. It does no I/O. */
#pragma once

#include "inventory/subject.h"
#include "validate/cluster/endpoints.h"
#include "validate/cluster/traffic.h"

#define TRAFFIC_FILE "ibcounters.txt"

typedef struct Soak Soak;

/* `guids` is as for naming_new. The endpoints are borrowed. */
Soak *soak_new(const Site *site, const Snapshot *before, const GPtrArray *endpoints, json_t *guids,
               GError **error);
void soak_free(Soak *soak);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Soak, soak_free)

/* The Endpoints that are on this fabric, by the indices of a Route. */
const GPtrArray *soak_senders(const Soak *soak);
const Traffic *soak_traffic(const Soak *soak);

/* Takes a reading after the load, in place of any earlier one. A link is loaded in a direction when that has
 * carried what the link can in `least_seconds`. */
bool soak_read(Soak *soak, const Snapshot *after, double seconds, double least_seconds, GError **error);

/* The IbPorts that are in reach of the senders, and from which too little has left. The array lends them. */
GPtrArray *soak_list_idle(const Soak *soak);

typedef struct {
    json_t *result;    /* the counts of links, `faults` and `not_loaded` */
    GPtrArray *faults; /* SubjectFinding */
    json_t *proved; /* the names, in lower case, of both ends of each link that was loaded without a fault */
} SoakVerdict;

SoakVerdict soak_judge(const Soak *soak);
void soak_verdict_clear(SoakVerdict *verdict);

/* Adds the findings of a sender's own link, and is true if that is proved. *plan_name is the plan's name for
 * its port, lent. */
bool soak_judge_sender(const Soak *soak, guint index, GPtrArray *findings, const char **plan_name);
