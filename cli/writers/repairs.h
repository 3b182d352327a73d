/* The list of repairs, in each format. They take a result that has `repairs`. */
#pragma once

#include "base/json.h"

void write_repairs(const json_t *result);
void write_repairs_markdown(const json_t *result);
void write_repairs_sheet(const json_t *result);
