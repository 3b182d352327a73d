#include "provision/jobs/fabric/link_host.h"

#include "provision/access/gpu_processes.h"
#include "provision/services/turn.h"
#include "provision/steps/steps.h"
#include "validate/fabric/disabled.h"

Host *link_host(const Site *site, const json_t *link)
{
    return link ? site_find_host(site, json_text(disabled_end(link, 1), "device")) : NULL;
}

/* A rollout may give a host back that it has only set aside. */
static bool check_record(const Record *record, GError **error)
{
    if (record->stage != STAGE_USABLE && !record->is_set_aside)
        return true;
    return fail(error, ERR_REFUSED,
                "%s is in the pool, so it may be running jobs. Run `rackwake pool drain %s --reason TEXT`, "
                "and try again when its jobs have ended",
                record->name, record->name);
}

bool link_host_check(const Site *site, Ledger *ledger, const json_t *link, GError **error)
{
    const Host *host = link_host(site, link);
    g_autoptr(Record) record = host ? ledger_peek(ledger, host->name, SECTION_NONE) : NULL;
    return !record || check_record(record, error);
}

/* Without a scheduler, a host that does not answer has no jobs to lose. */
static char *find_jobs(Task *task, GError **error)
{
    Scheduler *scheduler = task->shared->scheduler;
    const char *name = task->host->name;
    if (!scheduler) {
        g_autoptr(GError) silence = NULL;
        g_autoptr(json_t) processes = task->shared->ssh_key ? gpu_processes_list(task, &silence) : NULL;
        if (silence && silence->code == ERR_CANCELLED)
            g_propagate_error(error, g_steal_pointer(&silence));
        return turn_describe_jobs(processes);
    }
    g_autoptr(json_t) busy = tell_scheduler_drain(task, "fabric disable", error)
                                 ? scheduler_jobs(scheduler, WORDS(name), error)
                                 : NULL;
    if (!busy)
        g_prefix_error(error, "it is not known whether %s runs jobs: ", name);
    return turn_describe_jobs(json_object_get(busy, name));
}

static void drop_finding(Record *record, const char *adapter)
{
    for (guint i = record->findings->len; i-- > 0;) {
        const Finding *finding = record->findings->pdata[i];
        if (disabled_is_finding(finding) && same(finding->subject, adapter))
            g_ptr_array_remove_index(record->findings, i);
    }
}

/* The task's report has the `link`, and gets `refused` or `reserved`. */
static Outcome reserve(Task *task, G_GNUC_UNUSED void *state)
{
    const json_t *link = json_at(task->report, "link");
    g_autoptr(GError) error = NULL;
    g_autofree char *jobs = check_record(task->record, &error) ? find_jobs(task, &error) : NULL;
    if (jobs)
        g_set_error(&error, RW_ERROR, ERR_REFUSED, "%s still runs %s; try again when it is idle",
                    task->host->name, jobs);
    if (error) {
        json_put(task->report, "refused", error->message);
        return OUTCOME_DONE;
    }
    drop_finding(task->record, json_text(disabled_end(link, 1), "port"));
    disabled_report(link, CODE_FABRIC_DISABLED, NULL, task->record->findings);
    json_object_set_new(task->report, "reserved", json_true());
    return OUTCOME_DONE;
}

static JobRun *prepare(const Job *job, const Site *site, Ledger *ledger, Host *host, GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    if (host)
        g_ptr_array_add(hosts, host);
    return job_prepare(job, site, ledger, NULL, hosts, error);
}

bool link_host_reserve(const Site *site, Ledger *ledger, const json_t *link, GError **error)
{
    static const Step reserve_step = {.name = "fabric", .run = reserve};
    Host *host = link_host(site, link);
    if (!host)
        return true;
    g_autoptr(Record) record = ledger_peek(ledger, host->name, SECTION_NONE);
    bool can_log_in = host->address && (record->has_os || site->ssh.key);
    Job job = {.options = {.named = true, .selected = true},
               .steps = STEPS(&reserve_step),
               .needs = site->scheduler.kind == SCHEDULER_NONE && can_log_in ? NEED_SSH : 0};
    g_autoptr(JobRun) job_run = prepare(&job, site, ledger, host, error);
    if (!job_run)
        return false;
    const Task *task = run_find_task(job_engine(job_run), host);
    json_object_set_new(task->report, "link", json_deep_copy(link));
    if (!job_play(job_run, NULL, error))
        return false;
    if (g_atomic_int_get(&job_engine(job_run)->cancelled))
        return fail(error, ERR_CANCELLED, "interrupted, so the link stays on");
    if (json_at(task->report, "refused"))
        return fail(error, ERR_REFUSED, "%s", json_text(task->report, "refused"));
    return json_at(task->report, "reserved") ||
           fail(error, ERR_BUSY, "another run is at work on %s; wait for it to end", host->name);
}

static Outcome close_findings(Task *task, G_GNUC_UNUSED void *state)
{
    JSON_EACH (listed, task->options->mended)
        if (same(json_text(listed, "host"), task->host->name) && disabled_is_code(json_text(listed, "code")))
            drop_finding(task->record, json_text(listed, "subject"));
    return OUTCOME_DONE;
}

const Step link_enabled_step = {.name = "repair", .run = close_findings};

bool link_host_release(const Site *site, Ledger *ledger, const json_t *link, json_t *result, GError **error)
{
    Host *host = link_host(site, link);
    g_autoptr(json_t) mended =
        host ? json_pack("[{ss ss sO}]", "host", host->name, "code", code_info(CODE_FABRIC_DISABLED)->code,
                         "subject", json_at(disabled_end(link, 1), "port"))
             : NULL;
    Job job = {.options = {.named = true, .selected = true, .mended = mended},
               .steps = STEPS(&link_enabled_step)};
    g_autoptr(JobRun) job_run = prepare(&job, site, ledger, host, error);
    if (!job_run || !job_play(job_run, NULL, error))
        return false;
    FOR_EACH (const char, alarm, result ? job_engine(job_run)->alarms : NULL)
        json_append_to(result, "alarms", alarm);
    return true;
}
