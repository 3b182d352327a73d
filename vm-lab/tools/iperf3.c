/* iperf3 3.12 over TCP. With -J it exits with 0 after most failures, and reports them in the JSON. */
#include "base/text.h"
#include "vm-lab/tools/program.h"

#define TCP_HEADERS 52    /* IP and TCP with timestamps */
#define FRAME_OVERHEAD 38 /* Ethernet's header, checksum, preamble and gap */
#define MOST_INTERVALS 60 /* a longer run has longer ones, to keep the answer small */

static const struct option options[] = {
    {"server", 0, NULL, 's'},   {"client", 1, NULL, 'c'},        {"one-off", 0, NULL, '1'},
    {"port", 1, NULL, 'p'},     {"json", 0, NULL, 'J'},          {"time", 1, NULL, 't'},
    {"parallel", 1, NULL, 'P'}, {"omit", 1, NULL, 'O'},          {"reverse", 0, NULL, 'R'},
    {"zerocopy", 0, NULL, 'Z'}, {"connect-timeout", 1, NULL, 0}, {0},
};

static bool is_installed(const Host *host)
{
    return !text_matches(json_text(host->machine->platform, "iperf3"), "^(false|no|off|none)$");
}

static json_t *new_report(const Process *process)
{
    return json_pack(
        "{s{s[] ss so} s[] s{}}", "start", "connected", "version", "iperf 3.12", "system_info",
        json_sprintf("Linux %s 5.15.0-91-generic #101-Ubuntu SMP x86_64", process->host->machine->name),
        "intervals", "end");
}

static void print_report(const Process *process, const json_t *report)
{
    g_autofree char *text = json_dumps(report, JSON_INDENT(1));
    g_string_append_printf(process->out, "%s\n", text);
}

static void give_up(Process *process, const char *reason)
{
    if (!process_has(process, "json")) {
        process_end(process, 1, "iperf3: error - %s\n", reason);
        return;
    }
    g_autoptr(json_t) report = new_report(process);
    json_put(report, "error", reason);
    print_report(process, report);
    process_end(process, 0, "%s", "");
}

static void start(Process *process, char **argv)
{
    const char *ignored, *mistake = NULL;
    if (!process_read_options(process, argv, options, &ignored)) {
        process_end(process, 1,
                    "Usage: iperf3 [-s|-c host] [options]\n       iperf3 [-h|--help] [-v|--version]\n");
        return;
    }
    process->server = g_strdup(json_text(process->options, "client"));
    process->port = (int)process_number(process, "port", 5201);
    process->adapter = process->host->ethernet;
    bool serves = process_has(process, "server");
    if (serves && process->server)
        mistake = "cannot be both server and client";
    else if (!serves && !process->server)
        mistake = "must either be a client (-c) or server (-s)";
    else if (serves && (process_has(process, "time") || process_has(process, "parallel") ||
                        process_has(process, "reverse")))
        mistake = "some option you are trying to set is client only";
    else if (process->port < 1 || process->port > 65535)
        mistake = "port number must be between 1 and 65535 inclusive";
    else if (process_number(process, "time", 10) > 86400)
        mistake = "test duration too long (maximum = 86400 seconds)";
    else if (process_number(process, "parallel", 1) > 128)
        mistake = "number of parallel streams too large (maximum = 128)";
    if (mistake)
        process_end(process, 1, "iperf3: parameter error - %s\n", mistake);
}

static void cannot_listen(Process *server)
{
    process_end(server, 1,
                "iperf3: error - unable to start listener for connections: Address already in use\n"
                "iperf3: exiting\n");
}

static void cannot_connect(Process *client, int reason)
{
    g_autofree char *text = g_strconcat("unable to connect to server: ", g_strerror(reason), NULL);
    give_up(client, text);
}

static bool connect_to(Process *client, Process *server, FlowOrder *order)
{
    if (server->flow) {
        give_up(client, "the server is busy running a test. try again later");
        return false;
    }
    if (process_has(client, "reverse")) {
        order->ends[0] = server->adapter;
        order->ends[1] = client->adapter;
    }
    int mtu = MIN(client->host->mtu, server->host->mtu);
    gint64 seconds = process_number(client, "time", 10);
    order->payload = (double)(mtu - TCP_HEADERS) / (mtu + FRAME_OVERHEAD);
    order->seconds = seconds > 0 ? (double)seconds : G_MAXINT; /* 0 is for ever */
    return true;
}

static json_t *measure(double start, double end, double gigabits)
{
    return json_pack("{sf sf sf sI sf sb}", "start", start, "end", end, "seconds", end - start, "bytes",
                     (json_int_t)(gigabits * 1e9 / 8 * (end - start)), "bits_per_second", gigabits * 1e9,
                     "sender", true);
}

static json_t *with(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
    return object;
}

static json_t *as_sent(json_t *measured)
{
    return with(measured, "retransmits", json_integer(0));
}

static void add_intervals(json_t *report, const Flow *flow, int streams)
{
    int count = (int)MIN(flow->seconds, MOST_INTERVALS);
    for (int i = 0; i < count; i++) {
        double start = flow->seconds * i / count, end = flow->seconds * (i + 1) / count;
        json_t *each = json_array();
        for (int stream = 0; stream < streams; stream++)
            json_array_append_new(each, with(as_sent(measure(start, end, flow->rate / streams)), "socket",
                                             json_integer(5 + 2 * stream)));
        json_array_append_new(
            json_at(report, "intervals"),
            json_pack("{so so}", "streams", each, "sum",
                      with(as_sent(measure(start, end, flow->rate)), "omitted", json_false())));
    }
}

static void print_json(const Process *process, const Host *peer)
{
    const Flow *flow = process->flow;
    g_autoptr(json_t) report = new_report(process);
    int streams = (int)MAX(process_number(process, "parallel", 1), 1);
    json_t *each = json_array(), *start = json_at(report, "start");
    for (int stream = 0; stream < streams; stream++) {
        int socket = 5 + 2 * stream;
        json_array_append_new(json_at(start, "connected"),
                              json_pack("{si ss? si ss? si}", "socket", socket, "local_host",
                                        process->host->address, "local_port", 40000 + stream, "remote_host",
                                        peer->address, "remote_port", process->port));
        json_t *received =
            with(measure(0, flow->seconds, flow->rate / streams), "socket", json_integer(socket));
        json_array_append_new(
            each, json_pack("{so so}", "sender", as_sent(json_copy(received)), "receiver", received));
    }
    with(start, "test_start",
         json_pack("{ss si si si}", "protocol", "TCP", "num_streams", streams, "duration", (int)flow->seconds,
                   "reverse", process_has(process, "reverse")));
    add_intervals(report, flow, streams);
    with(report, "end",
         json_pack("{so so so}", "streams", each, "sum_sent", as_sent(measure(0, flow->seconds, flow->rate)),
                   "sum_received", measure(0, flow->seconds, flow->rate)));
    print_report(process, report);
}

/* Only the summary. */
static void print_text(const Process *process)
{
    const Flow *flow = process->flow;
    g_string_append_printf(
        process->out,
        "[ ID] Interval           Transfer     Bitrate\n"
        "[  5]   0.00-%-5.2f  sec  %4.3g GBytes  %4.3g Gbits/sec                  receiver\n",
        flow->seconds, flow->rate * 1e9 / 8 * flow->seconds / (1 << 30), flow->rate);
}

static void finish(Process *process)
{
    const Flow *flow = process->flow;
    bool goes_on = !process->server && !process_has(process, "one-off");
    if (flow->outcome == FLOW_BROKEN || flow->seconds >= flow->order.deadline) {
        if (!goes_on)
            give_up(process, process->server ? "control socket has closed unexpectedly"
                                             : "the client has unexpectedly closed the connection");
        return;
    }
    if (process_has(process, "json"))
        print_json(process, flow->order.ends[flow->order.ends[0] == process->adapter]->host);
    else
        print_text(process);
    if (!goes_on)
        process_end(process, 0, "%s", "");
}

const Program iperf3_program = {"iperf3",       is_installed, start, cannot_listen,
                                cannot_connect, connect_to,   finish};
