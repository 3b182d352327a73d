#include "inventory/severity.h"

#include "base/text.h"
#include "inventory/site/custom_checks.h"

#define LEVELS WORDS("warn", "fail", "default")

/* The codes of checks. One of any other area, and of any that is added later, cannot be set. */
#define OF_A_CHECK                                                                                           \
    "^(bmc|cabling|clock|cpu|disks|fabric|gpu|infiniband|kernel-log|load|memory|nvlink|optics|pcie|roce|"    \
    "software|zfs)"                                                                                          \
    "\\."                                                                                                    \
    "|^host\\.restarted$"

/* Why the code's result cannot be set, or NULL. */
static const char *why_fixed(const CodeInfo *info)
{
    if (info->result == RESULT_UNKNOWN || (info->flags & IS_LOST_CONTACT))
        return "a host that could not be checked is never taken for healthy";
    if (info == code_info(CODE_BMC_POWER_SHORT))
        return "such a host may lose power under load";
    if (g_str_has_prefix(info->code, "peers."))
        return "a comparison with other hosts never stops one";
    if (!text_matches(info->code, OF_A_CHECK) || (info->flags & IS_BY_HAND))
        return "only the findings of checks have one that a site can set";
    return NULL;
}

static bool check_code(Problems *problems, const Node *key)
{
    const char *why = why_fixed(code_find(key->text));
    if (own_check_may_raise(key->text) || g_str_has_prefix(key->text, "CHECK."))
        why = "a check of the site's own gives its result by its exit status";
    else if (!g_strv_contains(code_names, key->text)) {
        problems_add(problems, key->place, "there is no finding '%.60s'; did you mean '%s'?", key->text,
                     text_nearest(key->text, code_names));
        return false;
    }
    if (why)
        problems_add(problems, key->place, "the severity of %s cannot be set: %s", key->text, why);
    return !why;
}

json_t *severity_read(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, NULL))
        return NULL;
    json_t *levels = site_own(site, json_object(), (GDestroyNotify)json_delete);
    for (guint i = 0; i < node->count; i++) {
        int level;
        if (check_code(problems, node_key(node, i)) &&
            node_choice(problems, node_value(node, i), LEVELS, &level))
            json_put(levels, node_key(node, i)->text, LEVELS[level]);
    }
    return levels;
}

void severity_read_sitewide(Site *site, Problems *problems, const GPtrArray *roots)
{
    json_t *levels = site_own(site, json_object(), (GDestroyNotify)json_delete);
    FOR_EACH (const Node, root, roots)
        json_object_update(levels, severity_read(site, problems, node_get(root, "severity")));
    FOR_EACH (Host, host, site->hosts) {
        if (host->severity)
            json_object_update_missing(host->severity, levels);
        else
            host->severity = levels;
    }
}

Result severity_of(const Host *host, const char *code, Result usual)
{
    const char *level = json_string_value(json_object_get(host->severity, code));
    if (!level || same(level, "default") || usual == RESULT_UNKNOWN)
        return usual;
    return result_from_name(level);
}
