/* The descriptors of the checks, and their codes.
 *
 * With an argument, this program instead sends one of the real scripts for the first host of site.yaml to the
 * `sh` on PATH, and saves the snapshot. tests/checks/test_probe_scripts.py uses that in place of SSH. */
#include "base/template.h"
#include "inventory/site/custom_checks.h"
#include "validate/checks/burn_in/burn_in.h"
#include "validate/parse/lines.h"
#include "validate/probe.h"

#include "tests/unit/unit.h"

static const Check *check_probed_by(const char *script)
{
    for (const Check *const *check = all_checks; *check; check++)
        if (same((*check)->probe, script))
            return *check;
    return NULL;
}

TEST(each_check_has_its_script_and_each_script_its_check)
{
    for (const Check *const *check = all_checks; *check; check++) {
        g_autofree char *script = template_source(NULL, (*check)->probe, NULL);
        g_autofree char *unknown = g_strconcat((*check)->name, ".unknown", NULL);
        if (!script)
            fail_msg("the check %s has no script", (*check)->name);
        assert_string_equal(code_info((*check)->unknown)->code, unknown);
    }
    for (const BuiltInTemplate *each = built_in_templates; each->name; each++)
        if (g_str_has_prefix(each->name, "probe-") && !same(each->name, "probe-start.sh") &&
            !check_probed_by(each->name))
            fail_msg("no check runs %s", each->name);
}

TEST(the_scripts_read_only_keys_that_exist)
{
    const char *const paths[] = {
#define KEY(name, path, type) path,
#define QUANTITY(name, path, unit) path,
#include "inventory/site/expect_keys.def"
        NULL,
    };
    guint uses = 0;
    for (const BuiltInTemplate *each = built_in_templates; each->name; each++) {
        g_autoptr(GPtrArray) rows = lines_rows((const char *)each->text, "\\$\\{?expect_([a-z]+)_?(\\w*)");
        FOR_EACH (char *, row, rows) {
            g_autofree char *path = g_strjoin("/", row[0], row[1], NULL);
            if (!g_strv_contains(paths, path))
                fail_msg("%s reads expect_%s_%s, which is no key", each->name, row[0], row[1]);
            uses++;
        }
    }
    assert_true(uses > 0);
}

TEST(no_built_in_code_could_be_taken_for_the_failure_of_a_check_of_the_sites)
{
    for (Code code = 0; code < CODE_COUNT; code++) {
        const char *text = code_info(code)->code;
        if (!g_str_has_prefix(text, "CHECK.") && own_check_has_ending(text) &&
            !g_str_has_suffix(text, ".unknown"))
            fail_msg("%s ends as the codes of a site's own checks do", text);
    }
}

/* No site file can do this to `zfs`, which stands here for a check that a later release adds. */
TEST(a_check_of_the_sites_takes_the_place_of_a_built_in_one)
{
    g_autoptr(GPtrArray) own = g_ptr_array_new(), findings = findings_new();
    g_ptr_array_add(own, &(OwnCheck){.name = "zfs", .script = "true", .timeout = 1});
    g_autoptr(Snapshot) snapshot = snapshot_new();
    snapshot_put(snapshot, "check-zfs.txt", "a pool is slow\n", 1);
    snapshot_put(snapshot, "zpool.txt", "  pool: tank\n state: DEGRADED\nerrors: No known data errors\n", 0);
    Host host = {.name = "n1", .checks = own};
    CheckInput evidence = {.host = &host, .snapshot = snapshot};
    CheckSelection choice = {.only = WORDS("zfs")};
    const Finding built_in = {.code = "zfs.degraded"}, sites = {.code = "zfs.failed"};

    g_autoptr(json_t) results = checks_run(&evidence, &choice, findings),
                      left_out = checks_not_judged(&evidence, &choice);
    assert_string_equal(json_text(results, "zfs"), "warn");
    assert_int_equal(findings->len, 1);
    assert_string_equal(((Finding *)findings->pdata[0])->code, "zfs.warning");
    assert_non_null(json_text(left_out, "zfs"));
    assert_true(check_overlooks("zfs", &evidence, NULL, &built_in));
    assert_false(check_overlooks("zfs", &evidence, NULL, &sites));

    host.checks = NULL;
    json_decref(checks_run(&evidence, &choice, findings));
    assert_non_null(findings_find(findings, CODE_ZFS_DEGRADED));
    assert_false(check_overlooks("zfs", &evidence, NULL, &built_in));
    assert_true(check_overlooks("zfs", &evidence, NULL, &sites));
}

TEST(lost_contact_and_our_own_trouble_are_told_by_the_code)
{
    const struct {
        Finding finding;
        bool lost, ours;
    } cases[] = {
        {.finding = {.code = "bmc.unreachable", .result = RESULT_FAIL}, .lost = true, .ours = true},
        {.finding = {.code = "bmc.licence", .result = RESULT_FAIL}, .lost = true},
        {.finding = {.code = "bmc.psu", .result = RESULT_FAIL}},
        {.finding = {.code = "clock.skew", .result = RESULT_FAIL}, .ours = true},
        {.finding = {.code = "mounts.unknown", .result = RESULT_UNKNOWN}, .ours = true},
        {.finding = {.code = "mounts.failed", .result = RESULT_FAIL}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_int_equal(finding_is_lost_contact(&cases[i].finding), cases[i].lost);
        assert_int_equal(finding_could_be_ours(&cases[i].finding), cases[i].ours);
    }
}

static char *script_for(const Site *site, const char *what, GError **error)
{
    const Host *host = site->hosts->pdata[0];
    if (same(what, "start") || same(what, "state"))
        return probe_load_script(site, host, "1", what, error);
    if (same(what, "last-boot"))
        return probe_last_boot_script(site, error);
    CheckSelection choice = {.load = same(what, "results"), .every_part = same(what, "profile")};
    return probe_script(site, host, &choice, &(double){0}, error);
}

/* `what` is "validate", "profile" or "last-boot", or the burn-in's "start", "state" or "results". */
static bool probe_here(const char *what, const char *directory, GError **error)
{
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Site) site = site_load(WORDS("site.yaml"), true, problems);
    if (!problems_check(problems, error))
        return false;
    g_autofree char *script = script_for(site, what, error);
    g_autoptr(Snapshot) snapshot = script ? snapshot_capture_here(script, error) : NULL;
    return snapshot && snapshot_save(snapshot, directory, error);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        g_autoptr(GError) error = NULL;
        if (probe_here(argv[1], argv[2], &error))
            return 0;
        g_printerr("%s\n", error->message);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_check_has_its_script_and_each_script_its_check),
        cmocka_unit_test(the_scripts_read_only_keys_that_exist),
        cmocka_unit_test(no_built_in_code_could_be_taken_for_the_failure_of_a_check_of_the_sites),
        cmocka_unit_test(a_check_of_the_sites_takes_the_place_of_a_built_in_one),
        cmocka_unit_test(lost_contact_and_our_own_trouble_are_told_by_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
