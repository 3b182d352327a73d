/* Which node of a fabric is which device of the plan. */
#pragma once

#include "validate/cabling/graph.h"
#include "validate/fabric/topology.h"

typedef struct Naming Naming;

/* Names every node; one that is not in the plan gets its description if that is its alone, or else its GUID.
 * `guids` has, by host name, the GUIDs that its probe found, by adapter. */
Naming *naming_new(Topology *topology, Wiring *wiring, json_t *guids);
void naming_free(Naming *naming);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Naming, naming_free)

Socket *naming_socket(const Naming *naming, const IbPort *port);
/* The same for a port that need not have been seen. `adapter` is NULL on a switch. */
Socket *naming_find_socket(const Naming *naming, const char *device, const char *adapter, int number);

/* Of a switch: "17", "P17", or by its cage, "9/1", "1/9/1", "IB1/9/1" or "sw9p1". 0 for any other name. */
int naming_port_number(const char *port);

/* Whether the device of this planned socket is a switch, and whether it was found. */
bool naming_is_switch(const Socket *socket);
bool naming_has_found(const Naming *naming, const Socket *socket);

/* Adds the links to the wiring. A dark port whose planned switch is missing is left unjudged. */
void naming_see_links(const Naming *naming);
