/* Sorts the clues, tries the rules in order, and words the result. */
#include "base/range.h"
#include "base/text.h"
#include "validate/blame/case.h"
#include "validate/blame/prefix.h"

#define SURVIVED_STEPS 3
#define STALE_XID_SECONDS (2 * 3600)
#define MAX_RANGE_BYTES 200

/* A job can go on after these. */
#define HARMLESS_KINDS (KIND(CLUE_PORT) | KIND(CLUE_TROUBLE) | KIND(CLUE_RDMA_SETUP) | KIND(CLUE_LOST_PEER))
#define CATCHABLE_KINDS (KIND(CLUE_EXCEPTION) | KIND(CLUE_GPU_MEMORY))
#define FAILURE_KINDS                                                                                        \
    ((KIND(CLUE_STANDING + 1) - 1) &                                                                         \
     ~(KIND(CLUE_XID) | KIND(CLUE_KERNEL_OOM) | KIND(CLUE_NO_ADAPTER) | KIND(CLUE_SOCKETS)))

static bool blame_nothing(Case *job);

static Rule *const rules[] = {
    blame_echoes,        blame_hardware,    blame_no_adapter, blame_recurring, blame_program,
    blame_weak_signs,    blame_unexplained, blame_set_up,     blame_pairs,     blame_waits,
    blame_late_hardware, blame_stragglers,  blame_nothing,
};

static bool has_all_dumps(const Case *job)
{
    return job->dump_count && job->dump_count == job->dumps->len;
}

static bool shows_work(const Case *job)
{
    FOR_EACH (const JobLog, log, job->files->logs)
        if (log->steps)
            return true;
    FOR_EACH (const Dump, dump, job->dumps)
        if (dump && dump->arrivals->len)
            return true;
    return job->clues[CLUE_FINISHED]->len;
}

static bool blame_nothing(Case *job)
{
    g_autoptr(Onset) failures = onset_of(job, FAILURE_KINDS), stops = onset_of(job, KIND(CLUE_CANCELLED));
    const char *look_further =
        "Give blame the job's whole output, with the flight recorder's dumps if it hung.";
    if (onset_first(stops) && !onset_precedes(failures, onset_first(stops)))
        return case_conclude(job, "inconclusive", evidence_of_clue(onset_first(stops)),
                             "The job was cancelled, and logged no error before that.", look_further);
    if (job->has_failed)
        return case_conclude(job, "inconclusive", evidence_of_clue(onset_first(failures)),
                             "The files show trouble, but not its cause.", look_further);
    if (job->clues[CLUE_NO_ADAPTER]->len && job->clues[CLUE_RDMA]->len == 0)
        return case_conclude(
            job, "software", evidence_of_clue(job->clues[CLUE_NO_ADAPTER]->pdata[0]),
            "No host found an RDMA adapter, so the job ran over sockets.",
            "If the hosts have adapters, check the driver, the container's devices and NCCL_IB_HCA.");
    if (json_array_size(job->files->unread) || (job->dump_count && !has_all_dumps(job)) || !shows_work(job))
        return case_conclude(job, "inconclusive", NULL,
                             "The files show no failure, but too little to say that the job went well.",
                             look_further);
    return case_conclude(job, "healthy", NULL,
                         job->dump_count
                             ? "Every rank finished its collectives, and the files show no failure."
                             : "The job made progress, and its logs show no failure.",
                         job->dump_count ? NULL
                                         : "A job that hangs without a timeout logs nothing. Its flight "
                                           "recorder's dumps would show that.");
}

static const char *find_job_id(const JobFiles *files)
{
    if (files->job)
        return files->job;
    FOR_EACH (const JobLog, log, files->logs)
        if (log->job)
            return log->job;
    return NULL;
}

static char *find_job_in_names(const JobFiles *files)
{
    FOR_EACH (const JobLog, log, files->logs) {
        g_autofree char *name = g_path_get_basename(log->path);
        const char *at = name;
        int id;
        if (scan_text(&at, "slurm-") && scan_number(&at, &id))
            return g_strdup_printf("%d", id);
    }
    return NULL;
}

/* A kernel's log and the controller's also tell of other hosts and jobs. */
static bool is_of_other_job(const Case *job, const Clue *clue)
{
    const RankMap *map = job->map;
    if (clue->job && json_text(job->result, "job") && !same(clue->job, json_text(job->result, "job")))
        return true;
    bool knows_hosts =
        map->list->len || (map->knows_world && (int)g_hash_table_size(map->by_rank) == map->world);
    bool is_shared = clue->kind == CLUE_XID || clue->kind == CLUE_KERNEL_OOM || clue->job;
    return is_shared && knows_hosts && clue->host && !g_hash_table_contains(map->hosts, clue->host);
}

static bool is_harmless(const Clue *clue)
{
    guint kind = KIND(clue->kind);
    if (kind & CATCHABLE_KINDS)
        return clue->is_survived && !clue->is_uncaught && !clue->report;
    return clue->is_survived && kind & HARMLESS_KINDS;
}

static void sort_clues(Case *job, const JobLog *log)
{
    const Clue *end = NULL;
    FOR_EACH (const Clue, clue, log->clues)
        end = clue->kind == CLUE_FINISHED ? clue : end;
    FOR_EACH (Clue, clue, log->clues) {
        clue->is_survived = log->steps - clue->steps >= SURVIVED_STEPS || (end && clue->line < end->line);
        if (is_of_other_job(job, clue))
            continue;
        g_ptr_array_add(is_harmless(clue) ? job->survived : job->clues[clue->kind], clue);
        if (is_harmless(clue) || !(KIND(clue->kind) & FAILURE_KINDS))
            continue;
        job->has_failed = true;
        if (clue->stamp.moment && (!job->failed_at.moment || stamp_gap(job->failed_at, clue->stamp) < 0))
            job->failed_at = clue->stamp;
    }
}

static void drop_stale(Case *job, ClueKind kind)
{
    g_autoptr(GPtrArray) all = g_steal_pointer(&job->clues[kind]);
    job->clues[kind] = g_ptr_array_new();
    FOR_EACH (Clue, clue, all) {
        bool is_stale = clue->stamp.moment && job->failed_at.moment &&
                        ABS(stamp_gap(job->failed_at, clue->stamp)) > STALE_XID_SECONDS;
        g_ptr_array_add(is_stale ? job->survived : job->clues[kind], clue);
    }
}

/* Of two dumps of one rank, the later counts. */
static void sort_dumps(Case *job)
{
    g_ptr_array_set_size(job->dumps, job->map->world);
    FOR_EACH (Dump, dump, job->files->dumps) {
        const Dump *known = job->dumps->pdata[dump->rank];
        job->dump_count += !known;
        if (!known || dump->last_at > known->last_at)
            job->dumps->pdata[dump->rank] = dump;
    }
}

/* A host whose hardware failed needs a look, even if that is not what ended the job. */
static void add_other_faults(Case *job)
{
    for (ClueKind kind = CLUE_ECC; kind <= CLUE_NVLINK; kind++)
        FOR_EACH (const Clue, clue, job->clues[kind])
            if (clue->host)
                case_add_lead(job, clue->host, clue->rank,
                              "it also had a fault, which does not seem to be the cause",
                              evidence_of_clue(clue));
    FOR_EACH (const Clue, clue, job->survived)
        if (clue->host && (clue->kind == CLUE_PORT || clue->kind == CLUE_XID))
            case_add_lead(job, clue->host, clue->rank, "it had a fault at another time",
                          evidence_of_clue(clue));
}

static int compare_entries(const void *one, const void *other)
{
    return g_strcmp0(json_text(*(json_t *const *)one, "host"), json_text(*(json_t *const *)other, "host"));
}

/* Lists the entries by host, and gives the range of their hosts. */
static char *list_entries(json_t *result, const char *key, json_t *entries, const json_t *left_out)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new(), hosts = g_ptr_array_new();
    const char *name;
    json_t *entry, *list = json_ensure(result, key, json_array());
    json_object_foreach (entries, name, entry)
        if (!json_object_get(left_out, name))
            g_ptr_array_add(sorted, entry);
    g_ptr_array_sort(sorted, compare_entries);
    FOR_EACH (json_t, item, sorted) {
        json_array_append(list, item);
        if (json_text(item, "host"))
            g_ptr_array_add(hosts, (char *)json_text(item, "host"));
    }
    return range_compress(hosts);
}

static char *list_hosts(const Case *job)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_autoptr(GList) keys = g_hash_table_get_keys(job->map->hosts);
    for (const GList *key = keys; key; key = key->next)
        g_ptr_array_add(hosts, key->data);
    g_ptr_array_sort(hosts, text_compare);
    json_t *list = json_ensure(job->result, "hosts", json_array());
    FOR_EACH (const char, host, hosts)
        json_array_append_new(list, json_from_text(host));
    return range_compress(hosts);
}

static void fill_in(GString *text, const char *mark, const char *range)
{
    g_autofree char *word = strchr(range, '[') ? g_strconcat("'", range, "'", NULL) : g_strdup(range);
    g_string_replace(text, mark, *range && strlen(range) <= MAX_RANGE_BYTES ? word : "HOSTS", 0);
}

static void word_result(Case *job)
{
    json_t *result = job->result;
    g_autofree char *suspects = list_entries(result, "suspects", job->suspects, NULL),
                    *leads = list_entries(result, "leads", job->leads, job->suspects),
                    *hosts = list_hosts(job);
    if (*suspects) {
        json_give(result, "summary", g_strdup_printf("The files point to %s.", suspects));
        json_put(result, "next",
                 "Take the suspects out and test them: run this again with --drain, or run `rackwake pool "
                 "drain {suspects}` "
                 "and `rackwake validate --long {suspects}`. Then run the job again without them.");
    }
    g_autoptr(GString) next = g_string_new(json_text(result, "next"));
    fill_in(next, "{suspects}", suspects);
    fill_in(next, "{leads}", leads);
    fill_in(next, "{hosts}", hosts);
    json_put(result, "next", next->len ? next->str : NULL);
    json_give(result, "mapping", rank_map_describe(job->map));
}

/* Most lines give no year, so it is taken from any other, or else it is that of the files. */
static double find_time(const Case *job)
{
    double last = 0;
    FOR_EACH (const Dump, dump, job->dumps)
        last = dump ? MAX(last, dump->last_at) : last;
    if (!job->failed_at.moment)
        return last ? last : job->files->last_written;
    FOR_EACH (const JobLog, log, job->files->logs)
        if (log->year)
            return stamp_to_time(job->failed_at, log->year);
    g_autoptr(GDateTime) written = g_date_time_new_from_unix_local((gint64)job->files->last_written);
    int year = written ? g_date_time_get_year(written) : 2000;
    double time = stamp_to_time(job->failed_at, year);
    return time > job->files->last_written + 86400 ? stamp_to_time(job->failed_at, year - 1) : time;
}

json_t *blame_judge(const JobFiles *files)
{
    g_autoptr(RankMap) map = rank_map_new(files);
    g_autoptr(GPtrArray) survived = g_ptr_array_new(), causes = g_ptr_array_new(), dumps = g_ptr_array_new();
    g_autoptr(json_t) suspects = json_object(), leads = json_object();
    Case job = {files,
                map,
                .survived = survived,
                .causes = causes,
                .dumps = dumps,
                .suspects = suspects,
                .leads = leads,
                .result = json_pack("{sn sn s[]}", "verdict", "summary", "suspects")};
    for (ClueKind kind = 0; kind < CLUE_KINDS; kind++)
        job.clues[kind] = g_ptr_array_new();
    json_give(job.result, "job",
              find_job_id(files) ? g_strdup(find_job_id(files)) : find_job_in_names(files));
    FOR_EACH (const JobLog, log, files->logs)
        sort_clues(&job, log);
    drop_stale(&job, CLUE_XID);
    drop_stale(&job, CLUE_KERNEL_OOM);
    sort_dumps(&job);
    causes_find(&job);
    for (Rule *const *rule = rules; !(*rule)(&job); rule++)
        continue;
    add_other_faults(&job);
    word_result(&job);
    json_give(job.result, "time", text_from_time(find_time(&job)));
    json_object_set_new(job.result, "read",
                        json_pack("{si si}", "logs", files->logs->len, "dumps", job.dump_count));
    json_object_set(job.result, "unread", files->unread);
    for (ClueKind kind = 0; kind < CLUE_KINDS; kind++)
        g_ptr_array_unref(job.clues[kind]);
    return job.result;
}
