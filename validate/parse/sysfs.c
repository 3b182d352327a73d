#include "validate/parse/sysfs.h"

/* Paths and values both hold colons. A file's name does not, and starts with a letter, unlike a PCI address.
 */
static char *find_value(char *line)
{
    for (char *slash = line; (slash = strchr(slash, '/')); slash++) {
        size_t length = strspn(slash + 1, G_CSET_a_2_z "_");
        if (length && slash[1 + length] == ':')
            return slash;
    }
    return NULL;
}

static json_t *parse(const Snapshot *snapshot, const char *name, GError **error)
{
    const char *text = snapshot_read(snapshot, name, error);
    if (!text)
        return NULL;
    if (!g_str_has_suffix(text, "\n"))
        return fail_null(error, ERR_INPUT, "%s is cut short", name);
    g_autoptr(json_t) tree = json_object();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *slash = find_value(*line), *colon = slash ? strchr(slash, ':') : NULL;
        if (!colon)
            continue;
        *slash = *colon = '\0';
        if (!json_object_get(tree, *line))
            json_object_set_new(tree, *line, json_object());
        json_put(json_object_get(tree, *line), slash + 1, g_strstrip(colon + 1));
    }
    return json_object_size(tree) ? g_steal_pointer(&tree)
                                  : fail_null(error, ERR_INPUT, "%s has no path:value lines", name);
}

json_t *sysfs_read(const Snapshot *snapshot, const char *name, GError **error)
{
    return snapshot_parse(snapshot, name, parse, error);
}
