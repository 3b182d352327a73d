#include "cli/output.h"
#include "inventory/describe.h"

static int check(Cli *cli, GError **error)
{
    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Site) site = site_load(cli_site_files(cli), problems);
    g_autoptr(GError) mistakes = NULL;
    if (cli->json) {
        g_autoptr(json_t) result =
            site ? site_describe(site) : json_pack("{so}", "errors", problems_to_json(problems));
        output(cli, result, NULL);
    } else if (site) {
        say(stdout, "No errors: %u host%s, %u cable%s.", site->hosts->len, site->hosts->len == 1 ? "" : "s",
            site->cables->len, site->cables->len == 1 ? "" : "s");
    }
    if (problems_check(problems, &mistakes))
        return EXIT_FINE;
    fprintf(stderr, "%s\n", mistakes->message);
    return EXIT_NOT_STARTED;
}

const Command check_command = {"check",
                               "",
                               "Check the site file and cabling plan, and report every error.\nIt contacts "
                               "nothing and resolves no secret. With --json it prints the expanded site.",
                               "rackwake check -f site.yaml",
                               0,
                               check};
