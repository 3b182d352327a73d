#include "cli/launch.h"
#include "validate/checks.h"

static void write_checks(const json_t *result)
{
    size_t i;
    json_t *host, *verdict;
    json_array_foreach (json_at(result, "hosts"), i, host) {
        g_autoptr(GString) line = g_string_new(NULL);
        const char *check;
        json_object_foreach (json_at(host, "checks"), check, verdict)
            g_string_append_printf(line, "  %s %s", check, json_string_value(verdict));
        say(stdout, "%s (%s):%s", shown(host, "name"), shown(host, "state"), line->str);
    }
    write_findings(result);
}

static char **parse_checks(const char *list, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Check *const *check = all_checks; *check; check++)
        g_ptr_array_add(names, (char *)(*check)->name);
    g_ptr_array_add(names, "bmc");
    g_ptr_array_add(names, NULL);
    return cli_words("--only", list, (const char *const *)names->pdata, error);
}

static bool check_directories(const char *save, const char *from, GError **error)
{
    if (save && from)
        return fail(error, ERR_INPUT, "give either --save or --from");
    if (from && !g_file_test(from, G_FILE_TEST_IS_DIR))
        return fail(error, ERR_INPUT, "--from: %s is not a directory", from);
    return !save || cli_make_directory("--save", save, error);
}

static int validate(Cli *cli, GError **error)
{
    g_autofree char *only = NULL, *save = NULL, *from = NULL;
    gboolean remove_failed = FALSE;
    const GOptionEntry options[] = {
        {"only", 0, 0, G_OPTION_ARG_FILENAME, &only, "Run only these of clock, disks, pcie, cabling and bmc",
         "CHECKS"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &save, "Keep each host's snapshot in DIR/HOST", "DIR"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &from,
         "Judge the snapshots in DIR/HOST; no host or ledger is touched", "DIR"},
        REMOVE_FAILED_OPTION(&remove_failed),
        {0}};
    g_auto(GStrv) checks = NULL;
    if (!cli_parse(cli, options, error) || (only && !(checks = parse_checks(only, error))) ||
        !check_directories(save, from, error))
        return EXIT_NOT_STARTED;
    bool reads_bmc = checks && g_strv_contains((const char *const *)checks, "bmc"),
         probes = !reads_bmc || checks[1];
    if (reads_bmc && from) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "--from: a snapshot holds nothing for the bmc check");
        return EXIT_NOT_STARTED;
    }
    cli->ledger_is_optional = from;
    const Step *const *steps = STEPS(&discover_step, from     ? &judge_saved_step
                                                     : probes ? &validate_step
                                                              : NULL);
    return launch(cli,
                  &(Launch){.job = {.dry = from,
                                    .parts = FACTS_ALL,
                                    .only_checks = (const char *const *)checks,
                                    .save_to = save,
                                    .judge_from = from,
                                    .remove_failed = remove_failed},
                            .needs = (reads_bmc ? NEED_BMC : 0) | (probes && !from ? NEED_SSH : 0),
                            .steps = steps + !reads_bmc,
                            .writer = write_checks},
                  error);
}

const Command validate_command = {"validate",
                                  "[HOSTS]",
                                  "Probe hosts over SSH and judge them.\nAn installed host that passes joins "
                                  "the pool, and one that fails leaves it.",
                                  "rackwake validate gpu017 --only pcie,cabling --save snapshots",
                                  TAKES_HOSTS,
                                  validate};
