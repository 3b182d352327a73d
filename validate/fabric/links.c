/* Each link's width, speed and errors, and whether a bad one between switches can be spared. */
#include "inventory/cabling.h"
#include "inventory/site/expect.h"
#include "validate/fabric/counters.h"
#include "validate/fabric/disabled.h"
#include "validate/fabric/events/story.h"
#include "validate/fabric/paths.h"

typedef struct {
    const Survey *survey;
    const json_t *counters;
    Topology *earlier;     /* may be NULL */
    GHashTable *usual;     /* by kind_of, a link of the most common rate */
    GHashTable *restarted; /* the names of the devices whose links have all dropped */
} Links;

/* Links between the same two models should run alike. */
static char *kind_of(const IbPort *port)
{
    const IbNode *a = port->node, *z = port->peer->node;
    return z->is_switch ? g_strdup_printf("%x %x", MIN(a->model, z->model), MAX(a->model, z->model))
                        : g_strdup_printf("%x-%x", a->model, z->model);
}

static GHashTable *find_usual(const Topology *topology)
{
    GHashTable *usual = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) tallies = json_object();
    FOR_EACH (IbPort, port, topology->links) {
        g_autofree char *kind = kind_of(port), *key = g_strconcat(kind, " ", port->rate, NULL);
        const IbPort *best = g_hash_table_lookup(usual, kind);
        json_int_t tally = json_integer_value(json_object_get(tallies, key)) + 1,
                   most = json_integer_value(json_object_get(tallies, kind));
        json_object_set_new(tallies, key, json_integer(tally));
        if (!best || tally > most || (tally == most && port->width * port->lane > best->width * best->lane)) {
            json_object_set_new(tallies, kind, json_integer(tally));
            g_hash_table_insert(usual, g_steal_pointer(&kind), port);
        }
    }
    return usual;
}

static void report(const Links *links, IbPort *link, Code code, const char *what)
{
    const Naming *naming = links->survey->naming;
    survey_report_link(links->survey, naming_socket(naming, link), naming_socket(naming, link->peer), code,
                       what);
}

static void judge_rate(const Links *links, IbPort *link, const Host *host)
{
    g_autofree char *kind = kind_of(link);
    const IbPort *usual = g_hash_table_lookup(links->usual, kind);
    double planned = host ? expect_quantity(host, EXPECT_INFINIBAND_RATE) : 0;
    g_autofree char *what =
        planned > 0 && link->lane > 0
            ? (link->width * link->lane < planned
                   ? g_strdup_printf("runs at %s, expected %.0f Gb/s", link->rate, planned)
                   : NULL)
        : link->width < usual->width || link->lane < usual->lane
            ? g_strdup_printf("runs at %s, but others like it at %s", link->rate, usual->rate)
        : link->width == 1 ? g_strdup_printf("runs at %s, on one lane", link->rate)
                           : NULL;
    if (what)
        report(links, link, CODE_FABRIC_SLOW_LINK, what);
}

static bool is_mended(const Links *links, IbPort *port)
{
    const json_t *mended = json_at(links->survey->evidence->earlier, "mended");
    const CableEnd *end = &naming_socket(links->survey->naming, port)->end;
    g_autofree char *text = cable_end_text(end), *link = g_ascii_strdown(text, -1),
                    *device = g_ascii_strdown(end->device, -1);
    return json_object_get(mended, link) || json_object_get(mended, device);
}

static bool has_dropped(const Links *links, const IbPort *port)
{
    const json_t *before = json_at(links->survey->evidence->earlier, "counters/ports");
    return counters_show_drop(port, links->counters, before) ||
           counters_show_drop(port->peer, links->counters, before);
}

/* Cables do not all fail at once, so a device with several links that have all dropped has restarted. */
static GHashTable *find_restarted(const Links *links)
{
    g_autoptr(GHashTable) once = g_hash_table_new(g_str_hash, g_str_equal),
                          steady = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTable *restarted = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const IbNode, node, links->counters ? links->survey->topology->nodes : NULL)
        FOR_EACH (const IbPort, port, node->ports) {
            if (port->peer->node->is_aggregator || g_hash_table_contains(steady, node->name))
                continue;
            if (!has_dropped(links, port)) {
                g_hash_table_add(steady, node->name);
                g_hash_table_remove(restarted, node->name);
            } else if (!g_hash_table_add(once, node->name)) {
                g_hash_table_add(restarted, node->name);
            }
        }
    return restarted;
}

static bool may_have_restarted(const Links *links, const IbPort *link, const Host *host, double since)
{
    const Survey *survey = links->survey;
    if (host && json_number_value(json_object_get(survey->evidence->changed, host->name)) > since)
        return true;
    return g_hash_table_contains(links->restarted, link->node->name) ||
           g_hash_table_contains(links->restarted, link->peer->node->name) ||
           story_explains_drop(survey->story, naming_socket(survey->naming, link),
                               naming_socket(survey->naming, link->peer), since);
}

/* A link that was not there before, or has been mended, has been plugged in since, which counts as drops and
 * errors. */
static void judge_wear(const Links *links, IbPort *link, const Host *host)
{
    const FabricEvidence *evidence = links->survey->evidence;
    const IbPort *old =
        links->earlier ? topology_port(topology_node(links->earlier, link->node->guid), link->number) : NULL;
    bool is_untouched = old && old->peer->node->guid == link->peer->node->guid && !is_mended(links, link) &&
                        !is_mended(links, link->peer);
    const json_t *before = is_untouched ? json_at(evidence->earlier, "counters/ports") : NULL;
    double then = json_quantity(evidence->earlier, "counters/time");
    bool restarted = before && has_dropped(links, link) && may_have_restarted(links, link, host, then);
    g_autoptr(GString) found = g_string_new(NULL);
    Wear near = counters_judge(link, links->counters, before, evidence->time - then, restarted, found),
         far = counters_judge(link->peer, links->counters, before, evidence->time - then, restarted, found),
         wear = MAX(near, far);
    if (wear)
        report(links, link,
               wear == WEAR_ERRORS  ? CODE_FABRIC_ERRORS
               : wear == WEAR_FLAPS ? CODE_FABRIC_FLAPPING
                                    : CODE_FABRIC_OLD_ERRORS,
               g_string_prepend(found, wear == WEAR_FLAPS ? "has dropped: " : "has errors: ")->str);
}

void survey_links(const Survey *survey, const json_t *counters)
{
    const char *text = counters ? json_text(survey->evidence->earlier, "topology") : NULL;
    g_autoptr(Topology) earlier = text ? topology_parse(text, NULL) : NULL;
    g_autoptr(GHashTable) usual = find_usual(survey->topology);
    Links links = {survey, counters, earlier, usual, NULL};
    g_autoptr(GHashTable) restarted = links.restarted = find_restarted(&links);
    FOR_EACH (IbPort, link, survey->topology->links) {
        if (link->peer->node->is_aggregator)
            continue;
        const Socket *far = naming_socket(survey->naming, link->peer);
        const Host *host =
            survey_host(survey, far) ? site_find_host(survey->evidence->site, far->end.device) : NULL;
        judge_rate(&links, link, host);
        if (counters)
            judge_wear(&links, link, host);
    }
}

static bool is_mended_by_disabling(const Finding *finding)
{
    return finding_is_intermittent(finding) || finding_is(finding, CODE_FABRIC_SLOW_LINK) ||
           finding_is(finding, CODE_FABRIC_NOT_DISABLED);
}

/* The commands that were offered before count as run. */
void survey_offer_commands(const Survey *survey)
{
    const FabricEvidence *evidence = survey->evidence;
    g_autoptr(GHashTable) cut = disabled_ports(survey->topology, evidence->disabled, evidence->unhealthy);
    FOR_EACH (SubjectFinding, fault, survey->verdict->faults) {
        const json_t *end = json_array_get(json_at(fault->more, "ends"), 0);
        if (!end || !is_mended_by_disabling(fault->finding))
            continue;
        CableEnd name = {json_text(end, "device"), json_text(end, "port")};
        IbPort *link = survey_port(survey, wiring_socket(survey->wiring, &name, PROTOCOL_IB));
        if (!link || !link->node->is_switch || !link->peer->node->is_switch)
            continue;
        if (!paths_can_spare(link, cut)) {
            json_put(fault->more, "caution", "Do not disable it: that would cut off a part of the fabric.");
            continue;
        }
        paths_cut(cut, link);
        json_object_set_new(fault->more, "command",
                            json_sprintf("ibportstate -G 0x%016" G_GINT64_MODIFIER "x %d disable",
                                         link->node->guid, link->number));
    }
}
