/* The faults of adapters and cables. All but cable-down are hidden: only traffic shows them. */
#pragma once

#include "vm-lab/fabric/fabric.h"
#include "vm-lab/machine/faults.h"

typedef enum {
    FAULT_SLOW_ADAPTER,
    FAULT_SLOW_GPUDIRECT,
    FAULT_SLOW_ETHERNET,
    FAULT_SLOW_CABLE,
    FAULT_LOSSY_CABLE,
    FAULT_FLAPPING_CABLE,
    FAULT_BLACK_HOLE,
    FAULT_CABLE_DOWN,
} LinkFaultKind;

/* An adapter's faults are kept with its cable. */
typedef struct {
    LinkFaultKind kind;
    double share;  /* of the rate that is left; below 0 where none applies, or each flow draws its own */
    double chance; /* that it strikes a flow */
} LinkFault;

/* In the order of the kinds. Ends with an empty row. */
extern const Fault link_faults[];

/* The kind of this name, or -1. */
int link_fault_kind(const char *name);

/* Injects a fault, or repairs it, or repairs "all". With no machine, the value may name any link. A repair
 * without a value mends each link of the machine, or of the lab, that has the fault. It locks the fabric. */
bool link_fault_set(const Lab *lab, const Machine *machine, const char *name, const char *value, bool present,
                    GError **error);

typedef struct {
    double share;        /* of the RDMA adapters */
    double intermittent; /* the share of those whose fault strikes only some flows */
    GArray *kinds;       /* as ints */
} Scatter;

/* The fabric's seed decides which adapters get what. */
void link_faults_scatter(Fabric *fabric, const Scatter *scatter);

/* A share from "70%". */
bool link_faults_parse_percent(const char *text, double *share);
