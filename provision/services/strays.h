/* Looks after the hosts that no task of the run would reach.
 *
 * A host that the site file no longer has leaves the pool, and the scheduler, MAAS and the hooks are told. If
 * many are missing at once, the run has probably been given only a part of the site. They then stay, with an
 * alarm. The site's other hosts are revisited if the scheduler has yet to be told of them. */
#pragma once

#include "provision/options.h"

Service *strays_new(Run *run);

/* Whether so many of these records' hosts are in the pool that dropping them may be a mistake. */
bool strays_are_many(const Site *site, const GPtrArray *dropped);

/* Whether the scheduler, MAAS or a hook may still take this dropped host to be in the pool. */
bool strays_is_untold(const Shared *shared, Ledger *ledger, const char *name);
