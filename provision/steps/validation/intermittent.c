#include "provision/steps/validation/intermittent.h"

#include "inventory/waiver.h"
#include "validate/checks/infiniband/counters.h"

static void close_at(Task *task, guint index, const char *why)
{
    const Finding *open = task->record->findings->pdata[index];
    task_note(task, "%s closes, since %s", open->code, why);
    if (!open->is_quiet)
        json_array_append_new(task->record->mended, finding_to_json(open, task->host->name));
    g_ptr_array_remove_index(task->record->findings, index);
}

static void make_quiet(const Host *host, Finding *open)
{
    const CodeInfo *info = code_find(open->code);
    g_autofree char *remedy = finding_quiet_remedy(open, true);
    set_text(&open->remedy, remedy);
    open->is_quiet = true;
    open->result = info->flags & STAYS_OUT ? info->result : RESULT_WARN;
    open->waived_from = RESULT_SKIPPED;
    waiver_apply(host, open);
}

static Result worst_found(const Task *task, const char *check)
{
    Result worst = RESULT_PASS;
    FOR_EACH (const Finding, finding, task->found)
        if (finding_of_check(finding, check))
            worst = MAX(worst, finding_bare_result(finding));
    return worst;
}

/* A check that ended `unknown` has not even had a quiet reading. What only warned had no repair to keep. */
void intermittent_keep(Task *task, const char *check, bool ran)
{
    GPtrArray *opens = task->record->findings;
    bool has_read = ran && worst_found(task, check) != RESULT_UNKNOWN;
    for (guint i = opens->len; i-- > 0;) {
        Finding *open = opens->pdata[i];
        if (!finding_of_check(open, check) || !finding_is_intermittent(open) ||
            findings_have(task->found, open) || code_find(open->code)->flags & CLOSES_ON_PASS)
            continue;
        if (open->is_quiet && waiver_find(task->host, open->code))
            close_at(task, i, "it is waived");
        else if (!open->is_quiet && has_read && open->result == RESULT_FAIL)
            make_quiet(task->host, open);
    }
}

/* Every burn-in loads the CPUs, the memory and the drives. NULL if this one loaded the finding's part too. */
static const char *find_missing_load(const Task *task, const Snapshot *snapshot, const Finding *open)
{
    const char *part = code_find(open->code)->part;
    if (same(part, PART_IB_CABLE) && !ib_port_was_busy(snapshot, open->subject))
        return "the burn-in sent next to nothing over this link";
    bool needs_gpus = same(part, PART_GPU) || same(part, PART_PCIE) || same(part, PART_COOLING);
    if (needs_gpus && findings_find(task->found, CODE_LOAD_GPUS_IDLE))
        return "the burn-in did not load the GPUs";
    return NULL;
}

void intermittent_pass_load(Task *task, const Snapshot *snapshot)
{
    GPtrArray *opens = task->record->findings;
    if (task->options->only_checks || findings_worst(task->found) >= RESULT_UNKNOWN)
        return;
    for (guint i = opens->len; i-- > 0;) {
        const Finding *open = opens->pdata[i];
        if (!open->is_quiet || findings_have(task->found, open))
            continue;
        const char *missing = find_missing_load(task, snapshot, open);
        if (missing)
            findings_add(task->report_findings, CODE_LOAD_UNTESTED, open->subject, "%s stays open: %s",
                         open->code, missing);
        else
            close_at(task, i, "it has passed under load");
    }
}

void intermittent_pass_links(Task *task, bool (*has_passed)(const Task *task, const char *adapter))
{
    GPtrArray *opens = task->record->findings;
    for (guint i = opens->len; i-- > 0;) {
        const Finding *open = opens->pdata[i];
        if (finding_is_intermittent(open) && same(code_find(open->code)->part, PART_IB_CABLE) &&
            !findings_have(task->found, open) && has_passed(task, open->subject)) {
            close_at(task, i, "its link has passed under load");
            /* The work on its cable has moved the counters since they were last read. */
            json_object_clear(record_edit(task->record, SECTION_COUNTERS));
        }
    }
}

/* A GPU that has only moved from another slot is not new. */
void intermittent_see_gpus(Task *task, json_t *gpus)
{
    const json_t *known = json_at(record_section(task->record, SECTION_PARTS), "system_gpus");
    GPtrArray *opens = task->record->findings;
    const char *serial, *old_serial;
    json_t *address, *old_address;
    json_object_foreach (gpus, serial, address) {
        bool replaces_one = false;
        json_object_foreach ((json_t *)known, old_serial, old_address)
            replaces_one |= json_equal(address, old_address) && !json_object_get(gpus, old_serial);
        if (!replaces_one || json_object_get(known, serial))
            continue;
        for (guint i = opens->len; i-- > 0;) {
            const Finding *open = opens->pdata[i];
            if (finding_is_intermittent(open) && open->subject &&
                g_str_has_prefix(open->subject, json_string_value(address)))
                close_at(task, i, "its GPU has been replaced");
        }
    }
}

static bool is_listed(const json_t *findings, const char *host, const Finding *open)
{
    JSON_EACH (listed, findings)
        if (same(json_text(listed, "host"), host) && same(json_text(listed, "code"), open->code) &&
            same(json_text(listed, "subject"), open->subject ? open->subject : host))
            return true;
    return false;
}

void intermittent_close(Task *task, const json_t *findings)
{
    GPtrArray *opens = task->record->findings;
    for (guint i = opens->len; i-- > 0;)
        if (finding_is_intermittent(opens->pdata[i]) &&
            is_listed(findings, task->host->name, opens->pdata[i]))
            close_at(task, i, "its repair is said to be done");
}

GPtrArray *intermittent_take_reported(Record *record)
{
    GPtrArray *reported = findings_new();
    FOR_EACH (const Finding, open, record->findings)
        if (!open->is_quiet)
            g_ptr_array_add(reported, finding_copy(open));
    JSON_EACH (closed, record->mended) {
        Finding borrowed = {.code = (char *)json_text(closed, "code"),
                            .subject = (char *)json_text(closed, "subject")};
        g_ptr_array_add(reported, finding_copy(&borrowed));
    }
    json_array_clear(record->mended);
    return reported;
}
