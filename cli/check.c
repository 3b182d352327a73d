#include "cli/output.h"
#include "inventory/cabling.h"

static json_t *describe_host(const Host *host)
{
    return json_pack("{ss ss* ss* so* ss* ss* s{ss* ss*} sO* s{ss* ss}}", "name", host->name, "profile",
                     host->profile, "rack", host->rack, "unit", host->unit ? json_integer(host->unit) : NULL,
                     "serial", host->serial, "address", host->address, "bmc", "address", host->bmc.address,
                     "username", host->bmc.username, "bios", host->bios, "boot", "port", host->boot_port,
                     "method", host->boot_method == BOOT_HTTP ? "http" : "pxe");
}

static json_t *describe_site(const Site *site)
{
    json_t *hosts = json_array(), *cables = json_array();
    FOR_EACH (const Host, host, site->hosts)
        json_array_append_new(hosts, describe_host(host));
    FOR_EACH (const Cable, cable, site->cables) {
        g_autofree char *a = cable_end_text(&cable->ends[0]), *z = cable_end_text(&cable->ends[1]);
        json_array_append_new(cables, json_pack("{ss ss ss}", "a", a, "z", z, "protocol",
                                                cable->protocol == PROTOCOL_IB ? "ib" : "ethernet"));
    }
    return json_pack("{ss* so so s[]}", "name", site->name, "hosts", hosts, "cables", cables, "errors");
}

static int check(Cli *cli, GError **error)
{
    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    g_autoptr(Problems) problems = problems_new();
    g_autoptr(Site) site = site_load(cli_site_files(cli), problems);
    g_autoptr(GError) mistakes = NULL;
    if (cli->json) {
        g_autoptr(json_t) result =
            site ? describe_site(site) : json_pack("{so}", "errors", problems_to_json(problems));
        output(cli, result, NULL);
    } else if (site) {
        say(stdout, "No errors: %u host%s, %u cable%s.", site->hosts->len, site->hosts->len == 1 ? "" : "s",
            site->cables->len, site->cables->len == 1 ? "" : "s");
    }
    if (problems_check(problems, &mistakes))
        return EXIT_FINE;
    fprintf(stderr, "%s\n", mistakes->message);
    return EXIT_NOT_STARTED;
}

const Command check_command = {"check",
                               "",
                               "Check the site file and cabling plan, and report every error.\nIt contacts "
                               "nothing and resolves no secret. With --json it prints the expanded site.",
                               "rackwake check -f site.yaml",
                               0,
                               check};
