/* Odd ones out: what sets a few hosts apart from the rest of their profile, or of their kind of hardware. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"
#include "inventory/site.h"

typedef struct {
    const Host *host;
    json_t *traits;      /* texts that should be alike, and real numbers that should be as high */
    GPtrArray *findings; /* where to add its own; NULL for a host that is only compared with */
} Peer;

/* A host's stored traits, with its firmware versions. */
json_t *peer_traits(json_t *stored, const Hardware *hardware);

void peers_compare(const Peer *peers, guint count);
