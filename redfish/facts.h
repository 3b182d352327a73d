/* Reading a machine's Hardware from its BMC. */
#pragma once

#include "inventory/hardware.h"
#include "redfish/bmc.h"

typedef enum {
    FACTS_IDENTITY = 1,
    FACTS_NICS = 2,
    FACTS_DRIVES = 4,
    FACTS_SUPPLIES = 8,
    FACTS_ALL = 15
} FactParts;

/* In the order of the bits above. */
#define FACT_PART_NAMES "identity", "nics", "drives", "power-supplies"

/* Identity and power, which need no further request. */
void facts_read_identity(const json_t *system, Hardware *hardware);

/* A part that the BMC refuses or reports empty, as some do while the host is off, keeps its earlier value. */
bool facts_read_parts(Bmc *bmc, const json_t *system, FactParts parts, Hardware *hardware, GError **error);
