/* A result as JUnit XML: a suite for each host, and a case for each check. */
#pragma once

#include "base/json.h"

bool junit_write(const json_t *result, const char *path, GError **error);
