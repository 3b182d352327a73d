#include "provision/jobs/fabric.h"

#include "base/clock.h"
#include "base/template.h"
#include "inventory/demands.h"
#include "inventory/waiver.h"
#include "pool/ledger/readings.h"
#include "provision/engine/run.h"
#include "provision/steps/probe.h"
#include "provision/views/cabling.h"

#define READ_SECONDS 540 /* more than the deadlines in templates/probe/fabric.sh */

static Snapshot *read_there(Task *task, const char *script, GError **error)
{
    Outcome outcome;
    g_autoptr(Ssh) ssh = probe_host_open(task, &outcome);
    const Finding *finding = task->found->len ? task->found->pdata[0] : NULL;
    return ssh ? snapshot_capture(ssh, script, READ_SECONDS, error)
               : fail_null(error, ERR_CONNECT, "%s: %s", task->host->name,
                           finding ? finding->message : "no answer");
}

Snapshot *fabric_read(const Site *site, Ledger *ledger, Host *host, GError **error)
{
    g_autofree char *script = template_source(site->templates, "fabric.sh", error);
    if (!script || !host)
        return script ? snapshot_capture_here(script, error) : NULL;
    Job job = {.site = site, .dry = true};
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_ptr_array_add(hosts, host);
    g_autoptr(Run) run = run_new(&job, ledger, hosts, NEED_SSH, error);
    return run ? read_there(run_tasks(run)->pdata[0], script, error) : NULL;
}

FabricVerdict *fabric_assess(const Site *site, Ledger *ledger, const Snapshot *snapshot, GError **error)
{
    g_autoptr(GPtrArray) records = cables_load_records(site, ledger, NULL);
    g_autoptr(json_t) earlier = readings_load(ledger, FABRIC_READING), guids = cables_guids(records),
                      changed = json_object();
    /* A change of state that the fabric check itself caused was no restart. */
    FOR_EACH (const Record, record, records)
        if (!record_has_failure(record, "fabric") && (record->has_os || record->install))
            json_object_set_new(changed, record->name,
                                json_real(record->install ? clock_wall() : record->since));
    return ledger_check(ledger, error)
               ? fabric_judge(&(FabricEvidence){site, snapshot, clock_wall(), guids, changed, earlier})
               : NULL;
}

/* An adapter has no link until a system drives it, so that is held only against a host that runs one. */
static Outcome take_findings(Task *task)
{
    const FabricVerdict *verdict = task->job->fabric;
    const Record *record = task->record;
    const GPtrArray *findings = g_hash_table_lookup(verdict->hosts, task->host);
    bool running = record->has_os && !record->install && !same(record->hardware->power, "off");
    FOR_EACH (const Finding, finding, findings)
        if (running || !finding_is(finding, CODE_FABRIC_MISSING_LINK))
            g_ptr_array_add(task->found, finding_copy(finding));
    waivers_apply(task->host, task->found);
    FOR_EACH (const Finding, open, verdict->has_counters ? NULL : record->findings)
        if (finding_is(open, CODE_FABRIC_ERRORS) || finding_is(open, CODE_FABRIC_FLAPPING))
            g_ptr_array_add(task->found, finding_copy(open));
    record_set_findings(task->record, "fabric", task->found);
    demands_note_passes(task->host, record->passed_plan, WORDS("fabric"), task->found);
    return findings_worst(task->found) >= RESULT_UNKNOWN ? OUTCOME_STOP : OUTCOME_DONE;
}

static const Step fabric_step = {"fabric", take_findings, false, NULL};

static bool is_concerned(const json_t *host)
{
    JSON_EACH (finding, json_at(host, "findings"))
        if (g_str_has_prefix(json_text(finding, "code"), "fabric.") ||
            same(json_text(finding, "code"), code_info(CODE_HOST_BUSY)->code))
            return true;
    return false;
}

bool fabric_apply(Job *job, Ledger *ledger, FabricVerdict *verdict, const Observer *observer, GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    FOR_EACH (Host, host, job->site->hosts)
        if (g_hash_table_contains(verdict->hosts, host))
            g_ptr_array_add(hosts, host);
    job->fabric = verdict;
    g_autoptr(Run) run = run_new(job, ledger, hosts, 0, error);
    if (!run || !run_steps(run, STEPS(&fabric_step), observer, error) ||
        (!job->dry && verdict->reading && !readings_store(ledger, FABRIC_READING, verdict->reading, error)) ||
        !run_finish(run, error))
        return false;
    g_autoptr(json_t) report = run_report(run, SECTION_HARDWARE);
    json_t *concerned = json_array();
    JSON_EACH (host, json_at(report, "hosts"))
        if (is_concerned(host))
            json_array_append(concerned, host);
    json_object_update_new(verdict->result,
                           json_pack("{so sO*}", "hosts", concerned, "alarms", json_at(report, "alarms")));
    return true;
}
