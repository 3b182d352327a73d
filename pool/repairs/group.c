#include "pool/repairs/group.h"

#include "base/range.h"
#include "inventory/cabling.h"
#include "inventory/link.h"
#include "pool/repairs/trades.h"

#define DARK_SHARE 0.75 /* of a switch's hosts; the others may have been off, or not looked at */

/* A finding that stops a host, and the item that it belongs to once that is known. */
typedef struct {
    const Host *host;
    const Record *record;
    const Finding *finding;
    const Work *work;
    json_t *item;
} Clue;

static json_t *item_new(const char *device, const char *part, Trade who, Spot spot, const char *remedy)
{
    return json_pack("{ss ss ss ss* so* ss s[] s[]}", "device", device, "part", part, "who",
                     WORDS(TRADE_NAMES)[who], "rack", spot.rack, "unit",
                     spot.unit ? json_integer(spot.unit) : NULL, "remedy", remedy, "hosts", "findings");
}

static bool lists_host(const json_t *item, const char *name)
{
    const json_t *hosts = json_at(item, "hosts");
    return same(json_string_value(json_array_get(hosts, json_array_size(hosts) - 1)), name);
}

static void attach(Clue *clue, json_t *item)
{
    json_t *finding = finding_to_json(clue->finding, clue->host->name);
    json_put(finding, "host", clue->host->name);
    json_array_append_new(json_at(item, "findings"), finding);
    if (!lists_host(item, clue->host->name))
        json_append_to(item, "hosts", clue->host->name);
    clue->item = item;
}

static guint count_hosts(const GPtrArray *clues)
{
    guint count = 0;
    FOR_EACH (const Clue, clue, clues)
        count += clue_i == 0 || clue->host != ((Clue *)clues->pdata[clue_i - 1])->host;
    return count;
}

/* Sorts the clues that have no item yet by a key, which may be NULL to leave one out. */
static GHashTable *group(const GPtrArray *clues, char *(*key_of)(const Clue *))
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (Clue, clue, clues) {
        g_autofree char *key = clue->item ? NULL : key_of(clue);
        if (key && !g_hash_table_contains(groups, key))
            g_hash_table_insert(groups, g_strdup(key), g_ptr_array_new());
        if (key)
            g_ptr_array_add(g_hash_table_lookup(groups, key), clue);
    }
    return groups;
}

/* The switch that a host's port is planned on. Without a name it is the port that has the host's address. */
static const char *switch_of(const Host *host, const char *port)
{
    const char *wanted = port                      ? port
                         : link_of(host)->ports[0] ? link_of(host)->ports[0]
                                                   : host->boot_port,
               *first = NULL;
    for (guint i = 0; host->plugs && i < host->plugs->len; i++) {
        const Plug *plug = &g_array_index(host->plugs, Plug, i);
        if (same_nocase(plug->near->port, wanted))
            return plug->far->device;
        if (!first && plug->cable->protocol == PROTOCOL_ETHERNET && !same_nocase(plug->near->port, "bmc"))
            first = plug->far->device;
    }
    return port ? NULL : first;
}

static bool is_silence(const Clue *clue)
{
    return finding_is(clue->finding, CODE_SSH_UNREACHABLE) || finding_is(clue->finding, CODE_BMC_UNREACHABLE);
}

/* "switch NAME" for a port that is dark; "rack NAME" for silence where the plan names no switch. */
static char *dark_behind(const Clue *clue)
{
    const Finding *finding = clue->finding;
    const char *device = NULL;
    if (finding_is(finding, CODE_BMC_UNREACHABLE)) {
        device = switch_of(clue->host, "bmc");
    } else if (is_silence(clue) || finding_is(finding, CODE_BMC_NO_LINK) ||
               finding_is(finding, CODE_BOOT_NO_DHCP)) {
        device = switch_of(clue->host, NULL);
    } else if (finding->subject &&
               (finding_is(finding, CODE_CABLING_NO_LINK) || finding_is(finding, CODE_CABLING_NO_NEIGHBOUR) ||
                finding_is(finding, CODE_INFINIBAND_DOWN) || finding_is(finding, CODE_FABRIC_MISSING_LINK))) {
        g_autofree char *port = g_strndup(finding->subject, finding_of_check(finding, "infiniband")
                                                                ? strcspn(finding->subject, ":/ ")
                                                                : strlen(finding->subject));
        device = switch_of(clue->host, port);
    }
    /* When its BMC is silent too, the host has no power. */
    bool unpowered = is_silence(clue) && findings_find(clue->record->findings, CODE_BMC_UNREACHABLE) &&
                     findings_find(clue->record->findings, CODE_SSH_UNREACHABLE);
    if (clue->host->rack && is_silence(clue) && (!device || unpowered))
        return g_strconcat("rack ", clue->host->rack, NULL);
    return device ? g_strconcat("switch ", device, NULL) : NULL;
}

static guint hosts_behind(const Site *site, const char *name, bool is_rack)
{
    guint count = 0;
    FOR_EACH (const Host, host, site->hosts) {
        bool behind = is_rack && same(host->rack, name);
        for (guint i = 0; !is_rack && host->plugs && i < host->plugs->len; i++)
            behind |= same(g_array_index(host->plugs, Plug, i).far->device, name);
        count += behind;
    }
    return count;
}

static void blame_switch(const Site *site, json_t *items, const char *cause, const GPtrArray *clues)
{
    bool is_rack = g_str_has_prefix(cause, "rack ");
    const char *name = strchr(cause, ' ') + 1;
    guint dark = count_hosts(clues);
    if (!json_object_get(items, cause) &&
        (dark < MANY_HOSTS || dark < DARK_SHARE * hosts_behind(site, name, is_rack)))
        return;
    Spot spot = is_rack ? (Spot){name, 0} : cabling_spot(site, name);
    spot.rack = spot.rack ? spot.rack : ((Clue *)clues->pdata[0])->host->rack;
    g_autofree char *remedy = g_strdup_printf(
        is_rack ? "Check the power and the switches of the rack %s, before any of its hosts."
                : "Check the power, ports and uplinks of the switch %s, before any of its hosts.",
        name);
    json_t *item = json_ensure(items, cause,
                               item_new(name, is_rack ? "rack" : "switch", TRADE_TECHNICIAN, spot, remedy));
    FOR_EACH (Clue, clue, clues)
        attach(clue, item);
}

static char *common_code(const Clue *clue)
{
    return is_silence(clue) || clue->work->who == TRADE_OPERATOR ? g_strdup(clue->finding->code) : NULL;
}

/* One setting, or silence behind more than one switch, on much of the site is more likely a fault on our
 * side. */
static void blame_our_side(const Site *site, json_t *items, const char *code, const GPtrArray *clues)
{
    guint count = count_hosts(clues);
    const Clue *first = clues->pdata[0];
    g_autoptr(GHashTable) places = group(clues, dark_behind);
    bool dark = g_hash_table_size(places);
    if (count < MANY_HOSTS || count < (dark ? DARK_SHARE : MANY_SHARE) * site->hosts->len ||
        g_hash_table_size(places) == 1)
        return;
    g_autofree char *cause = g_strconcat("site ", code, NULL),
                    *remedy = g_strconcat("Look first for what they share: the network from here, this "
                                          "machine's clock, a key or password, or the profile. ",
                                          first->finding->remedy, NULL);
    json_t *item = json_ensure(
        items, cause,
        item_new(site->name ? site->name : "site", "many hosts", TRADE_OPERATOR, (Spot){0}, remedy));
    FOR_EACH (Clue, clue, clues)
        attach(clue, item);
}

static void blame_groups(const Site *site, json_t *items, const GPtrArray *clues,
                         char *(*key_of)(const Clue *),
                         void (*blame)(const Site *, json_t *, const char *, const GPtrArray *))
{
    g_autoptr(GHashTable) groups = group(clues, key_of);
    GHashTableIter each;
    void *key, *members;
    for (g_hash_table_iter_init(&each, groups); g_hash_table_iter_next(&each, &key, &members);)
        blame(site, items, key, members);
}

/* A swap is known by its two switch ports, so it is one item whichever of its hosts has been looked at. */
static char *own_cause(const Clue *clue, const char *part)
{
    const Finding *finding = clue->finding;
    if ((finding_is(finding, CODE_CABLING_SWAPPED) || finding_is(finding, CODE_CABLING_WRONG_PORT) ||
         finding_is(finding, CODE_FABRIC_MISWIRED)) &&
        finding->expected && finding->seen) {
        bool in_order = strcmp(finding->expected, finding->seen) < 0;
        return g_strjoin(" ", "ports", in_order ? finding->expected : finding->seen,
                         in_order ? finding->seen : finding->expected, NULL);
    }
    return g_strjoin(" ", "host", clue->host->name, part, NULL);
}

static bool explains(const Clue *other, const Clue *clue)
{
    return other->item && (clue->work->follows == FOLLOWS_ANY ||
                           (clue->work->follows == FOLLOWS_CARD &&
                            g_strv_contains(WORDS("GPU", "NIC", "drive"), other->work->part)));
}

/* The clues are one host's. Its items take their trade and remedy from the first clue, so the weightiest go
 * first. */
static void blame_parts(json_t *items, const GPtrArray *clues)
{
    for (guint turn = 0; turn < 9; turn++)
        FOR_EACH (Clue, clue, clues) {
            if (clue->item || clue->work->follows != turn / 3 || clue->work->who != turn % 3)
                continue;
            json_t *item = NULL;
            FOR_EACH (const Clue, other, clues)
                item = !item && explains(other, clue) ? other->item : item;
            if (!item) {
                g_autofree char *cause = own_cause(clue, clue->work->part);
                g_autoptr(json_t) worded = finding_to_json(clue->finding, clue->host->name);
                json_t *fresh =
                    item_new(clue->host->name, clue->work->part, clue->work->who,
                             (Spot){clue->host->rack, clue->host->unit}, json_text(worded, "remedy"));
                const char *label = hardware_label(clue->record->hardware);
                json_put(fresh, "service_tag", label ? label : clue->host->serial);
                json_put(fresh, "model", clue->record->hardware->model);
                item = json_ensure(items, cause, fresh);
            }
            attach(clue, item);
        }
}

/* The hosts' ends of the fabric are among their own findings. */
static void add_fabric_fault(const Site *site, json_t *items, json_t *fault)
{
    const char *subject = json_text(fault, "subject"), *code = json_text(fault, "code");
    const char *device = json_text(json_array_get(json_at(fault, "ends"), 0), "device");
    JSON_EACH (end, json_at(fault, "ends"))
        if (site_find_host(site, json_text(end, "device")))
            return;
    if (result_from_name(json_text(fault, "result")) < RESULT_UNKNOWN)
        return;
    const Work *work = work_for(code);
    g_autofree char *cause = g_strjoin(" ", same(work->part, "switch") ? "switch" : code, subject, NULL);
    json_t *item =
        json_ensure(items, cause,
                    item_new(device ? device : subject, work->part, work->who,
                             cabling_spot(site, device ? device : subject), json_text(fault, "remedy")));
    json_array_append(json_at(item, "findings"), fault);
}

/* One line for the whole item. */
static char *sum_up(const json_t *item)
{
    GString *text = g_string_new(NULL);
    g_auto(GStrv) hosts = json_to_words(json_at(item, "hosts"));
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **host = hosts; *host; host++)
        g_ptr_array_add(names, *host);
    g_autofree char *range = range_compress(names);
    if (names->len >= MANY_HOSTS)
        g_string_printf(text, "%u hosts, %s; for one, ", names->len, range);
    JSON_EACH (finding, json_at(item, "findings")) {
        const char *host = names->len > 1 ? json_text(finding, "host") : NULL;
        g_string_append_printf(text, "%s%s%s%s %s: %s", finding_i ? "; " : "", host ? host : "",
                               host ? " " : "", json_text(finding, "code"), json_text(finding, "subject"),
                               json_text(finding, "message"));
        if (names->len >= MANY_HOSTS)
            break;
    }
    return g_string_free(text, FALSE);
}

/* What is left of a host that is behind a shared cause is most likely due to it as well. */
static void follow_shared(const GPtrArray *clues)
{
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    FOR_EACH (const Clue, clue, clues)
        if (clue->item)
            g_hash_table_insert(shared, (Host *)clue->host, clue->item);
    FOR_EACH (Clue, clue, clues)
        if (!clue->item && clue->work->follows == FOLLOWS_ANY)
            clue->item = g_hash_table_lookup(shared, clue->host);
}

static char *host_name(const Clue *clue)
{
    return g_strdup(clue->host->name);
}

json_t *repairs_group(const Site *site, const GPtrArray *records, const json_t *fabric_faults)
{
    json_t *items = json_object(), *item;
    g_autoptr(GPtrArray) clues = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const Record, record, records)
        FOR_EACH (const Finding, finding, record->findings)
            if (finding->result >= (record->has_os ? RESULT_UNKNOWN : RESULT_FAIL))
                g_ptr_array_add(clues, g_memdup2(&(Clue){site_find_host(site, record->name), record, finding,
                                                         work_for(finding->code), NULL},
                                                 sizeof(Clue)));
    JSON_EACH (fault, fabric_faults)
        add_fabric_fault(site, items, fault);
    blame_groups(site, items, clues, common_code, blame_our_side);
    blame_groups(site, items, clues, dark_behind, blame_switch);
    follow_shared(clues);
    g_autoptr(GHashTable) by_host = group(clues, host_name);
    FOR_EACH (const Record, record, records)
        blame_parts(items, g_hash_table_lookup(by_host, site_find_host(site, record->name)->name));
    const char *cause;
    json_object_foreach (items, cause, item)
        json_give(item, "evidence", sum_up(item));
    return items;
}
