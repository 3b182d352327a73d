#include "vm-lab/fabric/settings.h"

#include "vm-lab/fabric/adapters.h"
#include "vm-lab/fabric/link_faults.h"

#define MAX_SWITCHES 1024
#define MAX_CABLES 40000
#define MAX_PORT 254

typedef struct {
    Fabric *fabric;
    Problems *problems;
    GHashTable *hosts, *switches; /* by name */
    double rate;                  /* between switches */
} Reader;

typedef struct {
    Device *device;
    int port;
} Socket;

static Device *find_switch(const Reader *reader, const Node *node, const char *name)
{
    Device *device = g_hash_table_lookup(reader->switches, name);
    if (!device && reader->fabric->switches->len == MAX_SWITCHES) {
        problems_add_first(reader->problems, node->place, "the fabric is past the limit of %d switches",
                           MAX_SWITCHES);
    } else if (!device) {
        device = fabric_add_switch(reader->fabric, name);
        g_hash_table_insert(reader->switches, device->name, device);
    }
    return device;
}

static bool read_socket(const Reader *reader, const Node *node, const char *text, Socket *socket)
{
    size_t length = strcspn(text, ":");
    g_autofree char *name = g_strndup(text, length);
    const char *port = text + length + (text[length] == ':');
    const Host *host = g_hash_table_lookup(reader->hosts, name);
    gint64 number = 1;
    if (host) {
        if (!(socket->device = host_find_adapter(host, port)))
            problems_add_first(reader->problems, node->place, "%s has no adapter '%.40s'", name, port);
    } else if (length && g_ascii_string_to_signed(port, 10, 1, MAX_PORT, &number, NULL)) {
        socket->device = find_switch(reader, node, name);
    } else {
        problems_add_first(
            reader->problems, node->place,
            "expected a host's adapter such as \"n1:mlx5_0\", or a switch's port from 1 to %d such "
            "as \"leaf0:1\", not '%.60s'",
            MAX_PORT, text);
    }
    socket->port = (int)number;
    if (socket->device && device_port(socket->device, socket->port)) {
        problems_add_first(reader->problems, node->place, "%.60s has two cables", text);
        return false;
    }
    return socket->device;
}

static void add_cable(const Reader *reader, const Node *entry, Socket a, Socket z)
{
    const Host *host = a.device->host ? a.device->host : z.device->host;
    if ((a.device->host && z.device->host) || a.device == z.device)
        problems_add_first(reader->problems, entry->place,
                           "a cable joins a switch to an adapter or to another switch");
    else
        fabric_add_link(reader->fabric, a.device, a.port, z.device, z.port,
                        host ? adapter_rate(host->machine) : reader->rate);
}

/* False when there are too many to go on. */
static bool read_cable(const Reader *reader, const Node *entry)
{
    Problems *problems = reader->problems;
    const char *protocol = "ib";
    if (!node_map(problems, entry, WORDS("a", "z", "protocol")))
        return true;
    node_text(problems, node_get(entry, "protocol"), &protocol);
    if (same_nocase(protocol, "ethernet"))
        return true;
    const Node *a = node_need(problems, entry, "a"), *z = node_need(problems, entry, "z");
    g_autoptr(GPtrArray) near = node_range(problems, a), far = node_range(problems, z);
    if (!near || !far)
        return true;
    if (near->len != far->len) {
        problems_add(problems, entry->place, "ranges of unequal length: %u and %u", near->len, far->len);
        return true;
    }
    if (reader->fabric->links->len + near->len > MAX_CABLES) {
        problems_add(problems, entry->place, "the fabric is past the limit of %d cables", MAX_CABLES);
        return false;
    }
    for (guint i = 0; i < near->len; i++) {
        Socket ends[2] = {0};
        if (read_socket(reader, a, near->pdata[i], &ends[0]) &&
            read_socket(reader, z, far->pdata[i], &ends[1]))
            add_cable(reader, entry, ends[0], ends[1]);
    }
    return true;
}

static void read_cables(Fabric *fabric, Problems *problems, const Node *list, double rate)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal),
                          switches = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (Host, host, fabric->hosts)
        g_hash_table_insert(hosts, host->machine->name, host);
    Reader reader = {fabric, problems, hosts, switches, rate};
    for (guint i = 0; i < node_count(list) && read_cable(&reader, node_at(list, i)); i++)
        continue;
}

/* A text is the name of a file with such a list. */
static const Node *list_of_cables(Documents *documents, Problems *problems, const Node *node)
{
    if (node->kind != NODE_SCALAR)
        return node;
    g_autofree char *path = node_path(problems, node);
    const Node *root = path ? documents_load(documents, path, node, problems) : NULL;
    return node_map(problems, root, NULL) ? node_need(problems, root, "cables") : NULL;
}

static int fastest_adapter(const Fabric *fabric)
{
    double rate = 0;
    FOR_EACH (const Host, host, fabric->hosts)
        if (host->adapters->len)
            rate = MAX(rate, adapter_rate(host->machine));
    return (int)MIN(rate, G_MAXINT);
}

void fabric_read(Lab *lab, Documents *documents, Problems *problems, const Node *node)
{
    Fabric *fabric = lab->fabric = fabric_new(lab);
    int adaptive = 0, factory = 0, seed = 1, rate = fastest_adapter(fabric);
    node_map(problems, node,
             WORDS("cables", "routing", "rate", "descriptions", "seed", "faults", "random_faults"));
    node_choice(problems, node_get(node, "routing"), WORDS("static", "adaptive"), &adaptive);
    node_choice(problems, node_get(node, "descriptions"), WORDS("names", "factory"), &factory);
    node_int(problems, node_get(node, "seed"), 0, G_MAXINT, &seed);
    node_int(problems, node_get(node, "rate"), 1, 3200, &rate);
    fabric->is_adaptive = adaptive;
    fabric->has_factory_names = factory;
    fabric->seed = seed;
    const Node *cables = node_get(node, "cables");
    if (cables)
        read_cables(fabric, problems, list_of_cables(documents, problems, cables), rate);
    else
        fabric_add_ideal_switch(fabric, MEDIUM_INFINIBAND);
    fabric_add_ideal_switch(fabric, MEDIUM_ROCE);
    fabric_add_ideal_switch(fabric, MEDIUM_ETHERNET);
}

static void read_percent(Problems *problems, const Node *node, double *share)
{
    const char *text;
    if (node_text(problems, node, &text) && !link_faults_parse_percent(text, share))
        problems_add(problems, node->place, "expected a share from 0%% to 100%%");
}

static void read_random_faults(Fabric *fabric, Problems *problems, const Node *node)
{
    static const int usual[] = {FAULT_SLOW_ADAPTER, FAULT_LOSSY_CABLE, FAULT_FLAPPING_CABLE, FAULT_SLOW_CABLE,
                                FAULT_BLACK_HOLE};
    if (!node_map(problems, node, WORDS("share", "intermittent", "kinds")))
        return;
    g_autoptr(GArray) kinds = g_array_new(FALSE, FALSE, sizeof(int));
    Scatter scatter = {.share = 0.05, .intermittent = 0.25, .kinds = kinds};
    read_percent(problems, node_get(node, "share"), &scatter.share);
    read_percent(problems, node_get(node, "intermittent"), &scatter.intermittent);
    const Node *list = node_get(node, "kinds");
    for (guint i = 0; i < node_count(list); i++) {
        const char *name = "";
        node_text(problems, node_at(list, i), &name);
        int kind = link_fault_kind(name);
        if (kind < 0 || kind == FAULT_SLOW_ETHERNET)
            problems_add(problems, node_at(list, i)->place,
                         "expected a fault of an RDMA adapter or its cable, such as slow-adapter");
        else
            g_array_append_val(kinds, kind);
    }
    if (kinds->len == 0)
        g_array_append_vals(kinds, usual, G_N_ELEMENTS(usual));
    link_faults_scatter(fabric, &scatter);
}

void fabric_read_faults(Lab *lab, Problems *problems, const Node *node)
{
    const Node *list = node_get(node, "faults");
    for (guint i = 0; i < node_count(list); i++) {
        const char *text;
        g_autoptr(GError) error = NULL;
        if (!node_text(problems, node_at(list, i), &text))
            continue;
        g_auto(GStrv) words = g_strsplit(*text ? text : " ", " ", 2);
        if (!link_fault_set(lab, NULL, words[0], words[1], true, &error))
            problems_add(problems, node_at(list, i)->place, "%s", error->message);
    }
    read_random_faults(lab->fabric, problems, node_get(node, "random_faults"));
}
