#include "vm-lab/network/switch.h"

#include "base/clock.h"
#include "base/process.h"
#include "vm-lab/netboot/dhcp.h"
#include "vm-lab/network/racks.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#define ANNOUNCE_SECONDS 1.0
#define LLDP_TYPE 0x88cc
#define LLDP_TTL 8 /* a moved cable's old entry lingers this long */
#define NTP_EPOCH 2208988800.0
#define LACP_TYPE 0x8809
#define LACP_BYTES 110
#define LACP_ACTOR 4 /* where each party's details begin, and their length */
#define LACP_PARTNER 24
#define LACP_DETAILS 15
#define LACP_ALL_WELL 0x3f /* active, fast, may aggregate, in sync, collecting and distributing */
#define VLAN_TYPE 0x8100
#define MACS_BYTES 12
#define TAG_BYTES 4

struct Switch {
    Lab *lab;
    int frames, lacp, icmp, ntp;
    GThread *thread;
    gint stopping;
};

bool switch_run_ip(const Lab *lab, const char *commands, GError **error)
{
    g_autofree char *path = g_build_filename(lab->directory, "links", NULL),
                    *ip = process_find("ip", "iproute2", error), *output = NULL;
    return ip && g_file_set_contents(path, commands, -1, error) &&
           process_run(WORDS(ip, "-batch", path), &output, error);
}

static void add_taps(GString *batch, const Machine *machine)
{
    const Rack *rack = racks_of(machine);
    FOR_EACH (const Port, port, machine->ports)
        g_string_append_printf(batch, "tuntap add %s mode tap\nlink set %s mtu %d master %s up\n", port->tap,
                               port->tap, rack ? RACK_MTU : ETHERMTU, rack ? rack->bridge : LAB_BRIDGE);
}

static bool make_links(const Lab *lab, GError **error)
{
    g_autoptr(GString) batch =
        g_string_new("link set lo up\nlink add " LAB_BRIDGE " address 52:54:00:ff:ff:fe type bridge\n");
    g_string_append_printf(batch, "address add %s/%d dev " LAB_BRIDGE "\nlink set " LAB_BRIDGE " up\n",
                           lab->address, lab->subnet.prefix);
    /* Without ARP, a rack reaches the lab only through the router. */
    FOR_EACH (const Rack, rack, racks_all(lab))
        g_string_append_printf(batch, "link add %s type bridge\nlink set %s arp off up\n", rack->bridge,
                               rack->bridge);
    FOR_EACH (const Machine, machine, lab->machines)
        if (machine->is_vm)
            add_taps(batch, machine);
    if (lab_asks_dhcp(lab)) {
        dhcp_add_cable(batch, LAB_BRIDGE);
        FOR_EACH (const Rack, rack, racks_all(lab))
            dhcp_add_cable(batch, rack->bridge);
    }
    /* With no VM on the bridge, every address is this namespace's own, so a simulated machine may take any.
     */
    g_autofree char *subnet = address_to_text(&lab->subnet);
    if (!lab_has_vms(lab))
        g_string_append_printf(batch, "route add local %s/%d dev lo\nroute add local default dev lo\n",
                               subnet, lab->subnet.prefix);
    if (lab_has_vms(lab) && access("/dev/net/tun", R_OK | W_OK) < 0)
        return fail(error, ERR_SYSTEM, "VMs need /dev/net/tun, which is usually mode 0666: %s",
                    g_strerror(errno));
    return switch_run_ip(lab, batch->str, error) && racks_start_router(lab, error);
}

void switch_set_link(const Port *port)
{
    struct ifreq request = {0};
    g_strlcpy(request.ifr_name, port->tap, sizeof request.ifr_name);
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(control, SIOCGIFFLAGS, &request) == 0) {
        request.ifr_flags =
            (short)(port->unplugged ? request.ifr_flags & ~IFF_UP : request.ifr_flags | IFF_UP);
        ioctl(control, SIOCSIFFLAGS, &request);
    }
    close(control);
}

static void add_tlv(GString *frame, int type, const char *subtype, const char *value, size_t length)
{
    size_t total = strlen(subtype) + length;
    g_string_append_c(frame, (char)(type << 1 | total >> 8));
    g_string_append_c(frame, (char)total);
    g_string_append_len(g_string_append(frame, subtype), value, (gssize)length);
}

/* A bridge drops LLDP, so each frame is written straight to its tap. */
static void send_lldp(const Switch *network, const Port *port)
{
    const char *name = port->cable, *port_name = strchr(name, ':') + 1;
    size_t name_length = port_name - 1 - name;
    g_autoptr(GString) frame = g_string_new(NULL);
    add_tlv(frame, 1, "\7", name, name_length);            /* chassis id, locally assigned */
    add_tlv(frame, 2, "\5", port_name, strlen(port_name)); /* port id, an interface name */
    add_tlv(frame, 3, "", (char[]){0, LLDP_TTL}, 2);
    add_tlv(frame, 5, "", name, name_length); /* system name */
    add_tlv(frame, 0, "", "", 0);
    struct sockaddr_ll to = {.sll_family = AF_PACKET,
                             .sll_protocol = htons(LLDP_TYPE),
                             .sll_ifindex = (int)if_nametoindex(port->tap),
                             .sll_halen = 6,
                             .sll_addr = {0x01, 0x80, 0xc2, 0, 0, 0x0e}};
    sendto(network->frames, frame->str, frame->len, MSG_DONTWAIT, (struct sockaddr *)&to, sizeof to);
}

/* It offers no route and no prefix. Without any advertisement, iPXE waits 13 s longer for one. */
static void send_router_advertisement(const Switch *network, const char *bridge)
{
    struct nd_router_advert advertisement = {.nd_ra_type = ND_ROUTER_ADVERT};
    struct sockaddr_in6 all_nodes = {.sin6_family = AF_INET6, .sin6_scope_id = if_nametoindex(bridge)};
    inet_pton(AF_INET6, "ff02::1", &all_nodes.sin6_addr);
    sendto(network->icmp, &advertisement, sizeof advertisement, MSG_DONTWAIT, (struct sockaddr *)&all_nodes,
           sizeof all_nodes);
}

static void announce(const Switch *network)
{
    FOR_EACH (Machine, machine, network->lab->machines) {
        if (!machine->is_vm || !g_mutex_trylock(&machine->mutex))
            continue;
        FOR_EACH (const Port, port, machine->ports)
            if (port->cable && !port->unplugged)
                send_lldp(network, port);
        g_mutex_unlock(&machine->mutex);
    }
    send_router_advertisement(network, LAB_BRIDGE);
    FOR_EACH (const Rack, rack, racks_all(network->lab))
        if (rack->has_vms)
            send_router_advertisement(network, rack->bridge);
}

/* SNTP, RFC 4330. */
static void answer_ntp(const Switch *network)
{
    guint32 packet[12];
    struct sockaddr_in client;
    if (recvfrom(network->ntp, packet, sizeof packet, MSG_DONTWAIT, (struct sockaddr *)&client,
                 &(socklen_t){sizeof client}) != sizeof packet)
        return;
    double now = clock_wall() + NTP_EPOCH;
    guint32 seconds = htonl((guint32)(guint64)now),
            fraction = htonl((guint32)((now - (double)(guint64)now) * 0x1p32));
    guint32 version_and_poll = ntohl(packet[0]) & 0x3800ff00, server = 4 << 24, stratum = 1 << 16,
            precision = (guint8)-18;
    guint32 reply[12] = {htonl(version_and_poll | server | stratum | precision),
                         0,
                         0,
                         htonl(0x4c414200 /* "LAB" */),
                         seconds,
                         0,
                         packet[10],
                         packet[11],
                         seconds,
                         fraction,
                         seconds,
                         fraction};
    sendto(network->ntp, reply, sizeof reply, MSG_DONTWAIT, (struct sockaddr *)&client, sizeof client);
}

/* The number of the machine's port with this tap, from 1; or 0. */
static guint port_number(const Machine *machine, const char *tap)
{
    FOR_EACH (const Port, port, machine->ports)
        if (same(port->tap, tap))
            return port_i + 1;
    return 0;
}

/* IEEE 802.1AX. The switch has one group for each machine in a rack, and agrees to whatever that asks. It
 * asks for a frame every second, so answering each keeps the group alive. Until then its ports forward on
 * their own, as with LACP fallback. */
static void answer_lacp(const Switch *network)
{
    guint8 heard[LACP_BYTES];
    struct sockaddr_ll from = {0};
    char tap[IF_NAMESIZE];
    if (recvfrom(network->lacp, heard, sizeof heard, MSG_DONTWAIT, (struct sockaddr *)&from,
                 &(socklen_t){sizeof from}) != sizeof heard ||
        heard[0] != 1 || !if_indextoname(from.sll_ifindex, tap))
        return;
    FOR_EACH (const Machine, machine, network->lab->machines) {
        guint number = racks_of(machine) ? port_number(machine, tap) : 0, key = machine->index;
        if (!number)
            continue;
        guint8 reply[LACP_BYTES] = {1, 1, 1, 20, [LACP_PARTNER - 2] = 2, 20, [LACP_PARTNER + 18] = 3, 16};
        /* The system's priority and MAC, the group's key, the port's priority and number, and its state. */
        const guint8 ours[LACP_DETAILS] = {0x80,     0,   0x52, 0x54, 0, 0xff,   0xff,         0xfe,
                                           key >> 8, key, 0x80, 0,    0, number, LACP_ALL_WELL};
        memcpy(reply + LACP_ACTOR, ours, LACP_DETAILS);
        memcpy(reply + LACP_PARTNER, heard + LACP_ACTOR, LACP_DETAILS);
        memcpy(from.sll_addr, (guint8[]){0x01, 0x80, 0xc2, 0, 0, 0x02}, 6);
        sendto(network->lacp, reply, sizeof reply, MSG_DONTWAIT, (struct sockaddr *)&from, sizeof from);
    }
}

/* Only frames with the rack's tag reach the router's interface on the VLAN. A tap that is full drops. */
static void carry_vlan(const Rack *rack)
{
    guint8 frame[RACK_MTU + ETHER_HDR_LEN + TAG_BYTES];
    guint8 tag[TAG_BYTES] = {VLAN_TYPE >> 8, 0, rack->vlan >> 8, rack->vlan};
    ssize_t length;
    while ((length = read(rack->trunk_tap, frame, sizeof frame)) >= ETHER_HDR_LEN + TAG_BYTES) {
        frame[MACS_BYTES + 2] &= 0x0f; /* the priority */
        struct iovec parts[] = {{frame, MACS_BYTES},
                                {frame + MACS_BYTES + TAG_BYTES, length - MACS_BYTES - TAG_BYTES}};
        if (memcmp(frame + MACS_BYTES, tag, TAG_BYTES) == 0 && writev(rack->vlan_tap, parts, 2) < 0)
            break;
    }
    while ((length = read(rack->vlan_tap, frame, sizeof frame)) >= ETHER_HDR_LEN) {
        struct iovec parts[] = {
            {frame, MACS_BYTES}, {tag, TAG_BYTES}, {frame + MACS_BYTES, length - MACS_BYTES}};
        if (writev(rack->trunk_tap, parts, 3) < 0)
            break;
    }
}

static void watch(GArray *watched, int descriptor)
{
    if (descriptor >= 0)
        g_array_append_vals(watched, &(struct pollfd){.fd = descriptor, .events = POLLIN}, 1);
}

static void *run(void *data)
{
    Switch *network = data;
    g_autoptr(GArray) watched = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    watch(watched, network->ntp);
    watch(watched, network->lacp);
    FOR_EACH (const Rack, rack, racks_all(network->lab)) {
        watch(watched, rack->trunk_tap);
        watch(watched, rack->vlan_tap);
    }
    for (double next = 0; !g_atomic_int_get(&network->stopping);) {
        if (clock_now() >= next) {
            announce(network);
            next = clock_now() + ANNOUNCE_SECONDS;
        }
        if (poll((struct pollfd *)watched->data, watched->len, 100) <= 0)
            continue;
        answer_ntp(network);
        answer_lacp(network);
        FOR_EACH (const Rack, rack, racks_all(network->lab))
            if (rack->trunk_tap >= 0)
                carry_vlan(rack);
    }
    return NULL;
}

Switch *switch_start(Lab *lab, GError **error)
{
    if (!make_links(lab, error))
        return NULL;
    g_autoptr(Switch) network = g_new(Switch, 1);
    *network = (Switch){.lab = lab,
                        .frames = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                        .lacp = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, htons(LACP_TYPE)),
                        .icmp = socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_ICMPV6),
                        .ntp = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    setsockopt(network->icmp, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, &(int){255}, sizeof(int));
    struct sockaddr_in ntp = {.sin_family = AF_INET, .sin_port = htons(123)};
    if (network->frames < 0 || bind(network->ntp, (struct sockaddr *)&ntp, sizeof ntp) < 0)
        return fail_null(error, ERR_SYSTEM, "cannot open the switch's sockets: %s", g_strerror(errno));
    network->thread = g_thread_new("switch", run, network);
    return g_steal_pointer(&network);
}

void switch_stop(Switch *network)
{
    if (!network)
        return;
    g_atomic_int_set(&network->stopping, true);
    g_clear_pointer(&network->thread, g_thread_join);
    close(network->frames);
    close(network->lacp);
    close(network->icmp);
    close(network->ntp);
    g_free(network);
}
