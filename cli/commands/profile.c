#include "base/yaml_write.h"
#include "cli/launch.h"

static void write_expect(const json_t *result)
{
    const json_t *host = json_array_get(json_at(result, "hosts"), 0);
    if (!json_at(host, "expect")) {
        write_findings(result);
        return;
    }
    say(stdout, "# As %s is now. Delete what may vary, and put the rest in its profile.",
        shown(host, "name"));
    g_autoptr(json_t) block = json_pack("{sO}", "expect", json_at(host, "expect"));
    g_autofree char *text = yaml_write(block, 2);
    fputs(text, stdout);
}

static int profile(Cli *cli, GError **error)
{
    g_autofree char *from = NULL;
    const GOptionEntry options[] = {{"from", 0, 0, G_OPTION_ARG_FILENAME, &from,
                                     "Read the snapshot in DIR/HOST, and not the host", "DIR"},
                                    {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    cli->ledger_is_optional = true;
    return launch(cli, &(Launch){.job = job_profile, .options.judge_from = from, .writer = write_expect},
                  error);
}

const Command profile_command = {
    "profile",
    "HOST",
    "Print an `expect` block that describes a known-good host.\nIt probes over SSH, and changes nothing.",
    "rackwake profile gpu001",
    0,
    profile};
