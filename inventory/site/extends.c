#include "inventory/site/extends.h"

#include "base/node.h"
#include "base/text.h"

#define MAX_CHAIN 64

typedef enum {
    MERGE_LAYERS, /* as a later site file goes over an earlier one */
    MERGE_KEYS,   /* the keys of this mapping, and no further */
    MERGE_DEEP,
} Merge;

typedef struct {
    Site *site;
    Problems *problems;
    GHashTable *profiles;
    GHashTable *resolved; /* name to its one layer */
    GPtrArray *chain;     /* the names that are being resolved, the child first */
} Resolver;

/* The keys of a secret, or of a choice of disk, make sense only together. */
static bool merges_by_key(Merge merge, const char *key)
{
    if (merge == MERGE_DEEP)
        return !g_strv_contains(WORDS("password", "previous_password", "initial_password", "root_disk"), key);
    return merge == MERGE_LAYERS && g_strv_contains(WORDS("bmc", "bios", "expect", "severity"), key);
}

static const Node *merge_nodes(Site *site, const Node *below, const Node *over, Merge merge)
{
    if (!below || !over || below->kind != NODE_MAP || over->kind != NODE_MAP)
        return over;
    Node *both = site_own(site, g_new(Node, 1), g_free);
    *both = (Node){.kind = NODE_MAP, .place = over->place};
    both->items = site_own(site, g_new(const Node *, 2 * ((size_t)below->count + over->count) + 1), g_free);
    const Node **next = both->items;
    for (guint i = 0; i < below->count; i++) {
        const char *key = node_key(below, i)->text;
        const Node *value = node_get(over, key);
        if (!value)
            value = node_value(below, i);
        else if (merges_by_key(merge, key))
            value = merge_nodes(site, node_value(below, i), value, merge == MERGE_DEEP ? merge : MERGE_KEYS);
        *next++ = node_key(below, i);
        *next++ = value;
    }
    for (guint i = 0; i < over->count; i++)
        if (!node_get(below, node_key(over, i)->text)) {
            *next++ = node_key(over, i);
            *next++ = node_value(over, i);
        }
    both->count = (guint)(next - both->items) / 2;
    return both;
}

static bool may_extend(const Resolver *resolver, const Node *parent)
{
    if (!g_hash_table_contains(resolver->profiles, parent->text)) {
        g_autofree const char **known =
            (const char **)g_hash_table_get_keys_as_array(resolver->profiles, NULL);
        problems_add(resolver->problems, parent->place, "unknown profile '%.60s'; did you mean '%s'?",
                     parent->text, text_nearest(parent->text, known));
        return false;
    }
    guint first;
    if (g_ptr_array_find_with_equal_func(resolver->chain, parent->text, g_str_equal, &first)) {
        g_autoptr(GString) circle = g_string_new(NULL);
        for (guint i = first; i < resolver->chain->len; i++)
            g_string_append_printf(circle, "%s extends ", (char *)resolver->chain->pdata[i]);
        problems_add(resolver->problems, parent->place, "a profile cannot extend itself: %s%s", circle->str,
                     parent->text);
        return false;
    }
    if (resolver->chain->len < MAX_CHAIN)
        return true;
    problems_add(resolver->problems, parent->place, "profiles extend each other past the limit of %d levels",
                 MAX_CHAIN);
    return false;
}

/* NULL for a profile that is empty. */
static const Node *resolve(Resolver *resolver, const char *name)
{
    if (g_hash_table_contains(resolver->resolved, name))
        return g_hash_table_lookup(resolver->resolved, name);
    const GPtrArray *layers = g_hash_table_lookup(resolver->profiles, name);
    const Node *whole = NULL;
    FOR_EACH (const Node, layer, layers)
        whole = merge_nodes(resolver->site, whole, layer, MERGE_LAYERS);
    const Node *parent = node_get(whole, "extends");
    const char *parent_name;
    g_ptr_array_add(resolver->chain, (char *)name);
    if (node_text(resolver->problems, parent, &parent_name) && may_extend(resolver, parent))
        whole = merge_nodes(resolver->site, resolve(resolver, parent_name), whole, MERGE_DEEP);
    g_ptr_array_remove_index(resolver->chain, resolver->chain->len - 1);
    g_hash_table_insert(resolver->resolved, (char *)name, (Node *)whole);
    return whole;
}

void extends_resolve(Site *site, GHashTable *profiles, Problems *problems)
{
    g_autoptr(GHashTable) resolved = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) chain = g_ptr_array_new();
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(profiles), (GCompareFunc)strcmp);
    Resolver resolver = {site, problems, profiles, resolved, chain};
    for (const GList *name = names; name; name = name->next) {
        const Node *whole = resolve(&resolver, name->data);
        GPtrArray *layers = g_hash_table_lookup(profiles, name->data);
        if (!node_get(whole, "extends"))
            continue;
        g_ptr_array_set_size(layers, 0);
        g_ptr_array_add(layers, (Node *)whole);
    }
}

/* Adds the paths of the keys that `brought` has, and the others lack. */
static void find_lost(const Node *brought, const Node *kept, const Node *inherited, const char *path,
                      GPtrArray *lost)
{
    if (!brought || brought->kind != NODE_MAP || brought == kept)
        return;
    for (guint i = 0; i < brought->count; i++) {
        const char *key = node_key(brought, i)->text;
        g_autofree char *inner = g_strjoin(".", path, key, NULL);
        if (node_get(kept, key) || node_get(inherited, key))
            find_lost(node_value(brought, i), node_get(kept, key), node_get(inherited, key), inner, lost);
        else if (!g_ptr_array_find_with_equal_func(lost, inner, g_str_equal, NULL))
            g_ptr_array_add(lost, g_steal_pointer(&inner));
    }
}

void extends_review_merges(Site *site, const Node *layer, const Node *inherited)
{
    const Node *expect = node_get(layer, "expect"), *more = node_get(inherited, "expect");
    if (!expect)
        return;
    g_autoptr(GPtrArray) lost = g_ptr_array_new_with_free_func(g_free);
    for (const Node **merge = layer->merges; merge && *merge; merge++)
        for (guint i = 0; i < node_count(*merge); i++)
            find_lost(node_get(node_at(*merge, i), "expect"), expect, more, "expect", lost);
    for (const Node **merge = expect->merges; merge && *merge; merge++)
        for (guint i = 0; i < node_count(*merge); i++)
            find_lost(node_at(*merge, i), expect, more, "expect", lost);
    if (lost->len == 0)
        return;
    g_ptr_array_add(lost, NULL);
    g_autofree char *keys = g_strjoinv(", ", (char **)lost->pdata);
    problems_warn(site->warnings, layer->place,
                  "'<<' merges only the top level, so this drops %s; a profile keeps them with 'extends'",
                  keys);
}
