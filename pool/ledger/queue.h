/* A run that installs may queue a host for hours without locking it. It marks the host meanwhile, so that no
 * other such run takes it, and so that readers can tell who has it. A mark dies with its process, as a lock
 * does. */
#pragma once

#include "pool/ledger/ledger.h"

/* False when another process has marked the host. */
bool ledger_mark_queued(Ledger *ledger, const char *host);
void ledger_unmark_queued(Ledger *ledger, const char *host);
int ledger_queuer(Ledger *ledger, const char *host);
bool ledger_is_locked(Ledger *ledger, const char *host);
