#include "inventory/demands.h"

#include "inventory/site/custom_checks.h"
#include "inventory/site/to_json.h"

/* For each check, the keys of the plan that it compares the host with. */
static const struct {
    const char *check;
    const char *keys[6]; /* ends with NULL */
} demands[] = {
#define DEMANDS(name, ...) {.check = (name), .keys = {__VA_ARGS__, NULL}},
#include "inventory/codes/all.def"
};

/* -1 for a check that demands nothing, or that the site has its own of. */
static int row_of(const Host *host, const char *check)
{
    if (own_check_find(host, check))
        return -1;
    for (size_t i = 0; i < G_N_ELEMENTS(demands); i++)
        if (same(demands[i].check, check))
            return (int)i;
    return -1;
}

static void add_cables(GString *text, const Host *host)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++) {
        const Plug *plug = &g_array_index(host->plugs, Plug, i);
        g_string_append_printf(text, "%s %s %s\n", plug->near->port, plug->far->device, plug->far->port);
    }
}

static json_int_t digest(const Host *host, const json_t *planned, const char *check)
{
    const OwnCheck *own = own_check_find(host, check);
    int row = row_of(host, check);
    g_autoptr(GString) text = g_string_new(own ? own->script : NULL);
    for (const char *const *key = row < 0 ? NULL : demands[row].keys; key && *key; key++) {
        const json_t *value = json_at(planned, *key);
        g_autofree char *spelt =
            value ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS) : NULL;
        if (spelt)
            g_string_append_printf(text, "%s=%s\n", *key, spelt);
        if (same(*key, "cables"))
            add_cables(text, host);
    }
    return g_str_hash(text->str);
}

static bool fails(const GPtrArray *findings, const char *check)
{
    FOR_EACH (const Finding, finding, findings)
        if (finding->result >= RESULT_UNKNOWN && finding_of_check(finding, check))
            return true;
    return false;
}

void demands_note_passes(const Host *host, json_t *passed, const char *const *checks,
                         const GPtrArray *findings)
{
    g_autoptr(json_t) planned = host_describe(host);
    for (; *checks; checks++)
        if (!fails(findings, *checks) && (row_of(host, *checks) >= 0 || own_check_find(host, *checks)))
            json_object_set_new(passed, *checks, json_integer(digest(host, planned, *checks)));
}

bool demands_have_changed(const Host *host, const json_t *passed, const char *code)
{
    g_autofree char *check = g_strndup(code, strcspn(code, "."));
    const json_t *before = json_object_get(passed, check);
    int row = row_of(host, check);
    if (!before) /* of the site's own checks, one that the host has never passed is new */
        return own_check_find(host, check);
    if (row >= 0 && !(code_find(code)->flags & IS_MISMATCH))
        return false;
    g_autoptr(json_t) planned = host_describe(host);
    return digest(host, planned, check) != json_integer_value(before);
}

bool demands_are_as_passed(const Host *host, const json_t *passed, const char *check)
{
    const json_t *before = json_object_get(passed, check);
    if (!before)
        return own_check_may_be_called(check) && !own_check_find(host, check);
    g_autoptr(json_t) planned = host_describe(host);
    return digest(host, planned, check) == json_integer_value(before);
}
