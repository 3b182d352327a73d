/* Plans flows between adapters so that every link between them carries load. It knows the cables and not the
 * routes, so it varies the flows from round to round, and the ports' counters have to show what was loaded.
 */
#pragma once

#include "validate/fabric/topology.h"

typedef struct Traffic Traffic;

typedef struct {
    guint from, to; /* indices of the adapters' ports */
} Route;

/* `ports` are the IbPorts of the adapters that can send. Both are borrowed. */
Traffic *traffic_new(const Topology *topology, const GPtrArray *ports);
void traffic_free(Traffic *traffic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Traffic, traffic_free)

/* Whether the link is on a shortest path between two of the adapters. Nothing else can be loaded by them. */
bool traffic_reaches(const Traffic *traffic, const IbPort *link);

/* In a round, an adapter sends one flow and receives one at most. Both give an array of Route. */

/* Every adapter sends as far as it can. */
GArray *traffic_spread(const Traffic *traffic, guint round);

/* The flows are between leaves whose paths may leave by one of these IbPorts. */
GArray *traffic_aim(const Traffic *traffic, const GPtrArray *wanted, guint round);
