#include "vm-lab/maas/curtin.h"

#include "vm-lab/machine.h"

char *curtin_config(const MaasNode *node)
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

Drive *curtin_find_drive(const Machine *machine, const Block *block)
{
    g_autofree char *serial = g_strdelimit(g_strdup(block->drive->serial), " ", '_');
    Drive *found = NULL;
    size_t shortest = G_MAXSIZE;
    FOR_EACH (Drive, drive, machine->drives) {
        g_autofree char *name =
            g_strdelimit(g_strdup_printf("nvme-%s_%s", drive->model, drive->serial), " ", '_');
        if (machine_has_drive(machine, drive) && strstr(name, serial) && strlen(name) < shortest) {
            found = drive;
            shortest = strlen(name);
        }
    }
    return found;
}
