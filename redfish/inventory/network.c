/* The host's ports, and the switch ports behind them.
 *
 * No one resource has every MAC. EthernetInterfaces is the cheapest. The adapters say which ports are
 * InfiniBand or on a DPU, and their functions or ports are read only for an adapter that the interfaces do
 * not cover. The boot options are read only when a port is still without a MAC. */
#include "base/text.h"
#include "redfish/inventory/readers.h"
#include "redfish/vendor.h"

typedef struct {
    Tree *tree;
    GPtrArray *nics;
    GHashTable *by_function; /* Nic, by the uri_key of its NetworkDeviceFunction */
    bool lacking;            /* some port's MAC is not known */
} Ports;

static const char *link_of(const json_t *resource)
{
    const char *status = json_text(resource, "LinkStatus");
    if (same(status, "LinkUp") || same(status, "Up"))
        return "up";
    return same(status, "LinkDown") || same(status, "Down") || same(status, "NoLink") ? "down" : NULL;
}

static char *first_mac(const json_t *resource, const char *const *paths)
{
    char *mac = NULL;
    for (; *paths && !mac; paths++) {
        const json_t *value = json_at(resource, *paths);
        mac = text_parse_mac(json_string_value(json_is_array(value) ? json_array_get(value, 0) : value));
    }
    return mac;
}

/* A later source may say more about a port than an earlier one, but never makes it plain Ethernet again. */
static void set_kind(Nic *nic, const char *kind)
{
    if (same(nic->kind, "ethernet"))
        set_text((char **)&nic->kind, kind);
}

static Nic *add_port(Ports *ports, const Nic *port)
{
    Nic *known = parts_find(ports->nics, port);
    if (known)
        set_kind(known, port->kind);
    return known ? known : parts_add(ports->nics, port);
}

static void add_interface(Ports *ports, const json_t *interface)
{
    g_autofree char *mac = first_mac(interface, WORDS("PermanentMACAddress", "MACAddress"));
    const char *id = json_text(interface, "Id"),
               *function = link_uri(interface, "Links/NetworkDeviceFunction");
    bool to_bmc = vendor_matches(id, PATTERN_BMC_LINK) || json_at(interface, "Links/HostInterface");
    ports->lacking |= !mac;
    if (!mac)
        return;
    const char *kind = vendor_matches(id, PATTERN_INFINIBAND) ? "infiniband" : "ethernet";
    Nic *nic = add_port(ports, &(Nic){.id = id,
                                      .mac = mac,
                                      .link = link_of(interface),
                                      .health = health_of(interface),
                                      .kind = to_bmc ? "bmc-link" : kind});
    if (!function)
        function = uri_of(json_array_get(json_at(interface, "Links/NetworkDeviceFunctions"), 0));
    if (function)
        g_hash_table_insert(ports->by_function, uri_key(function), nic);
}

/* Some BMCs link no function from an interface, but give both the same id, such as NIC.Slot.1-1. An id that
 * is a mere number is repeated on each adapter, and so proves nothing. */
static Nic *port_of_function(const Ports *ports, const char *uri)
{
    g_autofree char *key = uri_key(uri ? uri : ""), *id = g_path_get_basename(key);
    FOR_EACH (Nic, nic, ports->nics)
        if (same_nocase(nic->id, id) && g_ascii_isalpha(*id) && strchr(id, '.'))
            return nic;
    return g_hash_table_lookup(ports->by_function, key);
}

/* Labels the adapter's known ports. True when they are all of its ports. */
static bool label_known(const Ports *ports, const json_t *adapter, const char *kind)
{
    int known = 0, unknown = 0;
    JSON_EACH (controller, json_at(adapter, "Controllers"))
        JSON_EACH (link, json_at(controller, "Links/NetworkDeviceFunctions")) {
            Nic *nic = port_of_function(ports, uri_of(link));
            if (nic)
                set_kind(nic, kind);
            *(nic ? &known : &unknown) += 1;
        }
    return known && !unknown;
}

/* Adds the members of an adapter's list of functions or ports. True if any has a MAC or is InfiniBand. */
static bool add_members(Ports *ports, const json_t *adapter, const char *list, const char *kind)
{
    bool any = false;
    JSON_EACH (member, tree_list(ports->tree, adapter, list)) {
        g_autofree char *mac =
            first_mac(member, WORDS("Ethernet/PermanentMACAddress", "Ethernet/MACAddress",
                                    "Ethernet/AssociatedMACAddresses", "AssociatedNetworkAddresses"));
        const char *technology =
            first_text(member, WORDS("NetDevFuncType", "LinkNetworkTechnology", "ActiveLinkTechnology"));
        const char *own = json_text(member, "Id"), *parent = json_text(adapter, "Id");
        g_autofree char *id = !own || !parent || (g_ascii_isalpha(*own) && strchr(own, '.'))
                                  ? g_strdup(own)
                                  : g_strconcat(parent, "/", own, NULL);
        bool infiniband = same(technology, "InfiniBand");
        if (mac)
            add_port(ports, &(Nic){.id = id,
                                   .mac = mac,
                                   .kind = infiniband ? "infiniband" : kind,
                                   .link = link_of(member),
                                   .health = health_of(member)});
        any |= mac || infiniband;
        ports->lacking |= infiniband && !mac; /* a port that can be either may be an Ethernet one */
    }
    return any;
}

static void add_adapter(Ports *ports, const json_t *adapter)
{
    const char *kind = "ethernet";
    if (vendor_matches(json_text(adapter, "Id"), PATTERN_INFINIBAND))
        kind = "infiniband";
    else if (vendor_matches(json_text(adapter, "Model"), PATTERN_DPU))
        kind = "dpu";
    if (!is_absent(adapter) && !label_known(ports, adapter, kind) &&
        !add_members(ports, adapter, "NetworkDeviceFunctions", kind) &&
        !add_members(ports, adapter, "Ports", kind) && !add_members(ports, adapter, "NetworkPorts", kind))
        ports->lacking = true;
}

/* The schema fixes this URI, which saves reading the Chassis. */
static const json_t *list_adapters(Tree *tree, const json_t *system)
{
    return tree_list_below(tree, system_chassis_uri(tree_bmc(tree), system), "NetworkAdapters");
}

/* A boot option's own id changes between boots, so the port is known by its MAC. */
static void add_boot_option(Ports *ports, const json_t *option)
{
    const char *path = json_text(option, "UefiDevicePath"), *node = path ? strstr(path, "MAC(") : NULL;
    g_autofree char *digits = node ? g_strndup(node + strlen("MAC("), 12) : NULL,
                    *mac = text_parse_mac(digits);
    if (node && mac && !parts_find(ports->nics, &(Nic){.mac = mac}))
        add_port(ports,
                 &(Nic){.id = mac, .mac = mac, .kind = strstr(path, "/USB(") ? "bmc-link" : "ethernet"});
}

static bool has_boot_port(const Ports *ports)
{
    const char *named = bmc_host(tree_bmc(ports->tree))->boot_port;
    g_autofree char *mac = text_parse_mac(named);
    FOR_EACH (const Nic, nic, ports->nics)
        if (mac ? same(nic->mac, mac) : nic_can_boot(nic))
            return true;
    return false;
}

void read_nics(Tree *tree, const json_t *system, GPtrArray *nics)
{
    g_autoptr(GHashTable) by_function = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Ports ports = {tree, nics, by_function, false};
    JSON_EACH (interface, tree_list(tree, system, "EthernetInterfaces"))
        add_interface(&ports, interface);
    const json_t *adapters = list_adapters(tree, system);
    JSON_EACH (adapter, adapters)
        add_adapter(&ports, adapter);
    /* With no adapters, nothing says that the interfaces are all there are. */
    if (ports.lacking || json_array_size(adapters) == 0 || !has_boot_port(&ports))
        JSON_EACH (option, tree_list(tree, system, "Boot/BootOptions"))
            add_boot_option(&ports, option);
}

void read_adapters(Tree *tree, const json_t *system, GPtrArray *adapters)
{
    JSON_EACH (adapter, list_adapters(tree, system))
        if (!is_absent(adapter))
            parts_add(adapters, &(Part){.id = json_text(adapter, "Id"),
                                        .model = first_text(adapter, WORDS("Model")),
                                        .serial = first_text(adapter, WORDS("SerialNumber")),
                                        .health = health_of(adapter)});
    g_clear_error(&(GError *){tree_take_gap(tree)}); /* `nics` has reported it */
}

static void read_own_list(Tree *tree, const json_t *system, const NeighbourList *list, GPtrArray *neighbours)
{
    bool moved = list->moved_uri && json_quantity(system_manager(tree, system), "Model") >= list->moved_in;
    JSON_EACH (seen, tree_list_below(tree, uri_of(system), moved ? list->moved_uri : list->uri)) {
        const char *port = json_text(seen, list->port), *peer = first_text(seen, WORDS(list->peer));
        if (peer && !text_matches(peer, list->no_peer) &&
            text_matches(json_text(seen, list->age), list->fresh))
            parts_add(neighbours, &(Part){.id = text_matches(port, list->bmc_port) ? "bmc" : port,
                                          .peer = peer,
                                          .peer_port = json_text(seen, list->peer_port)});
    }
}

void read_neighbours(Tree *tree, const json_t *system, GPtrArray *neighbours)
{
    const NeighbourList *own = &vendor_of(system)->neighbours;
    if (own->uri) {
        read_own_list(tree, system, own, neighbours);
        return;
    }
    JSON_EACH (adapter, list_adapters(tree, system))
        JSON_EACH (port, tree_list(tree, adapter, "Ports")) {
            const json_t *heard = json_at(port, "Ethernet/LLDPReceive");
            g_autofree char *mac = first_mac(port, WORDS("Ethernet/AssociatedMACAddresses"));
            if (first_text(heard, WORDS("PortId")))
                parts_add(neighbours, &(Part){.id = json_text(port, "Id"),
                                              .mac = mac,
                                              .peer = first_text(heard, WORDS("SystemName", "ChassisId")),
                                              .peer_port = json_text(heard, "PortId")});
        }
}
