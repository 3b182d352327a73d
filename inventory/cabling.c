#include "inventory/cabling.h"

/* Switches shorten their port names in LLDP or on the command line. */
static const struct {
    const char *spelling, *meaning;
} port_prefixes[] = {
    {"ethernet", "eth"},
    {"et", "eth"},
    {"gigabitethernet", "gi"},
    {"ge", "gi"},
    {"tengigabitethernet", "te"},
    {"ten-gigabitethernet", "te"},
    {"tengige", "te"},
    {"xge", "te"},
    {"twentyfivegige", "twe"},
    {"twenty-fivegige", "twe"},
    {"wge", "twe"},
    {"fortygigabitethernet", "fo"},
    {"fortygige", "fo"},
    {"fge", "fo"},
    {"hundredgigabitethernet", "hu"},
    {"hundredgige", "hu"},
    {"hge", "hu"},
    {"fourhundredgige", "fh"},
};

static char *cable_end_key(const char *device, const char *port)
{
    size_t letters = strcspn(port, "0123456789 ");
    GString *key = g_string_append_c(g_string_new(device), ':');
    for (size_t i = 0; i < G_N_ELEMENTS(port_prefixes); i++)
        if (strlen(port_prefixes[i].spelling) == letters &&
            g_ascii_strncasecmp(port, port_prefixes[i].spelling, letters) == 0) {
            g_string_append(key, port_prefixes[i].meaning);
            port += letters;
            break;
        }
    for (; *port; port++)
        if (*port != ' ')
            g_string_append_c(key, *port);
    return g_string_free(g_string_ascii_down(key), FALSE);
}

char *cable_end_text(const CableEnd *end)
{
    return g_strconcat(end->device, ":", end->port, NULL);
}

const char *cabling_find_device(const Site *site, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (;;) {
        const char *planned = g_hash_table_lookup(site->devices, lower);
        char *dot = strrchr(lower, '.');
        if (planned || !dot)
            return planned;
        *dot = '\0';
    }
}

const CableEnd *cabling_find_end(const Site *site, const char *device, const char *port)
{
    const char *planned = device && port ? cabling_find_device(site, device) : NULL;
    g_autofree char *key = planned ? cable_end_key(planned, port) : NULL;
    return key ? g_hash_table_lookup(site->plugs_by_end, key) : NULL;
}

static void plug_in(Site *site, Problems *problems, const Cable *cable, int side, Place place)
{
    const CableEnd *end = &cable->ends[side];
    g_autofree char *key = cable_end_key(end->device, end->port);
    if (g_hash_table_contains(site->plugs_by_end, key)) {
        problems_add_first(problems, place, "duplicate cable end %s:%s: an earlier cable uses that port",
                           end->device, end->port);
        return;
    }
    g_hash_table_insert(site->plugs_by_end, g_steal_pointer(&key), (CableEnd *)end);
    g_hash_table_insert(site->devices, g_ascii_strdown(end->device, -1), (char *)end->device);
    Host *host = site_find_host(site, end->device);
    if (!host)
        return;
    if (!host->plugs)
        host->plugs = site_own(site, g_array_new(FALSE, FALSE, sizeof(Plug)), (GDestroyNotify)g_array_unref);
    g_array_append_vals(host->plugs, &(Plug){end, &cable->ends[!side], cable}, 1);
}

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
    GPtrArray *ends[2];
    int protocol = PROTOCOL_ETHERNET;
    node_choice(problems, node_get(entry, "protocol"), WORDS("ethernet", "ib"), &protocol);
    for (int side = 0; side < 2; side++)
        ends[side] = site_own(site, node_range(problems, nodes[side]), (GDestroyNotify)g_ptr_array_unref);
    if (!ends[0] || !ends[1])
        return true;
    if (site->cables->len + MAX(ends[0]->len, ends[1]->len) > SITE_MAX_CABLES) {
        problems_add(problems, entry->place, "the plan is past the limit of %d cables", SITE_MAX_CABLES);
        return false;
    }
    if (ends[0]->len != ends[1]->len) {
        problems_add(problems, nodes[1]->place, "ranges of unequal length: %u in 'a', but %u in 'z'",
                     ends[0]->len, ends[1]->len);
        return true;
    }
    for (guint i = 0; i < ends[0]->len; i++) {
        Cable *cable = g_new(Cable, 1);
        *cable = (Cable){.protocol = protocol, .place = entry->place};
        g_ptr_array_add(site->cables, cable);
        for (int side = 0; side < 2; side++)
            if (split_end(problems, ends[side]->pdata[i], nodes[side]->place, &cable->ends[side]))
                plug_in(site, problems, cable, side, nodes[side]->place);
    }
    return true;
}

void cabling_read(Site *site, const Node *files, Problems *problems)
{
    for (guint i = 0; i < node_count(files); i++) {
        g_autofree char *path = node_path(problems, node_at(files, i));
        const Node *root = path ? documents_load(site->documents, path, node_at(files, i), problems) : NULL;
        if (!node_map(problems, root, WORDS("cables", "version", "anchors")))
            continue;
        const Node *cables = node_need(problems, root, "cables");
        int version;
        node_int(problems, node_get(root, "version"), SITE_VERSION, SITE_VERSION, &version);
        for (guint j = 0; j < node_count(cables); j++)
            if (!read_cable(site, problems, node_at(cables, j)))
                return;
    }
}

Spot cabling_spot(const Site *site, const char *device)
{
    const Host *host = site_find_host(site, device);
    return host ? (Spot){host->rack, host->unit} : (Spot){0};
}
