#include "validate/checks/custom.h"

#include "base/text.h"

void own_check_append(GString *script, const OwnCheck *check)
{
    g_autofree char *quoted = g_shell_quote(check->script);
    g_string_append_printf(script, "section " OWN_CHECK_PREFIX "%s.txt own_check %.0f %s\n", check->name,
                           check->timeout, quoted);
}

/* A plugin's first line is its message, up to the figures after "|". */
static char *message_of(const OwnCheck *check, const Snapshot *snapshot, const char *output, int status)
{
    g_autofree char *name = g_strdup_printf(OWN_CHECK_PREFIX "%s.txt", check->name);
    const char *start = output + strspn(output, " \t\r\n");
    g_autofree char *first = g_strstrip(g_strndup(start, MIN(strcspn(start, "|\n"), 400)));
    g_autofree char *said = *first ? g_steal_pointer(&first) : text_tail(snapshot_errors(snapshot, name), 2);
    if (status == -1 || status == 124)
        return g_strdup_printf("did not end within %.0f s", check->timeout);
    return *said && status <= 2 ? g_steal_pointer(&said)
                                : g_strdup_printf("exited with %d%s%s", status, *said ? ": " : "", said);
}

void own_check_judge(const OwnCheck *check, const Snapshot *snapshot, GPtrArray *findings)
{
    g_autofree char *name = g_strdup_printf(OWN_CHECK_PREFIX "%s.txt", check->name);
    int status;
    const char *output = snapshot_output(snapshot, name, &status);
    bool judged = output && snapshot_has_statuses(snapshot);
    if (judged && status == 0)
        return;
    g_autofree char *message = judged ? message_of(check, snapshot, output, status)
                                      : g_strdup("the snapshot has no exit status of it");
    Code kind = CODE_CUSTOM_UNKNOWN;
    if (judged && status == 1)
        kind = CODE_CUSTOM_WARNING;
    else if (judged && status == 2)
        kind = CODE_CUSTOM_FAILED;
    Finding *finding = findings_add(findings, kind, check->name, "%s", message);
    g_autofree char *code = g_strconcat(check->name, strchr(finding->code, '.'), NULL);
    set_text(&finding->code, code);
    if (check->remedy && kind != CODE_CUSTOM_UNKNOWN)
        set_text(&finding->remedy, check->remedy);
}
