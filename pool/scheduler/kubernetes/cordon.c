#include "pool/scheduler/kubernetes/cordon.h"

#define ANNOTATION "rackwake/drain"

/* A kubelet writes to its node too, so a conflict is ordinary. */
#define ATTEMPTS 5

typedef struct {
    const char *annotation;
    bool ours, theirs; /* Both are true if somebody else has applied the flag as well. */
} Cordon;

static Cordon cordon_of(const json_t *node)
{
    const json_t *annotations = json_at(node, "metadata/annotations");
    Cordon cordon = {.annotation = json_string_value(json_object_get(annotations, ANNOTATION))};
    if (!json_is_true(json_at(node, "spec/unschedulable")))
        return cordon;
    JSON_EACH (entry, json_at(node, "metadata/managedFields")) {
        if (!json_at(entry, "fieldsV1/f:spec/f:unschedulable"))
            continue;
        if (same(json_text(entry, "manager"), API_FIELD_MANAGER))
            cordon.ours = cordon.annotation != NULL;
        else
            cordon.theirs = true;
    }
    if (!cordon.ours)
        cordon.theirs = true;
    return cordon;
}

json_t *cordon_describe(const json_t *node)
{
    Cordon cordon = cordon_of(node);
    json_t *description = json_object();
    if (cordon.annotation)
        json_put(description, "ours", cordon.ours ? cordon.annotation : "");
    if (cordon.theirs)
        json_object_set_new(description, "theirs", json_true());
    return description;
}

/* The resourceVersion makes a change apply only to the node as it was read. The UID keeps an apply from
 * making a deleted node anew. */
static json_t *change_of(const json_t *node, const char *annotation, bool unschedulable)
{
    json_t *metadata = json_pack("{s:{s:s?}}", "annotations", ANNOTATION, annotation);
    for (const char *const *key = WORDS("name", "uid", "resourceVersion"); *key; key++)
        json_put(metadata, *key, json_text(json_at(node, "metadata"), *key));
    return json_pack("{s:s,s:s,s:o,s:{s:b}}", "apiVersion", "v1", "kind", "Node", "metadata", metadata,
                     "spec", "unschedulable", unschedulable);
}

static bool settle(Api *api, const char *link, const json_t *node, const char *reason, GError **error)
{
    Cordon cordon = cordon_of(node);
    if (reason && cordon.ours && same(reason, cordon.annotation))
        return true;
    if (reason && (cordon.ours || !cordon.theirs)) {
        g_autoptr(json_t) fields = change_of(node, reason, true);
        return api_patch(api, link, PATCH_APPLY, fields, error);
    }
    /* A shared cordon keeps our annotation, so that we can end it once the other manager has let go. */
    if (!cordon.annotation || (cordon.ours && cordon.theirs))
        return true;
    /* An apply that gave up our fields would also remove each taint that has no manager. */
    g_autoptr(json_t) patch = change_of(node, NULL, cordon.theirs);
    return api_patch(api, link, PATCH_MERGE, patch, error);
}

static char *node_link(const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    return g_strconcat("/api/v1/nodes/", escaped, NULL);
}

static bool forgive_absence(GError **cause, GError **error)
{
    if (!*cause || (*cause)->code == ERR_MISSING)
        return true;
    g_propagate_error(error, g_steal_pointer(cause));
    return false;
}

bool cordon_set(Api *api, const char *name, const char *reason, GError **error)
{
    g_autofree char *link = node_link(name);
    g_autoptr(GError) cause = NULL;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        g_clear_error(&cause);
        g_autoptr(json_t) node = api_get(api, link, &cause);
        if (!node || settle(api, link, node, reason, &cause) || cause->code != ERR_BUSY)
            break;
    }
    return forgive_absence(&cause, error);
}

bool cordon_read(Api *api, const char *name, bool *is_cordoned, GError **error)
{
    g_autofree char *link = node_link(name);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) node = api_get(api, link, &cause);
    *is_cordoned = json_is_true(json_at(node, "spec/unschedulable"));
    return forgive_absence(&cause, error);
}
