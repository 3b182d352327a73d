#include "cli/launch.h"

/* One line for parts that are many and alike: "8 x H100". */
static void write_tally(const json_t *parts, const char *label)
{
    g_autoptr(json_t) counts = json_object();
    JSON_EACH (part, parts) {
        g_autofree char *size = g_format_size_full(json_int(part, "bytes"), G_FORMAT_SIZE_IEC_UNITS);
        const char *kind = json_at(part, "bytes") ? size : shown(part, "model");
        json_object_set_new(counts, kind,
                            json_integer(json_integer_value(json_object_get(counts, kind)) + 1));
    }
    const char *kind;
    json_t *count;
    json_object_foreach (counts, kind, count)
        say(stdout, "    %-6s %d x %s", label, (int)json_integer_value(count), kind);
}

static void write_parts(const json_t *hardware)
{
    JSON_EACH (nic, json_at(hardware, "nics"))
        say(stdout, "    nic    %s  %s  %s%s%s", shown(nic, "mac"), shown(nic, "id"), shown(nic, "kind"),
            json_at(nic, "link") ? "  link " : "", json_at(nic, "link") ? shown(nic, "link") : "");
    JSON_EACH (seen, json_at(hardware, "neighbours"))
        say(stdout, "    cable  %s  to %s port %s", shown(seen, json_at(seen, "mac") ? "mac" : "id"),
            shown(seen, "switch"), shown(seen, "switch_port"));
    JSON_EACH (drive, json_at(hardware, "drives")) {
        g_autofree char *size = g_format_size(json_int(drive, "bytes"));
        say(stdout, "    drive  %s  %s  %s", shown(drive, "serial"), shown(drive, "model"), size);
    }
    write_tally(json_at(hardware, "cpus"), "cpu");
    write_tally(json_at(hardware, "dimms"), "memory");
    write_tally(json_at(hardware, "gpus"), "gpu");
    JSON_EACH (image, json_at(hardware, "firmware"))
        if (same(json_text(image, "id"), "BIOS") || same(json_text(image, "id"), "BMC"))
            say(stdout, "    %-6s %s", same(json_text(image, "id"), "BMC") ? "bmc" : "bios",
                shown(image, "version"));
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
        write_parts(hardware);
        if (json_at(host, "recording"))
            say(stdout, "    recorded in %s", shown(host, "recording"));
    }
    write_findings(result);
}

static int discover(Cli *cli, GError **error)
{
    g_autofree char *only = NULL, *record = NULL;
    gboolean remove_failed = FALSE;
    const GOptionEntry options[] = {{"only", 0, 0, G_OPTION_ARG_FILENAME, &only,
                                     "Read only these of identity, nics, drives, power-supplies, cpus, "
                                     "memory, gpus, pcie, cooling, firmware, neighbours and log",
                                     "PARTS"},
                                    {"record", 0, 0, G_OPTION_ARG_FILENAME, &record,
                                     "Save what was read, without secrets, as DIR/HOST.json", "DIR"},
                                    REMOVE_FAILED_OPTION(&remove_failed),
                                    {0}};
    const char *const *names = WORDS(FACT_PART_NAMES);
    g_auto(GStrv) chosen = NULL;
    if (!cli_parse(cli, options, error) || (only && !(chosen = cli_words("--only", only, names, error))))
        return EXIT_NOT_STARTED;
    if (record && !cli_make_directory("--record", record, error))
        return EXIT_NOT_STARTED;
    FactParts parts = chosen ? FACTS_IDENTITY : FACTS_ALL;
    for (int i = 0; chosen && names[i]; i++)
        parts |= g_strv_contains((const char *const *)chosen, names[i]) ? 1 << i : 0;
    return launch(cli,
                  &(Launch){.job = job_discover,
                            .options = {.parts = parts, .record_to = record, .remove_failed = remove_failed},
                            .writer = write_hardware,
                            .writes_parts = true},
                  error);
}

const Command discover_command = {
    "discover",
    "[HOSTS]",
    "Read identity, parts, firmware and health from the BMCs.\nIt changes nothing on them.",
    "rackwake discover --only identity,nics --json",
    TAKES_HOSTS,
    discover};
