#include "validate/fabric/guard.h"

#include "inventory/cabling.h"
#include "validate/fabric/naming.h"
#include "validate/fabric/paths.h"
#include "validate/parse/lines.h"

/* The default cap is that of NVIDIA's own isolation plugin. */
#define USUAL_MOST_LINKS 10
#define USUAL_MOST_PERCENT 0.5

typedef struct {
    Topology *topology;
    Naming *naming;
} Sight;

struct FabricMap {
    Wiring *wiring;
    Sight now, earlier;
    guint64 manager; /* the GUID of its port; 0 when that is not known */
};

FabricMap *fabric_map_new(const Site *site, const Snapshot *snapshot, const json_t *earlier, json_t *guids,
                          GError **error)
{
    const char *text = snapshot_read(snapshot, "ibnetdiscover.txt", error),
               *old = json_text(earlier, "topology");
    g_autoptr(Topology) topology = text ? topology_parse(text, error) : NULL;
    if (topology && topology->links->len == 0)
        return fail_null(error, ERR_CONNECT,
                         "the adapter that looked has no link; look from another host with --on");
    if (!topology)
        return NULL;
    g_autofree char *manager =
        lines_find(snapshot_output(snapshot, "sminfo.txt", &(int){0}), "sm guid (0x\\w+)");
    FabricMap map = {.wiring = wiring_new(site),
                     .now.topology = g_steal_pointer(&topology),
                     .earlier.topology = old ? topology_parse(old, NULL) : NULL,
                     .manager = guid_parse(manager)};
    if (!map.earlier.topology)
        map.earlier.topology = topology_new();
    map.now.naming = naming_new(map.now.topology, map.wiring, guids);
    map.earlier.naming = naming_new(map.earlier.topology, map.wiring, guids);
    return g_memdup2(&map, sizeof map);
}

void fabric_map_free(FabricMap *map)
{
    if (!map)
        return;
    naming_free(map->now.naming);
    naming_free(map->earlier.naming);
    topology_free(map->now.topology);
    topology_free(map->earlier.topology);
    wiring_free(map->wiring);
    g_free(map);
}

static json_t *describe_end(const FabricMap *map, const Socket *socket, const IbNode *node, int number)
{
    json_t *end = socket_to_json(map->wiring, socket);
    if (node)
        json_object_set_new(end, "guid", json_sprintf("0x%016" G_GINT64_MODIFIER "x", node->guid));
    json_object_set_new(end, "number", json_integer(number));
    return end;
}

static json_t *describe_seen(const FabricMap *map, const Sight *sight, const IbPort *link)
{
    return json_pack(
        "{s[oo]}", "ends", describe_end(map, naming_socket(sight->naming, link), link->node, link->number),
        describe_end(map, naming_socket(sight->naming, link->peer), link->peer->node, link->peer->number));
}

/* UFM knows an adapter's port by the port's own GUID. */
static bool is_named_by_port_guid(const IbPort *port, const char *typed)
{
    g_autofree char *id = disabled_port_id(port->guid, port->number);
    return same_nocase(id, typed);
}

static json_t *find_seen(const FabricMap *map, const Sight *sight, const char *port)
{
    FOR_EACH (const IbPort, link, sight->topology->links) {
        g_autoptr(json_t) entry = link->peer->node->is_aggregator ? NULL : describe_seen(map, sight, link);
        if (entry && (disabled_is_at(entry, port) || is_named_by_port_guid(link->peer, port)))
            return g_steal_pointer(&entry);
    }
    return NULL;
}

static const IbNode *find_switch(const FabricMap *map, const char *name)
{
    FOR_EACH (const IbNode, node, map->now.topology->nodes)
        if (node->is_switch && same_nocase(node->name, name))
            return node;
    return NULL;
}

static json_t *describe_planned(const FabricMap *map, const Socket *socket)
{
    return describe_end(map, socket, find_switch(map, socket->end.device),
                        MAX(naming_port_number(socket->end.port), 1));
}

static json_t *find_planned(const FabricMap *map, const char *port)
{
    FOR_EACH (const Socket, socket, map->wiring->sockets) {
        if (!socket->planned || socket->protocol != PROTOCOL_IB || socket->side)
            continue;
        g_autoptr(json_t) entry = json_pack("{s[oo]}", "ends", describe_planned(map, socket),
                                            describe_planned(map, socket->planned));
        if (disabled_is_at(entry, port))
            return g_steal_pointer(&entry);
    }
    return NULL;
}

static const IbNode *node_of_end(const FabricMap *map, const json_t *end)
{
    return topology_node(map->now.topology, guid_parse(json_text(end, "guid")));
}

static const IbPort *port_at(const FabricMap *map, const json_t *end)
{
    return topology_port(node_of_end(map, end), (int)json_int(end, "number"));
}

static guint count_hops(const FabricMap *map, const json_t *end, GHashTable *cut)
{
    if (!fabric_map_sees_switch(map, end))
        return G_MAXUINT;
    g_autofree char *route = paths_route(map->now.topology, node_of_end(map, end), cut);
    g_auto(GStrv) hops = route ? g_strsplit(route, ",", -1) : NULL;
    return hops ? g_strv_length(hops) : G_MAXUINT - 1;
}

static void put_nearest_first(const FabricMap *map, json_t *link, const char *port, const json_t *disabled)
{
    g_autoptr(GHashTable) cut = disabled_ports(map->now.topology, disabled, NULL);
    g_autoptr(json_t) second = json_pack("{s[O]}", "ends", disabled_end(link, 1));
    paths_cut(cut, port_at(map, disabled_end(link, 0)));
    guint first_hops = count_hops(map, disabled_end(link, 0), cut),
          second_hops = count_hops(map, disabled_end(link, 1), cut);
    if (second_hops < first_hops || (second_hops == first_hops && disabled_is_at(second, port))) {
        json_array_append(json_at(link, "ends"), disabled_end(link, 0));
        json_array_remove(json_at(link, "ends"), 0);
    }
}

json_t *fabric_map_find(const FabricMap *map, const char *port, const json_t *disabled, GError **error)
{
    g_autoptr(json_t) link = find_seen(map, &map->now, port);
    bool is_up = link;
    if (!link)
        link = find_seen(map, &map->earlier, port);
    if (!link)
        link = find_planned(map, port);
    if (!link)
        return fail_null(error, ERR_INPUT,
                         "'%s' has no link in the fabric or in the plan. Name a port as SWITCH:PORT, "
                         "HOST:ADAPTER or GUID_PORT",
                         port);
    if (!is_up && (port_at(map, disabled_end(link, 0)) || port_at(map, disabled_end(link, 1))))
        return fail_null(error, ERR_INPUT,
                         "%s has no link, and the port that it should lead to has another cable", port);
    put_nearest_first(map, link, port, disabled);
    if (!fabric_map_sees_switch(map, disabled_end(link, 0)))
        return fail_null(error, ERR_REFUSED,
                         "no switch at the link of %s can be reached, and an adapter's own port could not be "
                         "enabled again",
                         port);
    return g_steal_pointer(&link);
}

static guint count_allowed(const FabricMap *map, const json_t *disabled)
{
    HostCount most = map->wiring->site->fabric.max_disabled;
    guint links = 0;
    FOR_EACH (const IbPort, link, map->now.topology->links)
        links += !link->peer->node->is_aggregator;
    JSON_EACH (link, disabled)
        links += !port_at(map, disabled_end(link, 0));
    if (most.amount == 0)
        return MAX(USUAL_MOST_LINKS, (guint)(links * USUAL_MOST_PERCENT / 100));
    return MAX(1, (guint)(most.is_percent ? links * most.amount / 100 : most.amount));
}

bool fabric_map_allows(const FabricMap *map, const json_t *link, const json_t *disabled,
                       const json_t *unhealthy, GError **error)
{
    g_autofree char *name = disabled_end_text(disabled_end(link, 0));
    if (!disabled_find(disabled, name) && json_array_size(disabled) >= count_allowed(map, disabled))
        return fail(error, ERR_REFUSED,
                    "%s stays on: as many links are disabled as `fabric.max_disabled` allows, which is %u. "
                    "Mend some first",
                    name, count_allowed(map, disabled));
    const IbPort *port = port_at(map, disabled_end(link, 0));
    const IbNode *far = port ? port->peer->node : NULL;
    if (!far)
        return true;
    if (!far->is_switch && far->guid == map->now.topology->origin)
        return fail(error, ERR_REFUSED,
                    "%s stays on: the fabric is reached through it. Use another host, with --on", name);
    if (!far->is_switch && port->peer->guid == map->manager)
        return fail(error, ERR_REFUSED, "%s stays on: the subnet manager is behind it", name);
    g_autoptr(GHashTable) cut = disabled_ports(map->now.topology, disabled, unhealthy);
    if (far->is_switch && !paths_can_spare(port, cut))
        return fail(
            error, ERR_REFUSED,
            "%s stays on: it is the last way between %s and %s, so that would cut off a part of the fabric",
            name, port->node->name, far->name);
    return true;
}

bool fabric_map_sees_switch(const FabricMap *map, const json_t *end)
{
    return node_of_end(map, end) && node_of_end(map, end)->is_switch;
}

bool fabric_map_misses(const FabricMap *map, const json_t *end)
{
    const char *name = json_text(end, "device");
    return cabling_find_device(map->wiring->site, name) && !find_switch(map, name);
}

char *fabric_map_route(const FabricMap *map, const json_t *end, const json_t *disabled)
{
    g_autoptr(GHashTable) cut = disabled_ports(map->now.topology, disabled, NULL);
    return node_of_end(map, end) ? paths_route(map->now.topology, node_of_end(map, end), cut) : NULL;
}
