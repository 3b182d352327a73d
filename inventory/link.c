#include "inventory/link.h"

#include "base/text.h"

#include <sys/socket.h>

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

static void read_boot_subnet(Problems *problems, const Node *node, Address *subnet)
{
    const char *text;
    Address read;
    if (!node_text(problems, node, &text))
        return;
    if (address_parse_subnet(text, &read) && read.family == AF_INET)
        *subnet = read;
    else
        problems_add(problems, node->place, "expected an IPv4 subnet such as 10.2.0.0/16, not '%.40s'", text);
}

const Link *link_read(Site *site, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("ports", "bond", "vlan", "mtu", "speed", "boot_subnet")))
        return NULL;
    Link link = {.ports = read_ports(site, problems, node_get(node, "ports")),
                 .bond = read_bond(problems, node_get(node, "bond")),
                 .speed = read_speed(problems, node_get(node, "speed"))};
    node_int(problems, node_get(node, "vlan"), 1, 4094, &link.vlan);
    node_int(problems, node_get(node, "mtu"), 576, 65535, &link.mtu);
    read_boot_subnet(problems, node_get(node, "boot_subnet"), &link.boot_subnet);
    if (link.ports[0] && link.ports[1] && !node_get(node, "bond"))
        problems_add(problems, node->place,
                     "several ports need a bond, such as 'bond: 802.3ad' or 'bond: active-backup'");
    return site_own(site, g_memdup2(&link, sizeof link), g_free);
}

const Link *link_of(const Host *host)
{
    static const char *no_ports[] = {NULL};
    static const Link boot_port_alone = {.ports = no_ports};
    return host->link ? host->link : &boot_port_alone;
}

char **link_macs(const Host *host, const Hardware *hardware, const char *boot_mac, GError **error)
{
    g_autoptr(GPtrArray) macs = g_ptr_array_new_with_free_func(g_free);
    for (const char **port = link_of(host)->ports; *port; port++) {
        const Nic *nic = hardware_find_nic(hardware, *port);
        if (!nic || !nic->mac)
            return fail_null(error, ERR_INPUT, "link.ports names %s, which the BMC does not list", *port);
        if (g_ptr_array_find_with_equal_func(macs, nic->mac, g_str_equal, NULL))
            return fail_null(error, ERR_INPUT, "link.ports names the port %s twice", nic->mac);
        g_ptr_array_insert(macs, same(nic->mac, boot_mac) ? 0 : -1, g_strdup(nic->mac));
    }
    if (macs->len == 0)
        g_ptr_array_add(macs, g_strdup(boot_mac));
    g_ptr_array_add(macs, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&macs), FALSE);
}

static Address boot_address(const Host *host)
{
    const Address *subnet = &link_of(host)->boot_subnet;
    Address address;
    address_parse(host->address, &address);
    for (int i = 0; i < 4 && address.family == AF_INET; i++)
        address.bytes[i] =
            subnet->bytes[i] | (address.bytes[i] & 0xff >> CLAMP(subnet->prefix - 8 * i, 0, 8));
    return address;
}

char *link_boot_address(const Host *host)
{
    Address address = boot_address(host);
    return address_to_text(&address);
}

const Network *link_boot_network(const Site *site, const Host *host)
{
    Address address = boot_address(host);
    FOR_EACH (const Network, network, site->networks)
        if (address_in(&address, &network->subnet))
            return network;
    return NULL;
}

void link_check_boot_addresses(const Site *site, Problems *problems)
{
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (Host, host, site->hosts)
        if (host->address)
            g_hash_table_insert(owners, g_strdup(host->address), host);
    FOR_EACH (Host, host, site->hosts) {
        if (!host->address || !link_of(host)->boot_subnet.prefix)
            continue;
        char *address = link_boot_address(host);
        const Network *network = link_boot_network(site, host);
        const Host *owner = g_hash_table_lookup(owners, address);
        if (!network)
            problems_add_first(problems, host->place,
                               "%s would boot as %s, which is in none of the listed networks", host->name,
                               address);
        else if (same(network->gateway, address) || (owner && owner != host))
            problems_add_first(problems, host->place, "%s would boot as %s, which belongs to %s", host->name,
                               address, owner && owner != host ? owner->name : "the gateway");
        g_hash_table_insert(owners, address, host);
    }
}
