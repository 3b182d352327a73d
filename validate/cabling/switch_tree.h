/* The switches above some hosts, as a tree. Switches that serve the same hosts, as the rails of a GPU fabric
 * do, are one branch; so are those above the same branches. */
#pragma once

#include "validate/cabling/graph.h"

typedef struct {
    int level; /* 1 for leaves */
    GPtrArray
        *switches;    /* each one's sockets; empty for a branch that only gathers what nothing else joins */
    GPtrArray *below; /* Host for a leaf, and else Branch */
} Branch;

/* Leaves first, and the root last. It is the InfiniBand fabric if any of the hosts is on one, and else the
 * Ethernet. Only cables that were seen count, unless `or_planned`. */
GPtrArray *branches_find(const Wiring *wiring, const GPtrArray *hosts, bool or_planned, Protocol *protocol);

/* The names of its switches, sorted and lent. */
GPtrArray *branch_names(const Branch *branch);
