/* From what was seen to what is planned, in few moves. */
#pragma once

#include "validate/cabling/graph.h"

/* The moves, in the order to make them in. Each has a `kind`, a `protocol`, a `text`, the `ends` that the
 * text names, and `steps`: the plugs that go `from` one port `to` another, all at once. It leaves the wiring
 * as if they were made. */
json_t *moves_find(Wiring *wiring);
