/* The evidence, from the strongest: a GUID that a probe found or that the plan uses as a name; a description
 * that names a device of the plan; for a switch, where its neighbours are planned to lead; for an adapter,
 * the port that it is on. */
#include "validate/fabric/naming.h"

#include "base/text.h"
#include "inventory/cabling.h"
#include "validate/fabric/adapters.h"

struct Naming {
    Topology *topology;
    Wiring *wiring;
    json_t *guids;
    GHashTable *planned; /* end_key to Socket */
    GHashTable *taken;   /* end_key, with the port 0 */
    GHashTable *found;   /* the sockets of each device */
    GHashTable *likely;  /* from adapters_pair_in_order, which is good enough for a vote */
};

int naming_port_number(const char *port)
{
    guint64 numbers[3] = {0};
    int count = 0;
    const char *at = port + (g_ascii_tolower(*port) == 'p');
    if (g_ascii_strncasecmp(port, "sw", 2) == 0 ||
        (g_ascii_strncasecmp(port, "ib", 2) == 0 && strchr(port, '/')))
        at = port + 2;
    for (char *rest; count < 3 && g_ascii_isdigit(*at);
         at = rest + (*rest == '/' || g_ascii_tolower(*rest) == 'p'))
        numbers[count++] = g_ascii_strtoull(at, &rest, 10);
    guint64 number = count > 1 ? 2 * numbers[count - 2] + numbers[count - 1] - 2 : numbers[0];
    return *at || number > G_MAXUINT8 ? 0 : (int)number;
}

bool naming_is_switch(const Socket *socket)
{
    return !socket->on_host && naming_port_number(socket->end.port) &&
           g_ascii_strncasecmp(socket->end.device, "H-", 2) != 0;
}

static char *end_key(const char *device, const char *adapter, int number)
{
    g_autofree char *key = g_strdup_printf("%s:%s/%d", device, adapter ? adapter : "", number);
    return g_ascii_strdown(key, -1);
}

static char *adapter_of(const Socket *socket)
{
    return naming_port_number(socket->end.port) ? NULL
                                                : g_strndup(socket->end.port, strcspn(socket->end.port, "/"));
}

static char *socket_key(const Socket *socket, bool whole_node)
{
    const char *port = socket->end.port, *slash = strchr(port, '/');
    g_autofree char *adapter = adapter_of(socket);
    return end_key(socket->end.device, adapter,
                   whole_node ? 0
                   : !adapter ? naming_port_number(port)
                   : slash    ? naming_port_number(slash + 1)
                              : 1);
}

static Socket *find_planned(const Naming *naming, const char *device, const char *adapter, int number)
{
    g_autofree char *key = end_key(device, adapter, number);
    return g_hash_table_lookup(naming->planned, key);
}

static Socket *planned_socket(const Naming *naming, const IbPort *port)
{
    return port->node->planned ? find_planned(naming, port->node->name, port->node->adapter, port->number)
                               : NULL;
}

static bool claim(Naming *naming, IbNode *node, const char *device, const char *adapter)
{
    if (!node || node->name || !g_hash_table_add(naming->taken, end_key(device, adapter, 0)))
        return false;
    const Socket *any = find_planned(naming, device, adapter, 0);
    node->name = g_strdup(any ? any->end.device : device);
    node->adapter = g_strdup(adapter);
    node->planned = any;
    if (any)
        g_hash_table_add(naming->found, any->siblings);
    return true;
}

static void name_by_guid(Naming *naming)
{
    const char *host, *adapter;
    json_t *adapters, *guid;
    json_object_foreach (naming->guids, host, adapters)
        json_object_foreach (adapters, adapter, guid)
            claim(naming, topology_node(naming->topology, guid_parse(json_string_value(guid))), host,
                  adapter);
    FOR_EACH (const GPtrArray, sockets, naming->wiring->devices) {
        const char *device = ((Socket *)sockets->pdata[0])->end.device;
        if (guid_parse(device))
            claim(naming, topology_node(naming->topology, guid_parse(device)), device, NULL);
    }
}

/* A managed switch says "MF0;NAME:MODEL/U1", and a host "NAME mlx5_0" or "NAME HCA-1". NULL for a factory's
 * text. */
static char **read_description(const IbNode *node)
{
    const char *text = node->description;
    if (node->is_switch && g_str_has_prefix(text, "MF0;"))
        return g_strsplit(text + strlen("MF0;"), ":", 2);
    char **words = g_strsplit(text, " ", 3);
    bool plain = g_strv_length(words) == (node->is_switch ? 1 : 2) && *words[0] && !strpbrk(text, ":[]") &&
                 !g_strv_contains(WORDS("localhost", "ubuntu"), words[0]);
    if (!plain)
        g_clear_pointer(&words, g_strfreev);
    return words;
}

static void take_description(Naming *naming, IbNode *node, bool planned_only)
{
    g_auto(GStrv) words = node->name || node->is_aggregator ? NULL : read_description(node);
    if (!words || !words[0])
        return;
    const char *device = cabling_find_device(naming->wiring->site, words[0]),
               *adapter = node->is_switch ? NULL : words[1];
    g_autofree char *driver_name = adapter && g_str_has_prefix(adapter, "HCA-")
                                       ? g_strdup_printf("mlx5_%d", naming_port_number(adapter + 4) - 1)
                                       : NULL;
    if (device && driver_name && !find_planned(naming, device, adapter, 0))
        adapter = driver_name;
    if (device || !planned_only)
        claim(naming, node, device ? device : words[0], adapter);
}

/* A description that several nodes share names none of them. */
static void name_by_description(Naming *naming, bool planned_only)
{
    g_autoptr(GHashTable) once = g_hash_table_new(g_str_hash, g_str_equal),
                          twice = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const IbNode, node, naming->topology->nodes)
        if (!g_hash_table_add(once, node->description))
            g_hash_table_add(twice, node->description);
    FOR_EACH (IbNode, node, naming->topology->nodes)
        if (!g_hash_table_contains(twice, node->description))
            take_description(naming, node, planned_only);
}

typedef struct {
    IbNode *node;
    const char *device;
    double share; /* of its links that speak for that, with half a vote for one on another port */
} Guess;

static Guess guess_switch(const Naming *naming, IbNode *node)
{
    g_autoptr(json_t) votes = json_object();
    Guess best = {.node = node};
    json_int_t most = 0, next = 0;
    FOR_EACH (const IbPort, port, node->ports) {
        const Socket *near = planned_socket(naming, port->peer);
        if (!near)
            near = g_hash_table_lookup(naming->likely, port->peer->node);
        const Socket *meant = near ? near->planned : NULL;
        if (!meant || !naming_is_switch(meant) || naming_has_found(naming, meant))
            continue;
        g_autofree char *key = g_ascii_strdown(meant->end.device, -1);
        json_int_t tally = json_integer_value(json_object_get(votes, key)) + 1 +
                           (naming_port_number(meant->end.port) == port->number);
        json_object_set_new(votes, key, json_integer(tally));
        if (!same_nocase(meant->end.device, best.device))
            next = MAX(next, MIN(tally, most));
        best.device = tally > most ? meant->end.device : best.device;
        most = MAX(most, tally);
    }
    best.share = most > next ? (double)most / (2.0 * node->ports->len) : 0;
    return best;
}

static int surest_first(const void *a, const void *b)
{
    double difference = ((const Guess *)b)->share - ((const Guess *)a)->share;
    return (difference > 0) - (difference < 0);
}

/* One round. A weak guess waits for the next, so a stray cable names nothing while better evidence is still
 * coming. */
static bool name_by_neighbours(Naming *naming)
{
    g_autoptr(GArray) guesses = g_array_new(FALSE, FALSE, sizeof(Guess));
    FOR_EACH (IbNode, node, naming->topology->nodes) {
        Guess guess = node->is_switch && !node->name ? guess_switch(naming, node) : (Guess){0};
        if (guess.share > 0)
            g_array_append_val(guesses, guess);
    }
    g_array_sort(guesses, surest_first);
    const Guess *all = (Guess *)guesses->data;
    bool any = false;
    for (guint i = 0; i < guesses->len && all[i].share >= all[0].share / 2; i++)
        any |= claim(naming, all[i].node, all[i].device, NULL);
    return any;
}

/* Only for a host of which nothing better is known. */
static void name_by_place(Naming *naming)
{
    FOR_EACH (const IbPort, port, naming->topology->links) {
        const Socket *near = planned_socket(naming, port), *meant = near ? near->planned : NULL;
        IbNode *node = port->peer->node;
        g_auto(GStrv) described = meant && !node->name ? read_description(node) : NULL;
        if (!meant || node->is_switch || node->is_aggregator || described || naming_is_switch(meant) ||
            guid_parse(meant->end.device) || json_object_get(naming->guids, meant->end.device))
            continue;
        g_autofree char *adapter = adapter_of(meant);
        claim(naming, node, meant->end.device, adapter);
    }
}

/* Gives the node the name of a planned port's adapter, if that is free and is named in the other way. */
static bool rename_adapter(Naming *naming, IbNode *node, const Socket *planned)
{
    if (!planned || !adapter_may_be(node, planned))
        return false;
    g_autofree char *adapter = adapter_of(planned);
    if (!adapter || !g_hash_table_add(naming->taken, end_key(node->name, adapter, 0)))
        return false;
    set_text(&node->adapter, adapter);
    node->planned = true;
    g_hash_table_add(naming->found, planned->siblings);
    return true;
}

/* A host and its plan may name the adapters in different ways, and neither name tells the other. Such an
 * adapter is the one that it is on most like hosts. Otherwise it is the one that is planned at its switch
 * port or, if that is another host's, any of its host's that is left. */
static void match_renamed(Naming *naming)
{
    g_autoptr(GHashTable) by_port = g_hash_table_new(NULL, NULL);
    FOR_EACH (const IbPort, port, naming->topology->links) {
        const Socket *near = planned_socket(naming, port);
        IbNode *node = port->peer->node;
        if (near && near->planned && adapter_is_unplanned(node) && adapter_may_be(node, near->planned))
            g_hash_table_insert(by_port, node, near->planned);
    }
    g_autoptr(GHashTable) usual = adapters_pair_by_majority(naming->topology, naming->wiring, by_port);
    FOR_EACH (IbNode, node, naming->topology->nodes)
        rename_adapter(naming, node, g_hash_table_lookup(usual, node));
    FOR_EACH (IbNode, node, naming->topology->nodes)
        if (adapter_is_unplanned(node))
            rename_adapter(naming, node, g_hash_table_lookup(by_port, node));
    FOR_EACH (const IbPort, port, naming->topology->links) {
        IbNode *node = port->peer->node;
        const Socket *near = planned_socket(naming, port);
        if (!near || !adapter_is_unplanned(node))
            continue;
        FOR_EACH (const Socket, socket, adapter_host_sockets(naming->wiring, node))
            if (rename_adapter(naming, node, socket))
                break;
    }
}

Naming *naming_new(Topology *topology, Wiring *wiring, json_t *guids)
{
    Naming *naming = g_new(Naming, 1);
    *naming = (Naming){topology,
                       wiring,
                       guids,
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       g_hash_table_new(NULL, NULL),
                       NULL};
    FOR_EACH (Socket, socket, wiring->sockets)
        for (int whole = 0; whole < 2 && socket->planned && socket->protocol == PROTOCOL_IB; whole++)
            g_hash_table_insert(naming->planned, socket_key(socket, whole), socket);
    name_by_guid(naming);
    name_by_description(naming, true);
    naming->likely = adapters_pair_in_order(topology, wiring);
    while (name_by_neighbours(naming))
        continue;
    match_renamed(naming);
    name_by_place(naming);
    name_by_description(naming, false);
    FOR_EACH (IbNode, node, topology->nodes)
        if (!node->name)
            node->name =
                g_strdup_printf("%c-%016" G_GINT64_MODIFIER "x", node->is_switch ? 'S' : 'H', node->guid);
    return naming;
}

void naming_free(Naming *naming)
{
    if (!naming)
        return;
    g_hash_table_unref(naming->planned);
    g_hash_table_unref(naming->taken);
    g_hash_table_unref(naming->found);
    g_hash_table_unref(naming->likely);
    g_free(naming);
}

static Socket *unplanned_socket(const Naming *naming, const char *device, const char *adapter, int port)
{
    g_autofree char *number = g_strdup_printf("%d", port),
                    *name = adapter ? g_strjoin("/", adapter, port > 1 ? number : NULL, NULL) : NULL;
    return wiring_socket(naming->wiring, &(CableEnd){device, name ? name : number}, PROTOCOL_IB);
}

Socket *naming_socket(const Naming *naming, const IbPort *port)
{
    Socket *planned = planned_socket(naming, port);
    return planned ? planned : unplanned_socket(naming, port->node->name, port->node->adapter, port->number);
}

Socket *naming_find_socket(const Naming *naming, const char *device, const char *adapter, int number)
{
    Socket *planned = find_planned(naming, device, adapter, number);
    return planned ? planned : unplanned_socket(naming, device, adapter, number);
}

bool naming_has_found(const Naming *naming, const Socket *socket)
{
    return g_hash_table_contains(naming->found, socket->siblings);
}

void naming_see_links(const Naming *naming)
{
    FOR_EACH (const IbPort, port, naming->topology->links)
        if (!port->peer->node->is_aggregator) {
            wiring_see(naming_socket(naming, port->peer), naming_socket(naming, port));
            wiring_see(naming_socket(naming, port), naming_socket(naming, port->peer));
        }
    FOR_EACH (Socket, socket, naming->wiring->sockets)
        if (socket->planned && socket->protocol == PROTOCOL_IB && naming_is_switch(socket) &&
            naming_has_found(naming, socket) &&
            (!naming_is_switch(socket->planned) || naming_has_found(naming, socket->planned)))
            socket->looked = true;
}
