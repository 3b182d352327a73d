/* What the pool offers a scheduler. Each result has "hosts", in the site's order unless it says otherwise. */
#pragma once

#include "pool/ledger/ledger.h"

/* The usable ones among these hosts, or all of them, each with what it takes to reach and to schedule it. */
json_t *pool_view_members(const Site *site, Ledger *ledger, const GPtrArray *hosts, bool all);

/* Adds "switches" to such a result: the tree above its hosts, from the cables that were seen. */
bool pool_view_add_switches(const Site *site, Ledger *ledger, json_t *result, GError **error);

/* The hosts that have been in the pool, the most reliable first. */
json_t *pool_view_ranking(Ledger *ledger, const GPtrArray *hosts);

/* "hosts", "spares" and those "avoided" for a "drawback", each the most reliable first, and the hosts'
 * "leaves". ERR_MISSING when too few are usable. */
json_t *pool_view_pick(const Site *site, Ledger *ledger, const GPtrArray *hosts, guint wanted, guint spares,
                       GError **error);
