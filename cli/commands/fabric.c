#include "provision/jobs/fabric.h"
#include "base/text.h"
#include "cli/launch.h"
#include "cli/writers/progress.h"

typedef struct {
    char *from, *on, *save, *map;
    gboolean learn, dry, remove_failed;
} FabricFlags;

static void write_faults(const json_t *result)
{
    const json_t *faults = json_at(result, "faults");
    JSON_EACH (fault, faults) {
        say(stdout, "%s %s: %s", shown(fault, "result"), shown(fault, "code"), shown(fault, "message"));
        if (json_text(fault, "command"))
            say(stdout, "    to take it out of use: %s", json_text(fault, "command"));
        if (json_text(fault, "caution"))
            say(stdout, "    %s", json_text(fault, "caution"));
        if (!json_at(fault, "kind") &&
            !same(json_text(fault, "code"), json_text(json_array_get(faults, fault_i + 1), "code")))
            say(stdout, "    -> %s", shown(fault, "remedy"));
    }
    if (json_at(result, "links"))
        say(stdout,
            "Switches: %zu. Adapters: %" G_GINT64_FORMAT ". Links: %" G_GINT64_FORMAT ". Faults: %zu.",
            json_array_size(json_at(result, "switches")), json_int(result, "adapters"),
            json_int(result, "links"), json_array_size(faults));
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

static Snapshot *take_reading(const Cli *cli, const FabricFlags *options, GError **error)
{
    Host *host = options->on ? site_find_host(cli->site, options->on) : NULL;
    if (options->on && !host)
        return fail_null(error, ERR_INPUT, "--on: the site has no host '%s'", options->on);
    g_autoptr(Snapshot) snapshot = options->from ? snapshot_load(options->from, error)
                                                 : fabric_read(cli->site, cli->ledger, host, error);
    if (snapshot && options->from && !snapshot_output(snapshot, "ibnetdiscover.txt", &(int){0}))
        return fail_null(error, ERR_INPUT, "--from: %s has no ibnetdiscover.txt", options->from);
    return snapshot && (!options->save || snapshot_save(snapshot, options->save, error))
               ? g_steal_pointer(&snapshot)
               : NULL;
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
    if (options->from && (options->on || options->save)) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "--from goes with neither --on nor --save");
        return EXIT_NOT_STARTED;
    }
    g_autoptr(Snapshot) snapshot = cli_open(cli, !dry, error) ? take_reading(cli, options, error) : NULL;
    g_autoptr(FabricVerdict) verdict =
        snapshot ? fabric_assess(cli->site, cli->ledger, snapshot, error) : NULL;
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
    output(cli, verdict->result, write_faults);
    return stored ? status_of(verdict) : EXIT_NOT_FINE;
}

static int fabric(Cli *cli, GError **error)
{
    FabricFlags given = {0};
    const GOptionEntry options[] = {
        {"on", 0, 0, G_OPTION_ARG_FILENAME, &given.on, "Run infiniband-diags on this host, and not here",
         "HOST"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &given.from,
         "Read ibnetdiscover.txt and any ibqueryerrors.txt in DIR", "DIR"},
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &given.save, "Keep the tools' output in DIR", "DIR"},
        {"node-name-map", 0, 0, G_OPTION_ARG_FILENAME, &given.map, "Write the nodes' names to FILE", "FILE"},
        {"learn", 0, 0, G_OPTION_ARG_NONE, &given.learn,
         "Print what is seen as a cabling plan, and store nothing", NULL},
        {"dry-run", 0, 0, G_OPTION_ARG_NONE, &given.dry, "Store nothing, and take no host out of the pool",
         NULL},
        REMOVE_FAILED_OPTION(&given.remove_failed),
        {0}};
    int status = cli_parse(cli, options, error) ? examine(cli, &given, error) : EXIT_NOT_STARTED;
    g_free(given.from);
    g_free(given.on);
    g_free(given.save);
    g_free(given.map);
    return status;
}

const Command fabric_command = {"fabric",
                                "",
                                "Check the InfiniBand fabric against the plan.\nA fault on a host's own link "
                                "takes it out of the pool. The fabric is not changed.",
                                "rackwake fabric --on gpu001 --node-name-map names",
                                0,
                                fabric};
