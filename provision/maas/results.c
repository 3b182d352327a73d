#include "provision/maas/results.h"

#include "base/regex.h"
#include "base/text.h"

#define SCRIPT_PASSED 2
#define SCRIPT_FAILED 3
#define SCRIPT_TIMED_OUT 4

static char *decode(const json_t *script, const char *stream)
{
    const char *encoded = json_text(script, stream);
    gsize length = 0;
    g_autofree guchar *bytes = encoded ? g_base64_decode(encoded, &length) : NULL;
    return length ? g_utf8_make_valid((char *)bytes, (gssize)length) : NULL;
}

static char *output_of(const json_t *results, const char *name)
{
    size_t i;
    json_t *script;
    json_array_foreach (json_at(results, "results"), i, script)
        if (same(json_text(script, "name"), name)) {
            char *text = decode(script, "stdout");
            return text ? text : decode(script, "output");
        }
    return NULL;
}

static json_t *read_resources(const json_t *results)
{
    g_autofree char *text = output_of(results, RESOURCES_SCRIPT);
    return text ? json_loads(text, 0, NULL) : NULL;
}

/* MAAS names each disk as that same boot's kernel did. */
static const json_t *find_resource(const json_t *resources, const char *name)
{
    size_t i;
    json_t *disk;
    json_array_foreach (json_at(resources, "resources/storage/disks"), i, disk)
        if (same(json_text(disk, "id"), name))
            return disk;
    return NULL;
}

bool results_passed(const json_t *results)
{
    return json_int(results, "status") == SCRIPT_PASSED;
}

GPtrArray *results_all_disks(const json_t *results)
{
    g_autoptr(json_t) resources = read_resources(results);
    GPtrArray *disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    JSON_EACH (seen, json_at(resources, "resources/storage/disks")) {
        Disk disk = {.name = json_dup_trimmed(seen, "id"),
                     .serial = json_dup_trimmed(seen, "serial"),
                     .wwn = json_dup_trimmed(seen, "wwn"),
                     .model = json_dup_trimmed(seen, "model"),
                     .bytes = json_int(seen, "size")};
        if (!disk.name)
            disk.name = g_strdup("a disk");
        g_ptr_array_add(disks, g_memdup2(&disk, sizeof disk));
    }
    return disks;
}

GPtrArray *results_disks(const json_t *machine, const json_t *results)
{
    g_autoptr(json_t) resources = read_resources(results);
    GPtrArray *disks = g_ptr_array_new_with_free_func((GDestroyNotify)disk_free);
    size_t i;
    json_t *device;
    json_array_foreach (json_at(machine, "physicalblockdevice_set"), i, device) {
        Disk disk = {json_dup_trimmed(device, "name"),
                     json_dup_trimmed(device, "serial"),
                     json_dup_trimmed(find_resource(resources, json_text(device, "name")), "wwn"),
                     json_dup_trimmed(device, "model"),
                     json_int(device, "size"),
                     (int)json_int(device, "block_size"),
                     false};
        g_ptr_array_add(disks, g_memdup2(&disk, sizeof disk));
    }
    return disks;
}

/* The support script runs lsblk with the columns NAME, MAJ:MIN, FSTYPE and PHY-SEC. That shows a filesystem,
 * volume group or array that takes the whole disk, with no partition table. */
static char *whole_disk_signature(const json_t *results, const Disk *disk)
{
    g_autofree char *text = output_of(results, SUPPORT_SCRIPT), *name = g_regex_escape_string(disk->name, -1);
    g_autofree char *pattern = g_strdup_printf("^%s +[0-9]+:[0-9]+ +([A-Za-z]\\S*) +[0-9]+ ", name);
    g_autoptr(GRegex) row = regex_get(pattern, G_REGEX_MULTILINE);
    g_autoptr(GMatchInfo) match = NULL;
    return text && g_regex_match(row, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* In that table a disk's row is followed by those above it, each of which begins with the lines of a tree. */
bool results_disk_has_fat(const json_t *results, const Disk *disk)
{
    g_autofree char *text = output_of(results, SUPPORT_SCRIPT), *name = g_regex_escape_string(disk->name, -1);
    g_autofree char *rows = g_strdup_printf("^%s +[0-9]+:[0-9]+ .*(?:\\n[^A-Za-z0-9\\n-].*)*", name);
    g_autoptr(GRegex) tree = regex_get(rows, G_REGEX_MULTILINE);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *found =
        text && g_regex_match(tree, text, 0, &match) ? g_match_info_fetch(match, 0) : NULL;
    return found && regex_finds(" [0-9]+:[0-9]+ +vfat ", found, 0);
}

char *results_disk_contents(const json_t *results, const Disk *disk)
{
    g_autoptr(json_t) resources = read_resources(results);
    const json_t *resource = find_resource(resources, disk->name),
                 *partitions = json_at(resource, "partitions");
    g_autofree char *serial = json_dup_trimmed(resource, "serial");
    if (!partitions || (serial && disk->serial && !same(serial, disk->serial)))
        return g_strdup("something that the commissioning results do not describe");
    size_t count = json_array_size(partitions);
    return count ? g_strdup_printf("%zu partition%s", count, count == 1 ? "" : "s")
                 : whole_disk_signature(results, disk);
}

char *results_failure(const json_t *results)
{
    size_t i;
    json_t *script;
    json_array_foreach (json_at(results, "results"), i, script) {
        if (json_int(script, "status") != SCRIPT_FAILED && json_int(script, "status") != SCRIPT_TIMED_OUT)
            continue;
        g_autofree char *output = decode(script, "output"), *end = text_tail(output, 4);
        return g_strdup_printf("%s %s%s", json_text(script, "name"), *end ? "ends: " : "printed nothing",
                               end);
    }
    return NULL;
}
