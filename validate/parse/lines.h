/* The line-based output of a host's tools. It may hold any bytes; the texts that come back are valid UTF-8.
 * Wherever a text is taken, NULL counts as empty. In patterns, ^ and $ match at each line. */
#pragma once

#include "validate/snapshot.h"

/* Like snapshot_read, and it also fails for a text that is cut short. */
const char *lines_read(const Snapshot *snapshot, const char *name, GError **error);

/* False for a text that stops within a line, or that opens with a line "begin" and does not close with "end".
 */
bool lines_are_whole(const char *text);

/* A file of sysfs's "path:value" lines. Maps each directory to its files' values. */
json_t *sysfs_read(const Snapshot *snapshot, const char *name, GError **error);

/* A row has the groups of one match, from 0. A group that took no part is empty. */

/* The row of every match. */
GPtrArray *lines_rows(const char *text, const char *pattern);
/* The first group of the first match, trimmed; NULL when there is none. */
char *lines_find(const char *text, const char *pattern);
/* The same as a number; 0 when there is none. */
double lines_number(const char *text, const char *pattern);

/* For output whose lines depend on those before them: the lines, trimmed but with their bytes as they are; a
 * pattern to try on many of them; and a line's row, or NULL when it does not match. */
char **lines_split(const char *text);
GRegex *lines_pattern(const char *pattern);
char **lines_match(const GRegex *pattern, const char *line);

/* How many CPUs a list such as "0-31,64-95" names. */
int lines_count_ranges(const char *list);
