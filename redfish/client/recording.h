/* Saving what was read from a BMC, for a bug report or for the lab to serve. */
#pragma once

#include "base/json.h"

/* A shorter password is found inside ordinary words, and blanking those would give it away. */
#define SHORTEST_SOUGHT 6

/* One JSON object, from each resource's path to its body. Expanded members become resources of their
 * own. Passwords, keys, tokens, user names and log entries about logins are blanked. */
json_t *recording_scrub(json_t *read, const char *password);
bool recording_save(json_t *read, const char *password, const char *path, GError **error);
