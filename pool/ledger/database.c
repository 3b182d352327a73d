#include "pool/ledger/database.h"

#include <errno.h>
#include <sys/stat.h>

#define BUSY_MS 30000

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

void database_fail(Database *database, int code, const char *message)
{
    if (!database->failure)
        database->failure = g_strconcat(message, advice_for(code), NULL);
}

static void note(Database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    const char *message = sqlite3_errmsg(database->handle);
    /* SQLite has no code for malformed JSON. It parses only what we stored, so that means damage. */
    database_fail(database, same(message, "malformed JSON") ? SQLITE_CORRUPT : code, message);
}

void database_script(Database *database, const char *sql)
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
        database_fail(database, SQLITE_CORRUPT, sqlite3_errstr(SQLITE_CORRUPT));
    return json;
}

bool database_check(Database *database, GError **error)
{
    return !database->failure || fail(error, ERR_SYSTEM, "ledger %s: %s", database->path, database->failure);
}

void database_begin(Database *database)
{
    database_script(database, "BEGIN IMMEDIATE");
}

bool database_commit(Database *database, GError **error)
{
    database_script(database, "COMMIT");
    if (database->failure)
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return database_check(database, error);
}

void database_hold_view(Database *database, bool hold)
{
    database_script(database, hold ? "SAVEPOINT view" : "RELEASE view");
}

gint64 database_number(Database *database, sqlite3_stmt *rows)
{
    gint64 number = 0;
    while (database_next(database, rows))
        number = sqlite3_column_int64(rows, 0);
    return number;
}

/* Two first runs may ask at once, and SQLite does not wait for this one lock by itself. */
void database_switch_to_wal(Database *database)
{
    int code = SQLITE_OK;
    for (int tries = 0; !database->failure && tries < 100; tries++) {
        code = sqlite3_exec(database->handle, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
        if (code != SQLITE_BUSY)
            break;
        sqlite3_sleep(50);
    }
    note(database, code);
}

void database_need_sound(Database *database)
{
    if (!database_number(
            database, database_query(database, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", "")))
        database_fail(database, SQLITE_CORRUPT, sqlite3_errstr(SQLITE_CORRUPT));
}

/* To SQLite the empty name is a temporary file, which only this connection can reach. */
void database_work_on_copy(Database *database)
{
    sqlite3 *copy = NULL;
    int code = sqlite3_open("", &copy);
    sqlite3_backup *backup =
        code == SQLITE_OK ? sqlite3_backup_init(copy, "main", database->handle, "main") : NULL;
    code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(copy);
    sqlite3_backup_finish(backup);
    if (code != SQLITE_DONE) {
        g_autofree char *message = g_strconcat("cannot make a temporary copy: ", sqlite3_errstr(code), NULL);
        database_fail(database, code == SQLITE_CORRUPT ? code : SQLITE_ERROR, message);
    }
    g_hash_table_remove_all(database->statements);
    sqlite3_close(database->handle);
    database->handle = copy;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

Database *database_open(const char *path, bool create, GError **error)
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
    /* This comes before any read, which would leave a read-only write-ahead log beside the file. */
    if (create && sqlite3_db_readonly(database->handle, "main") == 1)
        database_fail(database, SQLITE_READONLY, "it is read-only");
    /* An intent must outlive a power cut of this machine, too. */
    database_script(database, "PRAGMA synchronous = FULL");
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
