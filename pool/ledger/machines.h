/* Which host the ledger knows each machine as. It is read once, and after that any thread may look in it. */
#pragma once

#include "pool/ledger/ledger.h"

typedef struct {
    char *host;
    json_t *drains;  /* may be NULL */
    bool is_dropped; /* the site file no longer has that name */
} KnownMachine;

typedef struct Machines Machines;

Machines *machines_read(Ledger *ledger);
void machines_free(Machines *machines);

/* A host other than `host` that is bound to this serial, UUID or SSH key; one in the site file before a
 * dropped one. NULL for either argument finds none. */
const KnownMachine *machines_find_other(const Machines *machines, const char *id, const char *host);
