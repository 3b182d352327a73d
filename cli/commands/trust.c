#include "cli/launch.h"

static int trust(Cli *cli, GError **error)
{

    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    return launch(cli, &(Launch){.job = job_trust, .writer = write_changes}, error);
}

const Command trust_command = {
    "trust",
    "HOSTS",
    "Accept a new BMC certificate, serial, UUID or SSH key, and show each change.\n"
    "It sends the BMC's password to whatever now answers at that address: see `rackwake why HOST` first.",
    "rackwake trust gpu017",
    TAKES_HOSTS | TAKES_YES,
    trust};
