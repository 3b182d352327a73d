#include "cli/launch.h"

static void add_drive(GPtrArray *table, const json_t *drive)
{
    g_autofree char *size =
        json_int(drive, "bytes") ? g_format_size(json_int(drive, "bytes")) : g_strdup("-");
    bool is_erased = same(json_text(drive, "result"), "erased");
    table_add(table, WORDS(" ", shown(drive, "name"), shown(drive, "model"), size, shown(drive, "result"),
                           shown(drive, "method"), shown(drive, "class"), shown(drive, "started"),
                           shown(drive, "ended"), shown(drive, is_erased ? "verification" : "reason")));
}

static void write_erasure(const json_t *host)
{
    const json_t *erasure = json_at(host, "erasure");
    say(stdout, "%s: %s", shown(host, "name"), shown(erasure, "summary"));
    g_autoptr(GPtrArray) table = table_new(
        WORDS(" ", "SERIAL", "MODEL", "SIZE", "RESULT", "METHOD", "NIST", "STARTED", "ENDED", "EVIDENCE"));
    JSON_EACH (drive, json_at(erasure, "drives"))
        add_drive(table, drive);
    table_write(table, stdout);
    JSON_EACH (drive, json_at(erasure, "drives"))
        JSON_EACH (tried, json_at(drive, "tried"))
            say(stdout, "   %s: tried %s: %s", shown(drive, "name"), shown(tried, "method"),
                shown(tried, "outcome"));
    say(stdout, "   Recorded by %s at %s.", shown(erasure, "by"), shown(erasure, "time"));
    putchar('\n');
}

static void write_retired(const json_t *result)
{
    JSON_EACH (host, json_at(result, "hosts"))
        if (json_at(host, "erasure"))
            write_erasure(host);
    write_states(result);
    JSON_EACH (host, json_at(result, "hosts"))
        if (!json_at(host, "retired"))
            say(stdout, "%s: NOT retired", shown(host, "name"));
}

static int retire(Cli *cli, GError **error)
{
    gboolean wipe = FALSE, erase_data = FALSE;
    const GOptionEntry options[] = {
        {"wipe", 0, 0, G_OPTION_ARG_NONE, &wipe, "Erase every drive, verify that, and print a record", NULL},
        {"erase-data", 0, 0, G_OPTION_ARG_NONE, &erase_data,
         "Release the hosts even if MAAS then erases all their disks", NULL},
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    return launch(cli,
                  &(Launch){.job = job_retire,
                            .options = {.wipe = wipe, .erase_data = erase_data},
                            .writer = write_retired},
                  error);
}

const Command retire_command = {
    "retire",
    "HOSTS",
    "Take hosts out of service for good, and keep their history.\n"
    "It drains them, releases them in MAAS and powers them off. Other commands then leave them alone unless\n"
    "they are named. With --wipe it also erases every drive.",
    "rackwake retire gpu017 --wipe",
    TAKES_HOSTS | TAKES_YES | TAKES_ROLLOUT,
    retire};
