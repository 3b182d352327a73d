#include "provision/maas/erasing.h"

bool erasing_is_on(const json_t *setting)
{
    return !json_is_false(setting) && !json_is_null(setting);
}

bool erasing_needs_release(const json_t *machine)
{
    switch (machine_status(machine)) {
    case STATUS_NEW:
    case STATUS_READY:
    case STATUS_COMMISSIONING:
    case STATUS_FAILED_COMMISSIONING:
    case STATUS_TESTING:
    case STATUS_RELEASING:
    case STATUS_ERASING:
        return false;
    default:
        return true;
    }
}

bool erasing_has_consent(const Task *task)
{
    const Operation *operation = task->record->operation;
    /* A reprovision's own answer replaces the stored one when it claims the host. */
    if (task->options->reprovision && !install_progress(task)->claimed)
        return task->options->erase_data;
    return operation_has_consent(operation) && operation->consent.data;
}

Outcome erasing_allows_release(Task *task, bool *allowed)
{
    *allowed = erasing_has_consent(task);
    if (*allowed)
        return OUTCOME_DONE;
    g_autoptr(json_t) setting = NULL;
    Outcome outcome =
        machine_call(task, "GET", "maas/?op=get_config", WORDS("name", ERASING_SETTING), &setting);
    *allowed = !outcome && !erasing_is_on(setting);
    return outcome;
}

Outcome erasing_check(Task *task, const json_t *machine)
{
    bool allowed;
    Outcome outcome = erasing_allows_release(task, &allowed);
    if (outcome || allowed)
        return outcome;
    return task_stop(task, CODE_MAAS_ERASE_ALL, "MAAS",
                     "it is %s, and releasing it would make MAAS erase all of its disks",
                     json_text(machine, "status_name"));
}
