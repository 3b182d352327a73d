#include "pool/ledger/database.h"

#include <errno.h>
#include <sys/stat.h>

#define APPLICATION_ID 0x726b776b /* "rkwk" */
#define BUSY_MS 30000

const char *const ledger_migrations[] = {
    "CREATE TABLE site (name TEXT NOT NULL);"
    "CREATE TABLE hosts (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE COLLATE NOCASE,"
    "  stage TEXT NOT NULL DEFAULT 'new', state TEXT NOT NULL DEFAULT 'new', since REAL NOT NULL,"
    "  details TEXT NOT NULL DEFAULT '{}');"
    "CREATE TABLE findings (id INTEGER PRIMARY KEY, host INTEGER NOT NULL REFERENCES hosts, code TEXT NOT "
    "NULL,"
    "  result TEXT NOT NULL, subject TEXT, message TEXT NOT NULL, remedy TEXT NOT NULL, expected TEXT, seen "
    "TEXT,"
    "  opened REAL NOT NULL, closed REAL);"
    "CREATE INDEX open_findings ON findings (host) WHERE closed IS NULL;"
    "CREATE TABLE events (id INTEGER PRIMARY KEY, host INTEGER NOT NULL REFERENCES hosts, time REAL NOT NULL,"
    "  actor TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL);"
    "CREATE INDEX events_by_host ON events (host);"
    "CREATE TABLE identities (host INTEGER NOT NULL REFERENCES hosts, value TEXT NOT NULL COLLATE NOCASE,"
    "  bmc_address TEXT NOT NULL, PRIMARY KEY (host, value)) WITHOUT ROWID;"
    "CREATE INDEX identities_by_value ON identities (value);",
    /* Where a scan found the BMC of each serial or MAC, and what the site file said then. */
    "CREATE TABLE bmc_addresses (identity TEXT PRIMARY KEY COLLATE NOCASE, address TEXT NOT NULL, "
    "in_place_of TEXT);"
    "CREATE TABLE readings (name TEXT PRIMARY KEY, value TEXT NOT NULL);",
    /* A record's bulky parts leave `details` for `facts` when it is next saved. */
    "CREATE TABLE facts (host INTEGER NOT NULL REFERENCES hosts, kind TEXT NOT NULL, value TEXT NOT NULL,"
    "  PRIMARY KEY (host, kind));"
    "CREATE TABLE repairs (id INTEGER PRIMARY KEY AUTOINCREMENT, cause TEXT NOT NULL, item TEXT NOT NULL,"
    "  opened REAL NOT NULL, closed REAL);"
    "CREATE UNIQUE INDEX open_repairs ON repairs (cause) WHERE closed IS NULL;"
    "CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, hook TEXT NOT NULL, topic TEXT NOT NULL,"
    "  message TEXT NOT NULL, tries INTEGER NOT NULL DEFAULT 0, error TEXT);"
    "CREATE INDEX outbox_by_topic ON outbox (hook, topic);",
    NULL,
};

struct Database {
    sqlite3 *handle;
    char *path, *failure;
    GHashTable *statements; /* by the address of their SQL */
};

static const char *advice_for(int code)
{
    switch (code) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
        return ". See whether its disk is full. What was stored is whole, and the next run goes on from "
               "there";
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
        return ". It and its directory must be writable, also for reading";
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return ". Restore a backup, or move it aside and run `rackwake adopt --all`; neither erases a host";
    default:
        return "";
    }
}

static void fail_with(Database *database, int code, const char *message)
{
    if (!database->failure)
        database->failure = g_strconcat(message, advice_for(code), NULL);
}

static void note(Database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    const char *message = sqlite3_errmsg(database->handle);
    /* SQLite has no code for that, and all the JSON that it is given is of our storing. */
    fail_with(database, same(message, "malformed JSON") ? SQLITE_CORRUPT : code, message);
}

static void run_script(Database *database, const char *sql)
{
    if (!database->failure)
        note(database, sqlite3_exec(database->handle, sql, NULL, NULL, NULL));
}

sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...)
{
    sqlite3_stmt *statement = g_hash_table_lookup(database->statements, sql);
    if (!statement && !database->failure) {
        note(database, sqlite3_prepare_v2(database->handle, sql, -1, &statement, NULL));
        g_hash_table_insert(database->statements, (char *)sql, statement);
    }
    if (database->failure)
        return NULL;
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 't')
            sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1, SQLITE_TRANSIENT);
        else if (types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, va_arg(values, gint64));
        else
            sqlite3_bind_double(statement, i + 1, va_arg(values, double));
    }
    va_end(values);
    return statement;
}

bool database_next(Database *database, sqlite3_stmt *rows)
{
    int code = database->failure ? SQLITE_DONE : sqlite3_step(rows);
    note(database, code);
    if (code != SQLITE_ROW)
        sqlite3_reset(rows);
    return code == SQLITE_ROW;
}

const char *column_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column);
}

json_t *database_json(Database *database, sqlite3_stmt *row, int column)
{
    json_t *json = json_loads(column_text(row, column), 0, NULL);
    if (!json)
        fail_with(database, SQLITE_CORRUPT, sqlite3_errstr(SQLITE_CORRUPT));
    return json;
}

bool database_check(Database *database, GError **error)
{
    return !database->failure || fail(error, ERR_SYSTEM, "ledger %s: %s", database->path, database->failure);
}

void database_begin(Database *database)
{
    run_script(database, "BEGIN IMMEDIATE");
}

bool database_commit(Database *database, GError **error)
{
    run_script(database, "COMMIT");
    if (database->failure)
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return database_check(database, error);
}

void database_hold_view(Database *database, bool hold)
{
    run_script(database, hold ? "SAVEPOINT view" : "RELEASE view");
}

static int read_number(Database *database, const char *sql)
{
    int number = 0;
    for (sqlite3_stmt *row = database_query(database, sql, ""); database_next(database, row);)
        number = sqlite3_column_int(row, 0);
    return number;
}

/* The file's format, or -1 when it is not ours to open. */
static int read_format(Database *database, int latest, GError **error)
{
    int format = 0, application = 0, objects = 0;
    sqlite3_stmt *row =
        database_query(database,
                       "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
                       " FROM pragma_user_version, pragma_application_id",
                       "");
    while (database_next(database, row)) {
        format = sqlite3_column_int(row, 0);
        application = sqlite3_column_int(row, 1);
        objects = sqlite3_column_int(row, 2);
    }
    if (!database_check(database, error))
        return -1;
    if (format < 0 || (application != APPLICATION_ID && (application || format || objects)))
        g_set_error(error, RW_ERROR, ERR_INPUT, "%s is not a rackwake ledger", database->path);
    else if (format > latest)
        g_set_error(
            error, RW_ERROR, ERR_INPUT,
            "the ledger %s has format %d, and this rackwake knows formats up to %d; use a newer rackwake",
            database->path, format, latest);
    else
        return format;
    return -1;
}

/* Two first runs may ask at once, and SQLite does not wait for this one lock by itself. */
static void switch_to_wal(Database *database)
{
    int code;
    for (int tries = 0; (code = sqlite3_exec(database->handle, "PRAGMA journal_mode = WAL", NULL, NULL,
                                             NULL)) == SQLITE_BUSY &&
                        tries < 100;
         tries++)
        sqlite3_sleep(50);
    note(database, code);
}

static bool migrate(Database *database, const char *const *migrations, GError **error)
{
    int latest = (int)g_strv_length((char **)migrations), format = read_format(database, latest, error);
    if (format < 0 || format == latest)
        return format == latest;
    switch_to_wal(database);
    database_begin(database);
    /* Another run may have got here first. */
    for (format = read_number(database, "PRAGMA user_version"); format < latest; format++) {
        g_autofree char *stamp = g_strdup_printf("PRAGMA application_id = %d; PRAGMA user_version = %d",
                                                 APPLICATION_ID, format + 1);
        run_script(database, migrations[format]);
        run_script(database, stamp);
    }
    return database_commit(database, error);
}

/* A write would spread the damage, and a run would meet it only halfway through its hosts. */
static bool is_fit_to_write(Database *database, GError **error)
{
    if (sqlite3_db_readonly(database->handle, "main") == 1)
        fail_with(database, SQLITE_READONLY, "it is read-only");
    if (!read_number(database, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)"))
        fail_with(database, SQLITE_CORRUPT, sqlite3_errstr(SQLITE_CORRUPT));
    return database_check(database, error);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

Database *database_open(const char *path, const char *const *migrations, bool create, GError **error)
{
    g_autoptr(Database) database = g_new0(Database, 1);
    database->path = g_strdup(path);
    database->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    struct stat info;
    bool pretend = !create && stat(path, &info) < 0 && errno == ENOENT;
    /* To SQLite, names such as ":memory:" and "file:x" are not paths. */
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    note(database, sqlite3_open_v2(pretend ? ":memory:" : absolute, &database->handle,
                                   SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL));
    sqlite3_busy_timeout(database->handle, BUSY_MS);
    if ((create && !is_fit_to_write(database, error)) || !migrate(database, migrations, error))
        return NULL;
    if (create)
        switch_to_wal(database); /* a restored backup may be in another mode */
    /* An intent must outlive a power cut of this machine, too. */
    run_script(database, "PRAGMA synchronous = FULL");
    return database_check(database, error) ? g_steal_pointer(&database) : NULL;
}

void database_close(Database *database)
{
    if (!database)
        return;
    g_hash_table_unref(database->statements);
    sqlite3_close(database->handle);
    g_free(database->path);
    g_free(database->failure);
    g_free(database);
}
