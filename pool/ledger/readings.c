#include "pool/ledger/readings.h"

#include "pool/ledger/private.h"

json_t *readings_load(Ledger *ledger, const char *name)
{
    json_t *reading = NULL;
    sqlite3_stmt *rows =
        database_query(ledger->database, "SELECT value FROM readings WHERE name = ?", "t", name);
    while (database_next(ledger->database, rows))
        reading = database_json(ledger->database, rows, 0);
    return reading;
}

void readings_put(Ledger *ledger, const char *name, const json_t *reading)
{
    g_autofree char *text = json_to_text(reading);
    database_run(ledger->database, "INSERT OR REPLACE INTO readings VALUES (?, ?)", "tt", name, text);
}

bool readings_store(Ledger *ledger, const char *name, const json_t *reading, GError **error)
{
    ledger_begin(ledger);
    readings_put(ledger, name, reading);
    return ledger_commit(ledger, error);
}
