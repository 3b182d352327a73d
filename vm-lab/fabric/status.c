#include "vm-lab/fabric/status.h"

#include "vm-lab/fabric/link_faults.h"

#include <math.h>

static json_t *describe_ends(const FabricLink *link)
{
    json_t *json = json_object();
    json_give(json, "a", end_name(&link->ends[0]));
    json_give(json, "z", end_name(&link->ends[1]));
    return json;
}

static void add_faults(json_t *list, const FabricLink *link)
{
    for (guint i = 0; link->faults && i < link->faults->len; i++) {
        const LinkFault *fault = &g_array_index(link->faults, LinkFault, i);
        json_t *json = describe_ends(link);
        json_object_update_new(json, json_pack("{ss so? sf}", "fault", link_faults[fault->kind].name, "share",
                                               fault->share < 0 ? NULL : json_real(fault->share), "chance",
                                               fault->chance));
        json_array_append_new(list, json);
    }
}

static json_t *describe_link(const FabricLink *link)
{
    const End *a = &link->ends[0], *z = &link->ends[1];
    json_t *json = describe_ends(link);
    json_object_update_new(json, json_pack("{sb sf sI sI sI sI}", "up", link->is_up, "rate",
                                           link_is_narrow(link) ? link->rate / 2 : link->rate, "a_to_z",
                                           (json_int_t)a->sent, "z_to_a", (json_int_t)z->sent, "errors",
                                           (json_int_t)(ceil(a->errors) + ceil(z->errors)), "drops",
                                           (json_int_t)ceil(z->drops)));
    return json;
}

json_t *fabric_describe(const Lab *lab, bool with_links)
{
    Fabric *fabric = lab->fabric;
    g_autoptr(GMutexLocker) locker = fabric_lock(fabric);
    json_t *faults = json_array(), *links = NULL, *ethernet = NULL;
    if (with_links) {
        links = json_array();
        ethernet = json_array();
    }
    FOR_EACH (const FabricLink, link, fabric->links) {
        add_faults(faults, link);
        if (with_links)
            json_array_append_new(link->ends[0].device->medium == MEDIUM_ETHERNET ? ethernet : links,
                                  describe_link(link));
    }
    return json_pack("{ss si so so* so*}", "routing", fabric->is_adaptive ? "adaptive" : "static",
                     "running_flows", (int)fabric->flows.length, "faults", faults, "links", links, "ethernet",
                     ethernet);
}

json_t *fabric_describe_faults(const Machine *machine)
{
    g_autoptr(GMutexLocker) locker = fabric_lock(machine->lab->fabric);
    const Host *host = fabric_host(machine);
    json_t *faults = json_array();
    FOR_EACH (const Device, adapter, host->adapters)
        if (device_port(adapter, 1))
            add_faults(faults, device_port(adapter, 1)->link);
    add_faults(faults, device_port(host->ethernet, 1)->link);
    return faults;
}
