#include "provision/views/pool.h"
#include "base/text.h"
#include "cli/choose.h"
#include "cli/launch.h"
#include "cli/writers/exports.h"
#include "pool/ledger/sharing.h"
#include "provision/views/status.h"

#define HISTORY_EVENTS 10000

typedef struct {
    char *reason, *owner, *format;
    int spares, port;
} PoolFlags;

/* Takes the result, which is NULL after an error. */
static int show(const Cli *cli, json_t *result, TextWriter writer, GError **error)
{
    g_autoptr(json_t) owned = result;
    if (!owned || !ledger_check(cli->ledger, error))
        return EXIT_NOT_STARTED;
    output(cli, owned, writer);
    return EXIT_FINE;
}

static int list(Cli *cli, G_GNUC_UNUSED const PoolFlags *options, GError **error)
{
    cli->ignores_plan = true;
    if (!cli->states)
        cli->states = g_strdupv((char **)WORDS("usable"));
    RecordSection bulk = cli->json ? SECTION_HARDWARE : SECTION_COLUMNS;
    return show(cli,
                cli_open(cli, false, error) ? report_status(cli->site, cli->ledger, cli->hosts, bulk, error)
                                            : NULL,
                write_names, error);
}

static int drain(Cli *cli, const PoolFlags *options, GError **error)
{
    g_autofree char *reason = options->reason ? cli_read_text("--reason", options->reason, error)
                                              : g_strdup_printf("no reason given by %s", sharing_actor());
    if (!reason)
        return EXIT_NOT_STARTED;
    return launch(cli, &(Launch){.job = job_drain, .options.drain_reason = reason, .writer = write_states},
                  error);
}

static int resume(Cli *cli, const PoolFlags *options, GError **error)
{
    g_autofree char *reason = options->reason ? cli_read_text("--reason", options->reason, error) : NULL;
    if (options->reason && !reason)
        return EXIT_NOT_STARTED;
    if (options->owner && !*options->owner) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "--owner takes one or more names, with commas between them");
        return EXIT_NOT_STARTED;
    }
    g_auto(GStrv) owners = options->owner ? g_strsplit(options->owner, ",", -1) : NULL;
    Options chosen = {.drain_reason = reason, .drain_owners = (const char *const *)owners};
    return launch(cli, &(Launch){.job = job_resume, .options = chosen, .writer = write_states}, error);
}

static void write_histories(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts")) {
        say(stdout, "%s is %s", shown(host, "name"), shown(host, "state"));
        JSON_EACH (event, json_at(host, "history"))
            say(stdout, "  %s  %s  %s", shown(event, "time"), shown(event, "actor"), shown(event, "text"));
    }
}

static int history(Cli *cli, G_GNUC_UNUSED const PoolFlags *options, GError **error)
{
    json_t *result = cli_open(cli, false, error)
                         ? report_status(cli->site, cli->ledger, cli->hosts, SECTION_NONE, error)
                         : NULL;
    JSON_EACH (host, json_at(result, "hosts"))
        json_object_set_new(host, "history",
                            ledger_history(cli->ledger, json_text(host, "name"), HISTORY_EVENTS, true));
    return show(cli, result, write_histories, error);
}

static void write_ranking(const json_t *result)
{
    g_autoptr(GPtrArray) table =
        table_new(WORDS("RANK", "HOST", "STATE", "WITHOUT A FAULT", "IN SERVICE", "FAULTS"));
    JSON_EACH (host, json_at(result, "hosts")) {
        g_autofree char *rank = json_to_text(json_at(host, "rank")),
                        *faults = json_to_text(json_at(host, "faults")),
                        *clean = text_from_seconds(json_quantity(host, "clean_seconds")),
                        *served = text_from_seconds(json_quantity(host, "service_seconds"));
        table_add(table, WORDS(rank, shown(host, "name"), shown(host, "state"), clean, served, faults,
                               json_is_true(json_at(host, "repeat_offender")) ? "repeat offender" : NULL));
    }
    table_write(table, stdout);
}

static int rank(Cli *cli, G_GNUC_UNUSED const PoolFlags *options, GError **error)
{
    return show(cli, cli_open(cli, false, error) ? pool_view_ranking(cli->ledger, cli->hosts) : NULL,
                write_ranking, error);
}

/* A line for each drawback, with the hosts that have it. */
static void write_drawbacks(const json_t *hosts, const char *verb, const char *because)
{
    g_autoptr(json_t) by_drawback = json_object();
    JSON_EACH (host, hosts)
        if (json_text(host, "drawback"))
            json_append_to(by_drawback, json_text(host, "drawback"), json_text(host, "name"));
    const char *drawback;
    json_t *names;
    json_object_foreach (by_drawback, drawback, names) {
        g_autofree char *range = range_of(names);
        say(stderr, "%s %s%s: %s", verb, range, because, drawback);
    }
}

static void write_picked(const json_t *result)
{
    write_names(result);
    JSON_EACH (spare, json_at(result, "spares"))
        say(stdout, "%s spare", shown(spare, "name"));
    g_autofree char *leaves = range_of(json_at(result, "leaves"));
    fflush(stdout);
    if (*leaves)
        say(stderr, "Leaf switches: %s", leaves);
    write_drawbacks(json_at(result, "avoided"), "Avoided", "");
    write_drawbacks(json_at(result, "hosts"), "Picked", ", since the other hosts are too few");
    write_drawbacks(json_at(result, "spares"), "Picked", " as spare, since the other hosts are too few");
}

static int pick(Cli *cli, const PoolFlags *options, GError **error)
{
    guint64 wanted;
    if (!*cli->arguments ||
        !g_ascii_string_to_unsigned(*cli->arguments, 10, 1, SITE_MAX_HOSTS, &wanted, NULL) ||
        options->spares < 0 || options->spares > SITE_MAX_HOSTS) {
        g_set_error(error, RW_ERROR, ERR_INPUT,
                    "usage: rackwake pool pick N [HOSTS] [--spares N], with numbers up to %d",
                    SITE_MAX_HOSTS);
        return EXIT_NOT_STARTED;
    }
    cli_shift(cli);
    if (!cli_open(cli, false, error))
        return EXIT_NOT_STARTED;
    int status = show(
        cli, pool_view_pick(cli->site, cli->ledger, cli->hosts, (guint)wanted, (guint)options->spares, error),
        write_picked, error);
    return g_error_matches(*error, RW_ERROR, ERR_MISSING) ? EXIT_NOT_FINE : status;
}

static int export(Cli *cli, const PoolFlags *options, GError **error)
{
    const Export *format = export_find(options->format, error);
    if (!format)
        return EXIT_NOT_STARTED;
    if (options->port < 0 || options->port > G_MAXUINT16) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "--port takes a number from 1 to %d", G_MAXUINT16);
        return EXIT_NOT_STARTED;
    }
    cli->ignores_plan = !format->has_switches;
    if (!cli_open(cli, false, error))
        return EXIT_NOT_STARTED;
    g_autoptr(json_t) result = pool_view_members(cli->site, cli->ledger, cli->hosts, format->has_all_hosts);
    if (options->port)
        json_object_set_new(result, "port", json_integer(options->port));
    return format->has_switches && !pool_view_add_switches(cli->site, cli->ledger, result, error)
               ? EXIT_NOT_STARTED
               : show(cli, g_steal_pointer(&result), format->write, error);
}

static int pool(Cli *cli, GError **error)
{
    static int (*const verbs[])(Cli *, const PoolFlags *, GError **) = {list, drain, resume, history,
                                                                        rank, pick,  export};
    g_autofree char *reason = NULL, *owner = NULL, *format = NULL;
    int spares = 0, port = 0;
    const GOptionEntry options[] = {
        {"reason", 0, 0, G_OPTION_ARG_FILENAME, &reason,
         "drain: why, for the team and the hooks; resume: end only the drain with this reason", "TEXT"},
        {"owner", 0, 0, G_OPTION_ARG_FILENAME, &owner,
         "resume: end these people's drains in place of your own", "NAMES"},
        {"spares", 0, 0, G_OPTION_ARG_INT, &spares, "pick: choose this many more, as spares", "N"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format,
         "export: hosts (the default), ansible, known_hosts, prometheus-targets, prometheus-metrics, mpi, "
         "slurm-nodes or slurm-topology",
         "NAME"},
        {"port", 0, 0, G_OPTION_ARG_INT, &port, "export: the port of the Prometheus targets (default: 9100)",
         "PORT"},
        {0}};
    int verb =
        cli_parse(cli, options, error)
            ? cli_verb(cli, WORDS("list", "drain", "resume", "history", "rank", "pick", "export"), error)
            : -1;
    if (verb < 0)
        return EXIT_NOT_STARTED;
    cli->needs_ledger = verbs[verb] != drain;
    const char *stray = NULL;
    if (reason && verbs[verb] != drain && verbs[verb] != resume)
        stray = "--reason goes only with `pool drain` and `pool resume`";
    else if (owner && verbs[verb] != resume)
        stray = "--owner goes only with `pool resume`";
    else if (spares && verbs[verb] != pick)
        stray = "--spares goes only with `pool pick`";
    else if ((format || port) && verbs[verb] != export)
        stray = "--format and --port go only with `pool export`";
    if (stray) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "%s", stray);
        return EXIT_NOT_STARTED;
    }
    return verbs[verb](cli, &(PoolFlags){reason, owner, format, spares, port}, error);
}

const Command pool_command = {
    "pool",
    "list|drain|resume|history|rank|pick N|export [HOSTS]",
    "List, drain, resume, rank, pick and export the usable hosts.\n"
    "  list      one on a line\n"
    "  drain     take hosts out until `resume`, which validates them first\n"
    "  history   each host's states, faults, repairs and new parts\n"
    "  rank      by time in service without a fault, with repeat offenders last\n"
    "  pick N    the most reliable N on the fewest leaves, avoiding slow hosts and failing uplinks\n"
    "  export    for Ansible, SSH, Prometheus, MPI or Slurm",
    "rackwake pool drain gpu017 --reason 'fan noise'",
    TAKES_HOSTS | TAKES_YES,
    pool};
