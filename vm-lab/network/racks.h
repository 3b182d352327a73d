/* The lab file's `racks`: subnets behind a router, and the switch settings of the hosts in them. */
#pragma once

#include "base/node.h"
#include "vm-lab/lab.h"

#define RACK_MTU 9216
#define USUAL_SPEED 25000

typedef struct Racks Racks;

typedef struct {
    Address subnet;
    char *router; /* its address there; NULL when the rack has no such subnet */
} RackNetwork;

typedef struct {
    char *bridge;
    RackNetwork untagged, tagged;
    int vlan;  /* the tag; 0 for none */
    int speed; /* of each port, in Mb/s */
    bool has_vms;
    /* Taps, or -1: a port of the bridge, and the router's on the VLAN. The switch carries frames between. */
    int trunk_tap, vlan_tap;
} Rack;

/* Call once every machine is read. */
Racks *racks_read(Lab *lab, Problems *problems, const Node *node);
void racks_free(Racks *racks);

/* Of Rack; NULL in a lab without any. */
const GPtrArray *racks_all(const Lab *lab);

/* NULL for a machine on the lab's own bridge. */
const Rack *racks_of(const Machine *machine);

/* Whether the machine's switch ports carry this address with this tag, which is 0 for none. */
bool racks_carry(const Machine *machine, int vlan, const char *address);

/* Starts the router and its DHCP relay in a network namespace of their own, once the bridges are there. They
 * end with the calling thread. */
bool racks_start_router(const Lab *lab, GError **error);
