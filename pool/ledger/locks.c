/* Each lock is one byte of the file LEDGER-locks, so it dies with its process. */
#include "pool/ledger/private.h"

#include <fcntl.h>
#include <unistd.h>

static struct flock lock_of(gint64 byte, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

bool ledger_lock_byte(const Ledger *ledger, gint64 byte, bool take)
{
    struct flock lock = lock_of(byte, take ? F_WRLCK : F_UNLCK);
    return fcntl(ledger->locks, F_SETLK, &lock) == 0;
}

bool ledger_lock(Ledger *ledger, const char *host)
{
    return ledger_lock_byte(ledger, ledger_host_id(ledger, host), true);
}

void ledger_unlock(Ledger *ledger, const char *host)
{
    ledger_lock_byte(ledger, ledger_host_id(ledger, host), false);
}

int ledger_holder(Ledger *ledger, const char *host)
{
    return ledger_row_holder(ledger, ledger_host_id(ledger, host));
}

int ledger_row_holder(Ledger *ledger, gint64 id)
{
    struct flock lock = lock_of(id, F_WRLCK);
    if (fcntl(ledger->locks, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid > 0 ? lock.l_pid : -1;
}

void ledger_mark_passing(Ledger *ledger)
{
    ledger_lock_byte(ledger, PASSING_LOCKS + getpid(), true);
}

bool ledger_holder_is_passing(Ledger *ledger, const char *host)
{
    int holder = ledger_holder(ledger, host);
    return holder > 0 && ledger_row_holder(ledger, PASSING_LOCKS + holder);
}
