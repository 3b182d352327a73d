#include "provision/jobs/cluster/storage_hosts.h"

#include "base/clock.h"
#include "base/template.h"
#include "base/text.h"

#include <math.h>

#define MOST_SILENCES 2
#define TRIAL_SECONDS 1
#define GUESSED_CALL_SECONDS 2.0

static double ssh_timeout(const Storage *storage)
{
    return group_site(storage->group)->timeouts.ssh;
}

/* How long a call may wait on the host. */
static int wait_seconds(const Storage *storage)
{
    return (int)ceil(MIN(ssh_timeout(storage), group_site(storage->group)->timeouts.probe) / 3);
}

/* It outlasts a round of calls that a silent host holds up. */
static int lease_seconds(const Storage *storage)
{
    return (int)ceil(3 * (ssh_timeout(storage) + storage->sweep));
}

/* Begins every script, and defines `storage`. Anybody can make a directory in /tmp, so its owner is checked.
 */
static GString *script_new(const Storage *storage, const StorageHost *host)
{
    g_autofree char *name = g_shell_quote(host->host->name);
    GString *script = g_string_new(NULL);
    g_string_printf(script,
                    "kept=${TMPDIR:-/tmp}/%s-%s\n"
                    "is_ours() { [ -O \"$kept\" ] && [ ! -L \"$kept\" ]; }\n"
                    "storage() { is_ours && sh \"$kept/script\" \"$@\"; }\n",
                    storage->name, name);
    return script;
}

static void add_opening(GString *script, const Storage *storage, const StorageHost *host)
{
    g_autofree char *source = template_source(NULL, "storage.sh", NULL),
                    *directory = g_shell_quote(storage->directory), *name = g_shell_quote(host->host->name),
                    *whole =
                        g_strdup_printf("directory=%s name=%s jobs=%d seed=%d\n%s", directory, name,
                                        storage->options->jobs, g_random_int_range(1, G_MAXINT32), source),
                    *quoted = g_shell_quote(whole);
    g_string_append_printf(
        script,
        "is_ours || { mkdir -m 700 \"$kept\" && printf %%s %s >\"$kept/script\"; } || exit\n"
        "storage open %d\n",
        quoted, lease_seconds(storage));
}

static void host_free(void *data)
{
    StorageHost *host = data;
    g_ptr_array_unref(host->findings);
    g_free(host);
}

void storage_begin(Storage *storage, Group *group)
{
    const char *path = storage->options->path;
    storage->group = group;
    storage->name = g_strdup_printf("rackwake-test-%08x%04x", g_random_int(), g_random_int() & 0xffff);
    storage->directory = g_build_filename(path, storage->name, NULL);
    storage->hosts = g_ptr_array_new_with_free_func(host_free);
    storage->sweep = GUESSED_CALL_SECONDS * group_hosts(group)->len / storage->connections;
    FOR_EACH (const Host, planned, group_hosts(group)) {
        StorageHost *host = g_new(StorageHost, 1);
        *host = (StorageHost){.host = planned, .is_in = true, .findings = findings_new()};
        g_ptr_array_add(storage->hosts, host);
        g_autoptr(GString) script = script_new(storage, host);
        g_string_append_printf(script, "section closed.txt storage close %d\n", wait_seconds(storage));
        group_set_cleanup(group, planned, script->str, true);
    }
}

void storage_clear(Storage *storage)
{
    g_clear_pointer(&storage->hosts, g_ptr_array_unref);
    g_clear_pointer(&storage->name, g_free);
    g_clear_pointer(&storage->directory, g_free);
}

GPtrArray *storage_hosts_in(const Storage *storage)
{
    GPtrArray *hosts = g_ptr_array_new();
    FOR_EACH (StorageHost, host, storage->hosts)
        if (host->is_in)
            g_ptr_array_add(hosts, host);
    return hosts;
}

static void job_free(void *data)
{
    StorageJob *job = data;
    g_free(job->command);
    storage_answer_clear(&job->answer);
    g_free(job);
}

GPtrArray *storage_jobs_new(void)
{
    return g_ptr_array_new_with_free_func(job_free);
}

StorageJob *storage_jobs_add(GPtrArray *jobs, StorageHost *host, double seconds, const char *format, ...)
{
    StorageJob *job = g_new(StorageJob, 1);
    va_list args;
    va_start(args, format);
    *job = (StorageJob){.host = host, .command = g_strdup_vprintf(format, args), .seconds = seconds};
    va_end(args);
    g_ptr_array_add(jobs, job);
    return job;
}

StorageJob *storage_jobs_add_trial(GPtrArray *jobs, StorageHost *host)
{
    return storage_jobs_add(jobs, host, 2 * TRIAL_SECONDS, "trial %d", TRIAL_SECONDS);
}

StorageJob *storage_jobs_add_checkpoint(const Storage *storage, GPtrArray *jobs, StorageHost *host,
                                        double uptime, double lead)
{
    const StorageOptions *options = storage->options;
    char at[G_ASCII_DTOSTR_BUF_SIZE];
    return storage_jobs_add(jobs, host, lead + options->duration, "checkpoint %s %" G_GINT64_FORMAT " %.0f",
                            g_ascii_formatd(at, sizeof at, "%.2f", uptime),
                            options->mebibytes / options->jobs, options->duration);
}

bool storage_stop(Storage *storage, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    group_alarm(storage->group, "%s", text);
    storage->is_stopped = true;
    return false;
}

static Code code_of(StorageOutcome outcome)
{
    switch (outcome) {
    case STORAGE_HUNG:
        return CODE_TEST_STORAGE_HUNG;
    case STORAGE_MISSING:
        return CODE_TEST_STORAGE_MISSING;
    case STORAGE_FULL:
    case STORAGE_IO_ERROR:
        return CODE_TEST_STORAGE_IO_ERROR;
    case STORAGE_WRONG_DATA:
        return CODE_TEST_STORAGE_READS_WRONG;
    default:
        return CODE_TEST_STORAGE_UNKNOWN;
    }
}

void storage_drop(Storage *storage, StorageHost *host, const StorageAnswer *failure)
{
    if (host->is_in)
        storage_find(storage, host, code_of(failure->outcome), "%s", failure->why);
    host->is_in = false;
}

static Order *add_call(const Storage *storage, GPtrArray *orders, const StorageHost *host, GString *script)
{
    Order *order = orders_add(orders, host->host, g_string_free(script, FALSE),
                              wait_seconds(storage) + ssh_timeout(storage));
    order->as_user = true;
    return order;
}

/* True when the host has now been silent too often. */
static bool note_silence(StorageHost *host, bool is_silent)
{
    host->silences = is_silent ? host->silences + 1 : 0;
    if (!is_silent)
        host->heard_at = clock_now();
    return host->silences >= MOST_SILENCES;
}

/* Hosts that wait for others must keep their files. Renewing all of them together keeps the rounds few. */
static bool renew_leases(Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage), orders = orders_new();
    bool is_due = false;
    FOR_EACH (const StorageHost, host, hosts)
        is_due |= host->heard_at > 0 && clock_now() - host->heard_at > lease_seconds(storage) / 3.0;
    FOR_EACH (const StorageHost, host, is_due ? hosts : NULL) {
        GString *script = script_new(storage, host);
        g_string_append_printf(script, "section renewed.txt storage renew %d\n", lease_seconds(storage));
        add_call(storage, orders, host, script);
    }
    if (!group_run(storage->group, orders))
        return false;
    FOR_EACH (const Order, order, orders)
        if (note_silence(hosts->pdata[order_i], order->error))
            storage_drop(storage, hosts->pdata[order_i], &(StorageAnswer){STORAGE_LOST, .why = order->error});
    return true;
}

static GString *call_script(const Storage *storage, const StorageJob *job, int wait)
{
    GString *script = script_new(storage, job->host);
    if (job->host->heard_at == 0)
        add_opening(script, storage, job->host);
    g_string_append_printf(script,
                           "section state.txt storage run %d %u %d %s\n"
                           "for part in errors.txt write.json read.json; do\n"
                           "    section $part storage show %u $part\n"
                           "done\n"
                           "section uptime.txt cat /proc/uptime\n",
                           lease_seconds(storage), job->number, wait, job->command, job->number);
    return script;
}

static void take_answer(const Storage *storage, StorageJob *job, const Order *order, double called_at)
{
    double patience = job->seconds + group_site(storage->group)->timeouts.probe;
    if (order->error)
        storage_answer_fail(&job->answer, STORAGE_LOST, "%s", order->error);
    else
        storage_answer_read(&job->answer, order->answer);
    bool is_silent = job->answer.outcome == STORAGE_LOST;
    if (!note_silence(job->host, is_silent) && is_silent) {
        storage_answer_clear(&job->answer);
    } else if (job->deadline == 0) {
        job->deadline = clock_now() + patience;
    } else if (job->answer.outcome == STORAGE_RUNNING && called_at > job->deadline) {
        g_autofree char *waited = text_from_seconds(ceil(patience));
        storage_answer_fail(&job->answer, STORAGE_HUNG, "the file system did not answer within %s", waited);
    }
}

/* A call waits for its job's end, unless it would keep another host from its start or from a connection. */
static bool call_once(Storage *storage, GPtrArray *running, bool is_first)
{
    bool waits = running->len == 1 || (!is_first && running->len <= storage->connections);
    g_autoptr(GPtrArray) orders = orders_new();
    FOR_EACH (const StorageJob, job, running)
        add_call(storage, orders, job->host, call_script(storage, job, waits ? wait_seconds(storage) : 0));
    double called_at = clock_now();
    if (!group_run(storage->group, orders))
        return false;
    double answered_at = clock_now();
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage);
    if (!waits && running->len >= hosts->len)
        storage->sweep = answered_at - called_at;
    FOR_EACH (StorageJob, job, running) {
        take_answer(storage, job, orders->pdata[job_i], called_at);
        if (running->len == 1 && job->answer.outcome == STORAGE_DONE)
            job->host->uptime_ahead = job->answer.uptime - answered_at;
    }
    return waits || is_first || group_sleep(storage->group, 0.5);
}

bool storage_run(Storage *storage, GPtrArray *jobs)
{
    FOR_EACH (StorageJob, job, jobs) {
        storage_answer_clear(&job->answer);
        job->number = ++storage->jobs_begun;
        job->deadline = 0;
    }
    for (bool is_first = true;; is_first = false) {
        g_autoptr(GPtrArray) running = g_ptr_array_new();
        FOR_EACH (StorageJob, job, jobs)
            if (job->answer.outcome == STORAGE_RUNNING)
                g_ptr_array_add(running, job);
        if (!running->len)
            return true;
        if (!call_once(storage, running, is_first) || !renew_leases(storage)) {
            storage->is_stopped = true;
            return false;
        }
    }
}
