/* Whether a failed job is the fault of its host or of the storage. No host is blamed for one failure: it must
 * fail twice, and after each failure other hosts, the witnesses, must be served. */
#include "provision/jobs/cluster/storage_hosts.h"

#define WITNESSES 3

static bool tells_of_storage(const StorageJob *job)
{
    return job->answer.outcome >= STORAGE_HUNG;
}

static const StorageJob *job_of(const GPtrArray *jobs, const StorageHost *host)
{
    FOR_EACH (const StorageJob, job, jobs)
        if (job->host == host)
            return job;
    return NULL;
}

/* Earlier hangs and errors may have been the storage's too. */
static bool blame_storage(Storage *storage, const GPtrArray *failed)
{
    FOR_EACH (const StorageJob, job, failed)
        storage_drop(storage, job->host, &(StorageAnswer){STORAGE_NO_RESULT, .why = job->answer.why});
    FOR_EACH (const StorageHost, host, storage->hosts)
        FOR_EACH (Finding, finding, host->findings)
            if (finding_is(finding, CODE_TEST_STORAGE_HUNG) ||
                finding_is(finding, CODE_TEST_STORAGE_IO_ERROR))
                finding_set_code(finding, CODE_TEST_STORAGE_UNKNOWN);
    const StorageJob *job = failed->pdata[0];
    return storage_stop(
        storage,
        "The test of %s has stopped. Too many hosts fail there for the fault to be theirs, so check "
        "the path and the storage. On %s, %s.",
        storage->options->path, job->host->host->name, job->answer.why);
}

/* False when the test is to stop. */
static bool ask_witnesses(Storage *storage, const GPtrArray *failed)
{
    g_autoptr(GPtrArray) jobs = storage_jobs_new(), hosts = storage_hosts_in(storage);
    FOR_EACH (StorageHost, host, hosts) {
        if (jobs->len == WITNESSES || job_of(failed, host))
            continue;
        if (storage->is_shared)
            storage_jobs_add_trial(jobs, host);
        else
            storage_jobs_add(jobs, host, 0, "join");
    }
    if (!storage_run(storage, jobs))
        return false;
    guint served = 0, refused = 0;
    FOR_EACH (const StorageJob, job, jobs) {
        served += job->answer.outcome == STORAGE_DONE;
        refused += tells_of_storage(job);
    }
    return (served && served >= refused) || blame_storage(storage, failed);
}

/* Drops the hosts whose jobs gave no result, and gives the other jobs that have failed. The array lends them.
 */
static GPtrArray *take_failed(Storage *storage, const GPtrArray *jobs)
{
    GPtrArray *failed = g_ptr_array_new();
    FOR_EACH (StorageJob, job, jobs) {
        if (tells_of_storage(job))
            g_ptr_array_add(failed, job);
        else if (job->answer.outcome != STORAGE_DONE)
            storage_drop(storage, job->host, &job->answer);
    }
    return failed;
}

/* Before the hosts are known to share the directory, a full disk may be one host's own. */
static bool has_room(Storage *storage, const GPtrArray *failed)
{
    FOR_EACH (const StorageJob, job, storage->is_shared ? failed : NULL)
        if (job->answer.outcome == STORAGE_FULL)
            return storage_stop(
                storage,
                "The test of %s has stopped, since the file system or the user's quota is full. "
                "Give a smaller --size. On %s, %s.",
                storage->options->path, job->host->host->name, job->answer.why);
    return true;
}

static bool is_fault_of_hosts(Storage *storage, const GPtrArray *failed)
{
    if (!failed->len)
        return true;
    if (!has_room(storage, failed))
        return false;
    if (storage->is_shared && 2 * (storage->failed_hosts + failed->len) > storage->hosts->len)
        return blame_storage(storage, failed);
    return ask_witnesses(storage, failed);
}

bool storage_run_surely(Storage *storage, GPtrArray *jobs)
{
    if (!storage_run(storage, jobs))
        return false;
    g_autoptr(GPtrArray) failed = take_failed(storage, jobs),
                         reasons = g_ptr_array_new_with_free_func(g_free);
    if (!is_fault_of_hosts(storage, failed))
        return false;
    FOR_EACH (StorageJob, job, failed) {
        g_ptr_array_add(reasons, g_strdup(job->answer.why));
        job->was_repeated = true;
    }
    if (!storage_run(storage, failed))
        return false;
    FOR_EACH (const StorageJob, job, failed)
        if (job->answer.outcome == STORAGE_DONE)
            storage_warn(storage, job->host, reasons->pdata[job_i]);
    g_autoptr(GPtrArray) failed_again = take_failed(storage, failed);
    if (!is_fault_of_hosts(storage, failed_again))
        return false;
    FOR_EACH (const StorageJob, job, failed_again)
        storage_drop(storage, job->host, &job->answer);
    storage->failed_hosts += storage->is_shared ? failed_again->len : 0;
    return true;
}

void storage_warn(Storage *storage, StorageHost *host, const char *why)
{
    if (!findings_find(host->findings, CODE_TEST_STORAGE_UNSTEADY))
        storage_find(storage, host, CODE_TEST_STORAGE_UNSTEADY, "once, and not at the second try: %s", why);
}
