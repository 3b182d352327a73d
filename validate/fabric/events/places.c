#include "validate/fabric/events/places.h"

#include "inventory/cabling.h"

#define MOST_ADAPTER_PORTS 2

/* A node of one of the readings. */
typedef struct {
    IbNode *node;
    const Naming *naming;
} Known;

struct Places {
    const Survey *survey;
    Topology *earlier;
    Naming *earlier_naming;
    GPtrArray *known;     /* Known; those of this reading come first */
    GHashTable *by_guid;  /* a node's or a port's GUID to Known */
    GHashTable *by_name;  /* a device's name, in lower case, to a list of Known */
    GHashTable *peers;    /* Socket to Socket */
    GHashTable *inner;    /* the Sockets that lead to an aggregation node */
    GHashTable *names;    /* a GUID to the name that an event gave it */
    GHashTable *ports;    /* an adapter's GUID that only events have, to Socket */
    GHashTable *adapters; /* "host adapter", in UFM's words, to Socket */
    GHashTable *switches; /* their names, in lower case */
    json_t *link_counts;  /* by a device's name in lower case */
};

static void *look_up(GHashTable *table, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name ? name : "", -1);
    return g_hash_table_lookup(table, key);
}

static void add_switch(Places *places, const char *name)
{
    g_hash_table_add(places->switches, g_ascii_strdown(name, -1));
}

static void add_first(GHashTable *table, void *key, void *value)
{
    if (!g_hash_table_contains(table, key))
        g_hash_table_insert(table, key, value);
}

static void count_link(Places *places, json_t *counts, const char *device)
{
    g_autofree char *key = g_ascii_strdown(device, -1);
    json_int_t count = json_integer_value(json_object_get(counts, key)) + 1;
    json_object_set_new_nocheck(counts, key, json_integer(count));
    if (count > json_integer_value(json_object_get(places->link_counts, key)))
        json_object_set_new_nocheck(places->link_counts, key, json_integer(count));
}

static void add_node(Places *places, IbNode *node, const Naming *naming, json_t *counts)
{
    Known *known = g_memdup2(&(Known){node, naming}, sizeof(Known));
    g_ptr_array_add(places->known, known);
    add_first(places->by_guid, &node->guid, known);
    if (!look_up(places->by_name, node->name))
        g_hash_table_insert(places->by_name, g_ascii_strdown(node->name, -1), g_ptr_array_new());
    g_ptr_array_add(look_up(places->by_name, node->name), known);
    if (node->is_switch)
        add_switch(places, node->name);
    FOR_EACH (IbPort, port, node->ports) {
        add_first(places->by_guid, &port->guid, known);
        if (port->peer->node->is_aggregator) {
            g_hash_table_add(places->inner, naming_socket(naming, port));
            continue;
        }
        add_first(places->peers, naming_socket(naming, port), naming_socket(naming, port->peer));
        count_link(places, counts, node->name);
    }
}

static void add_reading(Places *places, const Topology *topology, const Naming *naming)
{
    g_autoptr(json_t) counts = json_object();
    FOR_EACH (IbNode, node, topology->nodes)
        if (!node->is_aggregator)
            add_node(places, node, naming, counts);
}

static void add_plan(Places *places)
{
    g_autoptr(json_t) counts = json_object();
    FOR_EACH (Socket, socket, places->survey->wiring->sockets) {
        if (!socket->planned || socket->protocol != PROTOCOL_IB)
            continue;
        add_first(places->peers, socket, socket->planned);
        count_link(places, counts, socket->end.device);
        if (naming_is_switch(socket))
            add_switch(places, socket->end.device);
    }
}

Places *places_new(const Survey *survey)
{
    const char *text = json_text(survey->evidence->earlier, "topology");
    Places *places = g_new(Places, 1);
    *places = (Places){
        .survey = survey,
        .earlier = text ? topology_parse(text, NULL) : NULL,
        .known = g_ptr_array_new_with_free_func(g_free),
        .by_guid = g_hash_table_new(g_int64_hash, g_int64_equal),
        .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref),
        .peers = g_hash_table_new(NULL, NULL),
        .inner = g_hash_table_new(NULL, NULL),
        .names = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
        .ports = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .adapters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .switches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .link_counts = json_object(),
    };
    add_reading(places, survey->topology, survey->naming);
    if (places->earlier) {
        places->earlier_naming = naming_new(places->earlier, survey->wiring, survey->evidence->guids);
        add_reading(places, places->earlier, places->earlier_naming);
    }
    add_plan(places);
    return places;
}

void places_free(Places *places)
{
    if (!places)
        return;
    GHashTable *tables[] = {places->by_guid, places->by_name, places->peers,    places->inner,
                            places->names,   places->ports,   places->adapters, places->switches};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_ptr_array_unref(places->known);
    json_decref(places->link_counts);
    naming_free(places->earlier_naming);
    topology_free(places->earlier);
    g_free(places);
}

bool places_is_switch(const Places *places, const char *device)
{
    return look_up(places->switches, device);
}

guint places_count_links(const Places *places, const char *device)
{
    g_autofree char *key = g_ascii_strdown(device, -1);
    return (guint)json_integer_value(json_object_get(places->link_counts, key));
}

/* As the site spells it, which may be without UFM's domain. */
static const char *spell(const Places *places, const char *name)
{
    const Site *site = places->survey->evidence->site;
    g_autofree char *bare = g_strndup(name, strcspn(name, "."));
    const char *planned = cabling_find_device(site, name);
    const GPtrArray *nodes = look_up(places->by_name, name);
    const Host *host = site_find_host(site, name);
    if (planned)
        return planned;
    if (nodes && !host)
        return ((Known *)nodes->pdata[0])->node->name;
    if (!host)
        host = site_find_host(site, bare);
    return host ? host->name : g_string_chunk_insert_const(places->survey->wiring->texts, name);
}

const char *places_device(Places *places, const EventEnd *end)
{
    const Known *known = g_hash_table_lookup(places->by_guid, &end->guid);
    const char *name = end->device ? end->device : g_hash_table_lookup(places->names, &end->guid);
    if (known)
        return known->node->name;
    if (name)
        return spell(places, name);
    g_autofree char *guid =
        g_strdup_printf("%c-%016" G_GINT64_MODIFIER "x", end->kind == END_HOST ? 'H' : 'S', end->guid);
    return end->guid ? spell(places, guid) : NULL;
}

static Socket *socket_of(const Known *known, int number)
{
    return naming_socket(known->naming, &(IbPort){.node = known->node, .number = MAX(number, 1)});
}

static char *adapter_key(const char *host, const EventEnd *end)
{
    return g_strdup_printf("%s %s", host, end->adapter);
}

static const Known *find_adapter(const Places *places, const char *host, const char *adapter)
{
    g_autofree char *tail = g_strconcat(" ", adapter, NULL);
    FOR_EACH (const Known, known, (GPtrArray *)look_up(places->by_name, host))
        if (same(known->node->adapter, adapter) || g_str_has_suffix(known->node->description, tail))
            return known;
    return NULL;
}

/* UFM knows a whole host by the node GUID of its first adapter. */
static bool may_mean_host(const Places *places, const Known *known, const EventEnd *end)
{
    if (end->is_port_guid || end->guid != known->node->guid)
        return false;
    FOR_EACH (const Known, other, (GPtrArray *)look_up(places->by_name, known->node->name))
        if (g_strcmp0(other->node->adapter, known->node->adapter) < 0)
            return false;
    return places_count_links(places, known->node->name) > 1;
}

/* NULL unless the event leaves no doubt. */
static Socket *find_surely(Places *places, const EventEnd *end, const char *device)
{
    const Known *known = g_hash_table_lookup(places->by_guid, &end->guid);
    if (known && known->node->is_switch)
        return end->number ? socket_of(known, end->number) : NULL;
    if (places_is_switch(places, device))
        return end->number ? naming_find_socket(places->survey->naming, device, NULL, end->number) : NULL;
    if (known && !may_mean_host(places, known, end))
        return socket_of(known, end->number);
    if (!end->adapter)
        return g_hash_table_lookup(places->ports, &end->guid);
    g_autofree char *key = adapter_key(device, end);
    known = find_adapter(places, device, end->adapter);
    return known ? socket_of(known, end->number) : g_hash_table_lookup(places->adapters, key);
}

/* For a host's port. HCA-1 is mostly mlx5_0, but nothing promises that. */
static Socket *guess(Places *places, const EventEnd *end, const char *host)
{
    bool is_numbered = end->adapter && g_str_has_prefix(end->adapter, "HCA-");
    g_autofree char *usual =
        is_numbered ? g_strdup_printf("mlx5_%d", MAX(naming_port_number(end->adapter + 4) - 1, 0)) : NULL;
    g_autofree char *guid = g_strdup_printf("%016" G_GINT64_MODIFIER "x", end->guid);
    const Known *known = usual ? find_adapter(places, host, usual) : NULL;
    if (!known)
        known = g_hash_table_lookup(places->by_guid, &end->guid);
    if (known && !known->node->is_switch)
        return socket_of(known, end->number);
    if (g_hash_table_contains(places->ports, &end->guid))
        return g_hash_table_lookup(places->ports, &end->guid);
    if (places_is_switch(places, host) || (!end->adapter && !end->guid))
        return NULL;
    const Naming *naming = places->survey->naming;
    Socket *planned = usual ? naming_find_socket(naming, host, usual, MAX(end->number, 1)) : NULL;
    if (planned && planned->planned)
        return planned;
    return naming_find_socket(naming, host, end->adapter ? end->adapter : guid, MAX(end->number, 1));
}

/* What the far port is known to be, unless the event names another device there. */
static Socket *follow(const Places *places, const Socket *near, const EventEnd *far_end, const char *device)
{
    Socket *far = near ? g_hash_table_lookup(places->peers, near) : NULL;
    bool is_named = far_end->device || g_hash_table_contains(places->by_guid, &far_end->guid);
    return far && (!is_named || same_nocase(far->end.device, device)) ? far : NULL;
}

bool places_link(Places *places, const EventEnds *ends, Socket *sockets[2])
{
    const char *devices[2];
    for (int i = 0; i < 2; i++) {
        devices[i] = places_device(places, &ends->ends[i]);
        sockets[i] = devices[i] ? find_surely(places, &ends->ends[i], devices[i]) : NULL;
    }
    for (int i = 0; i < 2; i++)
        if (!sockets[i])
            sockets[i] = follow(places, sockets[!i], &ends->ends[i], devices[i]);
    for (int i = 0; i < 2; i++)
        if (!sockets[i] && devices[i])
            sockets[i] = guess(places, &ends->ends[i], devices[i]);
    if (!sockets[0] || sockets[0] == sockets[1]) {
        sockets[0] = sockets[1];
        sockets[1] = NULL;
    }
    if (!sockets[1])
        sockets[1] = follow(places, sockets[0], &(EventEnd){0}, NULL);
    return sockets[0] && !g_hash_table_contains(places->inner, sockets[0]) &&
           !g_hash_table_contains(places->inner, sockets[1]);
}

void places_learn(Places *places, const EventEnds *ends)
{
    for (int i = 0; i < 2; i++) {
        const EventEnd *end = &ends->ends[i];
        if (end->guid && end->device)
            g_hash_table_insert(places->names, g_memdup2(&end->guid, sizeof end->guid),
                                g_strdup(end->device));
        const char *device = places_device(places, end);
        if (device &&
            (end->kind == END_SWITCH || (end->kind == END_UNSAID && end->number > MOST_ADAPTER_PORTS)))
            add_switch(places, device);
    }
    Socket *sockets[2];
    if (!places_device(places, &ends->ends[1]) || !places_link(places, ends, sockets) || !sockets[1])
        return;
    for (int i = 0; i < 2; i++) {
        add_first(places->peers, sockets[i], sockets[!i]);
        const EventEnd *end = &ends->ends[i];
        const char *device = places_device(places, end);
        if (!same_nocase(device, sockets[i]->end.device) || places_is_switch(places, device))
            continue;
        if (end->adapter)
            g_hash_table_insert(places->adapters, adapter_key(device, end), sockets[i]);
        if (end->is_port_guid)
            g_hash_table_insert(places->ports, g_memdup2(&end->guid, sizeof end->guid), sockets[i]);
    }
}
