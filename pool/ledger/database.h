/* The ledger's SQLite file: its format, its migrations, and statements with bound values.
 * The first failure sticks: later statements do nothing, and database_check or database_commit reports it. */
#pragma once

#include "base/json.h"

#include <sqlite3.h>

typedef struct Database Database;

/* Each entry takes the format from its index to the next. Released entries never change. */
extern const char *const ledger_migrations[];

/* Opens the file and brings it to the last format of `migrations`, all or nothing. A newer format, or another
 * program's file, is refused untouched. Without `create`, a missing file reads as an empty ledger. */
Database *database_open(const char *path, const char *const *migrations, bool create, GError **error);
void database_close(Database *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Database, database_close)

/* `types` has a letter for each value: t for text (or NULL), i for gint64, r for double. `sql` is a literal.
 * database_query lends a statement; read it with database_next until that is false. */
sqlite3_stmt *database_query(Database *database, const char *sql, const char *types, ...);
bool database_next(Database *database, sqlite3_stmt *rows);
const char *column_text(sqlite3_stmt *row, int column);
/* A column that is not JSON is a failure of the database. */
json_t *database_json(Database *database, sqlite3_stmt *row, int column);
#define database_run(database, ...) database_next(database, database_query(database, __VA_ARGS__))

bool database_check(Database *database, GError **error);
void database_hold_view(Database *database, bool hold);
void database_begin(Database *database);
/* On failure nothing of the transaction is kept. */
bool database_commit(Database *database, GError **error);
