#include "cli/rollout_flags.h"

#include "base/text.h"
#include "cli/launch.h"
#include "inventory/site/settings.h"

void rollout_flags_add(GOptionContext *context, RolloutFlags *flags)
{
    const GOptionEntry entries[] = {
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &flags->dry_run,
         "Show the order of the hosts, and change nothing", NULL},
        {"now", 0, 0, G_OPTION_ARG_NONE, &flags->now, "Do not wait for jobs; this kills them", NULL},
        {"max-unavailable", 0, 0, G_OPTION_ARG_FILENAME, &flags->max_unavailable,
         "How many hosts of the pool may be out at once (default: 10%)", "N|N%"},
        {"canary", 0, 0, G_OPTION_ARG_FILENAME, &flags->canary,
         "How many must pass before the rest start (default: 1)", "N"},
        {"halt-after", 0, 0, G_OPTION_ARG_FILENAME, &flags->halt_after,
         "Halt after this many failures; 0 for never (default: 2)", "N"},
        {"wait", 0, 0, G_OPTION_ARG_FILENAME, &flags->wait,
         "Give a host back if it is still busy after this (default: 48h)", "TIME"},
        {"afresh", 0, 0, G_OPTION_ARG_NONE, &flags->afresh,
         "Repeat the hosts that an unfinished run of this command has done", NULL},
        {0}};
    g_option_context_add_main_entries(context, entries, NULL);
}

void rollout_flags_add_for_group(GOptionContext *context, RolloutFlags *flags)
{
    const GOptionEntry entries[] = {
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &flags->dry_run,
         "Show the hosts and their jobs, and change nothing", NULL},
        {"now", 0, 0, G_OPTION_ARG_NONE, &flags->now, "Do not wait for jobs, which the load may kill", NULL},
        {"wait", 0, 0, G_OPTION_ARG_FILENAME, &flags->wait,
         "Go on without a host that is still busy after this (default: 48h)", "TIME"},
        REMOVE_FAILED_OPTION(&flags->remove_failed),
        {0}};
    g_option_context_add_main_entries(context, entries, NULL);
}

void rollout_flags_clear(RolloutFlags *flags)
{
    g_free(flags->max_unavailable);
    g_free(flags->canary);
    g_free(flags->halt_after);
    g_free(flags->wait);
}

static bool read_count(const char *flag, const char *text, int *count, GError **error)
{
    gint64 number;
    if (!text)
        return true;
    if (!g_ascii_string_to_signed(text, 10, 0, SITE_MAX_HOSTS, &number, NULL))
        return fail(error, ERR_INPUT, "%s takes a number from 0; not '%s'", flag, text);
    *count = (int)number;
    return true;
}

static bool has_any(const RolloutFlags *flags)
{
    return flags->dry_run || flags->now || flags->afresh || flags->max_unavailable || flags->canary ||
           flags->halt_after || flags->wait;
}

bool rollout_flags_apply(const Cli *cli, Options *options, GError **error)
{
    const RolloutFlags *flags = &cli->rollout;
    RolloutSettings *settings = &options->rollout;
    *settings = cli->site->rollout;
    if (!options->rolls && has_any(flags))
        return fail(
            error, ERR_INPUT,
            "the flags of a rollout, such as --dry-run and --now, need a command that restarts, loads "
            "or erases hosts; see `rackwake %s --help`",
            cli->command->name);
    options->now = flags->now;
    options->afresh = flags->afresh || options->test;
    if (options->test) /* It needs all its hosts at once. */
        *settings = (RolloutSettings){
            .max_unavailable = {.amount = SITE_MAX_HOSTS}, .wait = settings->wait, .poll = settings->poll};
    if (options->now && options->stays_out) /* Nothing is waited for and nothing comes back: an emergency. */
        *settings = (RolloutSettings){.max_unavailable = {.amount = SITE_MAX_HOSTS}, .poll = settings->poll};
    if (flags->max_unavailable &&
        !settings_parse_host_count(flags->max_unavailable, &settings->max_unavailable))
        return fail(error, ERR_INPUT, "--max-unavailable takes " HOST_COUNT_FORM "; not '%s'",
                    flags->max_unavailable);
    if (flags->wait && !text_parse_seconds(flags->wait, &settings->wait))
        return fail(error, ERR_INPUT, "--wait takes a time such as 90m or 48h; not '%s'", flags->wait);
    return read_count("--canary", flags->canary, &settings->canary, error) &&
           read_count("--halt-after", flags->halt_after, &settings->halt_after, error);
}

static void add_list(GString *command, const char *flag, char **list)
{
    if (!list || !*list)
        return;
    g_autofree char *joined = g_strjoinv(",", list);
    g_string_append_printf(command, " %s%s", flag, joined);
}

char *rollout_flags_name_command(const Cli *cli, const Options *options)
{
    GString *command = g_string_new(options->action);
    if (options->outdated)
        g_string_append(command, " --outdated");
    if (cli->all)
        g_string_append(command, " --all");
    add_list(command, "", cli->arguments);
    add_list(command, "--rack ", cli->racks);
    add_list(command, "--profile ", cli->profiles);
    add_list(command, "--in ", cli->states);
    add_list(command, "--finding ", cli->codes);
    return g_string_free(command, FALSE);
}
