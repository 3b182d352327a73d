/* A journal of drains beside the ledger, so that restoring a backup, or losing the ledger, ends none.
 *
 * Each line is a JSON object that names a host and its machine, with `drain` or, when that has ended,
 * without. The ledger holds how many bytes of the journal it has taken in. */
#pragma once

#include "pool/ledger/ledger.h"

/* Within a transaction, when the record's drain has changed. */
bool drains_note(Ledger *ledger, const Record *record, GError **error);

/* Drains the hosts whose last line the ledger has not taken in, if that is a drain. It never ends one. */
bool drains_recall(Ledger *ledger, bool writable, GError **error);
