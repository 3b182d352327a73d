/* The ways through a fabric. `cut` is a set of the IbPorts, at both ends, of the links that do not count. */
#pragma once

#include "validate/fabric/topology.h"

/* Accepts NULL for the port. */
void paths_cut(GHashTable *cut, const IbPort *port);

/* Whether the two switches of this link are still joined without it. */
bool paths_can_spare(const IbPort *link, GHashTable *cut);

/* A shortest directed route from where the fabric was read to this switch, such as "0,1,33", for g_free; or
 * NULL. */
char *paths_route(const Topology *topology, const IbNode *to, GHashTable *cut);
