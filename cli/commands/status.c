#include "provision/views/status.h"
#include "cli/writers/rollouts.h"
#include "provision/views/rollouts.h"

static void write_status(const json_t *result)
{
    write_states(result);
    write_waits(result);
}

static int status(Cli *cli, GError **error)
{
    cli->ignores_plan = cli->shows_new_site = true;
    g_autoptr(json_t) result = cli_parse(cli, NULL, error) && cli_open(cli, false, error)
                                   ? report_status(cli->site, cli->ledger, cli->hosts,
                                                   cli->json ? SECTION_HARDWARE : SECTION_COLUMNS, error)
                                   : NULL;
    if (!result)
        return EXIT_NOT_STARTED;
    report_drop_moot_findings(result);
    json_object_set_new(result, "rollouts", rollouts_describe(cli->ledger));
    output(cli, result, write_status);
    return exit_status_of(result);
}

const Command status_command = {
    "status",
    "[HOSTS]",
    "Show where every host stands.\nIt reads only the ledger, and may run beside any other command.",
    "rackwake status --in faulted",
    TAKES_HOSTS,
    status};
