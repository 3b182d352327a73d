#include "provision/jobs/fabric.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/template.h"
#include "inventory/demands.h"
#include "inventory/waiver.h"
#include "pool/ledger/readings.h"
#include "pool/ledger/subjects.h"
#include "provision/steps/validation/intermittent.h"
#include "provision/steps/validation/probe.h"
#include "provision/views/cabling.h"
#include "validate/fabric/disabled.h"
#include "validate/parse/lines.h"

#define READ_SECONDS 540 /* more than the deadlines in templates/probe/fabric.sh */

#define EVENTS_READING "fabric events" /* the `recent` and `reported` of the last verdict that had events */
#define MENDED_READING "fabric work"   /* by name, when fabric_note_mended was last told of it */

void fabric_input_clear(FabricInput *input)
{
    snapshot_free(input->snapshot);
    g_free(input->trouble);
    event_log_free(input->events);
    g_free(input->events_trouble);
    json_decref(input->unhealthy);
}

bool fabric_lock(Ledger *ledger, double patience, GError **error)
{
    for (double began = clock_now(); !ledger_lock_fabric(ledger, true);) {
        if (clock_now() - began > patience)
            return fail(error, ERR_BUSY, "another run is still reading or changing the fabric");
        if (signals_await(clock_backoff(clock_now() - began, 0.05, 1)))
            return fail(error, ERR_CANCELLED, "interrupted while another run was at work on the fabric");
    }
    return true;
}

bool fabric_choose_host(const Site *site, const char *name, Host **host, GError **error)
{
    const char *chosen = name ? name : site->fabric.on;
    *host = chosen ? site_find_host(site, chosen) : NULL;
    return *host || !chosen || fail(error, ERR_INPUT, "--on: the site has no host '%s'", chosen);
}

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

Snapshot *fabric_run(const Site *site, Ledger *ledger, Host *host, FabricReads reads, const char *more,
                     GError **error)
{
    g_autofree char *source = template_source(site->templates, "fabric.sh", error);
    if (!source)
        return NULL;
    g_autoptr(GRegex) unwanted =
        lines_pattern(reads == READS_LINKS ? "^section ibqueryerrors.*" : "^section .*");
    g_autofree char *wanted =
        reads == READS_ALL ? g_strdup(source) : g_regex_replace_literal(unwanted, source, -1, 0, "", 0, NULL);
    g_autofree char *script = g_strconcat(wanted, "\n", more, NULL);
    if (!host)
        return snapshot_capture_here(script, error);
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

Snapshot *fabric_read(const Site *site, Ledger *ledger, Host *host, GError **error)
{
    return fabric_run(site, ledger, host, READS_ALL, "", error);
}

void fabric_note_mended(Ledger *ledger, const json_t *names)
{
    g_autoptr(json_t) reading = readings_load(ledger, FABRIC_READING),
                      times = readings_load(ledger, MENDED_READING);
    if (!times)
        times = json_object();
    JSON_EACH (name, names) {
        g_autofree char *key = g_ascii_strdown(json_string_value(name), -1);
        json_object_set_new(times, key, json_real(clock_wall()));
        if (reading)
            json_object_set_new(json_ensure(reading, "mended", json_object()), key, json_true());
    }
    readings_put(ledger, MENDED_READING, times);
    if (reading)
        readings_put(ledger, FABRIC_READING, reading);
}

/* A lasting fault also closes by a waiver or by a test under load, and that too puts its events behind it. */
static json_t *load_closings(Ledger *ledger)
{
    g_autoptr(json_t) codes = json_array(), mended = readings_load(ledger, MENDED_READING);
    for (Code code = 0; code < CODE_COUNT; code++)
        if (code_info(code)->flags & IS_INTERMITTENT && g_str_has_prefix(code_names[code], "fabric."))
            json_array_append_new(codes, json_string(code_names[code]));
    json_t *closings = subject_findings_closings(ledger, codes), *time;
    const char *name;
    json_object_foreach (mended, name, time)
        if (json_number_value(time) > json_number_value(json_object_get(closings, name)))
            json_object_set(closings, name, time);
    return closings;
}

static bool is_resting(const Record *record)
{
    return record->operation || record->switched_off || same(record_identity(record)->power, "off");
}

FabricVerdict *fabric_assess(const Site *site, Ledger *ledger, const FabricInput *input, GError **error)
{
    g_autoptr(GPtrArray) records = cables_load_records(site, ledger, NULL),
                         open = subject_findings_load(ledger, "fabric");
    g_autoptr(json_t) earlier = readings_load(ledger, FABRIC_READING), guids = cables_guids(records),
                      disabled = readings_load(ledger, DISABLED_READING), changed = json_object(),
                      resting = json_object(),
                      kept = input->events ? readings_load(ledger, EVENTS_READING) : NULL,
                      closed = input->events ? load_closings(ledger) : NULL;
    FOR_EACH (const Record, record, records) {
        /* A change of state that the fabric check itself caused was no restart. */
        if (!record_has_failure(record, "fabric") && (record->has_os || record->operation))
            json_object_set_new(changed, record->name,
                                json_real(record->operation ? clock_wall() : record->since));
        if (is_resting(record))
            json_object_set_new(resting, record->name, json_true());
    }
    if (!ledger_check(ledger, error))
        return NULL;
    if (input->events)
        event_log_recall(input->events, json_at(kept, "recent"));
    return fabric_judge(&(FabricEvidence){.site = site,
                                          .snapshot = input->snapshot,
                                          .time = clock_wall(),
                                          .guids = guids,
                                          .changed = changed,
                                          .earlier = earlier,
                                          .open = open,
                                          .trouble = input->trouble,
                                          .is_live = input->is_live,
                                          .disabled = disabled,
                                          .unhealthy = input->unhealthy,
                                          .events = input->events,
                                          .events_trouble = input->events_trouble,
                                          .closed = closed,
                                          .reported = json_at(kept, "reported"),
                                          .resting = resting});
}

/* Whether the reading says nothing about this open finding of a host. */
static bool is_unjudged(const Task *task, const Finding *open)
{
    const FabricVerdict *verdict = task->options->fabric;
    if (!finding_of_check(open, "fabric") || disabled_is_finding(open) || findings_have(task->found, open))
        return false;
    return g_hash_table_contains(verdict->unread, task->host) ||
           (!verdict->has_counters && finding_is_intermittent(open));
}

static bool is_of_absence(const Finding *finding)
{
    return finding_is(finding, CODE_FABRIC_MISSING_LINK) || finding_is(finding, CODE_FABRIC_LINK_DOWN) ||
           finding_is(finding, CODE_FABRIC_HOST_DOWN);
}

/* An adapter has no link until a system drives it, so that is held only against a host that runs one. */
static Outcome take_findings(Task *task, G_GNUC_UNUSED void *state)
{
    const FabricVerdict *verdict = task->options->fabric;
    const Record *record = task->record;
    const GPtrArray *findings = g_hash_table_lookup(verdict->hosts, task->host);
    bool running = record->has_os && !record->operation && !same(record_identity(record)->power, "off");
    FOR_EACH (const Finding, finding, findings)
        if (running || !is_of_absence(finding))
            g_ptr_array_add(task->found, finding_copy(finding));
    waivers_apply(task->host, task->found);
    FOR_EACH (const Finding, open, record->findings)
        if (is_unjudged(task, open))
            g_ptr_array_add(task->found, finding_copy(open));
    intermittent_keep(task, "fabric", true);
    record_set_findings(task->record, "fabric", task->found);
    if (!g_hash_table_contains(verdict->unread, task->host))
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
    if ((!verdict->reading && !verdict->recent) || run->dry || g_atomic_int_get(&run->cancelled))
        return;
    ledger_begin(run->ledger);
    if (verdict->reading)
        readings_put(run->ledger, FABRIC_READING, verdict->reading);
    if (verdict->recent) {
        g_autoptr(json_t) kept =
            json_pack("{sO sO}", "recent", verdict->recent, "reported", verdict->reported);
        readings_put(run->ledger, EVENTS_READING, kept);
    }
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
