/* One connection to the ledger's SQLite file, and statements with bound values. format.c has the tables.
 * The first failure sticks: later statements do nothing, and database_check or database_commit reports it. */
#pragma once

#include "base/json.h"

#include <sqlite3.h>

typedef struct Database Database;

/* With `create` the file must be writable. Without, a missing file reads as an empty database. */
Database *database_open(const char *path, bool create, GError **error);
void database_close(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

/* From now on the connection works on a temporary copy, and the file is left alone. */
void database_work_on_copy(Database *database);
void database_switch_to_wal(Database *database);
/* Reads the whole file, and fails if it is damaged anywhere. */
void database_need_sound(Database *database);

/* `types` has a letter for each value: t for text (or NULL), i for gint64, r for double. `sql` is a literal.
 * database_query lends a statement; read it with database_next until that is false. */
sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...);
bool database_next(Database *database, sqlite3_stmt *rows);
const char *column_text(sqlite3_stmt *row, int column);
/* A column that is not JSON is a failure of the database. */
json_t *database_json(Database *database, sqlite3_stmt *row, int column);
#define database_run(database, ...) database_next(database, database_query(database, __VA_ARGS__))
/* Runs a statement to its end, and gives the first column of its last row, or 0. */
gint64 database_number(Database *database, sqlite3_stmt *rows);
/* Runs any number of statements that have no values. */
void database_script(Database *database, const char *sql);

/* `code` is SQLite's, and chooses the advice that follows the message. */
void database_fail(Database *database, int code, const char *message);
bool database_check(Database *database, GError **error);
void database_hold_view(Database *database, bool hold);
void database_begin(Database *database);
/* On failure nothing of the transaction is kept. */
bool database_commit(Database *database, GError **error);
