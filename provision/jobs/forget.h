/* Deletes the records of hosts that the site file no longer has. */
#pragma once

#include "pool/ledger/ledger.h"

/* It first takes them out of the pool, and tells the scheduler, MAAS and the hooks. It deletes nothing if the
 * scheduler or MAAS could not be told, since nothing would try again. Many usable hosts need `is_confirmed`.
 * What went wrong on the way is added to the `alarms` of `result`. */
bool forget_hosts(const Site *site, Ledger *ledger, const char *ledger_path, const GPtrArray *records,
                  bool is_confirmed, json_t *result, GError **error);
