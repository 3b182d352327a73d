#include "inventory/link.h"

#include "base/text.h"

#define MAX_MEMBERS 16

static const char **read_ports(Site *site, Problems *problems, const Node *node)
{
    const char **ports = site_own(site, g_new0(const char *, MAX_MEMBERS + 1), g_free), *port;
    guint count = 0;
    if (node_count(node) > MAX_MEMBERS)
        problems_add(problems, node->place, "a link has at most %d ports", MAX_MEMBERS);
    for (guint i = 0; i < MIN(node_count(node), MAX_MEMBERS); i++) {
        if (!node_text(problems, node_at(node, i), &port))
            continue;
        for (guint j = 0; j < count; j++)
            if (same_nocase(ports[j], port))
                problems_add(problems, node_at(node, i)->place, "the port '%s' is listed twice", port);
        ports[count++] = port;
    }
    return ports;
}

static const char *read_bond(Problems *problems, const Node *node)
{
    static const char *const modes[] = {"802.3ad",     "active-backup", "balance-xor", "balance-rr",
                                        "balance-tlb", "balance-alb",   "broadcast",   NULL};
    int mode = 0;
    return node && (same_nocase(node->text, "lacp") || node_choice(problems, node, modes, &mode))
               ? modes[mode]
               : NULL;
}

static int read_speed(Problems *problems, const Node *node)
{
    const char *text;
    if (!node_text(problems, node, &text))
        return 0;
    if (text_matches(text, "^[0-9]{1,4}(\\.[0-9])? ?[MG](b|bE|bps|b/s|bit/s)?$"))
        return (int)(g_ascii_strtod(text, NULL) * (strpbrk(text, "Gg") ? 1000 : 1));
    problems_add(problems, node->place, "expected a speed such as 25G or 100M, not '%.40s'", text);
    return 0;
}

const Link *link_read(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("ports", "bond", "vlan", "mtu", "speed")))
        return NULL;
    Link link = {.ports = read_ports(site, problems, node_get(node, "ports")),
                 .bond = read_bond(problems, node_get(node, "bond")),
                 .speed = read_speed(problems, node_get(node, "speed"))};
    node_int(problems, node_get(node, "vlan"), 1, 4094, &link.vlan);
    node_int(problems, node_get(node, "mtu"), 576, 65535, &link.mtu);
    if (link.ports[0] && link.ports[1] && !node_get(node, "bond"))
        problems_add(problems, node->place,
                     "several ports need a bond, such as 'bond: 802.3ad' or 'bond: active-backup'");
    return site_own(site, g_memdup2(&link, sizeof link), g_free);
}
