#include "provision/jobs/lapses.h"

#include "provision/maas/maas.h"

char *lapses_store(Job *job, Ledger *ledger)
{
    g_autoptr(GPtrArray) hosts = ledger_with_ended_waiver(ledger);
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    if (hosts->len == 0)
        return NULL;
    /* The run's own job would have these hosts installed, or their parts accepted. */
    Job plain = {.site = job->site,
                 .ledger_path = job->ledger_path,
                 .wakeups = job->wakeups,
                 .processors = job->processors};
    ledger_begin(ledger);
    FOR_EACH (const Host, host, hosts) {
        if (!ledger_lock(ledger, host->name))
            continue;
        Task *task = task_new(&plain, host, ledger_load(ledger, host->name));
        ledger_save(ledger, task->record);
        g_ptr_array_add(tasks, task);
    }
    if (!ledger_commit(ledger, NULL) || job->site->installer != INSTALLER_MAAS ||
        g_atomic_int_get(&job->cancelled))
        return NULL;
    char *alarm = mirror_after_run(&plain, ledger, tasks);
    g_ptr_array_set_size(tasks, 0);
    if (plain.installer)
        plain.installer->free(plain.installer);
    return alarm;
}
