/* Writes what a sheet gave as YAML. Every text is quoted, so it stays text for any reader. */
#pragma once

#include "base/json.h"

/* One item of a list of entries, on one line. */
char *sheet_entry_text(const json_t *entry);

/* Appends the passwords that the file lacks, and makes it private. What it holds already is never changed: a
 * key that has another value there is an error, and then nothing is written. */
bool sheet_save_passwords(const char *path, const json_t *passwords, GError **error);
