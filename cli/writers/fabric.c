#include "cli/writers/fabric.h"

#include "validate/fabric/disabled.h"

void write_fabric_faults(const json_t *result)
{
    const json_t *faults = json_at(result, "faults");
    JSON_EACH (fault, faults) {
        say(stdout, "%s %s: %s", shown(fault, "result"), shown(fault, "code"), shown(fault, "message"));
        if (json_text(fault, "command"))
            say(stdout, "    to take it out of use: rackwake fabric disable %s", shown(fault, "subject"));
        if (json_text(fault, "caution"))
            say(stdout, "    %s", json_text(fault, "caution"));
        if (!json_at(fault, "kind") &&
            !same(json_text(fault, "code"), json_text(json_array_get(faults, fault_i + 1), "code")))
            say(stdout, "    -> %s", shown(fault, "remedy"));
    }
}

char *link_describe(const json_t *link)
{
    const char *way = json_text(link, "way"), *how = "with ibportstate";
    if (same(way, WAY_UFM))
        how = "through UFM";
    else if (same(way, WAY_ISOLATION))
        how = "as an unhealthy port of UFM";
    g_autofree char *near = disabled_end_text(disabled_end(link, 0)),
                    *far = disabled_end_text(disabled_end(link, 1));
    return g_strdup_printf("the link between %s and %s, at the switch %s, %s", near, far,
                           shown(disabled_end(link, 0), "guid"), how);
}

void write_link_changes(const json_t *result)
{
    static const struct {
        const char *key, *words;
    } lists[] = {{"disabled", "Disabled"},
                 {"enabled", "Enabled"},
                 {"would_disable", "This would disable"},
                 {"would_enable", "This would enable"}};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        JSON_EACH (link, json_at(result, lists[i].key)) {
            g_autofree char *text = link_describe(link);
            say(stdout, "%s %s.", lists[i].words, text);
            if (json_is_false(json_at(link, "is_up")))
                say(stdout, "It has no link yet, which may take a minute. `rackwake fabric` shows whether it "
                            "has come up.");
        }
}
