/* Regular expressions for the lines of a tool's output, which may hold any bytes. */
#pragma once

#include "base/common.h"

GRegex *line_form_new(const char *pattern);

/* The match and then every group, empty if it took no part; NULL when the line does not match. */
char **line_form_match(const GRegex *form, const char *line);

/* Without the blanks around each. The text may be NULL. */
char **trimmed_lines(const char *text);
