/* Reads the `link` key of a profile or host. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

/* The site owns the result. NULL when the key is absent. */
const Link *link_read(Site *site, Problems *problems, const Node *node);
