/* Reading a machine's Hardware from its BMC. */
#pragma once

#include "inventory/hardware.h"
#include "redfish/client/bmc.h"

/* The names that `--only` takes, in the order of the bits below. */
#define FACT_PART_NAMES                                                                                      \
    "identity", "nics", "drives", "power-supplies", "cpus", "memory", "gpus", "pcie", "cooling", "firmware", \
        "neighbours", "log"

typedef guint FactParts;
enum {
    FACTS_IDENTITY = 1 << 0,
    FACTS_NICS = 1 << 1,
    FACTS_DRIVES = 1 << 2,
    FACTS_POWER_SUPPLIES = 1 << 3,
    FACTS_CPUS = 1 << 4,
    FACTS_MEMORY = 1 << 5,
    FACTS_GPUS = 1 << 6,
    FACTS_PCIE = 1 << 7,
    FACTS_COOLING = 1 << 8,
    FACTS_FIRMWARE = 1 << 9,
    FACTS_NEIGHBOURS = 1 << 10,
    FACTS_LOG = 1 << 11,
    FACTS_ALL = G_MAXINT
};

/* Identity and power, which need no further request. */
void facts_read_identity(const json_t *system, Hardware *hardware);

/* A list that the BMC refuses or reports empty, as some do while the host is off, is marked unknown and keeps
 * its earlier parts. When `lenient`, so is one that is busy or hangs. */
bool facts_read_parts(Bmc *bmc, const json_t *system, FactParts parts, bool lenient, Hardware *hardware,
                      GError **error);
