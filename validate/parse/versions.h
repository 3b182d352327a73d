/* Lists of driver, firmware and kernel versions. */
#pragma once

#include "base/json.h"

/* Whether a list of versions, which may hold * and ?, has this one. No list allows all. */
bool versions_allow(const json_t *allowed, const char *version);
/* Adds a text to a list, unless it is NULL or there already. */
void versions_add(json_t *list, const char *version);
/* Sorted, and joined by commas. */
char *versions_text(const json_t *list);
