#include "vm-lab/switch.h"

#include "base/clock.h"
#include "base/process.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <unistd.h>

#define ANNOUNCE_SECONDS 1.0
#define LLDP_TYPE 0x88cc
#define LLDP_TTL 8 /* a moved cable's old entry lingers this long */
#define NTP_EPOCH 2208988800.0

struct Switch {
    Lab *lab;
    int frames, icmp, ntp;
    GThread *thread;
    gint stopping;
};

static bool make_links(const Lab *lab, GError **error)
{
    g_autoptr(GString) batch =
        g_string_new("link set lo up\nlink add " LAB_BRIDGE " address 52:54:00:ff:ff:fe type bridge\n");
    g_string_append_printf(batch, "address add %s/%d dev " LAB_BRIDGE "\nlink set " LAB_BRIDGE " up\n",
                           lab->address, lab->subnet.prefix);
    FOR_EACH (const Machine, machine, lab->machines)
        FOR_EACH (const Port, port, (machine->is_vm ? machine->ports : NULL))
            g_string_append_printf(batch, "tuntap add %s mode tap\nlink set %s master " LAB_BRIDGE " up\n",
                                   port->tap, port->tap);
    /* With no VM on the bridge, every address is this namespace's own, so a simulated machine may take any.
     */
    g_autofree char *subnet = address_to_text(&lab->subnet);
    if (!lab_has_vms(lab))
        g_string_append_printf(batch, "route add local %s/%d dev lo\nroute add local default dev lo\n",
                               subnet, lab->subnet.prefix);
    g_autofree char *path = g_build_filename(lab->directory, "links", NULL),
                    *ip = process_find("ip", "iproute2", error), *output = NULL;
    if (ip && lab_has_vms(lab) && access("/dev/net/tun", R_OK | W_OK) < 0)
        return fail(error, ERR_SYSTEM, "VMs need /dev/net/tun, which is usually mode 0666: %s",
                    g_strerror(errno));
    return ip && g_file_set_contents(path, batch->str, -1, error) &&
           process_run(WORDS(ip, "-batch", path), &output, error);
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
static void send_router_advertisement(const Switch *network)
{
    struct nd_router_advert advertisement = {.nd_ra_type = ND_ROUTER_ADVERT};
    struct sockaddr_in6 all_nodes = {.sin6_family = AF_INET6, .sin6_scope_id = if_nametoindex(LAB_BRIDGE)};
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
    send_router_advertisement(network);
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

static void *run(void *data)
{
    Switch *network = data;
    for (double next = 0; !g_atomic_int_get(&network->stopping);) {
        if (clock_now() >= next) {
            announce(network);
            next = clock_now() + ANNOUNCE_SECONDS;
        }
        if (poll(&(struct pollfd){.fd = network->ntp, .events = POLLIN}, 1, 100) > 0)
            answer_ntp(network);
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
    close(network->icmp);
    close(network->ntp);
    g_free(network);
}
