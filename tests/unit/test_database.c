#include "pool/ledger/database.h"

#include "tests/unit/unit.h"

static Database *open_with_one_row(const char *path)
{
    Database *database = database_open(path, true, NULL);
    database_switch_to_wal(database);
    database_script(database, "CREATE TABLE t (a); INSERT INTO t VALUES (1)");
    return database;
}

static gint64 count_rows(Database *database)
{
    return database_number(database, database_query(database, "SELECT count(*) FROM t", ""));
}

static gint64 count_stored_rows(const char *path)
{
    g_autoptr(Database) database = database_open(path, false, NULL);
    return count_rows(database);
}

TEST(a_failure_sticks_and_nothing_of_its_transaction_is_kept)
{
    g_autoptr(Database) database = open_with_one_row("a.db");
    g_autoptr(GError) error = NULL;
    database_begin(database);
    database_run(database, "DELETE FROM t", "");
    database_run(database, "SELECT missing FROM t", "");
    assert_false(database_commit(database, &error));
    assert_non_null(strstr(error->message, "no such column: missing"));
    database_run(database, "INSERT INTO t VALUES (2)", "");
    assert_int_equal(count_stored_rows("a.db"), 1);
}

TEST(a_copy_has_what_is_only_in_the_log_and_its_changes_do_not_reach_the_file)
{
    g_autoptr(Database) writer = open_with_one_row("b.db"), reader = database_open("b.db", false, NULL);
    assert_int_equal(count_rows(reader), 1);
    database_work_on_copy(reader);
    database_run(reader, "INSERT INTO t VALUES (2)", "");
    assert_int_equal(count_rows(reader), 2);
    assert_int_equal(count_rows(writer), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_sticks_and_nothing_of_its_transaction_is_kept),
        cmocka_unit_test(a_copy_has_what_is_only_in_the_log_and_its_changes_do_not_reach_the_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
