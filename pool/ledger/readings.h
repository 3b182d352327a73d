/* What the ledger keeps of the site as a whole: the last reading of each kind, by its name. */
#pragma once

#include "pool/ledger/ledger.h"

/* NULL when there is none. */
json_t *readings_load(Ledger *ledger, const char *name);
/* Within a transaction. */
void readings_put(Ledger *ledger, const char *name, const json_t *reading);
