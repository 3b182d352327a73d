/* Reads the `setup` key of a profile or host: what an install adds to the image. */
#pragma once

#include "base/node.h"
#include "inventory/site.h"

/* The site owns the result. NULL when the key is absent. */
const Setup *setup_read(Site *site, Problems *problems, const Node *node);
