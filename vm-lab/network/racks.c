#include "vm-lab/network/racks.h"

#include "base/process.h"
#include "base/range.h"
#include "vm-lab/maas/region.h"
#include "vm-lab/network/switch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define MAX_RACKS 1000

struct Racks {
    GPtrArray *all;
    GHashTable *by_machine;
    GPid relay;
};

static void rack_free(void *data)
{
    Rack *rack = data;
    if (rack->trunk_tap >= 0)
        close(rack->trunk_tap);
    if (rack->vlan_tap >= 0)
        close(rack->vlan_tap);
    g_free(rack->bridge);
    g_free(rack->untagged.router);
    g_free(rack->tagged.router);
    g_free(rack);
}

static bool overlap(const Address *one, const Address *other)
{
    return address_in(one, other) || address_in(other, one);
}

static void read_network(const Lab *lab, const Racks *racks, Problems *problems, const Node *node,
                         RackNetwork *network)
{
    const char *text;
    Address subnet;
    if (!node_text(problems, node, &text))
        return;
    if (!address_parse_subnet(text, &subnet) || subnet.family != AF_INET || subnet.prefix > 30) {
        problems_add(problems, node->place,
                     "expected the router's IPv4 address and prefix, such as 10.78.1.254/24");
        return;
    }
    bool taken = overlap(&subnet, &lab->subnet);
    FOR_EACH (const Rack, rack, racks->all)
        taken |= overlap(&subnet, &rack->untagged.subnet) || overlap(&subnet, &rack->tagged.subnet);
    if (taken)
        problems_add(problems, node->place, "%s overlaps the lab's network or a rack's", text);
    *network = (RackNetwork){subnet, g_strndup(text, strcspn(text, "/"))};
}

static void read_hosts(const Lab *lab, Racks *racks, Problems *problems, const Node *node, Rack *rack)
{
    const char *list;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) names = node_text(problems, node, &list) ? range_expand_list(list, &error) : NULL;
    if (error)
        problems_add(problems, node->place, "%s", error->message);
    FOR_EACH (const char, name, names) {
        Machine *machine = lab_find(lab, name);
        if (!machine || !g_hash_table_insert(racks->by_machine, machine, rack)) {
            problems_add(problems, node->place, "'%.40s' is no host of the lab, or is in a rack already",
                         name);
            return;
        }
        rack->has_vms |= machine->is_vm;
    }
}

static void read_rack(const Lab *lab, Racks *racks, Problems *problems, const Node *node)
{
    if (!node_map(problems, node, WORDS("hosts", "network", "vlan", "vlan_network", "speed")))
        return;
    Rack *rack = g_new(Rack, 1);
    *rack = (Rack){.bridge = g_strdup_printf("rack%u", racks->all->len + 1),
                   .speed = USUAL_SPEED,
                   .trunk_tap = -1,
                   .vlan_tap = -1};
    g_ptr_array_add(racks->all, rack);
    const Node *hosts = node_need(problems, node, "hosts");
    for (guint i = 0; i < node_count(hosts); i++)
        read_hosts(lab, racks, problems, node_at(hosts, i), rack);
    read_network(lab, racks, problems, node_need(problems, node, "network"), &rack->untagged);
    node_int(problems, node_get(node, "speed"), 10, 1600000, &rack->speed);
    if (node_get(node, "vlan") || node_get(node, "vlan_network")) {
        node_int(problems, node_need(problems, node, "vlan"), 1, 4094, &rack->vlan);
        read_network(lab, racks, problems, node_need(problems, node, "vlan_network"), &rack->tagged);
    }
}

/* A rack is a fabric. A subnet that `maas.subnets` lists stays as that made it. */
static void tell_maas(Region *region, const Rack *rack)
{
    const Subnet *untagged = region_find_subnet(region, &rack->untagged.subnet);
    if (!untagged)
        untagged = region_add_vlan(region, &rack->untagged.subnet, rack->untagged.router, 0, 0);
    if (rack->vlan && !region_find_subnet(region, &rack->tagged.subnet))
        region_add_vlan(region, &rack->tagged.subnet, rack->tagged.router, untagged->fabric, rack->vlan);
}

Racks *racks_read(Lab *lab, Problems *problems, const Node *node)
{
    if (node_count(node) == 0)
        return NULL;
    Racks *racks = g_new(Racks, 1);
    *racks =
        (Racks){.all = g_ptr_array_new_with_free_func(rack_free), .by_machine = g_hash_table_new(NULL, NULL)};
    if (node_count(node) > MAX_RACKS)
        problems_add(problems, node->place, "a lab has at most %d racks", MAX_RACKS);
    for (guint i = 0; i < MIN(node_count(node), MAX_RACKS); i++)
        read_rack(lab, racks, problems, node_at(node, i));
    FOR_EACH (const Rack, rack, racks->all)
        if (lab->region && problems_count(problems) == 0)
            tell_maas(lab->region, rack);
    return racks;
}

void racks_free(Racks *racks)
{
    if (!racks)
        return;
    process_stop(racks->relay);
    g_hash_table_unref(racks->by_machine);
    g_ptr_array_unref(racks->all);
    g_free(racks);
}

const GPtrArray *racks_all(const Lab *lab)
{
    return lab->racks ? lab->racks->all : NULL;
}

const Rack *racks_of(const Machine *machine)
{
    return machine->lab->racks ? g_hash_table_lookup(machine->lab->racks->by_machine, machine) : NULL;
}

bool racks_carry(const Machine *machine, int vlan, const char *address)
{
    const Rack *rack = racks_of(machine);
    Address parsed;
    if (!rack)
        return vlan == 0;
    return (vlan == 0 || vlan == rack->vlan) && address && address_parse(address, &parsed) &&
           address_in(&parsed, vlan ? &rack->tagged.subnet : &rack->untagged.subnet);
}

/* The last address of the lab's own subnet. */
static char *uplink_address(const Lab *lab)
{
    Address address = lab->subnet;
    guint32 number;
    memcpy(&number, address.bytes, sizeof number);
    number |= GUINT32_TO_BE((guint32)(G_MAXUINT32 / (1ULL << address.prefix)) - 1);
    memcpy(address.bytes, &number, sizeof number);
    return address_to_text(&address);
}

/* It is made in the calling thread's namespace, and lasts until it is closed. */
static bool open_tap(const char *bridge, const char *suffix, int *tap, GError **error)
{
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
    g_snprintf(request.ifr_name, sizeof request.ifr_name, "%s-%s", bridge, suffix);
    *tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    return (*tap >= 0 && ioctl(*tap, TUNSETIFF, &request) == 0) ||
           fail(error, ERR_SYSTEM, "cannot make the tap %s: %s", request.ifr_name, g_strerror(errno));
}

/* It forwards, and takes an address only on the interface whose subnet holds it. */
static bool set_kernel_options(GError **error)
{
    for (const char *const *name = WORDS("ip_forward", "conf/all/rp_filter", "conf/all/arp_ignore"); *name;
         name++) {
        g_autofree char *path = g_strconcat("/proc/sys/net/ipv4/", *name, NULL);
        int file = open(path, O_WRONLY | O_CLOEXEC);
        if (file < 0 || ((write(file, "1", 1) != 1) | (close(file) < 0)))
            return fail(error, ERR_SYSTEM, "cannot set the router's %s: %s", *name, g_strerror(errno));
    }
    return true;
}

static bool start_relay(const Lab *lab, GError **error)
{
    g_autofree char *program = process_find("dnsmasq", "dnsmasq-base", error),
                    *log_path = g_build_filename(lab->directory, "relay.log", NULL);
    if (!program)
        return false;
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *word = WORDS(program, "--no-daemon", "--conf-file=/dev/null", "--port=0",
                                         "--leasefile-ro", "--log-facility=-", "--log-dhcp");
         *word; word++)
        g_ptr_array_add(words, g_strdup(*word));
    FOR_EACH (const Rack, rack, lab->racks->all)
        g_ptr_array_add(words, g_strdup_printf("--dhcp-relay=%s,%s", rack->untagged.router, lab->address));
    g_ptr_array_add(words, NULL);
    int log = open(log_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (log < 0)
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", log_path, g_strerror(errno));
    lab->racks->relay = process_start((const char *const *)words->pdata, lab->directory, log, error);
    close(log);
    return lab->racks->relay;
}

/* Runs in the router's namespace, which has routes to its own subnets and no other. The far ends of its
 * cables go to the namespace of process 1, which is the lab's. */
static bool make_router(const Lab *lab, const char *uplink, GError **error)
{
    g_autoptr(GString) batch = g_string_new("link set lo up\n");
    g_string_append_printf(batch,
                           "link add uplink type veth peer name router netns 1\n"
                           "address add %s/%d dev uplink\nlink set uplink up\n",
                           uplink, lab->subnet.prefix);
    FOR_EACH (Rack, rack, lab->racks->all) {
        const char *name = rack->bridge;
        g_string_append_printf(batch,
                               "link add %s type veth peer name %s-router netns 1\n"
                               "address add %s/%d dev %s\nlink set %s mtu %d up\n",
                               name, name, rack->untagged.router, rack->untagged.subnet.prefix, name, name,
                               RACK_MTU);
        if (rack->trunk_tap < 0)
            continue;
        if (!open_tap(name, "vlan", &rack->vlan_tap, error))
            return false;
        g_string_append_printf(batch, "address add %s/%d dev %s-vlan\nlink set %s-vlan mtu %d up\n",
                               rack->tagged.router, rack->tagged.subnet.prefix, name, name, RACK_MTU);
    }
    return set_kernel_options(error) && switch_run_ip(lab, batch->str, error) && start_relay(lab, error);
}

static void add_route(GString *batch, const RackNetwork *network, const char *uplink)
{
    g_autofree char *subnet = network->router ? address_to_text(&network->subnet) : NULL;
    if (subnet)
        g_string_append_printf(batch, "route add %s/%d via %s\n", subnet, network->subnet.prefix, uplink);
}

/* In a lab without VMs every address is the lab's own, so the router's are made exceptions. */
static bool plug_router_in(const Lab *lab, const char *uplink, GError **error)
{
    bool has_vms = lab_has_vms(lab);
    g_autoptr(GString) batch = g_string_new("link set router master " LAB_BRIDGE " up\n");
    if (!has_vms)
        g_string_append_printf(batch, "route add %s dev " LAB_BRIDGE " table local\n", uplink);
    FOR_EACH (const Rack, rack, lab->racks->all) {
        const char *name = rack->bridge;
        g_string_append_printf(batch, "link set %s-router mtu %d master %s up\n", name, RACK_MTU, name);
        if (rack->trunk_tap >= 0)
            g_string_append_printf(batch, "link set %s-trunk mtu %d master %s up\n", name, RACK_MTU, name);
        if (has_vms) {
            add_route(batch, &rack->untagged, uplink);
            add_route(batch, &rack->tagged, uplink);
        } else {
            g_string_append_printf(batch, "route add %s via %s dev " LAB_BRIDGE " onlink table local\n",
                                   rack->untagged.router, uplink);
        }
    }
    return switch_run_ip(lab, batch->str, error);
}

bool racks_start_router(const Lab *lab, GError **error)
{
    /* The MAAS stand-in installs simulated machines with no traffic to route. */
    if (!lab->racks || (lab->region && !lab_has_vms(lab)))
        return true;
    FOR_EACH (Rack, rack, lab->racks->all)
        if (rack->vlan && rack->has_vms && !open_tap(rack->bridge, "trunk", &rack->trunk_tap, error))
            return false;
    int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    if (home < 0)
        return fail(error, ERR_SYSTEM, "cannot open the lab's namespace: %s", g_strerror(errno));
    g_autofree char *uplink = uplink_address(lab);
    bool made = unshare(CLONE_NEWNET) == 0
                    ? make_router(lab, uplink, error)
                    : fail(error, ERR_SYSTEM, "cannot make the router's namespace: %s", g_strerror(errno));
    if (setns(home, CLONE_NEWNET) < 0 && made)
        made = fail(error, ERR_SYSTEM, "cannot return to the lab's namespace: %s", g_strerror(errno));
    close(home);
    return made && plug_router_in(lab, uplink, error);
}
