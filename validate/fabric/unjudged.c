/* Which open faults a reading says nothing about. Silence is not health, so those stay open.
 *
 * So do the intermittent faults of a switch or of a link between switches, which a quiet reading does not
 * close. They are marked as quiet. A host keeps those of its own links among its own findings.
 *
 * What is gone from both the fabric and the plan can never be seen again, so its faults do close. Only UFM's
 * word that something is down stays open then, at a site whose plan cannot say that it is missing. */
#include "inventory/cabling.h"
#include "validate/fabric/survey.h"

/* The plan's switches that were not found, and the ports that have a link or should have one. */
typedef struct {
    GHashTable *missing; /* by name */
    GHashTable *sockets; /* by the name that a link has at that end */
} Sight;

static bool is_missing(const Survey *survey, const Sight *sight, const char *device)
{
    const char *planned = device ? cabling_find_device(survey->evidence->site, device) : NULL;
    return planned && g_hash_table_contains(sight->missing, planned);
}

static bool is_from_counters(const Finding *finding)
{
    return finding_is_intermittent(finding) || finding_is(finding, CODE_FABRIC_OLD_ERRORS);
}

static bool link_is_unjudged(const Survey *survey, const Sight *sight, const SubjectFinding *fault)
{
    if (is_missing(survey, sight, fault->device) || is_missing(survey, sight, fault->far_device))
        return true;
    g_autofree char *name = g_ascii_strdown(fault->about.name, -1);
    const Socket *socket = g_hash_table_lookup(sight->sockets, name);
    if (!socket)
        return finding_is(fault->finding, CODE_FABRIC_LINK_DOWN) && !survey_has_matched_plan(survey);
    if (!is_from_counters(fault->finding) && !finding_is(fault->finding, CODE_FABRIC_SLOW_LINK))
        return false;
    return !survey_port(survey, socket) ||
           (is_from_counters(fault->finding) && !survey->verdict->has_counters);
}

static bool switch_is_unjudged(const Survey *survey, const SubjectFinding *fault)
{
    if (!finding_is(fault->finding, CODE_FABRIC_SWITCH_DOWN))
        return survey_misses_plan(survey);
    FOR_EACH (const IbNode, node, survey->topology->nodes)
        if (same_nocase(node->name, fault->about.name) ||
            node->guid == guid_parse(json_text(fault->more, "guid")))
            return false;
    return !survey_has_matched_plan(survey);
}

/* Switches keep their LIDs when the manager dies, so LIDs show one only when they are new. */
static bool shows_manager(const Survey *survey)
{
    int status;
    const char *answer = snapshot_output(survey->evidence->snapshot, "sminfo.txt", &status);
    if (survey->verdict->has_counters || (answer && strstr(answer, "SMINFO_MASTER")))
        return true;
    const char *text = json_text(survey->evidence->earlier, "topology");
    g_autoptr(Topology) earlier = text ? topology_parse(text, NULL) : NULL;
    return earlier && !topology_has_lids(earlier) && topology_has_lids(survey->topology);
}

static bool is_unjudged(const Survey *survey, const Sight *sight, const SubjectFinding *fault)
{
    if (fault->about.kind == SUBJECT_LINK)
        return link_is_unjudged(survey, sight, fault);
    if (fault->about.kind == SUBJECT_SWITCH)
        return switch_is_unjudged(survey, fault);
    return finding_is(fault->finding, CODE_FABRIC_NO_MANAGER) && !shows_manager(survey);
}

static bool has_gone_quiet(const Survey *survey, const Sight *sight, const SubjectFinding *fault)
{
    const Site *site = survey->evidence->site;
    if (fault->about.kind == SUBJECT_SWITCH)
        return finding_is_intermittent(fault->finding);
    if (!finding_is_intermittent(fault->finding) || site_find_host(site, fault->device) ||
        site_find_host(site, fault->far_device))
        return false;
    g_autofree char *name = g_ascii_strdown(fault->about.name, -1);
    return g_hash_table_contains(sight->sockets, name);
}

static void make_quiet(Finding *finding)
{
    g_free(finding->remedy);
    finding->remedy = finding_quiet_remedy(finding, false);
    finding->is_quiet = true;
}

GPtrArray *survey_unjudged(const Survey *survey)
{
    g_autoptr(GHashTable) missing = g_hash_table_new(g_str_hash, g_str_equal),
                          sockets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (Socket, socket, survey->wiring->sockets) {
        if (socket->protocol != PROTOCOL_IB || (!socket->planned && !socket->seen))
            continue;
        g_autofree char *name = cable_end_text(&socket->end);
        g_hash_table_insert(sockets, g_ascii_strdown(name, -1), socket);
        if (survey_is_on_missing_switch(survey, socket))
            g_hash_table_add(missing, (char *)socket->end.device);
    }
    GPtrArray *unjudged = subject_findings_new();
    Sight sight = {missing, sockets};
    FOR_EACH (SubjectFinding, fault, survey->evidence->open) {
        if (is_unjudged(survey, &sight, fault))
            subject_findings_add_copy(unjudged, fault);
        else if (has_gone_quiet(survey, &sight, fault))
            make_quiet(subject_findings_add_copy(unjudged, fault)->finding);
    }
    return unjudged;
}
