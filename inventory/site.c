#include "inventory/site.h"

#include "inventory/cabling.h"
#include "inventory/link.h"
#include "inventory/severity.h"
#include "inventory/site/hosts.h"
#include "inventory/site/settings.h"
#include "inventory/waiver.h"

#include <sys/stat.h>

typedef struct {
    void *data;
    GDestroyNotify destroy;
} Owned;

void *site_own(Site *site, void *data, GDestroyNotify destroy)
{
    if (data)
        g_array_append_vals(site->owned, &(Owned){data, destroy}, 1);
    return data;
}

void site_read_path(Site *site, Problems *problems, const Node *node, const char **path)
{
    const char *read = site_own(site, node_path(problems, node), g_free);
    if (read)
        *path = read;
}

static Site *site_new(void)
{
    Site *site = g_new(Site, 1);
    *site = (Site){
        .networks = g_ptr_array_new(),
        .hosts = g_ptr_array_new(),
        .hooks = g_ptr_array_new_with_free_func(g_free),
        .cables = g_ptr_array_new_with_free_func(g_free),
        .hosts_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .hosts_by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .plugs_by_end = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .spots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .plan_texts = g_string_chunk_new(1 << 16),
        .documents = documents_new(),
        .owned = g_array_new(FALSE, FALSE, sizeof(Owned)),
    };
    settings_set_defaults(site);
    return site;
}

void site_free(Site *site)
{
    if (!site)
        return;
    for (guint i = 0; i < site->owned->len; i++) {
        Owned owned = g_array_index(site->owned, Owned, i);
        owned.destroy(owned.data);
    }
    g_array_unref(site->owned);
    g_ptr_array_unref(site->networks);
    g_ptr_array_unref(site->hosts);
    g_ptr_array_unref(site->hooks);
    g_ptr_array_unref(site->cables);
    g_hash_table_unref(site->hosts_by_name);
    g_hash_table_unref(site->hosts_by_identity);
    g_hash_table_unref(site->plugs_by_end);
    g_hash_table_unref(site->devices);
    g_hash_table_unref(site->spots);
    g_string_chunk_free(site->plan_texts);
    documents_free(site->documents);
    g_free(site);
}

Host *site_find_identity(const Site *site, const char *identity)
{
    g_autofree char *key = g_ascii_strdown(identity ? identity : "", -1);
    return g_hash_table_lookup(site->hosts_by_identity, key);
}

Host *site_find_host(const Site *site, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_hash_table_lookup(site->hosts_by_name, lower);
}

static char *ledger_beside(const char *file)
{
    const char *slash = strrchr(file, '/'), *dot = strrchr(slash ? slash : file, '.');
    return g_strdup_printf("%.*s.db", (int)(dot ? dot - file : (long)strlen(file)), file);
}

/* One more file must not lead to another ledger, where every host would look new. */
static void find_ledger(Site *site, const char *const *paths)
{
    struct stat found = {0}, info;
    for (const char *const *path = paths; *path; path++) {
        const char *ledger = site_own(site, ledger_beside(*path), g_free);
        if (!site->state)
            site->state = ledger;
        if (stat(ledger, &info) < 0)
            continue;
        if (!found.st_mode) {
            site->state = ledger;
            found = info;
        } else if (info.st_dev != found.st_dev || info.st_ino != found.st_ino) {
            site->second_state = ledger;
        }
    }
}

Site *site_load(const char *const *paths, bool with_plan, Problems *problems)
{
    g_autoptr(Site) site = site_new();
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    const Node *cabling = NULL, *version = NULL;
    guint files = 0;
    for (; paths[files]; files++) {
        const Node *root = documents_load(site->documents, paths[files], NULL, problems);
        if (!settings_read(site, problems, root))
            continue;
        cabling = node_get(root, "cabling") ? node_get(root, "cabling") : cabling;
        version = version ? version : node_get(root, "version");
        g_ptr_array_add(roots, (Node *)root);
    }
    if (roots->len < files)
        return NULL;
    if (!version)
        problems_add(problems, (Place){paths[0], 1, 1}, "'version: %d' is missing", SITE_VERSION);
    site->shares_state = site->state;
    if (!site->state)
        find_ledger(site, paths);
    hosts_read(site, roots, problems);
    settings_cross_check(site, problems, roots);
    link_check_boot_addresses(site, problems);
    cabling_read(site, with_plan ? cabling : NULL, problems);
    severity_read_sitewide(site, problems, roots);
    FOR_EACH (const Node, root, roots)
        waivers_read(site, problems, node_get(root, "waivers"));
    return problems_count(problems) ? NULL : g_steal_pointer(&site);
}
