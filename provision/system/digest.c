#include "provision/system/digest.h"

#include "base/node.h"
#include "base/text.h"
#include "provision/system/user_data.h"

#define DIGITS 12

static json_t *digest_text(const char *key, const char *text)
{
    g_autofree char *hex =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key), text, -1);
    return json_stringn(hex, DIGITS);
}

static json_t *to_json(const Node *node)
{
    if (node->kind == NODE_SCALAR)
        return node->text ? json_from_text(node->text) : json_null();
    json_t *json = node->kind == NODE_MAP ? json_object() : json_array();
    for (guint i = 0; i < node->count; i++)
        if (node->kind == NODE_MAP)
            json_object_set_new(json, node_key(node, i)->text, to_json(node_value(node, i)));
        else
            json_array_append_new(json, to_json(node->items[i]));
    return json;
}

/* A site's own template may give a script in place of a cloud-config. */
static json_t *split(const char *user_data)
{
    g_autoptr(Documents) documents = documents_new();
    g_autoptr(Problems) problems = problems_new();
    const Node *root = documents_parse(documents, "user-data", user_data, problems);
    if (root && root->kind == NODE_MAP && g_str_has_prefix(user_data, "#cloud-config") &&
        problems_check(problems, NULL))
        return to_json(root);
    return json_pack("{so}", "its text", json_from_text(user_data));
}

json_t *digest_user_data(const Site *site, const Host *host, const char *key, GError **error)
{
    Host nameless = *host;
    nameless.name = "host";
    nameless.address = "0.0.0.0";
    g_autoptr(json_t) values = user_data_sample_values(site, &nameless, NULL);
    g_autofree char *user_data = user_data_render(site, &nameless, values, NULL, error);
    if (!user_data)
        return NULL;
    g_autoptr(json_t) parts = split(user_data);
    json_t *digests = json_object(), *value;
    const char *name;
    json_object_foreach (parts, name, value) {
        g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS);
        json_object_set_new(digests, name, digest_text(key, text));
    }
    return json_pack("{so so}", "key", digest_text(key, ""), "parts", digests);
}

char *digest_group_of(const Host *host)
{
    return g_strdup_printf("%p %p %p %s\n%s", (void *)host->setup, (void *)host->network, (void *)host->link,
                           host->profile ? host->profile : "", host->rack ? host->rack : "");
}

bool digest_is_comparable(const json_t *one, const json_t *other)
{
    return same(json_text(one, "key"), json_text(other, "key"));
}

char *digest_compare(const json_t *one, const json_t *other)
{
    json_t *ones = json_at(one, "parts"), *others = json_at(other, "parts"), *value;
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    const char *name;
    json_object_foreach (ones, name, value)
        if (!json_equal(value, json_object_get(others, name)))
            g_ptr_array_add(names, (char *)name);
    json_object_foreach (others, name, value)
        if (!json_object_get(ones, name))
            g_ptr_array_add(names, (char *)name);
    g_ptr_array_sort(names, text_compare);
    return names->len ? g_strjoinv(", ", (char **)names->pdata) : NULL;
}
