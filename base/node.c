#include "base/node.h"

#include "base/range.h"
#include "base/text.h"
#include "base/text_file.h"

const Node *node_key(const Node *map, guint index)
{
    return map->items[2 * (size_t)index];
}

const Node *node_value(const Node *map, guint index)
{
    return map->items[2 * (size_t)index + 1];
}

const Node *node_get(const Node *map, const char *key)
{
    for (guint i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (same(node_key(map, i)->text, key))
            return node_value(map, i);
    return NULL;
}

const Node *node_need(Problems *problems, const Node *map, const char *key)
{
    const Node *value = node_get(map, key);
    if (!value)
        problems_add(problems, map->place, "'%s' is missing", key);
    return value;
}

static bool is_empty(const Node *node)
{
    return !node || same(node->text, "");
}

bool node_map(Problems *problems, const Node *node, const char *const *keys)
{
    if (is_empty(node))
        return false;
    if (node->kind != NODE_MAP) {
        problems_add(problems, node->place, "expected a mapping (key: value)");
        return false;
    }
    for (guint i = 0; keys && i < node->count; i++) {
        const Node *key = node_key(node, i);
        if (g_strv_contains(keys, key->text))
            continue;
        /* "password:hunter2" is one key to YAML, so nothing past a separator is repeated. */
        g_autofree char *word = g_strndup(key->text, strcspn(key->text, ":= ")),
                        *all = g_strjoinv(", ", (char **)keys);
        if (strlen(word) < strlen(key->text) && g_strv_contains(keys, word))
            problems_add(problems, key->place, "'%s' needs a colon and a space after it", word);
        else if (key->may_be_secret)
            problems_add(problems, key->place,
                         "unknown key; the keys here are %s. A password with a comma in it needs quotes",
                         all);
        else
            problems_add(problems, key->place, "unknown key '%.60s'; did you mean '%s'?", word,
                         text_nearest(word, keys));
    }
    return true;
}

guint node_count(const Node *node)
{
    if (is_empty(node))
        return 0;
    return node->kind == NODE_LIST ? node->count : 1;
}

const Node *node_at(const Node *node, guint index)
{
    return node->kind == NODE_LIST ? node->items[index] : node;
}

bool node_text(Problems *problems, const Node *node, const char **text)
{
    if (!node)
        return false;
    if (node->kind != NODE_SCALAR || !*node->text) {
        problems_add(problems, node->place,
                     node->text ? "a value is missing here" : "expected a single value");
        return false;
    }
    *text = node->text;
    return true;
}

static bool expected(Problems *problems, const Node *node, const char *what)
{
    problems_add(problems, node->place, "expected %s, not '%.60s'", what, node->text);
    return false;
}

bool node_int(Problems *problems, const Node *node, int least, int most, int *value)
{
    const char *text;
    gint64 number;
    if (!node_text(problems, node, &text))
        return false;
    if (!g_ascii_string_to_signed(text, 10, least, most, &number, NULL)) {
        g_autofree char *what = g_strdup_printf("a whole number from %d to %d", least, most);
        return expected(problems, node, what);
    }
    *value = (int)number;
    return true;
}

bool node_choice(Problems *problems, const Node *node, const char *const *choices, int *index)
{
    const char *text;
    if (!node_text(problems, node, &text))
        return false;
    for (int i = 0; choices[i]; i++)
        if (same_nocase(text, choices[i])) {
            *index = i;
            return true;
        }
    g_autofree char *what = g_strjoinv(" or ", (char **)choices);
    return expected(problems, node, what);
}

bool node_seconds(Problems *problems, const Node *node, double *seconds)
{
    const char *text;
    double value;
    if (!node_text(problems, node, &text))
        return false;
    if (!text_parse_seconds(text, &value) || value > 7 * 24 * 3600)
        return expected(problems, node, "a time such as 90s, 15m or 2h, up to 168h");
    *seconds = value;
    return true;
}

bool node_bytes(Problems *problems, const Node *node, gint64 *bytes)
{
    const char *text;
    return node_text(problems, node, &text) &&
           (text_parse_bytes(text, bytes) || expected(problems, node, "a size such as 960GB or 1.75TiB"));
}

char *node_path(Problems *problems, const Node *node)
{
    const char *text;
    if (!node_text(problems, node, &text))
        return NULL;
    if (g_str_has_prefix(text, "~/"))
        return g_build_filename(g_get_home_dir(), text + 2, NULL);
    g_autofree char *directory = g_path_get_dirname(node->place.file);
    return g_path_is_absolute(text) || same(directory, ".") ? g_strdup(text)
                                                            : g_build_filename(directory, text, NULL);
}

char *node_read_file(Problems *problems, const Node *node)
{
    g_autofree char *path = node_path(problems, node);
    g_autoptr(GError) error = NULL;
    char *text = path ? text_file_read(path, &error) : NULL;
    if (error)
        problems_add(problems, node->place, "%s", error->message);
    return text;
}

GPtrArray *node_range(Problems *problems, const Node *node)
{
    const char *text;
    g_autoptr(GError) error = NULL;
    GPtrArray *names = node_text(problems, node, &text) ? range_expand(text, &error) : NULL;
    if (error)
        problems_add(problems, node->place, "%s", error->message);
    return names;
}
