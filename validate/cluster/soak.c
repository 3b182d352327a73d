#include "validate/cluster/soak.h"

#include "inventory/cabling.h"
#include "validate/fabric/counters.h"
#include "validate/fabric/naming.h"
#include "validate/parse/ib_traffic.h"

#include <math.h>

#define SLOWEST_LANE 2.5 /* in Gb/s, for a speed that we do not know */

typedef struct {
    Topology *topology;
    json_t *errors;
    IbTraffic *traffic;
} Reading;

struct Soak {
    Reading before, after;
    double seconds, least_seconds;
    Wiring *wiring;
    Naming *naming;
    GPtrArray *senders, *ports; /* Endpoint, and each one's IbPort */
    Traffic *traffic;
    GPtrArray *in_reach; /* one end of each such link */
};

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->topology, topology_free);
    g_clear_pointer(&reading->errors, json_decref);
    g_clear_pointer(&reading->traffic, ib_traffic_free);
}

/* ibqueryerrors exits with 1 when it has found errors. */
static bool reading_parse(Reading *reading, const Snapshot *snapshot, GError **error)
{
    int status;
    const char *nodes = snapshot_read(snapshot, "ibnetdiscover.txt", error),
               *errors = snapshot_output(snapshot, "ibqueryerrors.txt", &status);
    reading_clear(reading);
    reading->topology = nodes ? topology_parse(nodes, error) : NULL;
    reading->errors = reading->topology ? counters_parse(errors ? errors : "", error) : NULL;
    if (reading->errors)
        reading->traffic = ib_traffic_parse(snapshot_output(snapshot, TRAFFIC_FILE, &status), error);
    return reading->traffic;
}

/* What the hosts have just said of their adapters goes before what the ledger has. */
static void find_senders(Soak *soak, const GPtrArray *endpoints, json_t *guids)
{
    FOR_EACH (Endpoint, endpoint, endpoints) {
        IbPort *port = topology_port(topology_node(soak->before.topology, endpoint->guid), endpoint->port);
        if (!port || !endpoint->is_active)
            continue;
        g_ptr_array_add(soak->senders, endpoint);
        g_ptr_array_add(soak->ports, port);
        json_object_set_new(json_ensure(guids, endpoint->host->name, json_object()), endpoint->device,
                            json_sprintf("%016" G_GINT64_MODIFIER "x", endpoint->guid));
    }
}

Soak *soak_new(const Site *site, const Snapshot *before, const GPtrArray *endpoints, json_t *guids,
               GError **error)
{
    g_autoptr(Soak) soak = g_new(Soak, 1);
    *soak = (Soak){.senders = g_ptr_array_new(), .ports = g_ptr_array_new(), .in_reach = g_ptr_array_new()};
    if (!reading_parse(&soak->before, before, error))
        return NULL;
    find_senders(soak, endpoints, guids);
    soak->wiring = wiring_new(site);
    soak->naming = naming_new(soak->before.topology, soak->wiring, guids);
    naming_see_links(soak->naming);
    soak->traffic = traffic_new(soak->before.topology, soak->ports);
    FOR_EACH (IbPort, link, soak->before.topology->links)
        if (traffic_reaches(soak->traffic, link))
            g_ptr_array_add(soak->in_reach, link);
    return g_steal_pointer(&soak);
}

void soak_free(Soak *soak)
{
    if (!soak)
        return;
    g_clear_pointer(&soak->traffic, traffic_free);
    g_clear_pointer(&soak->naming, naming_free);
    g_clear_pointer(&soak->wiring, wiring_free);
    reading_clear(&soak->before);
    reading_clear(&soak->after);
    g_ptr_array_unref(soak->senders);
    g_ptr_array_unref(soak->ports);
    g_ptr_array_unref(soak->in_reach);
    g_free(soak);
}

const GPtrArray *soak_senders(const Soak *soak)
{
    return soak->senders;
}

const Traffic *soak_traffic(const Soak *soak)
{
    return soak->traffic;
}

bool soak_read(Soak *soak, const Snapshot *after, double seconds, double least_seconds, GError **error)
{
    soak->seconds = seconds;
    soak->least_seconds = least_seconds;
    if (!reading_parse(&soak->after, after, error))
        return false;
    return soak->after.topology->links->len ||
           fail(error, ERR_CONNECT, "the adapter that looked has lost its link");
}

/* How long the link would have needed, at its full rate, for what has left by this port. */
static double busy_seconds(const Soak *soak, const IbPort *port)
{
    double rate = port->width * MAX(port->lane, SLOWEST_LANE) * 1e9 / 8;
    return ib_traffic_sent(soak->before.traffic, soak->after.traffic, port) / MAX(rate, 1);
}

static bool has_sent(const Soak *soak, const IbPort *port)
{
    return busy_seconds(soak, port) >= soak->least_seconds;
}

static const IbPort *find_after(const Soak *soak, const IbPort *port)
{
    return topology_port(topology_node(soak->after.topology, port->node->guid), port->number);
}

GPtrArray *soak_list_idle(const Soak *soak)
{
    GPtrArray *idle = g_ptr_array_new();
    FOR_EACH (IbPort, link, soak->in_reach) {
        if (!find_after(soak, link))
            continue;
        if (!has_sent(soak, link))
            g_ptr_array_add(idle, link);
        if (!has_sent(soak, link->peer))
            g_ptr_array_add(idle, link->peer);
    }
    return idle;
}

/* What has happened to the link, to complete a sentence about it; NULL when nothing has. */
static char *find_fault(const Soak *soak, const IbPort *link, Code *code)
{
    const IbPort *now = find_after(soak, link);
    *code = CODE_FABRIC_FLAPPING;
    if (!now)
        return g_strdup("went down under load, and has not come back");
    if (now->width < link->width || now->lane < link->lane)
        return g_strdup_printf("came back at %s under load, from %s", now->rate, link->rate);
    g_autoptr(GString) evidence = g_string_new(NULL);
    const json_t *before = soak->before.errors, *after = soak->after.errors;
    Wear near = counters_judge(link, after, before, soak->seconds, false, evidence),
         far = counters_judge(link->peer, after, before, soak->seconds, false, evidence);
    if (near == WEAR_NONE && far == WEAR_NONE)
        return NULL;
    if (near == WEAR_ERRORS || far == WEAR_ERRORS)
        *code = CODE_FABRIC_ERRORS;
    return g_strconcat(*code == CODE_FABRIC_ERRORS ? "has errors" : "has dropped",
                       " under load: ", evidence->str, NULL);
}

static json_t *ends_to_json(const Soak *soak, const IbPort *link)
{
    return json_pack("[oo]", socket_to_json(soak->wiring, naming_socket(soak->naming, link)),
                     socket_to_json(soak->wiring, naming_socket(soak->naming, link->peer)));
}

static char *name_end(const Soak *soak, const IbPort *port)
{
    g_autofree char *name = cable_end_text(&naming_socket(soak->naming, port)->end);
    return g_utf8_make_valid(name, -1);
}

static void add_fault(const Soak *soak, SoakVerdict *verdict, const IbPort *link, Code code, const char *what)
{
    g_autofree char *name = name_end(soak, link), *other = name_end(soak, link->peer);
    g_autoptr(json_t) more = json_pack("{so}", "ends", ends_to_json(soak, link));
    g_autoptr(GPtrArray) found = findings_new();
    const Finding *finding =
        findings_add(found, code, name, "The link between %s and %s %s.", name, other, what);
    SubjectFinding *fault =
        subject_findings_add(verdict->faults, (Subject){SUBJECT_LINK, name}, finding, more);
    const json_t *ends = json_at(more, "ends");
    subject_finding_set_devices(fault, json_text(json_array_get(ends, 0), "device"),
                                json_text(json_array_get(ends, 1), "device"));
    json_array_append_new(json_at(verdict->result, "faults"), subject_finding_to_json(fault));
}

static void add_proof(const Soak *soak, SoakVerdict *verdict, const IbPort *port)
{
    g_autofree char *name = name_end(soak, port), *key = g_ascii_strdown(name, -1);
    json_object_set_new(verdict->proved, key, json_true());
}

/* Planned InfiniBand cables that are missing, or lead elsewhere. */
static json_int_t count_unlike_plan(const Wiring *wiring)
{
    json_int_t ends = 0;
    FOR_EACH (const Socket, socket, wiring->sockets)
        ends += socket->protocol == PROTOCOL_IB && socket->planned && socket_is_judged(socket) &&
                socket->seen != socket->planned;
    return (ends + 1) / 2;
}

static void count_coverage(const Soak *soak, SoakVerdict *verdict)
{
    json_int_t loaded = 0, one_way = 0, cables = 0;
    double least = 0;
    json_t *not_loaded = json_array();
    FOR_EACH (const IbPort, link, soak->before.topology->links)
        cables += !link->peer->node->is_aggregator;
    FOR_EACH (const IbPort, link, soak->in_reach) {
        int ways = has_sent(soak, link) + has_sent(soak, link->peer);
        double there = busy_seconds(soak, link), back = busy_seconds(soak, link->peer),
               busy = MAX(there, back);
        least = link_i == 0 ? busy : MIN(least, busy);
        loaded += ways > 0;
        one_way += ways == 1;
        if (ways == 0)
            json_array_append_new(not_loaded, ends_to_json(soak, link));
    }
    json_object_update_new(verdict->result,
                           json_pack("{sI sI sI sI sf so sI}", "links", cables, "in_reach",
                                     (json_int_t)soak->in_reach->len, "loaded", loaded, "one_way", one_way,
                                     "least_busy_seconds", round(10 * least) / 10, "not_loaded", not_loaded,
                                     "unlike_plan", count_unlike_plan(soak->wiring)));
}

/* A link out of reach carried none of our load, and `rackwake fabric` judges it. */
SoakVerdict soak_judge(const Soak *soak)
{
    SoakVerdict verdict = {json_pack("{s[]}", "faults"), subject_findings_new(), json_object()};
    count_coverage(soak, &verdict);
    FOR_EACH (const IbPort, link, soak->in_reach) {
        Code code;
        g_autofree char *what = find_fault(soak, link, &code);
        if (what) {
            add_fault(soak, &verdict, link, code, what);
        } else if (has_sent(soak, link) && has_sent(soak, link->peer)) {
            add_proof(soak, &verdict, link);
            add_proof(soak, &verdict, link->peer);
        }
    }
    return verdict;
}

void soak_verdict_clear(SoakVerdict *verdict)
{
    g_clear_pointer(&verdict->result, json_decref);
    g_clear_pointer(&verdict->faults, g_ptr_array_unref);
    g_clear_pointer(&verdict->proved, json_decref);
}

bool soak_judge_sender(const Soak *soak, guint index, GPtrArray *findings, const char **plan_name)
{
    const IbPort *port = soak->ports->pdata[index];
    Code code;
    g_autofree char *what = find_fault(soak, port->peer, &code), *far = name_end(soak, port->peer);
    *plan_name = naming_socket(soak->naming, port)->end.port;
    if (what)
        findings_add(findings, code, *plan_name, "the link to %s %s", far, what);
    else if (!has_sent(soak, port) || !has_sent(soak, port->peer))
        findings_add(findings, CODE_TEST_FABRIC_UNKNOWN, *plan_name, "the link to %s %s next to nothing", far,
                     has_sent(soak, port) ? "received" : "sent");
    else
        return true;
    return false;
}
