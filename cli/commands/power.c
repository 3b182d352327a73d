#include "cli/launch.h"

static void write_power(const json_t *result)
{
    g_autoptr(GPtrArray) table = table_new(WORDS("HOST", "POWER", "STATE"));
    size_t i;
    json_t *host;
    json_array_foreach (json_at(result, "hosts"), i, host)
        table_add(table, WORDS(shown(host, "name"), shown(host, "hardware/power"), shown(host, "state")));
    table_write(table, stdout);
    write_findings(result);
}

static int power(Cli *cli, GError **error)
{
    static const JobMaker jobs[] = {job_power_status, job_power_on, job_power_off, job_power_cycle};
    gboolean graceful = FALSE, hard = FALSE;
    const GOptionEntry options[] = {
        {"hard", 0, 0, G_OPTION_ARG_NONE, &hard, "Cut the power at once, even under a running system", NULL},
        {"graceful", 0, 0, G_OPTION_ARG_NONE, &graceful,
         "Ask for a shutdown first, even where no system is known to run", NULL},
        {0}};
    int verb =
        cli_parse(cli, options, error) ? cli_verb(cli, WORDS("status", "on", "off", "cycle"), error) : -1;
    if (verb < 0)
        return EXIT_NOT_STARTED;
    if (graceful && hard) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "give either --graceful or --hard");
        return EXIT_NOT_STARTED;
    }
    return launch(
        cli,
        &(Launch){.job = jobs[verb], .options = {.graceful = graceful, .hard = hard}, .writer = write_power},
        error);
}

const Command power_command = {
    "power",
    "status|on|off|cycle [HOSTS]",
    "Read or change power, and confirm it by reading it back.\n"
    "A running system is shut down first, and has timeouts.shutdown for that.\n"
    "`off` and `cycle` are rollouts, which wait for jobs. A host of the pool is validated after a cycle.",
    "rackwake power cycle gpu017",
    TAKES_HOSTS | TAKES_YES | TAKES_ROLLOUT,
    power};
