/* Probe, parse, judge; a host that has a system and passes every check becomes usable. */
#include "base/clock.h"
#include "provision/contact.h"
#include "provision/install.h"
#include "provision/steps.h"
#include "validate/checks.h"
#include "validate/lsblk.h"
#include "validate/probe.h"

static bool is_chosen(const Task *task, const Check *check)
{
    return !task->job->only_checks || g_strv_contains(task->job->only_checks, check->name);
}

static json_t *run_checks(Task *task, const Snapshot *snapshot)
{
    Evidence evidence = {task->job->site, task->host, task->record->hardware, snapshot};
    json_t *results = json_object();
    for (const Check *const *check = all_checks; *check; check++)
        if (is_chosen(task, *check))
            json_put(results, (*check)->name, result_name(check_run(*check, &evidence, task->found)));
    return results;
}

static Outcome keep_results(Task *task, json_t *results)
{
    Record *record = task->record;
    const char *name;
    json_t *result;
    json_object_foreach (results, name, result) {
        json_object_set(record->checks, name, result);
        record_set_findings(record, name, task->found);
    }
    return findings_worst(task->found) >= RESULT_UNKNOWN ? OUTCOME_STOP : OUTCOME_DONE;
}

static Outcome mark_unknown(Task *task, Outcome outcome)
{
    for (const Check *const *check = all_checks; *check && outcome == OUTCOME_STOP; check++)
        if (is_chosen(task, *check))
            json_put(task->record->checks, (*check)->name,
                     result_name(check_applies(*check, task->host) ? RESULT_UNKNOWN : RESULT_SKIPPED));
    return outcome;
}

/* `up` gives LLDP time to arrive, and a host that it has just started time to set its clock. */
static bool should_settle(const Task *task)
{
    if (!task->job->may_install || task_overdue(task, task->job->site->timeouts.settle))
        return false;
    bool unsettled = false, has_ntp = task->host->network && task->host->network->ntp[0];
    FOR_EACH (const Finding, finding, task->found)
        unsettled |= finding_may_settle(finding) &&
                     (finding->result == RESULT_UNKNOWN || (task->just_started && has_ntp));
    return unsettled;
}

static void record_root_disks(Record *record, const Snapshot *snapshot)
{
    g_autoptr(GPtrArray) disks = lsblk_read(snapshot, NULL);
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    FOR_EACH (const Disk, disk, disks)
        if (disk->holds_root && disk_id(disk))
            g_strv_builder_add(ids, disk_id(disk));
    g_strfreev(record->root_disks);
    record->root_disks = g_strv_builder_end(ids);
}

static void promote(Record *record)
{
    for (const Check *const *check = all_checks; *check; check++)
        if (result_from_name(json_text(record->checks, (*check)->name)) >= RESULT_UNKNOWN)
            return;
    if (record->has_os && !record->install && !record_is_stopped(record))
        record->stage = STAGE_USABLE;
}

/* On NULL, return *outcome. The key is bound only once the machine has proved to be the right one. */
static Snapshot *probe(Task *task, Outcome *outcome)
{
    const Site *site = task->job->site;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) checks = g_ptr_array_new();
    for (const Check *const *check = all_checks; *check; check++)
        if (is_chosen(task, *check) && check_applies(*check, task->host))
            g_ptr_array_add(checks, (Check *)*check);
    g_autoptr(Ssh) ssh = contact_ssh(task, site->ssh.port, &error);
    if (ssh && (*outcome = contact_check_key(task, ssh)))
        return NULL;
    g_autoptr(Snapshot) snapshot =
        ssh && contact_login(task, ssh, &error) ? probe_run(ssh, site, task->host, checks, &error) : NULL;
    if (!snapshot) {
        bool booting =
            task->just_started && error->code != ERR_LOGIN && !task_overdue(task, site->timeouts.boot);
        *outcome = booting ? task_wait(task, 0.5, "the host to answer SSH") : contact_ssh_failed(task, error);
        return NULL;
    }
    if ((*outcome = contact_check_machine(task, snapshot)))
        return NULL;
    snapshot_add_earlier(snapshot, task->record->counters);
    set_text(&task->record->ssh_key, ssh_host_key(ssh));
    record_set_findings(task->record, "ssh", NULL);
    return g_steal_pointer(&snapshot);
}

static void save(Task *task, const Snapshot *snapshot)
{
    g_autofree char *directory = g_build_filename(task->job->save_to, task->host->name, NULL);
    g_autoptr(GError) error = NULL;
    if (!snapshot_save(snapshot, directory, &error))
        json_put(task->report, "error", error->message);
}

static Outcome judge_live(Task *task, const Snapshot *snapshot)
{
    Record *record = task->record;
    if (task->tries++ == 0)
        task->step_since = clock_now();
    g_autoptr(json_t) results = run_checks(task, snapshot);
    if (should_settle(task))
        return task_wait(task, 2, "LLDP and the time daemon to settle");
    json_object_update_new(record->counters, snapshot_counters(snapshot));
    if (task->job->save_to)
        save(task, snapshot);
    if (record->has_os && !(record->root_disks && *record->root_disks))
        record_root_disks(record, snapshot);
    Outcome outcome = keep_results(task, results);
    promote(record);
    return outcome;
}

static Outcome validate(Task *task)
{
    Outcome outcome;
    g_autoptr(Snapshot) snapshot = probe(task, &outcome);
    return snapshot ? judge_live(task, snapshot) : mark_unknown(task, outcome);
}

static Outcome adopt(Task *task)
{
    Record *record = task->record;
    Outcome outcome;
    g_autoptr(Snapshot) snapshot = probe(task, &outcome);
    if (!snapshot || (outcome = power_disarm(task)))
        return outcome;
    task_note(task, "adopted as it is");
    record->has_os = true;
    install_end(record);
    record_root_disks(record, snapshot);
    for (const char *const *check = retry_step.judges; *check; check++)
        record_set_findings(record, *check, NULL);
    return judge_live(task, snapshot);
}

/* The result speaks of the snapshot alone, so what the ledger holds against the host is set aside. */
static Outcome judge_saved(Task *task)
{
    g_autofree char *directory = g_build_filename(task->job->judge_from, task->host->name, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Snapshot) snapshot = snapshot_load(directory, &error);
    if (!snapshot) {
        json_put(task->report, "error", error->message);
        snapshot = snapshot_new();
    }
    g_ptr_array_set_size(task->record->findings, 0);
    json_object_clear(task->record->checks);
    g_autoptr(json_t) results = run_checks(task, snapshot);
    return keep_results(task, results);
}

const Step validate_step = {"validate", validate, false, NULL};
const Step adopt_step = {"adopt", adopt, false, NULL};
const Step judge_saved_step = {"validate", judge_saved, false, NULL};
