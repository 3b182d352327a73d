#include "provision/jobs/forget.h"
#include "base/range.h"
#include "cli/writers/output.h"
#include "pool/ledger/roster.h"

static void write_forgotten(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts"))
        say(stdout, "%s: forgotten", shown(host, "name"));
    if (json_array_size(json_at(result, "hosts")) == 0)
        say(stdout, "The ledger has no host that the site file lacks.");
}

static const Record *find_dropped(const Cli *cli, const GPtrArray *dropped, const char *name, GError **error)
{
    FOR_EACH (const Record, record, dropped)
        if (same_nocase(record->name, name))
            return record;
    return fail_null(error, ERR_INPUT,
                     site_find_host(cli->site, name) ? "%s is still in the site file; take it out first"
                                                     : "the ledger has no host '%s'",
                     name);
}

static bool choose_dropped(const Cli *cli, char **lists, GPtrArray *dropped, GPtrArray *chosen,
                           GError **error)
{
    g_autofree char *joined = g_strjoinv(",", lists);
    g_autoptr(GPtrArray) names = cli->all ? NULL : range_expand_list(joined, error);
    if (cli->all)
        g_ptr_array_extend(chosen, dropped, NULL, NULL);
    FOR_EACH (const char, name, names) {
        const Record *record = find_dropped(cli, dropped, name, error);
        if (!record)
            return false;
        g_ptr_array_add(chosen, (Record *)record);
    }
    return cli->all || names;
}

static int forget(Cli *cli, GError **error)
{
    const GOptionEntry options[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &cli->all, "Forget every host that the site file lacks", NULL}, {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    if (!cli->all == !*cli->arguments) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "name the hosts, or give --all");
        return EXIT_NOT_STARTED;
    }
    cli->needs_ledger = true;
    g_auto(GStrv) lists = cli->arguments; /* they name no host of the site */
    cli->arguments = g_new0(char *, 1);
    g_autoptr(GPtrArray) dropped = cli_open(cli, true, error) ? roster_dropped(cli->ledger) : NULL,
                         chosen = g_ptr_array_new();
    g_autoptr(json_t) result = json_pack("{s[]}", "hosts");
    if (!dropped || !choose_dropped(cli, lists, dropped, chosen, error) ||
        !forget_hosts(cli->site, cli->ledger, cli->ledger_path, chosen, cli->yes, result, error))
        return EXIT_NOT_STARTED;
    FOR_EACH (const Record, record, chosen)
        json_array_append_new(json_at(result, "hosts"),
                              json_pack("{ss sb}", "name", record->name, "forgotten", true));
    output(cli, result, write_forgotten);
    return json_at(result, "alarms") ? EXIT_NOT_FINE : EXIT_FINE;
}

const Command forget_command = {
    "forget",
    "HOSTS",
    "Remove from the ledger hosts that the site file no longer has.\nTheir "
    "history goes too. They are first drained in the scheduler and leave MAAS's pool.",
    "rackwake forget gpu017",
    TAKES_YES,
    forget};
