/* Flows between two adapters. Each takes the lab's `timing.flow` of real time, whatever its own length, and
 * shares its links with every flow that overlaps it in that time. Call with the fabric locked. */
#pragma once

#include "vm-lab/fabric/fabric.h"

/* In order of which prevails. */
typedef enum { FLOW_CARRIED, FLOW_HUNG, FLOW_BROKEN } Outcome;

/* What a tool asks for. */
typedef struct {
    Device *ends[2]; /* the sender first */
    bool from_gpu[2], both_ways;
    double payload;  /* the part of a link's rate that is left for data */
    double most;     /* the tool's own limit, in Gb/s; 0 for none */
    double seconds;  /* its length, or 0 if that follows from */
    double bytes;    /* how much it sends */
    double deadline; /* in seconds, after which the tool is killed */
} FlowOrder;

typedef struct {
    FlowOrder order;
    guint64 key;     /* the same in each run for the nth flow of a pair */
    double ends_at;  /* by the clock */
    GArray *hops[2]; /* out and back, while it runs */
    double offered[2];
    bool is_over;
    bool is_abandoned; /* by one end, so the other need not wait until it is over */
    Outcome outcome;
    double rate;    /* of data in Gb/s, both ways together */
    double seconds; /* that it would have taken, had there been no deadline */
} Flow;

/* Gives a reference. */
Flow *flow_start(Fabric *fabric, const FlowOrder *order);
Flow *flow_hold(Flow *flow);
void flow_release(Flow *flow);

/* For when one end has gone. */
void flow_break(Flow *flow);

/* Ends the flows whose time is up, and adds what they carried to the ports' counters. */
void traffic_keep_time(Fabric *fabric);
