#include "vm-lab/tools/diags.h"

#include "base/clock.h"
#include "vm-lab/fabric/adapters.h"
#include "vm-lab/fabric/fabric.h"

#define HEX "%" G_GINT64_MODIFIER "x"
#define WIDE_HEX "%016" G_GINT64_MODIFIER "x"
#define DECIMAL "%" G_GUINT64_FORMAT
#define LEAST_SWITCH_PORTS 64

/* What can be reached from one adapter. */
typedef struct {
    const Fabric *fabric;
    const Device *start;
    GPtrArray *devices; /* the switches, and then the adapters */
} View;

static GPtrArray *discover(const Fabric *fabric, const Device *start)
{
    GPtrArray *switches = g_ptr_array_new(), *adapters = g_ptr_array_new();
    g_autofree bool *seen = g_new0(bool, fabric->switches->len);
    Device *first = device_port(start, 1)->peer->device;
    g_ptr_array_add(switches, first);
    seen[first->number] = true;
    FOR_EACH (const Device, device, switches)
        FOR_EACH (End, end, device->ports) {
            if (!end || !end->link->is_up)
                continue;
            Device *next = end->peer->device;
            end->link->management_packets++;
            if (next->host && next->medium == MEDIUM_INFINIBAND) {
                g_ptr_array_add(adapters, next);
            } else if (!next->host && !seen[next->number]) {
                seen[next->number] = true;
                g_ptr_array_add(switches, next);
            }
        }
    g_ptr_array_extend_and_steal(switches, adapters);
    return switches;
}

static int port_count(const Device *device)
{
    return device->host ? 1 : MAX((int)device->ports->len, LEAST_SWITCH_PORTS);
}

static void add_description(GString *out, const View *view, const Device *device)
{
    if (view->fabric->has_factory_names)
        g_string_append(out, device->host ? "\"MT4129 ConnectX7   Mellanox Technologies\""
                                          : "\"Quantum-2 Mellanox Technologies\"");
    else if (device->host)
        g_string_append_printf(out, "\"%s %s\"", device->host->machine->name, device->name);
    else
        g_string_append_printf(out, "\"MF0;%s:MQM9700/U1\"", device->name);
}

static void add_cable(GString *out, const View *view, const End *end)
{
    const Device *near = end->device, *far = end->peer->device;
    if (near->host)
        g_string_append_printf(out, "[1](" HEX ") \t\"S-" WIDE_HEX "\"[%d]\t\t# lid %d lmc 0 ", near->guid,
                               far->guid, end->peer->port, near->lid);
    else if (far->host)
        g_string_append_printf(out, "[%d]\t\"H-" WIDE_HEX "\"[1](" HEX ") \t\t# ", end->port, far->guid,
                               far->guid);
    else
        g_string_append_printf(out, "[%d]\t\"S-" WIDE_HEX "\"[%d]\t\t# ", end->port, far->guid,
                               end->peer->port);
    add_description(out, view, far);
    g_string_append_printf(out, " lid %d %dx%s\n", far->lid, link_is_narrow(end->link) ? 2 : 4,
                           adapter_generation(end->link->rate));
}

static void add_node(GString *out, const View *view, const Device *device)
{
    guint64 guid = device->guid;
    g_string_append_printf(out, "\nvendid=0x2c9\ndevid=0x%s\nsysimgguid=0x" HEX "\n",
                           device->host ? "1021" : "d2f2", guid);
    if (device->host)
        g_string_append_printf(out, "caguid=0x" HEX "\nCa\t1 \"H-" WIDE_HEX "\"\t\t# ", guid, guid);
    else
        g_string_append_printf(out, "switchguid=0x" HEX "(" HEX ")\nSwitch\t%d \"S-" WIDE_HEX "\"\t\t# ",
                               guid, guid, port_count(device), guid);
    add_description(out, view, device);
    if (!device->host)
        g_string_append_printf(out, " base port 0 lid %d lmc 0", device->lid);
    g_string_append_c(out, '\n');
    FOR_EACH (const End, end, device->ports)
        if (end && end->link->is_up && end->peer->device->medium == MEDIUM_INFINIBAND)
            add_cable(out, view, end);
}

static void ibnetdiscover(const View *view, G_GNUC_UNUSED char **argv, Reply *reply)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%a %b %_d %T %Y");
    g_string_append_printf(reply->out,
                           "#\n# Topology file: generated on %s\n#\n# Initiated from node " WIDE_HEX
                           " port " WIDE_HEX "\n",
                           date, view->start->guid, view->start->guid);
    FOR_EACH (const Device, device, view->devices)
        add_node(reply->out, view, device);
}

/* The subnet manager runs on the first switch of the lab file that can be reached. */
static void sminfo(const View *view, G_GNUC_UNUSED char **argv, Reply *reply)
{
    const Device *manager = view->devices->pdata[0];
    FOR_EACH (const Device, device, view->devices)
        if (!device->host && device->number < manager->number)
            manager = device;
    g_string_append_printf(reply->out,
                           "sminfo: sm lid %d sm guid 0x" HEX
                           ", activity count %.0f priority 0 state 3 SMINFO_MASTER\n",
                           manager->lid, manager->guid, clock_now());
}

/* Data is counted in words of four bytes, and repeated in bytes. */
static void add_amount(GString *out, const char *name, guint64 count, bool is_data)
{
    static const char *const prefixes[] = {"", "K", "M", "G", "T", "P", "E"};
    double amount = (double)count;
    size_t power = 0;
    for (; amount >= 1024; power++)
        amount /= 1024;
    if (is_data && (amount *= 4) > 1024) {
        amount /= 1024;
        power++;
    }
    g_string_append_printf(out, " [%s == " DECIMAL " (%5.3f%s%s)]", name, count, (float)amount,
                           prefixes[power], is_data ? "B" : "");
}

static void add_data_counters(GString *out, const View *view, const Device *device)
{
    g_string_append_printf(out, "Data Counters for 0x" HEX " ", device->guid);
    add_description(out, view, device);
    for (int port = 1; port <= port_count(device); port++) {
        Counters counters = device_counters(device, port);
        g_string_append_printf(out, "\n   GUID 0x" HEX " port %d:", device->guid, port);
        add_amount(out, "PortXmitData", counters.xmit_data, true);
        add_amount(out, "PortRcvData", counters.rcv_data, true);
        add_amount(out, "PortXmitPkts", counters.xmit_packets, false);
        add_amount(out, "PortRcvPkts", counters.rcv_packets, false);
        add_amount(out, "PortUnicastXmitPkts", counters.xmit_packets, false);
        add_amount(out, "PortUnicastRcvPkts", counters.rcv_packets, false);
        g_string_append(out, " [PortMulticastXmitPkts == 0 (0.000)] [PortMulticastRcvPkts == 0 (0.000)]");
    }
    g_string_append_c(out, '\n');
}

static bool has_errors(const Counters *counters)
{
    return counters->symbol_errors || counters->link_downed || counters->rcv_errors;
}

/* Port 0 stands for the sums of all. */
static void add_error_row(GString *out, const Device *device, int port, const Counters *counters)
{
    g_string_append_printf(out, "   GUID 0x" HEX " port ", device->guid);
    if (port)
        g_string_append_printf(out, "%d:", port);
    else
        g_string_append(out, "ALL:");
    if (counters->symbol_errors)
        g_string_append_printf(out, " [SymbolErrorCounter == " DECIMAL "]",
                               MIN(counters->symbol_errors, MOST_ERRORS));
    if (counters->link_downed)
        g_string_append_printf(out, " [LinkDownedCounter == " DECIMAL "]",
                               MIN(counters->link_downed, MOST_DROPS));
    if (counters->rcv_errors)
        g_string_append_printf(out, " [PortRcvErrors == " DECIMAL "]",
                               MIN(counters->rcv_errors, MOST_ERRORS));
    g_string_append_c(out, '\n');
}

/* Gives the number of its ports that have errors. */
static int add_error_counters(GString *out, const View *view, const Device *device)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    Counters sums = {0};
    int bad = 0;
    for (int port = 1; port <= port_count(device); port++) {
        Counters counters = device_counters(device, port);
        if (!has_errors(&counters))
            continue;
        bad++;
        sums.symbol_errors += counters.symbol_errors;
        sums.link_downed += counters.link_downed;
        sums.rcv_errors += counters.rcv_errors;
        add_error_row(rows, device, port, &counters);
    }
    if (!bad)
        return 0;
    g_string_append(out, "Errors for ");
    if (!device->host)
        g_string_append_printf(out, "0x" HEX " ", device->guid);
    add_description(out, view, device);
    g_string_append_c(out, '\n');
    if (!device->host)
        add_error_row(out, device, 0, &sums);
    g_string_append(out, rows->str);
    return bad;
}

static void ibqueryerrors(const View *view, char **argv, Reply *reply)
{
    bool data_only = g_strv_contains((const char *const *)argv, "--counters");
    int ports = 0, bad_nodes = 0, bad_ports = 0;
    FOR_EACH (const Device, device, view->devices) {
        int bad = 0;
        if (data_only)
            add_data_counters(reply->out, view, device);
        else
            bad = add_error_counters(reply->out, view, device);
        ports += port_count(device);
        bad_nodes += bad > 0;
        bad_ports += bad;
    }
    g_string_append_printf(reply->out,
                           "\n## Summary: %u nodes checked, %d bad nodes found\n"
                           "##          %d ports checked, %d ports have errors beyond threshold\n"
                           "## Thresholds: \n## Suppressed:\n",
                           view->devices->len, bad_nodes, ports, bad_ports);
    reply->status = bad_ports > 0;
}

typedef struct {
    const char *name;
    void (*run)(const View *view, char **argv, Reply *reply);
    const char *const *options;
} Tool;

static const Tool tools[] = {
    {"ibnetdiscover", ibnetdiscover, (const char *const[]){NULL}},
    {"sminfo", sminfo, (const char *const[]){NULL}},
    {"ibqueryerrors", ibqueryerrors, WORDS("--skip-sl", "--counters")},
};

static void run_tool(const Fabric *fabric, const Host *host, const Tool *tool, char **argv, Reply *reply)
{
    for (char **option = argv + 1; *option; option++)
        if (!g_strv_contains(tool->options, *option)) {
            g_string_append_printf(reply->err, "%s: the lab does not simulate '%s'\n", tool->name, *option);
            reply->status = 2;
            return;
        }
    FOR_EACH (const Device, adapter, host->adapters)
        if (adapter->medium == MEDIUM_INFINIBAND && adapter_is_up(adapter)) {
            g_autoptr(GPtrArray) devices = discover(fabric, adapter);
            tool->run(&(View){fabric, adapter, devices}, argv, reply);
            return;
        }
    g_string_append_printf(reply->err,
                           "ibwarn: [2000] mad_rpc_open_port: can't open UMAD port ((null):0)\n"
                           "%s: iberror: failed: Failed to open port\n",
                           tool->name);
    reply->status = 255;
}

bool diags_run(const Machine *machine, char **words, Reply *reply)
{
    const Host *host = fabric_host(machine);
    if (!same(words[0], "diagnose") || !words[1] || host->adapters->len == 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(tools); i++)
        if (same(words[2], tools[i].name)) {
            g_autoptr(GMutexLocker) locker = fabric_lock(machine->lab->fabric);
            run_tool(machine->lab->fabric, host, &tools[i], words + 2, reply);
            return true;
        }
    return false;
}
