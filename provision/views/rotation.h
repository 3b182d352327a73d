/* How far a rotation has come over the whole site.
 *
 * Only what one run has shown counts. The ledger holds nothing by which a password could be told from the one
 * before, so what it says of a host may be left from an earlier rotation. */
#pragma once

#include "pool/ledger/ledger.h"

/* Whether `rotate bmc-password` has anything to do with the host. */
bool rotation_covers_bmc(const Host *host);

/* Adds `rotation` to the result of `rotate`. Its `previous` is the key of the site file that names what is
 * being replaced, if there is one. The hosts that the run has not shown to be done are in its lists
 * `retired`, `without_system` and, for all others, `left`. */
void rotation_add_view(json_t *result, const Site *site, Ledger *ledger, bool is_about_keys);

/* Whether MAAS has yet to be given the BMC password of a host of that result. */
bool rotation_is_unshared(const json_t *host);
