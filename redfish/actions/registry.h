/* The BIOS attribute registry: which values a setting takes, and whether it can be written. */
#pragma once

#include "inventory/finding.h"
#include "redfish/client/tree.h"

/* The registry's entries, lent by the tree; NULL when the BMC does not give them. */
const json_t *registry_read(Tree *tree, const char *name);

/* Adds a finding for each of `changes` that the BIOS would refuse. Both objects hold typed values. */
void registry_check(const json_t *registry, const json_t *changes, const json_t *current,
                    GPtrArray *findings);
