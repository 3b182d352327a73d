#include "cli/launch.h"

static int plan(Cli *cli, GError **error)
{
    gboolean reboot = FALSE, erase = FALSE, clear_jobs = FALSE;
    const GOptionEntry options[] = {
        {"reboot", 0, 0, G_OPTION_ARG_NONE, &reboot, "Plan for `up --reboot`", NULL},
        {"erase-existing", 0, 0, G_OPTION_ARG_NONE, &erase, "Plan for `up --erase-existing`", NULL},
        {"clear-jobs", 0, 0, G_OPTION_ARG_NONE, &clear_jobs, "Plan for `up --clear-jobs`", NULL},
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    return launch(cli,
                  &(Launch){.job = job_plan,
                            .options = {.reboot = reboot, .clear_jobs = clear_jobs, .erase_existing = erase},
                            .writer = write_changes},
                  error);
}

const Command plan_command = {
    "plan",
    "[HOSTS]",
    "Show what `up` would change.\nIt reads the BMCs, and leaves them and the ledger as they are.",
    "rackwake plan --rack r01",
    TAKES_HOSTS,
    plan};
