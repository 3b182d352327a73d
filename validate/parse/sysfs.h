/* Parts of sysfs, flattened to "path:value" lines as `grep -H` prints them. */
#pragma once

#include "validate/snapshot.h"

/* An object with a key for each directory, in order, whose value maps its file names to their text. */
json_t *sysfs_read(const Snapshot *snapshot, const char *name, GError **error);
