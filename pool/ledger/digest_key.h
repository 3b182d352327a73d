/* The key of the digests that the ledger holds of texts which may contain secrets. It is in the file
 * LEDGER-key and never in the ledger, so a copy of the ledger gives no way to try guesses at a password. */
#pragma once

#include "pool/ledger/ledger.h"

/* NULL when there is none, or this user may not read it. */
char *digest_key_load(const Ledger *ledger);

/* The same, but it first makes a key if there is none, and NULL is a failure. */
char *digest_key_ensure(const Ledger *ledger, GError **error);
