#include "vm-lab/netboot/seed.h"

#include "base/node.h"
#include "vm-lab/tools/keys.h"

#define MAX_LAYERS 3 /* a VLAN on a bond of ports */

static const char *text_at(const Node *map, const char *key)
{
    const Node *node = node_get(map, key);
    return node && node->kind == NODE_SCALAR ? node->text : NULL;
}

static int number_at(const Node *map, const char *key)
{
    const char *text = text_at(map, key);
    return text ? (int)g_ascii_strtoll(text, NULL, 10) : 0;
}

static void read_user_data(System *system, const Node *root)
{
    const Node *users = node_get(root, "users"), *user = node_count(users) ? node_at(users, 0) : NULL;
    system->user = g_strdup(text_at(user, "name"));
    system->authorized_keys = keys_of_user_data(system->user_data);
    system->has_time_server = node_count(node_get(node_get(root, "ntp"), "servers")) > 0;
}

typedef struct {
    const Machine *machine;
    const Node *root; /* of the network-config */
    Wiring *wiring;
    GString *macs;
} Tracer;

/* Follows an interface down to the machine's ports. */
static void trace(const Tracer *tracer, const char *name, int depth)
{
    if (!name || depth == MAX_LAYERS)
        return;
    const Node *vlan = node_get(node_get(tracer->root, "vlans"), name),
               *bond = node_get(node_get(tracer->root, "bonds"), name),
               *members = node_get(bond, "interfaces"),
               *ethernet = node_get(node_get(tracer->root, "ethernets"), name);
    if (vlan) {
        tracer->wiring->vlan = number_at(vlan, "id");
        trace(tracer, text_at(vlan, "link"), depth + 1);
    }
    if (bond)
        tracer->wiring->bond = g_intern_string(text_at(node_get(bond, "parameters"), "mode"));
    for (guint i = 0; i < node_count(members); i++)
        trace(tracer, node_at(members, i)->text, depth + 1);
    FOR_EACH (const Port, port, tracer->machine->ports)
        if (same_nocase(port->mac, text_at(node_get(ethernet, "match"), "macaddress"))) {
            tracer->wiring->ports |= 1U << port_i;
            g_string_append_printf(tracer->macs, "%s ", port->mac);
        }
}

/* The system answers on the first address that the file gives to any interface. */
static void read_network(System *system, const Machine *machine, const Node *root)
{
    Tracer tracer = {.machine = machine, .root = root, .wiring = &system->wiring, .macs = g_string_new(NULL)};
    for (const char *const *kind = WORDS("ethernets", "bonds", "vlans"); *kind; kind++) {
        const Node *interfaces = node_get(root, *kind);
        for (guint i = 0; interfaces && interfaces->kind == NODE_MAP && i < interfaces->count; i++) {
            const Node *interface = node_value(interfaces, i), *addresses = node_get(interface, "addresses");
            if (system->address || node_count(addresses) == 0 || !node_at(addresses, 0)->text)
                continue;
            system->address = g_strdelimit(g_strdup(node_at(addresses, 0)->text), "/", '\0');
            system->wiring.mtu = number_at(interface, "mtu");
            trace(&tracer, node_key(interfaces, i)->text, 0);
        }
    }
    system->macs = g_string_free(tracer.macs, FALSE);
}

System *seed_make_system(const Machine *machine, const Drive *root, const char *user_data,
                         const char *meta_data, const char *network_config)
{
    g_autoptr(Documents) documents = documents_new();
    g_autoptr(Problems) problems = problems_new();
    System *system = g_new(System, 1);
    const char *instance =
        text_at(documents_parse(documents, "meta-data", meta_data, problems), "instance-id");
    *system = (System){.user_data = g_strdup(user_data),
                       .instance = g_strdup(instance ? instance : "nocloud"),
                       .root = root,
                       .configured_at = G_MAXDOUBLE};
    bool is_config = g_str_has_prefix(user_data, "#cloud-config");
    read_user_data(system, is_config ? documents_parse(documents, "user-data", user_data, problems) : NULL);
    read_network(system, machine, documents_parse(documents, "network-config", network_config, problems));
    return system;
}
