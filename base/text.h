/* Reading and writing the small values that people type: sizes, durations, MACs, misspelt words. */
#pragma once

#include "base/common.h"

/* A copy that is safe on a terminal: control and direction characters become \xNN, \uNNNN or \UNNNNNNNN. */
char *text_printable(const char *text);

/* The word that `typed` is closest to; NULL when there are none. */
const char *text_nearest(const char *typed, const char *const *words);

/* "960GB", "1.92 TB", "894.3G", "4GiB" or plain bytes. KB to PB are decimal; K, KiB and so on are binary. */
bool text_parse_bytes(const char *text, gint64 *bytes);

/* "90", "90s", "15m", "1.5h" or "250ms". */
bool text_parse_seconds(const char *text, double *seconds);
char *text_from_seconds(double seconds);

/* Lower case with colons, from any usual spelling; NULL for anything else, and for all zeros. */
char *text_parse_mac(const char *text);

/* Whether a regular expression is found in the text, without regard to case. False for NULL. */
bool text_matches(const char *text, const char *pattern);

/* The same for a whole text and a pattern with * and ?. */
bool text_fits_glob(const char *text, const char *glob);

/* Seconds since 1970 of an ISO 8601 time, taken as UTC if it names no zone; 0 for anything else. */
double text_parse_time(const char *text);

/* As in "2026-01-31T08:00:00Z". */
char *text_from_time(double seconds);

/* Adds a space to a line for the shell, and then this as one word. */
void text_append_quoted(GString *line, const char *word);

/* For sorting an array of texts. */
int text_compare(const void *a, const void *b);

/* What follows a byte order mark, if there is one. */
const char *text_after_bom(const char *text);

/* The last lines of a program's output, joined into one. */
char *text_tail(const char *text, guint lines);
