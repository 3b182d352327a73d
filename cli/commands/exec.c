#include "provision/steps/exec.h"
#include "base/text.h"
#include "cli/launch.h"
#include "cli/writers/folded.h"

#define USUAL_TIMEOUT "10m"
#define USUAL_MAX_OUTPUT "1MiB"

/* Takes the words after the first `--` out of the arguments, so that none can pass for an option or a host.
 */
static char **take_command(Cli *cli)
{
    char **dashes = cli->arguments;
    while (*dashes && !same(*dashes, "--"))
        dashes++;
    char **words = g_strdupv(*dashes ? dashes + 1 : dashes);
    for (char **word = dashes; *word; word++)
        g_clear_pointer(word, g_free);
    return words;
}

/* One word is a line for the host's shell. Several are a program and its arguments, each of which arrives as
 * it is. */
static char *command_line(char **words)
{
    if (!words[0] || !words[1])
        return g_strdup(words[0] ? words[0] : "");
    GString *line = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
    }
    return g_string_free(line, FALSE);
}

static bool read_limits(RemoteCommand *command, const char *timeout, const char *max_output, GError **error)
{
    if (!text_parse_seconds(timeout, &command->timeout) || command->timeout <= 0)
        return fail(error, ERR_INPUT, "--timeout takes a time such as 90s or 5m; not '%s'", timeout);
    if (!text_parse_bytes(max_output, &command->max_bytes) || command->max_bytes < 1 ||
        command->max_bytes > SSH_MAX_OUTPUT)
        return fail(error, ERR_INPUT, "--max-output takes a size such as 64KiB, up to %dMiB; not '%s'",
                    SSH_MAX_OUTPUT >> 20, max_output);
    return true;
}

/* What the ledger says of a host has no bearing on this result. */
static json_t *keep_outcomes(const json_t *report, bool *is_fine)
{
    json_t *hosts = json_array();
    *is_fine = true;
    JSON_EACH (whole, json_at(report, "hosts")) {
        json_t *host = json_object();
        for (const char *const *key = WORDS("name", "status", "stdout", "stderr", "truncated", "error"); *key;
             key++)
            json_object_set(host, *key, json_at(whole, *key));
        if (!json_at(host, "status") && !json_at(host, "error"))
            json_put(host, "error", "not run: interrupted");
        *is_fine &= !json_int(host, "status") && !json_at(host, "error") && !json_at(host, "truncated");
        json_array_append_new(hosts, host);
    }
    return json_pack("{so}", "hosts", hosts);
}

static int run_everywhere(Cli *cli, const RemoteCommand *command, GError **error)
{
    cli->ignores_plan = cli->needs_ledger = true;
    int status;
    g_autoptr(json_t) report =
        launch_quietly(cli, &(Launch){.job = job_exec, .options.command = command}, &status, error);
    if (!report)
        return status;
    bool is_fine;
    g_autoptr(json_t) result = keep_outcomes(report, &is_fine);
    output(cli, result, write_folded);
    return is_fine ? EXIT_FINE : EXIT_NOT_FINE;
}

static int exec(Cli *cli, GError **error)
{
    g_autofree char *timeout = NULL, *max_output = NULL;
    const GOptionEntry options[] = {
        {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout,
         "End the command after this long (default: " USUAL_TIMEOUT ")", "TIME"},
        {"max-output", 0, 0, G_OPTION_ARG_FILENAME, &max_output,
         "Keep this much of each host's stdout, and of its stderr (default: " USUAL_MAX_OUTPUT ")", "SIZE"},
        {0}};
    g_auto(GStrv) words = take_command(cli);
    g_autofree char *line = command_line(words);
    RemoteCommand command = {.line = line};
    if (!cli_parse(cli, options, error) || !read_limits(&command, timeout ? timeout : USUAL_TIMEOUT,
                                                        max_output ? max_output : USUAL_MAX_OUTPUT, error))
        return EXIT_NOT_STARTED;
    if (!*line) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "usage: rackwake exec HOSTS -- COMMAND");
        return EXIT_NOT_STARTED;
    }
    return run_everywhere(cli, &command, error);
}

const Command exec_command = {
    "exec",
    "HOSTS -- COMMAND",
    "Run a command on hosts over SSH, and print equal output once.\n"
    "One word is a line for the hosts' shell; several are a program and its arguments.\n"
    "It trusts only the host keys in the ledger, and changes nothing there.",
    "rackwake exec --all --in usable -- 'nvidia-smi -L | wc -l'",
    TAKES_HOSTS,
    exec};
