/* What the ledger saw on a failed job's hosts. */
#pragma once

#include "pool/ledger/ledger.h"

/* Adds `ledger` to a result of validate/blame/: {host, state, findings, events} for each suspect, and for
 * each other host of the job that has open findings, or events around the result's time. */
bool blame_view_add(json_t *result, const Site *site, Ledger *ledger, GError **error);
