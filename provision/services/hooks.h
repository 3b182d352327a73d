/* Takes the ledger's messages to the site's hooks while a run goes on. Each hook has a thread, so one that is
 * down holds up no other. */
#pragma once

#include "pool/ledger/ledger.h"

typedef struct Courier Courier;

Courier *courier_start(const Site *site, Ledger *ledger);
void courier_free(Courier *courier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Courier, courier_free)

/* Makes a last attempt, and adds an alarm for each hook whose messages have failed and still wait. */
void courier_finish(Courier *courier, GPtrArray *alarms);
