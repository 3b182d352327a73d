/* Saves the passwords that a sheet gave. */
#pragma once

#include "base/json.h"

/* Appends the passwords that the file lacks, and makes it private. What it holds already is never changed: a
 * key that has another value there is an error, and then nothing is written. */
bool sheet_save_passwords(const char *path, const json_t *passwords, GError **error);
