#include "cli/launch.h"

static bool all_have_pools(const Cli *cli, const Launch *launch, GError **error)
{
    /* MAAS may erase the data disks by itself. */
    if (!launch->job.erase_data || cli->site->installer == INSTALLER_MAAS)
        return true;
    FOR_EACH (const Host, host, cli->hosts)
        if (!host->setup || !json_at(host->setup->values, "zfs"))
            return fail(error, ERR_INPUT,
                        "--erase-data: %s has no setup.zfs, which says what its data disks are", host->name);
    return true;
}

static int reprovision(Cli *cli, GError **error)
{
    g_auto(GStrv) disks = NULL;
    gboolean clear_jobs = FALSE, erase_data = FALSE, replaced = FALSE;
    const GOptionEntry options[] = {
        {"erase-disk", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &disks,
         "Also allow erasing this disk, if root_disk chooses it or MAAS could boot from it", "SERIAL"},
        {"erase-data", 0, 0, G_OPTION_ARG_NONE, &erase_data,
         "Also erase the disks that setup.zfs makes its pool of, or all if MAAS erases on release", NULL},
        REPLACED_OPTION(&replaced),
        CLEAR_JOBS_OPTION(&clear_jobs),
        {0}};
    cli->needs_hosts = true;
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    g_autofree char *named = disks ? g_strjoinv(", ", disks) : NULL;
    g_autofree char *warning =
        g_strdup_printf("restart, and ERASE the root disk%s%s%s%s of", named ? " (and, if need be, " : "",
                        named ? named : "", named ? ")" : "", erase_data ? " AND THE DATA DISKS" : "");
    return launch(cli,
                  &(Launch){.job = {.may_install = true,
                                    .parts = FACTS_ALL,
                                    .reprovision = true,
                                    .replaced = replaced,
                                    .erase_data = erase_data,
                                    .clear_jobs = clear_jobs,
                                    .erase_disks = (const char *const *)disks},
                            .needs = NEED_BMC | NEED_SSH,
                            .warning = warning,
                            .check = all_have_pools,
                            .to_pool = true,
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
