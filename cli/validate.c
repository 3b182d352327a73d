#include "cli/launch.h"
#include "validate/checks.h"

#include <errno.h>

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
    g_ptr_array_add(names, NULL);
    return cli_words("--only", list, (const char *const *)names->pdata, error);
}

static bool check_directories(const char *save, const char *from, GError **error)
{
    if (save && from)
        return fail(error, ERR_INPUT, "give either --save or --from");
    if (from && !g_file_test(from, G_FILE_TEST_IS_DIR))
        return fail(error, ERR_INPUT, "--from: %s is not a directory", from);
    return !save || g_mkdir_with_parents(save, 0777) == 0 ||
           fail(error, ERR_INPUT, "--save: cannot make %s: %s", save, g_strerror(errno));
}

static int validate(Cli *cli, GError **error)
{
    g_autofree char *only = NULL, *save = NULL, *from = NULL;
    gboolean remove_failed = FALSE;
    const GOptionEntry options[] = {
        {"only", 0, 0, G_OPTION_ARG_FILENAME, &only, "Run only these of clock, disks, pcie and cabling",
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
    return launch(cli,
                  &(Launch){.job = {.dry = from,
                                    .only_checks = (const char *const *)checks,
                                    .save_to = save,
                                    .judge_from = from,
                                    .remove_failed = remove_failed},
                            .needs = from ? 0 : NEED_SSH,
                            .steps = STEPS(from ? &judge_saved_step : &validate_step),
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
