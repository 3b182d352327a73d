/* Line-based output of a host's tools. */
#pragma once

#include "validate/snapshot.h"

/* Like snapshot_read, and it also fails for a text that is cut short: one that stops within a line, or that
 * opens with a line "begin" and does not close with "end". */
const char *printout_read(const Snapshot *snapshot, const char *name, GError **error);
bool printout_is_whole(const char *text);

/* The first group of the first match, where ^ and $ match at each line; NULL when there is none. */
char *printout_find(const char *text, const char *pattern);
/* The same as a number; 0 when there is none. */
double printout_number(const char *text, const char *pattern);

/* The groups of every match, each as a list of texts. */
GPtrArray *printout_rows(const char *text, const char *pattern);

/* How many CPUs a list such as "0-31,64-95" names. */
int printout_count_ranges(const char *list);
