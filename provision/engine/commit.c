#include "provision/engine/commit.h"

#include "pool/ledger/drains.h"

bool commit_is_lost_contact(const Finding *finding)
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
        lost |= commit_is_lost_contact(finding);
    FOR_EACH (const Finding, open, lost ? task->record->findings : NULL)
        if (finding_of_check(open, "bmc") && open->result == RESULT_FAIL && !commit_is_lost_contact(open) &&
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

const char *commit_cause(const Task *task)
{
    const GPtrArray *findings = task->found->len ? task->found : task->record->findings;
    FOR_EACH (const Finding, finding, findings)
        if (finding->result == findings_worst(findings))
            return finding->code;
    return NULL;
}

void commit_take_findings(Task *task, const Step *step, Outcome outcome)
{
    if (outcome == OUTCOME_DONE)
        for (const char *const *check = step ? step->judges : NULL; check && *check; check++)
            record_set_findings(task->record, *check, task->found);
    else if (outcome == OUTCOME_STOP)
        take_own_checks(task);
    g_ptr_array_set_size(task->found, 0);
}

static void journal_drain(Ledger *ledger, Task *task)
{
    Record *record = task->record;
    if (g_strcmp0(record->drain, task->stored_drain) == 0)
        return;
    set_text(&task->stored_drain, record->drain);
    record->resumed = !record->drain && task->job->site->installer == INSTALLER_MAAS;
    g_autoptr(GError) error = NULL;
    if (!drains_note(ledger, record, &error))
        json_put(task->report, "error", error->message);
}

void commit_store(Ledger *ledger, Task *task)
{
    if (record_is_stopped(task->record))
        task->record->clean_rounds = 0;
    if (!task->job->dry) {
        journal_drain(ledger, task);
        JSON_EACH (event, task->events)
            ledger_add_event(ledger, task->host->name, json_text(event, "kind"), json_text(event, "text"));
        if (task->evidence)
            ledger_save_evidence(ledger, task->host->name, task->evidence);
        ledger_save(ledger, task->record);
    }
    json_array_clear(task->events);
    g_clear_pointer(&task->evidence, json_delete);
}

bool commit_has_twin(Ledger *ledger, Task *task)
{
    if (task->job->dry || !task->bmc_answered)
        return false;
    ledger_find_twins(ledger, task->record, task->found);
    bool twin = task->found->len > 0;
    commit_take_findings(task, NULL, OUTCOME_STOP);
    return twin;
}
