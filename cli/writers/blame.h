/* The result of `blame`, for people. */
#pragma once

#include "base/json.h"

/* The verdict and its evidence. */
void write_blame(const json_t *result);

/* What --drain did, and what to do next. */
void write_blame_end(const json_t *result);
