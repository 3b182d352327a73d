#include "provision/services/scheduler_alarm.h"

#include "base/range.h"
#include "provision/options.h"

typedef struct {
    Service service;
    Run *run;
} SchedulerAlarm;

static void finish(Service *service)
{
    Run *run = ((SchedulerAlarm *)service)->run;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *first_error = NULL;
    FOR_EACH (const Task, task, run->tasks) {
        const char *error = json_text(task->report, "scheduler_error");
        if (error)
            g_ptr_array_add(names, (char *)task->host->name);
        if (!first_error)
            first_error = error;
    }
    if (!first_error)
        return;
    g_autofree char *range = range_compress(names);
    run_alarm(run,
              g_strdup_printf("The pool may differ from what %s has for %s: %s. The next run tries again.",
                              scheduler_name(run->shared->scheduler), range, first_error));
}

Service *scheduler_alarm_new(Run *run)
{
    return g_memdup2(&(SchedulerAlarm){{.finish = finish}, run}, sizeof(SchedulerAlarm));
}
