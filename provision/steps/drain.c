/* Drains: making one, and finding one that only the installer knows of. Neither needs the host. */
#include "provision/install/consent.h"
#include "provision/steps/steps.h"

static Outcome drain(Task *task)
{
    task_drain(task, task->job->drain);
    return OUTCOME_DONE;
}

/* The operator chose the host without knowing of such a drain, so it is left alone even if it was named. */
static Outcome recall_drain(Task *task)
{
    const Installer *installer = task->job->installer;
    Outcome outcome = installer && installer->recall_drain ? installer->recall_drain(task) : OUTCOME_DONE;
    if (outcome || !task->record->drain || task->was_drained)
        return outcome;
    return task_spare(task, CODE_HOST_DRAINED, NULL, "its machine is drained, which the ledger did not show");
}

const Step drain_step = {"drain", drain, false, NULL};
const Step recall_drain_step = {"drain", recall_drain, false, NULL};
