/* The keys of a site file that hold for the whole site. */
#pragma once

#include "inventory/site.h"

void settings_set_defaults(Site *site);

/* Reads one file's settings over those that the site has so far. False if the root is not a mapping. */
bool settings_read(Site *site, Problems *problems, const Node *root);
