#include "provision/views/repairs.h"

#include "pool/repairs/by_hand.h"
#include "pool/repairs/group.h"
#include "pool/repairs/repairs.h"
#include "validate/cabling/swaps.h"
#include "validate/fabric/disabled.h"

static json_t *find_item_of_link(json_t *items, const char *port)
{
    const char *cause;
    json_t *item;
    json_object_foreach (items, cause, item) {
        const json_t *first = json_array_get(json_at(item, "findings"), 0);
        if (!disabled_is_code(json_text(first, "code")) && disabled_is_at(first, port))
            return item;
    }
    return NULL;
}

/* A disabled link joins the repair of the fault for which it was disabled. Without one it keeps a repair of
 * its own, whether or not it has come back into use. */
static void fold_disabled_links(json_t *items, const GPtrArray *faults)
{
    FOR_EACH (const SubjectFinding, fault, faults) {
        g_autofree char *cause = g_strjoin(" ", fault->finding->code, fault->finding->subject, NULL),
                        *usual = g_strjoin(" ", code_info(CODE_FABRIC_DISABLED)->code,
                                           fault->finding->subject, NULL);
        if (!disabled_is_finding(fault->finding) || !json_object_get(items, cause))
            continue;
        g_autoptr(json_t) own = json_incref(json_object_get(items, cause));
        json_object_del(items, cause);
        json_t *item = find_item_of_link(items, fault->about.name);
        if (!item) {
            json_object_set(items, usual, own);
            continue;
        }
        json_array_extend(json_at(item, "findings"), json_at(own, "findings"));
        json_object_set(item, "remedy", json_at(own, "remedy"));
        json_give(item, "evidence",
                  g_strjoin("; ", json_text(item, "evidence"), json_text(own, "evidence"), NULL));
    }
}

static json_t *find_items(const Site *site, Ledger *ledger)
{
    g_autoptr(GPtrArray) flagged = ledger_with_finding(ledger, "*"), records = g_ptr_array_new();
    g_autoptr(GHashTable) by_host = g_hash_table_new(NULL, NULL);
    g_autofree HostFindings *findings = g_new(HostFindings, flagged->len + 1);
    FOR_EACH (Record, record, flagged)
        g_hash_table_insert(by_host, site_find_host(site, record->name), record);
    FOR_EACH (const Host, host, site->hosts) {
        Record *record = g_hash_table_lookup(by_host, host);
        if (!record || record_is_retired(record))
            continue;
        findings[records->len] = (HostFindings){host->name, record->findings};
        g_ptr_array_add(records, record);
    }
    swaps_name(findings, records->len);
    g_autoptr(GPtrArray) faults = subject_findings_load(ledger, "fabric");
    g_ptr_array_extend_and_steal(faults, subject_findings_load(ledger, BY_HAND_CHECK));
    json_t *items = repairs_group(site, records, faults);
    fold_disabled_links(items, faults);
    return items;
}

void repairs_match_findings(const Site *site, Ledger *ledger)
{
    g_autoptr(json_t) items = find_items(site, ledger);
    repairs_store(ledger, items);
}

bool repairs_update(const Site *site, Ledger *ledger, GError **error)
{
    ledger_begin(ledger);
    repairs_match_findings(site, ledger);
    return ledger_commit(ledger, error);
}

static int by_key(const json_t *one, const json_t *other, const char *key)
{
    return strverscmp(json_text(one, key) ? json_text(one, key) : "",
                      json_text(other, key) ? json_text(other, key) : "");
}

/* As a technician walks: rack by rack, and from the top. */
static int in_walking_order(const void *a, const void *b)
{
    const json_t *one = *(json_t *const *)a, *other = *(json_t *const *)b;
    int order = by_key(one, other, "rack");
    order = order ? order : by_key(one, other, "who");
    order = order ? order : (int)(json_int(other, "unit") - json_int(one, "unit"));
    order = order ? order : by_key(one, other, "device");
    return order ? order : by_key(one, other, "part");
}

static bool concerns(const json_t *item, GHashTable *names, GHashTable *racks)
{
    JSON_EACH (host, json_at(item, "hosts"))
        if (g_hash_table_contains(names, json_string_value(host)))
            return true;
    return json_array_size(json_at(item, "hosts")) == 0 && json_text(item, "rack") &&
           g_hash_table_contains(racks, json_text(item, "rack"));
}

/* `items` is an object, whose keys do not matter. */
static json_t *list_for(const Site *site, json_t *items, const GPtrArray *hosts)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal),
                          racks = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    FOR_EACH (const Host, host, hosts) {
        g_hash_table_add(names, (char *)host->name);
        g_hash_table_add(racks, (char *)(host->rack ? host->rack : ""));
    }
    const char *key;
    json_t *item, *list = json_array();
    json_object_foreach (items, key, item)
        if (!hosts || hosts->len == site->hosts->len || concerns(item, names, racks))
            g_ptr_array_add(chosen, item);
    g_ptr_array_sort(chosen, in_walking_order);
    FOR_EACH (json_t, one, chosen)
        json_array_append(list, one);
    return list;
}

json_t *repairs_view(const Site *site, Ledger *ledger, const GPtrArray *hosts)
{
    g_autoptr(json_t) items = find_items(site, ledger);
    repairs_recall(ledger, items);
    return list_for(site, items, hosts);
}

json_t *repairs_view_closed(const Site *site, Ledger *ledger, const GPtrArray *hosts)
{
    g_autoptr(json_t) items = repairs_load_closed(ledger);
    return list_for(site, items, hosts);
}
