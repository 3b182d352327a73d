/* The rollouts that are under way or unfinished, for `status`. */
#pragma once

#include "pool/ledger/ledger.h"

/* A list, the oldest first; NULL when there are none. Each has its hosts by how far they have come. */
json_t *rollouts_describe(Ledger *ledger);
