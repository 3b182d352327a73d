/* Reading a machine's Hardware from its BMC. */
#pragma once

#include "inventory/hardware.h"
#include "redfish/client/bmc.h"

/* A set of parts has a bit for each of these names, in this order. */
#define FACT_PART_NAMES                                                                                      \
    "identity", "nics", "drives", "power-supplies", "cpus", "memory", "gpus", "pcie", "cooling", "firmware", \
        "neighbours", "log"

typedef guint FactParts;
enum { FACTS_IDENTITY = 1, FACTS_NICS = 2, FACTS_ALL = G_MAXINT };

/* Identity and power, which need no further request. */
void facts_read_identity(const json_t *system, Hardware *hardware);

/* A list that the BMC refuses or reports empty, as some do while the host is off, is marked unknown and keeps
 * its earlier parts. When `lenient`, so is one that is busy or hangs. */
bool facts_read_parts(Bmc *bmc, const json_t *system, FactParts parts, bool lenient, Hardware *hardware,
                      GError **error);
