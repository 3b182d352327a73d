/* Runs a burn-in on the host, and waits for its end. The validation that follows judges it, and finds the
 * error counters from before it on record. A later run takes over a burn-in that an interrupted one started.
 */
#include "validate/checks/burn_in/burn_in.h"
#include "base/clock.h"
#include "inventory/waiver.h"
#include "provision/steps/steps.h"
#include "provision/steps/validation/probe.h"

/* An older result says too little of the host as it is. */
#define STALE_SECONDS (24 * 3600)

typedef struct {
    enum { UNSEEN, PREPARED, STARTED } phase;
    bool has_dcgm; /* as the host last said */
} BurnIn;

bool *burn_in_ended(const Task *task)
{
    static const StateKind kind = {.size = sizeof(bool)};
    return task_state(task, &kind);
}

/* A host that is already in the pool may be at work, so a new requirement does not reach it. */
static bool is_missing(const Task *task)
{
    const Record *record = task->record;
    return expect_flag(task->host, EXPECT_LOAD_REQUIRED, false) && !json_at(record->checks, "load") &&
           record->stage != STAGE_USABLE;
}

bool load_is_owed(const Task *task)
{
    return is_missing(task) && !waiver_find(task->host, code_info(CODE_LOAD_UNKNOWN)->code);
}

/* Where a waiver lets the host in without one, the finding goes on record, to count when the waiver ends. */
void load_report_missing(Task *task)
{
    const Options *options = task->options;
    if (!is_missing(task) || findings_find(task->record->findings, CODE_LOAD_UNKNOWN))
        return;
    bool owed = load_is_owed(task);
    if (owed && (options->gives_burn_in || options->only_checks))
        return;
    waiver_apply(task->host,
                 findings_add(owed ? task->report_findings : task->record->findings, CODE_LOAD_UNKNOWN,
                              "burn-in", "the profile requires one before the pool, and it has had none"));
}

static double deadline_of(const Task *task)
{
    const Shape *shape = &task->record->shape;
    return load_deadline(task->host, !shape->knows_gpus || shape->gpus > 0);
}

static bool is_wanted(const Task *task)
{
    const char *last = json_text(task->record->checks, "load");
    if (task->options->burn_in || load_is_owed(task) || (last && result_from_name(last) >= RESULT_UNKNOWN))
        return true;
    return record_worst_of(task->record, "load") >= RESULT_UNKNOWN;
}

/* The id is the time of the start. */
static double age_of(const char *id)
{
    return clock_wall() - g_ascii_strtod(id, NULL);
}

static Outcome prepare(Task *task, BurnIn *burn_in)
{
    Record *record = task->record;
    Outcome outcome = probe_keep_counters(task);
    if (outcome)
        return outcome;
    g_free(record->load_id);
    record->load_id = g_strdup_printf("%.6f", clock_wall());
    burn_in->phase = PREPARED;
    return OUTCOME_DONE;
}

/* NULL when the host did not answer. */
static char *call(Task *task, BurnIn *burn_in, const char *action, Outcome *outcome)
{
    g_autoptr(Ssh) ssh = probe_host_open(task, outcome);
    g_autoptr(Snapshot) answer =
        ssh ? probe_load(ssh, task->site, task->host, task->record->load_id, action, NULL) : NULL;
    g_autofree char *file = g_strdup_printf("load-%s.txt", action);
    char *state = answer ? snapshot_value(answer, file, "state") : NULL;
    if (state && same(action, "state")) {
        g_autofree char *dcgm = snapshot_value(answer, file, "dcgm");
        burn_in->has_dcgm = dcgm != NULL;
    }
    return state;
}

static Outcome give_up(Task *task, BurnIn *burn_in, Code code, const char *message)
{
    set_text(&task->record->load_id, NULL);
    json_put(task->record->checks, "load", result_name(code_info(code)->result));
    bool gpus_were_loaded = code == CODE_LOAD_ERROR && task->record->shape.gpus > 0 &&
                            load_reaches_gpus(task->host, burn_in->has_dcgm);
    task_stop(task, code, gpus_were_loaded ? GPU_BURN_IN : "burn-in", "%s", message);
    /* A burn-in that did not end has not shown that any earlier fault is gone. */
    FOR_EACH (const Finding, open, task->record->findings)
        if (finding_of_check(open, "load") && !findings_have(task->found, open))
            g_ptr_array_add(task->found, finding_copy(open));
    return OUTCOME_STOP;
}

static Outcome start(Task *task, BurnIn *burn_in)
{
    Outcome outcome = OUTCOME_DONE;
    task_leave_pool(task);
    json_put(task->record->checks, "load",
             result_name(RESULT_UNKNOWN)); /* so that a crash leaves it out of the pool */
    if (!task_intend(task, "starting a burn-in"))
        return OUTCOME_INTENT;
    g_autofree char *state = call(task, burn_in, "start", &outcome);
    if (!state)
        return outcome ? outcome : give_up(task, burn_in, CODE_LOAD_UNKNOWN, "it could not be started");
    burn_in->phase = STARTED;
    task->step_since = clock_now();
    return task_poll(task, 1, "the burn-in");
}

/* A host under load may not answer for a while. */
static Outcome follow(Task *task, BurnIn *burn_in)
{
    Outcome outcome = OUTCOME_DONE;
    g_autofree char *state = call(task, burn_in, "state", &outcome);
    bool overdue = task_overdue(task, deadline_of(task));
    if (findings_find(task->found, CODE_SSH_KEY_CHANGED) || findings_find(task->found, CODE_SSH_LOGIN))
        return outcome;
    task_drop_findings(task);
    if (same(state, "none") || same(state, "busy"))
        return give_up(task, burn_in, CODE_LOAD_ERROR, "the host restarted under the load");
    if (!state && overdue)
        return give_up(task, burn_in, CODE_LOAD_ERROR, "the host stopped answering under the load");
    *burn_in_ended(task) = same(state, "ended") || overdue;
    return *burn_in_ended(task) ? OUTCOME_DONE : task_poll(task, 1, "the burn-in");
}

static Outcome load(Task *task, void *step_state)
{
    BurnIn *burn_in = step_state;
    const Record *record = task->record;
    if (burn_in->phase == STARTED)
        return follow(task, burn_in);
    if (burn_in->phase == PREPARED)
        return start(task, burn_in);

    Outcome outcome = OUTCOME_DONE;
    g_autofree char *state = call(task, burn_in, "state", &outcome);
    if (outcome)
        return outcome;
    if (record->load_id &&
        (same(state, "running") || (same(state, "ended") && age_of(record->load_id) < STALE_SECONDS))) {
        task_note(task, "taking over the burn-in of an earlier run");
        burn_in->phase = STARTED;
        return follow(task, burn_in);
    }
    if (same(state, "busy") && !task_overdue(task, deadline_of(task)))
        return task_poll(task, 1, "another burn-in to end");
    return (outcome = prepare(task, burn_in)) ? outcome : start(task, burn_in);
}

const Step burn_in_step = {
    .name = "burn-in", .applies = is_wanted, .run = load, .state_size = sizeof(BurnIn)};
