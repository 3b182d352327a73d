/* Keeping the ledger's hosts in step with the site file's: addresses that a scan found, renames, and drops.
 */
#pragma once

#include "pool/ledger/ledger.h"

/* Gives hosts the BMC addresses that were recorded for their serials or MACs. An address that was edited in
 * the site file since then wins. */
void roster_apply_addresses(Ledger *ledger, Site *site);

/* Within a transaction. */
void roster_record_address(Ledger *ledger, const Host *host, const char *address);

/* Gives each renamed host its machine's record and history. Without `store`, only this reader sees it. */
bool roster_follow_renames(Ledger *ledger, bool store, GError **error);

/* The records of the hosts that the site file no longer has. */
GPtrArray *roster_dropped(Ledger *ledger);

/* Deletes all that is known of these hosts, or of none if a run holds one of them. */
bool roster_forget(Ledger *ledger, const GPtrArray *records, GError **error);
