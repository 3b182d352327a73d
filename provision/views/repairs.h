/* The repairs that the ledger's findings call for. */
#pragma once

#include "pool/ledger/ledger.h"

/* Opens and closes repairs to match the findings. */
bool repairs_update(const Site *site, Ledger *ledger, GError **error);
/* The same within a transaction. */
void repairs_match_findings(const Site *site, Ledger *ledger);

/* The open repairs, by rack, trade and unit. With `hosts`, only those that concern one of them, or a switch
 * of their racks. */
json_t *repairs_view(const Site *site, Ledger *ledger, const GPtrArray *hosts);
/* The same for the closed ones, as they last were. */
json_t *repairs_view_closed(const Site *site, Ledger *ledger, const GPtrArray *hosts);
