/* One order starts all the servers of a host, and one for each stage runs its clients. A server takes a
 * single client, and waits for it without loading anything. */
#include "provision/jobs/cluster/flows.h"

#include "base/template.h"
#include "base/text.h"
#include "validate/probe.h"

#define PERFTEST_PORT 18515
#define IPERF3_PORT 5201
#define START_SECONDS 30   /* CUDA alone can take ten */
#define SERVER_SECONDS 600 /* With few connections, its client may be long in coming. */
#define STOP "section stop.txt stop_flows\n"

static void flow_free(void *data)
{
    g_free(((Flow *)data)->result.why);
    g_free(data);
}

GPtrArray *flows_new(void)
{
    return g_ptr_array_new_with_free_func(flow_free);
}

Flow *flows_add(GPtrArray *flows, const Endpoint *from, const Endpoint *to, guint stage)
{
    Flow flow = {.from = from, .to = to, .stage = stage, .result.ending = FLOW_NOT_RUN};
    g_ptr_array_add(flows, g_memdup2(&flow, sizeof flow));
    return flows->pdata[flows->len - 1];
}

char *flows_load_script(const Site *site, GError **error)
{
    return template_source(site->templates, "flows.sh", error);
}

GPtrArray *flows_survey(Group *group, const char *script)
{
    g_autoptr(GPtrArray) orders = orders_new();
    CheckSelection choice = {.only = WORDS("infiniband", "pcie")};
    FOR_EACH (const Host, host, group_hosts(group)) {
        double timeout;
        g_autofree char *probe = probe_script(group_site(group), host, &choice, &timeout, NULL);
        orders_add(orders, host,
                   g_strconcat(probe ? probe : "", script, "section " ENDPOINTS_FILE " describe\n", NULL),
                   timeout);
    }
    return group_run(group, orders) ? g_steal_pointer(&orders) : NULL;
}

static void append_more_words(GString *line, const FlowSettings *settings)
{
    for (char **word = settings->more_words; word && *word; word++)
        text_append_quoted(line, *word);
}

static void append_perftest(GString *line, const FlowSettings *settings, const Flow *flow,
                            const Endpoint *end)
{
    g_string_append(line, "ib_write_bw -d");
    text_append_quoted(line, end->device);
    g_string_append_printf(line, " -i %d -p %d -F --report_gbits -s 1048576 -q 2 -D %d", end->port,
                           flow->tcp_port, settings->seconds);
    if (end->gpu >= 0 && !settings->host_memory)
        g_string_append_printf(line, " --use_cuda=%d%s", end->gpu,
                               end->needs_dmabuf ? " --use_cuda_dmabuf" : "");
    if (end->gid >= 0)
        g_string_append_printf(line, " -x %d", end->gid);
    if (expect_value(end->host, EXPECT_TESTS_TRAFFIC_CLASS))
        g_string_append_printf(line, " --tclass=%d", (int)expect_int(end->host, EXPECT_TESTS_TRAFFIC_CLASS));
    append_more_words(line, settings);
}

static void append_server(GString *script, const FlowSettings *settings, const Flow *flow)
{
    g_string_append_printf(script, "launch s%d %d ", flow->tcp_port, SERVER_SECONDS + 2 * settings->seconds);
    if (flow->to->device)
        append_perftest(script, settings, flow, flow->to);
    else
        g_string_append_printf(script, "iperf3 -s -1 -p %d", flow->tcp_port);
    g_string_append_c(script, '\n');
}

/* Two clients of one host may go to the same port of two others. */
static void append_client(GString *script, const FlowSettings *settings, const Flow *flow, guint number)
{
    g_string_append_printf(script, "launch c%u %d ", number, settings->seconds + START_SECONDS);
    if (flow->from->device) {
        append_perftest(script, settings, flow, flow->from);
    } else {
        g_string_append_printf(script, "iperf3 -p %d -J -t %d -P 4", flow->tcp_port, settings->seconds);
        append_more_words(script, settings);
        g_string_append(script, " -c");
    }
    text_append_quoted(script, flow->to->host->address);
    g_string_append_c(script, '\n');
}

/* What one host does in one order. */
typedef struct {
    GPtrArray *flows;
    const Order *order;
} Share;

static void share_free(void *data)
{
    g_ptr_array_unref(((Share *)data)->flows);
    g_free(data);
}

static void add_to_share(GHashTable *shares, const Host *host, Flow *flow)
{
    if (!g_hash_table_contains(shares, host))
        g_hash_table_insert(shares, (Host *)host,
                            g_memdup2(&(Share){.flows = g_ptr_array_new()}, sizeof(Share)));
    g_ptr_array_add(((Share *)g_hash_table_lookup(shares, host))->flows, flow);
}

/* RDMA needs more locked memory than a user may have. iperf3 needs nothing, and listens to anyone. */
static void give_order(Group *group, GPtrArray *orders, Share *share, const Endpoint *end, const char *script,
                       const char *calls, int seconds)
{
    Order *order =
        orders_add(orders, end->host, g_strconcat(script, calls, NULL), seconds + 2.0 * START_SECONDS);
    order->as_user = !end->device;
    share->order = order;
    g_autofree char *stop = g_strconcat(script, STOP, NULL);
    group_set_cleanup(group, end->host, stop, order->as_user);
}

/* perftest leaves out a quarter of its time, in whole seconds, at each end. The operator's words may change
 * that. */
static int counted_seconds(const FlowSettings *settings)
{
    for (char **word = settings->more_words; word && *word; word++)
        if (text_matches(*word, "^(?-i)(-[Dfnb]|--(duration|margin|iters|bidirectional))"))
            return 0;
    return settings->seconds - 2 * (settings->seconds / 4);
}

static FlowResult read_result(const FlowSettings *settings, const Order *order, const Endpoint *end,
                              const char *file)
{
    int status = 0;
    const char *output = order->answer ? snapshot_output(order->answer, file, &status) : NULL;
    if (!output || status < 0)
        return (FlowResult){.ending = FLOW_NOT_RUN,
                            .why =
                                g_strdup_printf("%s did not answer%s%s", end->host->name,
                                                order->error ? ": " : "", order->error ? order->error : "")};
    const char *errors = snapshot_errors(order->answer, file);
    return end->device ? perftest_parse(output, errors, status, counted_seconds(settings))
                       : iperf3_parse(output, errors, status);
}

static bool is_listening(const Order *order, const char *file)
{
    int status;
    const char *output = order->answer ? snapshot_output(order->answer, file, &status) : NULL;
    return output && g_str_has_prefix(output, "listening");
}

/* A flow whose server does not start has its result from then on. */
static bool start_servers(Group *group, const char *script, const FlowSettings *settings, GPtrArray *flows)
{
    g_autoptr(GHashTable) shares = g_hash_table_new_full(NULL, NULL, NULL, share_free);
    g_autoptr(GPtrArray) orders = orders_new();
    FOR_EACH (Flow, flow, flows)
        add_to_share(shares, flow->to->host, flow);
    g_autoptr(GList) all = g_hash_table_get_values(shares);
    for (GList *each = all; each; each = each->next) {
        Share *share = each->data;
        g_autoptr(GString) calls = g_string_new(STOP);
        FOR_EACH (Flow, flow, share->flows) {
            flow->tcp_port = (flow->to->device ? PERFTEST_PORT : IPERF3_PORT) + (int)flow_i;
            append_server(calls, settings, flow);
        }
        FOR_EACH (const Flow, flow, share->flows)
            g_string_append_printf(calls, "section s%d.txt listening s%d %d\n", flow->tcp_port,
                                   flow->tcp_port, flow->tcp_port);
        give_order(group, orders, share, ((Flow *)share->flows->pdata[0])->to, script, calls->str, 0);
    }
    if (!group_run(group, orders))
        return false;
    FOR_EACH (Flow, flow, flows) {
        const Order *order = ((Share *)g_hash_table_lookup(shares, flow->to->host))->order;
        g_autofree char *file = g_strdup_printf("s%d.txt", flow->tcp_port);
        if (is_listening(order, file))
            continue;
        flow->result = read_result(settings, order, flow->to, file);
        if (flow->result.ending == FLOW_MEASURED)
            flow->result =
                (FlowResult){.ending = FLOW_NOT_RUN, .why = g_strdup("another client took its server")};
    }
    return true;
}

static bool run_clients(Group *group, const char *script, const FlowSettings *settings, GPtrArray *flows,
                        guint stage)
{
    g_autoptr(GHashTable) shares = g_hash_table_new_full(NULL, NULL, NULL, share_free);
    g_autoptr(GPtrArray) orders = orders_new();
    FOR_EACH (Flow, flow, flows)
        if (flow->stage == stage && !flow->result.why)
            add_to_share(shares, flow->from->host, flow);
    g_autoptr(GList) all = g_hash_table_get_values(shares);
    for (GList *each = all; each; each = each->next) {
        Share *share = each->data;
        g_autoptr(GString) calls = g_string_new(NULL);
        FOR_EACH (const Flow, flow, share->flows)
            append_client(calls, settings, flow, flow_i);
        for (guint i = 0; i < share->flows->len; i++)
            g_string_append_printf(calls, "section c%u.txt result c%u\n", i, i);
        give_order(group, orders, share, ((Flow *)share->flows->pdata[0])->from, script, calls->str,
                   settings->seconds);
    }
    if (!group_run(group, orders))
        return false;
    for (GList *each = all; each; each = each->next) {
        const Share *share = each->data;
        FOR_EACH (Flow, flow, share->flows) {
            g_autofree char *file = g_strdup_printf("c%u.txt", flow_i);
            flow->result = read_result(settings, share->order, flow->from, file);
        }
    }
    return true;
}

bool flows_run(Group *group, const char *script, const FlowSettings *settings, GPtrArray *flows)
{
    guint last = 0;
    FOR_EACH (const Flow, flow, flows)
        last = MAX(last, flow->stage);
    bool goes_on = start_servers(group, script, settings, flows);
    for (guint stage = 0; goes_on && stage <= last; stage++)
        goes_on = run_clients(group, script, settings, flows, stage);
    return goes_on;
}
