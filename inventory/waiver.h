/* A waiver accepts one finding code on some hosts. The finding stays, as a warning that gives the reason. */
#pragma once

#include "base/node.h"
#include "inventory/finding.h"
#include "inventory/site.h"

/* Call once the hosts are read. */
void waivers_read(Site *site, Problems *problems, const Node *list);

/* The one that holds for this code now, or NULL. */
const Waiver *waiver_find(const Host *host, const char *code);

/* Takes off whatever the site file did to the finding before, and applies the host's severities and then its
 * waivers, as they are now. */
void waiver_apply(const Host *host, Finding *finding);
void waivers_apply(const Host *host, GPtrArray *findings);
