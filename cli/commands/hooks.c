#include "provision/services/hooks.h"
#include "cli/writers/output.h"
#include "pool/ledger/outbox.h"
#include "provision/views/repairs.h"

static void write_hooks(const json_t *result)
{
    JSON_EACH (hook, json_at(result, "hooks"))
        say(stdout, "%s: %" G_GINT64_FORMAT " waiting%s%s", shown(hook, "name"), json_int(hook, "waiting"),
            json_text(hook, "error") ? "; " : "", json_text(hook, "error") ? shown(hook, "error") : "");
    if (json_array_size(json_at(result, "hooks")) == 0)
        say(stdout, "No message waits.");
}

static bool send_all(const Cli *cli, GError **error)
{
    if (!repairs_update(cli->site, cli->ledger, error))
        return false;
    g_autoptr(GPtrArray) alarms = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Hooks) sender = hooks_start(cli->site, cli->ledger);
    hooks_finish(sender, false, alarms);
    return true;
}

static char *need_message(const Cli *cli, const char *name, GError **error)
{
    char *message = outbox_sample(cli->ledger, name);
    if (!message && ledger_check(cli->ledger, error))
        g_set_error(error, RW_ERROR, ERR_INPUT, "no message waits for a hook called '%s'", name);
    return message;
}

static bool drop(const Cli *cli, const char *name, GError **error)
{
    g_autofree char *message = need_message(cli, name, error);
    return message && outbox_drop(cli->ledger, name, error);
}

/* Prints the very line that the hook gets, which is JSON in plain ASCII. */
static int show(Cli *cli, const char *name, GError **error)
{
    g_autofree char *message = cli_open(cli, false, error) ? need_message(cli, name, error) : NULL;
    if (!message)
        return EXIT_NOT_STARTED;
    say(stdout, "%s", message);
    return EXIT_FINE;
}

static int hooks(Cli *cli, GError **error)
{
    if (!cli_parse(cli, NULL, error))
        return EXIT_NOT_STARTED;
    g_auto(GStrv) words = cli->arguments; /* they name no host */
    cli->arguments = g_new0(char *, 1);
    cli->needs_ledger = true;
    guint count = g_strv_length(words);
    if (count == 2 && same(*words, "show"))
        return show(cli, words[1], error);
    bool sends = count == 1 && same(*words, "send"), drops = count == 2 && same(*words, "drop");
    if (!sends && !drops && count > same(*words, "list")) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "usage: rackwake hooks [list|send|show NAME|drop NAME]");
        return EXIT_NOT_STARTED;
    }
    if (!cli_open(cli, sends || drops, error) || (sends && !send_all(cli, error)) ||
        (drops && !drop(cli, words[1], error)))
        return EXIT_NOT_STARTED;
    g_autoptr(json_t) result = json_pack("{so}", "hooks", outbox_summary(cli->ledger));
    if (!ledger_check(cli->ledger, error))
        return EXIT_NOT_STARTED;
    output(cli, result, write_hooks);
    return json_array_size(json_at(result, "hooks")) ? EXIT_NOT_FINE : EXIT_FINE;
}

const Command hooks_command = {
    "hooks",
    "[list|send|show NAME|drop NAME]",
    "Show the messages that wait for the site's hooks.\n`send` tries them now, "
    "`show` prints one for running a hook by hand, and `drop` discards one hook's.",
    "rackwake hooks send",
    0,
    hooks};
