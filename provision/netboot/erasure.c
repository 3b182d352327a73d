#include "provision/netboot/erasure.h"

#include "base/text.h"
#include "validate/parse/lsblk.h"

/* In the order in which the script tries them, with their classes in NIST SP 800-88. A format is only Clear,
 * since it need not reach spare flash. A discard has no class, and never ends an erase. */
static const struct {
    const char *name, *class;
} methods[] = {
    {"sanitize-crypto", "Purge"}, {"sanitize-block", "Purge"}, {"format-crypto", "Clear"},
    {"format", "Clear"},          {"discard", NULL},           {"overwrite", "Clear"},
};

static const struct {
    const char *result, *reason;
} passed_over[] = {
    [DEVICE_DRIVE] = {"unreached", "it has no serial or WWN to know it by"},
    [DEVICE_READ_ONLY] = {"unreached", "it is read-only"},
    [DEVICE_EMPTY] = {"unreached", "the kernel gives it no size"},
    [DEVICE_REMOVABLE] = {"skipped", "it is virtual or removable media"},
    [DEVICE_NETWORK] = {"skipped", "it is a network volume"},
    [DEVICE_MULTIPATH] = {"skipped", "it is one of several paths to a volume, which may be shared"},
};

bool erasure_is_for(const Snapshot *survey, const Disk *device)
{
    return lsblk_kind(survey, device) == DEVICE_DRIVE && disk_id(device);
}

bool erasure_takes_whole_drive(const Snapshot *survey, const GPtrArray *devices, const Disk *device)
{
    FOR_EACH (const Disk, other, devices)
        if (same(other->serial, device->serial) && !erasure_is_for(survey, other))
            return false;
    return true;
}

static char *erase_value(const Snapshot *survey, const Disk *device, const char *key)
{
    g_autofree char *file = g_strdup_printf("erase-%s.txt", device->name);
    return snapshot_value(survey, file, key);
}

EraseProgress erasure_progress(const Snapshot *survey, const Disk *device)
{
    g_autofree char *id = erase_value(survey, device, "disk_id"),
                    *ended = erase_value(survey, device, "ended");
    if (!id || !same(id, disk_id(device)))
        return ERASE_NOT_BEGUN;
    return ended ? ERASE_ENDED : ERASE_RUNNING;
}

static json_t *add_entry(json_t *entries, const Disk *disk, const char *result, const char *reason)
{
    json_t *entry = json_object();
    json_put(entry, "name", disk_id(disk) ? disk_id(disk) : disk->name);
    json_put(entry, "serial", disk->serial);
    json_put(entry, "wwn", disk->wwn);
    json_put(entry, "device", disk->name);
    json_put(entry, "model", disk->model);
    if (disk->bytes)
        json_object_set_new(entry, "bytes", json_integer(disk->bytes));
    json_put(entry, "result", result);
    json_put(entry, "reason", reason);
    json_array_append_new(entries, entry);
    return entry;
}

static void add_erase(json_t *entries, const Snapshot *survey, const Disk *device)
{
    g_autofree char *method = erase_value(survey, device, "method"),
                    *marks = erase_value(survey, device, "marks"),
                    *trouble = erase_value(survey, device, "trouble");
    json_t *entry = add_entry(entries, device, "failed", trouble ? trouble : "no method passed verification");
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        g_autofree char *outcome = erase_value(survey, device, methods[i].name);
        if (outcome)
            json_array_append_new(
                json_ensure(entry, "tried", json_array()),
                json_pack("{ss so}", "method", methods[i].name, "outcome", json_from_text(outcome)));
        if (!same(method, methods[i].name) || !methods[i].class || !marks)
            continue;
        json_object_del(entry, "reason");
        json_put(entry, "result", "erased");
        json_put(entry, "method", method);
        json_put(entry, "class", methods[i].class);
        json_give(entry, "verification", g_strdup_printf("all %s marks are gone", marks));
    }
    for (const char *const *key = WORDS("started", "ended"); *key; key++) {
        g_autofree char *seconds = erase_value(survey, device, *key);
        json_give(entry, *key, seconds ? text_from_time(g_ascii_strtod(seconds, NULL)) : NULL);
    }
}

static void add_device(json_t *entries, const Snapshot *survey, const Disk *device)
{
    DeviceKind kind = lsblk_kind(survey, device);
    if (!erasure_is_for(survey, device))
        add_entry(entries, device, passed_over[kind].result, passed_over[kind].reason);
    else if (erasure_progress(survey, device) == ERASE_ENDED)
        add_erase(entries, survey, device);
    else
        add_entry(entries, device, "unreached", "it appeared after the wipe had begun");
}

static Disk disk_of(const json_t *entry)
{
    return (Disk){.serial = (char *)json_text(entry, "serial"),
                  .wwn = (char *)json_text(entry, "wwn"),
                  .model = (char *)json_text(entry, "model"),
                  .bytes = json_int(entry, "bytes")};
}

/* A drive that is known to be the host's own must not pass as skipped. */
static void expect_drive(json_t *entries, const Disk *known, const char *unseen)
{
    bool is_listed = false;
    JSON_EACH (entry, entries) {
        Disk listed = disk_of(entry);
        if (!disk_is_among(&listed, WORDS(known->serial)))
            continue;
        is_listed = true;
        if (same(json_text(entry, "result"), "skipped"))
            json_put(entry, "result", "unreached");
    }
    if (!is_listed)
        add_entry(entries, known, "unreached", unseen);
}

static bool is_listed_by_bmc(const Hardware *hardware, const Disk *disk)
{
    FOR_EACH (const Part, drive, hardware->drives)
        if (drive->serial && disk_is_among(disk, WORDS(drive->serial)))
            return true;
    return false;
}

/* Takes from `spare` a device that could be a drive which the BMC lists without a serial. */
static bool take_by_size(GPtrArray *spare, gint64 bytes)
{
    FOR_EACH (const Disk, device, spare)
        if (disk_matches(device, &(DiskMatch){.bytes = bytes}))
            return g_ptr_array_remove_index(spare, device_i);
    return false;
}

static void add_bay(json_t *entries, const Disk *disk, const char *bay, const char *reason)
{
    json_t *entry = add_entry(entries, disk, "unreached", reason);
    json_give(entry, "name", g_strconcat("the drive in ", bay ? bay : "an unnamed bay", NULL));
}

static void expect_bmc_drives(json_t *entries, const Snapshot *survey, const GPtrArray *devices,
                              const Hardware *hardware)
{
    static const char unseen[] = "the BMC lists it, and the ramdisk does not see it";
    g_autoptr(GPtrArray) spare = g_ptr_array_new();
    FOR_EACH (Disk, device, devices)
        if (erasure_is_for(survey, device) && !is_listed_by_bmc(hardware, device))
            g_ptr_array_add(spare, device);
    FOR_EACH (const Part, drive, hardware->drives) {
        Disk known = {
            .serial = (char *)drive->serial, .model = (char *)drive->model, .bytes = (gint64)drive->bytes};
        if (identity_is_real(known.serial))
            expect_drive(entries, &known, unseen);
        else if (!take_by_size(spare, known.bytes))
            add_bay(entries, &known, drive->name, unseen);
    }
    FOR_EACH (const Part, bay, hardware->lost_drives)
        add_bay(entries, &(Disk){0}, bay->name, "the controller has lost it");
}

static void expect_ledger_drives(json_t *entries, const Record *record)
{
    static const char unseen[] = "the ledger knows it, and the ramdisk does not see it";
    for (const char *const *source = WORDS("drives", "system_disks"); *source; source++) {
        json_t *known = json_at(record_section(record, SECTION_PARTS), *source);
        for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at))
            expect_drive(entries, &(Disk){.serial = (char *)json_object_iter_key(at)}, unseen);
    }
}

json_t *erasure_list(const Snapshot *survey, const GPtrArray *devices, const Record *record,
                     const char *const *begun)
{
    json_t *entries = json_array();
    FOR_EACH (const Disk, device, devices)
        add_device(entries, survey, device);
    for (; begun && *begun; begun++)
        expect_drive(entries, &(Disk){.serial = (char *)*begun}, "it dropped out during the wipe");
    expect_bmc_drives(entries, survey, devices, record_hardware(record));
    expect_ledger_drives(entries, record);
    return entries;
}

char *erasure_describe(const json_t *entry)
{
    Disk disk = disk_of(entry);
    disk.serial = (char *)json_text(entry, "name");
    g_autofree char *which = disk.bytes ? disk_describe(&disk) : g_strdup(disk.serial);
    GString *text = g_string_new(which);
    if (same(json_text(entry, "result"), "erased"))
        g_string_append_printf(text, " was erased by %s (NIST %s) from %s to %s, and %s",
                               json_text(entry, "method"), json_text(entry, "class"),
                               json_text(entry, "started"), json_text(entry, "ended"),
                               json_text(entry, "verification"));
    else
        g_string_append_printf(text, " was NOT erased: %s", json_text(entry, "reason"));
    JSON_EACH (tried, json_at(entry, "tried"))
        g_string_append_printf(text, "; tried %s: %s", json_text(tried, "method"),
                               json_text(tried, "outcome"));
    return g_string_free(text, FALSE);
}
