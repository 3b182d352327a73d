#include "inventory/expect.h"

#include "base/text.h"

void disk_match_read(Problems *problems, const Node *node, DiskMatch *match)
{
    node_text(problems, node_get(node, "serial"), &match->serial);
    node_text(problems, node_get(node, "wwn"), &match->wwn);
    node_text(problems, node_get(node, "model"), &match->model);
    if (node_bytes(problems, node_get(node, "size"), &match->bytes) && match->bytes < 1000000)
        problems_add(problems, node_get(node, "size")->place, "a disk's size needs a unit, as in 960GB");
}

static void *read_disk_group(G_GNUC_UNUSED Site *site, Problems *problems, const Node *node)
{
    DiskMatch *group = g_new0(DiskMatch, 1);
    group->count = 1;
    node_map(problems, node, WORDS("count", "size", "model", "serial", "wwn"));
    node_int(problems, node_get(node, "count"), 0, 1024, &group->count);
    disk_match_read(problems, node, group);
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

static GPtrArray *read_list(Site *site, Problems *problems, const Node *list,
                            void *(*read_item)(Site *, Problems *, const Node *))
{
    if (!list)
        return NULL;
    GPtrArray *items =
        site_own(site, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < node_count(list); i++)
        g_ptr_array_add(items, read_item(site, problems, node_at(list, i)));
    return items;
}

static json_t *read_firmware(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, NULL))
        return NULL;
    json_t *firmware = site_own(site, json_object(), (GDestroyNotify)json_delete);
    for (guint i = 0; i < node->count; i++) {
        const Node *versions = node_value(node, i);
        const char *version;
        if (node_count(versions) == 0)
            problems_add(problems, versions->place, "expected a version, or a list of them");
        for (guint j = 0; j < node_count(versions); j++)
            if (node_text(problems, node_at(versions, j), &version))
                json_append_to(firmware, node_key(node, i)->text, version);
    }
    return firmware;
}

static void read_count(Problems *problems, const Node *node, int *count)
{
    if (node_map(problems, node, WORDS("count")))
        node_int(problems, node_get(node, "count"), 0, 1024, count);
}

/* Memory comes in binary sizes, whichever way they are spelt: 2TB is 2TiB. */
static void read_memory_size(Problems *problems, const Node *node, gint64 *bytes)
{
    if (!node_bytes(problems, node, bytes))
        return;
    g_autofree char *binary =
        g_strndup(node->text, strlen(node->text) - text_matches(node->text, "[KMGTP]B$"));
    if (!text_parse_bytes(binary, bytes) || *bytes < 1000000)
        problems_add(problems, node->place, "a memory size needs a unit, as in 2TiB");
}

void expect_read(Site *site, Problems *problems, const Node *node, Expect *expect)
{
    const Node *memory = node_get(node, "memory");
    node_map(problems, node, WORDS("disks", "pcie", "cpu", "memory", "gpus", "nics", "firmware"));
    expect->disks = read_list(site, problems, node_get(node, "disks"), read_disk_group);
    expect->pcie = read_list(site, problems, node_get(node, "pcie"), read_pcie_device);
    expect->firmware = read_firmware(site, problems, node_get(node, "firmware"));
    read_count(problems, node_get(node, "cpu"), &expect->cpus);
    read_count(problems, node_get(node, "gpus"), &expect->gpus);
    read_count(problems, node_get(node, "nics"), &expect->nics);
    node_map(problems, memory, WORDS("size", "dimms"));
    node_int(problems, node_get(memory, "dimms"), 0, 1024, &expect->dimms);
    read_memory_size(problems, node_get(memory, "size"), &expect->memory);
}

void expect_merge(Expect *expect, const Expect *over, const Node *node)
{
#define TAKE(key, field) (expect->field = node_get(node, key) ? over->field : expect->field)
    TAKE("disks", disks);
    TAKE("pcie", pcie);
    TAKE("cpu", cpus);
    TAKE("memory", memory);
    TAKE("memory", dimms);
    TAKE("gpus", gpus);
    TAKE("nics", nics);
    TAKE("firmware", firmware);
#undef TAKE
}
