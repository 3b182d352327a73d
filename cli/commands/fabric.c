#include "cli/writers/fabric.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/launch.h"
#include "cli/writers/progress.h"
#include "provision/jobs/fabric/gather.h"
#include "provision/jobs/fabric/links.h"

typedef struct {
    char *from, *on, *save, *map, *events, *reason;
    gboolean learn, dry, remove_failed;
} FabricFlags;

static void write_reading(const json_t *result)
{
    write_fabric_faults(result);
    JSON_EACH (note, json_at(result, "notes"))
        say(stdout, "%s", json_string_value(note));
    if (json_at(result, "events"))
        say(stdout, "Events of UFM: %" G_GINT64_FORMAT ".", json_int(result, "events"));
    if (json_at(result, "links"))
        say(stdout,
            "Switches: %zu. Adapters: %" G_GINT64_FORMAT ". Links: %" G_GINT64_FORMAT ". Faults: %zu.",
            json_array_size(json_at(result, "switches")), json_int(result, "adapters"),
            json_int(result, "links"), json_array_size(json_at(result, "faults")));
    JSON_EACH (host, json_at(result, "hosts"))
        say(stdout, "%s is %s", shown(host, "name"), shown(host, "state"));
}

static bool write_name_map(const json_t *nodes, const char *path, GError **error)
{
    g_autoptr(GString) text =
        g_string_new("# For the --node-name-map option of infiniband-diags, and for opensm.\n");
    JSON_EACH (node, nodes) {
        g_autofree char *name = g_strdelimit(text_printable(json_text(node, "name")), "\"#", '_');
        g_string_append_printf(text, "%s \"%s\"\n", json_text(node, "guid"), name);
    }
    return output_to_file(path, text->str, error);
}

static bool load_reading(const char *directory, FabricInput *input, GError **error)
{
    input->snapshot = snapshot_load(directory, error);
    return input->snapshot && (snapshot_output(input->snapshot, "ibnetdiscover.txt", &(int){0}) ||
                               fail(error, ERR_INPUT, "--from: %s has no ibnetdiscover.txt", directory));
}

/* Events are worth judging even when the fabric cannot be read. */
static bool take_reading(const Cli *cli, const FabricFlags *options, FabricInput *input, GError **error)
{
    Host *host;
    if (!fabric_choose_host(cli->site, options->on, &host, error) ||
        (options->events && !gather_event_file(cli->site, options->events, input, error)))
        return false;
    if (!cli->ledger_is_optional && !fabric_lock(cli->ledger, FABRIC_PATIENCE_SECONDS, error))
        return false;
    if (options->from)
        return load_reading(options->from, input, error);
    if (!options->learn)
        gather_from_ufm(cli->site, cli->ledger, input);
    g_autoptr(GError) trouble = NULL;
    if (gather_reading(cli->site, cli->ledger, host, input, &trouble))
        return !options->save || snapshot_save(input->snapshot, options->save, error);
    if (input->events && trouble->code != ERR_CANCELLED)
        return true;
    g_propagate_error(error, g_steal_pointer(&trouble));
    return false;
}

static int status_of(const FabricVerdict *verdict)
{
    FOR_EACH (const SubjectFinding, fault, verdict->faults)
        if (fault->finding->result >= RESULT_UNKNOWN)
            return EXIT_NOT_FINE;
    return json_at(verdict->result, "alarms") ? EXIT_NOT_FINE : EXIT_FINE;
}

static int learn(const Cli *cli, const FabricVerdict *verdict, GError **error)
{
    if (!verdict->reading) {
        const SubjectFinding *reason = verdict->faults->pdata[0];
        g_set_error(error, RW_ERROR, ERR_INPUT, "%s", reason->finding->message);
        return EXIT_NOT_FINE;
    }
    g_autoptr(json_t) plan = json_pack("{sO}", "cables", verdict->cables);
    output(cli, plan, write_plan);
    return EXIT_FINE;
}

static int examine(Cli *cli, const FabricFlags *options, GError **error)
{
    bool dry = cli->ledger_is_optional = options->dry || options->learn;
    g_auto(FabricInput) input = {0};
    if (!cli_open(cli, !dry, error) || !take_reading(cli, options, &input, error))
        return EXIT_NOT_STARTED;
    g_autoptr(FabricVerdict) verdict = fabric_assess(cli->site, cli->ledger, &input, error);
    if (!verdict ||
        (options->map && verdict->reading && !write_name_map(verdict->nodes, options->map, error)))
        return EXIT_NOT_STARTED;
    if (options->learn)
        return learn(cli, verdict, error);
    Job job = {.options.remove_failed = options->remove_failed, .dry = dry};
    Display display;
    Observer observer = progress_begin(&display);
    bool stored = fabric_apply(&job, cli->site, cli->ledger, verdict, &observer, error);
    progress_end(&display);
    output(cli, verdict->result, write_reading);
    return stored ? status_of(verdict) : EXIT_NOT_FINE;
}

/* Safety rule 1. */
static bool confirm(const json_t *link, const char *verb, GError **error)
{
    g_autofree char *text = link_describe(link);
    say(stderr, "This will %s %s.", verb, text);
    signals_hold(false);
    return launch_ask("Go ahead?", error);
}

static int change(Cli *cli, const FabricFlags *options, bool disables, GError **error)
{
    const char *verb = disables ? "disable" : "enable";
    g_autofree char *port = g_strdup(*cli->arguments),
                    *reason = cli_read_text("--reason",
                                            options->reason ? options->reason : "no reason was given", error);
    cli_shift(cli);
    cli->ledger_is_optional = options->dry;
    if (!reason || !cli_open(cli, !options->dry, error))
        return EXIT_NOT_STARTED;
    LinkRequest request = {
        .site = cli->site, .ledger = cli->ledger, .on = options->on, .port = port, .reason = reason};
    bool plans = options->dry || !cli->yes;
    g_autoptr(json_t) planned = plans ? links_plan(&request, disables, error) : NULL;
    if (plans && (!planned || (!options->dry && !confirm(planned, verb, error))))
        return EXIT_NOT_STARTED;
    request.agreed = planned;
    g_autoptr(json_t) result = options->dry
                                   ? json_pack("{s[O]}", disables ? "would_disable" : "would_enable", planned)
                                   : links_change(&request, disables, error);
    if (!result)
        return request.has_begun ? EXIT_NOT_FINE : EXIT_NOT_STARTED;
    output(cli, result, write_link_changes);
    return json_at(result, "alarms") ? EXIT_NOT_FINE : EXIT_FINE;
}

static const char *find_stray_flag(const Cli *cli, const FabricFlags *flags, const char *verb)
{
    if (flags->reason && !same(verb, "disable"))
        return "--reason goes only with `fabric disable`";
    if (verb &&
        (flags->from || flags->save || flags->map || flags->events || flags->learn || flags->remove_failed))
        return "`fabric disable` and `enable` go by a fresh reading, and take only --on, --reason, --dry-run "
               "and --yes";
    if (flags->from && (flags->on || flags->save))
        return "--from goes with neither --on nor --save";
    if (flags->learn && flags->events)
        return "--learn does not go with --events";
    if (verb && (!g_strv_contains(WORDS("disable", "enable"), verb) || g_strv_length(cli->arguments) != 2))
        return "usage: rackwake fabric [disable|enable PORT], with one port such as leaf01:35";
    return NULL;
}

static int choose_verb(Cli *cli, const FabricFlags *flags, GError **error)
{
    const char *stray = find_stray_flag(cli, flags, *cli->arguments);
    if (stray) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "%s", stray);
        return EXIT_NOT_STARTED;
    }
    if (!*cli->arguments)
        return examine(cli, flags, error);
    return change(cli, flags, cli_verb(cli, WORDS("disable", "enable"), error) == 0, error);
}

static int fabric(Cli *cli, GError **error)
{
    FabricFlags given = {0};
    const GOptionEntry options[] = {
        {"on", 0, 0, G_OPTION_ARG_FILENAME, &given.on, "Run infiniband-diags on this host, and not here",
         "HOST"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &given.from,
         "Read ibnetdiscover.txt and any ibqueryerrors.txt in DIR", "DIR"},
        {"events", 0, 0, G_OPTION_ARG_FILENAME, &given.events,
         "Add UFM's events from its log, syslog or a saved REST reply", "FILE"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &given.save, "Keep the tools' output in DIR", "DIR"},
        {"node-name-map", 0, 0, G_OPTION_ARG_FILENAME, &given.map, "Write the nodes' names to FILE", "FILE"},
        {"learn", 0, 0, G_OPTION_ARG_NONE, &given.learn,
         "Print what is seen as a cabling plan, and store nothing", NULL},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &given.dry, "Store and change nothing", NULL},
        {"reason", 0, 0, G_OPTION_ARG_FILENAME, &given.reason, "disable: why", "TEXT"},
        REMOVE_FAILED_OPTION(&given.remove_failed),
        {0}};
    int status = cli_parse(cli, options, error) ? choose_verb(cli, &given, error) : EXIT_NOT_STARTED;
    g_free(given.from);
    g_free(given.on);
    g_free(given.save);
    g_free(given.map);
    g_free(given.events);
    g_free(given.reason);
    return status;
}

const Command fabric_command = {
    "fabric",
    "[disable|enable PORT]",
    "Check the InfiniBand fabric against the plan, and judge UFM's events.\n"
    "A fault on a host's own link takes it out of the pool. Only these two change the fabric:\n"
    "  disable  switch off the link at SWITCH:PORT or HOST:ADAPTER, unless that would cut off a switch\n"
    "  enable   switch it on again",
    "rackwake fabric --on gpu001 --events event.log",
    TAKES_YES,
    fabric};
