/* Each planned Ethernet port has a link, and hears the planned switch port. uplink.c judges the host's
 * `link`. */
#include "inventory/cabling.h"
#include "inventory/asked.h"
#include "validate/checks.h"
#include "validate/checks/cabling/uplink.h"
#include "validate/parse/lines.h"
#include "validate/parse/lldp.h"
#include "validate/parse/net_ports.h"

typedef struct {
    const CheckInput *evidence;
    json_t *interfaces;    /* by directory; NULL in a snapshot without net.txt */
    GPtrArray *neighbours; /* NULL when LLDP could not be read */
    GHashTable *judged;    /* interface names */
    GPtrArray *findings;
} Survey;

static bool host_can_see(const Plug *plug)
{
    return plug->cable->protocol == PROTOCOL_ETHERNET && !same_nocase(plug->near->port, "bmc");
}

static bool has_cables(const Host *host)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++)
        if (host_can_see(&g_array_index(host->plugs, Plug, i)))
            return true;
    return false;
}

static bool applies(const Host *host)
{
    return host->link || has_cables(host);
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
    const char *port = plug->near->port,
               *interface = ports_find(survey->interfaces, survey->evidence->hardware, port);
    g_autofree char *expected = cable_end_text(plug->far);
    if (!interface) {
        findings_add(survey->findings, CODE_CABLING_NO_PORT, port,
                     "the host has no such port; it should lead to %s", expected);
        return;
    }
    g_hash_table_add(survey->judged, g_ascii_strdown(interface, -1));
    /* A neighbour outlives its cable by about two minutes, so the link is asked first. */
    if (ports_is_disabled(survey->interfaces, interface))
        findings_add(survey->findings, CODE_CABLING_NO_NEIGHBOUR, port,
                     "%s is administratively down and hears nothing, expected %s", interface, expected);
    else if (ports_lacks_carrier(survey->interfaces, interface))
        finding_set_values(
            findings_add(survey->findings, CODE_CABLING_NO_LINK, port, "has no link, expected %s", expected),
            expected, NULL);
    else if (survey->neighbours)
        judge_neighbours(survey, plug, interface, expected);
}

static void report_unplanned(const Survey *survey)
{
    FOR_EACH (const Neighbour, neighbour, survey->neighbours) {
        bool physical =
            !survey->interfaces || ports_fact(survey->interfaces, neighbour->interface, "", "address");
        if (!physical || !g_hash_table_add(survey->judged, g_ascii_strdown(neighbour->interface, -1)))
            continue;
        g_autofree char *seen = describe(survey->evidence->site, neighbour);
        finding_set_values(findings_add(survey->findings, CODE_CABLING_UNPLANNED, neighbour->interface,
                                        "is cabled to %s, which is not in the plan", seen),
                           NULL, seen);
    }
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    g_autoptr(json_t) interfaces = NULL;
    bool cabled = has_cables(evidence->host);
    if ((!cabled || snapshot_expects(evidence->snapshot, "net.txt")) &&
        !(interfaces = sysfs_read(evidence->snapshot, "net.txt", error)))
        return false;
    g_autoptr(GPtrArray) neighbours = cabled ? lldp_read(evidence->snapshot, error) : NULL;
    g_autoptr(GHashTable) judged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Survey survey = {evidence, interfaces, neighbours, judged, findings};
    const GArray *plugs = evidence->host->plugs;
    for (guint i = 0; cabled && i < plugs->len; i++)
        if (host_can_see(&g_array_index(plugs, Plug, i)))
            judge_plug(&survey, &g_array_index(plugs, Plug, i));
    if (evidence->host->link && interfaces)
        uplink_judge(evidence, interfaces, judged, findings);
    report_unplanned(&survey);
    return neighbours || !cabled;
}

static bool overlooks(const CheckInput *evidence, const json_t *asked, const Finding *open)
{
    return !finding_is(open, CODE_CABLING_UNPLANNED) && !finding_is(open, CODE_CABLING_UNKNOWN) &&
           asked_lacks_port(evidence->host, asked, open->subject);
}

const Check cabling_check = {
    .name = "cabling",
    .probe = "probe.sh",
    .applies = applies,
    .judge = judge,
    .overlooks = overlooks,
    .unknown = CODE_CABLING_UNKNOWN,
    .when_skipped = "no Ethernet cable or link is planned",
};
