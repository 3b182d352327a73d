/* Makes a site's hosts from the `profiles` and `hosts` of its files. */
#pragma once

#include "inventory/site.h"

/* `roots` holds each file's root node, in order. A later file's entry merges over the host of the same name.
 */
void hosts_read(Site *site, const GPtrArray *roots, Problems *problems);
