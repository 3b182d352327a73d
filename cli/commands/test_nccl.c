#include "cli/group_test.h"
#include "cli/round_flags.h"
#include "cli/writers/search.h"
#include "provision/jobs/cluster/nccl.h"

#define USUAL_TIMEOUT_SECONDS (5 * 60)
#define REPEATS_OF_A_SIZE 2
#define MOST_RANKS 1024

static bool read_bandwidth(const char *flag, const char *text, double *bandwidth, GError **error)
{
    if (!text)
        return true;
    char *end;
    *bandwidth = g_ascii_strtod(text, &end);
    return (*bandwidth > 0 && *bandwidth < 1e6 && (!*end || same(end + (*end == ' '), "GB/s"))) ||
           fail(error, ERR_INPUT, "%s takes a number of GB/s, such as 440; not '%s'", flag, text);
}

/* The launcher decides whether the hosts need a login, so the site is read before the test is set up. */
static int launch_for_site(Cli *cli, NcclTest *nccl, GError **error)
{
    cli->ledger_is_optional = cli->needs_hosts = true;
    if (!cli_open(cli, false, error) || !nccl_test_settle(nccl, cli->site, cli->hosts, error))
        return EXIT_NOT_STARTED;
    g_autofree char *program = g_strdup(nccl->program), *launcher = g_strdup(nccl->launcher);
    NcclTest settled = *nccl;
    settled.program = program;
    settled.launcher = launcher;
    cli_close(cli);
    cli->ledger_is_optional = false;
    GroupTest test = nccl_test(&settled);
    return group_test_launch(cli, &test, write_search, error);
}

static int run(Cli *cli, GError **error)
{
    g_autofree char *program = NULL, *launcher = NULL, *ranks = NULL, *busbw = NULL, *ring_busbw = NULL,
                    *most = NULL;
    gboolean by_name = FALSE;
    const GOptionEntry options[] = {
        {"nccl", 0, 0, G_OPTION_ARG_FILENAME, &program, "The program of nccl-tests, with its options", "CMD"},
        {"launcher", 0, 0, G_OPTION_ARG_FILENAME, &launcher,
         "srun or mpirun, with any options (default: srun at a site with Slurm)", "CMD"},
        {"ranks", 0, 0, G_OPTION_ARG_FILENAME, &ranks, "Processes on each host (default: its GPUs, or 8)",
         "N"},
        {"busbw", 0, 0, G_OPTION_ARG_FILENAME, &busbw, "The bus bandwidth that two hosts must reach", "GB/S"},
        {"ring-busbw", 0, 0, G_OPTION_ARG_FILENAME, &ring_busbw, "The same for larger groups", "GB/S"},
        {"max-hosts", 0, 0, G_OPTION_ARG_FILENAME, &most, "The size of the largest group (default: all)",
         "N"},
        {"by-name", 0, 0, G_OPTION_ARG_NONE, &by_name, "Give mpirun the hosts' names, not their addresses",
         NULL},
        {0}};
    g_auto(RoundFlags) flags = {0};
    NcclTest nccl = {.rounds = {.timeout = USUAL_TIMEOUT_SECONDS, .repeats = REPEATS_OF_A_SIZE}};
    if (!round_flags_parse(cli, options, &flags, &nccl.rounds, error) ||
        !round_flags_count("--ranks", ranks, MOST_RANKS, &nccl.ranks, error) ||
        !round_flags_count("--max-hosts", most, SITE_MAX_HOSTS, &nccl.most_hosts, error) ||
        !read_bandwidth("--busbw", busbw, &nccl.busbw, error) ||
        !read_bandwidth("--ring-busbw", ring_busbw, &nccl.ring_busbw, error))
        return EXIT_NOT_STARTED;
    if (nccl.most_hosts == 1) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "--max-hosts must be at least 2");
        return EXIT_NOT_STARTED;
    }
    nccl.program = program;
    nccl.launcher = launcher;
    nccl.by_name = by_name;
    return launch_for_site(cli, &nccl, error);
}

const Command test_nccl_command = {
    "test nccl",
    "HOSTS",
    "Run nccl-tests on pairs of hosts, then on larger groups and on all.\n"
    "A group that is slow, wrong or hung is narrowed down to its host.\n"
    "The first five options stand in for the keys of the same names under expect.tests.",
    "rackwake test nccl --rack r1 --launcher 'srun --mpi=pmix' --busbw 440",
    TAKES_HOSTS | TAKES_YES | TAKES_GROUP,
    run};
