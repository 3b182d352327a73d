#include "provision/jobs/scan.h"
#include "base/range.h"
#include "cli/writers/output.h"

static void write_kind(const json_t *result, const char *kind)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    JSON_EACH (host, json_at(result, "hosts"))
        if (same(json_text(host, "scan"), kind))
            g_ptr_array_add(names, (char *)json_text(host, "name"));
    g_autofree char *range = range_compress(names);
    if (names->len)
        say(stdout, "%-10s %5u  %s", kind, names->len, range);
}

static void write_scan(const json_t *result)
{
    guint recorded = 0, unrecorded = 0;
    for (const char *const *kind = WORDS("found", "moved", "ambiguous", "missing"); *kind; kind++)
        write_kind(result, *kind);
    JSON_EACH (host, json_at(result, "hosts")) {
        recorded += json_is_true(json_at(host, "recorded"));
        unrecorded += json_is_false(json_at(host, "recorded"));
        if (json_at(host, "doubt"))
            say(stdout, "%s: %s", shown(host, "name"), shown(host, "doubt"));
        else if (json_at(host, "recorded"))
            say(stdout, "%s: at %s%s%s", shown(host, "name"), shown(host, "bmc"),
                json_at(host, "was") ? ", and was at " : "", json_at(host, "was") ? shown(host, "was") : "");
    }
    write_findings(result);
    if (json_array_size(json_at(result, "unplanned")))
        say(stdout, "\n# Not in the site file. To add them, give each a name and a profile:");
    JSON_EACH (stranger, json_at(result, "unplanned")) {
        g_autofree char *entry = json_dumps(json_at(stranger, "entry"), JSON_ENSURE_ASCII);
        say(stdout, "  - %s", entry);
    }
    if (recorded || unrecorded)
        say(stderr,
            recorded ? "Addresses recorded in the ledger: %u." : "Addresses that --write would record: %u.",
            recorded ? recorded : unrecorded);
    if (json_array_size(json_at(result, "hosts")) + json_array_size(json_at(result, "unplanned")) == 0)
        say(stdout, "No BMC answered there, and none was expected to.");
}

static int status_of(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts"))
        if (json_at(host, "error") ||
            !(same(json_text(host, "scan"), "found") || json_is_true(json_at(host, "recorded"))))
            return EXIT_NOT_FINE;
    return EXIT_FINE;
}

static int scan(Cli *cli, GError **error)
{
    gboolean write = FALSE;
    int port = 443;
    const GOptionEntry options[] = {
        {"write", 0, 0, G_OPTION_ARG_NONE, &write, "Record the addresses found, in the ledger", NULL},
        {"port", 0, 0, G_OPTION_ARG_INT, &port, "The BMCs' HTTPS port (default: 443)", "PORT"},
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    if (!*cli->arguments || port < 1 || port > 65535) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "usage: rackwake scan CIDR... [--port 1-65535] [--write]");
        return EXIT_NOT_STARTED;
    }
    g_auto(GStrv) subnets = cli->arguments; /* they name no host */
    cli->arguments = g_new0(char *, 1);
    g_autoptr(Scan) sweep =
        cli_open(cli, write, error) ? scan_new(cli->site, (const char *const *)subnets, port, error) : NULL;
    if (!sweep)
        return EXIT_NOT_STARTED;
    say(stderr, "Looking for Redfish at %u addresses.", scan_size(sweep));
    scan_run(sweep);
    g_autoptr(json_t) result = scan_report(sweep, cli->ledger, write, error);
    if (result)
        output(cli, result, write_scan);
    return result ? status_of(result) : EXIT_NOT_FINE;
}

const Command scan_command = {"scan",
                              "CIDR...",
                              "Find the planned BMCs on a management subnet.\nIt matches each by serial or "
                              "bmc.mac, and logs in nowhere.",
                              "rackwake scan 10.0.1.0/24 --write",
                              0,
                              scan};
