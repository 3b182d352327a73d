#include "cli/page.h"
#include "cli/writers/output.h"
#include "provision/views/page.h"

bool page_write(const Cli *cli, const char *path, GError **error)
{
    g_autoptr(json_t) overview = page_gather(cli->site, cli->ledger, cli->hosts, error);
    g_autofree char *page = overview ? page_render(cli->site, overview, error) : NULL;
    if (page && !path)
        fputs(page, stdout);
    return page && (!path || output_to_file(path, page, error));
}

static void write_path(const json_t *result)
{
    say(stdout, "%s", shown(result, "report"));
}

static int report(Cli *cli, GError **error)
{
    g_autofree char *path = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write the page to this file", "FILE"}, {0}};
    cli->needs_ledger = true;
    if (!cli_parse(cli, options, error) || !cli_open(cli, false, error) ||
        !cli_check_output("-o", path, error))
        return EXIT_NOT_STARTED;
    bool only_data = cli->json && !path;
    if (!only_data && !page_write(cli, path, error))
        return EXIT_NOT_STARTED;
    g_autoptr(json_t) result = only_data ? page_gather(cli->site, cli->ledger, cli->hosts, error)
                                         : json_pack("{so*}", "report", json_from_text(path));
    if (result && (only_data || path))
        output(cli, result, write_path);
    return result ? EXIT_FINE : EXIT_NOT_STARTED;
}

const Command report_command = {"report",
                                "[HOSTS]",
                                "Print one HTML page of the whole site, for the team.\nIt needs no network. "
                                "With --json it prints the page's data.",
                                "rackwake report -o site.html",
                                TAKES_HOSTS,
                                report};
