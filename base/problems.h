/* The mistakes found in input files, gathered so that one run reports them all. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *file;
    guint line, column; /* from 1; 0 for the file as a whole */
} Place;

typedef struct Problems Problems;

Problems *problems_new(void);
void problems_free(Problems *problems);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Problems, problems_free)

/* The same message at the same place counts once. */
void problems_add(Problems *problems, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Keeps only the first message of this format at this place: for a mistake that a range repeats. */
void problems_add_first(Problems *problems, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Appends a {file, line, column, message} to a list, for what is no mistake and deserves a look. The message
 * begins with the place. */
void problems_warn(json_t *warnings, Place place, const char *format, ...) G_GNUC_PRINTF(3, 4);

guint problems_count(const Problems *problems);

/* An array of {file, line, column, message}, in file order. */
json_t *problems_to_json(Problems *problems);

/* True when there are none. Otherwise the error has a "file:line:column: message" line for each. */
bool problems_check(Problems *problems, GError **error);
