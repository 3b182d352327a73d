#include "pool/repairs/by_hand.h"

#include "base/clock.h"
#include "base/text.h"
#include "inventory/cabling.h"
#include "pool/ledger/sharing.h"

static RepairTarget *target_new(SubjectKind kind, const char *name)
{
    return g_memdup2(&(RepairTarget){.kind = kind, .name = g_strdup(name)}, sizeof(RepairTarget));
}

void repair_target_free(RepairTarget *target)
{
    if (target)
        g_free(target->name);
    g_free(target);
}

static const Cable *find_cable(const Site *site, const char *name)
{
    g_auto(GStrv) halves = g_strsplit(name, ":", 2);
    const CableEnd *end = cabling_find_end(site, halves[0], halves[1]);
    FOR_EACH (const Cable, cable, end ? site->cables : NULL)
        if (end == &cable->ends[0] || end == &cable->ends[1])
            return cable;
    return NULL;
}

static RepairTarget *find_link(const Site *site, const char *name)
{
    const Cable *cable = find_cable(site, name);
    if (!cable)
        return NULL;
    const Host *host = site_find_host(site, cable->ends[0].device);
    if (!host)
        host = site_find_host(site, cable->ends[1].device);
    g_autofree char *first_end = cable_end_text(&cable->ends[0]);
    RepairTarget *target = host ? target_new(SUBJECT_HOST, host->name) : target_new(SUBJECT_LINK, first_end);
    target->cable = cable;
    target->part = cable->protocol == PROTOCOL_IB ? PART_IB_CABLE : PART_CABLE;
    return target;
}

RepairTarget *repair_target_find(const Site *site, const char *name)
{
    if (strchr(name, ':'))
        return find_link(site, name);
    const Host *host = site_find_host(site, name);
    if (host)
        return target_new(SUBJECT_HOST, host->name);
    const char *device = cabling_find_device(site, name);
    if (!device)
        return NULL;
    return target_new(site_find_host(site, device) ? SUBJECT_HOST : SUBJECT_SWITCH, device);
}

static bool is_about_cable(const json_t *item, const Cable *cable)
{
    JSON_EACH (end, json_at(json_array_get(json_at(item, "findings"), 0), "ends"))
        if (same_nocase(json_text(end, "device"), cable->ends[0].device) &&
            port_is_same(json_text(end, "port"), cable->ends[0].port))
            return true;
    return false;
}

bool repair_target_matches(const RepairTarget *target, const json_t *item)
{
    if (target->kind == SUBJECT_LINK)
        return is_about_cable(item, target->cable);
    if (target->kind == SUBJECT_SWITCH)
        return same(json_text(item, "part"), PART_SWITCH) &&
               same_nocase(json_text(item, "device"), target->name);
    if (target->part && !same(target->part, json_text(item, "part")))
        return false;
    JSON_EACH (host, json_at(item, "hosts"))
        if (same(json_string_value(host), target->name))
            return true;
    return false;
}

static char *describe(const RepairTarget *target, const char *reason)
{
    GString *text = g_string_new(NULL);
    if (target->cable) {
        g_autofree char *one = cable_end_text(&target->cable->ends[0]),
                        *other = cable_end_text(&target->cable->ends[1]);
        g_string_printf(text, "the link between %s and %s: ", one, other);
    }
    g_autofree char *now = text_from_time(clock_wall());
    g_string_append_printf(text, "%s (%s, %s)", reason, sharing_actor(), now);
    return g_string_free(text, FALSE);
}

static void open_on_host(Ledger *ledger, const char *host, const Finding *finding)
{
    ledger_enrol(ledger, host);
    g_autoptr(Record) record = ledger_load(ledger, host);
    if (findings_have(record->findings, finding))
        return;
    g_ptr_array_add(record->findings, finding_copy(finding));
    record_leave_pool(record);
    ledger_save(ledger, record);
}

static json_t *end_to_json(const CableEnd *end)
{
    return json_pack("{so so}", "device", json_from_text(end->device), "port", json_from_text(end->port));
}

static void open_on_network(Ledger *ledger, const RepairTarget *target, const Finding *finding)
{
    g_autoptr(GPtrArray) open = subject_findings_load(ledger, BY_HAND_CHECK);
    FOR_EACH (const SubjectFinding, entry, open)
        if (entry->about.kind == target->kind && same_nocase(entry->about.name, target->name))
            return;
    const CableEnd *ends = target->cable ? target->cable->ends : NULL;
    g_autoptr(json_t) more =
        ends ? json_pack("{s[oo]}", "ends", end_to_json(&ends[0]), end_to_json(&ends[1])) : NULL;
    SubjectFinding *entry = subject_findings_add(open, (Subject){target->kind, target->name}, finding, more);
    if (ends)
        subject_finding_set_devices(entry, ends[0].device, ends[1].device);
    subject_findings_save(ledger, BY_HAND_CHECK, open);
}

void by_hand_open(Ledger *ledger, const RepairTarget *target, const char *reason)
{
    g_autoptr(GPtrArray) made = findings_new();
    g_autofree char *message = describe(target, reason);
    if (target->kind == SUBJECT_HOST)
        open_on_host(
            ledger, target->name,
            findings_add(made, CODE_HOST_REPAIR, target->part ? target->part : PART_HOST, "%s", message));
    else
        open_on_network(ledger, target, findings_add(made, CODE_CABLING_REPAIR, target->name, "%s", message));
}

static bool is_listed_as(const json_t *listed, const Finding *finding)
{
    return same(json_text(listed, "code"), finding->code) &&
           same(json_text(listed, "subject"), finding->subject);
}

static void close_on_host(Ledger *ledger, const json_t *listed)
{
    g_autoptr(Record) record = ledger_load(ledger, json_text(listed, "host"));
    for (guint i = record->findings->len; i-- > 0;)
        if (is_listed_as(listed, record->findings->pdata[i]))
            g_ptr_array_remove_index(record->findings, i);
    ledger_save(ledger, record);
}

static void close_on_network(Ledger *ledger, const json_t *listed)
{
    const char *code = json_text(listed, "code");
    g_autofree char *check = g_strndup(code, strcspn(code, "."));
    g_autoptr(GPtrArray) open = subject_findings_load(ledger, check);
    for (guint i = open->len; i-- > 0;)
        if (is_listed_as(listed, ((SubjectFinding *)open->pdata[i])->finding))
            g_ptr_array_remove_index(open, i);
    subject_findings_save(ledger, check, open);
}

void by_hand_close(Ledger *ledger, const json_t *item)
{
    JSON_EACH (listed, json_at(item, "findings")) {
        CodeFlags flags = code_find(json_text(listed, "code"))->flags;
        if (json_text(listed, "host") && flags & IS_BY_HAND)
            close_on_host(ledger, listed);
        else if (!json_text(listed, "host") && flags & (IS_BY_HAND | IS_INTERMITTENT))
            close_on_network(ledger, listed);
    }
}
