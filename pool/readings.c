#include "pool/readings.h"

#include "pool/ledger_private.h"

json_t *readings_load(Ledger *ledger, const char *name)
{
    json_t *reading = NULL;
    sqlite3_stmt *rows =
        database_query(ledger->database, "SELECT value FROM readings WHERE name = ?", "t", name);
    while (database_next(ledger->database, rows))
        reading = database_json(ledger->database, rows, 0);
    return reading;
}

bool readings_store(Ledger *ledger, const char *name, const json_t *reading, GError **error)
{
    g_autofree char *text = json_to_text(reading);
    ledger_begin(ledger);
    database_run(ledger->database, "INSERT OR REPLACE INTO readings VALUES (?, ?)", "tt", name, text);
    return ledger_commit(ledger, error);
}
