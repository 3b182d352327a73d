#include "cli/group_test.h"

static int run(Cli *cli, GError **error)
{
    if (cli_parse(cli, NULL, error))
        g_set_error(error, RW_ERROR, ERR_INPUT, "this command is not built yet");
    return EXIT_NOT_STARTED;
}

const Command blame_command = {
    "blame", "HOSTS", "Not built yet.", "rackwake blame", TAKES_HOSTS | TAKES_YES | TAKES_GROUP, run};
