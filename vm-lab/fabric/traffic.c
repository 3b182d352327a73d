/* A flow offers the rate that its two adapters allow. Where the flows on a link offer more than it carries,
 * each gets its share. A flow's rate is what gets through its worst tier of links.
 *
 * Every draw is a hash of the seed, the pair, and how many flows that pair has had. So the order in which
 * threads start flows changes nothing but which of them overlap. */
#include "vm-lab/fabric/traffic.h"

#include "base/clock.h"
#include "vm-lab/fabric/link_faults.h"
#include "vm-lab/fabric/routes.h"

#define NOISE 0.003
#define USUAL_DIP 0.6
#define BYTES_PER_ERROR 1e9
#define LEAST_ERRORS 10 /* of a flow that a lossy cable does not let through */
#define BYTES_PER_GIGABIT 125e6

typedef struct {
    End *exit;
    double part, capacity;
    double ended_before; /* the port's sum when this flow began */
    guint depth;
    bool errs, drops;
} Hop;

typedef struct {
    Flow *flow;
    GArray *hops;
} Walk;

/* The last step of SplitMix64. */
static guint64 mix(guint64 key, guint64 more)
{
    guint64 x = key + (more + 1) * 0x9e3779b97f4a7c15U;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
    x = (x ^ x >> 27) * 0x94d049bb133111ebU;
    return x ^ x >> 31;
}

/* From 0 up to 1. */
static double draw(guint64 key)
{
    return (double)(key >> 11) * 0x1p-53;
}

static guint64 next_key(const Fabric *fabric, const FlowOrder *order)
{
    guint from = order->ends[0]->number, to = order->ends[1]->number;
    char *pair = g_strdup_printf("%u %u", from, to);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(fabric->meetings, pair));
    g_hash_table_insert(fabric->meetings, pair, GUINT_TO_POINTER(count + 1));
    return mix(mix(mix(mix(0, fabric->seed), from), to), count);
}

static bool uses_gpu(const FlowOrder *order, const Device *adapter)
{
    return (order->ends[0] == adapter && order->from_gpu[0]) ||
           (order->ends[1] == adapter && order->from_gpu[1]);
}

static void meet_fault(Flow *flow, Hop *hop, const LinkFault *fault)
{
    const FabricLink *link = hop->exit->link;
    guint64 key = mix(mix(flow->key, link->number), fault->kind);
    if (draw(key) >= fault->chance ||
        (fault->kind == FAULT_SLOW_GPUDIRECT && !uses_gpu(&flow->order, link->ends[0].device)))
        return;
    hop->errs |= fault->kind == FAULT_LOSSY_CABLE;
    hop->drops |= fault->kind == FAULT_FLAPPING_CABLE;
    if (fault->kind == FAULT_BLACK_HOLE)
        flow->outcome = MAX(flow->outcome, FLOW_HUNG);
    else if (fault->share >= 0)
        hop->capacity *= fault->share;
    else /* a flap is short or long */
        hop->capacity *= draw(mix(key, 0)) < 0.5 ? USUAL_DIP : 0;
}

static void add_hop(End *exit, double part, guint depth, void *data)
{
    Walk *walk = data;
    const FabricLink *link = exit->link;
    Hop hop = {.exit = exit,
               .part = part,
               .depth = depth,
               .capacity = link_is_narrow(link) ? link->rate / 2 : link->rate,
               .ended_before = exit->ended};
    for (guint i = 0; link->faults && i < link->faults->len; i++)
        meet_fault(walk->flow, &hop, &g_array_index(link->faults, LinkFault, i));
    if (hop.capacity == 0 && part == 1)
        walk->flow->outcome = FLOW_BROKEN;
    g_array_append_val(walk->hops, hop);
}

static void offer(Flow *flow, int way)
{
    const GArray *hops = flow->hops[way];
    double rate = MIN(g_array_index(hops, Hop, 0).capacity, g_array_index(hops, Hop, hops->len - 1).capacity);
    if (flow->order.most > 0)
        rate = MIN(rate, flow->order.most / flow->order.payload);
    flow->offered[way] = rate;
    for (guint i = 0; i < hops->len; i++) {
        const Hop *hop = &g_array_index(hops, Hop, i);
        hop->exit->started += hop->part * rate;
    }
}

Flow *flow_start(Fabric *fabric, const FlowOrder *order)
{
    Flow *flow = g_rc_box_new0(Flow);
    *flow = (Flow){.order = *order, .key = next_key(fabric, order)};
    for (int way = 0; way <= order->both_ways; way++) {
        Walk walk = {flow, flow->hops[way] = g_array_new(FALSE, FALSE, sizeof(Hop))};
        if (!routes_follow(fabric, order->ends[way], order->ends[!way], add_hop, &walk))
            flow->outcome = FLOW_BROKEN;
    }
    for (int way = 0; way <= order->both_ways && flow->outcome == FLOW_CARRIED; way++)
        offer(flow, way);
    flow->ends_at = clock_now() + fabric->flow_seconds;
    g_queue_push_tail(&fabric->flows, flow_hold(flow));
    return flow;
}

Flow *flow_hold(Flow *flow)
{
    return g_rc_box_acquire(flow);
}

static void forget_hops(void *data)
{
    Flow *flow = data;
    for (int way = 0; way < 2; way++)
        g_clear_pointer(&flow->hops[way], g_array_unref);
}

void flow_release(Flow *flow)
{
    g_rc_box_release_full(flow, forget_hops);
}

void flow_break(Flow *flow)
{
    if (flow->is_over)
        return;
    flow->is_abandoned = true;
    flow->outcome = FLOW_BROKEN;
}

/* The part of what it offered that gets through. */
static double delivered(const GArray *hops, double offered)
{
    double least = 1, tier = 0;
    for (guint i = 0; i < hops->len; i++) {
        const Hop *hop = &g_array_index(hops, Hop, i);
        double load = MAX(hop->exit->started - hop->ended_before, hop->part * offered);
        if (hop->exit->link->is_up)
            tier += load > hop->capacity ? hop->part * hop->capacity / load : hop->part;
        if (i + 1 == hops->len || hop[1].depth != hop->depth) {
            least = MIN(least, tier);
            tier = 0;
        }
    }
    return least;
}

static void count_on_ports(const Flow *flow, int way, double bytes)
{
    const GArray *hops = flow->hops[way];
    for (guint i = 0; i < hops->len; i++) {
        const Hop *hop = &g_array_index(hops, Hop, i);
        End *exit = hop->exit;
        exit->ended += hop->part * flow->offered[way];
        exit->sent += hop->part * bytes;
        if (hop->errs)
            exit->peer->errors += hop->part * MAX(bytes / BYTES_PER_ERROR, LEAST_ERRORS);
        if (hop->drops) {
            exit->drops += hop->part;
            exit->peer->drops += hop->part;
        }
    }
}

static void end_flow(Flow *flow)
{
    const FlowOrder *order = &flow->order;
    double rates[2] = {0}, noise = 1 + NOISE * (2 * draw(flow->key) - 1);
    for (int way = 0; way <= order->both_ways && flow->outcome == FLOW_CARRIED; way++) {
        rates[way] =
            flow->offered[way] * delivered(flow->hops[way], flow->offered[way]) * order->payload * noise;
        if (rates[way] == 0)
            flow->outcome = FLOW_BROKEN;
    }
    if (flow->outcome == FLOW_CARRIED) {
        flow->rate = rates[0] + rates[1];
        flow->seconds = order->seconds > 0 ? order->seconds : order->bytes / BYTES_PER_GIGABIT / rates[0];
    }
    for (int way = 0; way <= order->both_ways; way++)
        count_on_ports(flow, way, rates[way] * BYTES_PER_GIGABIT * MIN(flow->seconds, order->deadline));
    forget_hops(flow);
    flow->is_over = true;
}

void traffic_keep_time(Fabric *fabric)
{
    for (Flow *flow; (flow = g_queue_peek_head(&fabric->flows)) && flow->ends_at <= clock_now();) {
        end_flow(flow);
        flow_release(g_queue_pop_head(&fabric->flows));
    }
}
