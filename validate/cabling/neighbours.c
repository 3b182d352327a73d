#include "validate/cabling/neighbours.h"

#include "base/text.h"
#include "inventory/cabling.h"
#include "inventory/cabling/breakout.h"
#include "validate/parse/net_ports.h"

/* A DPU's end of a function that it shows to its host, as in "pf0hpf", "pf1vf3" or "en3f0pf0sf0". */
#define REPRESENTOR "^\\w*pf\\d+(hpf|vf\\d+|sf\\d+)\\w*$"
#define DPU_UPLINK "^p[01](_\\w+)?$"
#define PART_OF_A_SERVER "(^|[ ._-])(dpu|bf[234]|bluefield|idrac|ilo|xcc|imm|cimc|bmc|ipmi)(\\d|[ ._-]|$)"
#define NO_NAME "^(localhost\\d*(\\..*)?|\\(none\\))$|fw_version" /* the last is Broadcom's NIC firmware */

void heard_clear(Heard *heard)
{
    g_clear_pointer(&heard->port, g_free);
}

char *heard_text(const Heard *heard)
{
    return heard->port ? cable_end_text(&(CableEnd){heard->device, heard->port}) : g_strdup(heard->device);
}

static bool is_mac(const char *text)
{
    g_autofree char *mac = text_parse_mac(text);
    return mac;
}

static int far_side(const Plug *plug)
{
    return plug->far == &plug->cable->ends[1];
}

/* Whether a name that the plan does not resolve shows that this is not the planned switch. */
static bool tells_switch(const Plug *plug, const char *name)
{
    const char *planned = plug ? plug->far->device : NULL;
    if (is_mac(name) || g_hostname_is_ip_address(name))
        return planned && (is_mac(name) ? is_mac(planned) : g_hostname_is_ip_address(planned));
    return !text_matches(name, NO_NAME) && !(planned && name_adds_domain(planned, name));
}

/* Whether text that may be anything names a port. `device` is the planned one that sent it, or may have. */
static bool reads_as_port(const Site *site, const Plug *plug, const char *device, const char *text)
{
    const CableEnd *planned = cabling_find_end(site, device, text);
    if (is_mac(text) || g_hostname_is_ip_address(text))
        return planned;
    if (device && site_find_host(site, device)) /* lldpd describes a port by its name */
        return planned || !strchr(text, ' ');
    /* Operators write the host's "eth1" on a switch port, and that is not the switch's Ethernet1. */
    if (g_str_has_prefix(text, "eth") && text_matches(text, "^eth\\d+$"))
        return (planned && same(planned->port, text)) || (plug && g_str_has_prefix(plug->far->port, "eth") &&
                                                          text_matches(plug->far->port, "^eth\\d+$"));
    if (device)
        return planned || cabling_names_ports_like(site, device, text);
    return port_is_of_ethernet_switch(text) || text_matches(text, "^\\d+(/\\d+)+(:\\d+)?$");
}

static char *keep_port(const Site *site, const char *device, const char *text)
{
    const CableEnd *planned = cabling_find_end(site, device, text);
    return planned ? g_strdup(planned->port) : g_strndup(text, port_physical_length(text));
}

/* The id comes first, since a description may be stale. A bare number is mostly an SNMP index. */
static char *identify_port(const Site *site, const Plug *plug, const Neighbour *neighbour, const char *device,
                           bool trusted)
{
    const char *id = neighbour->port_id;
    bool is_number = text_matches(id, "^\\d+$");
    bool is_name = neighbour->id_is_name && trusted && !is_mac(id) && (!is_number || !device);
    if (is_number && !neighbour->id_is_name)
        is_name = cabling_find_end(site, device, id) || same(id, neighbour->description);
    else if (!is_name)
        is_name = reads_as_port(site, plug, device, id);
    if (is_name)
        return keep_port(site, device, id);
    if (!neighbour->description)
        return NULL;
    g_autofree char *text = g_strstrip(g_strdup(neighbour->description));
    if (g_str_has_suffix(text, " Interface")) /* Comware's default */
        *strrchr(text, ' ') = '\0';
    return reads_as_port(site, plug, device, text) ? keep_port(site, device, text) : NULL;
}

static bool has_mac(const Listener *listener, const char *text)
{
    g_autofree char *mac = text_parse_mac(text);
    return mac && (hardware_find_nic(listener->hardware, mac) || same_nocase(listener->host->bmc.mac, mac));
}

static bool mentions(const Neighbour *neighbour, const char *pattern)
{
    return text_matches(neighbour->port_id, pattern) || text_matches(neighbour->description, pattern);
}

static bool is_own(const Listener *listener, const Neighbour *neighbour)
{
    const char *host = listener->host->name;
    return neighbour->is_own || same_nocase(neighbour->device, host) ||
           name_adds_domain(neighbour->device, host) || has_mac(listener, neighbour->device) ||
           has_mac(listener, neighbour->chassis_id) || has_mac(listener, neighbour->port_id);
}

/* A switch may be named for the BMCs that it serves, or describe a port by the DPU on it. So this holds only
 * for a neighbour that names no switch port. */
static bool is_part_of_a_server(const Host *host, const Neighbour *neighbour, const Heard *heard,
                                bool is_planned)
{
    if (heard->port && port_is_of_ethernet_switch(heard->port) && !text_matches(heard->port, "^eth\\d$"))
        return false;
    if (mentions(neighbour, REPRESENTOR))
        return true;
    if (is_planned) /* a plan may list the host's DPU or BMC as a device of its own */
        return strcasestr(neighbour->device, host->name) && text_matches(neighbour->device, PART_OF_A_SERVER);
    return text_matches(neighbour->device, PART_OF_A_SERVER) ||
           (!heard->port && (neighbour->is_station || mentions(neighbour, DPU_UPLINK)));
}

static HeardKind compare(const Plug *plug, const Heard *heard, bool is_planned)
{
    if (heard->device_is_sure) {
        if (plug && !heard->port && cable_reaches_device(plug->cable, far_side(plug), heard->device))
            return HEARD_PERHAPS;
        return is_planned ? HEARD_ELSEWHERE : HEARD_STRANGER;
    }
    if (!heard->port)
        return HEARD_NO_SWITCH;
    return plug && cable_reaches_port(plug->cable, far_side(plug), heard->port) ? HEARD_PERHAPS
                                                                                : HEARD_STRANGER;
}

Heard neighbour_judge(const Listener *listener, const Plug *plug, const Neighbour *neighbour)
{
    const Site *site = listener->site;
    const char *planned = cabling_find_device(site, neighbour->device);
    Heard heard = {.device = planned ? planned : neighbour->device,
                   .device_is_sure = planned || tells_switch(plug, neighbour->device)};
    const char *sender = !heard.device_is_sure && plug ? plug->far->device : planned;
    heard.port = identify_port(site, plug, neighbour, sender, heard.device_is_sure);
    if (!heard.device_is_sure && neighbour->chassis_id && text_matches(heard.device, NO_NAME))
        heard.device = neighbour->chassis_id;
    if (plug && planned && heard.port &&
        cable_may_end_at(site, plug->cable, far_side(plug), &(CableEnd){planned, heard.port}))
        heard.kind = HEARD_PLANNED;
    else if (is_own(listener, neighbour) || is_part_of_a_server(listener->host, neighbour, &heard, planned))
        heard.kind = HEARD_NO_SWITCH;
    else
        heard.kind = compare(plug, &heard, planned);
    return heard;
}

bool neighbour_may_be_switch(const Neighbour *neighbour)
{
    return !neighbour->is_own && !neighbour->is_station && !mentions(neighbour, REPRESENTOR) &&
           !text_matches(neighbour->device, NO_NAME) && !text_matches(neighbour->device, PART_OF_A_SERVER);
}

static bool is_of_a_port(json_t *interfaces, const char *text)
{
    return interfaces && is_mac(text) && ports_find(interfaces, &(Hardware){0}, text);
}

GPtrArray *neighbours_read(const Snapshot *snapshot, json_t *interfaces, GError **error)
{
    GPtrArray *neighbours = lldp_read(snapshot, error);
    FOR_EACH (Neighbour, neighbour, neighbours)
        neighbour->is_own =
            is_of_a_port(interfaces, neighbour->chassis_id) || is_of_a_port(interfaces, neighbour->port_id);
    return neighbours;
}
