#include "base/text.h"
#include "cli/launch.h"

static void append_value(GString *line, const json_t *value)
{
    const char *key, *text = json_string_value(value), *separator = "";
    json_t *item;
    if (text_matches(text, "^[a-z0-9][a-z0-9_.+-]*$") && !strchr(text, '\n')) {
        g_string_append(line, text);
    } else if (json_is_object(value) || json_is_array(value)) {
        g_string_append_c(line, json_is_object(value) ? '{' : '[');
        JSON_EACH (element, value)
            append_value(g_string_append(line, element_i ? ", " : ""), element);
        json_object_foreach ((json_t *)value, key, item) {
            g_string_append_printf(line, "%s%s: ", separator, key);
            append_value(line, item);
            separator = ", ";
        }
        g_string_append_c(line, json_is_object(value) ? '}' : ']');
    } else {
        g_autofree char *json = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        g_string_append(line, json);
    }
}

static void write_value(const char *before, const json_t *value)
{
    g_autoptr(GString) line = g_string_new(before);
    append_value(line, value);
    say(stdout, "%s", line->str);
}

static void write_expect(const json_t *result)
{
    const json_t *host = json_array_get(json_at(result, "hosts"), 0);
    const char *group;
    json_t *value;
    if (!json_at(host, "expect")) {
        write_findings(result);
        return;
    }
    say(stdout, "# As %s is now. Delete what may vary, and put the rest in its profile.",
        shown(host, "name"));
    say(stdout, "expect:");
    json_object_foreach (json_at(host, "expect"), group, value) {
        g_autofree char *before = g_strdup_printf("  %s: ", group);
        if (!json_is_array(value)) {
            write_value(before, value);
            continue;
        }
        say(stdout, "  %s:", group);
        JSON_EACH (item, value)
            write_value("    - ", item);
    }
}

static bool is_one_host(const Cli *cli, G_GNUC_UNUSED const Launch *launch, GError **error)
{
    return cli->hosts->len == 1 || fail(error, ERR_INPUT, "name one host, which is known to be good");
}

static int profile(Cli *cli, GError **error)
{
    g_autofree char *from = NULL;
    const GOptionEntry options[] = {{"from", 0, 0, G_OPTION_ARG_FILENAME, &from,
                                     "Read the snapshot in DIR/HOST, and not the host", "DIR"},
                                    {0}};
    if (!cli_parse(cli, options, error))
        return EXIT_NOT_STARTED;
    cli->ledger_is_optional = true;
    return launch(cli,
                  &(Launch){.job = {.dry = true, .judge_from = from},
                            .needs = from ? 0 : NEED_SSH,
                            .steps = STEPS(&learn_step),
                            .check = is_one_host,
                            .writer = write_expect,
                            .own_work_only = true},
                  error);
}

const Command profile_command = {
    "profile",
    "HOST",
    "Print an `expect` block that describes a known-good host.\nIt probes over SSH, and changes nothing.",
    "rackwake profile gpu001",
    0,
    profile};
