#include "provision/views/repairs.h"
#include "base/text.h"
#include "cli/writers/output.h"
#include "cli/writers/progress.h"
#include "provision/jobs/bundle.h"

static bool starts_group(const json_t *repairs, size_t index)
{
    const json_t *item = json_array_get(repairs, index),
                 *before = index ? json_array_get(repairs, index - 1) : NULL;
    return !before || !same(shown(item, "rack"), shown(before, "rack")) ||
           !same(shown(item, "who"), shown(before, "who"));
}

static char *heading_of(const json_t *item)
{
    return g_strdup_printf("%s%s: for the %s", json_text(item, "rack") ? "Rack " : "No rack",
                           json_text(item, "rack") ? shown(item, "rack") : "", shown(item, "who"));
}

static char *number_at(const json_t *item, const char *key, const char *prefix)
{
    return json_at(item, key) ? g_strdup_printf("%s%" G_GINT64_FORMAT, prefix, json_int(item, key))
                              : g_strdup("-");
}

static void write_text(const json_t *result)
{
    const json_t *repairs = json_at(result, "repairs");
    JSON_EACH (item, repairs) {
        g_autofree char *heading = heading_of(item), *id = number_at(item, "id", "#"),
                        *unit = number_at(item, "unit", "");
        if (starts_group(repairs, item_i))
            say(stdout, "%s", heading);
        say(stdout, "  %s %s: %s (unit %s, service tag %s)", id, shown(item, "device"), shown(item, "part"),
            unit, shown(item, "service_tag"));
        say(stdout, "      %s", shown(item, "evidence"));
        say(stdout, "      -> %s", shown(item, "remedy"));
    }
    if (json_array_size(repairs) == 0)
        say(stdout, "No repair is open.");
}

static void append_markdown(GString *line, const char *text)
{
    for (; *text; text++)
        g_string_append_printf(line, strchr("\\`*_[]<>|&~!$#@", *text) ? "\\%c" : "%c", *text);
}

static void write_markdown(const json_t *result)
{
    const json_t *repairs = json_at(result, "repairs");
    printf("# Repairs\n%s", json_array_size(repairs) ? "" : "\nNo repair is open.\n");
    JSON_EACH (item, repairs) {
        g_autofree char *heading = heading_of(item), *id = number_at(item, "id", ""),
                        *unit = number_at(item, "unit", "");
        g_autoptr(GString) line = g_string_new(NULL);
        if (starts_group(repairs, item_i)) {
            append_markdown(line, heading);
            putchar('\n');
            say(stdout, "## %s", line->str);
            puts("\n| Repair | Device | Unit | Service tag | Part | Evidence | Remedy "
                 "|\n|---|---|---|---|---|---|---|");
        }
        g_string_assign(line, "|");
        for (const char *const *cell =
                 WORDS(id, shown(item, "device"), unit, shown(item, "service_tag"), shown(item, "part"),
                       shown(item, "evidence"), shown(item, "remedy"));
             *cell; cell++) {
            append_markdown(g_string_append_c(line, ' '), *cell);
            g_string_append(line, " |");
        }
        say(stdout, "%s", line->str);
    }
}

static void write_sheet(const json_t *result)
{
    const char *const *keys = WORDS("id", "rack", "who", "unit", "device", "service_tag", "model", "part",
                                    "hosts", "evidence", "remedy", "opened");
    g_autofree char *header = g_strjoinv(",", (char **)keys);
    puts(header);
    JSON_EACH (item, json_at(result, "repairs")) {
        g_autoptr(GString) row = g_string_new(NULL);
        g_autofree char *range = range_of(json_at(item, "hosts"));
        g_autoptr(json_t) hosts = json_string(range);
        for (const char *const *key = keys; *key; key++)
            append_cell(row, same(*key, "hosts") ? hosts : json_at(item, *key));
        say(stdout, "%s", row->str + 1);
    }
}

static int list(Cli *cli, const char *format, const char *who, GError **error)
{
    g_auto(GStrv) formats =
        cli_words("--format", format ? format : "text", WORDS("text", "markdown", "csv", "json"), error);
    g_auto(GStrv) trades = formats && who ? cli_words("--who", who, WORDS(TRADE_NAMES), error) : NULL;
    if (!formats || (who && !trades) || !cli_open(cli, false, error))
        return EXIT_NOT_STARTED;
    g_autoptr(json_t) all = repairs_view(cli->site, cli->ledger, cli->hosts),
                      result = json_pack("{s[]}", "repairs");
    if (!ledger_check(cli->ledger, error))
        return EXIT_NOT_STARTED;
    JSON_EACH (item, all)
        if (!trades || g_strv_contains((const char *const *)trades, json_text(item, "who")))
            json_array_append(json_at(result, "repairs"), item);
    cli->json |= same(*formats, "json");
    output(cli, result,
           same(*formats, "markdown") ? write_markdown
           : same(*formats, "csv")    ? write_sheet
                                      : write_text);
    return json_array_size(json_at(result, "repairs")) ? EXIT_NOT_FINE : EXIT_FINE;
}

static void write_bundle(const json_t *result)
{
    JSON_EACH (gap, json_at(result, "missing"))
        say(stderr, "The bundle lacks %s", json_string_value(gap));
    say(stdout, "%s", shown(result, "bundle"));
}

static int bundle(Cli *cli, const char *path, GError **error)
{
    bool named = *cli->arguments;
    if (!cli_open(cli, false, error) || !cli_check_output("-o", path, error))
        return EXIT_NOT_STARTED;
    if (!named || cli->hosts->len != 1) {
        g_set_error(error, RW_ERROR, ERR_INPUT,
                    "usage: rackwake repairs bundle HOST [-o FILE], for one host");
        return EXIT_NOT_STARTED;
    }
    Host *host = cli->hosts->pdata[0];
    g_autofree char *usual = g_strconcat(host->name, ".tar.gz", NULL);
    Display display;
    Observer observer = progress_begin(&display);
    g_autoptr(json_t) result =
        bundle_make(cli->site, cli->ledger, host, path ? path : usual, &observer, error);
    progress_end(&display);
    if (result)
        output(cli, result, write_bundle);
    return result ? EXIT_FINE : EXIT_NOT_STARTED;
}

static int repairs(Cli *cli, GError **error)
{
    g_autofree char *format = NULL, *who = NULL, *path = NULL;
    const GOptionEntry options[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format, "text (the default), markdown, csv or json", "NAME"},
        {"who", 0, 0, G_OPTION_ARG_FILENAME, &who, "Only work for the technician, vendor or operator",
         "TRADES"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &path, "bundle: the file to write (default: HOST.tar.gz)",
         "FILE"},
        {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    cli->needs_ledger = true;
    bool bundles = same(*cli->arguments, "bundle");
    if (bundles ? format || who : path != NULL) {
        g_set_error(error, RW_ERROR, ERR_INPUT,
                    "-o goes only with `repairs bundle`, and --format and --who only without it");
        return EXIT_NOT_STARTED;
    }
    if (bundles)
        cli_shift(cli);
    return bundles ? bundle(cli, path, error) : list(cli, format, who, error);
}

const Command repairs_command = {
    "repairs",
    "[HOSTS] | bundle HOST",
    "List the open repairs, by rack and by who can do them.\n"
    "`repairs bundle HOST` packs a host's inventory, BMC log, snapshot and timeline for its vendor.",
    "rackwake repairs --who technician --format csv >work.csv",
    TAKES_HOSTS,
    repairs};
