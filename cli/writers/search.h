/* The result of `bisect` and `test nccl`. */
#pragma once

#include "cli/writers/output.h"

void write_search(const json_t *result);
