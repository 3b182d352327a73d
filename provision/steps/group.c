/* A host's part in a group test; see services/group.h.
 *
 * A host of the pool is only set aside while the group gathers. Once it is about to be loaded it loses that
 * mark, so after a crash it has to be validated. When the load has ended it is back in the pool before it
 * gets its findings, so the pool's guard decides whether they take it out. */
#include "provision/services/group.h"

#include "inventory/demands.h"
#include "inventory/waiver.h"
#include "provision/services/turn.h"
#include "provision/steps/steps.h"
#include "provision/steps/validation/intermittent.h"
#include "provision/steps/validation/probe.h"

#define UNTIL_WOKEN 3600.0

static bool *came_from_pool(const Task *task)
{
    static const StateKind kind = {.size = sizeof(bool)};
    return task_state(task, &kind);
}

static bool logs_in(const Task *task)
{
    return task->options->test->gives_orders;
}

static Outcome reach(Task *task, G_GNUC_UNUSED void *state)
{
    Outcome outcome;
    ssh_close(probe_host_open(task, &outcome));
    return outcome;
}

static Ssh *log_in(Task *task, bool undoes, GError **error)
{
    g_autoptr(Ssh) ssh =
        undoes ? connection_ssh_to_undo(task, error) : connection_ssh(task, task->site->ssh.port, error);
    return ssh && connection_login_if_known(task, ssh, error) ? g_steal_pointer(&ssh) : NULL;
}

static void carry_out(Task *task, Order *order, bool undoes)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Ssh) ssh = log_in(task, undoes, &error);
    if (ssh && order->as_user)
        order->answer = snapshot_capture_as_user(ssh, order->script, order->timeout, &error);
    else if (ssh)
        order->answer = snapshot_capture(ssh, order->script, order->timeout, &error);
    if (!order->answer)
        order->error = g_strdup(error->message);
}

static bool commit(Task *task)
{
    *came_from_pool(task) |= task->record->is_set_aside;
    task->record->is_set_aside = false;
    /* A test that borrows the host from the scheduler ends its drain there. */
    if (task->shared->scheduler && scheduler_can_lend(task->shared->scheduler))
        set_text(&task->record->scheduler_drain, SCHEDULER_UNSURE);
    bool is_stored = task_intend(task, "putting it under load for `%s`", task->options->action);
    task->request.skips_gate = true;
    if (is_stored)
        group_commit(task);
    return is_stored;
}

static Outcome take_part(Task *task, G_GNUC_UNUSED void *state)
{
    for (Order *order;;) {
        switch (group_duty(task, &order)) {
        case DUTY_WAIT_FOR_OTHERS:
            return task_sleep(task, UNTIL_WOKEN, "the other hosts of the test");
        case DUTY_VACATE_AGAIN:
            turn_of(task)->is_vacated = false;
            task->request.next = NEXT_IS_FIRST;
            return OUTCOME_DONE;
        case DUTY_COMMIT:
            if (!commit(task))
                return OUTCOME_INTENT;
            break;
        case DUTY_WAIT_FOR_TEST:
            return task_sleep(task, UNTIL_WOKEN, "the test to end");
        case DUTY_ORDER:
            carry_out(task, order, false);
            group_end_order(task);
            break;
        case DUTY_NONE:
            return OUTCOME_DONE;
        }
    }
}

/* A host on which the load could not be stopped stays out until it has been validated. */
static Outcome clean_up(Task *task, G_GNUC_UNUSED void *state)
{
    if (!group_leave(task))
        return task_sleep(task, 0.1, "the test to end");
    g_autoptr(Order) cleanup = group_take_cleanup(task);
    if (cleanup)
        carry_out(task, cleanup, true);
    if (cleanup && cleanup->error)
        task_note(task, "the test could not clean up after itself: %s", cleanup->error);
    else if (*came_from_pool(task))
        record_advance(task->record, STAGE_USABLE);
    *came_from_pool(task) = false;
    return OUTCOME_DONE;
}

/* What the run has not judged stays as it is. */
static void keep_unjudged(Task *task, bool is_in_doubt)
{
    FOR_EACH (const Finding, open, task->record->findings)
        if (finding_of_check(open, task->options->test->check) && !open->is_quiet &&
            (is_in_doubt || group_has_left_out(task, open->subject)) && !findings_have(task->found, open))
            g_ptr_array_add(task->found, finding_copy(open));
}

/* A failure is held by its findings, which a waiver or a person can end, so only a pass is noted here. */
static void note_result(Task *task, bool is_whole)
{
    const char *check = task->options->test->check, *action = task->options->action;
    Result worst = MAX(findings_worst(task->found), RESULT_PASS);
    if (worst == RESULT_FAIL) {
        json_object_del(task->record->checks, action);
    } else if (is_whole) {
        if (g_str_has_prefix(action, GROUP_TEST_PREFIX))
            json_put(task->record->checks, action, result_name(worst));
        demands_note_passes(task->host, task->record->passed_plan, WORDS(check), task->found);
        task_note(task, "it has passed `%s`", action);
    }
}

static void take_findings(Task *task, const GPtrArray *findings)
{
    const char *check = task->options->test->check;
    bool is_in_doubt = false;
    FOR_EACH (const Finding, finding, findings) {
        is_in_doubt |= finding->result == RESULT_UNKNOWN;
        g_ptr_array_add(finding->result == RESULT_UNKNOWN ? task->report_findings : task->found,
                        finding_copy(finding));
    }
    waivers_apply(task->host, task->found);
    note_result(task, !is_in_doubt && !group_has_left_out_needed(task));
    keep_unjudged(task, is_in_doubt);
    intermittent_keep(task, check, true);
    record_set_findings(task->record, check, task->found);
    intermittent_pass_links(task, group_has_proved);
}

/* It never stops the task, since a stop would close the other findings of any check that it has one of. */
static Outcome judge(Task *task, G_GNUC_UNUSED void *state)
{
    if (group_findings(task))
        take_findings(task, group_findings(task));
    return OUTCOME_DONE;
}

const Step group_reach_step = {.name = "test", .applies = logs_in, .run = reach};
const Step group_clean_up_step = {.name = "test", .run = clean_up};
const Step group_test_step = {.name = "test", .run = take_part, .undo = &group_clean_up_step};
const Step group_judge_step = {.name = "test", .run = judge};
