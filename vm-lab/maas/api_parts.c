/* A machine's storage, ports and script results. */
#include "vm-lab/maas/call.h"
#include "vm-lab/maas/render.h"

static int number(const char *text)
{
    return text ? (int)g_ascii_strtoll(text, NULL, 10) : 0;
}

/* Without set_boot_disk first, /boot/efi stays on the old boot disk. */
void machine_set_layout(Call *call)
{
    MaasNode *node = call->node;
    const char *device = call_field(call, "root_device");
    const Block *root = device ? node_find_block(node, number(device)) : node_boot_block(node);
    if (node->status != NODE_READY) {
        call_say(call, 409, "Cannot change the storage layout on a machine that is not Ready.");
    } else if (!same(call_field(call, "storage_layout"), "flat")) {
        call_reject(call, "storage_layout", "That is not a valid storage_layout.");
    } else if (!root) {
        call_reject(call, "root_device", "That is not a valid root_device.");
    } else {
        node->root_disk = root->id;
        node->layout_boot_disk = node_boot_block(node)->id;
        call_show_node(call);
    }
}

static Block *block_to_change(Call *call, const char *action)
{
    Block *block = node_find_block(call->node, number(call->part));
    if (!block)
        call_say(call, 404, "No BlockDevice matches the given query.");
    else if (call->node->status != NODE_READY)
        call_say(call, 409, "Cannot %s because the machine is not Ready.", action);
    return call->request->response ? NULL : block;
}

void block_set_boot(Call *call)
{
    const Block *block = block_to_change(call, "set as boot disk");
    if (block) {
        call->node->boot_disk = block->id;
        call_say(call, 200, "OK");
    }
}

void block_delete(Call *call)
{
    if (g_ptr_array_remove(call->node->blocks, block_to_change(call, "delete block device")))
        request_reply(call->request, 204, NULL, "");
}

static Interface *interface_to_change(Call *call)
{
    NodeStatus status = call->node->status;
    FOR_EACH (Interface, interface, call->node->interfaces) {
        if (interface->id != number(call->part))
            continue;
        if (status == NODE_NEW || status == NODE_READY || status == NODE_ALLOCATED)
            return interface;
        call_say(call, 409,
                 "Cannot change the interface because the machine is not New, Ready, Allocated, or Broken.");
        return NULL;
    }
    call_say(call, 404, "No Interface matches the given query.");
    return NULL;
}

static void show_interface(Call *call, const Interface *interface)
{
    request_reply_json(call->request, 200, render_interface(call->region, call->node, interface));
}

void interface_update(Call *call)
{
    Interface *interface = interface_to_change(call);
    if (!interface)
        return;
    if (call_field(call, "vlan") && interface->vlan != number(call_field(call, "vlan"))) {
        interface->vlan = number(call_field(call, "vlan"));
        region_remove_links(call->region, interface);
    }
    show_interface(call, interface);
}

static const Subnet *subnet_on_vlan(const Call *call, const Interface *interface)
{
    const char *named = call_field(call, "subnet");
    FOR_EACH (const Subnet, subnet, call->region->subnets)
        if (subnet->id == interface->vlan && named &&
            (strchr(named, '/') ? same(named, subnet->cidr) : number(named) == subnet->id))
            return subnet;
    return NULL;
}

/* It adds a link. An address in use gives 404, even when this very port has it. */
void interface_link(Call *call)
{
    Interface *interface = interface_to_change(call);
    const char *text = call_field(call, "ip_address");
    const Subnet *subnet = interface ? subnet_on_vlan(call, interface) : NULL;
    Address address;
    if (!interface)
        return;
    if (!same_nocase(call_field(call, "mode"), "STATIC")) {
        call_reject(call, "mode", "The stand-in links only static addresses.");
    } else if (!subnet) {
        call_reject(call, "subnet", "None found with that id.");
    } else if (!text || !address_parse(text, &address) || !address_in(&address, &subnet->address)) {
        call_reject(call, "ip_address", "IP address is not in the given subnet '%s'.", subnet->cidr);
    } else if (g_hash_table_contains(call->region->addresses, text)) {
        call_say(call, 404, "IP address is already in use.");
    } else {
        if (interface->links->len == 1 && same(((Link *)interface->links->pdata[0])->mode, "link_up"))
            region_remove_link(call->region, interface, interface->links->pdata[0]);
        region_add_link(call->region, interface, "static", subnet, text);
        show_interface(call, interface);
    }
}

void interface_unlink(Call *call)
{
    Interface *interface = interface_to_change(call);
    if (!interface)
        return;
    FOR_EACH (Link, link, interface->links) {
        if (link->id != number(call_field(call, "id")))
            continue;
        const Subnet *subnet = link->subnet;
        region_remove_link(call->region, interface, link);
        if (interface->links->len == 0)
            region_add_link(call->region, interface, "link_up", subnet, NULL);
        show_interface(call, interface);
        return;
    }
    call_reject(call, "id", "That is not a valid id.");
}

void results_read(Call *call)
{
    const MaasNode *node = call->node;
    const ResultSet *results = same(call->part, "current-commissioning")  ? &node->commissioning
                               : same(call->part, "current-installation") ? &node->installation
                                                                          : NULL;
    if (results && results->id)
        request_reply_json(call->request, 200,
                           render_results(node, results, same(call_field(call, "include_output"), "1"),
                                          call_field(call, "filters")));
    else
        call_say(call, 400, "Unknown id \"%s\"", call->part);
}
