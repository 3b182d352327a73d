/* Host ranges: "gpu[001-016,020]". Brackets that hold anything but digits, commas, dashes and spaces are
 * plain text, so an IPv6 address is no range. Several ranges in one name multiply, the last one fastest. */
#pragma once

#include "base/common.h"

#define RANGE_LIMIT 1000000
#define RANGE_MAX_BYTES (64 << 20)

/* Every name in the pattern, as owned strings. The size is checked before anything is made. */
GPtrArray *range_expand(const char *pattern, GError **error);

/* The same for patterns joined by commas or spaces: "gpu[1-4],login1". */
GPtrArray *range_expand_list(const char *list, GError **error);

/* The shortest usual spelling of the names, in their order. */
char *range_compress(const GPtrArray *names);
