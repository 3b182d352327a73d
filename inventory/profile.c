#include "inventory/profile.h"

/* What one layer says, with NULL or a flag for what it leaves alone. */
typedef struct {
    Host keys;
    bool sets_tls, sets_root_disk, sets_boot;
    json_t *bios_below, *bios_merged; /* the last merge, which the next host most likely repeats */
} Layer;

struct ProfileReader {
    Site *site;
    Problems *problems;
    GHashTable *layers; /* by node */
};

ProfileReader *profile_reader_new(Site *site, Problems *problems)
{
    ProfileReader reader = {site, problems, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&reader, sizeof reader);
}

void profile_reader_free(ProfileReader *reader)
{
    if (reader)
        g_hash_table_unref(reader->layers);
    g_free(reader);
}

const Node *profile_bmc_address(const Node *layer)
{
    const Node *bmc = node_get(layer, "bmc");
    return bmc && bmc->kind == NODE_MAP ? node_get(bmc, "address") : bmc;
}

static json_t *own_json(Site *site, json_t *json)
{
    return site_own(site, json, (GDestroyNotify)json_delete);
}

static void read_tls(ProfileReader *reader, const Node *node, Layer *layer)
{
    int mode = TLS_CA;
    if (node->kind != NODE_MAP)
        node_choice(reader->problems, node, WORDS("pin", "insecure"), &mode);
    else if (node_map(reader->problems, node, WORDS("ca")))
        site_read_path(reader->site, reader->problems, node_need(reader->problems, node, "ca"),
                       &layer->keys.bmc.ca_file);
    layer->keys.bmc.tls = mode;
    layer->sets_tls = true;
}

static void read_bmc(ProfileReader *reader, const Node *node, Layer *layer)
{
    if (!node || node->kind != NODE_MAP ||
        !node_map(reader->problems, node, WORDS("address", "username", "password", "tls")))
        return;
    node_text(reader->problems, node_get(node, "username"), &layer->keys.bmc.username);
    layer->keys.bmc.password = site_own(
        reader->site, secret_read(reader->problems, node_get(node, "password")), (GDestroyNotify)secret_free);
    if (node_get(node, "tls"))
        read_tls(reader, node_get(node, "tls"), layer);
}

static json_t *read_bios(ProfileReader *reader, const Node *node)
{
    if (!node_map(reader->problems, node, NULL))
        return NULL;
    json_t *bios = own_json(reader->site, json_object());
    const char *value;
    for (guint i = 0; i < node->count; i++)
        if (node_text(reader->problems, node_value(node, i), &value))
            json_put(bios, node_key(node, i)->text, value);
    return bios;
}

static void read_disk_match(Problems *problems, const Node *node, DiskMatch *match)
{
    node_text(problems, node_get(node, "serial"), &match->serial);
    node_text(problems, node_get(node, "wwn"), &match->wwn);
    node_text(problems, node_get(node, "model"), &match->model);
    if (node_bytes(problems, node_get(node, "size"), &match->bytes) && match->bytes < 1000000)
        problems_add(problems, node_get(node, "size")->place, "a disk's size needs a unit, as in 960GB");
}

static bool read_root_disk(Problems *problems, const Node *node, DiskMatch *match)
{
    if (node && (node->kind != NODE_MAP || node_get(node, "name") || node_get(node, "device"))) {
        problems_add(
            problems, node->place,
            "choose the root disk by {serial: ...}, wwn, model or size: kernel names change between boots");
        return false;
    }
    read_disk_match(problems, node, match);
    return node_map(problems, node, WORDS("serial", "wwn", "model", "size"));
}

static void *read_disk_group(G_GNUC_UNUSED Site *site, Problems *problems, const Node *node)
{
    DiskMatch *group = g_new0(DiskMatch, 1);
    group->count = 1;
    node_map(problems, node, WORDS("count", "size", "model", "serial", "wwn"));
    node_int(problems, node_get(node, "count"), 0, 1024, &group->count);
    read_disk_match(problems, node, group);
    return group;
}

static void *read_pcie_device(Site *site, Problems *problems, const Node *node)
{
    PcieExpect *device = g_new0(PcieExpect, 1);
    const Node *width = node_get(node, "width");
    const char *id;
    int choice;
    device->count = 1;
    node_map(problems, node, WORDS("id", "count", "width"));
    node_int(problems, node_get(node, "count"), 0, 1024, &device->count);
    if (width && width->text && g_ascii_tolower(*width->text) == 'x') {
        if (node_choice(problems, width, WORDS("x1", "x2", "x4", "x8", "x16", "x32"), &choice))
            device->width = 1 << choice;
    } else if (node_choice(problems, width, WORDS("1", "2", "4", "8", "16", "32"), &choice)) {
        device->width = 1 << choice;
    }
    if (!node_text(problems, node_need(problems, node, "id"), &id))
        return device;
    device->id = site_own(site, g_ascii_strdown(id, -1), g_free);
    if (!g_regex_match_simple("^[0-9a-f]{4}:[0-9a-f]{4}$", device->id, G_REGEX_DOLLAR_ENDONLY, 0))
        problems_add(problems, node_get(node, "id")->place,
                     "expected a PCI id such as \"10de:2330\", not '%s'", id);
    return device;
}

static GPtrArray *read_list(ProfileReader *reader, const Node *list,
                            void *(*read_item)(Site *, Problems *, const Node *))
{
    if (!list)
        return NULL;
    GPtrArray *items =
        site_own(reader->site, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < node_count(list); i++)
        g_ptr_array_add(items, read_item(reader->site, reader->problems, node_at(list, i)));
    return items;
}

static Layer *read_layer(ProfileReader *reader, const Node *node)
{
    Problems *problems = reader->problems;
    Layer *layer = g_new0(Layer, 1);
    const Node *boot = node_get(node, "boot"), *expect = node_get(node, "expect");
    int method;
    read_bmc(reader, node_get(node, "bmc"), layer);
    layer->keys.bios = read_bios(reader, node_get(node, "bios"));
    layer->sets_root_disk = read_root_disk(problems, node_get(node, "root_disk"), &layer->keys.root_disk);
    site_read_path(reader->site, problems, node_get(node, "image"), &layer->keys.image);
    node_text(problems, node_get(node, "series"), &layer->keys.series);
    layer->sets_boot = node_map(problems, boot, WORDS("port", "method"));
    node_text(problems, node_get(boot, "port"), &layer->keys.boot_port);
    node_choice(problems, node_get(boot, "method"), WORDS("pxe"), &method);
    node_map(problems, expect, WORDS("disks", "pcie"));
    layer->keys.expect_disks = read_list(reader, node_get(expect, "disks"), read_disk_group);
    layer->keys.expect_pcie = read_list(reader, node_get(expect, "pcie"), read_pcie_device);
    return layer;
}

static json_t *merge_bios(Site *site, json_t *below, Layer *layer)
{
    if (!below || !layer->keys.bios)
        return below ? below : layer->keys.bios;
    if (layer->bios_below != below) {
        layer->bios_below = below;
        layer->bios_merged = own_json(site, json_copy(below));
        json_object_update(layer->bios_merged, layer->keys.bios);
    }
    return layer->bios_merged;
}

void profile_apply(ProfileReader *reader, const Node *node, Host *host)
{
    Layer *layer = g_hash_table_lookup(reader->layers, node);
    if (!layer)
        g_hash_table_insert(reader->layers, (Node *)node, layer = read_layer(reader, node));
    const Host *keys = &layer->keys;
#define TAKE(field) (host->field = keys->field ? keys->field : host->field)
    TAKE(bmc.username);
    TAKE(bmc.password);
    TAKE(image);
    TAKE(series);
    TAKE(expect_disks);
    TAKE(expect_pcie);
#undef TAKE
    host->bios = merge_bios(reader->site, host->bios, layer);
    if (layer->sets_tls) {
        host->bmc.tls = keys->bmc.tls;
        host->bmc.ca_file = keys->bmc.ca_file;
    }
    if (layer->sets_boot)
        host->boot_port = keys->boot_port;
    if (layer->sets_root_disk)
        host->root_disk = keys->root_disk;
}
