/* Missing switches and islands, and links that are miswired, missing or unplanned. */
#include "base/range.h"
#include "base/text.h"
#include "inventory/cabling.h"
#include "validate/cabling/moves.h"
#include "validate/fabric/survey.h"

static bool is_planned(const Socket *socket)
{
    return socket->planned && socket->protocol == PROTOCOL_IB;
}

bool survey_is_on_missing_switch(const Survey *survey, const Socket *socket)
{
    return is_planned(socket) && naming_is_switch(socket) && !naming_has_found(survey->naming, socket);
}

/* The missing switches that the plan joins to this one are one fault. Their hosts are judged only if the plan
 * also joins them to what was seen; otherwise they may be a fabric of their own. */
static void report_missing(const Survey *survey, Socket *first, GHashTable *reported)
{
    g_autoptr(GPtrArray) group = g_ptr_array_new(), names = g_ptr_array_new();
    guint uplinks = 0;
    g_ptr_array_add(group, first);
    FOR_EACH (const Socket, member, group) {
        g_ptr_array_add(names, (char *)member->end.device);
        FOR_EACH (const Socket, socket, member->siblings) {
            if (!is_planned(socket) || !naming_is_switch(socket->planned))
                continue;
            if (naming_has_found(survey->naming, socket->planned))
                uplinks++;
            else if (g_hash_table_add(reported, socket->planned->siblings))
                g_ptr_array_add(group, socket->planned);
        }
    }
    g_ptr_array_sort(names, text_compare);
    Spot spot = cabling_spot(survey->evidence->site, first->end.device);
    g_autofree char *range = range_compress(names),
                    *rack = spot.rack ? g_strdup_printf(" in rack %s", spot.rack) : g_strdup("");
    g_autofree char *message =
        group->len == 1
            ? g_strdup_printf("The switch %s%s is not seen: none of its %u links to other switches is up.",
                              range, rack, uplinks)
            : g_strdup_printf("The %u switches %s are not seen: none of their %u links to the rest is up.",
                              group->len, range, uplinks);
    survey_add_fault(survey, group->len == 1 ? CODE_FABRIC_MISSING_SWITCH : CODE_FABRIC_ISLAND,
                     (Subject){SUBJECT_SWITCH, range}, message);
    FOR_EACH (const Socket, member, uplinks ? group : NULL)
        FOR_EACH (const Socket, socket, member->siblings)
            if (is_planned(socket) && socket->planned->on_host && !socket->planned->seen)
                findings_add(survey_host(survey, socket->planned), CODE_FABRIC_MISSING_LINK,
                             socket->planned->end.port, "is not seen, and nor is its switch %s",
                             socket->end.device);
}

static void judge_host_port(const Survey *survey, const Socket *socket)
{
    GPtrArray *findings = survey_host(survey, socket);
    g_autofree char *expected = cable_end_text(&socket->planned->end),
                    *seen = socket->seen ? cable_end_text(&socket->seen->end) : NULL;
    if (socket->seen != socket->planned)
        finding_set_values(seen ? findings_add(findings, CODE_FABRIC_MISWIRED, socket->end.port,
                                               "is cabled to %s, expected %s", seen, expected)
                                : findings_add(findings, CODE_FABRIC_MISSING_LINK, socket->end.port,
                                               "has no link, expected %s", expected),
                           expected, seen);
}

static void report_move(const Survey *survey, json_t *move)
{
    Code code = CODE_FABRIC_MISWIRED;
    if (same(json_text(move, "kind"), "plug"))
        code = CODE_FABRIC_MISSING_LINK;
    else if (same(json_text(move, "kind"), "unplanned"))
        code = CODE_FABRIC_UNPLANNED;
    SubjectFinding *fault =
        survey_add_link_fault(survey, code, json_at(move, "ends"), json_text(move, "text"));
    for (const char *const *key = WORDS("kind", "ends", "steps"); *key; key++)
        json_object_set(fault->more, *key, json_at(move, *key));
}

static bool has_plan(const Survey *survey)
{
    FOR_EACH (const Socket, socket, survey->wiring->sockets)
        if (is_planned(socket))
            return true;
    return false;
}

bool survey_misses_plan(const Survey *survey)
{
    FOR_EACH (const Socket, socket, survey->wiring->sockets)
        if (is_planned(socket) && naming_has_found(survey->naming, socket))
            return false;
    return has_plan(survey);
}

bool survey_has_matched_plan(const Survey *survey)
{
    return has_plan(survey) && !survey_misses_plan(survey);
}

bool survey_lacks_planned_switch(const Survey *survey, const char *name)
{
    g_autofree char *key = g_ascii_strdown(name, -1);
    FOR_EACH (const Socket, socket, (GPtrArray *)g_hash_table_lookup(survey->wiring->by_device, key))
        if (survey_is_on_missing_switch(survey, socket))
            return survey->topology->links->len && survey_has_matched_plan(survey);
    return false;
}

void survey_layout(const Survey *survey)
{
    if (!has_plan(survey))
        return;
    if (survey_misses_plan(survey)) {
        survey_add_fault(
            survey, CODE_FABRIC_UNKNOWN, WHOLE_FABRIC,
            "no node is known to be a device of the plan; `rackwake validate` collects the hosts' GUIDs");
        return;
    }
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    FOR_EACH (Socket, socket, survey->wiring->sockets) {
        if (survey_is_on_missing_switch(survey, socket) && g_hash_table_add(reported, socket->siblings))
            report_missing(survey, socket, reported);
        if (is_planned(socket) && socket->on_host && socket_is_judged(socket))
            judge_host_port(survey, socket);
    }
    g_autoptr(json_t) moves = moves_find(survey->wiring);
    JSON_EACH (move, moves)
        report_move(survey, move);
}
