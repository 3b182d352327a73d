#include "provision/steps/rotation/rotation.h"

#include "provision/access/passwords.h"

static bool *due_of(const Task *task)
{
    static const StateKind kind = {.size = sizeof(bool)};
    return task_state(task, &kind);
}

void rotation_set_due(Task *task, bool is_due)
{
    *due_of(task) = is_due;
}

bool rotation_is_due(const Task *task)
{
    return *due_of(task) && !task->dry;
}

void rotation_report(Task *task, const char *change)
{
    json_append_to(task->report, "changes", change);
    task_note(task, "%s", change);
}

Outcome rotation_finish(Task *task, Code closes)
{
    record_close_findings(task->record, closes);
    json_ensure(task->report, "changes", json_array());
    json_object_set_new(task->report, "rotated", json_true());
    return OUTCOME_DONE;
}

static bool is_about_identity(const Finding *finding)
{
    return finding_of_check(finding, "identity") || finding_is(finding, CODE_SSH_KEY_CHANGED) ||
           finding_is(finding, CODE_SSH_WRONG_MACHINE);
}

Outcome rotation_end(Task *task, Outcome outcome, Code warning)
{
    if (outcome != OUTCOME_STOP || task->found->len == 0)
        return outcome;
    const Finding *cause = task->found->pdata[0];
    if (is_about_identity(cause))
        return outcome;
    g_autoptr(GString) why = g_string_new(cause->message);
    passwords_scrub(task->host, why);
    if (!finding_is(cause, warning))
        g_string_append_printf(why, " (%s)", cause->code);
    task_drop_findings(task);
    return task_stop(task, warning, NULL, "%s", why->str);
}
