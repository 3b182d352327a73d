#include "cli/launch.h"

static int reprovision(Cli *cli, GError **error)
{
    g_auto(GStrv) disks = NULL;
    gboolean clear_jobs = FALSE;
    const GOptionEntry options[] = {{"erase-disk", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &disks,
                                     "Also allow erasing this disk, if root_disk chooses it", "SERIAL"},
                                    CLEAR_JOBS_OPTION(&clear_jobs),
                                    {0}};
    cli->needs_hosts = true;
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    g_autofree char *named = disks ? g_strjoinv(", ", disks) : NULL;
    g_autofree char *warning = g_strdup_printf("restart, and ERASE the root disk%s%s%s of",
                                               named ? " (or " : "", named ? named : "", named ? ")" : "");
    return launch(cli,
                  &(Launch){.job = {.may_install = true,
                                    .parts = FACTS_ALL,
                                    .reprovision = true,
                                    .clear_jobs = clear_jobs,
                                    .erase_disks = (const char *const *)disks},
                            .needs = NEED_BMC | NEED_SSH,
                            .warning = warning,
                            .writer = write_states},
                  error);
}

const Command reprovision_command = {
    "reprovision",
    "HOSTS",
    "Erase hosts' root disks and bring them up again.\n"
    "It erases the root disk that the ledger records, or a blank one. Any other needs --erase-disk.",
    "rackwake reprovision gpu017",
    TAKES_HOSTS | TAKES_YES,
    reprovision};
