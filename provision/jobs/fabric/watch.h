/* The fabric's part in a round of `watch`. */
#pragma once

#include "pool/ledger/ledger.h"

/* Reads the fabric and UFM's events, stores what they show, and disables links where the site allows it. It
 * brings the round's `hosts` up to date, and adds `fabric`, with the `faults` and any `disabled` links. All
 * trouble goes to the round's `alarms`. The result is false if there is a fault or an alarm. */
bool fabric_watch(const Site *site, Ledger *ledger, bool remove_failed, json_t *round);
