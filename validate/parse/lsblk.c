#include "validate/parse/lsblk.h"

#include "base/regex.h"
#include "base/text.h"

/* Old versions quote their numbers, and without -b sizes read "894.3G". */
static gint64 read_number(const json_t *device, const char *column)
{
    g_autofree char *text = json_dup_trimmed(device, column);
    gint64 number = json_int(device, column);
    if (text)
        text_parse_bytes(g_strdelimit(text, ",", '.'), &number);
    return number;
}

static bool holds_root(const json_t *device)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_at(device, "mountpoints"), i, item)
        if (same(json_string_value(item), "/"))
            return true;
    json_array_foreach (json_at(device, "children"), i, item)
        if (holds_root(item))
            return true;
    return same(json_text(device, "mountpoint"), "/");
}

static bool is_fixed_disk(const json_t *device, const char *name)
{
    bool removable = json_is_true(json_at(device, "rm")) || same(json_text(device, "rm"), "1");
    const char *transport = json_text(device, "tran");
    /* A SATA port that allows hot-plugging may mark its disk removable. */
    return same(json_text(device, "type"), "disk") && read_number(device, "size") > 0 &&
           !same(transport, "usb") && (!removable || same(transport, "sata")) &&
           !regex_finds("^(zram|zd|ram|nbd|rbd)[0-9]|^nvme[0-9]+c[0-9]", name, 0);
}

GPtrArray *lsblk_read(const Snapshot *snapshot, GError **error)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, "lsblk.json", error);
    if (!json)
        return NULL;
    if (!json_is_array(json_at(json, "blockdevices")))
        return fail_null(error, ERR_INPUT, "lsblk.json has no list of block devices");
    GPtrArray *disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    size_t i;
    json_t *device;
    json_array_foreach (json_at(json, "blockdevices"), i, device) {
        g_autofree char *name =
            g_path_get_basename(json_text(device, "name") ? json_text(device, "name") : "");
        if (!is_fixed_disk(device, name) && !holds_root(device))
            continue;
        Disk disk = {g_steal_pointer(&name),
                     json_dup_trimmed(device, "serial"),
                     json_dup_trimmed(device, "wwn"),
                     json_dup_trimmed(device, "model"),
                     read_number(device, "size"),
                     (int)read_number(device, "log-sec"),
                     holds_root(device)};
        g_ptr_array_add(disks, g_memdup2(&disk, sizeof disk));
    }
    return disks;
}

static const json_t *find_device(const json_t *json, const Disk *disk)
{
    JSON_EACH (device, json_at(json, "blockdevices")) {
        g_autofree char *name =
            g_path_get_basename(json_text(device, "name") ? json_text(device, "name") : "");
        if (same(name, disk->name))
            return device;
    }
    return NULL;
}

bool lsblk_is_blank(const Snapshot *snapshot, const Disk *disk)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, "lsblk.json", NULL);
    const json_t *device = find_device(json, disk);
    return json_is_null(json_at(device, "fstype")) && !json_text(device, "pttype") &&
           !json_text(device, "mountpoint") &&
           !json_is_string(json_array_get(json_at(device, "mountpoints"), 0)) &&
           json_array_size(json_at(device, "children")) == 0;
}

static bool holds_type(const json_t *device, const char *fstype)
{
    JSON_EACH (child, json_at(device, "children"))
        if (holds_type(child, fstype))
            return true;
    return same(json_text(device, "fstype"), fstype);
}

bool lsblk_holds(const Snapshot *snapshot, const Disk *disk, const char *fstype)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, "lsblk.json", NULL);
    return holds_type(find_device(json, disk), fstype);
}
