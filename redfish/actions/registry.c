#include "redfish/actions/registry.h"

#include "base/text.h"

#define LISTED_VALUES 12

/* Dell's Bios names another version of the registry than the one that it lists. */
static const json_t *find_file(Tree *tree, const char *name)
{
    g_autofree char *glob = g_strconcat("*/", name, "*", NULL);
    const char *chosen = NULL;
    JSON_EACH (link, json_at(tree_follow(tree, tree_root(tree), "Registries"), "Members"))
        if ((name && text_fits_glob(uri_of(link), glob)) ||
            (!chosen && text_fits_glob(uri_of(link), "*/BiosAttributeRegistry*")))
            chosen = uri_of(link);
    return tree_get(tree, chosen);
}

const json_t *registry_read(Tree *tree, const char *name)
{
    const char *uri = NULL;
    JSON_EACH (location, json_at(find_file(tree, name), "Location"))
        if (!uri || text_fits_glob(json_text(location, "Language"), "en*"))
            uri = json_text(location, "Uri");
    const json_t *registry = tree_get(tree, uri);
    /* Supermicro gives the URI from below the service root. */
    g_autofree char *whole =
        uri && !text_matches(uri, "/redfish/") ? g_strconcat("/redfish/v1", uri, NULL) : NULL;
    return json_at(registry ? registry : tree_get(tree, whole), "RegistryEntries");
}

static bool has_value(const json_t *entry, const char *field, const json_t *value)
{
    JSON_EACH (choice, json_at(entry, "Value"))
        if (json_equal(json_at(choice, field), value))
            return true;
    return false;
}

/* Supermicro's settings hold the display names, and its ValueNames are numbers. */
static char *judge_choice(const json_t *entry, const json_t *value, const json_t *current)
{
    const char *field =
        !has_value(entry, "ValueName", current) && has_value(entry, "ValueDisplayName", current)
            ? "ValueDisplayName"
            : "ValueName";
    if (has_value(entry, field, value) || !json_is_string(value))
        return NULL;
    GString *text = g_string_new("takes ");
    JSON_EACH (choice, json_at(entry, "Value"))
        if (choice_i <= LISTED_VALUES && json_text(choice, field))
            g_string_append_printf(text, "%s, ", choice_i < LISTED_VALUES ? json_text(choice, field) : "...");
    g_string_append_printf(text, "not '%s'", json_string_value(value));
    return g_string_free(text, FALSE);
}

static bool is_within(const json_t *entry, const char *least, const char *most, gint64 number)
{
    return (!json_is_integer(json_at(entry, least)) || number >= json_int(entry, least)) &&
           (!json_is_integer(json_at(entry, most)) || number <= json_int(entry, most));
}

/* A setting is often read-only only because of another. If that one changes too, the BMC is left to decide.
 */
static char *judge_writable(const json_t *registry, const json_t *entry, const json_t *changes)
{
    if (!json_is_true(json_at(entry, "ReadOnly")) && !json_is_true(json_at(entry, "Immutable")))
        return NULL;
    const char *cause = NULL;
    JSON_EACH (rule, json_at(registry, "Dependencies")) {
        if (!json_equal(json_at(rule, "Dependency/MapToAttribute"), json_at(entry, "AttributeName")) ||
            !same(json_text(rule, "Dependency/MapToProperty"), "ReadOnly"))
            continue;
        JSON_EACH (condition, json_at(rule, "Dependency/MapFrom"))
            if ((cause = json_text(condition, "MapFromAttribute")) && json_object_get(changes, cause))
                return NULL;
    }
    return cause ? g_strdup_printf("is read-only with the present value of %s", cause)
                 : g_strdup("is read-only");
}

static char *judge_value(const json_t *entry, const json_t *value, const json_t *current)
{
    const char *type = json_text(entry, "Type"), *text = json_string_value(value);
    if (same(type, "Password"))
        return g_strdup("is a password, which cannot be read back");
    if (same(type, "Enumeration") && json_array_size(json_at(entry, "Value")))
        return judge_choice(entry, value, current);
    if (json_is_integer(value) && !is_within(entry, "LowerBound", "UpperBound", json_integer_value(value)))
        return g_strdup_printf(
            "takes %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT ", not %" JSON_INTEGER_FORMAT,
            json_int(entry, "LowerBound"), json_int(entry, "UpperBound"), json_integer_value(value));
    if (text && *text && !is_within(entry, "MinLength", "MaxLength", (gint64)strlen(text)))
        return g_strdup_printf("takes %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT " characters",
                               json_int(entry, "MinLength"), json_int(entry, "MaxLength"));
    return NULL;
}

void registry_check(const json_t *registry, const json_t *changes, const json_t *current, GPtrArray *findings)
{
    JSON_EACH (entry, json_at(registry, "Attributes")) {
        const char *name = json_text(entry, "AttributeName");
        const json_t *value = name ? json_object_get(changes, name) : NULL;
        g_autofree char *fault = value ? judge_value(entry, value, json_object_get(current, name)) : NULL;
        if (value && (fault || (fault = judge_writable(registry, entry, changes))))
            findings_add(findings, CODE_BIOS_UNKNOWN, name, "%s %s", name, fault);
    }
}
