/* The growth of InfiniBand ports' error counters since the reading before. */
#pragma once

#include "validate/snapshot.h"

/* Ports that are `planned` by a profile must have counters. Fails when a reading is cut short. */
bool ib_judge_counters(const Snapshot *snapshot, json_t *ports, bool planned, GPtrArray *findings,
                       GError **error);

/* Whether a port has sent enough since the reading before to count as loaded. */
bool ib_port_was_busy(const Snapshot *snapshot, const char *port);
