/* What a host and its BMC saw of the host's cables. */
#pragma once

#include "inventory/hardware.h"
#include "validate/cabling/graph.h"
#include "validate/snapshot.h"

/* Updates `ports` with what the snapshot shows, in terms that do not depend on the plan: "ethernet", a list
 * of {name, mac}, each with any RDMA `adapter` and its `alias`, and with `dark` or a neighbour; "macs", those
 * of the ports that are up; and "guids", each InfiniBand adapter's by its name. A neighbour has `device` and
 * `port_id`, and may have `chassis_id`, `station` and `own`. Its `port` repeats an id that is a name; with
 * `loose_id` it is the description. */
void sightings_keep(const Snapshot *snapshot, json_t *ports);

typedef struct {
    const Host *host;
    const Hardware *hardware;
    const json_t *ports;
} Witness;

/* Adds their Ethernet cables. A BMC speaks only of the ports that its host's system has not. */
void sightings_add(Wiring *wiring, const Witness *witnesses, guint count);
