#include "provision/engine/commit.h"

#include "base/clock.h"
#include "pool/ledger/drains.h"

const char *commit_cause(const Task *task)
{
    const GPtrArray *findings = task->found->len ? task->found : task->record->findings;
    FOR_EACH (const Finding, finding, findings)
        if (finding->result == findings_worst(findings))
            return finding->code;
    return NULL;
}

void commit_add_findings(Task *task, const char *const *closes)
{
    Record *record = task->record;
    for (; closes && *closes; closes++)
        record_set_findings(record, *closes, task->found);
    FOR_EACH (const Finding, finding, task->found)
        if (!findings_have(record->findings, finding))
            g_ptr_array_add(record->findings, finding_copy(finding));
    task_drop_findings(task);
}

/* A BMC that could not be read has not shown that its failed or failing parts are mended. */
static void keep_failed_parts(Task *task)
{
    bool lost = false;
    FOR_EACH (const Finding, finding, task->found)
        lost |= finding_is_lost_contact(finding);
    FOR_EACH (const Finding, open, lost ? task->record->findings : NULL)
        if (finding_of_check(open, "bmc") && !finding_is_lost_contact(open) &&
            !findings_have(task->found, open))
            g_ptr_array_add(task->found, finding_copy(open));
}

void commit_stop(Task *task)
{
    keep_failed_parts(task);
    FOR_EACH (const Finding, finding, task->found) {
        g_autofree char *check = g_strndup(finding->code, strcspn(finding->code, "."));
        record_set_findings(task->record, check, task->found);
    }
    task_drop_findings(task);
}

/* Only a process that holds the host ends a drain, so others can only have added some. */
static bool take_others_drains(Task *task)
{
    Record *record = task->record;
    g_autoptr(json_t) stored = ledger_stored_drains(task->run->ledger, record->name),
                      added = drain_list_without(stored, task->stored_drains);
    if (json_array_size(added) == 0)
        return false;
    g_autoptr(json_t) own = drain_list_without(record->drains, task->stored_drains),
                      ended = drain_list_without(task->stored_drains, record->drains),
                      left = drain_list_without(stored, ended);
    if (!record->drain)
        record->since = clock_wall();
    record_set_drains(record, drain_list_with(left, own));
    json_decref(task->stored_drains);
    task->stored_drains = json_deep_copy(stored);
    record->resumed = false;
    return true;
}

static void journal_own_drains(Task *task)
{
    Record *record = task->record;
    if (json_equal(record->drains, task->stored_drains))
        return;
    json_decref(task->stored_drains);
    task->stored_drains = json_deep_copy(record->drains);
    record->resumed = !record->drain;
    g_autoptr(GError) error = NULL;
    if (!drains_note(task->run->ledger, record, &error))
        json_put(task->report, "error", error->message);
}

static bool store(Task *task)
{
    Ledger *ledger = task->run->ledger;
    run_write(task->run);
    bool has_news = take_others_drains(task);
    has_news |= ledger_take_hand_repairs(ledger, task->record);
    journal_own_drains(task);
    JSON_EACH (event, task->events)
        ledger_add_event(ledger, task->host->name, json_text(event, "kind"), json_text(event, "text"));
    if (task->evidence)
        ledger_save_evidence(ledger, task->host->name, task->evidence);
    ledger_save(ledger, task->record);
    return has_news;
}

/* An operation restarts its host, and so do the people who work on a drained or broken one. Silence is no
 * such reason, since it may be the crash itself. */
static bool is_worked_on(const Record *record)
{
    if (record->operation || record->drain)
        return true;
    FOR_EACH (const Finding, finding, record->findings)
        if (record->stage != STAGE_USABLE && finding->result == RESULT_FAIL &&
            !finding_is_lost_contact(finding))
            return true;
    return false;
}

bool commit_store(Task *task)
{
    if (record_is_stopped(task->record))
        task->record->clean_rounds = 0;
    if (!task->record->may_stop_until && is_worked_on(task->record))
        task->record->may_stop_until = clock_wall();
    bool has_news = !task->dry && store(task);
    json_array_clear(task->events);
    g_clear_pointer(&task->evidence, json_delete);
    return has_news;
}
