#include "cli/output.h"
#include "provision/report.h"

static void write_names(const json_t *result)
{
    for (size_t i = 0; i < json_array_size(json_at(result, "hosts")); i++)
        say(stdout, "%s", shown(json_array_get(json_at(result, "hosts"), i), "name"));
}

static int pool(Cli *cli, GError **error)
{
    if (!cli_parse(cli, NULL, error) || cli_verb(cli, WORDS("list"), error) < 0)
        return EXIT_NOT_STARTED;
    if (!cli->states)
        cli->states = g_strdupv((char **)WORDS("usable"));
    g_autoptr(json_t) result =
        cli_open(cli, false, error) ? report_status(cli->site, cli->ledger, cli->hosts, error) : NULL;
    if (!result)
        return EXIT_NOT_STARTED;
    output(cli, result, write_names);
    return EXIT_FINE;
}

const Command pool_command = {"pool",
                              "list [HOSTS]",
                              "List the usable hosts, one on a line.",
                              "rackwake pool list --rack r01",
                              TAKES_HOSTS,
                              pool};
