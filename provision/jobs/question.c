#include "provision/jobs/question.h"

#include "base/workers.h"
#include "provision/engine/connection.h"
#include "provision/engine/scheduler.h"
#include "redfish/system.h"

/* A BMC with two passwords may need a second try. */
static json_t *read_system(Task *task)
{
    for (int tries = 0; tries < 2; tries++) {
        g_autoptr(GError) error = NULL;
        bool had_tried_both = task->login.tried_both;
        Bmc *bmc = task->job->replaced ? connection_bmc_unpinned(task) : connection_bmc(task);
        if (connection_check_service_root(task))
            return NULL;
        json_t *system = system_read(bmc, &error);
        if (system || error->code != ERR_LOGIN)
            return system;
        connection_bmc_failed(task, error); /* it counts the refusal, so that the run does not repeat it */
        if (task->login.tried_both == had_tried_both)
            return NULL;
        connection_hang_up(task);
    }
    return NULL;
}

static void look(void *data, G_GNUC_UNUSED void *unused)
{
    Task *task = data;
    if (!task->needs_bmc || !task->host->bmc.address)
        return;
    task_begin_step(task);
    g_autoptr(json_t) system = read_system(task);
    g_autoptr(Hardware) seen = hardware_new();
    if (system)
        facts_read_identity(system, seen);
    set_text(&task->shown_as, hardware_label(seen));
    task->shown_on = same(seen->power, "on");
    g_ptr_array_set_size(task->found, 0);
    task->bmc_failing_since = 0;
    task->service_root_checked = false;
    connection_hang_up(task);
}

void question_look(const GPtrArray *tasks)
{
    if (tasks->len)
        workers_run(look, tasks, scheduler_worker_limit(((Task *)tasks->pdata[0])->job->site));
}
