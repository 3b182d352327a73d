#include "vm-lab/tools/keys.h"

#include "base/node.h"

bool keys_admit(const char *file, const char *key)
{
    g_auto(GStrv) lines = g_strsplit(file, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) words = g_strsplit_set(g_strstrip(*line), " \t", -1);
        if (**line != '#' && g_strv_contains((const char *const *)words, key))
            return true;
    }
    return false;
}

char *keys_of_user_data(const char *user_data)
{
    g_autoptr(Documents) documents = documents_new();
    g_autoptr(Problems) problems = problems_new();
    const Node *root = g_str_has_prefix(user_data, "#cloud-config")
                           ? documents_parse(documents, "user-data", user_data, problems)
                           : NULL,
               *users = node_get(root, "users"),
               *keys = node_get(node_count(users) ? node_at(users, 0) : NULL, "ssh_authorized_keys");
    GString *file = g_string_new(NULL);
    for (guint i = 0; i < node_count(keys); i++)
        if (node_at(keys, i)->kind == NODE_SCALAR)
            g_string_append_printf(file, "%s\n", node_at(keys, i)->text);
    return g_string_free(file, FALSE);
}

/* Decodes a variable of the script. */
static char *read_variable(const char *const *script, const char *assignment)
{
    for (; *script; script++) {
        if (!g_str_has_prefix(*script, assignment))
            continue;
        gsize length;
        g_autofree char *bytes = (char *)g_base64_decode(*script + strlen(assignment), &length);
        return length ? g_strndup(bytes, length) : NULL;
    }
    return NULL;
}

static char *exchange_file(System *system, const char *const *script, int *status)
{
    g_autofree char *old = read_variable(script, "old="), *new = read_variable(script, "new=");
    if (new && !same(old, system->authorized_keys)) {
        *status = 1;
        return g_strdup("");
    }
    if (new)
        set_text(&system->authorized_keys, new);
    g_autofree char *code =
        g_base64_encode((const guchar *)system->authorized_keys, strlen(system->authorized_keys));
    return g_strconcat("file=", code, NULL);
}

char *keys_answer(System *system, const char *section, const char *const *script, int *status)
{
    if (same(section, "authorized-keys.txt"))
        return exchange_file(system, script, status);
    if (same(section, "instance.txt"))
        return g_strconcat(system->instance, "\n", NULL);
    return same(section, "user-data.txt") ? g_strdup(system->user_data) : NULL;
}
