/* Saving what was read from a BMC, for a bug report or for the lab to serve. */
#pragma once

#include "base/json.h"

/* Writes one JSON object, from each resource's path to its body. Expanded members become resources of their
 * own. Passwords, keys, tokens, user names and log entries about logins are blanked. */
bool recording_save(json_t *read, const char *password, const char *path, GError **error);
