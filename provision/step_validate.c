/* Probe, parse, judge; a host that has a system and passes every check becomes usable. */
#include "base/clock.h"
#include "pool/replacements.h"
#include "pool/trades.h"
#include "provision/install.h"
#include "provision/override.h"
#include "provision/probing.h"
#include "provision/steps.h"
#include "validate/learn.h"
#include "validate/load.h"
#include "validate/lsblk.h"
#include "validate/makeup.h"
#include "validate/sightings.h"

static Evidence evidence_of(const Task *task, const Snapshot *snapshot)
{
    return (Evidence){task->job->site, task->host, task->record->hardware, snapshot};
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

/* A check that the site file no longer has could never close its findings. */
static void drop_former_checks(Task *task)
{
    g_autoptr(json_t) present = checks_unknown(task->host, &(Choice){0}),
                      stored = json_copy(task->record->checks);
    const char *name;
    json_t *result;
    json_object_foreach (stored, name, result)
        if (!json_object_get(present, name) && !same(name, "bmc") && !same(name, load_check.name)) {
            record_set_findings(task->record, name, NULL);
            json_object_del(task->record->checks, name);
        }
}

/* On NULL, return *outcome. */
static Snapshot *probe(Task *task, Outcome *outcome)
{
    Choice choice = probing_choice(task);
    Snapshot *snapshot = probing_take(task, &choice, outcome);
    if (!snapshot && *outcome == OUTCOME_STOP)
        json_object_update_new(task->record->checks, checks_unknown(task->host, &choice));
    return snapshot;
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

static bool has_passed(const Task *task)
{
    const Record *record = task->record;
    g_autoptr(json_t) asked = checks_unknown(task->host, &(Choice){0});
    const char *name;
    json_t *result;
    json_object_foreach (asked, name, result)
        if (same(json_string_value(result), result_name(RESULT_UNKNOWN)) &&
            !json_object_get(record->checks, name))
            return false;
    json_object_foreach (record->checks, name, result)
        if (!same(name, "bmc") && result_from_name(json_string_value(result)) >= RESULT_UNKNOWN)
            return false;
    return record->has_os && !record->install && !record_is_stopped(record) && !load_is_owed(task);
}

static void promote(Task *task)
{
    Record *record = task->record;
    if (!has_passed(task))
        return;
    replacements_settle(record);
    if (record->drain && task->job->resumes) {
        set_text(&record->drain, NULL);
        task_add_event(task, "drain", "resumed");
    }
    if (record->drain || (record->stage != STAGE_USABLE && ++record->clean_rounds < task->job->clean_rounds))
        return;
    record->stage = STAGE_USABLE;
    record->clean_rounds = 0;
    record->removed_at = 0;
}

/* A restart wipes what a vendor would ask to see. */
static void keep_evidence(Task *task, const Snapshot *snapshot)
{
    FOR_EACH (const Finding, finding, task->found)
        if (!task->evidence && finding->result == RESULT_FAIL &&
            !findings_have(task->record->findings, finding) &&
            (work_for(finding->code)->who != TRADE_OPERATOR || same(work_for(finding->code)->part, "GPU")))
            task->evidence = json_pack("{sf so}", "time", clock_wall(), "files", snapshot_files(snapshot));
}

static void see_machine(Task *task, const Snapshot *snapshot)
{
    g_autoptr(json_t) disks = makeup_disks(snapshot), gpus = makeup_gpus(snapshot), adapters = json_object();
    const char *name;
    json_t *guid;
    json_object_foreach (json_at(task->record->ports, "guids"), name, guid)
        json_put(adapters, json_string_value(guid), name);
    task_see_parts(task, "system_disks", "drive", disks);
    task_see_parts(task, "system_gpus", "GPU", gpus);
    task_see_parts(task, "system_adapters", "InfiniBand adapter", adapters);
    makeup_shape(snapshot, task->record->hardware, task->record->shape);
}

static void save(Task *task, const Snapshot *snapshot)
{
    g_autofree char *directory = g_build_filename(task->job->save_to, task->host->name, NULL);
    g_autoptr(GError) error = NULL;
    if (!snapshot_save(snapshot, directory, &error))
        json_put(task->report, "error", error->message);
}

static json_t *judge(Task *task, const Snapshot *snapshot)
{
    Evidence evidence = evidence_of(task, snapshot);
    Choice choice = probing_choice(task);
    learn_traits(snapshot, task->record->traits);
    sightings_keep(snapshot, task->record->ports);
    task->record->unsaved |= BULK_PORTS;
    if (choice.load)
        load_measure(&evidence, task->record->traits);
    return checks_run(&evidence, &choice, task->found);
}

static Outcome take_in(Task *task, const Snapshot *snapshot)
{
    Record *record = task->record;
    if (task->tries++ == 0)
        task->step_since = clock_now();
    g_autoptr(json_t) results = judge(task, snapshot);
    if (should_settle(task))
        return task_wait(task, 2, "LLDP and the time daemon to settle");
    json_object_update_new(record->counters, snapshot_counters(snapshot));
    record->unsaved |= BULK_COUNTERS;
    if (task->job->save_to)
        save(task, snapshot);
    if (record->has_os && !(record->root_disks && *record->root_disks))
        record_root_disks(record, snapshot);
    if (task->loaded)
        set_text(&record->load_id, NULL);
    drop_former_checks(task);
    see_machine(task, snapshot);
    keep_evidence(task, snapshot);
    Outcome outcome = keep_results(task, results);
    promote(task);
    if (load_is_owed(task) && !task->job->may_install && !task->job->load && !task->job->only_checks)
        findings_add(task->report_findings, CODE_LOAD_UNKNOWN, "burn-in",
                     "the profile requires one before the pool, and it has had none");
    return outcome;
}

/* Takes the snapshot. */
static Outcome judge_live(Task *task, Snapshot *snapshot)
{
    task_take_processor(task);
    Outcome outcome = take_in(task, snapshot);
    snapshot_free(snapshot);
    task_leave_processor(task);
    return outcome;
}

static Outcome validate(Task *task)
{
    Outcome outcome;
    Snapshot *snapshot = probe(task, &outcome);
    return snapshot ? judge_live(task, snapshot) : outcome;
}

static Outcome judge_load(Task *task)
{
    return task->loaded ? validate(task) : OUTCOME_DONE;
}

static Outcome adopt(Task *task)
{
    Record *record = task->record;
    Outcome outcome;
    g_autoptr(Snapshot) snapshot = probing_take(task, &(Choice){0}, &outcome);
    if (!snapshot || (outcome = override_clear(task)))
        return outcome;
    task_note(task, "adopted as it is");
    record->has_os = true;
    install_end(record);
    record_root_disks(record, snapshot);
    for (const char *const *check = retry_step.judges; *check; check++)
        record_set_findings(record, *check, NULL);
    return judge_live(task, g_steal_pointer(&snapshot));
}

/* What the ledger holds against the host is set aside, since the result speaks of the snapshot alone. */
static Snapshot *load_saved(Task *task)
{
    g_autofree char *directory = g_build_filename(task->job->judge_from, task->host->name, NULL);
    g_autoptr(GError) error = NULL;
    Snapshot *snapshot = snapshot_load(directory, &error);
    if (!snapshot)
        json_put(task->report, "error", error->message);
    g_ptr_array_set_size(task->record->findings, 0);
    json_object_clear(task->record->checks);
    json_object_clear(task->record->traits);
    return snapshot;
}

static Outcome judge_saved(Task *task)
{
    g_autoptr(Snapshot) snapshot = load_saved(task);
    if (!snapshot)
        snapshot = snapshot_new();
    const char *const *only = task->job->only_checks;
    task->loaded = task->job->load || (only ? g_strv_contains(only, load_check.name) : load_is_in(snapshot));
    g_autoptr(json_t) results = judge(task, snapshot);
    return keep_results(task, results);
}

static Outcome learn(Task *task)
{
    Outcome outcome = OUTCOME_STOP;
    g_autoptr(Snapshot) snapshot = task->job->judge_from
                                       ? load_saved(task)
                                       : probing_take(task, &(Choice){.every_part = true}, &outcome);
    if (snapshot)
        json_object_set_new(task->report, "expect", learn_expect(snapshot, task->record->hardware));
    return snapshot ? OUTCOME_DONE : outcome;
}

const Step validate_step = {"validate", validate, false, NULL};
const Step judge_load_step = {"validate", judge_load, false, NULL};
const Step adopt_step = {"adopt", adopt, false, NULL};
const Step judge_saved_step = {"validate", judge_saved, false, NULL};
const Step learn_step = {"probe", learn, false, NULL};
