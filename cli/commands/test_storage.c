#include "cli/group_test.h"

static int run(Cli *cli, GError **error)
{
    if (cli_parse(cli, NULL, error))
        g_set_error(error, RW_ERROR, ERR_INPUT, "this command is not built yet");
    return EXIT_NOT_STARTED;
}

const Command test_storage_command = {"test storage",
                                      "HOSTS",
                                      "Not built yet.",
                                      "rackwake test storage",
                                      TAKES_HOSTS | TAKES_YES | TAKES_GROUP,
                                      run};
