#include "provision/views/status.h"

#include "base/text.h"
#include "inventory/waiver.h"
#include "pool/ledger/roster.h"
#include "pool/repairs/replacements.h"
#include "validate/cabling/swaps.h"
#include "validate/peers.h"

struct Report {
    const Site *site;
    Ledger *ledger;
    RecordSection bulk;
    json_t *hosts;
    GArray *findings;    /* HostFindings: one for each of `hosts`, then those lent by others */
    GHashTable *shown;   /* Host */
    GHashTable *peers;   /* by peer_group, an array of Peer */
    bool has_unprofiled; /* among those */
};

static void clear_findings(void *data)
{
    g_ptr_array_unref(((HostFindings *)data)->findings);
}

static void clear_peer(void *data)
{
    json_decref(((Peer *)data)->traits);
}

Report *report_new(const Site *site, Ledger *ledger, RecordSection bulk)
{
    Report report = {site,
                     ledger,
                     bulk,
                     json_array(),
                     g_array_new(FALSE, FALSE, sizeof(HostFindings)),
                     g_hash_table_new(NULL, NULL),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
                     false};
    g_array_set_clear_func(report.findings, clear_findings);
    return g_memdup2(&report, sizeof report);
}

void report_free(Report *report)
{
    if (!report)
        return;
    json_decref(report->hosts);
    g_array_unref(report->findings);
    g_hash_table_unref(report->shown);
    g_hash_table_unref(report->peers);
    g_free(report);
}

static void add_findings(Report *report, const Host *host, const Record *record, const GPtrArray *more)
{
    HostFindings entry = {host->name, findings_new()};
    FOR_EACH (const Finding, finding, more)
        g_ptr_array_add(entry.findings, finding_copy(finding));
    FOR_EACH (const Finding, finding, record->findings)
        g_ptr_array_add(entry.findings, finding_copy(finding));
    g_array_append_val(report->findings, entry);
}

/* Takes `own`. Most hosts are like the one before, and one copy is far quicker to go through than thousands.
 */
static json_t *shared(json_t *own, json_t *before)
{
    g_autoptr(json_t) taken = own;
    return json_incref(json_equal(own, before) ? before : own);
}

/* Hosts with no profile are peers by their hardware. NULL for one whose system has not described itself. */
static char *peer_group(const Host *host, const Record *record)
{
    if (host->profile)
        return g_strconcat("profile ", host->profile, NULL);
    const char *kind = json_text(record->tally, "kind");
    if (!kind || !json_at(record->traits, "threads"))
        return NULL;
    return g_strconcat("hardware ", kind, NULL);
}

static void add_peer(Report *report, const Host *host, const Record *record, GPtrArray *findings)
{
    g_autofree char *group = peer_group(host, record);
    if (!group)
        return;
    report->has_unprofiled |= !host->profile;
    GArray *peers = g_hash_table_lookup(report->peers, group);
    if (!peers) {
        g_hash_table_insert(report->peers, g_steal_pointer(&group),
                            peers = g_array_new(FALSE, FALSE, sizeof(Peer)));
        g_array_set_clear_func(peers, clear_peer);
    }
    json_t *before = peers->len ? g_array_index(peers, Peer, peers->len - 1).traits : NULL;
    g_array_append_vals(
        peers, &(Peer){host, shared(peer_traits(record->traits, record->hardware), before), findings}, 1);
}

static bool may_be_peer(const Report *report, const Host *host)
{
    if (!host->profile)
        return report->has_unprofiled;
    g_autofree char *group = peer_group(host, NULL);
    return g_hash_table_contains(report->peers, group);
}

/* The hosts that are shown are compared with all of their peers. */
static void compare_peers(Report *report)
{
    FOR_EACH (const Host, host, report->ledger ? report->site->hosts : NULL)
        if (!g_hash_table_contains(report->shown, host) && may_be_peer(report, host)) {
            g_autoptr(Record) record = ledger_peek(report->ledger, host->name, SECTION_NONE);
            add_peer(report, host, record, NULL);
        }
    GHashTableIter profiles;
    g_hash_table_iter_init(&profiles, report->peers);
    for (GArray *peers; g_hash_table_iter_next(&profiles, NULL, (void **)&peers);)
        peers_compare((Peer *)peers->data, peers->len);
}

static json_t *describe_finding(const Finding *finding, const Host *host)
{
    json_t *json = finding_to_json(finding, host->name);
    const Waiver *waiver = finding->result == RESULT_WARN ? waiver_find(host, finding->code) : NULL;
    if (waiver)
        json_object_set_new(json, "waiver",
                            json_pack("{ss ss*}", "reason", waiver->reason, "until", waiver->until));
    return json;
}

/* A run may know more of a check than that it was skipped. */
static json_t *describe_checks(const Record *record, const json_t *more_keys)
{
    json_t *checks = json_copy(record->checks), *result;
    const char *name;
    json_object_foreach (json_at(more_keys, "checks"), name, result)
        if (!json_text(checks, name) || same(json_text(checks, name), result_name(RESULT_SKIPPED)))
            json_object_set(checks, name, result);
    return checks;
}

void report_add(Report *report, const Host *host, const Record *record, const GPtrArray *more_findings,
                json_t *more_keys)
{
    json_t *json = json_pack("{ss ss ss* ss* so* ss*}", "name", host->name, "state", record_state(record),
                             "profile", host->profile, "rack", host->rack, "unit",
                             host->unit ? json_integer(host->unit) : NULL, "address", host->address);
    json_give(json, "since", record->since ? text_from_time(record->since) : NULL);
    json_put(json, "drain_reason", record->drain);
    json_object_set_new(json, "replaced", replacements_describe(record));
    json_put(json, "step", record->step);
    json_put(json, "maas_id", record->maas_id);
    g_autoptr(json_t) hardware =
        report->bulk & SECTION_HARDWARE ? hardware_to_json(record->hardware) : record_brief_hardware(record);
    if (json_object_size(hardware))
        json_object_set(json, "hardware", hardware);
    if (record->root_disks && *record->root_disks)
        json_object_set_new(json, "root_disks", json_from_words((const char *const *)record->root_disks));
    const json_t *before = json_array_get(report->hosts, json_array_size(report->hosts) - 1);
    json_object_set_new(json, "checks", json_null());
    json_object_set_new(json, "findings", json_array());
    json_object_update(json, more_keys);
    json_object_set_new(json, "checks",
                        shared(describe_checks(record, more_keys), json_at(before, "checks")));
    json_array_append_new(report->hosts, json);
    add_findings(report, host, record, more_findings);
    g_hash_table_add(report->shown, (Host *)host);
    if (json_object_size(record->traits) || record->hardware->firmware)
        add_peer(report, host, record,
                 g_array_index(report->findings, HostFindings, report->findings->len - 1).findings);
}

static json_t *describe_dropped(Ledger *ledger)
{
    g_autoptr(GPtrArray) records = roster_dropped(ledger);
    json_t *dropped = records->len ? json_array() : NULL;
    FOR_EACH (const Record, record, records)
        json_array_append_new(dropped,
                              json_pack("{ss ss so*}", "name", record->name, "state", record_state(record),
                                        "serial", json_from_text(hardware_label(record->hardware))));
    return dropped;
}

json_t *report_finish(Report *report)
{
    g_autoptr(GPtrArray) others =
        report->ledger ? ledger_with_finding(report->ledger, code_info(CODE_CABLING_WRONG_PORT)->code) : NULL;
    FOR_EACH (const Record, record, others) {
        const Host *host = site_find_host(report->site, record->name);
        if (host && !g_hash_table_contains(report->shown, host))
            add_findings(report, host, record, NULL);
    }
    const HostFindings *all = (HostFindings *)report->findings->data;
    swaps_name(all, report->findings->len);
    compare_peers(report);
    size_t i;
    json_t *host;
    json_array_foreach (report->hosts, i, host)
        FOR_EACH (const Finding, finding, all[i].findings)
            json_array_append_new(json_at(host, "findings"),
                                  describe_finding(finding, site_find_host(report->site, all[i].host)));
    return json_pack("{sO so*}", "hosts", report->hosts, "dropped",
                     report->ledger ? describe_dropped(report->ledger) : NULL);
}

char *report_next_action(const json_t *host)
{
    const char *name = json_text(host, "name"), *waiting = json_text(host, "waiting");
    if (json_at(host, "process"))
        return g_strdup_printf("Nothing: a run is at work on it%s%s.", waiting ? ", waiting for " : "",
                               waiting ? waiting : "");
    size_t i;
    json_t *finding;
    json_array_foreach (json_at(host, "findings"), i, finding) {
        const char *remedy = json_text(finding, "remedy");
        if (result_from_name(json_text(finding, "result")) >= RESULT_UNKNOWN)
            return strstr(remedy, "`rackwake ")
                       ? g_strdup(remedy)
                       : g_strdup_printf("%s Then run `rackwake up %s`.", remedy, name);
    }
    if (json_text(host, "drain_reason"))
        return g_strdup_printf("When it may go back to work, run `rackwake pool resume %s`.", name);
    return same(json_text(host, "state"), "usable") ? g_strdup("Nothing: it is in the pool.")
                                                    : g_strdup_printf("Run `rackwake up %s`.", name);
}

json_t *report_status(const Site *site, Ledger *ledger, const GPtrArray *hosts, RecordSection bulk,
                      GError **error)
{
    g_autoptr(Report) report = report_new(site, ledger, bulk);
    ledger_hold_view(ledger, true);
    FOR_EACH (const Host, host, hosts) {
        g_autoptr(Record) record = ledger_peek(ledger, host->name, bulk);
        g_autoptr(json_t) live = json_object();
        int holder = record->step || record->waiting ? ledger_holder(ledger, host->name) : 0;
        if (holder) {
            json_object_set_new(live, "process", json_integer(holder));
            json_put(live, "waiting", record->waiting);
        }
        report_add(report, host, record, NULL, live);
    }
    g_autoptr(json_t) json = report_finish(report);
    ledger_hold_view(ledger, false);
    return ledger_check(ledger, error) ? g_steal_pointer(&json) : NULL;
}
