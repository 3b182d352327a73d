/* Takes a host out of the pool until `pool resume`. It needs no contact with the host. */
#include "provision/steps.h"

static Outcome drain(Task *task)
{
    g_autofree char *text = g_strconcat("drained for: ", task->job->drain, NULL);
    if (!same(task->record->drain, task->job->drain))
        task_add_event(task, "drain", text);
    set_text(&task->record->drain, task->job->drain);
    task_leave_pool(task);
    return OUTCOME_DONE;
}

const Step drain_step = {"drain", drain, false, NULL};
