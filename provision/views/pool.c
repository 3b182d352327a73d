#include "provision/views/pool.h"

#include "base/range.h"
#include "base/text.h"
#include "pool/pick.h"
#include "pool/reliability.h"
#include "provision/views/cabling.h"
#include "provision/views/drawbacks.h"

static json_t *describe_place(const Host *host, const char *state)
{
    return json_pack("{ss ss ss* ss* so* ss*}", "name", host->name, "state", state, "profile", host->profile,
                     "rack", host->rack, "unit", host->unit ? json_integer(host->unit) : NULL, "address",
                     host->address);
}

json_t *pool_view_members(const Site *site, Ledger *ledger, const GPtrArray *hosts, bool all)
{
    json_t *members = json_array();
    ledger_hold_view(ledger, true);
    FOR_EACH (const Host, host, hosts) {
        g_autoptr(Record) record = ledger_peek(ledger, host->name, SECTION_BRIEF);
        if (!all && record->stage != STAGE_USABLE)
            continue;
        json_t *member = describe_place(host, record_state(record));
        json_put(member, "service_tag", hardware_label(record_identity(record)));
        json_put(member, "ssh_key", record->ssh_key);
        json_put(member, "stopped_by", record_stopper(record) ? record_stopper(record)->code : NULL);
        json_object_update_new(member, shape_to_json(&record->shape));
        json_array_append_new(members, member);
    }
    ledger_hold_view(ledger, false);
    return json_pack("{so s{ss si}}", "hosts", members, "ssh", "user", site->ssh.user, "port",
                     site->ssh.port);
}

static char *switches_of(const Branch *branch)
{
    g_autoptr(GPtrArray) names = branch_names(branch);
    return range_compress(names);
}

/* The switches' own names may hold what a scheduler's syntax does not, so the branches are numbered. */
static json_t *describe_branches(const GPtrArray *branches)
{
    json_t *list = json_array();
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    int level = 0, number = 0;
    FOR_EACH (Branch, branch, branches) {
        number = branch->level == level ? number + 1 : 1;
        level = branch->level;
        char *name =
            level == 1 ? g_strdup_printf("leaf%d", number) : g_strdup_printf("tier%d-%d", level, number);
        g_hash_table_insert(names, branch, name);
        g_autoptr(GPtrArray) below = g_ptr_array_new();
        FOR_EACH (void, member, branch->below)
            g_ptr_array_add(below,
                            level == 1 ? (char *)((Host *)member)->name : g_hash_table_lookup(names, member));
        json_t *entry = json_pack("{ss}", "name", name);
        json_give(entry, level == 1 ? "hosts" : "below", range_compress(below));
        json_give(entry, "switches", switches_of(branch));
        json_array_append_new(list, entry);
    }
    return list;
}

bool pool_view_add_switches(const Site *site, Ledger *ledger, json_t *result, GError **error)
{
    g_autoptr(Wiring) wiring = cables_wiring(site, ledger, NULL, error);
    if (!wiring)
        return false;
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    JSON_EACH (member, json_at(result, "hosts"))
        g_ptr_array_add(hosts, site_find_host(site, json_text(member, "name")));
    Protocol protocol;
    g_autoptr(GPtrArray) branches = branches_find(wiring, hosts, false, &protocol);
    json_put(result, "protocol", protocol == PROTOCOL_IB ? "ib" : "ethernet");
    json_object_set_new(result, "switches", describe_branches(branches));
    return true;
}

static json_t *describe_reliability(const Reliability *service, const char *state, guint rank)
{
    json_t *json = describe_place(service->host, state);
    json_object_update_new(json, json_pack("{si sI sI si sb}", "rank", (int)rank, "clean_seconds",
                                           (json_int_t)service->clean_seconds, "service_seconds",
                                           (json_int_t)service->service_seconds, "faults", service->faults,
                                           "repeat_offender", reliability_is_offender(service)));
    json_give(json, "last_fault", service->faults ? text_from_time(service->last_fault) : NULL);
    return json;
}

json_t *pool_view_ranking(Ledger *ledger, const GPtrArray *hosts)
{
    g_autoptr(GArray) ranking = reliability_read(ledger, hosts);
    json_t *list = json_array();
    for (guint i = 0; i < ranking->len; i++) {
        const Reliability *service = &g_array_index(ranking, Reliability, i);
        g_autoptr(Record) record = ledger_peek(ledger, service->host->name, SECTION_COLUMNS);
        if (service->has_served)
            json_array_append_new(
                list, describe_reliability(service, record_state(record), json_array_size(list) + 1));
    }
    return json_pack("{so}", "hosts", list);
}

static GPtrArray *find_usable(Ledger *ledger, const GPtrArray *hosts)
{
    GPtrArray *usable = g_ptr_array_new();
    FOR_EACH (Host, host, hosts) {
        g_autoptr(Record) record = ledger_peek(ledger, host->name, SECTION_COLUMNS);
        if (record->stage == STAGE_USABLE)
            g_ptr_array_add(usable, host);
    }
    return usable;
}

/* `reasons` gets an entry for each candidate, which is NULL for one without a drawback. */
static Candidate *make_candidates(Ledger *ledger, const GArray *ranking, const GPtrArray *branches,
                                  GPtrArray *reasons)
{
    Candidate *candidates = g_new0(Candidate, ranking->len);
    g_autoptr(GHashTable) by_host = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < ranking->len; i++)
        g_hash_table_insert(by_host, (Host *)g_array_index(ranking, Reliability, i).host, &candidates[i]);
    FOR_EACH (const Branch, branch, branches)
        FOR_EACH (const Host, host, branch->level == 1 ? branch->below : NULL)
            ((Candidate *)g_hash_table_lookup(by_host, host))->group = branch_i;
    g_autoptr(Drawbacks) drawbacks = drawbacks_read(ledger, branches);
    for (guint i = 0; i < ranking->len; i++) {
        char *reason = NULL;
        candidates[i].drawback = drawbacks_judge(drawbacks, &g_array_index(ranking, Reliability, i),
                                                 branches->pdata[candidates[i].group], &reason);
        g_ptr_array_add(reasons, reason);
    }
    return candidates;
}

/* The list of the result that the host goes into, or NULL. */
static const char *list_for(const Candidate *candidate)
{
    if (candidate->picked == PICK_HOST)
        return "hosts";
    if (candidate->picked == PICK_SPARE)
        return "spares";
    return candidate->drawback ? "avoided" : NULL;
}

json_t *pool_view_pick(const Site *site, Ledger *ledger, const GPtrArray *hosts, guint wanted, guint spares,
                       GError **error)
{
    g_autoptr(GPtrArray) usable = find_usable(ledger, hosts);
    g_autoptr(GArray) ranking = reliability_read(ledger, usable);
    g_autoptr(Wiring) wiring = cables_wiring(site, ledger, NULL, error);
    if (!wiring)
        return NULL;
    if (usable->len < wanted + spares)
        return fail_null(error, ERR_MISSING, "%u hosts are wanted, and only %u are usable", wanted + spares,
                         usable->len);
    g_autoptr(GPtrArray) branches = branches_find(wiring, usable, true, &(Protocol){0});
    g_autoptr(GPtrArray) reasons = g_ptr_array_new_with_free_func(g_free);
    g_autofree Candidate *candidates = make_candidates(ledger, ranking, branches, reasons);
    pick_hosts(candidates, usable->len, wanted, spares);
    json_t *result = json_pack("{s[] s[] s[] s[]}", "hosts", "spares", "avoided", "leaves");
    g_autoptr(GHashTable) spanned = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < usable->len; i++) {
        Branch *leaf = branches->pdata[candidates[i].group];
        if (list_for(&candidates[i])) {
            json_t *host = describe_reliability(&g_array_index(ranking, Reliability, i), "usable", i + 1);
            json_put(host, "drawback", reasons->pdata[i]);
            json_array_append_new(json_at(result, list_for(&candidates[i])), host);
        }
        g_autoptr(GPtrArray) names =
            candidates[i].picked == PICK_HOST && g_hash_table_add(spanned, leaf) ? branch_names(leaf) : NULL;
        FOR_EACH (const char, name, names)
            json_append_to(result, "leaves", name);
    }
    return result;
}
