#include "provision/views/cabling.h"
#include "cli/writers/output.h"

static void write_moves(const json_t *result)
{
    JSON_EACH (move, json_at(result, "moves"))
        say(stdout, "%zu. %s", move_i + 1, shown(move, "text"));
    JSON_EACH (link, json_at(result, "disabled")) {
        const json_t *near = json_array_get(json_at(link, "ends"), 0),
                     *far = json_array_get(json_at(link, "ends"), 1);
        say(stdout, "The link between %s:%s and %s:%s is disabled: %s", shown(near, "device"),
            shown(near, "port"), shown(far, "device"), shown(far, "port"), shown(link, "reason"));
    }
    say(stdout,
        "Of %" G_GINT64_FORMAT " planned cables, %" G_GINT64_FORMAT " are right and %" G_GINT64_FORMAT
        " have not been seen.",
        json_int(result, "planned"), json_int(result, "right"), json_int(result, "unseen"));
    if (json_array_size(json_at(result, "moves")) || json_int(result, "unseen"))
        say(stdout, "That is as `rackwake discover`, `validate` and `fabric` last saw them; run those to "
                    "look again.");
}

static void write_sheet(const json_t *result)
{
    say(stdout, "number,kind,protocol,a_rack,a_unit,a_device,a_port,z_rack,z_unit,z_device,z_port,text");
    JSON_EACH (move, json_at(result, "moves")) {
        g_autoptr(GString) row = g_string_new(NULL);
        append_cell(row, json_at(move, "kind"));
        append_cell(row, json_at(move, "protocol"));
        JSON_EACH (end, json_at(move, "ends"))
            for (const char *const *key = WORDS("rack", "unit", "device", "port"); *key; key++)
                append_cell(row, json_at(end, *key));
        append_cell(row, json_at(move, "text"));
        say(stdout, "%zu%s", move_i + 1, row->str);
    }
}

static bool check_options(const Cli *cli, bool csv, bool learn, const char *from, GError **error)
{
    if (csv && (cli->json || learn))
        return fail(error, ERR_INPUT, "--csv goes with neither --json nor --learn");
    return !from || g_file_test(from, G_FILE_TEST_IS_DIR) ||
           fail(error, ERR_INPUT, "--from: %s is not a directory", from);
}

static int cabling(Cli *cli, GError **error)
{
    g_autofree char *from = NULL;
    gboolean csv = FALSE, learn = FALSE;
    const GOptionEntry options[] = {
        {"csv", 0, 0, G_OPTION_ARG_NONE, &csv, "Print the moves as a sheet", NULL},
        {"learn", 0, 0, G_OPTION_ARG_NONE, &learn, "Print what was seen, as a cabling plan", NULL},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "Prefer what the snapshots in DIR/HOST show", "DIR"},
        {0}};
    if (!cli_parse(cli, options, error) || !check_options(cli, csv, learn, from, error))
        return EXIT_NOT_STARTED;
    cli->ledger_is_optional = from;
    cli->needs_ledger = !from;
    g_autoptr(json_t) result =
        cli_open(cli, false, error) ? cables_report(cli->site, cli->ledger, from, learn, error) : NULL;
    if (!result)
        return EXIT_NOT_STARTED;
    output(cli, result, learn ? write_plan : csv ? write_sheet : write_moves);
    JSON_EACH (move, json_at(result, "moves"))
        if (!same(json_text(move, "kind"), "unplanned"))
            return EXIT_NOT_FINE;
    return EXIT_FINE;
}

const Command cabling_command = {"cabling",
                                 "",
                                 "List the moves that bring the cables to the plan.\nIt reads only the "
                                 "ledger: what hosts, BMCs and `rackwake fabric` last saw.",
                                 "rackwake cabling --csv >moves.csv",
                                 0,
                                 cabling};
