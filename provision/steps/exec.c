/* The step never waits and never stops, so the command is run at most once, and no finding comes of it. */
#include "provision/steps/exec.h"

#include "base/text.h"
#include "provision/access/connection.h"

/* JSON holds only UTF-8. Replacing every other byte by the same character would make different outputs equal.
 */
static json_t *json_from_output(const GString *output)
{
    g_autoptr(GString) text = g_string_sized_new(output->len);
    const char *at = output->str, *end = at + output->len, *bad;
    for (; !g_utf8_validate_len(at, end - at, &bad); at = bad + 1) {
        g_string_append_len(text, at, bad - at);
        g_string_append_printf(text, "\\x%02x", (guchar)*bad);
    }
    g_string_append_len(text, at, end - at);
    return json_string(text->str);
}

/* Nothing is sent to a server whose key is not the one on record, not even the user's name. */
static Ssh *log_in(Task *task, GError **error)
{
    if (!task->record->ssh_key)
        return fail_null(error, ERR_INPUT,
                         "the ledger has no host key for it; `rackwake up` or `adopt` records one");
    g_autoptr(Ssh) ssh = connection_ssh(task, task->site->ssh.port, error);
    if (ssh && connection_check_key(task, ssh)) {
        const Finding *changed = findings_find(task->found, CODE_SSH_KEY_CHANGED);
        g_set_error(error, RW_ERROR, ERR_KEY_CHANGED, "%s; if that is expected, `rackwake trust` accepts it",
                    changed->message);
        task_drop_findings(task);
        return NULL;
    }
    return ssh && connection_login(task, ssh, error) ? g_steal_pointer(&ssh) : NULL;
}

/* The host's address is left out, so that hosts with the same trouble are listed together. After a login, the
 * command may have started although no answer came. */
static char *explain_failure(const Task *task, const GError *error, bool has_logged_in)
{
    GString *text = g_string_new(has_logged_in ? "" : "not run: ");
    g_autofree char *place = g_strconcat(" at ", task->host->address, " port ", NULL);
    g_string_replace(g_string_append(text, error->message), place, " at port ", 1);
    return g_string_free(text, FALSE);
}

/* NULL for a command that ran to its end. */
static char *explain_end(const Task *task, const SshResult *result)
{
    if (result->timed_out) {
        g_autofree char *limit = text_from_seconds(task->options->command->timeout);
        return g_strdup_printf("timed out after %s", limit);
    }
    if (result->signal)
        return g_strdup_printf("ended by the signal %.20s", result->signal);
    if (result->status >= 0)
        return NULL;
    return g_strdup(task_is_cancelled(task) ? "interrupted"
                                            : "the connection broke before the command had ended");
}

static Outcome run_command(Task *task, G_GNUC_UNUSED void *state)
{
    const RemoteCommand *command = task->options->command;
    g_autoptr(GError) error = NULL;
    g_autoptr(Ssh) ssh = log_in(task, &error);
    g_autoptr(SshResult) result =
        ssh ? ssh_run_bounded(ssh, command->line, command->timeout, command->max_bytes, &error) : NULL;
    if (!result) {
        json_give(task->report, "error", explain_failure(task, error, ssh));
        return OUTCOME_DONE;
    }
    json_object_update_new(task->report,
                           json_pack("{so* so so so*}", "status",
                                     result->status >= 0 ? json_integer(result->status) : NULL, "stdout",
                                     json_from_output(result->out), "stderr", json_from_output(result->err),
                                     "truncated", result->truncated ? json_true() : NULL));
    json_give(task->report, "error", explain_end(task, result));
    return OUTCOME_DONE;
}

const Step exec_step = {.name = "exec", .run = run_command};
