#include "pool/ledger/machines.h"

#include "pool/ledger/private.h"

struct Machines {
    GPtrArray *known;
    GHashTable *by_id; /* in lower case, to an array of KnownMachine */
};

static void known_free(void *data)
{
    KnownMachine *known = data;
    g_free(known->host);
    json_decref(known->drains);
    g_free(known);
}

static void add_id(Machines *machines, KnownMachine *known, const char *id)
{
    if (!identity_is_real(id))
        return;
    g_autofree char *key = g_ascii_strdown(id, -1);
    if (!g_hash_table_contains(machines->by_id, key))
        g_hash_table_insert(machines->by_id, g_strdup(key), g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(machines->by_id, key), known);
}

enum { NAME, DRAINS, BMC_ADDRESS, IS_DOUBTED, SERIAL, UUID, SYSTEM_SERIAL, SYSTEM_UUID, SSH_KEY, ID };

/* The system's serial and UUID count only until the BMC's are bound, since a new board changes those first.
 */
static void add_row(Machines *machines, const Site *site, sqlite3_stmt *row)
{
    const Host *host = site_find_host(site, column_text(row, NAME));
    if (host && sqlite3_column_int(row, IS_DOUBTED) &&
        !same(host->bmc.address, column_text(row, BMC_ADDRESS)))
        return;
    KnownMachine *known = g_new(KnownMachine, 1);
    json_t *drains = column_text(row, DRAINS) ? json_loads(column_text(row, DRAINS), 0, NULL) : NULL;
    *known = (KnownMachine){g_strdup(column_text(row, NAME)), drains, !host};
    g_ptr_array_add(machines->known, known);
    bool has_bmc = column_text(row, SERIAL) || column_text(row, UUID);
    add_id(machines, known, column_text(row, has_bmc ? SERIAL : SYSTEM_SERIAL));
    add_id(machines, known, column_text(row, has_bmc ? UUID : SYSTEM_UUID));
    add_id(machines, known, column_text(row, SSH_KEY));
}

/* A host that never had a system, and whose mistaken BMC address has been corrected, has no machine. */
Machines *machines_read(Ledger *ledger)
{
    Machines *machines = g_new(Machines, 1);
    *machines =
        (Machines){g_ptr_array_new_with_free_func(known_free),
                   g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref)};
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT name, drains, bmc_address, NOT has_os AND os_id IS NULL AND operation_id IS NULL AND EXISTS"
        "  (SELECT * FROM findings WHERE host = hosts.id AND closed IS NULL AND code IN (?, ?)),"
        " serial, uuid, system_serial, system_uuid, ssh_key, id FROM hosts",
        "tt", code_info(CODE_IDENTITY_DUPLICATE)->code, code_info(CODE_SSH_WRONG_MACHINE)->code);
    while (database_next(ledger->database, row))
        /* A reader follows renames without storing them, so a row's name may be out of date. */
        if (ledger_host_id(ledger, column_text(row, NAME)) == sqlite3_column_int64(row, ID))
            add_row(machines, ledger->site, row);
    return machines;
}

void machines_free(Machines *machines)
{
    if (!machines)
        return;
    g_hash_table_unref(machines->by_id);
    g_ptr_array_unref(machines->known);
    g_free(machines);
}

const KnownMachine *machines_find_other(const Machines *machines, const char *id, const char *host)
{
    if (!machines || !id)
        return NULL;
    g_autofree char *key = g_ascii_strdown(id, -1);
    const GPtrArray *holders = g_hash_table_lookup(machines->by_id, key);
    const KnownMachine *found = NULL;
    FOR_EACH (const KnownMachine, known, holders)
        if (!same_nocase(known->host, host) && (!found || found->is_dropped))
            found = known;
    return found;
}
