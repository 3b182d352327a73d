#include "cli/launch.h"

static int trust(Cli *cli, GError **error)
{
    cli->needs_hosts = true;
    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    return launch(cli,
                  &(Launch){.job = {.parts = FACTS_ALL, .trusts = true, .writes = true},
                            .needs = NEED_BMC_IF_ANY,
                            .steps = STEPS(&trust_step, &discover_step),
                            .writer = write_changes,
                            .own_work_only = true},
                  error);
}

const Command trust_command = {
    "trust",
    "HOSTS",
    "Accept a new BMC certificate, serial, UUID or SSH key, and show each change.\n"
    "It sends the BMC's password to whatever now answers at that address: see `rackwake why HOST` first.",
    "rackwake trust gpu017",
    TAKES_HOSTS | TAKES_YES,
    trust};
