#include "redfish/bios.h"

#include "base/text.h"

void bios_diff_free(BiosDiff *diff)
{
    if (!diff)
        return;
    json_decref(diff->changes);
    json_decref(diff->current);
    json_decref(diff->unstaged);
    g_free(diff->settings_uri);
    g_free(diff);
}

char *bios_value_text(const json_t *value)
{
    return json_is_string(value) ? g_strdup(json_string_value(value)) : json_to_text(value);
}

/* The text as a value of the same type as `like`, or NULL when it is not one. */
static json_t *typed_like(const json_t *like, const char *text)
{
    gint64 number;
    if (json_is_integer(like))
        return g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &number, NULL)
                   ? json_integer(number)
                   : NULL;
    if (json_is_boolean(like))
        return same_nocase(text, "true") || same_nocase(text, "false")
                   ? json_boolean(same_nocase(text, "true"))
                   : NULL;
    return json_string(text);
}

static void report_unknown(json_t *attributes, const char *name, GPtrArray *findings)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (void *at = json_object_iter(attributes); at; at = json_object_iter_next(attributes, at))
        g_ptr_array_add(names, (char *)json_object_iter_key(at));
    g_ptr_array_add(names, NULL);
    const char *nearest = text_nearest(name, (const char *const *)names->pdata);
    findings_add(findings, CODE_BIOS_UNKNOWN, name, "the BIOS has no setting '%s'%s%s", name,
                 nearest ? "; the nearest is " : "", nearest ? nearest : "");
}

static void compare_setting(BiosDiff *diff, const char *name, const char *text, json_t *current,
                            const json_t *pending, GPtrArray *findings)
{
    g_autoptr(json_t) value = typed_like(current, text);
    if (!value) {
        findings_add(findings, CODE_BIOS_UNKNOWN, name, "%s takes %s, not '%s'", name,
                     json_is_integer(current) ? "a whole number" : "true or false", text);
        return;
    }
    if (!json_equal(value, current)) {
        json_object_set(diff->changes, name, value);
        json_object_set(diff->current, name, current);
    }
    if (!json_equal(value, pending ? pending : current))
        json_object_set(diff->unstaged, name, value);
}

BiosDiff *bios_compare(Bmc *bmc, const json_t *system, json_t *wanted, GPtrArray *findings, GError **error)
{
    g_autoptr(BiosDiff) diff = g_new(BiosDiff, 1);
    *diff = (BiosDiff){.changes = json_object(), .current = json_object(), .unstaged = json_object()};
    if (json_object_size(wanted) == 0)
        return g_steal_pointer(&diff);
    const char *uri = link_uri(system, "Bios"), *name;
    g_autoptr(json_t) bios =
        uri ? bmc_get(bmc, uri, error) : fail_null(error, ERR_REFUSED, "the System has no Bios resource");
    if (!bios)
        return NULL;
    const char *settings = link_uri(bios, "@Redfish.Settings/SettingsObject");
    g_autoptr(json_t) pending = settings ? bmc_get(bmc, settings, error) : NULL;
    if (settings && !pending)
        return NULL;
    diff->settings_uri = g_strdup(settings ? settings : uri);
    g_auto(GStrv) apply_times = json_to_words(json_at(bios, "@Redfish.Settings/SupportedApplyTimes"));
    diff->takes_apply_time = g_strv_contains((const char *const *)apply_times, "OnReset");
    json_t *attributes = json_at(bios, "Attributes"), *text;
    json_object_foreach (wanted, name, text) {
        json_t *current = json_object_get(attributes, name);
        if (current)
            compare_setting(diff, name, json_string_value(text), current,
                            json_object_get(json_at(pending, "Attributes"), name), findings);
        else
            report_unknown(attributes, name, findings);
    }
    return g_steal_pointer(&diff);
}

bool bios_stage(Bmc *bmc, const BiosDiff *diff, GError **error)
{
    g_autoptr(json_t) body = json_pack("{sO}", "Attributes", diff->unstaged);
    if (diff->takes_apply_time)
        json_object_set_new(body, "@Redfish.SettingsApplyTime", json_pack("{ss}", "ApplyTime", "OnReset"));
    return bmc_patch(bmc, diff->settings_uri, body, error);
}

char *bios_describe(const BiosDiff *diff)
{
    GString *text = g_string_new(NULL);
    const char *name;
    json_t *value;
    json_object_foreach (diff->changes, name, value) {
        g_autofree char *old = bios_value_text(json_object_get(diff->current, name)),
                        *new = bios_value_text(value);
        g_string_append_printf(text, "%s%s: %s -> %s", text->len ? ", " : "", name, old, new);
    }
    return g_string_free(text, FALSE);
}
