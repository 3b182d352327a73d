/* Static routes are a table for each destination, which are filled as a subnet manager's SSSP engine fills
 * them: each destination in turn gets the shortest paths that the earlier ones have used least. Adaptive
 * routes divide a flow evenly at each switch. */
#include "vm-lab/fabric/routes.h"

#define UNREACHED G_MAXUINT

typedef struct {
    End *end;
    guint next; /* the switch that it leads to */
    guint slot; /* its number among all ends */
} Exit;

/* All the shortest paths to one switch. */
typedef struct {
    guint count;     /* of the switches that reach it */
    guint *order;    /* their numbers, nearest first, from the switch itself */
    guint *distance; /* by switch */
    guint *first;    /* by place in the order: where that switch's exits begin, and the one before's end */
    GArray *exits;
} Paths;

typedef struct Routes {
    GPtrArray *paths; /* by switch; NULL until it is needed */
    guint8 *ports;    /* static only: by destination adapter, then by switch, the port to leave by */
} Routes;

static void paths_free(void *data)
{
    Paths *paths = data;
    if (!paths)
        return;
    g_free(paths->order);
    g_free(paths->distance);
    g_free(paths->first);
    g_array_unref(paths->exits);
    g_free(paths);
}

static void look_around(Paths *paths, const Device *here)
{
    guint distance = paths->distance[here->number];
    FOR_EACH (End, end, here->ports) {
        if (!end || !end->link->is_up || end->peer->device->host)
            continue;
        guint next = end->peer->device->number;
        if (paths->distance[next] == UNREACHED) {
            paths->distance[next] = distance + 1;
            paths->order[paths->count++] = next;
        } else if (paths->distance[next] < distance) {
            Exit exit = {end, next, 2 * end->link->number + (end != end->link->ends)};
            g_array_append_val(paths->exits, exit);
        }
    }
}

static const Paths *paths_to(const Fabric *fabric, const Device *goal)
{
    Paths **known = (Paths **)&fabric->routes->paths->pdata[goal->number];
    if (*known)
        return *known;
    guint switches = fabric->switches->len;
    Paths *paths = *known = g_new(Paths, 1);
    *paths = (Paths){.count = 1,
                     .order = g_new(guint, switches),
                     .distance = g_new(guint, switches),
                     .first = g_new0(guint, switches + 1),
                     .exits = g_array_new(FALSE, FALSE, sizeof(Exit))};
    memset(paths->distance, 0xff, switches * sizeof(guint));
    paths->order[0] = goal->number;
    paths->distance[goal->number] = 0;
    for (guint place = 0; place < paths->count; place++) {
        look_around(paths, fabric->switches->pdata[paths->order[place]]);
        paths->first[place + 1] = paths->exits->len;
    }
    return paths;
}

/* While the tables are filled. */
typedef struct {
    guint64 *used;  /* by end: how many pairs of adapters have their route through it */
    guint *senders; /* by switch: its own adapters */
    guint count;    /* of switches */
} Balance;

static void fill_table(Balance *balance, const Paths *paths, guint8 *ports)
{
    g_autofree guint64 *cost = g_new0(guint64, balance->count);
    g_autofree guint *passing = g_memdup2(balance->senders, balance->count * sizeof(guint));
    g_autofree guint *chosen = g_new0(guint, balance->count);
    const Exit *exits = (const Exit *)(void *)paths->exits->data;
    const guint64 *used = balance->used;
    for (guint place = 1; place < paths->count; place++) {
        guint64 least = G_MAXUINT64;
        for (guint i = paths->first[place], last = paths->first[place + 1]; i < last; i++) {
            guint64 total = used[exits[i].slot] + cost[exits[i].next];
            if (total < least) {
                least = total;
                chosen[place] = i;
            }
        }
        cost[paths->order[place]] = least;
    }
    for (guint place = paths->count - 1; place > 0; place--) {
        guint here = paths->order[place];
        const Exit *exit = &exits[chosen[place]];
        ports[here] = (guint8)exit->end->port;
        balance->used[exit->slot] += passing[here];
        passing[exit->next] += passing[here];
    }
}

/* Adapters that are off get routes too, so that those of the others do not change when a host restarts. */
static guint8 *fill_tables(const Fabric *fabric)
{
    guint count = fabric->switches->len;
    g_autofree guint64 *used = g_new0(guint64, 2 * (size_t)fabric->links->len);
    g_autofree guint *senders = g_new0(guint, count);
    Balance balance = {used, senders, count};
    FOR_EACH (const FabricLink, link, fabric->links)
        senders[link->ends[1].device->number] += link->ends[0].device->host != NULL;
    guint8 *ports = g_malloc0_n(fabric->adapters->len, count);
    FOR_EACH (const Device, leaf, fabric->switches)
        FOR_EACH (const End, end, leaf->ports)
            if (end && end->peer->device->host)
                fill_table(&balance, paths_to(fabric, leaf),
                           ports + (size_t)end->peer->device->number * count);
    return ports;
}

static void follow_table(const Fabric *fabric, const Device *here, const Device *to, RouteStep step,
                         void *data)
{
    if (!fabric->routes->ports)
        fabric->routes->ports = fill_tables(fabric);
    const guint8 *ports = fabric->routes->ports + (size_t)to->number * fabric->switches->len;
    for (guint depth = 1; ports[here->number]; depth++) {
        End *exit = device_port(here, ports[here->number]);
        step(exit, 1, depth, data);
        here = exit->peer->device;
    }
}

static void spread(const Fabric *fabric, const Device *start, const Paths *paths, RouteStep step, void *data)
{
    g_autofree double *parts = g_new0(double, fabric->switches->len);
    parts[start->number] = 1;
    for (guint place = paths->count - 1; place > 0; place--) {
        guint here = paths->order[place], first = paths->first[place], last = paths->first[place + 1];
        if (parts[here] == 0)
            continue;
        double part = parts[here] / (last - first);
        guint depth = paths->distance[start->number] - paths->distance[here] + 1;
        for (guint i = first; i < last; i++) {
            const Exit *exit = &g_array_index(paths->exits, Exit, i);
            parts[exit->next] += part;
            step(exit->end, part, depth, data);
        }
    }
}

bool routes_follow(Fabric *fabric, const Device *from, const Device *to, RouteStep step, void *data)
{
    if (!adapter_is_up(from) || !adapter_is_up(to) || from->medium != to->medium)
        return false;
    if (!fabric->routes) {
        fabric->routes = g_new(Routes, 1);
        *fabric->routes = (Routes){.paths = g_ptr_array_new_with_free_func(paths_free)};
        g_ptr_array_set_size(fabric->routes->paths, (int)fabric->switches->len);
    }
    End *first = device_port(from, 1), *last = device_port(to, 1)->peer;
    const Device *start = first->peer->device;
    const Paths *paths = paths_to(fabric, last->device);
    guint distance = paths->distance[start->number];
    if (distance == UNREACHED)
        return false;
    step(first, 1, 0, data);
    if (distance && fabric->is_adaptive)
        spread(fabric, start, paths, step, data);
    else if (distance)
        follow_table(fabric, start, to, step, data);
    step(last, 1, distance + 1, data);
    return true;
}

void routes_forget(Fabric *fabric)
{
    if (!fabric->routes)
        return;
    g_ptr_array_unref(fabric->routes->paths);
    g_free(fabric->routes->ports);
    g_clear_pointer(&fabric->routes, g_free);
}
