/* A real BMC's tree, from a file that maps each path to its body. It never changes, so hosts can share it. */
#pragma once

#include "base/json.h"

typedef struct Recording Recording;

/* Reads JSON, through gzip if the name ends in .gz. */
Recording *recording_read(const char *file, GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* Lends a body, or gives NULL. Case and a trailing slash matter only when two keys differ in them. */
json_t *recording_get(const Recording *recording, const char *path);

/* 200, unless the body is a recorded failure. */
guint recording_status(const json_t *body);

/* A copy of a collection, with the bodies of the members that were recorded in place of their links. */
json_t *recording_expand(const Recording *recording, json_t *collection);

/* Makes the text of a body exact again: integers of 19 digits or more are held as strings. */
void recording_restore_numbers(GString *text);

const char *recording_sessions_path(const Recording *recording);
