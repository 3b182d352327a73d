#include "base/text.h"
#include "validate/fabric/counters.h"
#include "validate/fabric/disabled.h"
#include "validate/fabric/events/story.h"

static void report(const Survey *survey, Code code, const char *message)
{
    survey_add_fault(survey, code, WHOLE_FABRIC, message);
}

static void list_nodes(const Survey *survey)
{
    FabricVerdict *verdict = survey->verdict;
    json_t *switches = json_array();
    json_int_t adapters = 0;
    FOR_EACH (const IbNode, node, survey->topology->nodes) {
        g_autofree char *name = g_strjoin(" ", node->name, node->adapter, NULL);
        g_autoptr(json_t) entry =
            json_pack("{so so sb}", "guid", json_sprintf("0x%016" G_GINT64_MODIFIER "x", node->guid), "name",
                      json_from_text(name), "planned", node->planned);
        if (node->is_switch)
            json_array_append(switches, entry);
        if (!guid_parse(node->name))
            json_array_append(verdict->nodes, entry);
        adapters += !node->is_switch && !node->is_aggregator;
    }
    json_object_update_new(verdict->result,
                           json_pack("{so sI sI}", "switches", switches, "adapters", adapters, "links",
                                     (json_int_t)survey->topology->links->len));
}

/* Switches keep their LIDs when the manager dies, so the tools' own failures count too. */
static void judge_manager(const Survey *survey)
{
    const Snapshot *snapshot = survey->evidence->snapshot;
    int status = 0;
    const char *answer = snapshot_output(snapshot, "sminfo.txt", &status);
    if (!topology_has_lids(survey->topology) && json_array_size(json_at(survey->verdict->result, "switches")))
        report(survey, CODE_FABRIC_NO_MANAGER, "no switch has a LID");
    else if (answer && status != 127 && !strstr(answer, "SMINFO_MASTER"))
        report(survey, CODE_FABRIC_NO_MANAGER, "sminfo finds no master");
    else if (text_matches(snapshot_errors(snapshot, "ibqueryerrors.txt"), "Query SA failed") ||
             text_matches(snapshot_output(snapshot, "ibqueryerrors.txt", &status), "Query SA failed"))
        report(survey, CODE_FABRIC_NO_MANAGER, "ibqueryerrors got no answer from it");
}

/* It exits with 1 when it has found errors. */
static json_t *read_counters(const Survey *survey)
{
    g_autoptr(GError) error = NULL;
    int status;
    const char *text = snapshot_output(survey->evidence->snapshot, "ibqueryerrors.txt", &status);
    json_t *counters = text ? counters_parse(text, &error) : NULL;
    if (error)
        report(survey, CODE_FABRIC_UNKNOWN, error->message);
    return counters;
}

static char *key_of(const SubjectFinding *fault)
{
    g_autofree char *name = g_ascii_strdown(fault->about.name, -1);
    return g_strjoin(" ", fault->finding->code, name, NULL);
}

/* A host keeps its own faults, and trouble in reading is no fault of the fabric. */
static bool is_kept(const FabricVerdict *verdict, const SubjectFinding *fault)
{
    if (fault->about.kind == SUBJECT_GROUP)
        return verdict->reading && !finding_is(fault->finding, CODE_FABRIC_NO_EVENTS);
    return fault->about.kind != SUBJECT_HOST;
}

/* A fault that was found again takes the place of its earlier self. */
static void list_open(FabricVerdict *verdict, const GPtrArray *unjudged)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (const SubjectFinding, fault, verdict->faults) {
        if (!is_kept(verdict, fault))
            continue;
        g_hash_table_add(found, key_of(fault));
        subject_findings_add_copy(verdict->open, fault);
    }
    FOR_EACH (const SubjectFinding, fault, unjudged) {
        g_autofree char *key = key_of(fault);
        if (!g_hash_table_contains(found, key) && !disabled_is_finding(fault->finding))
            subject_findings_add_copy(verdict->open, fault);
    }
}

/* Gives the open faults that the reading says nothing about. */
static GPtrArray *judge_topology(const Survey *survey, const char *text)
{
    const FabricEvidence *evidence = survey->evidence;
    FabricVerdict *verdict = survey->verdict;
    survey_disabled(survey);
    g_autoptr(json_t) cables = wiring_learn(survey->wiring);
    json_array_extend(verdict->cables, cables);
    judge_manager(survey);
    g_autoptr(json_t) counters = read_counters(survey);
    verdict->has_counters = counters;
    survey_links(survey, counters);
    GPtrArray *unjudged = survey_unjudged(survey);
    survey_layout(survey);
    verdict->reading = json_pack("{so sO*}", "topology", json_from_text(text), "counters",
                                 json_at(evidence->earlier, "counters"));
    if (!counters && json_at(evidence->earlier, "mended"))
        json_object_set(verdict->reading, "mended", json_at(evidence->earlier, "mended"));
    if (counters)
        json_object_set_new(verdict->reading, "counters",
                            json_pack("{sf sO}", "time", evidence->time, "ports", counters));
    return unjudged;
}

/* Whatever hosts these add to the verdict, the reading has not judged. */
static void judge_the_rest(const Survey *survey)
{
    const FabricEvidence *evidence = survey->evidence;
    FabricVerdict *verdict = survey->verdict;
    FOR_EACH (Host, host, evidence->site->hosts)
        if (!g_hash_table_contains(verdict->hosts, host))
            g_hash_table_add(verdict->unread, host);
    if (!verdict->reading)
        survey_disabled(survey);
    if (evidence->events_trouble)
        report(survey, CODE_FABRIC_NO_EVENTS, evidence->events_trouble);
    if (!evidence->events)
        return;
    verdict->reported = evidence->reported ? json_deep_copy(evidence->reported) : json_object();
    verdict->recent = event_log_to_json(evidence->events, EVENTS_WINDOW_SECONDS, evidence->time);
    survey_events(survey);
}

/* `problem` says why there is no text. */
static void judge_all(Survey *survey, const char *text, const char *problem)
{
    const FabricEvidence *evidence = survey->evidence;
    g_autoptr(Wiring) wiring = survey->wiring = wiring_new(evidence->site);
    g_autoptr(Naming) naming = survey->naming = naming_new(survey->topology, wiring, evidence->guids);
    naming_see_links(naming);
    g_autoptr(GHashTable) ports = survey->ports = g_hash_table_new(NULL, NULL);
    FOR_EACH (const IbNode, node, survey->topology->nodes)
        FOR_EACH (IbPort, port, node->ports)
            if (!node->is_aggregator && !port->peer->node->is_aggregator)
                g_hash_table_insert(ports, naming_socket(naming, port), port);
    g_autoptr(Story) story = survey->story = evidence->events ? story_new(survey, evidence->events) : NULL;
    g_autoptr(GPtrArray) unjudged = NULL;
    if (!problem)
        list_nodes(survey);
    if (problem)
        report(survey, CODE_FABRIC_UNKNOWN, problem);
    else if (survey->topology->links->len == 0)
        report(survey, CODE_FABRIC_ISOLATED, "the adapter that looked has no link, so it sees only itself");
    else
        unjudged = judge_topology(survey, text);
    judge_the_rest(survey);
    survey_offer_commands(survey);
    list_open(survey->verdict, unjudged ? unjudged : evidence->open);
}

FabricVerdict *fabric_judge(const FabricEvidence *evidence)
{
    FabricVerdict *verdict = g_new(FabricVerdict, 1);
    *verdict =
        (FabricVerdict){.result = json_pack("{s[]}", "faults"),
                        .nodes = json_array(),
                        .cables = json_array(),
                        .faults = subject_findings_new(),
                        .open = subject_findings_new(),
                        .hosts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                        .unread = g_hash_table_new(NULL, NULL)};
    g_autoptr(GError) error = NULL;
    const char *text =
        evidence->snapshot ? snapshot_read(evidence->snapshot, "ibnetdiscover.txt", &error) : NULL;
    g_autoptr(Topology) topology = text ? topology_parse(text, &error) : NULL;
    if (!topology)
        topology = topology_new();
    Survey survey = {.evidence = evidence, .topology = topology, .verdict = verdict};
    judge_all(&survey, text, error ? error->message : evidence->trouble);
    FOR_EACH (const SubjectFinding, fault, verdict->faults)
        json_array_append_new(json_at(verdict->result, "faults"), subject_finding_to_json(fault));
    return verdict;
}

void fabric_verdict_free(FabricVerdict *verdict)
{
    if (!verdict)
        return;
    json_decref(verdict->result);
    json_decref(verdict->nodes);
    json_decref(verdict->cables);
    json_decref(verdict->reading);
    g_ptr_array_unref(verdict->faults);
    g_ptr_array_unref(verdict->open);
    g_hash_table_unref(verdict->hosts);
    g_hash_table_unref(verdict->unread);
    json_decref(verdict->reported);
    json_decref(verdict->recent);
    g_free(verdict);
}

void fabric_see(Wiring *wiring, const json_t *reading, json_t *guids)
{
    g_autoptr(Topology) topology =
        json_text(reading, "topology") ? topology_parse(json_text(reading, "topology"), NULL) : NULL;
    g_autoptr(Naming) naming = topology ? naming_new(topology, wiring, guids) : NULL;
    if (naming)
        naming_see_links(naming);
}
