#include "vm-lab/fabric/fabric.h"

#include "base/clock.h"
#include "vm-lab/fabric/adapters.h"
#include "vm-lab/fabric/routes.h"
#include "vm-lab/fabric/traffic.h"
#include "vm-lab/machine/machine.h"

#include <math.h>

#define SWITCH_GUIDS G_GUINT64_CONSTANT(0x02005e0100000000)
#define PACKET_BYTES 4096
#define MANAGEMENT_PACKET_BYTES 288
#define SYMBOL_ERRORS_PER_BAD_PACKET 4

static void device_free(void *data)
{
    Device *device = data;
    g_ptr_array_unref(device->ports);
    g_free(device->name);
    g_free(device);
}

static void link_free(void *data)
{
    FabricLink *link = data;
    g_clear_pointer(&link->faults, g_array_unref);
    g_free(link);
}

static void host_free(void *data)
{
    Host *host = data;
    g_clear_pointer(&host->processes, g_ptr_array_unref);
    g_ptr_array_unref(host->adapters);
    g_free(host->address);
    g_free(host);
}

static Device *add_device(Fabric *fabric, GPtrArray *list, const char *name)
{
    Device *device = g_new(Device, 1);
    *device = (Device){.name = g_strdup(name),
                       .number = list->len,
                       .lid = (int)(fabric->switches->len + fabric->adapters->len + 1),
                       .ports = g_ptr_array_new()};
    g_ptr_array_add(list, device);
    return device;
}

static void add_host(Fabric *fabric, const Machine *machine)
{
    Host *host = g_new(Host, 1);
    *host = (Host){.machine = machine, .adapters = g_ptr_array_new()};
    g_ptr_array_add(fabric->hosts, host);
    for (guint i = 0, count = machine->is_vm ? 0 : adapter_count(machine); i < count; i++) {
        g_autofree char *name = adapter_name(machine, i);
        Device *adapter = add_device(fabric, fabric->adapters, name);
        adapter->host = host;
        adapter->guid = adapter_guid(machine, i);
        adapter->medium = adapter_is_roce(machine) ? MEDIUM_ROCE : MEDIUM_INFINIBAND;
        g_ptr_array_add(host->adapters, adapter);
    }
    host->ethernet = add_device(fabric, fabric->adapters, ETHERNET_DEVICE);
    host->ethernet->host = host;
    host->ethernet->medium = MEDIUM_ETHERNET;
}

Fabric *fabric_new(const Lab *lab)
{
    Fabric *fabric = g_new(Fabric, 1);
    *fabric = (Fabric){.seed = 1,
                       .flow_seconds = lab->timing.flow,
                       .hosts = g_ptr_array_new_with_free_func(host_free),
                       .switches = g_ptr_array_new_with_free_func(device_free),
                       .adapters = g_ptr_array_new_with_free_func(device_free),
                       .links = g_ptr_array_new_with_free_func(link_free),
                       .by_address = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .meetings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_mutex_init(&fabric->mutex);
    FOR_EACH (const Machine, machine, lab->machines)
        add_host(fabric, machine);
    return fabric;
}

void fabric_free(Fabric *fabric)
{
    if (!fabric)
        return;
    g_ptr_array_unref(fabric->hosts);
    g_queue_clear_full(&fabric->flows, (GDestroyNotify)flow_release);
    routes_forget(fabric);
    g_ptr_array_unref(fabric->switches);
    g_ptr_array_unref(fabric->adapters);
    g_ptr_array_unref(fabric->links);
    g_hash_table_unref(fabric->by_address);
    g_hash_table_unref(fabric->meetings);
    g_mutex_clear(&fabric->mutex);
    g_free(fabric);
}

Device *fabric_add_switch(Fabric *fabric, const char *name)
{
    Device *device = add_device(fabric, fabric->switches, name);
    device->guid = SWITCH_GUIDS | (guint64)fabric->switches->len << 8;
    return device;
}

static void plug(FabricLink *link, int side, Device *device, int port)
{
    link->ends[side] = (End){.device = device, .port = port, .link = link, .peer = &link->ends[!side]};
    if ((int)device->ports->len < port)
        g_ptr_array_set_size(device->ports, port);
    device->ports->pdata[port - 1] = &link->ends[side];
}

FabricLink *fabric_add_link(Fabric *fabric, Device *a, int a_port, Device *z, int z_port, double rate)
{
    FabricLink *link = g_new(FabricLink, 1);
    *link = (FabricLink){.number = fabric->links->len, .rate = rate, .is_up = !a->host && !z->host};
    int a_side = z->host != NULL;
    plug(link, a_side, a, a_port);
    plug(link, !a_side, z, z_port);
    g_ptr_array_add(fabric->links, link);
    return link;
}

void fabric_add_ideal_switch(Fabric *fabric, Medium medium)
{
    static const char *const names[MEDIA] = {"ideal", "ideal-roce", "ideal-ethernet"};
    Device *ideal = NULL;
    FOR_EACH (Device, adapter, fabric->adapters) {
        if (adapter->medium != medium || device_port(adapter, 1))
            continue;
        const Machine *machine = adapter->host->machine;
        if (!ideal)
            ideal = fabric_add_switch(fabric, names[medium]);
        fabric_add_link(fabric, adapter, 1, ideal, (int)ideal->ports->len + 1,
                        medium == MEDIUM_ETHERNET ? adapter_ethernet_speed(machine) / 1000.0
                                                  : adapter_rate(machine));
    }
}

GMutexLocker *fabric_lock(Fabric *fabric)
{
    GMutexLocker *locker = g_mutex_locker_new(&fabric->mutex);
    traffic_keep_time(fabric);
    return locker;
}

Host *fabric_host(const Machine *machine)
{
    return machine->lab->fabric->hosts->pdata[machine->index - 1];
}

/* An adapter that stops counts no drop, while its switch does. */
static void update_link(FabricLink *link)
{
    const Device *first = link->ends[0].device;
    bool was_up = link->is_up;
    link->is_up = !link->is_pulled && !first->is_down && (!first->host || first->host->is_running);
    if (was_up && !link->is_up) {
        link->ends[0].drops += link->is_pulled;
        link->ends[1].drops++;
    }
}

static void update_adapter(const Device *adapter)
{
    const End *end = device_port(adapter, 1);
    if (end)
        update_link(end->link);
}

void fabric_notice_faults(const Machine *machine)
{
    g_autoptr(GMutexLocker) locker = fabric_lock(machine->lab->fabric);
    const Host *host = fabric_host(machine);
    FOR_EACH (Device, adapter, host->adapters) {
        bool last = adapter_i + 1 == host->adapters->len;
        adapter->is_down = last && machine_fault(machine, "ib-down");
        adapter->is_narrow = last && machine_fault(machine, "ib-slow");
        adapter->is_erring = last && machine_fault(machine, "ib-errors");
        adapter->is_busy = machine_fault(machine, "ib-busy");
        update_adapter(adapter);
    }
}

void fabric_notice_system(const Machine *machine, bool running, bool reachable)
{
    Fabric *fabric = machine->lab->fabric;
    g_autoptr(GMutexLocker) locker = fabric_lock(fabric);
    Host *host = fabric_host(machine);
    if (host->address && g_hash_table_lookup(fabric->by_address, host->address) == host)
        g_hash_table_remove(fabric->by_address, host->address);
    set_text(&host->address, running && reachable ? machine->system->address : NULL);
    if (host->address) {
        g_hash_table_insert(fabric->by_address, g_strdup(host->address), host);
        host->mtu = machine->system->wiring.mtu ? machine->system->wiring.mtu : 1500;
    }
    host->is_running = running;
    if (!running)
        g_clear_pointer(&host->processes, g_ptr_array_unref);
    FOR_EACH (const Device, adapter, host->adapters)
        update_adapter(adapter);
    update_adapter(host->ethernet);
}

Device *host_find_adapter(const Host *host, const char *name)
{
    FOR_EACH (Device, adapter, host->adapters)
        if (same(adapter->name, name))
            return adapter;
    return NULL;
}

End *device_port(const Device *device, int port)
{
    return port >= 1 && port <= (int)device->ports->len ? device->ports->pdata[port - 1] : NULL;
}

bool adapter_is_up(const Device *adapter)
{
    const End *end = device_port(adapter, 1);
    return end && end->link->is_up;
}

char *end_name(const End *end)
{
    const Device *device = end->device;
    return device->host ? g_strconcat(device->host->machine->name, ":", device->name, NULL)
                        : g_strdup_printf("%s:%d", device->name, end->port);
}

void link_pull(Fabric *fabric, FabricLink *link, bool pulled)
{
    link->is_pulled = pulled;
    update_link(link);
    if (!link->ends[0].device->host)
        routes_forget(fabric);
}

bool link_is_narrow(const FabricLink *link)
{
    return link->ends[0].device->is_narrow;
}

static double bytes_sent(const End *end)
{
    return end->sent + (end->device->is_busy ? 400e9 / 8 * clock_now() : 0);
}

Counters device_counters(const Device *device, int port)
{
    const End *end = device_port(device, port);
    /* A healthy adapter has had one drop, when its host started. */
    Counters counters = {.link_downed = device->host != NULL};
    if (!end)
        return counters;
    guint64 management = end->link->management_packets, sent = (guint64)bytes_sent(end),
            received = (guint64)bytes_sent(end->peer);
    counters.xmit_data = (sent + management * MANAGEMENT_PACKET_BYTES) / 4;
    counters.rcv_data = (received + management * MANAGEMENT_PACKET_BYTES) / 4;
    counters.xmit_packets = sent / PACKET_BYTES + management;
    counters.rcv_packets = received / PACKET_BYTES + management;
    counters.symbol_errors = (guint64)MIN(ceil(end->errors), MOST_ERRORS);
    counters.rcv_errors = (guint64)MIN(end->errors / SYMBOL_ERRORS_PER_BAD_PACKET, MOST_ERRORS);
    counters.link_downed = (guint64)MIN((double)counters.link_downed + ceil(end->drops), MOST_DROPS);
    if (device->is_erring)
        counters.symbol_errors += (guint64)(10000 * clock_now());
    return counters;
}
