#pragma once

#include "base/json.h"

/* The rates that `test storage` has measured. */
void write_storage(const json_t *result);
