#include "base/json.h"

json_t *json_at(const json_t *object, const char *path)
{
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        object = json_object_getn(object, path, slash - path);
    return json_object_get(object, path);
}

const char *json_text(const json_t *object, const char *path)
{
    return json_string_value(json_at(object, path));
}

gint64 json_int(const json_t *object, const char *path)
{
    return json_integer_value(json_at(object, path));
}

double json_quantity(const json_t *object, const char *path)
{
    const json_t *value = json_at(object, path);
    double number =
        json_is_string(value) ? g_ascii_strtod(json_string_value(value), NULL) : json_number_value(value);
    return number > -1e18 && number < 1e18 ? number : 0;
}

char *json_dup_trimmed(const json_t *object, const char *path)
{
    char *copy = g_strdup(json_text(object, path));
    if (copy && !*g_strstrip(copy))
        g_clear_pointer(&copy, g_free);
    return copy;
}

json_t *json_from_text(const char *text)
{
    json_t *json = json_string(text);
    g_autofree char *valid = text && !json ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json;
}

json_t *json_from_words(const char *const *words)
{
    json_t *array = json_array();
    for (; words && *words; words++)
        json_array_append_new(array, json_from_text(*words));
    return array;
}

char **json_to_words(const json_t *array)
{
    char **words = g_new0(char *, json_array_size(array) + 1);
    size_t count = 0;
    JSON_EACH (word, array)
        if (json_is_string(word))
            words[count++] = g_strdup(json_string_value(word));
    return words;
}

void json_put(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_from_text(text));
}

void json_give(json_t *object, const char *key, char *text)
{
    json_put(object, key, text);
    g_free(text);
}

json_t *json_ensure(json_t *object, const char *key, json_t *empty)
{
    if (!json_object_get(object, key))
        json_object_set(object, key, empty);
    json_decref(empty);
    return json_object_get(object, key);
}

void json_append_to(json_t *object, const char *key, const char *text)
{
    json_array_append_new(json_ensure(object, key, json_array()), json_from_text(text));
}

char *json_to_text(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
}
