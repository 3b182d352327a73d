#include "provision/netboot/rivals.h"

#define SEED_LABEL "CIDATA"
#define ESP_TYPE "c12a7328-f81f-11d2-ba4b-00a0c93ec93b"

/* The first value, in these columns of the device or of its partitions, that is among `wanted`. */
static const char *find_value(const json_t *device, const char *const *columns, const char *const *wanted)
{
    for (const char *const *column = columns; *column; column++)
        for (const char *const *value = wanted; *value; value++)
            if (same_nocase(json_text(device, *column), *value))
                return json_text(device, *column);
    JSON_EACH (child, json_at(device, "children")) {
        const char *found = find_value(child, columns, wanted);
        if (found)
            return found;
    }
    return NULL;
}

static const char *shared_name(const json_t *device, const Image *image)
{
    const char *name =
        find_value(device, WORDS("uuid", "label", "partuuid"), (const char *const *)image->names);
    return name ? name : find_value(device, WORDS("label"), WORDS(SEED_LABEL));
}

static bool has_id(const Disk *disk, const char *id)
{
    return disk_matches(disk, &(DiskMatch){.serial = id}) || disk_matches(disk, &(DiskMatch){.wwn = id});
}

/* The namespaces of one NVMe drive share its serial, as may the volumes of a RAID controller. */
typedef enum { NOT_NAMED, NAMED_WITH_OTHERS, NAMED_ALONE } Naming;

static Naming naming_of(const Disk *disk, char **ids, const GPtrArray *disks)
{
    Naming naming = NOT_NAMED;
    for (char **id = ids; id && *id; id++) {
        if (!has_id(disk, *id))
            continue;
        guint count = 0;
        FOR_EACH (const Disk, other, disks)
            count += has_id(other, *id);
        if (count == 1)
            return NAMED_ALONE;
        naming = NAMED_WITH_OTHERS;
    }
    return naming;
}

/* Where its id may mean several disks, the old root is one that the firmware could boot. */
static bool is_old_root(const Operation *operation, const Disk *disk, const json_t *device,
                        const GPtrArray *disks)
{
    Naming naming = naming_of(disk, operation->install.old_roots, disks);
    if (naming == NAMED_WITH_OTHERS)
        return find_value(device, WORDS("parttype"), WORDS(ESP_TYPE));
    return naming == NAMED_ALONE;
}

GPtrArray *rivals_find(const Operation *operation, const Image *image, const json_t *names,
                       const GPtrArray *disks, const Disk *root)
{
    GPtrArray *rivals = g_ptr_array_new_with_free_func(g_free);
    JSON_EACH (device, json_at(names, "blockdevices")) {
        Rival rival = {.device = json_text(device, "name"), .name = shared_name(device, image)};
        if (!rival.device || same(rival.device, root->name))
            continue;
        FOR_EACH (const Disk, disk, disks)
            if (same(disk->name, rival.device))
                rival.disk = disk;
        if (rival.name || (rival.disk && is_old_root(operation, rival.disk, device, disks)))
            g_ptr_array_add(rivals, g_memdup2(&rival, sizeof rival));
    }
    return rivals;
}

static bool may_wipe(const Task *task, const Disk *disk, const GPtrArray *disks, const DiskContents *contents)
{
    const Operation *operation = task->record->operation;
    if (!disk || !disk_id(disk))
        return false;
    /* root_disk was changed in the middle of this install. */
    if (same(contents->install_id, operation->id))
        return !contents->finished;
    if (!operation_has_consent(operation) || naming_of(disk, operation->consent.disks, disks) != NAMED_ALONE)
        return false;
    /* Consent given in this run covers what the disk holds now. Stored consent covers no later install. */
    return task->options->reprovision || !contents->install_id ||
           same(contents->install_id, operation->consent.replaces);
}

static char *way_out(const Task *task, const Disk *disk, const GPtrArray *disks)
{
    if (!disk)
        return g_strdup("take it out");
    for (const char *const *id = WORDS(disk_id(disk), disk->wwn); *id; id++)
        if (naming_of(disk, (char **)WORDS(*id), disks) == NAMED_ALONE)
            return g_strdup_printf("take it out, or erase it with `rackwake reprovision %s --erase-disk %s`",
                                   task->host->name, *id);
    return g_strdup("take it out");
}

Outcome rival_check_wipe(Task *task, const Rival *rival, const GPtrArray *disks, const DiskContents *contents)
{
    if (may_wipe(task, rival->disk, disks, contents))
        return OUTCOME_DONE;
    g_autofree char *which = rival->disk ? disk_describe(rival->disk) : g_strdup(rival->device),
                    *advice = way_out(task, rival->disk, disks);
    bool known = task->options->reprovision || task->record->has_os || task->record->os_id;
    Code code = known ? CODE_INSTALL_OTHER_DISK : CODE_HOST_IN_USE;
    const char *subject = rival->disk && disk_id(rival->disk) ? disk_id(rival->disk) : rival->device;
    if (!rival->name)
        return task_stop(task, code, subject, "the old root disk %s could boot in place of the new one; %s",
                         which, advice);
    return task_stop(task, code, subject,
                     "the disk %s has a partition called %s, as the new system does, and could be mounted "
                     "in its place; %s",
                     which, rival->name, advice);
}
