#include "cli/launch.h"
#include "validate/checks.h"

/* Hosts that had the same left out share a line. */
static void write_not_judged(const json_t *result)
{
    g_autoptr(json_t) lines = json_object(), owing = json_array();
    const char *check, *line;
    json_t *why, *hosts;
    JSON_EACH (host, json_at(result, "hosts")) {
        json_object_foreach (json_at(host, "not_judged"), check, why) {
            g_autofree char *text = g_strconcat(check, ": ", json_string_value(why), NULL);
            json_append_to(lines, text, json_text(host, "name"));
        }
        if (json_at(host, "checks_owed"))
            json_array_append(owing, host);
    }
    if (json_object_size(lines))
        say(stdout, "Not judged:");
    json_object_foreach (lines, line, hosts) {
        g_autofree char *range = range_of(hosts);
        say(stdout, "    %s %s", range, line);
    }
    g_autofree char *range = range_of(owing);
    if (*range)
        say(stdout, "%s: not every check has run since the last boot; the pool needs a whole `validate`.",
            range);
}

static void write_checks(const json_t *result)
{
    size_t i;
    json_t *host, *verdict;
    json_array_foreach (json_at(result, "hosts"), i, host) {
        g_autoptr(GString) line = g_string_new(NULL);
        const char *check;
        json_object_foreach (json_at(host, "checks"), check, verdict)
            if (!same(json_string_value(verdict), result_name(RESULT_SKIPPED)))
                g_string_append_printf(line, "  %s %s", check, json_string_value(verdict));
        say(stdout, "%s (%s):%s", shown(host, "name"), shown(host, "state"), line->str);
    }
    write_not_judged(result);
    write_findings(result);
}

/* A profile's own checks are known only once the site is read. */
static bool knows_checks(const Cli *cli, const Launch *launch, GError **error)
{
    if (!launch->options.only_checks)
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Check *const *check = all_checks; *check; check++)
        g_ptr_array_add(names, (char *)(*check)->name);
    g_ptr_array_add(names, launch->options.judge_from ? "load" : "bmc");
    FOR_EACH (const Host, host, cli->site->hosts)
        FOR_EACH (const OwnCheck, check, host->checks)
            if (!g_ptr_array_find_with_equal_func(names, check->name, g_str_equal, NULL))
                g_ptr_array_add(names, (char *)check->name);
    g_ptr_array_add(names, NULL);
    return cli_check_words("--only", launch->options.only_checks, (const char *const *)names->pdata, error);
}

static bool check_options(const Launch *launch, GError **error)
{
    const char *save = launch->options.save_to, *from = launch->options.judge_from;

    if (from && launch->options.only_checks && g_strv_contains(launch->options.only_checks, "bmc"))
        return fail(error, ERR_INPUT, "--from: a snapshot holds nothing for the bmc check");
    if (launch->options.burn_in && launch->options.only_checks)
        return fail(error, ERR_INPUT, "--long runs every check, to see what the load did; leave out --only");
    if (save && from)
        return fail(error, ERR_INPUT, "give either --save or --from");
    if (from && !g_file_test(from, G_FILE_TEST_IS_DIR))
        return fail(error, ERR_INPUT, "--from: %s is not a directory", from);

    return (!save || cli_make_directory("--save", save, error)) &&
           cli_check_output("--junit", launch->junit, error);
}

static int validate(Cli *cli, GError **error)
{
    g_autofree char *only = NULL, *save = NULL, *from = NULL, *junit = NULL;
    gboolean remove_failed = FALSE, load = FALSE;
    const GOptionEntry options[] = {
        {"only", 0, 0, G_OPTION_ARG_FILENAME, &only, "Run only these checks; bmc runs only when it is named",
         "CHECKS"},
        {"long", 0, 0, G_OPTION_ARG_NONE, &load, "Run a burn-in first; the hosts leave the pool meanwhile",
         NULL},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &save, "Keep each host's snapshot in DIR/HOST", "DIR"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &from,
         "Judge the snapshots in DIR/HOST; no host or ledger is touched", "DIR"},
        {"junit", 0, 0, G_OPTION_ARG_FILENAME, &junit, "Also write the result as JUnit XML", "FILE"},
        REMOVE_FAILED_OPTION(&remove_failed),
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    g_auto(GStrv) checks = only ? cli_split(only) : NULL;
    Launch run = {.job = job_validate,
                  .options = {.burn_in = load,
                              .only_checks = (const char *const *)checks,
                              .save_to = save,
                              .judge_from = from,
                              .remove_failed = remove_failed},
                  .check = knows_checks,
                  .junit = junit,
                  .writer = write_checks};
    cli->ledger_is_optional = from;
    return check_options(&run, error) ? launch(cli, &run, error) : EXIT_NOT_STARTED;
}

const Command validate_command = {"validate",
                                  "[HOSTS]",
                                  "Probe hosts over SSH and judge them.\nAn installed host that passes joins "
                                  "the pool, and one that fails leaves it.",
                                  "rackwake validate gpu017 --only pcie,cabling --save snapshots",
                                  TAKES_HOSTS | TAKES_YES | TAKES_ROLLOUT,
                                  validate};
