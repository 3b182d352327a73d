/* Reads the site's `scheduler`. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

/* It replaces that of an earlier file as a whole. */
void scheduler_settings_read(Site *site, Problems *problems, const Node *node);
