/* The course of `test storage`: join, a trial, each host alone, the checkpoint, reading it back, and removal.
 */
#include "provision/jobs/cluster/storage_hosts.h"

#include "base/clock.h"
#include "inventory/waiver.h"
#include "provision/engine/run.h"

#include <math.h>

#define CHECK "test-storage"
#define MIB (1024.0 * 1024)
#define SHARE_OF_ROOM 0.9 /* that the test may fill */

/* What the hosts that share a directory with most others read in it; NULL if there is no one such directory.
 */
static const char *commonest_directory(const GPtrArray *joins)
{
    const char *best = NULL;
    guint most = 1;
    FOR_EACH (const StorageJob, job, joins) {
        guint count = 0;
        FOR_EACH (const StorageJob, other, joins)
            count += same(job->answer.first, other->answer.first);
        if (count > most)
            best = job->answer.first;
        else if (count == most && !same(best, job->answer.first))
            best = NULL;
        most = MAX(most, count);
    }
    return best;
}

static const char *mount_of(const StorageJob *join)
{
    return join->answer.mount ? join->answer.mount : "a file system that findmnt does not name";
}

static void tell_leftovers(const Storage *storage, const StorageJob *join, json_t *result)
{
    FOR_EACH (char *, row, join->answer.leftovers) {
        g_autofree char *path = g_build_filename(storage->options->path, row[0], NULL);
        json_append_to(result, "leftovers", path);
    }
}

static bool has_room(Storage *storage, double room)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage);
    double needed = (double)storage->options->mebibytes * MIB * hosts->len;
    if (needed <= SHARE_OF_ROOM * room)
        return true;
    g_autofree char *wanted = g_format_size_full((guint64)needed, G_FORMAT_SIZE_IEC_UNITS),
                    *there = g_format_size_full((guint64)MIN(room, 1e19), G_FORMAT_SIZE_IEC_UNITS);
    return storage_stop(
        storage,
        "Nothing was measured: %u hosts would write %s in %s, which has %s free, and a tenth of that "
        "must stay free. --size can be at most %.0fMiB.",
        hosts->len, wanted, storage->options->path, there, floor(SHARE_OF_ROOM * room / MIB / hosts->len));
}

/* Makes the directory, and keeps only the hosts that share it. The others have written a few bytes. */
static bool join(Storage *storage, json_t *result)
{
    g_autoptr(GPtrArray) joins = storage_jobs_new();
    FOR_EACH (StorageHost, host, storage->hosts)
        storage_jobs_add(joins, host, 0, "join");
    if (!storage_run_surely(storage, joins))
        return false;
    const char *shared = commonest_directory(joins);
    double room = G_MAXDOUBLE;
    FOR_EACH (const StorageJob, job, joins) {
        if (same(job->answer.first, shared)) {
            room = MIN(room, job->answer.room);
            tell_leftovers(storage, job, result);
        } else if (job->host->is_in) {
            storage_find(storage, job->host, CODE_TEST_STORAGE_NOT_SHARED,
                         "it does not see what %s write there; its directory is on %s",
                         shared ? "the other hosts" : "some other hosts", mount_of(job));
            job->host->is_in = false;
        }
    }
    storage->is_shared = shared;
    if (!shared)
        return storage_stop(
            storage,
            "Nothing was measured: %s is not one directory that most of these hosts share. Check the "
            "path, and that the file system is mounted.",
            storage->options->path);
    return has_room(storage, room);
}

static bool has_two_hosts(Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage);
    return hosts->len >= 2 ||
           storage_stop(storage, "The test of %s has stopped, since fewer than two hosts are left in it.",
                        storage->options->path);
}

static bool try_fio(Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage), jobs = storage_jobs_new();
    FOR_EACH (StorageHost, host, hosts)
        storage_jobs_add_trial(jobs, host);
    if (!storage_run_surely(storage, jobs))
        return false;
    FOR_EACH (const StorageJob, job, jobs)
        job->host->is_direct = job->answer.is_direct;
    return true;
}

/* Each host is told its own uptime at the agreed moment, so no wall clock is trusted. The moment is far
 * enough ahead to reach them all, however few connections there are. */
static bool write_checkpoint(Storage *storage)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage), jobs = storage_jobs_new();
    double lead = 2 * storage->sweep + 1, moment = clock_now() + lead;
    group_say(storage->group, "%u hosts write a checkpoint together, in %.0fs", hosts->len, lead);
    FOR_EACH (StorageHost, host, hosts)
        storage_jobs_add_checkpoint(storage, jobs, host, moment + host->uptime_ahead, lead);
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(double));
    FOR_EACH (const StorageHost, host, hosts)
        g_array_append_val(offsets, host->uptime_ahead);
    if (!storage_run_surely(storage, jobs))
        return false;
    FOR_EACH (const StorageJob, job, jobs) {
        job->host->stored_bytes = job->answer.moved[WRITING].bytes;
        if (job->was_repeated)
            continue;
        job->host->together[WRITING] = job->answer.moved[WRITING];
        job->host->together[WRITING].start = job->answer.started - g_array_index(offsets, double, job_i);
    }
    return true;
}

/* Every host removes the directory again as it leaves the test, but here a failure can be reported. */
static void remove_directory(Storage *storage, json_t *result)
{
    g_autoptr(GPtrArray) hosts = storage_hosts_in(storage), jobs = storage_jobs_new();
    FOR_EACH (StorageHost, host, hosts)
        storage_jobs_add(jobs, host, 0, "remove_all");
    bool is_removed = false;
    if (!storage->is_shared || !storage_run(storage, jobs))
        return;
    FOR_EACH (const StorageJob, job, jobs)
        is_removed |= job->answer.outcome == STORAGE_DONE;
    json_object_set_new(result, "removed", json_boolean(is_removed));
    if (!is_removed && hosts->len)
        group_alarm(storage->group,
                    "No host could remove %s. If it is still there when the storage answers again, "
                    "remove it by hand.",
                    storage->directory);
}

static void put_rate(json_t *object, const char *key, const Transfer *transfer)
{
    if (transfer->bytes > 0)
        json_object_set_new(object, key, json_real(round(transfer_rate(transfer) * 10) / 10));
}

static json_t *rates_to_json(const Transfer *transfers)
{
    json_t *rates = json_object();
    for (Direction way = 0; way < DIRECTIONS; way++)
        put_rate(rates, direction_name(way), &transfers[way]);
    return rates;
}

static void report_hosts(const Storage *storage, json_t *result)
{
    json_t *list = json_ensure(result, "hosts", json_array());
    FOR_EACH (const StorageHost, host, storage->hosts) {
        if (host->alone[WRITING].bytes <= 0)
            continue;
        json_t *entry =
            json_pack("{ss sb so so}", "name", host->host->name, "direct", host->is_direct, "alone",
                      rates_to_json(host->alone), "checkpoint", rates_to_json(host->together));
        json_put(entry, "read_from", host->read_from ? host->read_from->host->name : NULL);
        json_array_append_new(list, entry);
    }
}

static void report_checkpoint(const Storage *storage, json_t *result)
{
    g_autoptr(GArray) writes = g_array_new(FALSE, FALSE, sizeof(Transfer));
    double verified = 0;
    FOR_EACH (const StorageHost, host, storage->hosts) {
        if (host->together[WRITING].bytes > 0)
            g_array_append_val(writes, host->together[WRITING]);
        verified += host->together[READING].bytes;
    }
    if (!writes->len)
        return;
    Checkpoint checkpoint = checkpoint_of(writes);
    json_t *entry = json_pack("{si sI sf si sf sI}", "hosts", writes->len, "bytes",
                              (json_int_t)MIN(checkpoint.all.bytes, 9e18), "seconds",
                              round(checkpoint.all.seconds * 1000) / 1000, "most_at_once",
                              checkpoint.most_at_once, "last_start", round(checkpoint.last_start * 100) / 100,
                              "verified_bytes", (json_int_t)MIN(verified, 9e18));
    put_rate(entry, "write", &checkpoint.all);
    json_object_set_new(result, "checkpoint", entry);
}

/* A pass on one path says nothing of another, and a host that has left early has disproved nothing. */
static void keep_earlier(const Storage *storage, const StorageHost *host)
{
    const Record *record = g_hash_table_lookup(storage->earlier, host->host);
    FOR_EACH (const Finding, open, record ? record->findings : NULL) {
        bool is_tested = host->is_in && !storage->is_stopped && same(open->subject, storage->options->path);
        if (finding_of_check(open, CHECK) && open->result == RESULT_FAIL && !is_tested)
            group_leave_out(storage->group, host->host, open->subject, false);
    }
}

/* Without a shared directory, nothing shows that the path is right. A test that has stopped passes no host.
 */
static void judge(const Storage *storage)
{
    FOR_EACH (const StorageHost, host, storage->hosts) {
        if (storage->is_stopped && findings_worst(host->findings) < RESULT_UNKNOWN)
            continue;
        GPtrArray *findings = group_judge(storage->group, host->host);
        FOR_EACH (Finding, finding, host->findings) {
            if (!storage->is_shared)
                finding_set_code(finding, CODE_TEST_STORAGE_UNKNOWN);
            g_ptr_array_add(findings, finding_copy(finding));
        }
        keep_earlier(storage, host);
    }
}

static void run(Group *group, void *data)
{
    Storage *storage = data;
    storage_begin(storage, group);
    json_t *result = json_ensure(group_result(group), "storage", json_object());
    json_put(result, "path", storage->options->path);
    json_put(result, "directory", storage->directory);
    json_ensure(result, "leftovers", json_array());
    group_say(group, "writing in %s, which will be removed", storage->directory);
    if (join(storage, result) && try_fio(storage) && has_two_hosts(storage) && storage_test_alone(storage) &&
        has_two_hosts(storage) && write_checkpoint(storage) && has_two_hosts(storage))
        storage_read_back(storage);
    judge(storage);
    report_hosts(storage, result);
    report_checkpoint(storage, result);
    remove_directory(storage, result);
    storage_clear(storage);
}

static bool prepare(Run *run, void *data, GError **error)
{
    Storage *storage = data;
    storage->connections = run->max_workers;
    g_autoptr(GPtrArray) records = ledger_with_finding(run->ledger, CHECK ".*");
    for (Record *record; records->len && (record = g_ptr_array_steal_index_fast(records, 0));)
        g_hash_table_insert(storage->earlier, site_find_host(run->site, record->name), record);
    return ledger_check(run->ledger, error);
}

GroupTest *storage_test_new(const StorageOptions *options)
{
    Storage storage = {.options = options,
                       .earlier = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)record_free)};
    GroupTest test = {.action = "test storage",
                      .check = CHECK,
                      .warning = "take these hosts out of the pool, and load their storage with fio",
                      .least_hosts = 2,
                      .gives_orders = true,
                      .prepare = prepare,
                      .run = run,
                      .data = g_memdup2(&storage, sizeof storage)};
    return g_memdup2(&test, sizeof test);
}

void storage_test_free(GroupTest *test)
{
    g_hash_table_unref(((Storage *)test->data)->earlier);
    g_free(test->data);
    g_free(test);
}
