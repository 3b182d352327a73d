/* Finds a drain that only the installer knows of, and chooses the drains that a resume ends. */
#include "pool/ledger/sharing.h"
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

static void clear_chosen(void *chosen)
{
    json_decref(*(json_t **)chosen);
}

static json_t **chosen_drains(const Task *task)
{
    static const StateKind kind = {.size = sizeof(json_t *), .clear = clear_chosen};
    return task_state(task, &kind);
}

void drain_end_chosen(Task *task)
{
    task_end_drains(task, *chosen_drains(task));
}

/* A host that stays drained is not validated, since it may be off or open for the other drain. Whoever ends
 * the last one validates it. */
static Outcome choose_drains(Task *task, G_GNUC_UNUSED void *state)
{
    const Options *options = task->options;
    const json_t *drains = task->record->drains;
    json_t **chosen = chosen_drains(task);
    json_decref(*chosen);
    *chosen = drain_list_choose(drains, sharing_actor(), options->drain_owners, options->drain_reason);
    if (json_array_size(*chosen) == json_array_size(drains))
        return OUTCOME_DONE;
    drain_end_chosen(task);
    return task_spare(task, CODE_HOST_STILL_DRAINED, NULL, "it has a drain that this resume does not end");
}

const Step choose_drains_step = {.name = "drain", .run = choose_drains};
const Step recall_drain_step = {
    .name = "drain",
    .applies = may_be_drained_elsewhere,
    .run = recall_drain,
    .call_counter = INSTALLER_CALLS,
};
const Step leave_drained_step = {.name = "drain", .applies = is_newly_drained, .run = leave_alone};
