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

/* The disks of the installer's storage configuration, as YAML. Every one is wiped, and is named by model and
 * serial. */
static char *curtin_config(const MaasNode *node)
{
    GString *text = g_string_new("storage:\n  config:\n");
    FOR_EACH (const Block, block, node->blocks) {
        g_autoptr(json_t) disk = json_pack("{ss ss ss ss ss ss}", "id", block->name, "name", block->name,
                                           "model", block->drive->model, "serial", block->drive->serial,
                                           "type", "disk", "wipe", "superblock");
        if (block->id == node->layout_boot_disk)
            json_object_set_new(disk, "grub_device", json_true());
        if (block->id == node->layout_boot_disk || block->id == node->root_disk)
            json_put(disk, "ptable", "gpt");
        g_autofree char *line = json_to_text(disk);
        g_string_append_printf(text, "  - %s\n", line);
    }
    g_string_append(text, "  version: 1\n");
    return g_string_free(text, FALSE);
}

void machine_show_curtin(Call *call)
{
    g_autofree char *config = curtin_config(call->node);
    if (call->node->status == NODE_DEPLOYING || call->node->status == NODE_DEPLOYED ||
        call->node->status == NODE_FAILED_DEPLOYMENT)
        call_say(call, 200, "%s", config);
    else
        call_say(call, 400, "Failed to retrieve curtin config: Machine %s is not in a deployment state.",
                 call->node->id);
}
