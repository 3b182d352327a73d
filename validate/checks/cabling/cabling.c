/* Each planned Ethernet port has a link, and hears the planned switch port. uplink.c judges the host's
 * `link`. */
#include "inventory/cabling.h"
#include "inventory/asked.h"
#include "inventory/cabling/breakout.h"
#include "validate/cabling/neighbours.h"
#include "validate/checks.h"
#include "validate/checks/cabling/uplink.h"
#include "validate/parse/lines.h"
#include "validate/parse/net_ports.h"
#include "validate/parse/versions.h"

typedef struct {
    const CheckInput *evidence;
    json_t *interfaces;    /* by directory; NULL in a snapshot without net.txt */
    GPtrArray *neighbours; /* NULL when LLDP could not be read */
    GHashTable *judged;    /* interface names */
    GPtrArray *findings;
} Survey;

/* A plan takes a cable on mlx5_0 for InfiniBand unless it is told otherwise, but the profile knows better. */
static bool is_roce_rail(const Host *host, const char *port)
{
    const json_t *devices = expect_value(host, EXPECT_ROCE_DEVICES);
    if (!json_array_size(devices))
        devices = expect_value(host, EXPECT_INFINIBAND_DEVICES);
    return expect_has_group(host, EXPECT_ROCE_GID) && expect_flag(host, EXPECT_INFINIBAND_ROCE, false) &&
           port_is_adapter(port) && versions_allow(devices, port);
}

static bool host_can_see(const Host *host, const Plug *plug)
{
    if (plug->cable->protocol != PROTOCOL_ETHERNET)
        return is_roce_rail(host, plug->near->port);
    return !port_is_bmc(plug->near->port);
}

static bool has_cables(const Host *host)
{
    for (guint i = 0; host->plugs && i < host->plugs->len; i++)
        if (host_can_see(host, &g_array_index(host->plugs, Plug, i)))
            return true;
    return false;
}

static bool applies(const Host *host)
{
    return host->link || has_cables(host);
}

static Heard hear(const Survey *survey, const Plug *plug, const Neighbour *neighbour)
{
    const CheckInput *evidence = survey->evidence;
    return neighbour_judge(&(Listener){evidence->site, evidence->host, evidence->hardware}, plug, neighbour);
}

/* The neighbour on this interface that counts most, of those up to the kind `most`; or NULL. */
static const Neighbour *loudest(const Survey *survey, const Plug *plug, const char *interface, HeardKind most,
                                Heard *heard)
{
    const Neighbour *found = NULL;
    FOR_EACH (const Neighbour, neighbour, survey->neighbours) {
        if (!same_nocase(neighbour->interface, interface))
            continue;
        Heard next = hear(survey, plug, neighbour);
        if (next.kind > most || (found && next.kind < heard->kind)) {
            heard_clear(&next);
            continue;
        }
        heard_clear(heard);
        *heard = next;
        found = neighbour;
    }
    return found;
}

static const Neighbour *heard_elsewhere(const Survey *survey, const Plug *plug, const Neighbour *neighbour,
                                        const char *port)
{
    FOR_EACH (const Neighbour, other, port ? survey->neighbours : NULL) {
        if (same(other->interface, neighbour->interface) || !same(other->device, neighbour->device) ||
            !same(other->port_id, neighbour->port_id))
            continue;
        /* Some switches give one MAC as the id of every port, and some have no name of their own. */
        g_auto(Heard) heard = hear(survey, plug, other);
        if (same(heard.port, port) &&
            (heard.device_is_sure || same(other->chassis_id, neighbour->chassis_id)))
            return other;
    }
    return NULL;
}

static char *quote(const Neighbour *neighbour)
{
    if (!neighbour->description)
        return g_strdup_printf("%s with the port id '%s'", neighbour->device, neighbour->port_id);
    return g_strdup_printf("%s with the port id '%s' and the description '%s'", neighbour->device,
                           neighbour->port_id, neighbour->description);
}

static void report_unsure(const Survey *survey, const char *port, const Neighbour *neighbour,
                          const Heard *heard, const char *expected)
{
    g_autofree char *said = quote(neighbour);
    Finding *finding;
    if (heard->kind == HEARD_NO_SWITCH)
        finding = findings_add(survey->findings, CODE_CABLING_NO_NEIGHBOUR, port,
                               "hears only %s, which is no switch port, expected %s", said, expected);
    else
        finding = findings_add(survey->findings, CODE_CABLING_UNIDENTIFIED, port,
                               "hears %s, which does not identify the %s, expected %s", said,
                               heard->port ? "switch" : "port", expected);
    finding_set_values(finding, expected, NULL);
}

static void judge_neighbours(const Survey *survey, const Plug *plug, const char *port, const char *interface,
                             const char *expected)
{
    g_auto(Heard) heard = {0}, second = {0};
    const Neighbour *neighbour = loudest(survey, plug, interface, HEARD_PLANNED, &heard);
    if (neighbour && (heard.kind == HEARD_NO_SWITCH || heard.kind == HEARD_PERHAPS)) {
        report_unsure(survey, port, neighbour, &heard, expected);
        return;
    }
    /* A stranger beside the planned end is most likely a BMC that shares the port. */
    bool right = heard.kind == HEARD_PLANNED;
    bool both =
        right && loudest(survey, plug, interface, HEARD_ELSEWHERE, &second) && second.kind == HEARD_ELSEWHERE;
    const Neighbour *echo = neighbour ? heard_elsewhere(survey, plug, neighbour, heard.port) : NULL;
    g_autofree char *seen = neighbour ? heard_text(both ? &second : &heard) : NULL;
    Finding *finding;
    if (!neighbour)
        finding = findings_add(survey->findings, CODE_CABLING_NO_NEIGHBOUR, port,
                               "hears no LLDP, expected %s", expected);
    else if (both)
        finding = findings_add(survey->findings, CODE_CABLING_CONFLICT, port,
                               "hears both %s, as planned, and %s", expected, seen);
    else if (echo)
        finding = findings_add(survey->findings, CODE_CABLING_CONFLICT, port, "hears %s, but so does %s",
                               seen, echo->interface);
    else if (!right)
        finding =
            findings_add(survey->findings, CODE_CABLING_WRONG_PORT, port, "is cabled to %s, expected %s%s",
                         seen, expected, plug->cable->legs ? " or another leg of that breakout" : "");
    else
        return;
    finding_set_values(finding, expected, seen);
}

static const char *interface_of(const Survey *survey, const char *port)
{
    return ports_find(survey->interfaces, survey->evidence->hardware, port);
}

/* How likely the port is to hold the plug: 2 if it hears the cable's far side, and 1 if it has a link. */
static int likelihood(const Survey *survey, const Plug *plug, const char *port)
{
    const char *interface = interface_of(survey, port);
    if (!interface || ports_is_disabled(survey->interfaces, interface) ||
        ports_lacks_carrier(survey->interfaces, interface))
        return 0;
    g_auto(Heard) heard = {0};
    loudest(survey, plug, interface, HEARD_PLANNED, &heard);
    return heard.kind == HEARD_PLANNED || heard.kind == HEARD_PERHAPS ? 2 : 1;
}

/* A breakout to several hosts does not say which of its port names is this host's. */
static const char *find_port(const Survey *survey, const Plug *plug)
{
    const char *port = plug->near->port;
    FOR_EACH (const Cable, leg, plug->cable->legs) {
        const char *other = leg->ends[plug->near != &plug->cable->ends[0]].port;
        if (!cabling_find_end(survey->evidence->site, plug->near->device, other) &&
            likelihood(survey, plug, other) > likelihood(survey, plug, port))
            port = other;
    }
    return port;
}

static bool is_heard(const Survey *survey, const Plug *plug, const CableEnd *end)
{
    FOR_EACH (const Neighbour, neighbour, survey->neighbours) {
        g_auto(Heard) heard = hear(survey, plug, neighbour);
        if (same_nocase(heard.device, end->device) && same(heard.port, end->port))
            return true;
    }
    return false;
}

/* The planned end or, where that is a leg that the host hears on some port, a leg that it does not hear. */
static const CableEnd *free_end(const Survey *survey, const Plug *plug)
{
    if (!plug->cable->legs || !is_heard(survey, plug, plug->far))
        return plug->far;
    FOR_EACH (const Cable, leg, plug->cable->legs) {
        const CableEnd *end = &leg->ends[plug->far != &plug->cable->ends[0]];
        if (!is_heard(survey, plug, end))
            return end;
    }
    return plug->far;
}

static void judge_plug(const Survey *survey, const Plug *plug)
{
    const char *port = find_port(survey, plug), *interface = interface_of(survey, port);
    g_autofree char *expected = cable_end_text(free_end(survey, plug));
    if (!interface && plug->cable->protocol == PROTOCOL_IB) /* it may be an InfiniBand port for storage */
        return;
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
        judge_neighbours(survey, plug, port, interface, expected);
}

static void report_unplanned(const Survey *survey)
{
    FOR_EACH (const Neighbour, neighbour, survey->neighbours) {
        bool physical =
            !survey->interfaces || ports_fact(survey->interfaces, neighbour->interface, "", "address");
        if (!physical || !g_hash_table_add(survey->judged, g_ascii_strdown(neighbour->interface, -1)))
            continue;
        g_auto(Heard) heard = {0};
        loudest(survey, NULL, neighbour->interface, HEARD_PLANNED, &heard);
        if (heard.kind == HEARD_NO_SWITCH)
            continue;
        g_autofree char *seen = heard_text(&heard);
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
    g_autoptr(GPtrArray) neighbours = cabled ? neighbours_read(evidence->snapshot, interfaces, error) : NULL;
    g_autoptr(GHashTable) judged = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Survey survey = {evidence, interfaces, neighbours, judged, findings};
    const GArray *plugs = evidence->host->plugs;
    for (guint i = 0; cabled && i < plugs->len; i++)
        if (host_can_see(evidence->host, &g_array_index(plugs, Plug, i)))
            judge_plug(&survey, &g_array_index(plugs, Plug, i));
    if (evidence->host->link && interfaces)
        uplink_judge(evidence, interfaces, judged, findings);
    report_unplanned(&survey);
    return neighbours || !cabled;
}

static bool overlooks(const CheckInput *evidence, const json_t *asked, const Finding *open)
{
    return !finding_is(open, CODE_CABLING_UNPLANNED) && !finding_is(open, CODE_CABLING_UNKNOWN) &&
           !port_is_bmc(open->subject) && asked_lacks_port(evidence->host, asked, open->subject);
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
