#include "pool/ledger/database.h"

#include "tests/unit/unit.h"

#define FIRST "CREATE TABLE t (a); INSERT INTO t VALUES ('kept')"

static char *read_back(const char *path, const char *const *migrations, const char *sql)
{
    g_autoptr(Database) database = database_open(path, migrations, true, NULL);
    char *text = NULL;
    for (sqlite3_stmt *row = database ? database_query(database, sql, "") : NULL;
         row && database_next(database, row);)
        set_text(&text, column_text(row, 0));
    return text;
}

TEST(an_older_format_is_migrated_with_its_rows)
{
    assert_owned_string(read_back("a.db", WORDS(FIRST), "SELECT a FROM t"), "kept");
    assert_owned_string(
        read_back("a.db", WORDS(FIRST, "ALTER TABLE t ADD b DEFAULT '!'"), "SELECT a || b FROM t"), "kept!");
    assert_null(read_back("a.db", WORDS(FIRST), "SELECT a FROM t"));
}

TEST(a_failed_migration_leaves_the_old_format_whole)
{
    assert_owned_string(read_back("b.db", WORDS(FIRST), "PRAGMA journal_mode"), "wal");
    assert_null(read_back("b.db", WORDS(FIRST, "DELETE FROM t", "no such statement"), "SELECT 1"));
    assert_owned_string(read_back("b.db", WORDS(FIRST), "SELECT a FROM t"), "kept");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_older_format_is_migrated_with_its_rows),
                                       cmocka_unit_test(a_failed_migration_leaves_the_old_format_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
