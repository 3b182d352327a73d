/* Takes hosts that have failed out of the pool, unless the trouble is more likely ours than theirs. */
#pragma once

#include "provision/engine/run.h"

/* With `is_confirmed`, the operator has said that failing hosts are to go, however many there are.
 * `how_to_confirm` is the sentence that tells how to say so, and is borrowed. */
Service *pool_guard_new(Run *run, bool is_confirmed, const char *how_to_confirm);
