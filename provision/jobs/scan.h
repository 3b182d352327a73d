/* Finding the planned BMCs on a management subnet. It logs in nowhere. */
#pragma once

#include "pool/ledger/ledger.h"

#define SCAN_MAX_ADDRESSES 65536

typedef struct Scan Scan;

/* Checks the subnets, which are CIDRs or single addresses, and sends nothing yet. */
Scan *scan_new(const Site *site, const char *const *subnets, int port, GError **error);
void scan_free(Scan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scan, scan_free)

guint scan_size(const Scan *scan);
void scan_run(Scan *scan);

/* The result: "hosts", each with "scan" as found, moved, missing or ambiguous; and "unplanned".
 * With `store`, it records the addresses, and binds the certificates of hosts that have none yet. */
json_t *scan_report(Scan *scan, Ledger *ledger, bool store, GError **error);
