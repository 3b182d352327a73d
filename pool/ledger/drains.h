/* A journal of drains beside the ledger, so that restoring a backup, or losing the ledger, ends none.
 *
 * Each line is a JSON object that names a host and its machine, with all the `drains` that it then has and
 * their summary as `drain`, or with neither when the last has ended. The ledger holds how many bytes of the
 * journal it has taken in. */
#pragma once

#include "pool/ledger/ledger.h"

/* Within a transaction, when the record's drains have changed. */
bool drains_note(Ledger *ledger, const Record *record, GError **error);

/* Gives each host the drains of its last line, if the ledger has not taken that in. It never ends one. */
bool drains_recall(Ledger *ledger, bool writable, GError **error);
