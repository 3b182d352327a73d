#include "provision/jobs/cluster/bisect.h"
#include "cli/group_test.h"
#include "cli/round_flags.h"
#include "cli/writers/search.h"

#define USUAL_TIMEOUT_SECONDS (30 * 60)

typedef struct {
    char *least, *most, *size, *multiple;
} SizeFlags;

static bool read_sizes(const SizeFlags *flags, Bisect *bisect, GError **error)
{
    if (flags->size && (flags->least || flags->most || flags->multiple))
        return fail(error, ERR_INPUT, "--size cannot go with --min-hosts, --max-hosts or --multiple");
    if (!round_flags_count("--min-hosts", flags->least, SITE_MAX_HOSTS, &bisect->least, error) ||
        !round_flags_count("--max-hosts", flags->most, SITE_MAX_HOSTS, &bisect->most, error) ||
        !round_flags_count("--multiple", flags->multiple, SITE_MAX_HOSTS, &bisect->multiple, error) ||
        !round_flags_count("--size", flags->size, SITE_MAX_HOSTS, &bisect->least, error))
        return false;
    if (flags->size)
        bisect->most = bisect->least;
    bisect->least = (bisect->least + bisect->multiple - 1) / bisect->multiple * bisect->multiple;
    return bisect->least <= bisect->most ||
           fail(error, ERR_INPUT, "the smallest group would have %u hosts, and --max-hosts is %u",
                bisect->least, bisect->most);
}

static int run(Cli *cli, GError **error)
{
    g_autofree char *command = NULL, *least = NULL, *most = NULL, *size = NULL, *multiple = NULL;
    const GOptionEntry options[] = {
        {"run", 0, 0, G_OPTION_ARG_FILENAME, &command, "The job, as a line for the shell", "CMD"},
        {"min-hosts", 0, 0, G_OPTION_ARG_FILENAME, &least, "The job needs this many hosts (default: 2)", "N"},
        {"max-hosts", 0, 0, G_OPTION_ARG_FILENAME, &most, "It runs on at most this many (default: all)", "N"},
        {"multiple", 0, 0, G_OPTION_ARG_FILENAME, &multiple, "It needs a multiple of this many", "N"},
        {"size", 0, 0, G_OPTION_ARG_FILENAME, &size, "It needs exactly this many", "N"},
        {0}};
    g_auto(RoundFlags) flags = {0};
    Bisect bisect = {.rounds = {.timeout = USUAL_TIMEOUT_SECONDS, .repeats = USUAL_REPEATS},
                     .least = 2,
                     .most = SITE_MAX_HOSTS,
                     .multiple = 1};
    if (!round_flags_parse(cli, options, &flags, &bisect.rounds, error) ||
        !read_sizes(&(SizeFlags){least, most, size, multiple}, &bisect, error))
        return EXIT_NOT_STARTED;
    if (!command || !*g_strchug(command)) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "usage: rackwake bisect HOSTS --run CMD");
        return EXIT_NOT_STARTED;
    }
    bisect.command = command;
    GroupTest test = bisect_test(&bisect);
    return group_test_launch(cli, &test, write_search, error);
}

const Command bisect_command = {
    "bisect",
    "HOSTS --run CMD",
    "Find the hosts on which a job fails, by running it on groups of them.\n"
    "CMD runs here for each group, and exits with 0 for a pass. $RACKWAKE_HOSTS has the group's\n"
    "names, joined by commas, and the file $RACKWAKE_HOSTFILE has one on each line.",
    "rackwake bisect 'gpu[001-048]' --run 'srun -w $RACKWAKE_HOSTS ./train.sh --steps 20'",
    TAKES_HOSTS | TAKES_YES | TAKES_GROUP,
    run};
