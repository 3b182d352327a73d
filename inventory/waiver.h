/* A waiver accepts one finding code on some hosts. The finding stays, as a warning that gives the reason. */
#pragma once

#include "base/node.h"
#include "inventory/finding.h"
#include "inventory/site.h"

/* Call once the hosts are read. */
void waivers_read(Site *site, Problems *problems, const Node *list);

/* The one that holds for this code now, or NULL. */
const Waiver *waiver_find(const Host *host, const char *code);

/* For findings that are fresh from a check. */
void waivers_apply(const Host *host, GPtrArray *findings);

/* For one that was stored: takes off what a waiver did to it then, and applies the waivers as they are now.
 */
void waiver_renew(const Host *host, Finding *finding);

/* What the finding's result would be without its waiver. */
Result waiver_bare_result(const Finding *finding);
