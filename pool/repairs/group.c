/* Sorts the findings that stop hosts, and the quiet ones, into repair items, so that one cause is one item.
 * Each such finding is a clue, and the first of these passes that claims a clue keeps it:
 *
 * 1. Our side: one code that an operator mends, or silence, on much of the site.
 * 2. A switch or a rack, when most of the hosts behind it are dark. The fabric's faults between switches are
 *    items from the start, so a missing switch takes in its hosts however few they are.
 * 3. A rack's airflow, when many modules in it are hot.
 * 4. Symptoms, on a host that one of those shared causes has already claimed.
 * 5. The host's own parts, with one item for each part. Two swapped cables are one item for both hosts.
 *
 * An item's key is its cause, such as "switch leaf01" or "host n1 GPU". The ledger knows an open repair by
 * that key, so the wording of keys must not change. A clue's part and trade come from its code's row in
 * inventory/codes/. Nothing here reads or writes the ledger; repairs.c does that. */
#include "pool/repairs/group.h"

#include "base/range.h"
#include "inventory/cabling.h"
#include "inventory/link.h"

#define DARK_SHARE 0.75  /* of a switch's hosts; the others may have been off, or not looked at */
#define MANY_HOT_PORTS 3 /* on more than one host, since a rack may hold only two */

/* A finding that stops a host, and the item that it belongs to once that is known. */
typedef struct {
    const Host *host;
    const Record *record;
    const Finding *finding;
    const CodeInfo *info;
    const char *part;
    const char *rack; /* by the site file or the plan; may be NULL */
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

/* The clues of one host are adjacent. */
static guint count_hosts(const GPtrArray *clues)
{
    guint count = 0;
    const Host *last = NULL;
    FOR_EACH (const Clue, clue, clues) {
        if (clue->host != last)
            count++;
        last = clue->host;
    }
    return count;
}

/* Sorts the clues that have no item yet by a key, which may be NULL to leave one out. */
static GHashTable *group(const GPtrArray *clues, char *(*key_of)(const Clue *))
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (Clue, clue, clues) {
        g_autofree char *key = clue->item ? NULL : key_of(clue);
        if (!key)
            continue;
        if (!g_hash_table_contains(groups, key))
            g_hash_table_insert(groups, g_strdup(key), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, key), clue);
    }
    return groups;
}

/* The switch that the plan puts this port on, or NULL. */
static const char *switch_of(const Host *host, const char *port)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++) {
        const Plug *plug = &g_array_index(host->plugs, Plug, i);
        if (same_nocase(plug->near->port, port))
            return plug->far->device;
    }
    return NULL;
}

/* The switch of the port that has the host's address or, failing that, of its first Ethernet port. */
static const char *uplink_switch(const Host *host)
{
    const char *port = link_of(host)->ports[0];
    const char *device = switch_of(host, port ? port : host->boot_port);
    for (guint i = 0; !device && host->plugs && i < host->plugs->len; i++) {
        const Plug *plug = &g_array_index(host->plugs, Plug, i);
        if (plug->cable->protocol == PROTOCOL_ETHERNET && !same_nocase(plug->near->port, "bmc"))
            device = plug->far->device;
    }
    return device;
}

static bool is_silence(const Clue *clue)
{
    return finding_is(clue->finding, CODE_SSH_UNREACHABLE) || finding_is(clue->finding, CODE_BMC_UNREACHABLE);
}

/* The switch of the port that the finding shows to be dark, or NULL. */
static const char *dark_switch(const Host *host, const Finding *finding)
{
    if (finding_is(finding, CODE_BMC_UNREACHABLE))
        return switch_of(host, "bmc");
    if (finding_is(finding, CODE_SSH_UNREACHABLE) || finding_is(finding, CODE_BMC_NO_LINK) ||
        finding_is(finding, CODE_BOOT_NO_DHCP))
        return uplink_switch(host);
    if (!finding->subject)
        return NULL;
    if (finding_is(finding, CODE_CABLING_NO_LINK) || finding_is(finding, CODE_CABLING_NO_NEIGHBOUR) ||
        finding_is(finding, CODE_FABRIC_MISSING_LINK))
        return switch_of(host, finding->subject);
    if (finding_is(finding, CODE_INFINIBAND_DOWN)) {
        g_autofree char *adapter = g_strndup(finding->subject, strcspn(finding->subject, ":/ "));
        return switch_of(host, adapter);
    }
    return NULL;
}

/* "switch NAME" for a port that is dark. "rack NAME" for silence where the plan names no switch, or where
 * both the BMC and the system are silent, which means that the host has no power. */
static char *dark_behind(const Clue *clue)
{
    const char *device = dark_switch(clue->host, clue->finding);
    bool unpowered = findings_find(clue->record->findings, CODE_BMC_UNREACHABLE) &&
                     findings_find(clue->record->findings, CODE_SSH_UNREACHABLE);
    if (clue->host->rack && is_silence(clue) && (!device || unpowered))
        return g_strconcat("rack ", clue->host->rack, NULL);
    return device ? g_strconcat("switch ", device, NULL) : NULL;
}

static bool is_cabled_to(const Host *host, const char *device)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++)
        if (same(g_array_index(host->plugs, Plug, i).far->device, device))
            return true;
    return false;
}

static guint hosts_behind(const Site *site, const char *name, bool is_rack)
{
    guint count = 0;
    FOR_EACH (const Host, host, site->hosts)
        if (is_rack ? same(host->rack, name) : is_cabled_to(host, name))
            count++;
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
    if (!spot.rack)
        spot.rack = ((Clue *)clues->pdata[0])->host->rack;
    g_autofree char *remedy = g_strdup_printf(
        is_rack ? "Check the power and the switches of the rack %s, before any of its hosts."
                : "Check the power, ports and uplinks of the switch %s, before any of its hosts.",
        name);
    json_t *item = json_ensure(items, cause,
                               item_new(name, is_rack ? "rack" : "switch", TRADE_TECHNICIAN, spot, remedy));
    FOR_EACH (Clue, clue, clues)
        attach(clue, item);
}

/* Quiet findings count, since a module cools as soon as its host has no jobs. */
static char *hot_rack(const Clue *clue)
{
    bool is_hot =
        finding_is(clue->finding, CODE_OPTICS_HOT) || finding_is(clue->finding, CODE_KERNEL_LOG_MODULE_HOT);
    return is_hot && clue->rack ? g_strconcat("airflow ", clue->rack, NULL) : NULL;
}

/* The kernel's log may tell of a port that the `optics` check has found too, so it counts only for its host.
 */
static void blame_airflow(G_GNUC_UNUSED const Site *site, json_t *items, const char *cause,
                          const GPtrArray *clues)
{
    guint hosts = count_hosts(clues), ports = 0;
    FOR_EACH (const Clue, clue, clues)
        ports += finding_is(clue->finding, CODE_OPTICS_HOT);
    if (hosts < 2 || MAX(ports, hosts) < MANY_HOT_PORTS)
        return;
    const char *rack = ((Clue *)clues->pdata[0])->rack;
    g_autofree char *remedy = g_strdup_printf("Check the airflow of the rack %s before any of its modules: "
                                              "its supply of cold air, its blanking panels, "
                                              "and whether exhaust air returns to the ports. Then close this "
                                              "repair by its number with `rackwake repairs "
                                              "close NUMBER --did TEXT`.",
                                              rack);
    json_t *item =
        json_ensure(items, cause, item_new(rack, "airflow", TRADE_TECHNICIAN, (Spot){rack, 0}, remedy));
    FOR_EACH (Clue, clue, clues)
        attach(clue, item);
}

/* Quiet findings gather over months, so many of them show no common cause. */
static char *common_code(const Clue *clue)
{
    if (clue->finding->is_quiet)
        return NULL;
    return is_silence(clue) || clue->info->who == TRADE_OPERATOR ? g_strdup(clue->finding->code) : NULL;
}

/* One setting, or silence behind more than one switch, on much of the site is more likely a fault on our
 * side. */
static void blame_our_side(const Site *site, json_t *items, const char *code, const GPtrArray *clues)
{
    guint count = count_hosts(clues);
    const Clue *first = clues->pdata[0];
    g_autoptr(GHashTable) places = group(clues, dark_behind);
    guint dark_places = g_hash_table_size(places);
    double share = dark_places ? DARK_SHARE : MANY_SHARE;
    if (count < MANY_HOSTS || count < share * site->hosts->len || dark_places == 1)
        return;
    g_autofree char *for_each = finding_remedy(first->finding, "HOST");
    g_autofree char *cause = g_strconcat("site ", code, NULL),
                    *remedy = g_strconcat("Look first for what they share: the network from here, this "
                                          "machine's clock, a key or password, or the profile. ",
                                          for_each, NULL);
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
static char *own_cause(const Clue *clue)
{
    const Finding *finding = clue->finding;
    if ((finding_is(finding, CODE_CABLING_SWAPPED) || finding_is(finding, CODE_CABLING_WRONG_PORT) ||
         finding_is(finding, CODE_FABRIC_MISWIRED)) &&
        finding->expected && finding->seen) {
        bool in_order = strcmp(finding->expected, finding->seen) < 0;
        return g_strjoin(" ", "ports", in_order ? finding->expected : finding->seen,
                         in_order ? finding->seen : finding->expected, NULL);
    }
    return g_strjoin(" ", "host", clue->host->name, clue->part, NULL);
}

static bool explains(const Clue *other, const Clue *clue)
{
    if (clue->info->follows == FOLLOWS_CARD)
        return g_strv_contains(WORDS(PART_GPU, PART_NIC, PART_DRIVE), other->part);
    return clue->info->follows == FOLLOWS_ANY;
}

/* The item of the first of the host's clues that explains this one, or NULL. */
static json_t *explaining_item(const GPtrArray *clues, const Clue *clue)
{
    FOR_EACH (const Clue, other, clues)
        if (other->item && explains(other, clue))
            return other->item;
    return NULL;
}

/* The item for the clue's part. A new one takes its trade and remedy from this clue. */
static json_t *own_item(json_t *items, const Clue *clue)
{
    const Host *host = clue->host;
    const char *label = hardware_label(record_identity(clue->record));
    g_autofree char *cause = own_cause(clue), *remedy = finding_remedy(clue->finding, host->name);
    json_t *item = item_new(host->name, clue->part, clue->info->who, (Spot){host->rack, host->unit}, remedy);
    json_put(item, "service_tag", label ? label : host->serial);
    json_put(item, "model", record_identity(clue->record)->model);
    return json_ensure(items, cause, item);
}

static int compare_weight(const void *a, const void *b)
{
    const CodeInfo *one = (*(const Clue *const *)a)->info, *other = (*(const Clue *const *)b)->info;
    if (one->follows != other->follows)
        return (int)one->follows - (int)other->follows;
    return (int)one->who - (int)other->who;
}

/* The clues are one host's, and have no item yet. A repair takes its trade and remedy from its first clue, so
 * causes are visited before symptoms, and the vendor's clues before the technician's and the operator's. The
 * sort is stable. */
static void blame_parts(json_t *items, GPtrArray *clues)
{
    g_autoptr(GPtrArray) weightiest_first = g_ptr_array_copy(clues, NULL, NULL);
    g_ptr_array_sort(weightiest_first, compare_weight);
    FOR_EACH (Clue, clue, weightiest_first) {
        json_t *item = explaining_item(clues, clue);
        attach(clue, item ? item : own_item(items, clue));
    }
}

/* A fault on a host's link makes no item here, since the host has it among its own findings. */
static void add_fabric_fault(const Site *site, json_t *items, const SubjectFinding *fault)
{
    const Finding *finding = fault->finding;
    bool is_link = fault->about.kind == SUBJECT_LINK;
    if (finding->result < RESULT_UNKNOWN)
        return;
    if (is_link && (site_find_host(site, fault->device) || site_find_host(site, fault->far_device)))
        return;
    const char *device = is_link ? fault->device : finding->subject;
    const CodeInfo *info = code_find(finding->code);
    g_autofree char *cause = g_strjoin(" ", fault->about.kind == SUBJECT_SWITCH ? "switch" : finding->code,
                                       finding->subject, NULL);
    g_autofree char *remedy = finding_remedy(finding, finding->subject);
    const char *part = fault->about.kind == SUBJECT_SWITCH ? PART_SWITCH : info->part;
    json_t *item =
        json_ensure(items, cause, item_new(device, part, info->who, cabling_spot(site, device), remedy));
    json_array_append_new(json_at(item, "findings"), subject_finding_to_json(fault));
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
        if (finding_i > 0)
            g_string_append(text, "; ");
        if (names->len > 1 && json_text(finding, "host"))
            g_string_append_printf(text, "%s ", json_text(finding, "host"));
        g_string_append_printf(text, "%s %s: %s", json_text(finding, "code"), json_text(finding, "subject"),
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
        if (!clue->item && clue->info->follows == FOLLOWS_ANY)
            clue->item = g_hash_table_lookup(shared, clue->host);
}

static char *host_name(const Clue *clue)
{
    return g_strdup(clue->host->name);
}

/* The `optics` check also reads the ports of ordinary NICs, and names those by their interfaces. */
static const char *part_of(const Finding *finding, const CodeInfo *info)
{
    if (finding_is_by_hand(finding))
        return finding->subject;
    bool is_plain_port = finding_of_check(finding, "optics") && finding->subject &&
                         !port_is_adapter(finding->subject) && !g_str_has_prefix(finding->subject, "roce");
    return is_plain_port && same(info->part, PART_IB_CABLE) ? PART_CABLE : info->part;
}

/* An `unknown` stops only a host that has a system. */
static GPtrArray *collect_clues(const Site *site, const GPtrArray *records)
{
    GPtrArray *clues = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const Record, record, records)
        FOR_EACH (const Finding, finding, record->findings) {
            if (finding->result < (record->has_os ? RESULT_UNKNOWN : RESULT_FAIL) && !finding->is_quiet)
                continue;
            Clue clue = {.host = site_find_host(site, record->name),
                         .record = record,
                         .finding = finding,
                         .info = code_find(finding->code)};
            clue.part = part_of(finding, clue.info);
            clue.rack = cabling_spot(site, record->name).rack;
            g_ptr_array_add(clues, g_memdup2(&clue, sizeof clue));
        }
    return clues;
}

json_t *repairs_group(const Site *site, const GPtrArray *records, const GPtrArray *faults)
{
    json_t *items = json_object(), *item;
    g_autoptr(GPtrArray) clues = collect_clues(site, records);
    FOR_EACH (const SubjectFinding, fault, faults)
        add_fabric_fault(site, items, fault);
    blame_groups(site, items, clues, common_code, blame_our_side);
    blame_groups(site, items, clues, dark_behind, blame_switch);
    blame_groups(site, items, clues, hot_rack, blame_airflow);
    follow_shared(clues);
    g_autoptr(GHashTable) by_host = group(clues, host_name);
    FOR_EACH (const Record, record, records) {
        GPtrArray *left = g_hash_table_lookup(by_host, site_find_host(site, record->name)->name);
        if (left)
            blame_parts(items, left);
    }
    const char *cause;
    json_object_foreach (items, cause, item)
        json_give(item, "evidence", sum_up(item));
    return items;
}
