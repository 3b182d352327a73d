/* Each port of the link is there, has a link and the right speed, and works in the bond; the bond, VLAN and
 * MTU are as planned. */
#include "validate/checks/cabling/uplink.h"

#include "base/text.h"
#include "validate/parse/net_ports.h"

#define MAX_STACK 4 /* a veth pair names each other as its link */

typedef struct {
    const char *port, *interface; /* its names in the plan and in the OS */
    bool live;
    int speed; /* in Mb/s; 0 when it tells none */
} Member;

typedef struct {
    const CheckInput *evidence;
    const Link *link;
    json_t *interfaces;
    GHashTable *judged;
    GPtrArray *findings;
    GPtrArray *members;
    bool detailed;   /* the probe asked for speeds and ip.json, which that of 0.1 does not */
    json_t *devices; /* ip.json, or NULL */
} Uplink;

static void report_absent(const Uplink *uplink, const char *port)
{
    g_autofree char *mac = text_parse_mac(port);
    if (!mac && !hardware_find_nic(uplink->evidence->hardware, port))
        findings_add(uplink->findings, CODE_CABLING_LINK_UNKNOWN, port,
                     "the ledger has no MAC for this port of the link");
    else if (!findings_have(
                 uplink->findings,
                 &(Finding){.code = (char *)code_info(CODE_CABLING_NO_PORT)->code, .subject = (char *)port}))
        findings_add(uplink->findings, CODE_CABLING_NO_PORT, port,
                     "the host has no such port, which its link needs");
}

static void add_member(Uplink *uplink, const char *port)
{
    json_t *interfaces = uplink->interfaces;
    const char *interface = ports_find(interfaces, uplink->evidence->hardware, port);
    if (!interface) {
        report_absent(uplink, port);
        return;
    }
    bool disabled = ports_is_disabled(interfaces, interface);
    const char *speed = ports_fact(interfaces, interface, "", "speed");
    Member member = {port, interface, !disabled && !ports_lacks_carrier(interfaces, interface),
                     speed ? (int)CLAMP(g_ascii_strtoll(speed, NULL, 10), 0, G_MAXINT) : 0};
    g_ptr_array_add(uplink->members, g_memdup2(&member, sizeof member));
    if (!member.live && g_hash_table_add(uplink->judged, g_ascii_strdown(interface, -1)))
        findings_add(uplink->findings, CODE_CABLING_NO_LINK, port, "%s %s", interface,
                     disabled ? "is administratively down" : "has no link");
}

static const json_t *find_device(const Uplink *uplink, const char *name)
{
    JSON_EACH (device, uplink->devices)
        if (same(json_text(device, "ifname"), name))
            return device;
    return NULL;
}

/* Follows an interface down through VLANs, bonds and bridges to the physical ports. */
static void add_ports_below(Uplink *uplink, const json_t *device, int depth)
{
    const char *name = json_text(device, "ifname");
    if (!name || depth > MAX_STACK)
        return;
    if (ports_fact(uplink->interfaces, name, "", "address")) {
        add_member(uplink, name);
        return;
    }
    JSON_EACH (lower, uplink->devices)
        if (same(json_text(lower, "master"), name) ||
            same(json_text(lower, "ifname"), json_text(device, "link")))
            add_ports_below(uplink, lower, depth + 1);
}

/* Where the site file names no port, the link is whatever carries the host's address. */
static void add_members(Uplink *uplink)
{
    const Host *host = uplink->evidence->host;
    const char *const *named = uplink->link->ports[0] ? uplink->link->ports : WORDS(host->boot_port);
    for (const char *const *port = named; *port; port++)
        add_member(uplink, *port);
    if (*named || !uplink->devices)
        return;
    JSON_EACH (device, uplink->devices)
        JSON_EACH (address, json_at(device, "addr_info"))
            if (same(json_text(address, "local"), host->address))
                add_ports_below(uplink, device, 0);
    if (uplink->members->len == 0)
        findings_add(uplink->findings, CODE_CABLING_LINK_UNKNOWN, "link",
                     "link.ports names no port, and none carries the host's address");
}

static char *speed_text(int speed)
{
    return speed >= 1000 ? g_strdup_printf("%gG", speed / 1000.0) : g_strdup_printf("%dM", speed);
}

/* True when no port has the wrong one. */
static bool judge_speeds(const Uplink *uplink)
{
    const Member *fastest = NULL;
    FOR_EACH (const Member, member, uplink->members)
        if (member->live && (!fastest || member->speed > fastest->speed))
            fastest = member;
    if (!fastest)
        return true;
    int planned = uplink->link->speed, wanted = planned ? planned : fastest->speed;
    bool right = true;
    FOR_EACH (const Member, member, uplink->members) {
        if (member->live && !member->speed && planned && uplink->detailed)
            findings_add(uplink->findings, CODE_CABLING_LINK_UNKNOWN, member->port,
                         "%s does not tell its speed", member->interface);
        if (!member->live || !member->speed || member->speed == wanted)
            continue;
        g_autofree char *expected = speed_text(wanted), *seen = speed_text(member->speed);
        finding_set_values(findings_add(uplink->findings, CODE_CABLING_WRONG_SPEED, member->port,
                                        "runs at %s, expected %s%s%s", seen, expected,
                                        planned ? "" : " like ", planned ? "" : fastest->port),
                           expected, seen);
        right = false;
    }
    return right;
}

static bool is_bonded(const Uplink *uplink, const Member *member)
{
    return ports_fact(uplink->interfaces, member->interface, "/bonding_slave", "perm_hwaddr");
}

/* That of the first port that is in one. NULL without ip.json. */
static const json_t *find_bond(const Uplink *uplink)
{
    FOR_EACH (const Member, member, uplink->members)
        if (is_bonded(uplink, member))
            return find_device(uplink, json_text(find_device(uplink, member->interface), "master"));
    return NULL;
}

/* LACP groups only ports of one speed, so a wrong speed is the better finding. */
static void judge_membership(const Uplink *uplink, const Member *member, const json_t *bond, bool same_speeds)
{
    const json_t *device = find_device(uplink, member->interface);
    const json_t *own = json_at(device, "linkinfo/info_slave_data/ad_aggregator_id"),
                 *active = json_at(bond, "linkinfo/info_data/ad_info/aggregator");
    const char *master = json_text(device, "master"), *name = json_text(bond, "ifname");
    if (!is_bonded(uplink, member))
        findings_add(uplink->findings, CODE_CABLING_NOT_BONDED, member->port, "%s is in no bond",
                     member->interface);
    else if (master && name && !same(master, name))
        findings_add(uplink->findings, CODE_CABLING_NOT_BONDED, member->port, "%s is in %s, and not in %s",
                     member->interface, master, name);
    else if (same_speeds && own && active && !json_equal(own, active))
        findings_add(uplink->findings, CODE_CABLING_NOT_BONDED, member->port,
                     "%s carries no traffic in %s, since LACP has not grouped it with the active ports",
                     member->interface, name);
}

static const json_t *find_vlan(const Uplink *uplink, const json_t *parent)
{
    JSON_EACH (device, uplink->devices)
        if (same(json_text(device, "linkinfo/info_kind"), "vlan") &&
            same(json_text(device, "link"), json_text(parent, "ifname")) &&
            json_int(device, "linkinfo/info_data/id") == uplink->link->vlan)
            return device;
    return NULL;
}

/* `base` is the bond, or the one port. */
static void judge_settings(const Uplink *uplink, const json_t *base)
{
    const Link *link = uplink->link;
    const char *mode = json_text(base, "linkinfo/info_data/mode");
    const json_t *top = link->vlan ? find_vlan(uplink, base) : base;
    if (link->bond && mode && !same(mode, link->bond))
        finding_set_values(findings_add(uplink->findings, CODE_CABLING_WRONG_SETTING, "link.bond",
                                        "%s has the mode %s, expected %s", json_text(base, "ifname"), mode,
                                        link->bond),
                           link->bond, mode);
    if (!top)
        findings_add(uplink->findings, CODE_CABLING_WRONG_SETTING, "link.vlan", "there is no VLAN %d on %s",
                     link->vlan, json_text(base, "ifname"));
    else if (link->mtu && json_int(top, "mtu") != link->mtu)
        findings_add(uplink->findings, CODE_CABLING_WRONG_SETTING, "link.mtu",
                     "%s has an MTU of %d, expected %d", json_text(top, "ifname"), (int)json_int(top, "mtu"),
                     link->mtu);
}

static bool tells_mtu(json_t *interfaces)
{
    const char *directory;
    json_t *files;
    json_object_foreach (interfaces, directory, files)
        if (json_text(files, "mtu"))
            return true;
    return false;
}

static json_t *read_devices(const Uplink *uplink)
{
    const Snapshot *snapshot = uplink->evidence->snapshot;
    if (!uplink->detailed || !snapshot_expects(snapshot, "ip.json"))
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) devices = snapshot_read_json(snapshot, "ip.json", &error);
    if (json_array_size(devices))
        return g_steal_pointer(&devices);
    findings_add(uplink->findings, CODE_CABLING_LINK_UNKNOWN, "link", "%s",
                 error ? error->message : "ip.json lists no interfaces");
    return NULL;
}

void uplink_judge(const CheckInput *evidence, json_t *interfaces, GHashTable *judged, GPtrArray *findings)
{
    g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(g_free);
    Uplink uplink = {evidence,
                     evidence->host->link,
                     interfaces,
                     judged,
                     findings,
                     members,
                     .detailed = tells_mtu(interfaces)};
    g_autoptr(json_t) devices = uplink.devices = read_devices(&uplink);
    add_members(&uplink);
    if (members->len == 0)
        return;
    bool same_speeds = judge_speeds(&uplink);
    const json_t *base = uplink.link->bond ? find_bond(&uplink)
                                           : find_device(&uplink, ((Member *)members->pdata[0])->interface);
    FOR_EACH (const Member, member, members)
        if (uplink.link->bond && member->live)
            judge_membership(&uplink, member, base, same_speeds);
    if (base)
        judge_settings(&uplink, base);
}
