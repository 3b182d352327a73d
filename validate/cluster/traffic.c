#include "validate/cluster/traffic.h"

#define FAR_AWAY 100 /* hops, where there is no path */

/* A switch that has some of the adapters. */
typedef struct {
    const IbNode *node;
    GArray *adapters; /* their indices, by the switch's port */
    guint8 *hops;     /* to each switch, by its number */
} Leaf;

struct Traffic {
    const GPtrArray *ports;
    GHashTable *numbers; /* of the switches, from 1 */
    GPtrArray *leaves;   /* those that are near each other are adjacent */
    GHashTable *senders;
};

static void leaf_free(void *data)
{
    Leaf *leaf = data;
    g_array_unref(leaf->adapters);
    g_free(leaf->hops);
    g_free(leaf);
}

static guint number_of(const Traffic *traffic, const IbNode *node)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(traffic->numbers, node));
}

static guint hops(const Traffic *traffic, const Leaf *leaf, const IbNode *node)
{
    return leaf->hops[number_of(traffic, node)];
}

static guint8 *count_hops(const Traffic *traffic, const IbNode *start)
{
    guint size = g_hash_table_size(traffic->numbers) + 1;
    guint8 *counts = memset(g_malloc(size), FAR_AWAY, size);
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    g_ptr_array_add(queue, (IbNode *)start);
    counts[number_of(traffic, start)] = 0;
    FOR_EACH (const IbNode, node, queue) {
        guint8 next_count = counts[number_of(traffic, node)] + 1;
        FOR_EACH (const IbPort, port, node->ports) {
            guint next = port->peer->node->is_switch ? number_of(traffic, port->peer->node) : 0;
            if (next && next_count < counts[next]) {
                counts[next] = next_count;
                g_ptr_array_add(queue, port->peer->node);
            }
        }
    }
    return counts;
}

static int by_switch_port(const void *a, const void *b, void *ports)
{
    const IbPort *one = ((GPtrArray *)ports)->pdata[*(const guint *)a],
                 *other = ((GPtrArray *)ports)->pdata[*(const guint *)b];
    return one->peer->number - other->peer->number;
}

static void find_leaves(Traffic *traffic)
{
    g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
    FOR_EACH (IbPort, port, traffic->ports) {
        IbNode *node = port->peer->node;
        if (!node->is_switch)
            continue;
        if (!g_hash_table_contains(by_node, node)) {
            Leaf leaf = {node, g_array_new(FALSE, FALSE, sizeof(guint)), count_hops(traffic, node)};
            g_ptr_array_add(traffic->leaves, g_memdup2(&leaf, sizeof leaf));
            g_hash_table_insert(by_node, node, traffic->leaves->pdata[traffic->leaves->len - 1]);
        }
        g_array_append_val(((Leaf *)g_hash_table_lookup(by_node, node))->adapters, port_i);
        g_hash_table_add(traffic->senders, port);
    }
    FOR_EACH (const Leaf, leaf, traffic->leaves)
        g_array_sort_with_data(leaf->adapters, by_switch_port, (GPtrArray *)traffic->ports);
}

/* Each leaf is followed by the nearest of those that are left, so a pod's leaves stay together. */
static void order_leaves(const Traffic *traffic)
{
    GPtrArray *leaves = traffic->leaves;
    for (guint place = 1; place < leaves->len; place++) {
        const Leaf *last = leaves->pdata[place - 1];
        guint nearest = place;
        for (guint i = place; i < leaves->len; i++)
            if (hops(traffic, last, ((Leaf *)leaves->pdata[i])->node) <
                hops(traffic, last, ((Leaf *)leaves->pdata[nearest])->node))
                nearest = i;
        g_ptr_array_insert(leaves, (int)place, g_ptr_array_steal_index(leaves, nearest));
    }
}

Traffic *traffic_new(const Topology *topology, const GPtrArray *ports)
{
    Traffic *traffic = g_new(Traffic, 1);
    *traffic = (Traffic){ports, g_hash_table_new(NULL, NULL), g_ptr_array_new_with_free_func(leaf_free),
                         g_hash_table_new(NULL, NULL)};
    FOR_EACH (IbNode, node, topology->nodes)
        if (node->is_switch)
            g_hash_table_insert(traffic->numbers, node,
                                GUINT_TO_POINTER(g_hash_table_size(traffic->numbers) + 1));
    find_leaves(traffic);
    order_leaves(traffic);
    return traffic;
}

void traffic_free(Traffic *traffic)
{
    if (!traffic)
        return;
    g_hash_table_unref(traffic->numbers);
    g_ptr_array_unref(traffic->leaves);
    g_hash_table_unref(traffic->senders);
    g_free(traffic);
}

/* The leaves that are nearer to this port's switch than to its peer's, which both must be switches. */
static GPtrArray *leaves_behind(const Traffic *traffic, const IbPort *port)
{
    GPtrArray *behind = g_ptr_array_new();
    guint near = number_of(traffic, port->node), far = number_of(traffic, port->peer->node);
    FOR_EACH (Leaf, leaf, traffic->leaves)
        if (leaf->hops[near] < leaf->hops[far])
            g_ptr_array_add(behind, leaf);
    return behind;
}

static bool may_cross(const Traffic *traffic, const Leaf *from, const IbPort *port, const Leaf *to)
{
    return hops(traffic, from, port->node) + 1 + hops(traffic, to, port->peer->node) ==
           hops(traffic, from, to->node);
}

bool traffic_reaches(const Traffic *traffic, const IbPort *link)
{
    if (!link->node->is_switch || !link->peer->node->is_switch)
        return g_hash_table_contains(traffic->senders, link) ||
               g_hash_table_contains(traffic->senders, link->peer);
    g_autoptr(GPtrArray) near = leaves_behind(traffic, link), far = leaves_behind(traffic, link->peer);
    FOR_EACH (const Leaf, from, near)
        FOR_EACH (const Leaf, to, far)
            if (may_cross(traffic, from, link, to))
                return true;
    return false;
}

/* A shift of all adapters by one distance is what the routes of a fat tree are made to spread. The first is
 * half the way round, and the later ones are anywhere in the middle half. */
GArray *traffic_spread(const Traffic *traffic, guint round)
{
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(guint));
    FOR_EACH (const Leaf, leaf, traffic->leaves)
        g_array_append_vals(order, leaf->adapters->data, leaf->adapters->len);
    GArray *routes = g_array_new(FALSE, FALSE, sizeof(Route));
    guint count = order->len;
    if (count < 2)
        return routes;
    g_autoptr(GRand) dice = g_rand_new_with_seed(round);
    guint shift =
        round ? (guint)g_rand_int_range(dice, (int)(count + 3) / 4, (int)(3 * count / 4) + 1) : count / 2;
    for (guint i = 0; i < count; i++) {
        Route route = {g_array_index(order, guint, i), g_array_index(order, guint, (i + shift) % count)};
        g_array_append_val(routes, route);
    }
    return routes;
}

typedef struct {
    const Traffic *traffic;
    GRand *dice;
    bool *sends, *receives; /* by adapter */
    GArray *routes;
} Aiming;

static guint throw(const Aiming *aiming, guint sides)
{
    return (guint)g_rand_int_range(aiming->dice, 0, (int)sides);
}

/* One of the leaf's adapters that is not yet taken; -1 when there is none. */
static int draw_adapter(const Aiming *aiming, const Leaf *leaf, const bool *taken)
{
    guint count = leaf->adapters->len, start = throw(aiming, count);
    for (guint i = 0; i < count; i++) {
        guint adapter = g_array_index(leaf->adapters, guint, (start + i) % count);
        if (!taken[adapter])
            return (int)adapter;
    }
    return -1;
}

static bool aim_at(const Aiming *aiming, const IbPort *port)
{
    enum { TRIES = 8 };
    g_autoptr(GPtrArray) near = leaves_behind(aiming->traffic, port),
                         far = leaves_behind(aiming->traffic, port->peer);
    for (int i = 0; i < TRIES && near->len && far->len; i++) {
        const Leaf *from = near->pdata[throw(aiming, near->len)], *to = far->pdata[throw(aiming, far->len)];
        if (!may_cross(aiming->traffic, from, port, to))
            continue;
        int sender = draw_adapter(aiming, from, aiming->sends),
            receiver = draw_adapter(aiming, to, aiming->receives);
        if (sender < 0 || receiver < 0)
            continue;
        aiming->sends[sender] = aiming->receives[receiver] = true;
        g_array_append_val(aiming->routes, ((Route){(guint)sender, (guint)receiver}));
        return true;
    }
    return false;
}

GArray *traffic_aim(const Traffic *traffic, const GPtrArray *wanted, guint round)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(round);
    g_autofree bool *sends = g_new0(bool, traffic->ports->len), *receives = g_new0(bool, traffic->ports->len);
    Aiming aiming = {traffic, dice, sends, receives, g_array_new(FALSE, FALSE, sizeof(Route))};
    for (bool has_added = true; has_added;) {
        has_added = false;
        FOR_EACH (const IbPort, port, wanted)
            if (port->node->is_switch && port->peer->node->is_switch)
                has_added |= aim_at(&aiming, port);
    }
    return aiming.routes;
}
