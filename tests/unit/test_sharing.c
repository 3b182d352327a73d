#include "pool/ledger/sharing.h"

#include <sys/vfs.h>

#include "tests/unit/unit.h"

/* Takes the place of the C library's, as a test cannot mount a network filesystem. */
int statfs(const char *file, struct statfs *buf)
{
    buf->f_type = g_str_has_prefix(file, "/nfs") ? 0x6969 : 0xef53;
    return g_str_has_suffix(file, "new.db") ? -1 : 0;
}

TEST(a_network_filesystem_is_refused_whether_or_not_the_ledger_is_there)
{
    g_autoptr(GError) error = NULL;
    assert_true(sharing_check_local("/local/site.db", NULL));
    assert_false(sharing_check_local("/nfs/new.db", NULL));
    assert_false(sharing_check_local("/nfs/site.db", &error));
    assert_non_null(strstr(error->message, "is on NFS"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_network_filesystem_is_refused_whether_or_not_the_ledger_is_there)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
