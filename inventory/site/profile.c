#include "inventory/site/profile.h"

#include "base/text.h"
#include "inventory/link.h"
#include "inventory/site/custom_checks.h"
#include "inventory/site/expect.h"
#include "inventory/site/setup.h"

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

static Secret *read_secret(ProfileReader *reader, const Node *node)
{
    return site_own(reader->site, secret_read(reader->problems, node), (GDestroyNotify)secret_free);
}

static void read_bmc(ProfileReader *reader, const Node *node, Layer *layer)
{
    if (!node || node->kind != NODE_MAP ||
        !node_map(
            reader->problems, node,
            WORDS("address", "username", "mac", "password", "initial_password", "tls", "tls_min", "system")))
        return;
    node_text(reader->problems, node_get(node, "username"), &layer->keys.bmc.username);
    layer->keys.bmc.password = read_secret(reader, node_get(node, "password"));
    layer->keys.bmc.initial_password = read_secret(reader, node_get(node, "initial_password"));
    node_text(reader->problems, node_get(node, "system"), &layer->keys.bmc.system);
    int minor;
    if (node_choice(reader->problems, node_get(node, "tls_min"), WORDS("1.0", "1.1", "1.2", "1.3"), &minor))
        layer->keys.bmc.tls_min = 10 + minor;
    if (node_get(node, "tls"))
        read_tls(reader, node_get(node, "tls"), layer);
}

/* AMI calls its two passwords SETUP001 and SETUP002. Dell's hashes can be read back, and a setting such as
 * StrongPassword is a switch. */
bool profile_is_bios_password(const char *name, const char *value)
{
    return text_matches(name, "^(setup00[12]|(?!sha256).*(password|passphrase|secret))([_#][0-9a-f]{4})?$") &&
           !text_matches(value, "^(enabled?|disabled?|on|off|yes|no|true|false)$");
}

/* With its salt, one of Dell's hashes lets anyone try passwords against it. */
const char *profile_shown_bios_value(const char *name, const char *value)
{
    return profile_is_bios_password(name, value)               ? "[password]"
           : *value && text_matches(name, "^sha256.*password") ? "[hidden]"
                                                               : value;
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

static bool read_root_disk(Problems *problems, const Node *node, DiskMatch *match)
{
    if (node && (node->kind != NODE_MAP || node_get(node, "name") || node_get(node, "device"))) {
        problems_add(
            problems, node->place,
            "choose the root disk by {serial: ...}, wwn, model or size: kernel names change between boots");
        return false;
    }
    disk_match_read(problems, node, match);
    return node_map(problems, node, WORDS("serial", "wwn", "model", "size"));
}

static Layer *read_layer(ProfileReader *reader, const Node *node)
{
    Problems *problems = reader->problems;
    Layer *layer = g_new0(Layer, 1);
    const Node *boot = node_get(node, "boot");
    int method = BOOT_PXE;
    read_bmc(reader, node_get(node, "bmc"), layer);
    layer->keys.bios = read_bios(reader, node_get(node, "bios"));
    layer->sets_root_disk = read_root_disk(problems, node_get(node, "root_disk"), &layer->keys.root_disk);
    site_read_path(reader->site, problems, node_get(node, "image"), &layer->keys.image);
    node_text(problems, node_get(node, "series"), &layer->keys.series);
    layer->sets_boot = node_map(problems, boot, WORDS("port", "method"));
    node_text(problems, node_get(boot, "port"), &layer->keys.boot_port);
    node_choice(problems, node_get(boot, "method"), WORDS("pxe", "http"), &method);
    layer->keys.boot_method = method;
    layer->keys.link = link_read(reader->site, problems, node_get(node, "link"));
    layer->keys.checks = own_checks_read(reader->site, problems, node_get(node, "checks"));
    layer->keys.setup = setup_read(reader->site, problems, node_get(node, "setup"));
    expect_read(reader->site, problems, node_get(node, "expect"), &layer->keys.expect);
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
    TAKE(bmc.initial_password);
    TAKE(bmc.system);
    TAKE(bmc.tls_min);
    TAKE(link);
    TAKE(checks);
    TAKE(setup);
    TAKE(image);
    TAKE(series);
#undef TAKE
    expect_merge(reader->site, &host->expect, &keys->expect);
    host->bios = merge_bios(reader->site, host->bios, layer);
    if (layer->sets_tls) {
        host->bmc.tls = keys->bmc.tls;
        host->bmc.ca_file = keys->bmc.ca_file;
    }
    if (layer->sets_boot) {
        host->boot_port = keys->boot_port;
        host->boot_method = keys->boot_method;
    }
    if (layer->sets_root_disk)
        host->root_disk = keys->root_disk;
}
