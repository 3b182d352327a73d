#include "provision/services/sitewide.h"

#include "provision/access/connection.h"
#include "provision/engine/commit.h"

typedef struct {
    Service service;
    Run *run;
    GHashTable *seen; /* the hosts whose BMCs have answered in this run */
} Twins;

static void stop_twin(Task *task, G_GNUC_UNUSED void *data)
{
    run_write(task->run);
    ledger_find_twins(task->run->ledger, task->record, task->found);
    if (task->found->len)
        task_leave_pool(task);
    commit_stop(task);
}

static void find_twins(Service *service, Task *task)
{
    Twins *twins = (Twins *)service;
    if (task->dry || !connection_has_answered(task))
        return;
    g_hash_table_add(twins->seen, (Host *)task->host);
    run_write(twins->run);
    ledger_find_twins(twins->run->ledger, task->record, task->found);
    FOR_EACH (const Finding, finding, task->found) {
        const Host *other = site_find_host(task->site, finding->subject);
        if (g_hash_table_contains(twins->seen, other))
            run_revisit(twins->run, other, stop_twin, NULL);
    }
}

static void clear_twins(Service *service)
{
    g_hash_table_unref(((Twins *)service)->seen);
}

Service *twins_new(Run *run)
{
    Twins twins = {{.vet = find_twins, .clear = clear_twins}, run, g_hash_table_new(NULL, NULL)};
    return g_memdup2(&twins, sizeof twins);
}

typedef struct {
    Service service;
    Run *run;
    bool has_looked;
} Lapses;

void revisit_as_loaded(G_GNUC_UNUSED Task *task, G_GNUC_UNUSED void *data)
{
}

/* A record is loaded with the waivers as they are now, so storing it is all that is left to do. */
static void store_lapses(Service *service, bool is_last)
{
    Lapses *lapses = (Lapses *)service;
    if (!is_last || lapses->has_looked)
        return;
    lapses->has_looked = true;
    g_autoptr(GPtrArray) hosts = ledger_with_ended_waiver(lapses->run->ledger);
    FOR_EACH (const Host, host, hosts)
        run_revisit(lapses->run, host, revisit_as_loaded, NULL);
}

Service *lapses_new(Run *run)
{
    return g_memdup2(&(Lapses){.service = {.tick = store_lapses}, .run = run}, sizeof(Lapses));
}
