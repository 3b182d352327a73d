/* What the ledger's own files share. */
#pragma once

#include "pool/ledger/database.h"
#include "pool/ledger/ledger.h"

/* Bytes of the file of locks, beyond the hosts'. */
#define PASSING_LOCKS (1LL << 40) /* and a process id */
#define HOOK_LOCKS (1LL << 41)    /* and the hash of a name */

struct Ledger {
    Database *database;
    const Site *site;
    char *path;
    int locks; /* a host's lock is the byte of this file at its row id */
    /* Row ids by lower-case name, for renames that a reader sees and does not store. 0 is no row. */
    GHashTable *renamed;
    EventHook hook;
    void *hook_data;
};

/* 0 for a host that has no row. */
gint64 ledger_host_id(Ledger *ledger, const char *host);
Record *ledger_load_row(Ledger *ledger, gint64 id, const char *name, RecordSection parts);
int ledger_row_holder(Ledger *ledger, gint64 id);
/* Takes a lock, or gives it up. Any thread may call it. */
bool ledger_lock_byte(const Ledger *ledger, gint64 byte, bool take);
