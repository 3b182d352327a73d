/* ib_write_bw, in the words of perftest 4.5. The lines about CUDA follow its source and its users' reports.
 */
#include "base/text.h"
#include "vm-lab/tools/gpu.h"
#include "vm-lab/tools/program.h"

#define RULE "---------------------------------------------------------------------------------------\n"
#define STARS "************************************\n"
#define PARSER_FAILED " Parser function exited with Error\n"
#define NO_SOCKET                                                                                            \
    "Unable to open file descriptor for socket connection Unable to init the socket connection\n"
#define PEER_LEFT                                                                                            \
    "ethernet_read_keys: Couldn't read remote address\n Unable to read to socket/rdma_cm\n"                  \
    " Failed to exchange data between server and clients\n"
#define PAYLOAD 0.975
#define MESSAGES_PER_SECOND 6e6 /* that one core can post */
#define ROCE_GIDS 4             /* two link-local ones, then two of IPv4 */
#define STATUS_ACCESS_ERROR 10
#define STATUS_RETRIES_EXCEEDED 12

/* Only a build with CUDA has the first two. */
static const struct option options[] = {
    {"use_cuda", 1, NULL, 0},
    {"use_cuda_dmabuf", 0, NULL, 0},
    {"ib-dev", 1, NULL, 'd'},
    {"ib-port", 1, NULL, 'i'},
    {"port", 1, NULL, 'p'},
    {"size", 1, NULL, 's'},
    {"qp", 1, NULL, 'q'},
    {"duration", 1, NULL, 'D'},
    {"iters", 1, NULL, 'n'},
    {"bidirectional", 0, NULL, 'b'},
    {"gid-index", 1, NULL, 'x'},
    {"tx-depth", 1, NULL, 't'},
    {"mtu", 1, NULL, 'm'},
    {"qp-timeout", 1, NULL, 'u'},
    {"margin", 1, NULL, 'f'},
    {"sl", 1, NULL, 'S'},
    {"CPU-freq", 0, NULL, 'F'},
    {"noPeak", 0, NULL, 'N'},
    {"report_gbits", 0, NULL, 0},
    {"tclass", 1, NULL, 0},
    {0},
};

static const struct {
    const char *option;
    gint64 least, most;
    const char *complaint;
} limits[] = {
    {"size", 1, G_MAXINT, " Message Size should be between 1 and 2147483647"},
    {"qp", 1, 16384, " num of Qps should be between 1 and 16384"},
    {"duration", 1, G_MAXINT, " Duration period must be positive"},
    {"iters", 5, 100000000, " Iteration num should be between 5 and 100000000"},
    {"ib-port", 1, 255, "IB Port can't be less than 1"},
};

static bool is_installed(const Host *host)
{
    const char *build = json_text(host->machine->platform, "perftest");
    return build ? !same(build, "none") : host->adapters->len > 0;
}

bool perftest_has_cuda(const Host *host)
{
    const char *build = json_text(host->machine->platform, "perftest");
    return build ? same(build, "cuda") : host->gpus > 0;
}

static gint64 message_size(const Process *process)
{
    return process_number(process, "size", 65536);
}

static gint64 queue_pairs(const Process *process)
{
    return process_number(process, "qp", 1);
}

/* -1 for none, as on InfiniBand unless one is asked for. */
static gint64 gid_index(const Process *process)
{
    return process_number(process, "gid-index", process->adapter->medium == MEDIUM_ROCE ? ROCE_GIDS - 1 : -1);
}

static void open_adapter(Process *process)
{
    const Host *host = process->host;
    const char *name = json_text(process->options, "ib-dev"),
               *lost = " Unable to find the Infiniband/RoCE device";
    gint64 port = process_number(process, "ib-port", 1);
    if (host->adapters->len == 0)
        process_end(process, 1, " Did not detect devices \n If device exists, check if driver is up\n%s\n",
                    lost);
    else if (!(process->adapter = name ? host_find_adapter(host, name) : host->adapters->pdata[0]))
        process_end(process, 1, "IB device %s not found\n%s\n", name, lost);
    else if (port != 1)
        process_end(process, 1,
                    " Unable to query port %d attributes\n Couldn't set the link layer\n"
                    " Couldn't get context for the device\n",
                    (int)port);
    else if (!adapter_is_up(process->adapter))
        process_end(process, 1,
                    " Port number 1 state is Down\n Couldn't set the link layer\n"
                    " Couldn't get context for the device\n");
}

static void start(Process *process, char **argv)
{
    const char *server;
    if (!process_read_options(process, argv, options + (perftest_has_cuda(process->host) ? 0 : 2), &server)) {
        g_string_append(process->out,
                        "Usage:\n  ib_write_bw            start a server and wait for connection\n"
                        "  ib_write_bw <host>     connect to server at <host>\n\n");
        process_end(process, 1,
                    " Invalid Command or flag.\n Please check command line and run again.\n\n" PARSER_FAILED);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        gint64 number = process_number(process, limits[i].option, limits[i].least);
        if (number < limits[i].least || number > limits[i].most) {
            process_end(process, 1, "%s\n" PARSER_FAILED, limits[i].complaint);
            return;
        }
    }
    process->server = g_strdup(server);
    process->port = (int)process_number(process, "port", 18515);
    open_adapter(process);
    if (!process->has_ended && !server)
        g_string_append(process->out, "\n" STARS "* Waiting for client to connect... *\n" STARS);
}

static void cannot_listen(Process *server)
{
    process_end(server, 1, "Couldn't listen to port %d\n" NO_SOCKET, server->port);
}

static void cannot_connect(Process *client, G_GNUC_UNUSED int reason)
{
    process_end(client, 1, "Couldn't connect to %s:%d\n" NO_SOCKET, client->server, client->port);
}

/* It does this only once its peer has connected. */
static void take_gpu_memory(Process *process)
{
    const Host *host = process->host;
    gint64 gpu = process_number(process, "use_cuda", 0);
    bool wants_dmabuf = process_has(process, "use_cuda_dmabuf");
    g_string_append(process->out, "initializing CUDA\n");
    if (gpu < 0 || gpu >= host->gpus) {
        process_end(process, 1, "No such device ID (%d) exists in system\n Couldn't create IB resources\n",
                    (int)gpu);
        return;
    }
    g_string_append(process->out, "Listing all CUDA devices in system:\n");
    for (guint i = 0; i < host->gpus; i++)
        g_string_append_printf(process->out, "CUDA device %u: PCIe address is %02X:00\n", i, card_bus(i));
    g_string_append_printf(process->out,
                           "\nPicking device No. %d\ncreating CUDA Ctx\nmaking it the current CUDA Ctx\n",
                           (int)gpu);
    if (wants_dmabuf && !text_matches(json_text(host->machine->platform, "dmabuf"), "^(true|yes|on)$")) {
        process_end(process, 1, "DMA-BUF is not supported on this GPU\n Couldn't create IB resources\n");
        return;
    }
    g_string_append_printf(process->out,
                           "cuMemAlloc() of a %" G_GINT64_FORMAT " bytes GPU buffer\n"
                           "allocated GPU buffer address at 00007f4000000000 pointer=0x7f4000000000\n",
                           2 * message_size(process) * queue_pairs(process));
    if (!wants_dmabuf && !host->has_peermem)
        process_end(process, 1,
                    "Couldn't allocate MR\nfailed to create mr\nFailed to create MR\n Couldn't create IB "
                    "resources\n");
}

static void print_settings(const Process *process)
{
    GString *out = process->out;
    bool both_ways = process_has(process, "bidirectional");
    g_string_append_printf(out,
                           RULE "                    RDMA_Write %sBW Test\n"
                                " Dual-port       : OFF\t\tDevice         : %s\n"
                                " Number of qps   : %d\t\tTransport type : IB\n"
                                " Connection type : RC\t\tUsing SRQ      : OFF\n"
                                " PCIe relax order: ON\n ibv_wr* API     : ON\n",
                           both_ways ? "Bidirectional " : "", process->adapter->name,
                           (int)queue_pairs(process));
    if (process->server || both_ways)
        g_string_append_printf(out, " TX depth        : %d\n", (int)process_number(process, "tx-depth", 128));
    g_string_append_printf(out, " CQ Moderation   : 1\n Mtu             : %d[B]\n Link type       : %s\n",
                           (int)process_number(process, "mtu", 4096),
                           process->adapter->medium == MEDIUM_ROCE ? "Ethernet" : "IB");
    if (gid_index(process) >= 0)
        g_string_append_printf(out, " GID index       : %d\n", (int)gid_index(process));
    g_string_append(out, " Max inline data : 0[B]\n rdma_cm QPs\t : OFF\n Data ex. method : Ethernet\n" RULE);
}

/* A line for each queue pair. */
static void print_addresses(GString *out, const char *side, const Process *of)
{
    const Device *adapter = of->adapter;
    bool is_roce = adapter->medium == MEDIUM_ROCE;
    for (guint i = 0; i < queue_pairs(of); i++) {
        g_string_append_printf(
            out, " %s address: LID %#04x QPN %#06x PSN %#06x RKey %#08x VAddr %#016" G_GINT64_MODIFIER "x\n",
            side, is_roce ? 0 : adapter->lid, 0x100 + i,
            ((adapter->number + 1) * 2654435761U + i * 40503U) >> 8, 0x1000 + of->pid,
            (guint64)(0x7f4000000000 + i * message_size(of)));
        if (gid_index(of) >= 0)
            g_string_append_printf(out, " GID: %s:%02u:%02u:%02u\n",
                                   gid_index(of) >= 2 ? "00:00:00:00:00:00:00:00:00:00:255:255:10"
                                                      : "254:128:00:00:00:00:00:00:02:00:94:00:00",
                                   (guint)(adapter->guid & 0xff), of->host->machine->index >> 8,
                                   of->host->machine->index & 0xff);
    }
}

static void print_heading(const Process *process, const Process *peer)
{
    const char *unit = process_has(process, "report_gbits") ? "Gb/sec" : "MB/sec";
    print_addresses(process->out, "local", process);
    print_addresses(process->out, "remote", peer);
    g_string_append_printf(process->out,
                           RULE " #bytes     #iterations    BW peak[%s]    BW average[%s]   MsgRate[Mpps]\n",
                           unit, unit);
}

static void fail_completion(Process *process, int status)
{
    if (!process->server && !process_has(process, "bidirectional")) {
        process_end(process, 1, PEER_LEFT);
        return;
    }
    process_end(process, 1,
                " Completion with error at client\n Failed status %d: wr_id 0 syndrom 0x%x\nscnt=%d, ccnt=0\n"
                " Failed to complete run_iter_bw function successfully\n",
                status, status == STATUS_RETRIES_EXCEEDED ? 0x81 : 0,
                (int)process_number(process, "tx-depth", 128));
}

static void prepare(Process *process, const Process *peer)
{
    if (process_has(process, "use_cuda"))
        take_gpu_memory(process);
    if (process->has_ended)
        return;
    print_settings(process);
    if (gid_index(process) >= (process->adapter->medium == MEDIUM_ROCE ? ROCE_GIDS : 1))
        process_end(process, 1,
                    "Failed to modify QP 256 to RTR\n Unable to Connect the HCA's through the link\n");
    else if (gid_index(peer) < ROCE_GIDS && (gid_index(process) >= 2) != (gid_index(peer) >= 2))
        process_end(process, 1,
                    "\n Found Incompatibility issue with GID types.\n"
                    " Please Try to use a different IP version.\n\n");
}

static bool connect_to(Process *client, Process *server, FlowOrder *order)
{
    Process *ends[] = {client, server};
    server->is_listening = false;
    for (int i = 0; i < 2; i++)
        prepare(ends[i], ends[!i]);
    order->both_ways = process_has(client, "bidirectional");
    bool agree = !client->has_ended && !server->has_ended && queue_pairs(client) == queue_pairs(server) &&
                 order->both_ways == process_has(server, "bidirectional");
    for (int i = 0; i < 2; i++) {
        order->from_gpu[i] = process_has(ends[i], "use_cuda");
        if (agree)
            print_heading(ends[i], ends[!i]);
        if (agree && message_size(client) != message_size(server))
            fail_completion(ends[i], STATUS_ACCESS_ERROR);
        if (!agree && !ends[i]->has_ended)
            process_end(ends[i], 1, PEER_LEFT);
    }
    double size = (double)message_size(client);
    order->payload = PAYLOAD;
    order->most = size * 8 * MESSAGES_PER_SECOND / 1e9;
    order->seconds = (double)process_number(client, "duration", 0);
    order->bytes = size * (double)process_number(client, "iters", 5000) * (double)queue_pairs(client);
    return !client->has_ended;
}

/* A timed run leaves out a quarter of its time at each end, and measures no peak. */
static void finish(Process *process)
{
    const Flow *flow = process->flow;
    if (flow->outcome == FLOW_BROKEN || flow->seconds >= flow->order.deadline) {
        fail_completion(process, STATUS_RETRIES_EXCEEDED);
        return;
    }
    bool is_timed = flow->order.seconds > 0;
    double size = (double)message_size(process), bytes_per_second = flow->rate * 1e9 / 8,
           average = process_has(process, "report_gbits") ? flow->rate : bytes_per_second / (1 << 20),
           peak = is_timed ? 0 : average * 1.001, messages = bytes_per_second / size / 1e6,
           bytes = is_timed ? bytes_per_second * flow->seconds / 2 / (1 + flow->order.both_ways)
                            : flow->order.bytes;
    if (average < 1)
        g_string_append_printf(process->out,
                               " %-7.0f    %.0f           %-7.6f            %-7.6f            %-7.6f\n", size,
                               bytes / size, peak, average, messages);
    else
        g_string_append_printf(process->out,
                               " %-7.0f    %-10.0f       %-7.2f            %-7.2f\t\t   %-7.6f\n", size,
                               bytes / size, peak, average, messages);
    g_string_append(process->out, RULE);
    if (process_has(process, "use_cuda"))
        g_string_append(process->out,
                        "deallocating GPU buffer 00007f4000000000\ndestroying current CUDA Ctx\n");
    process_end(process, 0, "%s", "");
}

const Program perftest_program = {"ib_write_bw",  is_installed, start, cannot_listen,
                                  cannot_connect, connect_to,   finish};
