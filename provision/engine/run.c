#include "provision/engine/run.h"

#include <sys/resource.h>

#define SPARE_DESCRIPTORS 32
#define DESCRIPTORS_PER_CLIENT 5 /* a curl handle holds three */

static guint count_workers(const Site *site, guint other_clients)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, 1 << 20);
    setrlimit(RLIMIT_NOFILE, &limit);
    gint64 clients = ((gint64)limit.rlim_cur - SPARE_DESCRIPTORS) / DESCRIPTORS_PER_CLIENT;
    return CLAMP(clients - other_clients, 1, site->limits.connections);
}

static void free_service(void *service)
{
    if (((Service *)service)->clear)
        ((Service *)service)->clear(service);
    g_free(service);
}

Run *run_new(const Run *settings, guint other_clients)
{
    Run run = {
        .site = settings->site,
        .ledger = settings->ledger,
        .options = settings->options,
        .shared = settings->shared,
        .dry = settings->dry,
        .max_workers = count_workers(settings->site, other_clients),
        .tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
        .alarms = g_ptr_array_new_with_free_func(g_free),
        .by_host = g_hash_table_new(NULL, NULL),
        .services = g_ptr_array_new_with_free_func(free_service),
        .counters = g_ptr_array_new_with_free_func((GDestroyNotify)counter_free),
        .wakeups = g_async_queue_new(),
        .revisits = g_array_new(FALSE, FALSE, sizeof(RevisitRequest)),
    };
    return g_memdup2(&run, sizeof run);
}

/* The services go first, since their threads may still wake tasks. */
void run_free(Run *run)
{
    if (!run)
        return;
    g_ptr_array_unref(run->services);
    g_ptr_array_unref(run->tasks);
    g_ptr_array_unref(run->alarms);
    g_hash_table_unref(run->by_host);
    g_ptr_array_unref(run->counters);
    g_async_queue_unref(run->wakeups);
    g_queue_clear(&run->ended_holds);
    g_array_unref(run->revisits);
    g_free(run);
}

Task *run_add_task(Run *run, const Host *host)
{
    Task *task = task_new(run, host);
    g_ptr_array_add(run->tasks, task);
    g_hash_table_insert(run->by_host, (Host *)host, task);
    return task;
}

Task *run_find_task(const Run *run, const Host *host)
{
    return g_hash_table_lookup(run->by_host, host);
}

void run_add_service(Run *run, Service *service)
{
    g_ptr_array_add(run->services, service);
}

void run_add_counter(Run *run, const CounterRule *rule)
{
    g_ptr_array_add(run->counters, counter_new(rule));
}

Counter *run_counter(const Run *run, const char *name)
{
    FOR_EACH (Counter, counter, name ? run->counters : NULL)
        if (same(counter_rule(counter)->name, name))
            return counter;
    return NULL;
}

void run_alarm(Run *run, char *text)
{
    if (g_ptr_array_find_with_equal_func(run->alarms, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(run->alarms, text);
}

void run_wake(Run *run, Task *task)
{
    g_async_queue_push(run->wakeups, task);
}

void run_end_hold(Run *run, Task *task)
{
    g_queue_push_tail(&run->ended_holds, task);
}

void run_revisit(Run *run, const Host *host, Revisit visit, void *data)
{
    Task *task = run_find_task(run, host);
    if (!task) {
        task = run_add_task(run, host);
        task->left_out = true;
    }
    g_array_append_vals(run->revisits, &(RevisitRequest){task, visit, data}, 1);
}

void run_write(Run *run)
{
    if (!run->is_writing)
        ledger_begin(run->ledger);
    run->is_writing = true;
}

bool run_commit(Run *run)
{
    bool stored = run->is_writing ? ledger_commit(run->ledger, NULL) : ledger_check(run->ledger, NULL);
    run->is_writing = false;
    if (!stored) {
        g_atomic_int_set(&run->ledger_failed, true);
        g_atomic_int_set(&run->cancelled, true);
    }
    return stored;
}

void run_leave_busy(Task *task, WhenBusy when_busy)
{
    task->giving_up = task->is_settled = true;
    if (when_busy == BUSY_SKIP) {
        task->left_out = true;
        return;
    }
    int holder = ledger_holder(task->run->ledger, task->host->name);
    Finding *finding = findings_add(task->report_findings, CODE_HOST_BUSY, NULL,
                                    "another run holds it (process %d)", holder);
    if (holder <= 0)
        set_text(&finding->message, holder ? "another run holds it" : "another run has just had it");
}

void run_expect(Run *run, Task *task)
{
    FOR_EACH (Service, service, run->services)
        if (service->expect)
            service->expect(service, task);
}

void run_finish(Run *run)
{
    FOR_EACH (Service, service, run->services)
        if (service->finish)
            service->finish(service);
}
