/* The parts of the pcie check that go beyond counts and links. `devices` are the paths of the expected ones.
 * Each fails when its evidence cannot be read. */
#pragma once

#include "validate/snapshot.h"

#define AER_FILE "counters-aer.txt"

/* Whether the host is a guest. */
bool pcie_is_virtual(const Snapshot *snapshot);

/* Growth of the AER counters of these devices, and of the bridges above them. */
bool pcie_judge_errors(const Snapshot *snapshot, const GPtrArray *devices, GPtrArray *findings,
                       GError **error);

/* ACS redirection on the bridges between a GPU and a fabric NIC. */
bool pcie_judge_acs(const Snapshot *snapshot, json_t *tree, const GPtrArray *devices, GPtrArray *findings,
                    GError **error);
