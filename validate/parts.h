/* What a machine is made of, as its system tells. */
#pragma once

#include "inventory/hardware.h"
#include "validate/snapshot.h"

/* Serials, or else other ids, each with where the part sits. They are empty when the snapshot does not tell.
 */
json_t *parts_disks(const Snapshot *snapshot);
json_t *parts_gpus(const Snapshot *snapshot);

/* Sets those of threads, sockets, cores, memory_mib and gpus that are known. */
void parts_shape(const Snapshot *snapshot, const Hardware *hardware, json_t *shape);
