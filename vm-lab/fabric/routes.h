/* The paths through the switches. Both kinds of routing use only the shortest paths over links that are up.
 * Call with the fabric locked. */
#pragma once

#include "vm-lab/fabric/fabric.h"

/* `part` of the flow leaves by this port, after it has crossed `depth` links. */
typedef void (*RouteStep)(End *exit, double part, guint depth, void *data);

/* Takes each step from one adapter to another, in order of depth. False when there is no way. */
bool routes_follow(Fabric *fabric, const Device *from, const Device *to, RouteStep step, void *data);

/* For when a link between switches has changed. */
void routes_forget(Fabric *fabric);
