#include "provision/verdict.h"

#include "base/range.h"

/* About 3% of a fleet fails in a week, and a swap takes two hosts. */
#define MANY_HOSTS 3
#define MANY_SHARE 0.2

static void take_own_checks(Task *task)
{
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
    if (!task->job->dry) {
        FOR_EACH (const char, note, task->notes)
            ledger_add_event(ledger, task->host->name, "note", note);
        ledger_save(ledger, task->record);
    }
    g_ptr_array_set_size(task->notes, 0);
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

char *verdict_on_pool(Ledger *ledger, const GPtrArray *were_usable)
{
    g_autoptr(GPtrArray) failed = g_ptr_array_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH (Task, task, were_usable)
        if (task->record->stage == STAGE_USABLE && record_is_stopped(task->record)) {
            g_ptr_array_add(failed, task);
            g_ptr_array_add(names, task->record->name);
        }
    bool many = failed->len >= MANY_HOSTS && failed->len >= MANY_SHARE * were_usable->len &&
                !((Task *)failed->pdata[0])->job->remove_failed;
    FOR_EACH (Task, task, failed) {
        if (many)
            task_note(task, "kept in the pool, because %u hosts failed together", failed->len);
        else
            task_leave_pool(task);
        verdict_store(ledger, task);
    }
    if (!many)
        return NULL;
    g_autofree char *range = range_compress(names);
    return g_strdup_printf(
        "%u of %u usable hosts failed together (%s). The cause may be on this side: a key, the network, or a "
        "profile. "
        "None was taken out of the pool; if they really are broken, repeat the command with --remove-failed.",
        failed->len, were_usable->len, range);
}
