#include "pool/ledger/queue.h"

#include "pool/ledger/private.h"

#define QUEUE_LOCKS (1LL << 50)

bool ledger_mark_queued(Ledger *ledger, const char *host)
{
    return ledger_lock_byte(ledger, QUEUE_LOCKS + ledger_host_id(ledger, host), true);
}

void ledger_unmark_queued(Ledger *ledger, const char *host)
{
    ledger_lock_byte(ledger, QUEUE_LOCKS + ledger_host_id(ledger, host), false);
}

int ledger_queuer(Ledger *ledger, const char *host)
{
    return ledger_byte_holder(ledger, QUEUE_LOCKS + ledger_host_id(ledger, host));
}

bool ledger_is_locked(Ledger *ledger, const char *host)
{
    return ledger_holder(ledger, host);
}
