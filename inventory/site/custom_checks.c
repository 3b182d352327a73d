#include "inventory/site/custom_checks.h"

#include "base/regex.h"
#include "inventory/finding.h"

#define DEFAULT_SECONDS 30
#define MAX_SECONDS 3600

static bool is_well_formed(const char *name)
{
    return regex_finds("^[a-z][a-z0-9_-]{0,39}$", name, G_REGEX_DOLLAR_ENDONLY);
}

/* Site files of version 1 have never been able to use these. The list must not grow: a name that rackwake
 * takes later may already be that of a site's check. */
static bool is_reserved(const char *name)
{
    return g_strv_contains(WORDS("bios", "bmc", "boot", "cabling", "clock", "cpu", "disks", "fabric", "gpu",
                                 "host", "identity", "infiniband", "install", "kernel-log", "load", "maas",
                                 "memory", "mirror", "nvlink", "override", "pcie", "peers", "power",
                                 "software", "ssh", "zfs"),
                           name);
}

bool own_check_may_be_called(const char *name)
{
    g_autofree char *prefix = g_strconcat(name, ".", NULL);
    for (Code code = 0; code < CODE_COUNT; code++)
        if (g_str_has_prefix(code_info(code)->code, prefix))
            return false;
    return is_well_formed(name);
}

bool own_check_has_ending(const char *code)
{
    return g_strv_contains(WORDS(".failed", ".warning", ".unknown"), code + strcspn(code, "."));
}

bool own_check_may_raise(const char *code)
{
    g_autofree char *name = g_strndup(code, strcspn(code, "."));
    return is_well_formed(name) && !is_reserved(name) && own_check_has_ending(code);
}

static void check_name(Problems *problems, const Node *node, const char *name, const GPtrArray *others)
{
    bool taken = is_reserved(name);
    FOR_EACH (const OwnCheck, other, others)
        taken |= same(other->name, name);
    if (!is_well_formed(name))
        problems_add(problems, node->place,
                     "a check's name is up to 40 lower-case letters, digits and dashes, not '%.60s'", name);
    else if (taken)
        problems_add(problems, node->place, "there is already a check or a kind of finding called '%s'",
                     name);
}

static OwnCheck *read_check(Site *site, Problems *problems, const Node *node, const GPtrArray *others)
{
    OwnCheck check = {.timeout = DEFAULT_SECONDS};
    const Node *name = node_need(problems, node, "name"), *script = node_get(node, "script"),
               *timeout = node_get(node, "timeout");
    if (node_text(problems, name, &check.name))
        check_name(problems, name, check.name, others);
    if (!script == !node_get(node, "command"))
        problems_add(problems, node->place,
                     "give either 'script', a file to send to the host, or 'command', a line for its shell");
    check.script = site_own(site, node_read_file(problems, script), g_free);
    node_text(problems, node_get(node, "command"), &check.script);
    node_text(problems, node_get(node, "remedy"), &check.remedy);
    if (node_seconds(problems, timeout, &check.timeout) && (check.timeout < 1 || check.timeout > MAX_SECONDS))
        problems_add(problems, timeout->place, "a check's timeout is from 1s to 1h");
    return g_memdup2(&check, sizeof check);
}

GPtrArray *own_checks_read(Site *site, Problems *problems, const Node *node)
{
    GPtrArray *checks =
        node ? site_own(site, g_ptr_array_new_with_free_func(g_free), (GDestroyNotify)g_ptr_array_unref)
             : NULL;
    for (guint i = 0; i < node_count(node); i++)
        if (node_map(problems, node_at(node, i), WORDS("name", "script", "command", "timeout", "remedy")))
            g_ptr_array_add(checks, read_check(site, problems, node_at(node, i), checks));
    return checks;
}

const OwnCheck *own_check_find(const Host *host, const char *name)
{
    FOR_EACH (const OwnCheck, check, host->checks)
        if (same(check->name, name))
            return check;
    return NULL;
}
