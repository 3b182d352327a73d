#include "provision/jobs/fabric/scene.h"

#include "base/clock.h"
#include "base/text.h"
#include "pool/ledger/readings.h"
#include "pool/ledger/sharing.h"
#include "pool/ledger/subjects.h"
#include "provision/jobs/fabric.h"
#include "provision/jobs/fabric/link_host.h"
#include "provision/views/cabling.h"

void scene_clear(Scene *scene)
{
    json_decref(scene->disabled);
    fabric_map_free(scene->map);
    json_decref(scene->guids);
    ufm_free(scene->ufm);
    json_decref(scene->unhealthy);
}

bool scene_begin(Scene *scene, const LinkRequest *request, GError **error)
{
    *scene = (Scene){.request = request, .disabled = readings_load(request->ledger, DISABLED_READING)};
    if (!scene->disabled)
        scene->disabled = json_array();
    return ledger_check(request->ledger, error) &&
           fabric_choose_host(request->site, request->on, &scene->on, error);
}

bool scene_need_map(Scene *scene, GError **error)
{
    if (scene->map)
        return true;
    const LinkRequest *request = scene->request;
    g_autoptr(Snapshot) snapshot =
        fabric_run(request->site, request->ledger, scene->on, READS_LINKS, "", error);
    if (snapshot) {
        g_autoptr(GPtrArray) records = cables_load_records(request->site, request->ledger, NULL);
        g_autoptr(json_t) earlier = readings_load(request->ledger, FABRIC_READING);
        json_decref(scene->guids);
        scene->guids = cables_guids(records);
        scene->map = fabric_map_new(request->site, snapshot, earlier, scene->guids, error);
    }
    if (!scene->map)
        g_prefix_error(error, "the fabric could not be read: ");
    return scene->map;
}

static bool need_ufm(Scene *scene, GError **error)
{
    if (!scene->request->site->fabric.ufm.url)
        return fail(error, ERR_INPUT,
                    "the link was disabled through UFM, and the site file no longer gives `fabric.ufm`");
    if (!scene->ufm)
        scene->ufm = ufm_new(scene->request->site, error);
    return scene->ufm;
}

/* What others have isolated in UFM is still up in a reading, but carries nothing. */
bool scene_need_unhealthy(Scene *scene, GError **error)
{
    if (scene->unhealthy || !scene->request->site->fabric.ufm.url)
        return true;
    scene->unhealthy = need_ufm(scene, error) ? ufm_read_unhealthy(scene->ufm, error) : NULL;
    return scene->unhealthy;
}

static const char *way_of(const Site *site)
{
    if (!site->fabric.ufm.url)
        return WAY_IBPORTSTATE;
    return site->fabric.ufm.isolates ? WAY_ISOLATION : WAY_UFM;
}

static bool is_same_end(const json_t *one, const json_t *other)
{
    return json_equal(json_at(one, "guid"), json_at(other, "guid")) &&
           json_equal(json_at(one, "number"), json_at(other, "number"));
}

json_t *scene_find_listed(const Scene *scene, const json_t *link)
{
    JSON_EACH (listed, scene->disabled)
        if (is_same_end(disabled_end(listed, 0), disabled_end(link, 0)) ||
            is_same_end(disabled_end(listed, 0), disabled_end(link, 1)))
            return listed;
    return NULL;
}

/* A link that is on the list is switched at the same end and in the same way as before. */
static json_t *find_link(Scene *scene, const char *port, const char *reason, GError **error)
{
    const LinkRequest *request = scene->request;
    json_t *listed = disabled_find(scene->disabled, port);
    if (listed && !reason)
        return json_deep_copy(listed);
    g_autoptr(json_t) link = scene_need_map(scene, error)
                                 ? fabric_map_find(scene->map, port, scene->disabled, listed ? NULL : error)
                                 : NULL;
    if (link)
        listed = scene_find_listed(scene, link);
    if (listed && scene->map)
        return json_deep_copy(listed);
    if (!link)
        return NULL;
    json_put(link, "way", way_of(request->site));
    json_put(link, "on", scene->on ? scene->on->name : NULL);
    json_put(link, "reason", reason);
    json_put(link, "actor", sharing_actor());
    json_give(link, "time", text_from_time(clock_wall()));
    return g_steal_pointer(&link);
}

json_t *scene_plan(Scene *scene, const char *port, const char *reason, GError **error)
{
    const LinkRequest *request = scene->request;
    g_autoptr(json_t) link = find_link(scene, port, reason, error);
    if (!link)
        return NULL;
    for (int i = 0; request->agreed && i < 2; i++) {
        g_autofree char *end = disabled_end_text(disabled_end(request->agreed, i));
        if (!disabled_is_at(link, end))
            return fail_null(error, ERR_INPUT,
                             "the link at %s has changed since the question, so nothing was done", port);
    }
    if (reason && (!scene_need_unhealthy(scene, error) ||
                   !fabric_map_allows(scene->map, link, scene->disabled, scene->unhealthy, error) ||
                   !link_host_check(request->site, request->ledger, link, error)))
        return NULL;
    return g_steal_pointer(&link);
}

void scene_note(const Scene *scene, const json_t *link, const char *kind, const char *verb)
{
    const Host *host = link_host(scene->request->site, link);
    const json_t *near = disabled_end(link, 0), *far = disabled_end(link, 1);
    g_autofree char *one = disabled_end_text(near), *other = disabled_end_text(far);
    g_autofree char *text =
        g_strdup_printf("%s the link between %s (%s) and %s (%s)", verb, one, json_text(near, "guid"), other,
                        json_text(far, "guid") ? json_text(far, "guid") : "never seen");
    subject_add_event(scene->request->ledger, (Subject){SUBJECT_LINK, one},
                      &(Event){.kind = kind, .text = text, .hosts = host ? WORDS(host->name) : NULL});
}

static bool is_superseded(const SubjectFinding *fault, const json_t *link)
{
    const Finding *finding = fault->finding;
    return disabled_is_at(link, fault->about.name) &&
           (disabled_is_finding(finding) || finding_is(finding, CODE_FABRIC_MISSING_LINK) ||
            finding_is(finding, CODE_FABRIC_LINK_DOWN));
}

bool scene_store(Scene *scene, json_t *link, bool is_off, const char *kind, const char *verb, GError **error)
{
    Ledger *ledger = scene->request->ledger;
    const json_t *listed = scene_find_listed(scene, link);
    for (size_t i = json_array_size(scene->disabled); i-- > 0;)
        if (json_array_get(scene->disabled, i) == listed)
            json_array_remove(scene->disabled, i);
    ledger_begin(ledger);
    g_autoptr(GPtrArray) open = subject_findings_load(ledger, "fabric");
    for (guint i = open->len; i-- > 0;)
        if (is_superseded(open->pdata[i], link) &&
            (is_off || disabled_is_finding(((SubjectFinding *)open->pdata[i])->finding)))
            g_ptr_array_remove_index(open, i);
    if (is_off) {
        json_array_append(scene->disabled, link);
        disabled_report(link, CODE_FABRIC_DISABLED, open, NULL);
    }
    scene_note(scene, link, kind, verb);
    readings_put(ledger, DISABLED_READING, scene->disabled);
    subject_findings_save(ledger, "fabric", open);
    return ledger_commit(ledger, error);
}

bool scene_reach_port(Scene *scene, const json_t *link, int side, Port *port, char **route, GError **error)
{
    const LinkRequest *request = scene->request;
    *port = (Port){.site = request->site,
                   .ledger = request->ledger,
                   .way = json_text(link, "way"),
                   .end = disabled_end(link, side)};
    if (!same(port->way, WAY_IBPORTSTATE)) {
        port->ufm = need_ufm(scene, error) ? scene->ufm : NULL;
        return port->ufm;
    }
    if (!scene->map && !scene->on && json_text(link, "on"))
        scene->on = site_find_host(request->site, json_text(link, "on"));
    if (!scene_need_map(scene, error))
        return false;
    port->on = scene->on;
    port->route = *route = fabric_map_route(scene->map, port->end, scene->disabled);
    return true;
}
