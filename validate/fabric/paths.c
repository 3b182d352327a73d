#include "validate/fabric/paths.h"

void paths_cut(GHashTable *cut, const IbPort *port)
{
    if (!port)
        return;
    g_hash_table_add(cut, (IbPort *)port);
    g_hash_table_add(cut, port->peer);
}

/* From each switch that can be reached to the port through which the search came to it. `shunned` may be a
 * further port to leave out. */
static GHashTable *search(const IbNode *from, GHashTable *cut, const IbPort *shunned)
{
    GHashTable *came_by = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, (IbNode *)from);
    FOR_EACH (const IbNode, node, queue)
        FOR_EACH (IbPort, port, node->ports) {
            IbNode *next = port->peer->node;
            if (port == shunned || next == from || !next->is_switch || g_hash_table_contains(cut, port) ||
                g_hash_table_contains(came_by, next))
                continue;
            g_hash_table_insert(came_by, next, port);
            g_ptr_array_add(queue, next);
        }
    return came_by;
}

bool paths_can_spare(const IbPort *link, GHashTable *cut)
{
    g_autoptr(GHashTable) reached = search(link->node, cut, link);
    return link->node == link->peer->node || g_hash_table_contains(reached, link->peer->node);
}

/* An adapter sends only through the port that the tools have opened. */
static const IbPort *find_way_out(const Topology *topology, const IbNode *origin)
{
    FOR_EACH (const IbPort, port, origin->ports)
        if (port->guid == topology->origin_port || origin->ports->len == 1)
            return port;
    return NULL;
}

char *paths_route(const Topology *topology, const IbNode *to, GHashTable *cut)
{
    const IbNode *first = topology_node(topology, topology->origin);
    const IbPort *way_out = first && !first->is_switch ? find_way_out(topology, first) : NULL;
    if (way_out)
        first = way_out->peer->node;
    if (!first || !first->is_switch)
        return NULL;
    g_autoptr(GHashTable) came_by = search(first, cut, NULL);
    if (to != first && !g_hash_table_contains(came_by, to))
        return NULL;
    GString *route = g_string_new(NULL);
    for (const IbNode *node = to; node != first || way_out;) {
        const IbPort *port = node == first ? g_steal_pointer(&way_out) : g_hash_table_lookup(came_by, node);
        g_autofree char *hop = g_strdup_printf(",%d", port->number);
        g_string_prepend(route, hop);
        if (node != first)
            node = port->node;
    }
    return g_string_free(g_string_prepend_c(route, '0'), FALSE);
}
