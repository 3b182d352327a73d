/* What a snapshot says a host is like. */
#pragma once

#include "validate/checks.h"

/* An `expect` block that the host would pass. */
json_t *learn_expect(const Snapshot *snapshot, const Hardware *hardware);

/* Sets the texts that hosts of one profile should share. */
void learn_traits(const Snapshot *snapshot, json_t *traits);
