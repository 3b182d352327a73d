#include "inventory/cabling/cable.h"

/* Cuts "device:port" in two, in place. A port may hold colons of its own. */
static bool split_end(Problems *problems, char *text, Place place, CableEnd *end)
{
    char *colon = strchr(text, ':');
    if (!colon || colon == text || !colon[1 + strspn(colon + 1, " ")]) {
        problems_add_first(problems, place,
                           "expected a cable end such as \"leaf01:Ethernet1/1\", not '%.80s'", text);
        return false;
    }
    *colon = '\0';
    *end = (CableEnd){g_strstrip(text), g_strstrip(colon + 1)};
    return true;
}

/* False once the plan is too large to go on. */
static bool read_cable(Site *site, Problems *problems, const Node *entry)
{
    if (!node_map(problems, entry, WORDS("a", "z", "protocol")))
        return true;
    const Node *nodes[] = {node_need(problems, entry, "a"), node_need(problems, entry, "z")};
    int protocol = PROTOCOL_ETHERNET;
    bool has_protocol =
        node_choice(problems, node_get(entry, "protocol"), WORDS("ethernet", "ib"), &protocol);
    g_autoptr(GPtrArray) a = node_range(problems, nodes[0]), z = node_range(problems, nodes[1]);
    if (!a || !z)
        return true;
    if (site->cables->len + MAX(a->len, z->len) > SITE_MAX_CABLES) {
        problems_add(problems, entry->place, "the plan is past the limit of %d cables", SITE_MAX_CABLES);
        return false;
    }
    if (a->len != z->len) {
        problems_add(problems, nodes[1]->place, "ranges of unequal length: %u in 'a', but %u in 'z'", a->len,
                     z->len);
        return true;
    }
    ListedCable cable = {.protocol = protocol,
                         .has_protocol = has_protocol,
                         .place = entry->place,
                         .places = {nodes[0]->place, nodes[1]->place}};
    for (guint i = 0; i < a->len; i++) {
        bool has_a = split_end(problems, a->pdata[i], nodes[0]->place, &cable.ends[0]);
        if (split_end(problems, z->pdata[i], nodes[1]->place, &cable.ends[1]) && has_a)
            plan_add_cable(site, problems, &cable);
    }
    return true;
}

/* One value for each name, or one for all. NULL when it is absent or wrong. */
static GPtrArray *read_values(Problems *problems, const Node *entry, const char *key, guint names)
{
    const Node *node = node_get(entry, key);
    g_autoptr(GPtrArray) values = node_range(problems, node);
    if (!values || values->len == 1 || values->len == names)
        return g_steal_pointer(&values);
    problems_add(problems, node->place, "ranges of unequal length: %u in 'name', but %u in '%s'", names,
                 values->len, key);
    return NULL;
}

static void read_device(Site *site, Problems *problems, const Node *entry)
{
    if (!node_map(problems, entry, WORDS("name", "rack", "unit")))
        return;
    g_autoptr(GPtrArray) names = node_range(problems, node_need(problems, entry, "name"));
    if (!names)
        return;
    g_autoptr(GPtrArray) racks = read_values(problems, entry, "rack", names->len),
                         units = read_values(problems, entry, "unit", names->len);
    for (guint i = 0; i < names->len; i++) {
        Spot spot = {.rack = racks ? racks->pdata[i % racks->len] : NULL};
        if (units &&
            !node_int(problems,
                      &(Node){.place = node_get(entry, "unit")->place, .text = units->pdata[i % units->len]},
                      1, SITE_MAX_HOSTS, &spot.unit))
            return;
        plan_add_spot(site, names->pdata[i], spot);
    }
}

bool plan_read_yaml(Site *site, const char *path, const Node *named_by, Problems *problems)
{
    const Node *root = documents_load(site->documents, path, named_by, problems);
    if (!node_map(problems, root, WORDS("cables", "devices", "version", "anchors")))
        return true;
    const Node *devices = node_get(root, "devices");
    const Node *cables = devices ? node_get(root, "cables") : node_need(problems, root, "cables");
    int version;
    node_int(problems, node_get(root, "version"), SITE_VERSION, SITE_VERSION, &version);
    for (guint i = 0; i < node_count(devices); i++)
        read_device(site, problems, node_at(devices, i));
    for (guint i = 0; i < node_count(cables); i++)
        if (!read_cable(site, problems, node_at(cables, i)))
            return false;
    return true;
}
