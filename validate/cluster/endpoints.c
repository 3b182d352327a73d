#include "validate/cluster/endpoints.h"

#include "inventory/link.h"
#include "validate/checks/infiniband/rails.h"
#include "validate/fabric/topology.h"
#include "validate/parse/ib_ports.h"

static void endpoint_free(void *data)
{
    Endpoint *endpoint = data;
    if (!endpoint)
        return;
    g_free(endpoint->name);
    g_free(endpoint->device);
    g_free(endpoint->board);
    g_free(endpoint->leaf);
    g_free(endpoint);
}

GPtrArray *endpoints_new(void)
{
    return g_ptr_array_new_with_free_func(endpoint_free);
}

static bool says(const Snapshot *snapshot, const char *key)
{
    g_autofree char *value = snapshot_value(snapshot, ENDPOINTS_FILE, key);
    return same(value, "yes");
}

/* -1 when the host gives none for this adapter. */
static int number_for(const Snapshot *snapshot, const char *kind, const char *device)
{
    g_autofree char *key = g_strconcat(kind, ".", device, NULL),
                    *value = snapshot_value(snapshot, ENDPOINTS_FILE, key);
    gint64 number;
    return value && g_ascii_string_to_signed(value, 10, 0, 255, &number, NULL) ? (int)number : -1;
}

static int choose_gid(const Host *host, const Snapshot *snapshot, const json_t *port)
{
    if (!same(json_text(port, "link_layer"), "Ethernet"))
        return -1;
    if (expect_value(host, EXPECT_TESTS_GID))
        return (int)expect_int(host, EXPECT_TESTS_GID);
    return number_for(snapshot, "gid", json_text(port, "device"));
}

static Endpoint *read_rail(const Host *host, const Snapshot *snapshot, const char *name, const json_t *port)
{
    const char *device = json_text(port, "device"), *number = strchr(name, '/'),
               *guid = json_text(port, "node_guid");
    bool has_gpudirect = says(snapshot, "cuda") && expect_flag(host, EXPECT_INFINIBAND_GPUDIRECT, true);
    Endpoint endpoint = {
        .host = host,
        .name = g_strdup(name),
        .device = g_strdup(device),
        .port = number ? (int)g_ascii_strtoll(number + 1, NULL, 10) : 1,
        .board = g_strdup(json_text(port, "board_id") ? json_text(port, "board_id") : ""),
        .guid = guid ? guid_parse(guid) : 0,
        .rate = json_quantity(port, "rate"),
        .is_active = port_is_active(port),
        .gpu = has_gpudirect ? number_for(snapshot, "gpu", device) : -1,
        .gid = choose_gid(host, snapshot, port),
        .needs_dmabuf = !says(snapshot, "peermem"),
    };
    return g_memdup2(&endpoint, sizeof endpoint);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp((*(Endpoint *const *)a)->name, (*(Endpoint *const *)b)->name);
}

GPtrArray *endpoints_read_rails(const Host *host, const Snapshot *snapshot, GError **error)
{
    bool is_planned = expect_has_group(host, EXPECT_INFINIBAND_COUNT);
    if (expect_value(host, EXPECT_INFINIBAND_COUNT) && expect_int(host, EXPECT_INFINIBAND_COUNT) == 0)
        return endpoints_new();
    g_autoptr(json_t) all = ib_ports_read(snapshot, error);
    if (!all)
        return NULL;
    g_autoptr(GPtrArray) for_validation = findings_new();
    g_autoptr(json_t) rails = is_planned ? rails_choose(all, host, for_validation) : rails_guess(snapshot);
    if (is_planned && json_object_size(rails) == 0)
        return fail_null(error, ERR_MISSING, "it has none of the RDMA ports that its profile expects");
    GPtrArray *endpoints = endpoints_new();
    const char *name;
    json_t *port;
    json_object_foreach (rails, name, port)
        g_ptr_array_add(endpoints, read_rail(host, snapshot, name, port));
    g_ptr_array_sort(endpoints, by_name);
    return endpoints;
}

Endpoint *endpoint_of_ethernet(const Host *host)
{
    Endpoint endpoint = {.host = host,
                         .name = g_strdup(ETHERNET_NAME),
                         .board = g_strdup(""),
                         .is_active = true,
                         .gpu = -1,
                         .gid = -1};
    return g_memdup2(&endpoint, sizeof endpoint);
}

bool endpoints_have_tool(const Snapshot *snapshot, bool is_ethernet, GError **error)
{
    if (!snapshot_has(snapshot, ENDPOINTS_FILE))
        return fail(error, ERR_CONNECT, "the look at its ports and tools did not end");
    if (is_ethernet)
        return says(snapshot, "iperf3") || fail(error, ERR_MISSING, "it has no iperf3");
    return says(snapshot, "perftest") ||
           fail(error, ERR_MISSING, "it has no ib_write_bw, which the package perftest brings");
}

/* Each host's endpoints, as an array of its own. */
static GPtrArray *split_by_host(GPtrArray *endpoints)
{
    GPtrArray *hosts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    const Host *last = NULL;
    FOR_EACH (Endpoint, endpoint, endpoints) {
        if (endpoint->host != last)
            g_ptr_array_add(hosts, g_ptr_array_new());
        last = endpoint->host;
        g_ptr_array_add(hosts->pdata[hosts->len - 1], endpoint);
    }
    return hosts;
}

/* The rails' names on most hosts. */
static GPtrArray *usual_names(const GPtrArray *hosts)
{
    g_autoptr(json_t) tallies = json_object();
    const GPtrArray *usual = NULL;
    json_int_t most = 0;
    FOR_EACH (const GPtrArray, own, hosts) {
        g_autoptr(GString) key = g_string_new(NULL);
        FOR_EACH (const Endpoint, endpoint, own)
            g_string_append_printf(key, "%s ", endpoint->name);
        json_int_t tally = json_integer_value(json_object_get(tallies, key->str)) + 1;
        json_object_set_new(tallies, key->str, json_integer(tally));
        if (!usual || tally > most || (tally == most && own->len > usual->len)) {
            most = tally;
            usual = own;
        }
    }
    GPtrArray *names = g_ptr_array_new();
    FOR_EACH (const Endpoint, endpoint, usual)
        g_ptr_array_add(names, endpoint->name);
    return names;
}

/* A link that has come up slow must not set its own measure. */
static void set_nominal_rates(GPtrArray *endpoints)
{
    g_autoptr(json_t) top = json_object();
    FOR_EACH (const Endpoint, endpoint, endpoints)
        if (endpoint->is_active && endpoint->rate > json_number_value(json_object_get(top, endpoint->board)))
            json_object_set_new(top, endpoint->board, json_real(endpoint->rate));
    FOR_EACH (Endpoint, endpoint, endpoints) {
        double planned = endpoint->device ? expect_quantity(endpoint->host, EXPECT_INFINIBAND_RATE)
                                          : link_of(endpoint->host)->speed / 1000.0;
        endpoint->nominal = planned > 0 ? planned : json_number_value(json_object_get(top, endpoint->board));
    }
}

/* A host with the usual number of rails has them in the usual order, whatever it calls them. On any other
 * host, only their names can tell which are there. */
GPtrArray *endpoints_number_rails(GPtrArray *endpoints)
{
    g_autoptr(GPtrArray) hosts = split_by_host(endpoints);
    GPtrArray *names = usual_names(hosts);
    guint usual_count = names->len;
    FOR_EACH (const GPtrArray, own, hosts)
        FOR_EACH (Endpoint, endpoint, own) {
            endpoint->rail = endpoint_i;
            if (own->len == usual_count ||
                g_ptr_array_find_with_equal_func(names, endpoint->name, g_str_equal, &endpoint->rail))
                continue;
            endpoint->rail = names->len;
            g_ptr_array_add(names, endpoint->name);
        }
    set_nominal_rates(endpoints);
    return names;
}
