#include "validate/fabric/survey.h"

#include "inventory/cabling.h"

IbPort *survey_port(const Survey *survey, const Socket *socket)
{
    return g_hash_table_lookup(survey->ports, socket);
}

/* A node's name may be any bytes. The finding has the name too, because the ledger keeps only the first
 * spelling of a subject, and a repair's cause must be spelt as the plan is now. */
SubjectFinding *survey_add_fault(const Survey *survey, Code code, Subject about, const char *message)
{
    g_autofree char *name = g_utf8_make_valid(about.name, -1), *text = g_utf8_make_valid(message, -1);
    g_autoptr(GPtrArray) found = findings_new();
    g_autoptr(json_t) more = json_object();
    return subject_findings_add(survey->verdict->faults, (Subject){about.kind, name},
                                findings_add(found, code, name, "%s", text), more);
}

SubjectFinding *survey_add_link_fault(const Survey *survey, Code code, const json_t *ends,
                                      const char *message)
{
    const json_t *near = json_array_get(ends, 0), *far = json_array_get(ends, 1);
    g_autofree char *name = cable_end_text(&(CableEnd){json_text(near, "device"), json_text(near, "port")});
    SubjectFinding *fault = survey_add_fault(survey, code, (Subject){SUBJECT_LINK, name}, message);
    subject_finding_set_devices(fault, json_text(near, "device"), far ? json_text(far, "device") : "");
    return fault;
}

static void tell_host(const Survey *survey, const Socket *own, const Socket *other, Code code,
                      const char *what)
{
    g_autofree char *name = other ? cable_end_text(&other->end) : g_strdup("its switch");
    if (own && own->on_host)
        findings_add(survey_host(survey, own), code, own->end.port, "the link to %s %s", name, what);
}

void survey_report_link(const Survey *survey, const Socket *near, const Socket *far, Code code,
                        const char *what)
{
    g_autofree char *one = socket_describe(survey->wiring, near),
                    *other = far ? socket_describe(survey->wiring, far) : NULL;
    g_autofree char *message = far ? g_strdup_printf("The link between %s and %s %s.", one, other, what)
                                   : g_strdup_printf("The link at %s %s.", one, what);
    json_t *ends = json_pack("[oo*]", socket_to_json(survey->wiring, near),
                             far ? socket_to_json(survey->wiring, far) : NULL);
    json_object_set_new(survey_add_link_fault(survey, code, ends, message)->more, "ends", ends);
    tell_host(survey, far, near, code, what);
    tell_host(survey, near, far, code, what);
}

static char *end_key(const CableEnd *end)
{
    g_autofree char *text = cable_end_text(end);
    return g_ascii_strdown(text, -1);
}

GHashTable *survey_index_faults(const GPtrArray *faults)
{
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (SubjectFinding, fault, faults)
        JSON_EACH (end, json_at(fault->more, "ends")) {
            g_autofree char *key = end_key(&(CableEnd){json_text(end, "device"), json_text(end, "port")});
            const SubjectFinding *other = g_hash_table_lookup(index, key);
            if (!other || other->finding->result < fault->finding->result)
                g_hash_table_insert(index, g_steal_pointer(&key), fault);
        }
    return index;
}

SubjectFinding *survey_fault_at(GHashTable *index, const Socket *socket)
{
    g_autofree char *key = socket ? end_key(&socket->end) : NULL;
    return key ? g_hash_table_lookup(index, key) : NULL;
}

GPtrArray *survey_host_named(const Survey *survey, const char *name)
{
    Host *host = site_find_host(survey->evidence->site, name);
    if (host && !g_hash_table_contains(survey->verdict->hosts, host))
        g_hash_table_insert(survey->verdict->hosts, host, findings_new());
    return host ? g_hash_table_lookup(survey->verdict->hosts, host) : NULL;
}

GPtrArray *survey_host(const Survey *survey, const Socket *socket)
{
    return socket->on_host ? survey_host_named(survey, socket->end.device) : NULL;
}
