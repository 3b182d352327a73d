#include "validate/fabric/disabled.h"

#include "inventory/cabling.h"
#include "validate/fabric/paths.h"
#include "validate/fabric/survey.h"

static CableEnd name_of(const json_t *end)
{
    return (CableEnd){json_text(end, "device"), json_text(end, "port")};
}

char *disabled_end_text(const json_t *end)
{
    CableEnd name = name_of(end);
    return cable_end_text(&name);
}

char *disabled_port_id(guint64 guid, int number)
{
    return g_strdup_printf("%016" G_GINT64_MODIFIER "x_%d", guid, number);
}

bool disabled_is_at(const json_t *link, const char *port)
{
    g_auto(GStrv) halves = g_strsplit(port, strchr(port, ':') ? ":" : "_", 2);
    JSON_EACH (end, g_strv_length(halves) == 2 ? json_at(link, "ends") : NULL) {
        guint64 guid = guid_parse(halves[0]);
        int number = naming_port_number(halves[1]);
        bool is_device = same_nocase(json_text(end, "device"), halves[0]);
        if (is_device && same_nocase(json_text(end, "port"), halves[1]))
            return true;
        if (is_device && number && number == naming_port_number(json_text(end, "port")))
            return true;
        if (guid && guid == guid_parse(json_text(end, "guid")) && number == json_int(end, "number"))
            return true;
    }
    return false;
}

json_t *disabled_find(const json_t *disabled, const char *port)
{
    JSON_EACH (link, disabled)
        if (disabled_is_at(link, port))
            return link;
    return NULL;
}

static IbPort *port_at(const Topology *topology, const json_t *end)
{
    return topology_port(topology_node(topology, guid_parse(json_text(end, "guid"))),
                         (int)json_int(end, "number"));
}

GHashTable *disabled_ports(const Topology *topology, const json_t *disabled, const json_t *unhealthy)
{
    GHashTable *cut = g_hash_table_new(NULL, NULL);
    JSON_EACH (link, disabled)
        paths_cut(cut, port_at(topology, disabled_end(link, 0)));
    if (json_object_size(unhealthy) == 0)
        return cut;
    FOR_EACH (const IbPort, port, topology->links) {
        g_autofree char *id = disabled_port_id(port->guid, port->number);
        if (json_object_get(unhealthy, id))
            paths_cut(cut, port);
    }
    return cut;
}

bool disabled_is_code(const char *code)
{
    return same(code, code_info(CODE_FABRIC_DISABLED)->code) ||
           same(code, code_info(CODE_FABRIC_NOT_DISABLED)->code);
}

bool disabled_is_finding(const Finding *finding)
{
    return disabled_is_code(finding->code);
}

void disabled_report(const json_t *link, Code code, GPtrArray *faults, GPtrArray *findings)
{
    const json_t *near = disabled_end(link, 0), *far = disabled_end(link, 1);
    g_autofree char *one = disabled_end_text(near), *other = disabled_end_text(far);
    g_autofree char *what = g_strdup_printf(
        "%s: %s (%s, %s)",
        code == CODE_FABRIC_DISABLED ? "is disabled" : "is in use again, though it was disabled",
        json_text(link, "reason"), json_text(link, "actor"), json_text(link, "time"));
    if (findings)
        findings_add(findings, code, json_text(far, "port"), "the link to %s %s", one, what);
    if (!faults)
        return;
    g_autoptr(GPtrArray) made = findings_new();
    g_autoptr(json_t) more = json_pack("{sO sO}", "ends", json_at(link, "ends"), "way", json_at(link, "way"));
    const Finding *finding =
        findings_add(made, code, one, "The link between %s and %s %s.", one, other, what);
    subject_finding_set_devices(subject_findings_add(faults, (Subject){SUBJECT_LINK, one}, finding, more),
                                json_text(near, "device"), json_text(far, "device"));
}

static Socket *socket_at(Wiring *wiring, const json_t *end)
{
    CableEnd name = name_of(end);
    return wiring_socket(wiring, &name, PROTOCOL_IB);
}

static bool see_link(Wiring *wiring, const json_t *link)
{
    Socket *near = socket_at(wiring, disabled_end(link, 0)), *far = socket_at(wiring, disabled_end(link, 1));
    if (!near->seen && !far->seen) {
        wiring_see(near, far);
        wiring_see(far, near);
    }
    return near->seen == far && near->planned == far;
}

guint disabled_see(Wiring *wiring, const json_t *disabled)
{
    guint planned = 0;
    JSON_EACH (link, disabled)
        planned += see_link(wiring, link);
    return planned;
}

/* The plan may have renamed a switch since. */
static json_t *with_present_names(const Survey *survey, const json_t *link)
{
    json_t *copy = json_deep_copy(link);
    JSON_EACH (end, json_at(copy, "ends")) {
        IbPort port = {.node = topology_node(survey->topology, guid_parse(json_text(end, "guid"))),
                       .number = (int)json_int(end, "number")};
        if (port.node)
            json_object_update_new(end, socket_to_json(survey->wiring, naming_socket(survey->naming, &port)));
    }
    return copy;
}

/* An isolated link stays up, so only UFM can tell. */
static bool is_in_use(const Survey *survey, const json_t *link)
{
    const json_t *end = disabled_end(link, 0), *unhealthy = survey->evidence->unhealthy;
    g_autofree char *id = disabled_port_id(guid_parse(json_text(end, "guid")), (int)json_int(end, "number"));
    if (!survey_port(survey, socket_at(survey->wiring, end)))
        return false;
    return !same(json_text(link, "way"), WAY_ISOLATION) ||
           (unhealthy && !json_is_true(json_object_get(unhealthy, id)));
}

void survey_disabled(const Survey *survey)
{
    JSON_EACH (stored, survey->evidence->disabled) {
        g_autoptr(json_t) link = with_present_names(survey, stored);
        disabled_report(link, is_in_use(survey, link) ? CODE_FABRIC_NOT_DISABLED : CODE_FABRIC_DISABLED,
                        survey->verdict->faults,
                        survey_host(survey, socket_at(survey->wiring, disabled_end(link, 1))));
        see_link(survey->wiring, link);
    }
}
