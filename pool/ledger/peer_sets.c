#include "pool/ledger/peer_sets.h"

#include "pool/ledger/private.h"

static GArray *figures_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(double));
}

static json_t *make_set(json_t *traits, json_t *firmware, const char *kind, GArray *figures)
{
    json_t *shared = json_object(), *value;
    const char *name;
    json_object_foreach (traits, name, value) {
        if (json_is_real(value))
            g_array_append_vals(figures, &(double){json_real_value(value)}, 1);
        if (!json_is_null(value))
            json_object_set(shared, name, json_is_real(value) ? json_null() : value);
    }
    return json_pack("{so sO* ss*}", "traits", shared, "firmware", firmware, "kind", kind);
}

json_t *peer_set_of(const Record *record, GArray *figures)
{
    g_autoptr(json_t) firmware =
        record_identity(record)->firmware ? parts_to_json(record_identity(record)->firmware) : NULL;
    return make_set(record->traits, firmware, json_text(record->tally, "kind"), figures);
}

/* The column is numbers with a space after each, which reads far faster than JSON. */
static char *figures_to_text(const GArray *figures)
{
    GString *text = g_string_new(NULL);
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    for (guint i = 0; i < figures->len; i++)
        g_string_append_printf(text, "%s ",
                               g_ascii_dtostr(number, sizeof number, g_array_index(figures, double, i)));
    return g_string_free(text, FALSE);
}

static bool read_figures(Ledger *ledger, const char *text, guint count, GArray *figures)
{
    g_array_set_size(figures, count);
    for (guint i = 0; i < count; i++) {
        char *end;
        g_array_index(figures, double, i) = g_ascii_strtod(text, &end);
        if (end == text) {
            database_fail(ledger->database, SQLITE_CORRUPT, sqlite3_errstr(SQLITE_CORRUPT));
            return false;
        }
        text = end;
    }
    return true;
}

static guint count_figures(const json_t *set)
{
    guint count = 0;
    const char *name;
    json_t *value;
    json_object_foreach (json_at(set, "traits"), name, value)
        count += json_is_null(value);
    return count;
}

static gint64 find_or_add(Database *database, const json_t *set)
{
    g_autofree char *text = json_to_text(set);
    gint64 id = database_number(
        database, database_query(database, "SELECT id FROM peer_sets WHERE value = ?", "t", text));
    if (id)
        return id;
    return database_number(
        database,
        database_query(database, "INSERT INTO peer_sets (value) VALUES (?) RETURNING id", "t", text));
}

void peer_sets_store(Ledger *ledger, gint64 host, json_t *traits, json_t *firmware, const char *kind)
{
    Database *database = ledger->database;
    g_autoptr(GArray) figures = figures_new();
    g_autoptr(json_t) set = make_set(traits, firmware, kind, figures);
    g_autofree char *text = figures_to_text(figures);
    gint64 before = database_number(
        database, database_query(database, "SELECT peer_set FROM hosts WHERE id = ?", "i", host));
    gint64 now = json_object_size(traits) || firmware ? find_or_add(database, set) : 0;
    database_run(database,
                 "UPDATE hosts SET peer_set = nullif(?1, 0), figures = ?2"
                 " WHERE id = ?3 AND (peer_set IS NOT nullif(?1, 0) OR figures != ?2)",
                 "iti", now, text, host);
    if (before != now)
        database_run(
            database,
            "DELETE FROM peer_sets WHERE id = ?1 AND NOT EXISTS (SELECT * FROM hosts WHERE peer_set = ?1)",
            "i", before);
}

void peer_sets_load(Ledger *ledger, gint64 host, json_t *details)
{
    sqlite3_stmt *row = database_query(
        ledger->database,
        "SELECT value, figures FROM hosts JOIN peer_sets ON peer_sets.id = peer_set WHERE hosts.id = ?", "i",
        host);
    while (database_next(ledger->database, row)) {
        g_autoptr(json_t) set = database_json(ledger->database, row, 0);
        g_autoptr(GArray) figures = figures_new();
        if (!read_figures(ledger, column_text(row, 1), count_figures(set), figures))
            continue;
        json_t *traits = json_at(set, "traits"), *value;
        const char *name;
        guint used = 0;
        json_object_foreach (traits, name, value)
            if (json_is_null(value))
                json_object_set_new(traits, name, json_real(g_array_index(figures, double, used++)));
        json_object_set(details, "traits", traits);
        json_object_set(json_ensure(details, "hardware", json_object()), "firmware",
                        json_at(set, "firmware"));
    }
}

typedef struct {
    gint64 id;
    json_t *set;
    guint figure_count;
} StoredSet;

static void stored_set_free(void *data)
{
    json_decref(((StoredSet *)data)->set);
    g_free(data);
}

static GHashTable *read_sets(Database *database)
{
    GHashTable *sets = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stored_set_free);
    sqlite3_stmt *row = database_query(database, "SELECT id, value FROM peer_sets", "");
    while (database_next(database, row)) {
        StoredSet *stored = g_new(StoredSet, 1);
        stored->id = sqlite3_column_int64(row, 0);
        stored->set = database_json(database, row, 1);
        stored->figure_count = count_figures(stored->set);
        g_hash_table_insert(sets, &stored->id, stored);
    }
    return sets;
}

void peer_sets_visit(Ledger *ledger, PeerVisitor visit, void *data)
{
    ledger_hold_view(ledger, true);
    g_autoptr(GHashTable) sets = read_sets(ledger->database);
    g_autoptr(GArray) figures = figures_new();
    sqlite3_stmt *row = database_query(ledger->database, "SELECT id, name, peer_set, figures FROM hosts", "");
    while (database_next(ledger->database, row)) {
        const StoredSet *stored = g_hash_table_lookup(sets, &(gint64){sqlite3_column_int64(row, 2)});
        const char *name = ledger_row_name(ledger, sqlite3_column_int64(row, 0), column_text(row, 1));
        const Host *host = name ? site_find_host(ledger->site, name) : NULL;
        if (!stored || !host)
            continue;
        if (read_figures(ledger, column_text(row, 3), stored->figure_count, figures))
            visit(host, stored->set, figures, data);
    }
    ledger_hold_view(ledger, false);
}
