/* Finds a drain that only the installer knows of. */
#include "provision/steps/steps.h"

static bool may_be_drained_elsewhere(const Task *task)
{
    const Installer *installer = task->shared->installer;
    return installer && installer->recall_drain && !task->record->drain;
}

static Outcome recall_drain(Task *task, G_GNUC_UNUSED void *state)
{
    return task->shared->installer->recall_drain(task);
}

static bool *was_drained(const Task *task)
{
    static const StateKind kind = {.size = sizeof(bool)};
    return task_state(task, &kind);
}

void drain_remember(Task *task)
{
    *was_drained(task) = task->record->drain;
}

static bool is_newly_drained(const Task *task)
{
    return task->record->drain && !*was_drained(task);
}

/* The operator chose the host without knowing of this drain, so it is left alone even if it was named. */
static Outcome leave_alone(Task *task, G_GNUC_UNUSED void *state)
{
    return task_spare(task, CODE_HOST_DRAINED, NULL,
                      "its machine is drained, which the ledger did not show at first");
}

const Step recall_drain_step = {
    .name = "drain",
    .applies = may_be_drained_elsewhere,
    .run = recall_drain,
    .call_counter = INSTALLER_CALLS,
};
const Step leave_drained_step = {.name = "drain", .applies = is_newly_drained, .run = leave_alone};
