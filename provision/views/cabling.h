/* The whole site's cables: planned against what was last seen of them. */
#pragma once

#include "pool/ledger/ledger.h"
#include "validate/cabling/graph.h"

#define FABRIC_READING "fabric"
#define DISABLED_READING "disabled links" /* see validate/fabric/disabled.h */

/* Each host's record, in the site's order. With `snapshots`, what DIR/HOST shows replaces what the ledger
 * has. */
GPtrArray *cables_load_records(const Site *site, Ledger *ledger, const char *snapshots);

/* By host, the GUIDs of its InfiniBand adapters. */
json_t *cables_guids(const GPtrArray *records);

/* The plan, with all that has been seen of it. */
Wiring *cables_wiring(const Site *site, Ledger *ledger, const char *snapshots, GError **error);

/* How many cables are `planned`, `right` and `unseen`, the `moves` and any `disabled` links; or with `learn`,
 * the `cables` that were seen. */
json_t *cables_report(const Site *site, Ledger *ledger, const char *snapshots, bool learn, GError **error);
