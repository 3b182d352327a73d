/* Each host reads and verifies the checkpoint of the one before it, which no cache of its own can hold. When
 * that fails, a sound reader tries the same files, and the reader tries sound files. */
#include "provision/jobs/cluster/storage_hosts.h"

#define MOST_FAILURES 8 /* More than these are not sorted out one by one. */

static StorageJob *add_reading(const Storage *storage, GPtrArray *jobs, StorageHost *reader,
                               const StorageHost *writer)
{
    g_autofree char *name = g_shell_quote(writer->host->name);
    double seconds = storage->options->duration;
    return storage_jobs_add(jobs, reader, seconds, "read_back %s %.0f", name, seconds);
}

/* fio reads a file to its end, and so does not notice one that is cut short. */
static void check_length(const Storage *storage, StorageAnswer *answer, const StorageHost *writer)
{
    Transfer read = answer->moved[READING];
    bool ran_out_of_time = read.seconds >= 0.9 * storage->options->duration;
    if (answer->outcome == STORAGE_DONE && read.bytes != writer->stored_bytes && !ran_out_of_time)
        storage_answer_fail(answer, STORAGE_WRONG_DATA, "the files hold %.0f bytes, and %.0f were written",
                            read.bytes, writer->stored_bytes);
}

/* The job belongs to `jobs`. After an interruption it has no result. */
static const StorageAnswer *read_once(Storage *storage, GPtrArray *jobs, StorageHost *reader,
                                      const StorageHost *writer)
{
    StorageJob *job = add_reading(storage, jobs, reader, writer);
    g_autoptr(GPtrArray) one = g_ptr_array_new();
    g_ptr_array_add(one, job);
    if (!storage_run(storage, one))
        storage_answer_fail(&job->answer, STORAGE_LOST, "the test was interrupted");
    check_length(storage, &job->answer, writer);
    return &job->answer;
}

/* A reading that has succeeded, if possible by neither of these hosts. Its reader and its files are sound. */
static const StorageJob *sound_reading(const GPtrArray *readings, const StorageHost *reader,
                                       const StorageHost *writer)
{
    const StorageJob *found = NULL;
    FOR_EACH (const StorageJob, job, readings)
        if (job->answer.outcome == STORAGE_DONE && job->host->is_in && job->host->read_from->is_in &&
            job->host != reader && (!found || found->host == writer))
            found = job;
    return found;
}

static bool is_unreadable(const StorageAnswer *answer)
{
    return answer->outcome >= STORAGE_HUNG;
}

static void leave_unjudged(Storage *storage, StorageHost *host, const char *what, const char *why)
{
    if (host->is_in && !findings_find(host->findings, CODE_TEST_STORAGE_UNKNOWN))
        storage_find(storage, host, CODE_TEST_STORAGE_UNKNOWN, "%s: %s", what, why);
}

/* The storage has wrong data, and the host writes again to show whether that is its doing. */
static void write_again(Storage *storage, StorageHost *writer, StorageHost *reader,
                        const StorageAnswer *first)
{
    g_autoptr(GPtrArray) jobs = storage_jobs_new();
    const StorageJob *job = storage_jobs_add_checkpoint(storage, jobs, writer, 0, 0);
    if (!storage_run_surely(storage, jobs) || !writer->is_in)
        return;
    writer->stored_bytes = job->answer.moved[WRITING].bytes;
    const StorageAnswer *second = read_once(storage, jobs, reader, writer);
    if (first->outcome == STORAGE_WRONG_DATA && second->outcome == STORAGE_WRONG_DATA) {
        storage_find(storage, writer, CODE_TEST_STORAGE_WRITES_WRONG,
                     "%s found its checkpoint damaged, twice: %s", reader->host->name, second->why);
        return;
    }
    leave_unjudged(storage, writer, "its checkpoint could not be read back", first->why);
    group_alarm(storage->group,
                "%s could not read back what %s had written in %s: %s. It is not shown that the fault is the "
                "writer's, so check the storage.",
                reader->host->name, writer->host->name, storage->options->path, first->why);
}

/* Wrong data is never passed over, even if it does not come again. */
static void report_once_only(Storage *storage, StorageHost *reader, const StorageAnswer *failure)
{
    if (failure->outcome != STORAGE_WRONG_DATA) {
        storage_warn(storage, reader, failure->why);
        return;
    }
    leave_unjudged(storage, reader, "it read wrong data once", failure->why);
    group_alarm(
        storage->group,
        "%s read wrong data in %s once, and nobody did at the second try: %s. The cause is that host or the "
        "storage.",
        reader->host->name, storage->options->path, failure->why);
}

static void sort_out(Storage *storage, const GPtrArray *readings, const StorageJob *failed)
{
    StorageHost *reader = failed->host, *writer = (StorageHost *)reader->read_from;
    const StorageJob *sound = sound_reading(readings, reader, writer);
    if (!sound) {
        leave_unjudged(storage, reader, "it could not read a checkpoint back", failed->answer.why);
        leave_unjudged(storage, writer, "its checkpoint could not be read back", failed->answer.why);
        return;
    }
    g_autoptr(GPtrArray) jobs = storage_jobs_new();
    const StorageAnswer *of_reader = &failed->answer;
    if (is_unreadable(&failed->answer))
        of_reader = read_once(storage, jobs, reader, sound->host->read_from);
    const StorageAnswer *of_files = read_once(storage, jobs, sound->host, writer);
    bool has_witness = of_files->outcome == STORAGE_DONE || of_files->outcome == STORAGE_WRONG_DATA;

    if (of_reader->outcome == STORAGE_DONE && of_files->outcome == STORAGE_DONE)
        report_once_only(storage, reader, &failed->answer);
    else if (of_reader->outcome != STORAGE_DONE && has_witness)
        storage_drop(storage, reader, of_reader);
    else if (of_reader->outcome != STORAGE_DONE)
        leave_unjudged(storage, reader, "it could not read a checkpoint back", of_reader->why);

    if (is_unreadable(of_files) && writer->is_in)
        write_again(storage, writer, sound->host, of_files);
    else if (of_files->outcome != STORAGE_DONE)
        leave_unjudged(storage, writer, "its checkpoint could not be read back", of_files->why);
}

bool storage_read_back(Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage), readings = storage_jobs_new(),
                         failed = g_ptr_array_new();
    group_say(storage->group, "each host reads back and verifies what another has written");
    FOR_EACH (StorageHost, host, hosts) {
        host->read_from = hosts->pdata[(host_i + hosts->len - 1) % hosts->len];
        add_reading(storage, readings, host, host->read_from);
    }
    if (!storage_run(storage, readings))
        return false;
    FOR_EACH (StorageJob, job, readings) {
        check_length(storage, &job->answer, job->host->read_from);
        job->host->together[READING] = job->answer.moved[READING];
        if (job->answer.outcome != STORAGE_DONE)
            g_ptr_array_add(failed, job);
    }
    if (failed->len > MOST_FAILURES || failed->len == readings->len) {
        const StorageJob *job = failed->pdata[0];
        return storage_stop(
            storage,
            "%u of %u hosts could not read a checkpoint back from %s. That is too many for the fault "
            "to be theirs, so check the storage. On %s, %s.",
            failed->len, readings->len, storage->options->path, job->host->host->name, job->answer.why);
    }
    FOR_EACH (const StorageJob, job, failed)
        if (!storage->is_stopped)
            sort_out(storage, readings, job);
    return !storage->is_stopped;
}
