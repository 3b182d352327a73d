/* A waiver ends by the calendar or by an edit, with no run at work on its hosts. Readers see that at once;
 * this stores it, so that the history, the hooks and MAAS hear of it too. */
#pragma once

#include "pool/ledger/ledger.h"
#include "provision/engine/task.h"

/* For the whole site, once the run's own hosts are stored. A host that another run holds is left to that run.
 * Returns an alarm, or NULL. */
char *lapses_store(Job *job, Ledger *ledger);
