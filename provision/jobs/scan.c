#include "provision/jobs/scan.h"

#include "pool/ledger/roster.h"
#include "redfish/service_root.h"

#include <sys/resource.h>

#define MAX_AT_ONCE 256
#define DESCRIPTORS_EACH 5
#define CONNECT_SECONDS 3.0
#define REPLY_SECONDS 20.0

/* One address, and what answered there. */
typedef struct {
    char *address, *certificate;
    ServiceRoot *face;
    const Host *host; /* whose BMC it is */
    const char *matched_by;
    char *doubt;
} Sighting;

struct Scan {
    const Site *site;
    GPtrArray *sightings;
    GHashTable *by_address;
};

static void sighting_free(void *data)
{
    Sighting *sighting = data;
    g_free(sighting->address);
    g_free(sighting->certificate);
    g_free(sighting->doubt);
    service_root_free(sighting->face);
    g_free(sighting);
}

static void add_address(Scan *scan, const Address *address, int port)
{
    g_autofree char *ip = address_to_text(address);
    g_autofree char *typed = g_strdup_printf(strchr(ip, ':') ? "[%s]:%d" : "%s:%d", ip, port),
                    *usual = address_authority(typed);
    if (g_hash_table_contains(scan->by_address, usual))
        return;
    Sighting *sighting = g_new0(Sighting, 1);
    sighting->address = g_steal_pointer(&usual);
    g_ptr_array_add(scan->sightings, sighting);
    g_hash_table_insert(scan->by_address, sighting->address, sighting);
}

static bool add_subnet(Scan *scan, const char *text, int port, GError **error)
{
    Address address;
    if (!address_parse(text, &address) && !address_parse_subnet(text, &address))
        return fail(error, ERR_INPUT, "expected a subnet such as 10.0.1.0/24, not '%s'", text);
    int length = strchr(text, ':') ? 16 : 4, bits = 8 * length - address.prefix;
    if (bits > 16 || scan->sightings->len + (1U << bits) > SCAN_MAX_ADDRESSES)
        return fail(error, ERR_INPUT, "%s is past the limit of %d addresses in one scan", text,
                    SCAN_MAX_ADDRESSES);
    guint first = address.bytes[length - 2] << 8 | address.bytes[length - 1];
    guint ends = length == 4 && bits > 1; /* the subnet's own address, and its broadcast */
    for (guint i = ends; i < (1U << bits) - ends; i++) {
        address.bytes[length - 2] = (first + i) >> 8;
        address.bytes[length - 1] = (first + i) & 0xff;
        add_address(scan, &address, port);
    }
    return true;
}

Scan *scan_new(const Site *site, const char *const *subnets, int port, GError **error)
{
    g_autoptr(Scan) scan = g_new(Scan, 1);
    *scan = (Scan){site, g_ptr_array_new_with_free_func(sighting_free),
                   g_hash_table_new(g_str_hash, g_str_equal)};
    for (; *subnets; subnets++)
        if (!add_subnet(scan, *subnets, port, error))
            return NULL;
    return g_steal_pointer(&scan);
}

void scan_free(Scan *scan)
{
    g_hash_table_unref(scan->by_address);
    g_ptr_array_unref(scan->sightings);
    g_free(scan);
}

guint scan_size(const Scan *scan)
{
    return scan->sightings->len;
}

/* Nothing secret is sent, so any version of TLS will do. */
static void look(void *data, void *site)
{
    Sighting *sighting = data;
    Host stranger = {.bmc = {.address = sighting->address, .tls = TLS_PIN, .tls_min = 10}};
    BmcMemory memory = {0};
    BmcOptions options = {.memory = &memory,
                          .connect_timeout = CONNECT_SECONDS,
                          .timeout = MIN(REPLY_SECONDS, ((const Site *)site)->timeouts.request)};
    Bmc *bmc = bmc_new(&stranger, &options);
    sighting->face = service_root_read(bmc, NULL);
    sighting->certificate = g_strdup(bmc_certificate(bmc));
    bmc_free(bmc);
    bmc_memory_clear(&memory);
}

static void match(const Site *site, Sighting *sighting)
{
    const ServiceRoot *face = sighting->face;
    const Host *by_tag = service_root_host_by_tag(face, site), *by_mac = service_root_host_by_mac(face, site);
    sighting->host = by_tag ? by_tag : by_mac;
    sighting->matched_by = by_tag ? "serial" : "mac";
    if (by_tag && by_mac && by_tag != by_mac)
        sighting->doubt =
            g_strdup_printf("%s has its serial, but the MAC of %s", sighting->address, by_mac->name);
    else if (by_mac && service_root_contradicts(face, site, by_mac))
        sighting->doubt =
            g_strdup_printf("%s has its MAC, but the service tag %s", sighting->address, face->service_tag);
}

void scan_run(Scan *scan)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int at_once = (int)CLAMP(MIN(limit.rlim_cur, 1 << 20) / DESCRIPTORS_EACH, 8, MAX_AT_ONCE + 7) - 7;
    GThreadPool *workers = g_thread_pool_new(look, (Site *)scan->site, at_once, FALSE, NULL);
    FOR_EACH (Sighting, sighting, scan->sightings)
        g_thread_pool_push(workers, sighting, NULL);
    g_thread_pool_free(workers, FALSE, TRUE);
    FOR_EACH (Sighting, sighting, scan->sightings)
        if (sighting->face)
            match(scan->site, sighting);
}

/* The first sighting of each host. A BMC that shows no identity is taken for the host that is planned there.
 */
static GHashTable *sightings_by_host(Scan *scan)
{
    GHashTable *by_host = g_hash_table_new(NULL, NULL);
    FOR_EACH (Sighting, sighting, scan->sightings) {
        Sighting *first = sighting->host ? g_hash_table_lookup(by_host, sighting->host) : NULL;
        if (first && !first->doubt)
            first->doubt =
                g_strdup_printf("both %s and %s claim to be it", first->address, sighting->address);
        else if (!first && sighting->host)
            g_hash_table_insert(by_host, (Host *)sighting->host, sighting);
    }
    FOR_EACH (Host, host, scan->site->hosts) {
        Sighting *there = host->bmc.address ? g_hash_table_lookup(scan->by_address, host->bmc.address) : NULL;
        if (!there || !there->face || there->host || g_hash_table_contains(by_host, host) ||
            service_root_contradicts(there->face, scan->site, host))
            continue;
        there->host = host;
        there->matched_by = "address";
        g_hash_table_insert(by_host, host, there);
    }
    return by_host;
}

/* The certificate is bound now, so that the password goes to no other BMC that gets this address later. */
static bool store_sighting(Ledger *ledger, const Sighting *sighting)
{
    const Host *host = sighting->host;
    ledger_enrol(ledger, host->name);
    if (!ledger_lock(ledger, host->name))
        return false;
    g_autoptr(Record) record = ledger_load(ledger, host->name);
    g_autofree char *text =
        g_strdup_printf("found its BMC at %s, by its %s", sighting->address, sighting->matched_by);
    if (!record->bmc_certificate && host->bmc.tls == TLS_PIN)
        record->bmc_certificate = g_strdup(sighting->certificate);
    set_text(&record->bmc_address, sighting->address);
    roster_record_address(ledger, host, sighting->address);
    ledger_add_event(ledger, host->name, "note", text);
    ledger_save(ledger, record);
    return true;
}

static json_t *describe_host(const Host *host, const Sighting *seen, Ledger *ledger, bool store)
{
    bool sure = seen && !seen->doubt, is_news = sure && !same(seen->address, host->bmc.address);
    bool recorded = is_news && store && store_sighting(ledger, seen);
    g_autoptr(Record) record = ledger_load(ledger, host->name);
    json_t *json = json_pack(
        "{ss ss ss ss* ss* s[]}", "name", host->name, "state", record_state(record), "scan",
        !seen                          ? "missing"
        : !sure                        ? "ambiguous"
        : is_news && host->bmc.address ? "moved"
                                       : "found",
        "bmc", sure ? seen->address : NULL, "matched_by", sure ? seen->matched_by : NULL, "findings");
    json_put(json, "was", !sure || is_news ? host->bmc.address : NULL);
    json_put(json, "doubt", seen ? seen->doubt : NULL);
    json_put(json, "error",
             is_news && store && !recorded ? "another run holds it, so its address was not recorded" : NULL);
    if (is_news)
        json_object_set_new(json, "recorded", json_boolean(recorded));
    return json;
}

/* JSON is YAML too, so whatever the BMC says stays text in the entry. */
static json_t *describe_stranger(const Sighting *sighting)
{
    const ServiceRoot *face = sighting->face;
    const char *mac = face->mac ? face->mac : face->neighbour_mac;
    g_autofree char *name =
        g_strcanon(g_strconcat("new-", sighting->address, NULL), G_CSET_a_2_z G_CSET_DIGITS, '-');
    json_t *entry = json_pack("{ss so* s{ss ss*}}", "name", name, "serial", json_from_text(face->service_tag),
                              "bmc", "address", sighting->address, "mac", mac);
    return json_pack("{ss so* so* ss* so}", "bmc", sighting->address, "vendor", json_from_text(face->vendor),
                     "service_tag", json_from_text(face->service_tag), "mac", mac, "entry", entry);
}

json_t *scan_report(Scan *scan, Ledger *ledger, bool store, GError **error)
{
    g_autoptr(GHashTable) by_host = sightings_by_host(scan);
    g_autoptr(json_t) result = json_pack("{s[] s[]}", "hosts", "unplanned");
    if (store)
        ledger_begin(ledger);
    FOR_EACH (const Host, host, scan->site->hosts) {
        const Sighting *seen = g_hash_table_lookup(by_host, host);
        /* One that is known to be on another subnet is not missed on this one. */
        bool sought = host->bmc.address ? g_hash_table_contains(scan->by_address, host->bmc.address)
                                        : host->serial || host->bmc.mac;
        if (seen || sought)
            json_array_append_new(json_at(result, "hosts"), describe_host(host, seen, ledger, store));
    }
    FOR_EACH (const Sighting, sighting, scan->sightings)
        if (sighting->face && !sighting->host)
            json_array_append_new(json_at(result, "unplanned"), describe_stranger(sighting));
    return (store ? ledger_commit(ledger, error) : ledger_check(ledger, error)) ? g_steal_pointer(&result)
                                                                                : NULL;
}
