/* The fabric check: a pure function from the plan, the output of infiniband-diags and UFM's events to faults.
 */
#pragma once

#include "inventory/subject.h"
#include "validate/cabling/graph.h"
#include "validate/fabric/events/event.h"
#include "validate/snapshot.h"

typedef struct {
    const Site *site;
    const Snapshot *snapshot;
    double time;
    json_t *guids;   /* by host, and then by adapter */
    json_t *changed; /* by host: when its state last did, which may have meant a restart */
    /* The `reading` of the verdict before; may be NULL. Its `mended` has, in lower case, the hosts, switches
     * and links whose repairs have been closed since. */
    const json_t *earlier;
    const GPtrArray *open; /* and its `open`; may be NULL */

    /* Any of the rest may be NULL. */
    const char *trouble;     /* why there is no snapshot, which is then NULL */
    bool is_live;            /* The snapshot has just been taken, so it is newer than any event. */
    const json_t *disabled;  /* see disabled.h */
    const json_t *unhealthy; /* likewise */
    const EventLog *events;
    const char *events_trouble; /* why there are none */
    const json_t *closed;       /* by port or device, in lower case: when its last repair was */
    const json_t *reported;     /* of the verdict before */
    const json_t *resting;      /* by host: true for those that are known to be off, or being installed */
} FabricEvidence;

typedef struct FabricVerdict {
    json_t *result;     /* switches, adapters, links and faults; perhaps events and notes */
    json_t *nodes;      /* {guid, name} of those that have a name in the plan or on a host */
    json_t *cables;     /* what was seen, as a plan */
    json_t *reading;    /* to keep; NULL when the fabric could not be read */
    GPtrArray *faults;  /* the SubjectFindings that this reading shows */
    GPtrArray *open;    /* to keep with it: those, and the earlier ones that it says nothing about */
    GHashTable *hosts;  /* the findings of each Host that was judged */
    GHashTable *unread; /* those of them that only events or the ledger speak of */
    bool has_counters;
    json_t *reported; /* to keep: up to which time the events of each port or device are in a fault */
    json_t *recent;   /* and the events that later ones may add to; both are NULL without events */
} FabricVerdict;

FabricVerdict *fabric_judge(const FabricEvidence *evidence);
void fabric_verdict_free(FabricVerdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FabricVerdict, fabric_verdict_free)

/* Adds the links of a kept reading. */
void fabric_see(Wiring *wiring, const json_t *reading, json_t *guids);
