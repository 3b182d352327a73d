#include "redfish/collection.h"

#define MAX_PAGES 64

static bool has_resource(const json_t *resources, const char *uri)
{
    for (size_t i = 0; i < json_array_size(resources); i++)
        if (same(json_text(json_array_get(resources, i), "@odata.id"), uri))
            return true;
    return false;
}

bool collection_follow(Bmc *bmc, const json_t *links, json_t *resources, GError **error)
{
    if (json_array_size(resources) + json_array_size(links) > COLLECTION_MAX_MEMBERS)
        return fail(error, ERR_REFUSED, "a collection is past the limit of %d members",
                    COLLECTION_MAX_MEMBERS);
    size_t i;
    json_t *link;
    json_array_foreach (links, i, link) {
        const char *uri = json_text(link, "@odata.id");
        if (!uri || has_resource(resources, uri))
            continue;
        json_t *resource = json_at(link, "Id") ? json_incref(link) : bmc_get(bmc, uri, error);
        if (!resource)
            return false;
        json_put(resource, "@odata.id", uri);
        json_array_append_new(resources, resource);
    }
    return true;
}

static json_t *read_first_page(Bmc *bmc, const char *uri, GError **error)
{
    const json_t *root = bmc_root(bmc, error);
    if (!root)
        return NULL;
    if (json_is_true(json_at(root, "ProtocolFeaturesSupported/ExpandQuery/NoLinks"))) {
        g_autofree char *expanded = g_strconcat(uri, "?$expand=.", NULL);
        json_t *page = bmc_get(bmc, expanded, error);
        if (page || (*error)->code != ERR_REFUSED)
            return page;
        g_clear_error(error);
    }
    return bmc_get(bmc, uri, error);
}

json_t *collection_read(Bmc *bmc, const char *uri, GError **error)
{
    g_autoptr(json_t) resources = json_array();
    g_autoptr(json_t) page = read_first_page(bmc, uri, error);
    for (int pages = 1; page && collection_follow(bmc, json_at(page, "Members"), resources, error); pages++) {
        g_autofree char *next = json_dup_trimmed(page, "Members@odata.nextLink");
        if (!next)
            return g_steal_pointer(&resources);
        if (pages == MAX_PAGES)
            return fail_null(error, ERR_REFUSED, "%.120s is past the limit of %d pages", uri, MAX_PAGES);
        json_decref(page);
        page = bmc_get(bmc, next, error);
    }
    return NULL;
}
