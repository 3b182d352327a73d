#include "cli/round_flags.h"

#include "base/text.h"

#define USUAL_PARALLEL 64
#define MOST_PARALLEL 512 /* Each takes a descriptor. */
#define MOST_ROUNDS 200
#define LONGEST_SECONDS (30 * 24 * 3600.0)

void round_flags_clear(RoundFlags *flags)
{
    g_free(flags->timeout);
    g_free(flags->parallel);
    g_free(flags->repeats);
    g_free(flags->max_rounds);
    g_free(flags->logs);
    g_free(flags->job_user);
}

bool round_flags_count(const char *flag, const char *text, guint most, guint *count, GError **error)
{
    guint64 number;
    if (!text)
        return true;
    if (!g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL))
        return fail(error, ERR_INPUT, "%s takes a number from 1 to %u; not '%s'", flag, most, text);
    *count = (guint)number;
    return true;
}

static bool read_flags(const RoundFlags *flags, RoundSettings *settings, GError **error)
{
    if (flags->timeout && (!text_parse_seconds(flags->timeout, &settings->timeout) ||
                           settings->timeout <= 0 || settings->timeout > LONGEST_SECONDS))
        return fail(error, ERR_INPUT, "--timeout takes a time such as 90s or 15m, up to 720h; not '%s'",
                    flags->timeout);
    if (flags->job_user && !text_matches(flags->job_user, "^\\w[\\w.@-]*\\z"))
        return fail(error, ERR_INPUT, "--job-user takes the name of a user; not '%s'", flags->job_user);
    settings->logs = flags->logs;
    settings->job_user = flags->job_user;
    settings->no_reservation = flags->no_reservation;
    settings->parallel = USUAL_PARALLEL;
    if (!round_flags_count("--parallel", flags->parallel, MOST_PARALLEL, &settings->parallel, error) ||
        !round_flags_count("--repeats", flags->repeats, MOST_ROUNDS / 2, &settings->repeats, error))
        return false;
    settings->most_rounds = MAX(settings->repeats, USUAL_REPEATS) + USUAL_MOST_ROUNDS - USUAL_REPEATS;
    if (!round_flags_count("--max-rounds", flags->max_rounds, MOST_ROUNDS, &settings->most_rounds, error))
        return false;
    return settings->most_rounds >= settings->repeats ||
           fail(error, ERR_INPUT, "no host can pass %u times in %u rounds; lower --repeats too",
                settings->repeats, settings->most_rounds);
}

bool round_flags_parse(Cli *cli, const GOptionEntry *own, RoundFlags *flags, RoundSettings *settings,
                       GError **error)
{
    g_autofree char *timeout = g_strdup_printf("A run that takes longer has failed (default: %gm)",
                                               settings->timeout / 60),
                    *repeats =
                        g_strdup_printf("How many passes clear a host (default: %u)", settings->repeats);
    const GOptionEntry shared[] = {
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &flags->timeout, timeout, "TIME"},
        {"parallel", 0, 0, G_OPTION_ARG_FILENAME, &flags->parallel,
         "How many groups may run at once (default: " G_STRINGIFY(USUAL_PARALLEL) ")", "N"},
        {"repeats", 0, 0, G_OPTION_ARG_FILENAME, &flags->repeats, repeats, "N"},
        {"max-rounds", 0, 0, G_OPTION_ARG_FILENAME, &flags->max_rounds,
         "End a search after this many rounds (default: " G_STRINGIFY(USUAL_MOST_ROUNDS) ")", "N"},
        {"logs", 0, 0, G_OPTION_ARG_FILENAME, &flags->logs,
         "Keep the runs' output under this directory (default: beside the ledger)", "DIR"},
        {"job-user", 0, 0, G_OPTION_ARG_FILENAME, &flags->job_user,
         "Reserve the hosts in Slurm for this user", "NAME"},
        {"no-reservation", 0, 0, G_OPTION_ARG_NONE, &flags->no_reservation,
         "Keep the hosts drained, for a job that does not go through Slurm", NULL},
        {0}};
    g_autoptr(GArray) all = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; own->long_name; own++)
        g_array_append_vals(all, own, 1);
    g_array_append_vals(all, shared, G_N_ELEMENTS(shared));
    return cli_parse(cli, (const GOptionEntry *)all->data, error) && read_flags(flags, settings, error);
}
