/* The growth of RoCE ports' loss and pause counters since the reading before. */
#pragma once

#include "validate/snapshot.h"

/* `rails` are RocePorts. Those that are `planned` by a profile must have counters. Fails when a reading is
 * cut short. */
bool roce_judge_counters(const Snapshot *snapshot, const GPtrArray *rails, bool planned, GPtrArray *findings,
                         GError **error);
