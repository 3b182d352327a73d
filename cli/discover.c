#include "cli/launch.h"

static void write_parts(const json_t *host)
{
    size_t i;
    json_t *part;
    json_array_foreach (json_at(host, "hardware/nics"), i, part)
        say(stdout, "    nic    %s  %s  %s", shown(part, "mac"), shown(part, "id"), shown(part, "kind"));
    json_array_foreach (json_at(host, "hardware/drives"), i, part) {
        g_autofree char *size = g_format_size(json_int(part, "bytes"));
        say(stdout, "    drive  %s  %s  %s", shown(part, "serial"), shown(part, "model"), size);
    }
}

static void write_hardware(const json_t *result)
{
    size_t i;
    json_t *host;
    json_array_foreach (json_at(result, "hosts"), i, host) {
        const json_t *hardware = json_at(host, "hardware");
        const char *tag = json_text(hardware, "service_tag");
        if (hardware)
            say(stdout, "%s: %s %s, serial %s%s%s, power %s", shown(host, "name"),
                shown(hardware, "manufacturer"), shown(hardware, "model"), shown(hardware, "serial"),
                tag ? ", service tag " : "", tag ? tag : "", shown(hardware, "power"));
        write_parts(host);
    }
    write_findings(result);
}

static int discover(Cli *cli, GError **error)
{
    g_autofree char *only = NULL;
    gboolean remove_failed = FALSE;
    const GOptionEntry options[] = {{"only", 0, 0, G_OPTION_ARG_FILENAME, &only,
                                     "Read only these of identity, nics, drives and power-supplies", "PARTS"},
                                    REMOVE_FAILED_OPTION(&remove_failed),
                                    {0}};
    const char *const *names = WORDS(FACT_PART_NAMES);
    g_auto(GStrv) chosen = NULL;
    if (!cli_parse(cli, options, error) || (only && !(chosen = cli_words("--only", only, names, error))))
        return EXIT_NOT_STARTED;
    FactParts parts = FACTS_IDENTITY;
    for (int i = 0; names[i]; i++)
        parts |= !chosen || g_strv_contains((const char *const *)chosen, names[i]) ? 1 << i : 0;
    return launch(cli,
                  &(Launch){.job = {.parts = parts, .remove_failed = remove_failed},
                            .needs = NEED_BMC,
                            .steps = STEPS(&discover_step, &triage_step),
                            .writer = write_hardware,
                            .own_work_only = true},
                  error);
}

const Command discover_command = {
    "discover",
    "[HOSTS]",
    "Read identity, MACs, drives and power supplies from the BMCs.\nIt changes nothing on them.",
    "rackwake discover --only identity,nics --json",
    TAKES_HOSTS,
    discover};
