/* Nothing runs between two commands: a process is brought up to date whenever somebody looks at it. A server
 * waits for its client in real time. Once they have met, their flow takes the lab's short time, and counts
 * against their deadlines with the length that it was asked to have. */
#include "vm-lab/tools/flows.h"

#include "base/clock.h"
#include "vm-lab/machine/machine.h"
#include "vm-lab/tools/gpu.h"
#include "vm-lab/tools/program.h"

#include <errno.h>

#define LOOK_SECONDS 0.1
#define ROUTABLE_GID 3

static const Program *const programs[] = {&perftest_program, &iperf3_program};

static void drop_flow(Process *process)
{
    if (process->flow)
        flow_break(process->flow);
    g_clear_pointer(&process->flow, flow_release);
}

static void process_free(void *data)
{
    Process *process = data;
    drop_flow(process);
    g_free(process->name);
    g_free(process->server);
    json_decref(process->options);
    g_string_free(process->out, TRUE);
    g_string_free(process->err, TRUE);
    g_free(process);
}

/* Its standard output was still in its buffer. */
static void time_out(Process *process)
{
    g_string_truncate(process->out, 0);
    process_end(process, STATUS_TIMED_OUT, "%s", "");
}

static void update(Process *process)
{
    Flow *flow = process->flow;
    if (flow && (flow->is_over || flow->is_abandoned)) {
        if (flow->outcome == FLOW_HUNG || flow->seconds >= process->seconds)
            time_out(process);
        else
            process->program->finish(process);
        drop_flow(process);
    } else if (!flow && !process->has_ended && clock_now() >= process->deadline) {
        time_out(process);
    }
}

static Process *find_listener(const Host *host, gint64 port)
{
    FOR_EACH (Process, process, host->processes) {
        if (process->port != port)
            continue;
        update(process);
        if (process->is_listening)
            return process;
    }
    return NULL;
}

/* The latest of this name, since they share its files. */
static Process *find_process(const Host *host, const char *name)
{
    Process *found = NULL;
    FOR_EACH (Process, process, host->processes)
        if (same(process->name, name))
            found = process;
    if (found)
        update(found);
    return found;
}

static const Host *find_host(const Process *client)
{
    const Lab *lab = client->host->machine->lab;
    const Host *host = g_hash_table_lookup(lab->fabric->by_address, client->server);
    if (host)
        return host;
    if (same(client->server, "localhost") || same(client->server, "127.0.0.1"))
        return client->host;
    const Machine *named = lab_find(lab, client->server);
    return named && fabric_host(named)->address ? fabric_host(named) : NULL;
}

static void connect_client(Fabric *fabric, Process *client)
{
    const Host *host = find_host(client);
    Process *server = host ? find_listener(host, client->port) : NULL;
    if (!server || server->program != client->program) {
        client->program->cannot_connect(client, host ? ECONNREFUSED : EHOSTUNREACH);
        return;
    }
    double server_seconds = server->deadline - clock_now();
    FlowOrder order = {.ends = {client->adapter, server->adapter},
                       .deadline = MIN(client->seconds, server_seconds)};
    if (!client->program->connect(client, server, &order))
        return;
    server->seconds = server_seconds;
    client->flow = flow_start(fabric, &order);
    server->flow = flow_hold(client->flow);
}

static Process *add_process(Host *host, const char *name, double seconds)
{
    if (!host->processes)
        host->processes = g_ptr_array_new_with_free_func(process_free);
    Process *earlier = find_process(host, name), *process = g_new(Process, 1);
    if (earlier && earlier->has_ended)
        g_ptr_array_remove(host->processes, earlier);
    *process = (Process){.name = g_strdup(name),
                         .host = host,
                         .pid = 2000 + host->processes->len,
                         .seconds = seconds,
                         .deadline = clock_now() + seconds,
                         .options = json_object(),
                         .out = g_string_new(NULL),
                         .err = g_string_new(NULL)};
    g_ptr_array_add(host->processes, process);
    return process;
}

static void start(Fabric *fabric, Process *process, char **argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (same(argv[0], programs[i]->name) && programs[i]->is_installed(process->host))
            process->program = programs[i];
    if (!process->program) {
        process_end(process, 127, "timeout: failed to run command '%s': No such file or directory\n",
                    argv[0]);
        return;
    }
    process->program->start(process, argv);
    if (process->has_ended)
        return;
    if (process->server)
        connect_client(fabric, process);
    else if (find_listener(process->host, process->port))
        process->program->cannot_listen(process);
    else
        process->is_listening = true;
}

/* Each function gives 0 when it is done, or else the time at which to call it again. */

static double launch(Fabric *fabric, Host *host, char **words, G_GNUC_UNUSED Reply *reply)
{
    char *rest;
    double seconds = g_ascii_strtod(words[2], &rest);
    Process *process = add_process(host, words[1], seconds > 0 ? seconds : G_MAXINT); /* 0 is no limit */
    if (rest == words[2] || *rest || !(seconds >= 0))
        process_end(process, 125, "timeout: invalid time interval '%s'\n", words[2]);
    else
        start(fabric, process, words + 3);
    return 0;
}

static double result(G_GNUC_UNUSED Fabric *fabric, Host *host, char **words, Reply *reply)
{
    const Process *process = find_process(host, words[1]);
    if (!process) {
        reply->status = 126;
        return 0;
    }
    if (!process->has_ended)
        return process->flow ? process->flow->ends_at : process->deadline;
    g_string_append(reply->out, process->out->str);
    g_string_append(reply->err, process->err->str);
    reply->status = process->status;
    return 0;
}

/* As in the script, any process that listens on the port will do. */
static double listening(Fabric *fabric, Host *host, char **words, Reply *reply)
{
    if (!find_listener(host, g_ascii_strtoll(words[2], NULL, 10)))
        return result(fabric, host, words, reply);
    g_string_append(reply->out, "listening\n");
    return 0;
}

static double stop_flows(G_GNUC_UNUSED Fabric *fabric, Host *host, G_GNUC_UNUSED char **words, Reply *reply)
{
    g_clear_pointer(&host->processes, g_ptr_array_unref);
    g_string_append(reply->out, "stopped\n");
    return 0;
}

static double describe(G_GNUC_UNUSED Fabric *fabric, Host *host, G_GNUC_UNUSED char **words, Reply *reply)
{
    bool has_perftest = perftest_program.is_installed(host);
    g_string_append_printf(reply->out, "%s%s%s%s", iperf3_program.is_installed(host) ? "iperf3=yes\n" : "",
                           has_perftest ? "perftest=yes\n" : "",
                           has_perftest && perftest_has_cuda(host) ? "cuda=yes\n" : "",
                           host->has_peermem ? "peermem=yes\n" : "");
    FOR_EACH (const Device, adapter, host->adapters) {
        if (host->gpus)
            g_string_append_printf(reply->out, "gpu.%s=%u\n", adapter->name,
                                   adapter_i * host->gpus / host->adapters->len);
        if (adapter->medium == MEDIUM_ROCE)
            g_string_append_printf(reply->out, "gid.%s=%d\n", adapter->name, ROUTABLE_GID);
    }
    return 0;
}

typedef struct {
    const char *name;
    guint arguments; /* at least */
    double (*call)(Fabric *fabric, Host *host, char **words, Reply *reply);
} Function;

static const Function functions[] = {
    {"describe", 0, describe}, {"launch", 3, launch},         {"listening", 2, listening},
    {"result", 1, result},     {"stop_flows", 0, stop_flows},
};

static double call_once(const Machine *machine, const Function *function, char **words, Reply *reply)
{
    g_autoptr(GArray) gpus = simulated_gpus(machine);
    Fabric *fabric = machine->lab->fabric;
    g_autoptr(GMutexLocker) locker = fabric_lock(fabric);
    Host *host = fabric_host(machine);
    host->gpus = gpus->len;
    host->has_peermem = gpus->len && !machine_fault(machine, "no-peermem");
    return host->is_running ? function->call(fabric, host, words, reply) : 0;
}

bool flows_run(Machine *machine, char **words, Reply *reply)
{
    const Function *function = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        if (same(words[0], functions[i].name) && g_strv_length(words) > functions[i].arguments)
            function = &functions[i];
    for (double again; function && (again = call_once(machine, function, words, reply)) > 0;) {
        g_mutex_unlock(&machine->mutex);
        double left = again - clock_now();
        clock_sleep(CLAMP(left, 0.001, LOOK_SECONDS));
        g_mutex_lock(&machine->mutex);
    }
    return function;
}
