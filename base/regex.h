/* Regular expressions, each compiled once: that takes far longer than most matches. */
#pragma once

#include "base/common.h"

/* A new reference. The pattern must be valid. */
GRegex *regex_get(const char *pattern, GRegexCompileFlags flags);

bool regex_finds(const char *pattern, const char *text, GRegexCompileFlags flags);
