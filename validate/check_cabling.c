/* Each planned Ethernet port has a link, and hears the planned switch port. */
#include "base/text.h"
#include "inventory/cabling.h"
#include "validate/checks.h"
#include "validate/lldp.h"
#include "validate/sysfs.h"

#define NET_PREFIX "/sys/class/net/"
#define INTERFACE_UP 0x1

typedef struct {
    const Evidence *evidence;
    json_t *interfaces;    /* by directory; NULL in a snapshot without net.txt */
    GPtrArray *neighbours; /* NULL when LLDP could not be read */
    GHashTable *judged;    /* interface names */
    GPtrArray *findings;
} Survey;

static bool host_can_see(const Plug *plug)
{
    return plug->cable->protocol == PROTOCOL_ETHERNET && !same_nocase(plug->near->port, "bmc");
}

static bool applies(const Host *host)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++)
        if (host_can_see(&g_array_index(host->plugs, Plug, i)))
            return true;
    return false;
}

static const char *interface_fact(const Survey *survey, const char *interface, const char *below,
                                  const char *file)
{
    g_autofree char *directory = g_strconcat(NET_PREFIX, interface, below, NULL);
    return json_text(json_object_get(survey->interfaces, directory), file);
}

/* The OS name of a port that the plan gives by OS name, Redfish id or MAC. */
static const char *find_interface(const Survey *survey, const char *port)
{
    const Nic *nic = hardware_find_nic(survey->evidence->hardware, port);
    g_autofree char *mac = text_parse_mac(nic ? nic->mac : port);
    const char *directory;
    json_t *files;
    json_object_foreach (survey->interfaces, directory, files) {
        const char *name = directory + strlen(NET_PREFIX);
        if (!g_str_has_prefix(directory, NET_PREFIX) || strchr(name, '/'))
            continue;
        /* The members of a bond all show the bond's MAC. */
        const char *permanent = interface_fact(survey, name, "/bonding_slave", "perm_hwaddr");
        if (same_nocase(name, port) || same_nocase(permanent ? permanent : json_text(files, "address"), mac))
            return name;
    }
    return survey->interfaces ? NULL : port;
}

static const CableEnd *planned_end(const Site *site, const Neighbour *neighbour)
{
    const CableEnd *end = cabling_find_end(site, neighbour->device, neighbour->port_id);
    return end ? end : cabling_find_end(site, neighbour->device, neighbour->port);
}

/* In the plan's spelling where it has one, so that the findings of two hosts can be compared. */
static char *describe(const Site *site, const Neighbour *neighbour)
{
    const CableEnd *end = planned_end(site, neighbour);
    return cable_end_text(end ? end : &(CableEnd){neighbour->device, neighbour->port});
}

static const Neighbour *heard_elsewhere(const Survey *survey, const Neighbour *neighbour)
{
    FOR_EACH (const Neighbour, other, survey->neighbours)
        if (!same(other->interface, neighbour->interface) && same(other->device, neighbour->device) &&
            same(other->port_id, neighbour->port_id))
            return other;
    return NULL;
}

static void judge_neighbours(const Survey *survey, const Plug *plug, const char *interface,
                             const char *expected)
{
    const Site *site = survey->evidence->site;
    const Neighbour *right = NULL, *wrong = NULL, *stranger = NULL;
    FOR_EACH (const Neighbour, neighbour, survey->neighbours) {
        if (!same_nocase(neighbour->interface, interface))
            continue;
        if (planned_end(site, neighbour) == plug->far)
            right = neighbour;
        else if (cabling_find_device(site, neighbour->device))
            wrong = neighbour;
        else
            stranger = neighbour; /* beside the right one, most likely a BMC that shares the port */
    }
    const Neighbour *heard = wrong ? wrong : right ? right : stranger;
    const Neighbour *echo = heard ? heard_elsewhere(survey, heard) : NULL;
    g_autofree char *seen = heard ? describe(site, heard) : NULL;
    const char *port = plug->near->port;
    Finding *finding;
    if (!heard)
        finding = findings_add(survey->findings, CODE_CABLING_NO_NEIGHBOUR, port,
                               "hears no LLDP, expected %s", expected);
    else if (right && wrong)
        finding = findings_add(survey->findings, CODE_CABLING_CONFLICT, port,
                               "hears both %s, as planned, and %s", expected, seen);
    else if (echo)
        finding = findings_add(survey->findings, CODE_CABLING_CONFLICT, port, "hears %s, but so does %s",
                               seen, echo->interface);
    else if (!right)
        finding = findings_add(survey->findings, CODE_CABLING_WRONG_PORT, port,
                               "is cabled to %s, expected %s", seen, expected);
    else
        return;
    finding_set_values(finding, expected, seen);
}

static void judge_plug(const Survey *survey, const Plug *plug)
{
    const char *port = plug->near->port, *interface = find_interface(survey, port);
    g_autofree char *expected = cable_end_text(plug->far);
    if (!interface) {
        findings_add(survey->findings, CODE_CABLING_NO_PORT, port,
                     "the host has no such port; it should lead to %s", expected);
        return;
    }
    g_hash_table_add(survey->judged, g_ascii_strdown(interface, -1));
    const char *flags = interface_fact(survey, interface, "", "flags");
    /* A neighbour outlives its cable by about two minutes, so the link is asked first. */
    if (flags && !(g_ascii_strtoull(flags, NULL, 16) & INTERFACE_UP))
        findings_add(survey->findings, CODE_CABLING_NO_NEIGHBOUR, port,
                     "%s is administratively down and hears nothing, expected %s", interface, expected);
    else if (same(interface_fact(survey, interface, "", "carrier"), "0"))
        finding_set_values(
            findings_add(survey->findings, CODE_CABLING_NO_LINK, port, "has no link, expected %s", expected),
            expected, NULL);
    else if (survey->neighbours)
        judge_neighbours(survey, plug, interface, expected);
}

static void report_unplanned(const Survey *survey)
{
    FOR_EACH (const Neighbour, neighbour, survey->neighbours) {
        bool physical = !survey->interfaces || interface_fact(survey, neighbour->interface, "", "address");
        if (!physical || !g_hash_table_add(survey->judged, g_ascii_strdown(neighbour->interface, -1)))
            continue;
        g_autofree char *seen = describe(survey->evidence->site, neighbour);
        finding_set_values(findings_add(survey->findings, CODE_CABLING_UNPLANNED, neighbour->interface,
                                        "is cabled to %s, which is not in the plan", seen),
                           NULL, seen);
    }
}

static bool judge(const Evidence *evidence, GPtrArray *findings, GError **error)
{
    g_autoptr(json_t) interfaces = NULL;
    if (snapshot_expects(evidence->snapshot, "net.txt") &&
        !(interfaces = sysfs_read(evidence->snapshot, "net.txt", error)))
        return false;
    g_autoptr(GPtrArray) neighbours = lldp_read(evidence->snapshot, error);
    g_autoptr(GHashTable) judged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Survey survey = {evidence, interfaces, neighbours, judged, findings};
    const GArray *plugs = evidence->host->plugs;
    for (guint i = 0; i < plugs->len; i++)
        if (host_can_see(&g_array_index(plugs, Plug, i)))
            judge_plug(&survey, &g_array_index(plugs, Plug, i));
    report_unplanned(&survey);
    return neighbours != NULL;
}

const Check cabling_check = {"cabling", applies, judge, CODE_CABLING_UNKNOWN};
