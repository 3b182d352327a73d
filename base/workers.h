/* Running one function over many items at once. */
#pragma once

#include "base/common.h"

/* Returns when all are done. Its threads take no stop signal, since GLib may keep them for a later run that
 * must wind down on one. */
void workers_run(GFunc function, const GPtrArray *items, guint at_once);
