#include "vm-lab/netboot/dhcp.h"

#include "base/clock.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <unistd.h>

#define CABLE "%s-pxe"
#define SERVER_PORT 67
#define CLIENT_PORT 68
#define COOKIE 0x63825363
#define ANSWER_BY_BROADCAST 0x8000

enum { BOOT_REQUEST = 1, BOOT_REPLY };
enum { DISCOVER = 1, OFFER, REQUEST, ACK = 5 };
enum {
    OPTION_PAD = 0,
    OPTION_NETMASK = 1,
    OPTION_ROUTER = 3,
    OPTION_WANTED_ADDRESS = 50,
    OPTION_TYPE = 53,
    OPTION_SERVER = 54,
    OPTION_WANTED_OPTIONS = 55,
    OPTION_VENDOR_CLASS = 60,
    OPTION_BOOT_FILE = 67,
    OPTION_USER_CLASS = 77,
    OPTION_ARCHITECTURE = 93,
    OPTION_END = 255,
};

typedef struct __attribute__((packed)) {
    struct ether_header ethernet;
    struct iphdr ip;
    struct udphdr udp;
    guint8 operation, hardware, mac_length, hops;
    guint32 id;
    guint16 seconds, flags;
    guint32 client_address, your_address, boot_server, relay;
    guint8 mac[16];
    char server_name[64], file[128];
    guint32 cookie;
    guint8 options[312];
} Frame;

static const struct {
    const char *vendor_class, *user_class;
    guint8 architecture;
} clients[] = {
    [CLIENT_PXE] = {.vendor_class = "PXEClient:Arch:00007:UNDI:003001", .architecture = 7},
    [CLIENT_HTTP_BOOT] = {.vendor_class = "HTTPClient:Arch:00016:UNDI:003001", .architecture = 16},
    [CLIENT_IPXE] = {.vendor_class = "PXEClient:Arch:00007:UNDI:003010",
                     .user_class = "iPXE",
                     .architecture = 7},
};

typedef struct {
    int socket;
    guint32 id;
    guint8 mac[ETH_ALEN];
    DhcpClient client;
    double seconds;
} Attempt;

void dhcp_add_cable(GString *batch, const char *bridge)
{
    g_string_append_printf(batch, "link add " CABLE " type veth peer name %s-hosts\n", bridge, bridge);
    g_string_append_printf(batch, "link set %s-hosts master %s up\nlink set " CABLE " up\n", bridge, bridge,
                           bridge);
}

/* The kernel drops the frames of other attempts, which would overflow the socket when a whole rack boots. */
static int open_socket(const char *bridge, guint32 id)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(Frame, id)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, id, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, sizeof(Frame)),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {.len = G_N_ELEMENTS(code), .filter = code};
    g_autofree char *name = g_strdup_printf(CABLE, bridge);
    struct sockaddr_ll cable = {
        .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP), .sll_ifindex = (int)if_nametoindex(name)};
    int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) < 0 ||
        bind(fd, (struct sockaddr *)&cable, sizeof cable) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static guint8 *put_option(guint8 *at, guint8 code, const void *value, size_t length)
{
    at[0] = code;
    at[1] = (guint8)length;
    memcpy(at + 2, value, length);
    return at + 2 + length;
}

/* Gives the option's length byte, which its value follows; or NULL. */
static const guint8 *find_option(const Frame *frame, guint8 code)
{
    const guint8 *at = frame->options, *end = at + sizeof frame->options;
    while (end - at >= 2 && *at != OPTION_END) {
        if (*at == OPTION_PAD) {
            at++;
            continue;
        }
        if (at[1] > end - at - 2)
            return NULL;
        if (*at == code)
            return at[1] ? at + 1 : NULL;
        at += 2 + at[1];
    }
    return NULL;
}

static char *option_text(const Frame *frame, guint8 code)
{
    const guint8 *option = find_option(frame, code);
    return option ? g_strndup((const char *)option + 1, *option) : NULL;
}

static guint16 header_checksum(struct iphdr header)
{
    guint16 words[sizeof header / 2];
    guint32 sum = 0;
    memcpy(words, &header, sizeof words);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        sum += words[i];
    return (guint16)(0xffff - sum % 0xffff);
}

/* Sends DISCOVER, or with an offer the REQUEST for it. */
static bool send_message(const Attempt *attempt, const Frame *offer)
{
    Frame frame = {
        .ethernet = {.ether_dhost = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, .ether_type = htons(ETH_P_IP)},
        .ip = {.version = 4,
               .ihl = 5,
               .tot_len = htons(sizeof frame - offsetof(Frame, ip)),
               .ttl = 64,
               .protocol = IPPROTO_UDP,
               .daddr = INADDR_BROADCAST},
        .udp = {.source = htons(CLIENT_PORT),
                .dest = htons(SERVER_PORT),
                .len = htons(sizeof frame - offsetof(Frame, udp))},
        .operation = BOOT_REQUEST,
        .hardware = 1,
        .mac_length = ETH_ALEN,
        .id = htonl(attempt->id),
        .flags = htons(ANSWER_BY_BROADCAST),
        .cookie = htonl(COOKIE),
    };
    frame.ip.check = header_checksum(frame.ip);
    memcpy(frame.ethernet.ether_shost, attempt->mac, ETH_ALEN);
    memcpy(frame.mac, attempt->mac, ETH_ALEN);
    const char *vendor = clients[attempt->client].vendor_class, *user = clients[attempt->client].user_class;
    const guint8 type = offer ? REQUEST : DISCOVER,
                 architecture[] = {0, clients[attempt->client].architecture},
                 wanted[] = {OPTION_NETMASK, OPTION_ROUTER, OPTION_VENDOR_CLASS, OPTION_BOOT_FILE};
    guint8 *at = put_option(frame.options, OPTION_TYPE, &type, 1);
    at = put_option(at, OPTION_WANTED_OPTIONS, wanted, sizeof wanted);
    at = put_option(at, OPTION_ARCHITECTURE, architecture, sizeof architecture);
    at = put_option(at, OPTION_VENDOR_CLASS, vendor, strlen(vendor));
    if (user)
        at = put_option(at, OPTION_USER_CLASS, user, strlen(user));
    if (offer) {
        const guint8 *server = find_option(offer, OPTION_SERVER);
        guint32 address = offer->your_address;
        if (!server || *server != sizeof address)
            return false;
        at = put_option(at, OPTION_WANTED_ADDRESS, &address, sizeof address);
        at = put_option(at, OPTION_SERVER, server + 1, sizeof address);
    }
    *at = OPTION_END;
    return send(attempt->socket, &frame, sizeof frame, 0) == sizeof frame;
}

/* NULL when this client could not boot from the reply. */
static char *boot_url(const Frame *reply, DhcpClient client)
{
    g_autofree char *vendor = option_text(reply, OPTION_VENDOR_CLASS),
                    *file = option_text(reply, OPTION_BOOT_FILE);
    if (!file)
        file = g_strndup(reply->file, sizeof reply->file);
    if (!reply->your_address || !*file)
        return NULL;
    bool is_http = g_str_has_prefix(file, "http://");
    if (client == CLIENT_HTTP_BOOT)
        return is_http && same(vendor, "HTTPClient") ? g_steal_pointer(&file) : NULL;
    if (client == CLIENT_IPXE && is_http)
        return g_steal_pointer(&file);
    char server[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &(guint32){reply->boot_server}, server, sizeof server);
    return g_strdup_printf("tftp://%s/%s", server, file);
}

/* Gives the boot file's URL from the first usable reply of this type. */
static char *await_reply(const Attempt *attempt, guint8 type, Frame *reply)
{
    for (double deadline = clock_now() + attempt->seconds; clock_now() < deadline;) {
        int milliseconds = (int)MAX(1, (deadline - clock_now()) * 1000);
        *reply = (Frame){0};
        if (poll(&(struct pollfd){.fd = attempt->socket, .events = POLLIN}, 1, milliseconds) <= 0 ||
            recv(attempt->socket, reply, sizeof *reply, 0) < 0)
            continue;
        const guint8 *found = find_option(reply, OPTION_TYPE);
        if (reply->operation != BOOT_REPLY || !found || found[1] != type)
            continue;
        char *url = boot_url(reply, attempt->client);
        if (url)
            return url;
    }
    return NULL;
}

static char *lease(const Attempt *attempt)
{
    Frame offer, ack;
    if (!send_message(attempt, NULL))
        return NULL;
    g_autofree char *offered = await_reply(attempt, OFFER, &offer);
    if (!offered || !send_message(attempt, &offer))
        return NULL;
    return await_reply(attempt, ACK, &ack);
}

char *dhcp_ask(const char *bridge, const char *mac, DhcpClient client, double seconds)
{
    Attempt attempt = {.id = g_random_int(), .client = client, .seconds = seconds};
    for (size_t i = 0; i < ETH_ALEN; i++)
        attempt.mac[i] = (guint8)g_ascii_strtoull(mac + 3 * i, NULL, 16);
    attempt.socket = open_socket(bridge, attempt.id);
    if (attempt.socket < 0)
        return NULL;
    char *url = lease(&attempt);
    close(attempt.socket);
    return url;
}
