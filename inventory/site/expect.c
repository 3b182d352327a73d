#include "inventory/site/expect.h"

#include "base/regex.h"
#include "base/text.h"

/* A number, with or without its unit. 0 when it is absent or wrong. */
static double read_quantity(Problems *problems, const Node *node, const char *unit)
{
    const char *text;
    char *rest;
    if (!node_text(problems, node, &text))
        return 0;
    double number = g_ascii_strtod(text, &rest);
    rest += strspn(rest, " ");
    if (number > 0 && number < 1e15 && (!*rest || same_nocase(rest, unit)))
        return number;
    problems_add(problems, node->place, "expected a number%s%s, not '%.40s'", *unit ? " of " : "", unit,
                 text);
    return 0;
}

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
    node_map(problems, node, WORDS("id", "count", "width", "speed"));
    device->speed = read_quantity(problems, node_get(node, "speed"), "GT/s");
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
    if (!regex_finds("^[0-9a-f]{4}:[0-9a-f]{4}$", device->id, G_REGEX_DOLLAR_ENDONLY))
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

typedef enum {
    TYPE_COUNT,    /* a whole number */
    TYPE_QUANTITY, /* a real one, in the key's unit */
    TYPE_FLAG,
    TYPE_TEXT,
    TYPE_TEXTS,    /* one text or a list, kept as a list; any of them is allowed */
    TYPE_NAMES,    /* the same, and each of them is required */
    TYPE_VERSIONS, /* names, each with such a list */
    TYPE_MEMORY,   /* bytes */
    TYPE_SECONDS,
} Type;

static const struct {
    const char *path; /* "group/key", or "group" */
    Type type;
    const char *unit;
} keys[] = {
#define KEY(NAME, PATH, TYPE) [EXPECT_##NAME] = {.path = (PATH), .type = TYPE_##TYPE},
#define QUANTITY(NAME, PATH, UNIT) [EXPECT_##NAME] = {.path = (PATH), .type = TYPE_QUANTITY, .unit = (UNIT)},
#include "inventory/site/expect_keys.def"
#undef KEY
#undef QUANTITY
};

/* The keys that take only some of the values of their type. */
static const struct {
    const char *const *words;
    int least, most;
} allowed[G_N_ELEMENTS(keys)] = {
    [EXPECT_ROCE_GID] = {.most = 1023},
    [EXPECT_ROCE_MTU] = {.least = 576, .most = 65535},
    [EXPECT_ROCE_PFC] = {.words = WORDS("0", "1", "2", "3", "4", "5", "6", "7", "none")},
    [EXPECT_ROCE_TRUST] = {.words = WORDS("dscp", "pcp")},
    [EXPECT_ROCE_DSCP] = {.most = 63},
    [EXPECT_OPTICS_TEMPERATURE] = {.least = 40, .most = 125},
    [EXPECT_TESTS_REQUIRED] = {.words = WORDS("pairs", "fabric", "nccl", "storage")},
    [EXPECT_TESTS_GID] = {.most = 1023},
    [EXPECT_TESTS_TRAFFIC_CLASS] = {.most = 255},
};

json_t *expect_value(const Host *host, ExpectKey key)
{
    return json_at(host->expect.keys, keys[key].path);
}

gint64 expect_int(const Host *host, ExpectKey key)
{
    return json_int(host->expect.keys, keys[key].path);
}

double expect_quantity(const Host *host, ExpectKey key)
{
    return json_quantity(host->expect.keys, keys[key].path);
}

bool expect_flag(const Host *host, ExpectKey key, bool if_absent)
{
    const json_t *value = expect_value(host, key);
    return value ? json_is_true(value) : if_absent;
}

bool expect_has_group(const Host *host, ExpectKey key)
{
    g_autofree char *group = g_strndup(keys[key].path, strcspn(keys[key].path, "/"));
    return json_object_get(host->expect.keys, group);
}

const PcieExpect *expect_pcie(const Host *host, const char *id)
{
    FOR_EACH (const PcieExpect, device, host->expect.pcie)
        if (same_nocase(device->id, id))
            return device;
    return NULL;
}

bool expect_lists_requirements(const char *group, const char *key)
{
    if (!group)
        return same(key, "disks") || same(key, "pcie");
    g_autofree char *path = g_strjoin("/", group, key, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (same(keys[i].path, path))
            return keys[i].type == TYPE_NAMES;
    return false;
}

/* One of `words`, or any text if that is NULL. */
static json_t *read_text(Problems *problems, const Node *node, const char *const *words)
{
    const char *text = NULL;
    int choice;
    if (!words)
        node_text(problems, node, &text);
    else if (node_choice(problems, node, words, &choice))
        text = words[choice];
    return json_from_text(text);
}

static json_t *read_texts(Problems *problems, const Node *node, const char *const *words)
{
    json_t *texts = json_array();
    for (guint i = 0; i < node_count(node); i++)
        json_array_append_new(texts, read_text(problems, node_at(node, i), words));
    return texts;
}

static json_t *read_versions(Problems *problems, const Node *node)
{
    json_t *versions = json_object();
    for (guint i = 0; node_map(problems, node, NULL) && i < node->count; i++) {
        if (node_count(node_value(node, i)) == 0)
            problems_add(problems, node_value(node, i)->place, "expected a version, or a list of them");
        json_object_set_new(versions, node_key(node, i)->text,
                            read_texts(problems, node_value(node, i), NULL));
    }
    return versions;
}

/* Memory comes in binary sizes, whichever way they are spelt: 2TB is 2TiB. */
static json_t *read_memory_size(Problems *problems, const Node *node)
{
    gint64 bytes;
    if (!node_bytes(problems, node, &bytes))
        return NULL;
    g_autofree char *binary =
        g_strndup(node->text, strlen(node->text) - text_matches(node->text, "[KMGTP]B$"));
    if (!text_parse_bytes(binary, &bytes) || bytes < 1000000)
        problems_add(problems, node->place, "a memory size needs a unit, as in 2TiB");
    return json_integer(bytes);
}

/* It may have a path, options, and variables before it. */
static json_t *read_launcher(Problems *problems, const Node *node)
{
    const char *text = NULL;
    if (node_text(problems, node, &text) &&
        !text_matches(text, "(^|[\\s/])(srun|mpi(run|exec)(\\.openmpi)?)(\\s|$)"))
        problems_add(problems, node->place, "expected srun or mpirun, with any options, not '%.40s'", text);
    return json_from_text(text);
}

static json_t *read_value(Problems *problems, const Node *node, ExpectKey key)
{
    double seconds = 0;
    int number = 0;
    switch (keys[key].type) {
    case TYPE_COUNT:
        node_int(problems, node, allowed[key].least, allowed[key].most ? allowed[key].most : 1000000,
                 &number);
        return json_integer(number);
    case TYPE_QUANTITY:
        return json_real(read_quantity(problems, node, keys[key].unit));
    case TYPE_FLAG:
        node_choice(problems, node, WORDS("true", "false", "yes", "no", "on", "off"), &number);
        return json_boolean(number % 2 == 0);
    case TYPE_TEXT:
        if (key == EXPECT_TESTS_LAUNCHER)
            return read_launcher(problems, node);
        return read_text(problems, node, allowed[key].words);
    case TYPE_TEXTS:
    case TYPE_NAMES:
        return read_texts(problems, node, allowed[key].words);
    case TYPE_VERSIONS:
        return read_versions(problems, node);
    case TYPE_MEMORY:
        return read_memory_size(problems, node);
    default:
        node_seconds(problems, node, &seconds);
        return json_real(seconds);
    }
}

static json_t *read_group(Problems *problems, const Node *node, const char *group)
{
    const char *names[G_N_ELEMENTS(keys) + 1] = {0}, **next = names;
    json_t *values = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const char *rest = g_str_has_prefix(keys[i].path, group) ? keys[i].path + strlen(group) : "?";
        if (!*rest) {
            json_decref(values);
            return read_value(problems, node, (ExpectKey)i);
        }
        if (*rest == '/' && node_get(node, *next++ = rest + 1))
            json_object_set_new(values, rest + 1,
                                read_value(problems, node_get(node, rest + 1), (ExpectKey)i));
    }
    node_map(problems, node, names);
    return values;
}

void expect_read(Site *site, Problems *problems, const Node *node, Expect *expect)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "disks", "pcie", NULL);
    expect->disks = read_list(site, problems, node_get(node, "disks"), read_disk_group);
    expect->pcie = read_list(site, problems, node_get(node, "pcie"), read_pcie_device);
    expect->keys = node ? site_own(site, json_object(), (GDestroyNotify)json_delete) : NULL;
    for (size_t i = 0; node && i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *group = g_strndup(keys[i].path, strcspn(keys[i].path, "/"));
        g_strv_builder_add(builder, group);
        if (node_get(node, group) && !json_object_get(expect->keys, group))
            json_object_set_new(expect->keys, group, read_group(problems, node_get(node, group), group));
    }
    g_auto(GStrv) groups = g_strv_builder_end(builder);
    node_map(problems, node, (const char *const *)groups);
}

void expect_merge(Site *site, Expect *expect, const Expect *over)
{
    expect->disks = over->disks ? over->disks : expect->disks;
    expect->pcie = over->pcie ? over->pcie : expect->pcie;
    if (expect->keys && over->keys) {
        expect->keys = site_own(site, json_copy(expect->keys), (GDestroyNotify)json_delete);
        json_object_update(expect->keys, over->keys);
    } else if (over->keys) {
        expect->keys = over->keys;
    }
}
