#include "provision/install/authorized_keys.h"
#include "tests/unit/unit.h"

#define OWN "ssh-ed25519 AAAAown"
#define ADA "ssh-ed25519 AAAAada"
#define BEN "ssh-rsa AAAAben="

static const char *const nobody[] = {NULL};

static char *with_team(const char *text, const char *const *team)
{
    return authorized_keys_settle(text, &(WantedKeys){.own = OWN, .team = team}, NULL);
}

TEST(a_leaver_loses_every_line)
{
    g_autofree char *before = with_team(OWN "\n", WORDS(ADA, BEN)),
                    *copied = g_strconcat(before, "  new-option=\"a b\"\t" BEN " again\r\n", NULL),
                    *after = with_team(copied, WORDS(ADA));
    assert_null(strstr(after, BEN));
    assert_true(authorized_keys_have(after, ADA));
}

TEST(a_quoted_or_commented_key_is_no_key)
{
    const char *text = "# " ADA "\ncommand=\"echo \\\" " ADA "\" " BEN " was " ADA "\n";
    assert_false(authorized_keys_have(text, ADA));
    assert_true(authorized_keys_have(text, BEN));
}

TEST(a_lone_marker_encloses_nothing)
{
    g_autofree char *marked = with_team(OWN "\n", WORDS(ADA));
    *g_strrstr(marked, "# rackwake") = '\0';
    g_autofree char *edited = g_strconcat(marked, BEN "\n", NULL), *after = with_team(edited, nobody);
    assert_true(authorized_keys_have(after, BEN));
}

TEST(a_site_without_a_team_leaves_the_team)
{
    g_autofree char *before = with_team(OWN "\n", WORDS(ADA)), *after = with_team(before, NULL);
    assert_string_equal(after, before);
}

TEST(the_own_key_outlasts_the_team)
{
    g_autofree char *before = with_team(OWN "\n", WORDS(OWN " me")), *after = with_team(before, nobody),
                    *again = with_team(after, nobody);
    assert_true(authorized_keys_have(after, OWN));
    assert_string_equal(again, after);
}

TEST(the_install_counts_only_before_the_markers)
{
    WantedKeys wanted = {.own = OWN, .team = nobody, .installed = WORDS(BEN)};
    g_autofree char *first = authorized_keys_settle(OWN "\n" BEN "\n", &wanted, NULL),
                    *by_hand = g_strconcat(first, BEN "\n", NULL),
                    *second = authorized_keys_settle(by_hand, &wanted, NULL);
    assert_false(authorized_keys_have(first, BEN));
    assert_true(authorized_keys_have(second, BEN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leaver_loses_every_line),
        cmocka_unit_test(a_quoted_or_commented_key_is_no_key),
        cmocka_unit_test(a_lone_marker_encloses_nothing),
        cmocka_unit_test(a_site_without_a_team_leaves_the_team),
        cmocka_unit_test(the_own_key_outlasts_the_team),
        cmocka_unit_test(the_install_counts_only_before_the_markers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
