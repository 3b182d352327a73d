/* Probe, parse, judge; a host that has a system and passes every check becomes usable. */
#include "base/clock.h"
#include "inventory/demands.h"
#include "inventory/site/custom_checks.h"
#include "pool/repairs/replacements.h"

#include "provision/install/install.h"
#include "provision/services/census.h"
#include "provision/steps/override.h"
#include "provision/steps/probe.h"
#include "provision/steps/steps.h"
#include "provision/steps/unasked.h"
#include "validate/cabling/observed.h"
#include "validate/checks/burn_in/burn_in.h"

#include "validate/parse/lsblk.h"
#include "validate/parts.h"
#include "validate/tally.h"

static CheckInput evidence_of(const Task *task, const Snapshot *snapshot)
{
    return (CheckInput){task->site, task->host, record_hardware(task->record), snapshot};
}

static bool is_quick(const char *check)
{
    return !same(check, "bmc") && !same(check, load_check.name);
}

/* A check that has not run has the result of the findings that are left of it. */
static void keep_result(Task *task, const CheckInput *evidence, const char *name, bool ran)
{
    Record *record = task->record;
    unasked_keep(task, evidence, name, ran);
    Result worst = ran ? RESULT_PASS : RESULT_SKIPPED;
    FOR_EACH (const Finding, finding, task->found)
        if (finding_of_check(finding, name))
            worst = MAX(worst, finding->result);
    json_put(record->checks, name, result_name(worst));
    record_set_findings(record, name, task->found);
    if (ran && worst < RESULT_UNKNOWN)
        tally_accept(record->tally, task->host, name, task->found);
}

/* The site's own checks that the record knows of, and the site file no longer has. */
static json_t *former_checks(const Task *task)
{
    json_t *names = json_copy(task->record->checks), *result;
    FOR_EACH (const Finding, open, task->record->findings) {
        g_autofree char *name = g_strndup(open->code, strcspn(open->code, "."));
        json_object_set_new(names, name, json_null());
    }
    const char *name;
    void *next;
    json_object_foreach_safe(names, next, name,
                             result) if (!own_check_may_be_called(name) || own_check_find(task->host, name))
        json_object_del(names, name);
    return names;
}

static Outcome keep_results(Task *task, const Snapshot *snapshot, json_t *results)
{
    CheckInput evidence = evidence_of(task, snapshot);
    g_autoptr(json_t) former = former_checks(task);
    const char *name;
    json_t *result;
    json_object_foreach (results, name, result) {
        const Check *check = check_find(name);
        keep_result(task, &evidence, name, !check || check_runs(check, &evidence));
    }
    json_object_foreach (former, name, result) {
        keep_result(task, &evidence, name, false);
        if (same(json_text(task->record->checks, name), result_name(RESULT_SKIPPED)))
            json_object_del(task->record->checks, name);
    }
    return findings_worst(task->found) >= RESULT_UNKNOWN ? OUTCOME_STOP : OUTCOME_DONE;
}

/* A check that was named and had nothing to judge is `unknown` in the result. That says nothing against the
 * host, so it stays out of the ledger. */
static void report_not_run(Task *task, const char *name, const char *why)
{
    const Check *check = check_find(name);
    Finding *finding = findings_add(task->report_findings, check ? check->unknown : CODE_CUSTOM_UNKNOWN, NULL,
                                    "the check could not run: %s", why);
    g_autofree char *code = g_strconcat(name, ".unknown", NULL);
    set_text(&finding->code, code);
    set_text(&finding->remedy,
             "Ask for it in the site file, or leave it out of `rackwake validate {host} --only`.");
    json_put(json_ensure(task->report, "checks", json_object()), name, result_name(RESULT_UNKNOWN));
}

static void report_not_judged(Task *task, const Snapshot *snapshot)
{
    CheckInput evidence = evidence_of(task, snapshot);
    CheckSelection choice = probe_selection(task);
    json_t *left_out = checks_not_judged(&evidence, &choice);
    json_object_set_new(task->report, "not_judged", left_out);
    for (const char *const *name = choice.only; name && *name; name++) {
        const char *result = json_text(task->record->checks, *name), *why = json_text(left_out, *name);
        if (is_quick(*name) && (!result || same(result, result_name(RESULT_SKIPPED))))
            report_not_run(task, *name, why ? why : "the host has no such check");
    }
}

/* Silence leaves the checks that the hardware had called for as unknown as those that are asked for. */
static void keep_silence(Task *task, const CheckSelection *choice)
{
    g_autoptr(json_t) results = checks_unknown(task->host, choice);
    const char *name;
    json_t *result;
    json_object_foreach (results, name, result) {
        const char *last = json_text(task->record->checks, name);
        if (same(json_string_value(result), result_name(RESULT_UNKNOWN)) ||
            (last && !same(last, result_name(RESULT_SKIPPED))))
            json_put(task->record->checks, name, result_name(RESULT_UNKNOWN));
    }
}

/* On NULL, return *outcome. */
static Snapshot *probe(Task *task, Outcome *outcome)
{
    CheckSelection choice = probe_selection(task);
    Snapshot *snapshot = probe_host_take(task, &choice, outcome);
    if (!snapshot && *outcome == OUTCOME_STOP)
        keep_silence(task, &choice);
    return snapshot;
}

/* `up` gives LLDP time to arrive. A host that rackwake has just started gets time for that and for its clock.
 */
static bool should_settle(const Task *task)
{
    if ((!task->options->waits_to_settle && !boot_of(task)->just_started) ||
        task_overdue(task, task->site->timeouts.settle))
        return false;
    bool unsettled = false, has_ntp = task->host->network && task->host->network->ntp[0];
    FOR_EACH (const Finding, finding, task->found)
        unsettled |= finding_may_settle(finding) &&
                     (finding->result == RESULT_UNKNOWN || (boot_of(task)->just_started && has_ntp));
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

/* What passed in another boot, or in one that is not known, counts no longer. True when the host is known to
 * have restarted. */
static bool follow_boot(Record *record, const Snapshot *snapshot)
{
    g_autofree char *boot = snapshot_value(snapshot, "boot.txt", "id");
    if (same(boot, record->checked_boot))
        return false;
    const char *name;
    json_t *result;
    void *next;
    json_object_foreach_safe(record->checks, next, name,
                             result) if (is_quick(name) &&
                                         result_from_name(json_string_value(result)) < RESULT_UNKNOWN)
        json_object_del(record->checks, name);
    bool restarted = boot && record->checked_boot;
    set_text(&record->checked_boot, boot);
    return restarted;
}

/* The quick checks that have yet to run in this boot, or since the site file began to ask for them. */
static json_t *checks_owed(const Task *task)
{
    g_autoptr(json_t) all = checks_unknown(task->host, &(CheckSelection){0});
    json_t *owed = json_array(), *result;
    const char *name;
    json_object_foreach (all, name, result) {
        const char *last = json_text(task->record->checks, name), *skipped = result_name(RESULT_SKIPPED);
        if (!last || (same(last, skipped) && !same(json_string_value(result), skipped)))
            json_array_append_new(owed, json_string(name));
    }
    return owed;
}

/* A host in the pool that has restarted is there on passes that no longer count. */
static void report_owed(Task *task, bool restarted)
{
    g_autoptr(json_t) owed = checks_owed(task);
    if (json_array_size(owed) == 0)
        return;
    if (restarted && task->record->stage == STAGE_USABLE) {
        task_note(task, "it has restarted, and not every check has run since");
        task_leave_pool(task);
    }
    if (task->record->stage == STAGE_INSTALLED)
        json_object_set(task->report, "checks_owed", owed);
}

static bool has_passed(const Task *task)
{
    const Record *record = task->record;
    g_autoptr(json_t) owed = checks_owed(task);
    if (json_array_size(owed))
        return false;
    const char *name;
    json_t *result;
    json_object_foreach (record->checks, name, result)
        if (!same(name, "bmc") && result_from_name(json_string_value(result)) >= RESULT_UNKNOWN)
            return false;
    return record->has_os && !record->operation && !record_is_stopped(record) && !load_is_owed(task);
}

static void promote(Task *task)
{
    Record *record = task->record;
    if (!has_passed(task))
        return;
    replacements_settle(record);
    if (record->drain && task->options->resumes) {
        set_text(&record->drain, NULL);
        task_add_event(task, "drain", "resumed");
    }
    if (record->drain ||
        (record->stage != STAGE_USABLE && ++record->clean_rounds < task->options->clean_rounds))
        return;
    record_advance(record, STAGE_USABLE);
    record->clean_rounds = 0;
    record->removed_at = 0;
}

/* A restart wipes what a vendor would ask to see. */
static void keep_evidence(Task *task, const Snapshot *snapshot)
{
    FOR_EACH (const Finding, finding, task->found)
        if (!task->evidence && finding->result == RESULT_FAIL &&
            !findings_have(task->record->findings, finding) && finding_needs_evidence(finding))
            task->evidence = json_pack("{sf so}", "time", clock_wall(), "files", snapshot_files(snapshot));
}

static void see_machine(Task *task, const Snapshot *snapshot)
{
    g_autoptr(json_t) disks = parts_disks(snapshot), gpus = parts_gpus(snapshot), adapters = json_object();
    const char *name;
    json_t *guid;
    json_object_foreach (json_at(record_section(task->record, SECTION_PORTS), "guids"), name, guid)
        json_put(adapters, json_string_value(guid), name);
    replaced_see_parts(task, "system_disks", "drive", disks);
    replaced_see_parts(task, "system_gpus", "GPU", gpus);
    replaced_see_parts(task, "system_adapters", "InfiniBand adapter", adapters);
    parts_shape(snapshot, record_hardware(task->record), &task->record->shape);
}

static void save(Task *task, const Snapshot *snapshot)
{
    g_autofree char *directory = g_build_filename(task->options->save_to, task->host->name, NULL);
    g_autoptr(GError) error = NULL;
    if (!snapshot_save(snapshot, directory, &error))
        json_put(task->report, "error", error->message);
}

static json_t *judge(Task *task, const Snapshot *snapshot)
{
    CheckInput evidence = evidence_of(task, snapshot);
    CheckSelection choice = probe_selection(task);
    learn_traits(snapshot, task->record->traits);
    sightings_keep(snapshot, record_edit(task->record, SECTION_PORTS));
    if (choice.load)
        load_measure(&evidence, task->record->traits);
    return checks_run(&evidence, &choice, task->found);
}

static void note_passes(Task *task, json_t *results)
{
    g_autoptr(GPtrArray) checks = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    g_ptr_array_add(checks, "ssh");
    const char *name;
    json_t *result;
    json_object_foreach (results, name, result)
        g_ptr_array_add(checks, (char *)name);
    demands_note_passes(task->host, task->record->passed_plan, (const char *const *)checks->pdata,
                        task->found);
}

static Outcome take_in(Task *task, Snapshot *snapshot)
{
    Record *record = task->record;
    tally_seed_gpus(record->tally, record->shape.gpus);
    g_autoptr(json_t) due = census_count(task->shared->census, task, snapshot);
    tally_put_due(snapshot, due);
    g_autoptr(json_t) results = judge(task, snapshot);
    if (should_settle(task)) {
        task_drop_findings(task);
        return task_wait(task, 2, "LLDP and the time daemon to settle");
    }
    json_object_update_new(record_edit(record, SECTION_COUNTERS), snapshot_counters(snapshot));
    if (task->options->save_to)
        save(task, snapshot);
    if (record->has_os && !(record->root_disks && *record->root_disks))
        record_root_disks(record, snapshot);
    if (*burn_in_ended(task))
        set_text(&record->load_id, NULL);
    see_machine(task, snapshot);
    keep_evidence(task, snapshot);
    bool restarted = follow_boot(record, snapshot);
    Outcome outcome = keep_results(task, snapshot, results);
    note_passes(task, results);
    report_not_judged(task, snapshot);
    report_owed(task, restarted);
    load_report_missing(task);
    promote(task);
    return outcome;
}

typedef struct {
    Snapshot *snapshot; /* taken, and yet to be judged */
    bool has_answered;  /* The time to settle runs from the first snapshot. */
} Probing;

static void clear_probing(void *state)
{
    snapshot_free(((Probing *)state)->snapshot);
}

/* More judges than processors would end no sooner, and would all hold their memory at once. */
static Outcome judge_live(Task *task, Probing *probing)
{
    if (!probing->has_answered)
        task->step_since = clock_now();
    if (!task_take(task, JUDGES))
        return OUTCOME_WAIT;
    probing->has_answered = true;
    g_autoptr(Snapshot) snapshot = g_steal_pointer(&probing->snapshot);
    return take_in(task, snapshot);
}

static Outcome validate(Task *task, void *state)
{
    Probing *probing = state;
    Outcome outcome = OUTCOME_DONE;
    if (!probing->snapshot)
        probing->snapshot = probe(task, &outcome);
    return outcome ? outcome : judge_live(task, probing);
}

static bool has_burn_in_to_judge(const Task *task)
{
    return *burn_in_ended(task);
}

static Outcome take_over(Task *task, Probing *probing)
{
    Record *record = task->record;
    Outcome outcome;
    g_autoptr(Snapshot) snapshot = probe_host_take(task, &(CheckSelection){0}, &outcome);
    if (!snapshot || (outcome = override_clear(task)))
        return outcome;
    task_note(task, "adopted as it is");
    record->has_os = true;
    install_end(record);
    record_root_disks(record, snapshot);
    for (const char *const *check = WORDS(INSTALL_CHECKS); *check; check++)
        record_set_findings(record, *check, NULL);
    probing->snapshot = g_steal_pointer(&snapshot);
    return OUTCOME_DONE;
}

/* If the host has to settle, later snapshots are taken as `validate` takes them. */
static Outcome adopt(Task *task, void *state)
{
    Probing *probing = state;
    Outcome outcome = probing->snapshot || probing->has_answered ? OUTCOME_DONE : take_over(task, probing);
    return outcome ? outcome : validate(task, probing);
}

/* What the ledger holds against the host is set aside, since the result speaks of the snapshot alone. */
static Snapshot *load_saved(Task *task)
{
    g_autofree char *directory = g_build_filename(task->options->judge_from, task->host->name, NULL);
    g_autoptr(GError) error = NULL;
    Snapshot *snapshot = snapshot_load(directory, &error);
    if (!snapshot)
        json_put(task->report, "error", error->message);
    g_ptr_array_set_size(task->record->findings, 0);
    json_object_clear(task->record->checks);
    json_object_clear(task->record->traits);
    json_object_clear(task->record->tally);
    return snapshot;
}

static Outcome judge_saved(Task *task, G_GNUC_UNUSED void *state)
{
    g_autoptr(Snapshot) snapshot = load_saved(task);
    if (!snapshot)
        snapshot = snapshot_new();
    const char *const *only = task->options->only_checks;
    *burn_in_ended(task) =
        task->options->burn_in || (only ? g_strv_contains(only, load_check.name) : load_is_in(snapshot));
    json_decref(census_count(task->shared->census, task, snapshot));
    g_autoptr(json_t) results = judge(task, snapshot);
    Outcome outcome = keep_results(task, snapshot, results);
    report_not_judged(task, snapshot);
    return outcome;
}

static Outcome learn(Task *task, G_GNUC_UNUSED void *state)
{
    Outcome outcome = OUTCOME_STOP;
    g_autoptr(Snapshot) snapshot =
        task->options->judge_from ? load_saved(task)
                                  : probe_host_take(task, &(CheckSelection){.every_part = true}, &outcome);
    if (snapshot)
        json_object_set_new(task->report, "expect", learn_expect(snapshot, record_hardware(task->record)));
    return snapshot ? OUTCOME_DONE : outcome;
}

#define PROBING .state_size = sizeof(Probing), .clear = clear_probing

const Step validate_step = {.name = "validate", .run = validate, PROBING};
const Step judge_burn_in_step = {
    .name = "validate", .applies = has_burn_in_to_judge, .run = validate, PROBING};
const Step adopt_step = {.name = "adopt", .run = adopt, PROBING};
const Step judge_saved_step = {.name = "validate", .run = judge_saved, .call_counter = JUDGES};
const Step learn_step = {.name = "probe", .run = learn};
