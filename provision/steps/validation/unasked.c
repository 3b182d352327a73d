#include "provision/steps/validation/unasked.h"

#include "inventory/asked.h"
#include "inventory/demands.h"
#include "inventory/waiver.h"
#include "validate/tally.h"

#define WAY_OUT                                                                                              \
    " This is no longer checked, which does not close it. Have it checked again, with the right value in "   \
    "the site file if that was wrong; or close it by a waiver that has no `until`."

static void keep(Task *task, const Finding *finding)
{
    const Waiver *waiver = waiver_find(task->host, finding->code);
    if (waiver && !waiver->until) {
        task_note(task, "%s is no longer checked, and its waiver closes it: %s", finding->code,
                  waiver->reason);
        return;
    }
    Finding *copy = finding_copy(finding);
    waiver_apply(task->host, copy);
    if (!g_str_has_suffix(copy->remedy, WAY_OUT)) {
        g_autofree char *remedy = g_strconcat(copy->remedy, WAY_OUT, NULL);
        set_text(&copy->remedy, remedy);
    }
    g_ptr_array_add(task->found, copy);
}

static bool has_any(const GPtrArray *findings, const char *check)
{
    FOR_EACH (const Finding, finding, findings)
        if (finding_of_check(finding, check))
            return true;
    return false;
}

static bool would_close(const Task *task, const Finding *open, const char *check)
{
    return finding_of_check(open, check) && !findings_have(task->found, open);
}

/* `again` is what the check finds with the dropped expectations. The probe may lack what those need. */
static void keep_those_found_again(Task *task, const char *check, const GPtrArray *again)
{
    bool undecided = false;
    FOR_EACH (const Finding, finding, again)
        if (finding->result == RESULT_UNKNOWN && !findings_have(task->found, finding) &&
            !findings_have(task->record->findings, finding))
            undecided = true;
    FOR_EACH (const Finding, finding, again)
        if (would_close(task, finding, check) && findings_have(task->record->findings, finding))
            keep(task, finding);
    FOR_EACH (const Finding, open, undecided ? task->record->findings : NULL)
        if (would_close(task, open, check) && !findings_have(again, open))
            keep(task, open);
}

/* Takes `asked`, which may be NULL if it has not been worked out. */
static void remember(Task *task, const char *check, json_t *asked, bool planned)
{
    g_autoptr(json_t) taken = asked;
    if (!has_any(task->found, check)) {
        json_object_del(task->record->asked, check);
        return;
    }
    if (!taken)
        taken = asked_of(task->host);
    json_object_set_new(taken, "planned", json_boolean(planned));
    json_object_set(task->record->asked, check, taken);
}

/* Without a plan, `unknown` said only that the hardware might be there. */
static bool is_settled_by_absence(const CheckInput *evidence, const Finding *open, bool was_planned)
{
    if (!was_planned && finding_bare_result(open) == RESULT_UNKNOWN)
        return true;
    return tally_judges(evidence, open);
}

/* The pool's guard has held the host's findings back, and the site file asks again just what the host passed.
 * So the change was the mistake, and it has been corrected. */
static bool is_taken_back(const Task *task, const char *check)
{
    const Record *record = task->record;
    return record->stage == STAGE_USABLE && record_worst_of(record, check) >= RESULT_UNKNOWN &&
           demands_are_as_passed(task->host, record->passed_plan, check);
}

void unasked_keep(Task *task, const CheckInput *evidence, const char *name, bool ran)
{
    const Check *check = check_find(name);
    const GPtrArray *opens = task->record->findings;
    bool planned = !check || check_applies(check, task->host);
    if (!has_any(opens, name)) {
        remember(task, name, NULL, planned);
        return;
    }
    const json_t *earlier = json_object_get(task->record->asked, name);
    bool was_planned = !json_is_false(json_at(earlier, "planned"));
    json_t *asked = asked_of(task->host);
    bool dropped = asked_restore(asked, earlier);
    if ((dropped || (!check && !ran)) && is_taken_back(task, name)) {
        json_decref(asked);
        remember(task, name, NULL, planned);
        return;
    }
    g_autoptr(GPtrArray) unseen = g_ptr_array_new();
    FOR_EACH (Finding, open, opens) {
        if (!would_close(task, open, name))
            continue;
        bool judged = ran || is_settled_by_absence(evidence, open, was_planned);
        if (ran)
            judged = !check_overlooks(name, evidence, asked, open);
        if (!judged)
            g_ptr_array_add(unseen, open);
    }
    if (ran && check && dropped) {
        g_autoptr(AskedHost) host = asked_host_new(task->host, asked);
        g_autoptr(GPtrArray) again =
            check_judge(check, &(CheckInput){evidence->site, host, evidence->hardware, evidence->snapshot});
        keep_those_found_again(task, name, again);
    }
    FOR_EACH (const Finding, open, unseen)
        if (would_close(task, open, name))
            keep(task, open);
    remember(task, name, asked, planned || was_planned);
}

void unasked_keep_bmc(Task *task, const BmcCheckInput *triage)
{
    const json_t *earlier = json_object_get(task->record->asked, "bmc");
    json_t *asked = earlier && !is_taken_back(task, "bmc") ? asked_of(task->host) : NULL;
    if (asked && asked_restore(asked, earlier)) {
        g_autoptr(AskedHost) host = asked_host_new(task->host, asked);
        g_autoptr(GPtrArray) again = findings_new();
        BmcCheckInput before = *triage;
        before.host = host;
        bmc_check_judge(&before, again);
        keep_those_found_again(task, "bmc", again);
    }
    remember(task, "bmc", asked, true);
}
