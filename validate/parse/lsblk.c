#include "validate/parse/lsblk.h"

#include "base/regex.h"
#include "base/text.h"
#include "validate/parse/lines.h"

#define LSBLK_FILE "lsblk.json"
#define NETWORK_FILE "network-volumes.txt"

#define NETWORK_TRANSPORTS "^(iscsi|iser|srp|fcoe|(nvme.)?(fc|tcp|rdma))$"
#define NETWORK_NAMES "^(nbd|rbd|rnbd|drbd)[0-9]|^scini[a-z]"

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

static bool read_flag(const json_t *device, const char *column)
{
    return json_is_true(json_at(device, column)) || same(json_text(device, column), "1");
}

/* A SATA port that allows hot-plugging may mark its disk removable. */
static bool is_removable(const json_t *device)
{
    const char *transport = json_text(device, "tran");
    return !same(json_text(device, "type"), "disk") || same(transport, "usb") ||
           (read_flag(device, "rm") && !same(transport, "sata"));
}

static bool is_fixed_disk(const json_t *device, const char *name)
{
    return !is_removable(device) && read_number(device, "size") > 0 &&
           !regex_finds("^(zram|zd|ram|nbd|rbd)[0-9]|^nvme[0-9]+c[0-9]", name, 0);
}

static char *name_of(const json_t *device)
{
    return g_path_get_basename(json_text(device, "name") ? json_text(device, "name") : "");
}

static Disk *disk_of(const json_t *device)
{
    Disk disk = {name_of(device),
                 json_dup_trimmed(device, "serial"),
                 json_dup_trimmed(device, "wwn"),
                 json_dup_trimmed(device, "model"),
                 read_number(device, "size"),
                 (int)read_number(device, "log-sec"),
                 holds_root(device)};
    return g_memdup2(&disk, sizeof disk);
}

static GPtrArray *read_devices(const Snapshot *snapshot, bool (*is_wanted)(const json_t *, const char *),
                               GError **error)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, error);
    if (!json)
        return NULL;
    if (!json_is_array(json_at(json, "blockdevices")))
        return fail_null(error, ERR_INPUT, LSBLK_FILE " has no list of block devices");
    GPtrArray *disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    JSON_EACH (device, json_at(json, "blockdevices")) {
        g_autofree char *name = name_of(device);
        if (is_wanted(device, name) || holds_root(device))
            g_ptr_array_add(disks, disk_of(device));
    }
    return disks;
}

GPtrArray *lsblk_read(const Snapshot *snapshot, GError **error)
{
    return read_devices(snapshot, is_fixed_disk, error);
}

static bool is_real_device(G_GNUC_UNUSED const json_t *device, const char *name)
{
    return !regex_finds("^(zram|zd|ram|loop)[0-9]|^nvme[0-9]+c[0-9]", name, 0);
}

GPtrArray *lsblk_read_every(const Snapshot *snapshot, GError **error)
{
    return read_devices(snapshot, is_real_device, error);
}

static const json_t *find_device(const json_t *json, const Disk *disk)
{
    JSON_EACH (device, json_at(json, "blockdevices")) {
        g_autofree char *name = name_of(device);
        if (same(name, disk->name))
            return device;
    }
    return NULL;
}

bool lsblk_is_blank(const Snapshot *snapshot, const Disk *disk)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, NULL);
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
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, NULL);
    return holds_type(find_device(json, disk), fstype);
}

/* lsblk calls every NVMe transport "nvme" and knows no SRP, so the probe lists what sysfs shows. */
static bool is_network_name(const Snapshot *snapshot, const char *name)
{
    g_auto(GStrv) listed = lines_split(snapshot_read(snapshot, NETWORK_FILE, NULL));
    return text_matches(name, NETWORK_NAMES) || (*name && g_strv_contains((const char *const *)listed, name));
}

static bool is_network_volume(const Snapshot *snapshot, const json_t *device)
{
    g_autofree char *name = name_of(device);
    return text_matches(json_text(device, "tran"), NETWORK_TRANSPORTS) || is_network_name(snapshot, name);
}

static bool holds_name(const json_t *device, const char *name)
{
    JSON_EACH (child, json_at(device, "children"))
        if (holds_name(child, name))
            return true;
    g_autofree char *own = name_of(device);
    return same(own, name) || same(json_text(device, "kname"), name);
}

bool lsblk_is_on_network(const Snapshot *snapshot, const char *path)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, NULL);
    g_autofree char *name = g_path_get_basename(path);
    bool listed = false;
    JSON_EACH (device, json_at(json, "blockdevices")) {
        if (!holds_name(device, name))
            continue;
        if (!is_network_volume(snapshot, device))
            return false;
        listed = true;
    }
    return listed || is_network_name(snapshot, name);
}

bool lsblk_has_root_on_network(const Snapshot *snapshot)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, NULL);
    JSON_EACH (device, json_at(json, "blockdevices"))
        if (holds_root(device) && is_network_volume(snapshot, device))
            return true;
    return false;
}

static const char *multipath_over(const json_t *device)
{
    JSON_EACH (child, json_at(device, "children"))
        if (same(json_text(child, "type"), "mpath"))
            return json_text(child, "name");
    return NULL;
}

/* Some drives give only zeros, and an old lsblk cuts a long WWN down to the half that the volumes of one RAID
 * controller share. */
static bool has_own_wwn(const Disk *disk)
{
    return disk->wwn && !text_matches(disk->wwn, "^(0x|eui\\.)?5?0*$|^0x6[0-9a-f]{15}$");
}

/* A serial alone proves nothing: the namespaces of a drive and the volumes of a controller share theirs. */
static bool are_one_disk(const json_t *json, const Disk *one, const Disk *other)
{
    const char *multipath = multipath_over(find_device(json, one));
    if (multipath && same(multipath, multipath_over(find_device(json, other))))
        return true;
    if (!has_own_wwn(one) || !same(one->wwn, other->wwn) || g_strcmp0(one->serial, other->serial) != 0 ||
        one->bytes != other->bytes)
        return false;
    g_autofree char *controller = lines_find(one->name, "^(nvme\\d+n)");
    return !controller || !g_str_has_prefix(other->name, controller);
}

static bool has_other_path(const Snapshot *snapshot, const json_t *json, const Disk *disk)
{
    g_autoptr(GPtrArray) all = lsblk_read(snapshot, NULL);
    FOR_EACH (const Disk, other, all)
        if (!same(other->name, disk->name) && are_one_disk(json, other, disk))
            return true;
    return multipath_over(find_device(json, disk));
}

DeviceKind lsblk_kind(const Snapshot *snapshot, const Disk *disk)
{
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, NULL);
    const json_t *device = find_device(json, disk);
    if (is_network_volume(snapshot, device))
        return DEVICE_NETWORK;
    if (is_removable(device))
        return DEVICE_REMOVABLE;
    if (has_other_path(snapshot, json, disk))
        return DEVICE_MULTIPATH;
    if (read_flag(device, "ro"))
        return DEVICE_READ_ONLY;
    return disk->bytes > 0 ? DEVICE_DRIVE : DEVICE_EMPTY;
}

static Disk *first_path(const json_t *json, const GPtrArray *disks, const Disk *disk)
{
    FOR_EACH (Disk, earlier, disks)
        if (are_one_disk(json, earlier, disk))
            return earlier;
    return NULL;
}

GPtrArray *lsblk_read_local(const Snapshot *snapshot, GError **error)
{
    g_autoptr(GPtrArray) all = lsblk_read(snapshot, error);
    if (!all)
        return NULL;
    g_autoptr(json_t) json = snapshot_read_json(snapshot, LSBLK_FILE, NULL);
    GPtrArray *disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    FOR_EACH (const Disk, disk, all) {
        const json_t *device = find_device(json, disk);
        if (!disk->holds_root && is_network_volume(snapshot, device))
            continue;
        Disk *first = first_path(json, disks, disk);
        if (first)
            first->holds_root |= disk->holds_root;
        else
            g_ptr_array_add(disks, g_steal_pointer(&all->pdata[disk_i]));
    }
    return disks;
}

static bool has_disk(const GPtrArray *disks, const char *name)
{
    FOR_EACH (const Disk, disk, disks)
        if (same(disk->name, name))
            return true;
    return false;
}

bool lsblk_is_not_local(const Snapshot *snapshot, const GPtrArray *local, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    if (lsblk_is_on_network(snapshot, name))
        return true;
    if (has_disk(local, name))
        return false;
    g_autoptr(GPtrArray) all = lsblk_read(snapshot, NULL);
    return has_disk(all, name);
}
