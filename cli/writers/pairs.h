/* The result of `test pairs`. */
#pragma once

#include "base/json.h"

/* The grid of hosts by rails, and the slow paths. */
void write_pairs(const json_t *result);
