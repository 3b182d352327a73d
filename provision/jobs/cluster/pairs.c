#include "provision/jobs/cluster/pairs.h"

#include "inventory/link.h"
#include "inventory/site/expect.h"
#include "provision/views/cabling.h"
#include "validate/cluster/pairs.h"

#define RDMA_TOLERANCE 0.1
#define TCP_TOLERANCE 0.5 /* Its rate depends on the CPUs, and on the cores that it happens to get. */

/* Where a port was last seen, or else where it is planned. A host's first Ethernet cable stands for its link.
 */
static json_t *find_leaves(const Wiring *wiring)
{
    json_t *leaves = json_object();
    FOR_EACH (const Socket, socket, wiring->sockets) {
        const Socket *far = socket->seen ? socket->seen : socket->planned;
        const Host *host = socket->on_host ? site_find_host(wiring->site, socket->end.device) : NULL;
        if (!host || !far || far->on_host || same_nocase(socket->end.port, "bmc"))
            continue;
        json_t *own = json_ensure(leaves, host->name, json_object());
        json_put(own, socket->end.port, far->end.device);
        const char *uplink = link_of(host)->ports[0] ? link_of(host)->ports[0] : host->boot_port;
        if (socket->protocol == PROTOCOL_ETHERNET &&
            (!json_object_get(own, ETHERNET_NAME) || same_nocase(uplink, socket->end.port)))
            json_put(own, ETHERNET_NAME, far->end.device);
    }
    return leaves;
}

static bool prepare(Run *run, void *data, GError **error)
{
    PairsTest *test = data;
    test->script = flows_load_script(run->site, error);
    g_autoptr(Wiring) wiring = test->script ? cables_wiring(run->site, run->ledger, NULL, error) : NULL;
    test->leaves = wiring ? find_leaves(wiring) : NULL;
    return wiring;
}

static void doubt(Group *group, const Host *host, const char *subject, const char *why)
{
    findings_add(group_judge(group, host), CODE_TEST_PAIRS_UNKNOWN, subject, "%s", why);
}

/* A host whose ports could not be read may have some. */
static bool has_any_rail(const GPtrArray *survey)
{
    FOR_EACH (const Order, order, survey) {
        g_autoptr(GPtrArray) rails =
            order->answer ? endpoints_read_rails(order->host, order->answer, NULL) : NULL;
        if (array_length(rails) || (!rails && expect_has_group(order->host, EXPECT_INFINIBAND_COUNT)))
            return true;
    }
    return false;
}

static GPtrArray *read_host(Group *group, const Order *order, bool is_ethernet, GError **error)
{
    if (!order->answer)
        return fail_null(error, ERR_CONNECT, "%s", order->error);
    if (!endpoints_have_tool(order->answer, is_ethernet, error))
        return NULL;
    g_autoptr(GPtrArray) rails = endpoints_read_rails(order->host, order->answer, is_ethernet ? NULL : error);
    if (!is_ethernet) {
        group_leave_out(group, order->host, ETHERNET_NAME, false);
        if (rails && rails->len == 0)
            return fail_null(error, ERR_MISSING, "it has no active RDMA port, and other hosts do");
        return g_steal_pointer(&rails);
    }
    FOR_EACH (const Endpoint, rail, rails)
        group_leave_out(group, order->host, rail->name, true);
    GPtrArray *ethernet = endpoints_new();
    g_ptr_array_add(ethernet, endpoint_of_ethernet(order->host));
    return ethernet;
}

static GPtrArray *read_endpoints(Group *group, const PairsTest *test, const GPtrArray *survey,
                                 bool is_ethernet)
{
    GPtrArray *endpoints = endpoints_new();
    FOR_EACH (const Order, order, survey) {
        g_autoptr(GError) error = NULL;
        GPtrArray *own = read_host(group, order, is_ethernet, &error);
        if (own)
            g_ptr_array_extend_and_steal(endpoints, own);
        else
            doubt(group, order->host, NULL, error->message);
    }
    FOR_EACH (Endpoint, endpoint, endpoints) {
        const json_t *leaves = json_object_get(test->leaves, endpoint->host->name);
        endpoint->leaf = g_strdup(json_string_value(json_object_get(leaves, endpoint->name)));
    }
    return endpoints;
}

/* The array lends them. */
static GPtrArray *choose_endpoints(Group *group, const PairsTest *test, const GPtrArray *all,
                                   const GPtrArray *rails)
{
    GPtrArray *chosen = g_ptr_array_new();
    FOR_EACH (Endpoint, endpoint, all) {
        const char *const *wanted = (const char *const *)test->rails;
        if (wanted && !g_strv_contains(wanted, rails->pdata[endpoint->rail]))
            group_leave_out(group, endpoint->host, endpoint->name, true);
        else if (!endpoint->is_active)
            doubt(group, endpoint->host, endpoint->name, "its port is not active");
        else
            g_ptr_array_add(chosen, endpoint);
    }
    for (char **wanted = test->rails; wanted && *wanted; wanted++)
        if (!g_ptr_array_find_with_equal_func((GPtrArray *)rails, *wanted, g_str_equal, NULL))
            group_alarm(group, "No host has a rail called %s.", *wanted);
    return chosen;
}

/* A direction that was not run says less than one that was slow, and more than one that passed. */
static Flow *worse_of(Flow *there, Flow *back)
{
    if (there->result.ending == FLOW_MEASURED && back->result.ending == FLOW_MEASURED)
        return there->result.rate < back->result.rate ? there : back;
    if (there->result.ending == FLOW_MEASURED || back->result.ending == FLOW_BROKEN)
        return back;
    return there;
}

/* The two directions take turns, since the published marks are for one at a time. */
static bool run_wave(Group *group, const PairsTest *test, const GPtrArray *trials)
{
    g_autoptr(GPtrArray) flows = flows_new();
    FOR_EACH (const PairTrial, trial, trials)
        for (guint side = 0; side < 2; side++)
            flows_add(flows, trial->ends[side]->endpoint, trial->ends[!side]->endpoint, side);
    if (!flows_run(group, test->script, &test->flows, flows))
        return false;
    for (size_t i = 0; i < trials->len; i++) {
        PairTrial *trial = trials->pdata[i];
        Flow *worse = worse_of(flows->pdata[2 * i], flows->pdata[2 * i + 1]);
        trial->flow = worse->result;
        worse->result.why = NULL;
    }
    return true;
}

/* Gives the number of waves, or -1 after an interruption. */
static int search(Group *group, const PairsTest *test, Pairs *pairs)
{
    for (int count = 0;;) {
        guint before = pairs->trials->len;
        g_autoptr(GPtrArray) waves = pairs_next_round(pairs);
        if (!waves)
            return count;
        group_say(group, "round %d: %u pairs, in %u wave%s", pairs->rounds, pairs->trials->len - before,
                  waves->len, waves->len == 1 ? "" : "s");
        FOR_EACH (const GPtrArray, wave, waves)
            if (!run_wave(group, test, wave))
                return -1;
        count += (int)waves->len;
        pairs_judge(pairs);
    }
}

static GPtrArray *findings_of(void *group, const Host *host)
{
    return group_judge(group, host);
}

static const char *name_memory(const PairsTest *test, const GPtrArray *endpoints)
{
    guint on_gpus = 0;
    FOR_EACH (const Endpoint, endpoint, endpoints)
        on_gpus += endpoint->gpu >= 0 && !test->flows.host_memory;
    if (on_gpus == 0)
        return "host";
    return on_gpus == endpoints->len ? "GPU" : "GPU and host";
}

static void run(Group *group, void *data)
{
    const PairsTest *test = data;
    g_autoptr(GPtrArray) survey = flows_survey(group, test->script);
    if (!survey)
        return;
    bool is_ethernet = test->ethernet || !has_any_rail(survey);
    g_autoptr(GPtrArray) all = read_endpoints(group, test, survey, is_ethernet),
                         rails = endpoints_number_rails(all),
                         chosen = choose_endpoints(group, test, all, rails);
    g_ptr_array_set_size(survey, 0);
    if (chosen->len == 0) {
        group_alarm(group,
                    "Nothing was measured, since no host has both a port to test and the tool for it.");
        return;
    }
    double usual_tolerance = is_ethernet ? TCP_TOLERANCE : RDMA_TOLERANCE;
    g_autoptr(Pairs) pairs =
        pairs_new(chosen, test->mark, test->tolerance > 0 ? test->tolerance : usual_tolerance);
    int waves = search(group, test, pairs);
    if (waves < 0)
        return;
    g_autoptr(json_t) alarms = json_array();
    json_object_update_new(group_result(group), pairs_report(pairs, rails, findings_of, group, alarms));
    json_object_update_new(group_result(group),
                           json_pack("{ss ss si}", "tool", is_ethernet ? "iperf3" : "ib_write_bw", "memory",
                                     name_memory(test, chosen), "waves", waves));
    JSON_EACH (alarm, alarms)
        group_alarm(group, "%s", json_string_value(alarm));
}

GroupTest pairs_test(PairsTest *pairs)
{
    return (GroupTest){.action = "test pairs",
                       .check = "test-pairs",
                       .warning = "take out of the pool, and load the network of",
                       .least_hosts = 2,
                       .gives_orders = true,
                       .prepare = prepare,
                       .run = run,
                       .data = pairs};
}

void pairs_test_clear(PairsTest *pairs)
{
    g_strfreev(pairs->flows.more_words);
    g_strfreev(pairs->rails);
    g_free(pairs->script);
    json_decref(pairs->leaves);
}
