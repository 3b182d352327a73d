#include "provision/verdict.h"

#include "base/clock.h"
#include "base/range.h"
#include "pool/causes.h"

#define LATELY_SECONDS (24 * 3600)

static bool is_lost_contact(const Finding *finding)
{
    for (Code code = CODE_BMC_UNREACHABLE; code <= CODE_BMC_ERROR; code++)
        if (finding_is(finding, code))
            return true;
    return false;
}

/* A BMC that could not be read has not shown that its failed parts are mended. */
static void keep_failed_parts(Task *task)
{
    bool lost = false;
    FOR_EACH (const Finding, finding, task->found)
        lost |= is_lost_contact(finding);
    FOR_EACH (const Finding, open, lost ? task->record->findings : NULL)
        if (finding_of_check(open, "bmc") && open->result == RESULT_FAIL && !is_lost_contact(open) &&
            !findings_have(task->found, open))
            g_ptr_array_add(task->found, finding_copy(open));
}

static void take_own_checks(Task *task)
{
    keep_failed_parts(task);
    FOR_EACH (const Finding, finding, task->found) {
        g_autofree char *check = g_strndup(finding->code, strcspn(finding->code, "."));
        record_set_findings(task->record, check, task->found);
    }
}

const char *verdict_cause(const Task *task)
{
    const GPtrArray *findings = task->found->len ? task->found : task->record->findings;
    FOR_EACH (const Finding, finding, findings)
        if (finding->result == findings_worst(findings))
            return finding->code;
    return NULL;
}

void verdict_take_findings(Task *task, const Step *step, Outcome outcome)
{
    if (outcome == OUTCOME_DONE)
        for (const char *const *check = step ? step->judges : NULL; check && *check; check++)
            record_set_findings(task->record, *check, task->found);
    else if (outcome == OUTCOME_STOP)
        take_own_checks(task);
    g_ptr_array_set_size(task->found, 0);
}

void verdict_store(Ledger *ledger, Task *task)
{
    if (record_is_stopped(task->record))
        task->record->clean_rounds = 0;
    if (!task->job->dry) {
        JSON_EACH (event, task->events)
            ledger_add_event(ledger, task->host->name, json_text(event, "kind"), json_text(event, "text"));
        if (task->evidence)
            ledger_save_evidence(ledger, task->host->name, task->evidence);
        ledger_save(ledger, task->record);
    }
    json_array_clear(task->events);
    g_clear_pointer(&task->evidence, json_delete);
}

bool verdict_has_twin(Ledger *ledger, Task *task)
{
    if (task->job->dry || !task->bmc_answered)
        return false;
    ledger_find_twins(ledger, task->record, task->found);
    bool twin = task->found->len > 0;
    verdict_take_findings(task, NULL, OUTCOME_STOP);
    return twin;
}

/* Trouble on our side may creep over the hosts, a few in each round of `watch`. */
static guint count_lately_removed(const GPtrArray *tasks)
{
    guint count = 0;
    FOR_EACH (const Task, task, tasks)
        count += task->job->clean_rounds && task->was_stopped && task->record->stage != STAGE_USABLE &&
                 task->record->removed_at && clock_wall() - task->record->removed_at < LATELY_SECONDS;
    return count;
}

char *verdict_on_pool(Ledger *ledger, const GPtrArray *were_usable, const GPtrArray *tasks)
{
    const Job *job = ((Task *)were_usable->pdata[0])->job;
    g_autoptr(GPtrArray) failed = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (Task, task, were_usable)
        if (task->record->stage == STAGE_USABLE && record_is_stopped(task->record)) {
            g_ptr_array_add(failed, task);
            g_ptr_array_add(names, task->record->name);
        }
    guint earlier = count_lately_removed(tasks), count = failed->len + earlier;
    bool many = failed->len && count >= MANY_HOSTS && count >= MANY_SHARE * (were_usable->len + earlier) &&
                !job->remove_failed;
    FOR_EACH (Task, task, failed) {
        if (!many)
            task_leave_pool(task);
        else if (!task->was_stopped)
            task_note(task, "kept in the pool, because %u hosts failed together", count);
        task->record->removed_at = !many && job->clean_rounds && !job->remove_failed ? clock_wall() : 0;
        verdict_store(ledger, task);
    }
    if (!many)
        return NULL;
    g_autofree char *range = range_compress(names),
                    *before = earlier ? g_strdup_printf(", after %u others in the last day", earlier) : NULL;
    return g_strdup_printf("%u of %u usable hosts failed together (%s)%s. The cause may be on this side: a "
                           "key, the network, the clock or a profile. None was taken out of the pool; if "
                           "they really are broken, %s --remove-failed.",
                           failed->len, were_usable->len, range, before ? before : "",
                           job->clean_rounds ? "run `rackwake watch --once` with"
                                             : "repeat the command with");
}
