#include "provision/jobs/repairs.h"

#include "base/text.h"
#include "pool/repairs/by_hand.h"
#include "pool/repairs/repairs.h"
#include "provision/jobs/fabric.h"
#include "provision/jobs/fabric/link_host.h"
#include "provision/jobs/fabric/links.h"
#include "provision/steps/steps.h"
#include "provision/views/repairs.h"

/* The spelling that the codes have. */
static const char *find_part(const char *typed, GError **error)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    for (Code code = 0; code < CODE_COUNT; code++) {
        const char *part = code_info(code)->part;
        if (same_nocase(part, typed))
            return part;
        if (!g_ptr_array_find_with_equal_func(parts, part, g_str_equal, NULL))
            g_ptr_array_add(parts, (char *)part);
    }
    g_autofree char *choices = g_strjoinv(", ", (char **)parts->pdata);
    return fail_null(error, ERR_INPUT, "--part takes %s; not '%s'", choices, typed);
}

static RepairTarget *find_target(const RepairRequest *request, const char *name, GError **error)
{
    g_autoptr(RepairTarget) target = repair_target_find(request->site, name);
    if (!target)
        return fail_null(error, ERR_INPUT,
                         "'%s' is no host of the site, and no switch or SWITCH:PORT of its cabling plan",
                         name);
    if (request->part && target->kind != SUBJECT_HOST)
        return fail_null(error, ERR_INPUT, "--part goes only with hosts, and '%s' is none", name);
    if (request->part && !(target->part = find_part(request->part, error)))
        return NULL;
    return g_steal_pointer(&target);
}

/* Items are gathered in an object, by their numbers. */
static void gather(json_t *chosen, json_t *item)
{
    g_autofree char *key = json_to_text(json_at(item, "id"));
    json_object_set(chosen, key, item);
}

static json_t *find_matches(const json_t *open, const RepairTarget *target)
{
    json_t *matches = json_array();
    JSON_EACH (item, open)
        if (repair_target_matches(target, item))
            json_array_append(matches, item);
    return matches;
}

static bool report_several(const char *name, const json_t *matches, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    JSON_EACH (item, matches)
        g_string_append_printf(list, "%s%" G_GINT64_FORMAT " (%s)", item_i ? ", " : "", json_int(item, "id"),
                               json_text(item, "part"));
    return fail(error, ERR_INPUT, "%s has several open repairs: %s. Give a number, or --part", name,
                list->str);
}

static bool choose_by_name(const RepairRequest *request, const json_t *open, const char *name, json_t *chosen,
                           GError **error)
{
    g_autoptr(RepairTarget) target = find_target(request, name, error);
    if (!target)
        return false;
    g_autoptr(json_t) matches = find_matches(open, target);
    JSON_EACH (item, matches)
        if (!json_at(item, "id"))
            return fail(error, ERR_BUSY, "another run is at work on %s; wait for it to end", name);
    if (json_array_size(matches) > 1)
        return report_several(name, matches, error);
    if (json_array_size(matches) == 1)
        gather(chosen, json_array_get(matches, 0));
    else if (!request->may_lack_repairs)
        return fail(error, ERR_INPUT,
                    "%s has no such repair open; to add to one that has closed, give its number from "
                    "`rackwake repairs --closed`",
                    name);
    return true;
}

/* 0 for a name that is no number, such as "12" or "#12". */
static gint64 number_of(const Site *site, const char *name)
{
    gint64 number = 0;
    if (!site_find_host(site, name))
        g_ascii_string_to_signed(name + (*name == '#'), 10, 1, G_MAXINT64, &number, NULL);
    return number;
}

static json_t *choose(const RepairRequest *request, GError **error)
{
    if (!repairs_update(request->site, request->ledger, error))
        return NULL;
    g_autoptr(json_t) open = repairs_view(request->site, request->ledger, NULL), chosen = json_object();
    FOR_EACH (const char, name, request->names) {
        gint64 number = number_of(request->site, name);
        g_autoptr(json_t) item = number ? repairs_load(request->ledger, number) : NULL;
        if (item)
            gather(chosen, item);
        else if (number)
            return fail_null(error, ERR_INPUT, "there is no repair %" G_GINT64_FORMAT, number);
        else if (!choose_by_name(request, open, name, chosen, error))
            return NULL;
    }
    if (json_object_size(chosen) == 0)
        return fail_null(error, ERR_INPUT, "none of these hosts has such a repair open");
    return g_steal_pointer(&chosen);
}

/* Those that the open ones name, in the site's order. */
static GPtrArray *hosts_of(const Site *site, json_t *items)
{
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    const char *key;
    json_t *item;
    json_object_foreach (items, key, item)
        JSON_EACH (name, json_at(item, "closed") ? NULL : json_at(item, "hosts"))
            g_hash_table_add(named, site_find_host(site, json_string_value(name)));
    GPtrArray *hosts = g_ptr_array_new();
    FOR_EACH (Host, host, site->hosts)
        if (g_hash_table_contains(named, host))
            g_ptr_array_add(hosts, host);
    return hosts;
}

static json_t *play(const RepairRequest *request, JobRun *job_run, json_t *items, bool *is_fine,
                    GError **error)
{
    if (!job_play(job_run, request->observer, error))
        return NULL;
    g_autoptr(json_t) result = job_report(job_run, SECTION_NONE, is_fine);
    json_t *list = json_ensure(result, "repairs", json_array()), *item;
    const char *key;
    json_object_foreach (items, key, item)
        json_array_append_new(list, repairs_load(request->ledger, json_int(item, "id")));
    return ledger_check(request->ledger, error) ? g_steal_pointer(&result) : NULL;
}

/* The records have been changed already, so all that is left is to mirror them. */
static void leave_as_loaded(G_GNUC_UNUSED Task *task)
{
}

static const Job mirror_job = {.amend = leave_as_loaded, .when_busy = BUSY_RUN_DRY, .own_work_only = true};

static JobRun *prepare(const RepairRequest *request, const Job *job, const GPtrArray *hosts, GError **error)
{
    return job_prepare(job, request->site, request->ledger, request->ledger_path, hosts, error);
}

/* Where the part had a repair already, the reason is also a note on it, so that the hooks hear of it. */
static json_t *store_openings(const RepairRequest *request, const GPtrArray *targets)
{
    Ledger *ledger = request->ledger;
    g_autoptr(json_t) before = repairs_view(request->site, ledger, NULL), known = json_object();
    JSON_EACH (item, before)
        if (json_at(item, "id"))
            gather(known, item);
    FOR_EACH (const RepairTarget, target, targets)
        by_hand_open(ledger, target, request->text);
    repairs_match_findings(request->site, ledger);
    g_autoptr(json_t) after = repairs_view(request->site, ledger, NULL);
    json_t *opened = json_object(), *item;
    JSON_EACH (candidate, after)
        FOR_EACH (const RepairTarget, target, targets)
            if (repairs_is_by_hand(candidate) && repair_target_matches(target, candidate))
                gather(opened, candidate);
    const char *key;
    json_object_foreach (opened, key, item)
        if (json_object_get(known, key))
            repairs_add_note(ledger, json_int(item, "id"), NOTE_PLAIN, request->text);
    return opened;
}

static bool is_retired(Ledger *ledger, const Host *host)
{
    g_autoptr(Record) record = ledger_peek(ledger, host->name, SECTION_COLUMNS);
    return record_is_retired(record);
}

json_t *repairs_open(const RepairRequest *request, bool *is_fine, GError **error)
{
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func((GDestroyNotify)repair_target_free),
                         hosts = g_ptr_array_new();
    FOR_EACH (const char, name, request->names) {
        RepairTarget *target = find_target(request, name, error);
        if (!target)
            return NULL;
        g_ptr_array_add(targets, target);
        Host *host = target->kind == SUBJECT_HOST ? site_find_host(request->site, target->name) : NULL;
        if (host && is_retired(request->ledger, host))
            return fail_null(error, ERR_INPUT, "%s is retired, so it can have no repair", host->name);
        if (host && !target->part)
            target->part = PART_HOST;
        if (host && !g_ptr_array_find(hosts, host, NULL))
            g_ptr_array_add(hosts, host);
    }
    g_autoptr(JobRun) job_run = prepare(request, &mirror_job, hosts, error);
    if (!job_run)
        return NULL;
    ledger_begin(request->ledger);
    g_autoptr(json_t) items = store_openings(request, targets);
    return ledger_commit(request->ledger, error) ? play(request, job_run, items, is_fine, error) : NULL;
}

json_t *repairs_note(const RepairRequest *request, bool *is_fine, GError **error)
{
    g_autoptr(json_t) items = choose(request, error);
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_autoptr(JobRun) job_run = items ? prepare(request, &mirror_job, none, error) : NULL;
    if (!job_run)
        return NULL;
    ledger_begin(request->ledger);
    const char *key;
    json_t *item;
    json_object_foreach (items, key, item)
        repairs_add_note(request->ledger, json_int(item, "id"), NOTE_PLAIN, request->text);
    return ledger_commit(request->ledger, error) ? play(request, job_run, items, is_fine, error) : NULL;
}

static void list_mended(json_t *names, const json_t *item)
{
    SubjectKind kind;
    g_autofree char *name = repairs_subject(item, &kind);
    json_array_append_new(names, json_from_text(name));
    json_array_extend(names, json_at(item, "hosts"));
}

/* What UFM has reported as down may be gone for good, which without a plan only a person can know. */
static void close_ufm_outages(Ledger *ledger, const json_t *findings)
{
    g_autoptr(GPtrArray) open = subject_findings_load(ledger, "fabric");
    guint before = open->len;
    JSON_EACH (listed, findings)
        for (guint i = open->len; i-- > 0;) {
            const Finding *finding = ((SubjectFinding *)open->pdata[i])->finding;
            if ((finding_is(finding, CODE_FABRIC_LINK_DOWN) ||
                 finding_is(finding, CODE_FABRIC_SWITCH_DOWN)) &&
                same(json_text(listed, "code"), finding->code) &&
                same(json_text(listed, "subject"), finding->subject))
                g_ptr_array_remove_index(open, i);
        }
    if (open->len < before)
        subject_findings_save(ledger, "fabric", open);
}

static bool store_closings(const RepairRequest *request, json_t *items, const json_t *findings,
                           GError **error)
{
    Ledger *ledger = request->ledger;
    ledger_begin(ledger);
    g_autoptr(json_t) mended = json_array();
    const char *key;
    json_t *item;
    json_object_foreach (items, key, item) {
        repairs_add_note(ledger, json_int(item, "id"), NOTE_DID, request->text);
        if (json_at(item, "closed"))
            continue;
        by_hand_close(ledger, item);
        list_mended(mended, item);
    }
    close_ufm_outages(ledger, findings);
    fabric_note_mended(ledger, mended);
    return ledger_commit(ledger, error);
}

static json_t *list_open_findings(json_t *items)
{
    json_t *findings = json_array(), *item;
    const char *key;
    json_object_foreach (items, key, item)
        if (!json_at(item, "closed"))
            json_array_extend(findings, json_at(item, "findings"));
    return findings;
}

static bool has_system(const GPtrArray *hosts, Ledger *ledger)
{
    FOR_EACH (const Host, host, hosts) {
        g_autoptr(Record) record = ledger_peek(ledger, host->name, SECTION_COLUMNS);
        if (record->has_os)
            return true;
    }
    return false;
}

json_t *repairs_close(const RepairRequest *request, bool *is_fine, GError **error)
{
    static const Step *const steps[] = {&link_enabled_step,  &close_repair_step,    &discover_optional_step,
                                        &read_counters_step, &validate_system_step, NULL};
    g_autoptr(json_t) items = choose(request, error), findings = list_open_findings(items);
    if (!items)
        return NULL;
    g_autoptr(GPtrArray) hosts = hosts_of(request->site, items);
    Job job = {.options = {.parts = FACTS_ALL, .named = true, .selected = true, .mended = findings},
               .steps = steps,
               .needs = hosts->len ? NEED_BMC_IF_ANY : 0};
    if (has_system(hosts, request->ledger))
        job.needs |= NEED_SSH;
    g_autoptr(JobRun) job_run = prepare(request, &job, hosts, error);
    LinkRequest links = {.site = request->site, .ledger = request->ledger};
    g_autoptr(json_t) enabled = job_run ? links_enable_mended(&links, findings, error) : NULL;
    if (!enabled || !store_closings(request, items, findings, error))
        return NULL;
    json_t *result = play(request, job_run, items, is_fine, error);
    if (json_array_size(enabled))
        json_object_set(result, "enabled", enabled);
    JSON_EACH (item, json_at(result, "repairs"))
        if (!json_at(item, "closed"))
            *is_fine = false;
    return result;
}
