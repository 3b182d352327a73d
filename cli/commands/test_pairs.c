#include "cli/flow_flags.h"
#include "cli/group_test.h"
#include "cli/writers/pairs.h"
#include "provision/jobs/cluster/pairs.h"

#define USUAL_DURATION "5s"
#define LONGEST_FLOW 60

/* A number above 0 and below `limit`, with or without its unit. The text may be NULL. */
static bool read_figure(const char *flag, const char *text, const char *unit, double limit, double *figure,
                        GError **error)
{
    if (!text)
        return true;
    char *rest;
    *figure = g_ascii_strtod(text, &rest);
    rest += strspn(rest, " ");
    if (*figure > 0 && *figure < limit && (!*rest || same(rest, unit)))
        return true;
    return fail(error, ERR_INPUT, "%s takes a number of %s, above 0 and below %g; not '%s'", flag, unit,
                limit, text);
}

static int test_pairs(Cli *cli, GError **error)
{
    g_autofree char *duration = NULL, *bandwidth = NULL, *tolerance = NULL, *rails = NULL, *words = NULL;
    gboolean ethernet = FALSE, host_memory = FALSE;
    const GOptionEntry options[] = {
        {"ethernet", 0, 0, G_OPTION_ARG_NONE, &ethernet, "Test the hosts' own addresses with iperf3", NULL},
        {"rails", 0, 0, G_OPTION_ARG_FILENAME, &rails, "Only these rails, such as mlx5_0,mlx5_3", "NAMES"},
        {"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration,
         "How long a pair sends in each direction (default: " USUAL_DURATION ")", "TIME"},
        {"bandwidth", 0, 0, G_OPTION_ARG_FILENAME, &bandwidth, "The least rate, in place of the profile's",
         "Gb/s"},
        {"tolerance", 0, 0, G_OPTION_ARG_FILENAME, &tolerance,
         "How far below the median a pair may be (default: 10%, or 50% with iperf3)", "N%"},
        FLOW_OPTIONS(&host_memory, &words),
        {0}};
    g_auto(PairsTest) pairs = {0};
    if (!cli_parse(cli, options, error) ||
        !flow_flags_read_duration(duration ? duration : USUAL_DURATION, 1, LONGEST_FLOW, &pairs.flows.seconds,
                                  error) ||
        !flow_flags_read_words(words, &pairs.flows, error) ||
        !read_figure("--bandwidth", bandwidth, "Gb/s", 1e5, &pairs.mark, error) ||
        !read_figure("--tolerance", tolerance, "%", 100, &pairs.tolerance, error))
        return EXIT_NOT_STARTED;
    if (rails && (ethernet || !*rails)) {
        g_set_error(error, RW_ERROR, ERR_INPUT,
                    "--rails takes the names of RDMA ports, and does not go with --ethernet");
        return EXIT_NOT_STARTED;
    }
    pairs.tolerance /= 100;
    pairs.ethernet = ethernet;
    pairs.flows.host_memory = host_memory;
    pairs.rails = rails ? g_strsplit(rails, ",", -1) : NULL;
    for (char **rail = pairs.rails; rail && *rail; rail++)
        g_strstrip(*rail);
    GroupTest test = pairs_test(&pairs);
    return group_test_launch(cli, &test, write_pairs, error);
}

const Command test_pairs_command = {
    "test pairs",
    "HOSTS",
    "Measure every rail between pairs of hosts, and name the adapters or links that fail.\n"
    "It runs ib_write_bw, from GPU memory where it can, or iperf3 on hosts that have no RDMA ports.\n"
    "It takes three hosts to tell which end of a slow pair is at fault.",
    "rackwake test pairs --rack r1",
    TAKES_HOSTS | TAKES_YES | TAKES_GROUP,
    test_pairs};
