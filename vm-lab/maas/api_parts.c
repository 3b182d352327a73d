/* A machine's storage and script results. */
#include "vm-lab/maas/call.h"
#include "vm-lab/maas/render.h"

/* Without set_boot_disk first, /boot/efi stays on the old boot disk. */
void machine_set_layout(Call *call)
{
    MaasNode *node = call->node;
    const char *device = call_field(call, "root_device");
    const Block *root = device ? node_find_block(node, call_number(device)) : node_boot_block(node);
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
    Block *block = node_find_block(call->node, call_number(call->part));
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
