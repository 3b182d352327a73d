#include "cli/launch.h"

static int adopt(Cli *cli, GError **error)
{

    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    return launch(cli, &(Launch){.job = job_adopt, .writer = write_states}, error);
}

const Command adopt_command = {"adopt",
                               "HOSTS",
                               "Take over installed hosts as they are.\nIt records their identity and root "
                               "disk, and validates them. They must answer SSH.",
                               "rackwake adopt 'gpu[001-016]'",
                               TAKES_HOSTS | TAKES_YES,
                               adopt};
