/* What the ledger's own files share. */
#pragma once

#include "pool/database.h"
#include "pool/ledger.h"

struct Ledger {
    Database *database;
    const Site *site;
    int locks; /* a host's lock is the byte of this file at its row id */
    /* Row ids by lower-case name, for renames that a reader sees and does not store. 0 is no row. */
    GHashTable *renamed;
    EventHook hook;
    void *hook_data;
};

/* 0 for a host that has no row. */
gint64 ledger_host_id(Ledger *ledger, const char *host);
Record *ledger_load_row(Ledger *ledger, gint64 id, const char *name);
int ledger_row_holder(Ledger *ledger, gint64 id);
