#include "provision/jobs/fabric.h"

#include "base/clock.h"
#include "base/template.h"
#include "inventory/demands.h"
#include "inventory/waiver.h"
#include "pool/ledger/readings.h"
#include "pool/ledger/subjects.h"
#include "provision/steps/validation/intermittent.h"
#include "provision/steps/validation/probe.h"
#include "provision/views/cabling.h"

#define READ_SECONDS 540 /* more than the deadlines in templates/probe/fabric.sh */

/* What the step that reads the fabric leaves for its caller. */
typedef struct {
    const char *script;
    Snapshot *snapshot;
    GError *error;
} Reading;

static Reading *reading_of(const Task *task)
{
    static const StateKind kind = {.size = sizeof(Reading)};
    return task_state(task, &kind);
}

static Outcome read_there(Task *task, G_GNUC_UNUSED void *state)
{
    Reading *reading = reading_of(task);
    Outcome outcome;
    g_autoptr(Ssh) ssh = probe_host_open(task, &outcome);
    if (ssh)
        reading->snapshot = snapshot_capture(ssh, reading->script, READ_SECONDS, &reading->error);
    else if (outcome == OUTCOME_STOP)
        g_set_error(&reading->error, RW_ERROR, ERR_CONNECT, "%s: %s", task->host->name,
                    ((Finding *)task->found->pdata[0])->message);
    return outcome;
}

Snapshot *fabric_read(const Site *site, Ledger *ledger, Host *host, GError **error)
{
    g_autofree char *script = template_source(site->templates, "fabric.sh", error);
    if (!script || !host)
        return script ? snapshot_capture_here(script, error) : NULL;
    static const Step read_step = {.name = "fabric", .run = read_there};
    Job job = {.steps = STEPS(&read_step), .needs = NEED_SSH, .dry = true};
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_ptr_array_add(hosts, host);
    g_autoptr(JobRun) job_run = job_prepare(&job, site, ledger, NULL, hosts, error);
    if (!job_run)
        return NULL;
    Reading *reading = reading_of(run_find_task(job_engine(job_run), host));
    reading->script = script;
    job_play(job_run, NULL, NULL);
    if (!reading->snapshot && !reading->error)
        return fail_null(error, ERR_CANCELLED, "interrupted, so the fabric was not read");
    if (reading->error)
        g_propagate_error(error, reading->error);
    return reading->snapshot;
}

FabricVerdict *fabric_assess(const Site *site, Ledger *ledger, const Snapshot *snapshot, GError **error)
{
    g_autoptr(GPtrArray) records = cables_load_records(site, ledger, NULL),
                         open = subject_findings_load(ledger, "fabric");
    g_autoptr(json_t) earlier = readings_load(ledger, FABRIC_READING), guids = cables_guids(records),
                      changed = json_object();
    /* A change of state that the fabric check itself caused was no restart. */
    FOR_EACH (const Record, record, records)
        if (!record_has_failure(record, "fabric") && (record->has_os || record->operation))
            json_object_set_new(changed, record->name,
                                json_real(record->operation ? clock_wall() : record->since));
    return ledger_check(ledger, error)
               ? fabric_judge(&(FabricEvidence){site, snapshot, clock_wall(), guids, changed, earlier, open})
               : NULL;
}

/* An adapter has no link until a system drives it, so that is held only against a host that runs one. */
static Outcome take_findings(Task *task, G_GNUC_UNUSED void *state)
{
    const FabricVerdict *verdict = task->options->fabric;
    const Record *record = task->record;
    const GPtrArray *findings = g_hash_table_lookup(verdict->hosts, task->host);
    bool running = record->has_os && !record->operation && !same(record_identity(record)->power, "off");
    FOR_EACH (const Finding, finding, findings)
        if (running || !finding_is(finding, CODE_FABRIC_MISSING_LINK))
            g_ptr_array_add(task->found, finding_copy(finding));
    waivers_apply(task->host, task->found);
    FOR_EACH (const Finding, open, verdict->has_counters ? NULL : record->findings)
        if (finding_of_check(open, "fabric") && finding_is_intermittent(open))
            g_ptr_array_add(task->found, finding_copy(open));
    intermittent_keep(task, "fabric", true);
    record_set_findings(task->record, "fabric", task->found);
    demands_note_passes(task->host, record->passed_plan, WORDS("fabric"), task->found);
    return findings_worst(task->found) >= RESULT_UNKNOWN ? OUTCOME_STOP : OUTCOME_DONE;
}

typedef struct {
    Service service;
    Run *run;
} Keeper;

/* The next reading is compared with this one, so it is kept only once the hosts have their findings. */
static void keep_reading(Service *service)
{
    Run *run = ((Keeper *)service)->run;
    const FabricVerdict *verdict = run->options->fabric;
    if (!verdict->reading || run->dry || g_atomic_int_get(&run->cancelled))
        return;
    ledger_begin(run->ledger);
    readings_put(run->ledger, FABRIC_READING, verdict->reading);
    subject_findings_save(run->ledger, "fabric", verdict->open);
    /* A failure sticks, so the job reports it when it updates the repairs. */
    ledger_commit(run->ledger, NULL);
}

static bool is_concerned(const json_t *host)
{
    JSON_EACH (finding, json_at(host, "findings"))
        if (g_str_has_prefix(json_text(finding, "code"), "fabric.") ||
            same(json_text(finding, "code"), code_info(CODE_HOST_BUSY)->code))
            return true;
    return false;
}

bool fabric_apply(Job *job, const Site *site, Ledger *ledger, FabricVerdict *verdict,
                  const Observer *observer, GError **error)
{
    static const Step judge_step = {.name = "fabric", .run = take_findings};
    static const Step *const steps[] = {&judge_step, NULL};
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    FOR_EACH (Host, host, site->hosts)
        if (g_hash_table_contains(verdict->hosts, host))
            g_ptr_array_add(hosts, host);
    job->options.fabric = verdict;
    job->steps = steps;
    g_autoptr(JobRun) job_run = job_prepare(job, site, ledger, NULL, hosts, error);
    if (!job_run)
        return false;
    Keeper keeper = {{.finish = keep_reading}, job_engine(job_run)};
    run_add_service(keeper.run, g_memdup2(&keeper, sizeof keeper));
    if (!job_play(job_run, observer, error))
        return false;
    bool is_fine;
    g_autoptr(json_t) report = job_report(job_run, SECTION_HARDWARE, &is_fine);
    json_t *concerned = json_array();
    JSON_EACH (host, json_at(report, "hosts"))
        if (is_concerned(host))
            json_array_append(concerned, host);
    json_object_update_new(verdict->result,
                           json_pack("{so sO*}", "hosts", concerned, "alarms", json_at(report, "alarms")));
    return true;
}
