#include "provision/jobs/fabric/links.h"

#include "base/signals.h"
#include "provision/jobs/fabric.h"
#include "provision/jobs/fabric/link_host.h"
#include "provision/jobs/fabric/scene.h"

#define TRAINING_SECONDS 60.0

json_t *links_plan(const LinkRequest *request, bool disables, GError **error)
{
    g_auto(Scene) scene;
    return scene_begin(&scene, request, error)
               ? scene_plan(&scene, request->port, disables ? request->reason : NULL, error)
               : NULL;
}

static void list_ends(json_t *names, const json_t *link)
{
    JSON_EACH (end, json_at(link, "ends")) {
        g_autofree char *name = disabled_end_text(end);
        json_array_append_new(names, json_from_text(name));
    }
}

static bool disable(Scene *scene, json_t *link, bool *has_begun, GError **error)
{
    const LinkRequest *request = scene->request;
    g_autofree char *route = NULL, *name = disabled_end_text(disabled_end(link, 0));
    Port port;
    PortState state =
        scene_reach_port(scene, link, 0, &port, &route, error) ? port_read(&port, error) : PORT_UNREAD;
    bool was_listed = scene_find_listed(scene, link);
    if (!state || !link_host_reserve(request->site, request->ledger, link, error) ||
        !scene_store(scene, link, true, "intent", "disabling", error))
        return false;
    *has_begun = true;
    if (state != PORT_OFF)
        state = port_set(&port, true, error);
    if (state == PORT_OFF)
        return true;
    if (state == PORT_UNREAD) {
        g_prefix_error(error,
                       "%s is on record as disabled, and `rackwake fabric` shows whether it is: ", name);
        return false;
    }
    g_prefix_error(error, "%s could not be disabled: ", name);
    if (!was_listed && scene_store(scene, link, false, "note", "failed to disable", NULL))
        link_host_release(request->site, request->ledger, link, NULL, NULL);
    return false;
}

/* A switch that has been replaced or removed has taken its disabled port with it. Enabling a port that is on
 * would drop its link. */
static bool enable_end(Scene *scene, json_t *link, int side, double patience, bool *has_begun, GError **error)
{
    g_autoptr(GError) trouble = NULL;
    g_autofree char *route = NULL;
    Port port;
    if (!scene_reach_port(scene, link, side, &port, &route, error))
        return false;
    if (!port.ufm && !fabric_map_sees_switch(scene->map, port.end))
        return !fabric_map_misses(scene->map, port.end) ||
               fail(error, ERR_CONNECT, "the switch %s is not seen", json_text(port.end, "device"));
    PortState state = port_read(&port, &trouble);
    if (state == PORT_OFF || (state == PORT_DARK && same(port.way, WAY_UFM))) {
        ledger_begin(port.ledger);
        scene_note(scene, link, "intent", "enabling");
        if (!ledger_commit(port.ledger, error))
            return false;
        *has_begun = true;
        state = port_set(&port, false, &trouble);
    }
    if (trouble && (*has_begun || trouble->code != ERR_MISSING))
        return fail(error, trouble->code, "%s", trouble->message);
    if (state == PORT_DARK && patience > 0)
        state = port_await_link(&port, patience);
    json_object_set_new(link, "is_up", json_boolean(state == PORT_UP));
    return true;
}

/* Of a link that someone else has disabled, either end may be the one. */
static bool enable(Scene *scene, json_t *link, double patience, bool *has_begun, GError **error)
{
    Ledger *ledger = scene->request->ledger;
    g_autofree char *name = disabled_end_text(disabled_end(link, 0));
    bool tries_both =
        !scene_find_listed(scene, link) && fabric_map_sees_switch(scene->map, disabled_end(link, 1));
    for (int side = 0; side <= tries_both; side++)
        if (!enable_end(scene, link, side, patience, has_begun, error)) {
            g_prefix_error(error, "%s could not be enabled: ", name);
            return false;
        }
    if (!scene_find_listed(scene, link) && !*has_begun)
        return true;
    g_autoptr(json_t) names = json_array();
    list_ends(names, link);
    ledger_begin(ledger);
    fabric_note_mended(ledger, names);
    return ledger_commit(ledger, error) && scene_store(scene, link, false, "note", "enabled", error);
}

json_t *links_change(LinkRequest *request, bool disables, GError **error)
{
    g_auto(Scene) scene = {0};
    if (!fabric_lock(request->ledger, FABRIC_PATIENCE_SECONDS, error) || !scene_begin(&scene, request, error))
        return NULL;
    g_autoptr(json_t) link = scene_plan(&scene, request->port, disables ? request->reason : NULL, error);
    if (!link)
        return NULL;
    bool is_done = disables ? disable(&scene, link, &request->has_begun, error)
                            : enable(&scene, link, 0, &request->has_begun, error);
    g_autoptr(json_t) result = json_pack("{s[O]}", disables ? "disabled" : "enabled", link);
    if (!is_done && !request->has_begun)
        return NULL;
    request->has_begun = true;
    bool is_told = link_host_release(request->site, request->ledger, is_done && !disables ? link : NULL,
                                     result, is_done ? error : NULL);
    return is_done && is_told ? g_steal_pointer(&result) : NULL;
}

static void raise_alarm(json_t *result, const GError *error)
{
    g_autofree char *alarm = g_strconcat("A faulty link was not disabled: ", error->message, ".", NULL);
    json_append_to(result, "alarms", alarm);
}

/* Only a link between switches has a `command` or a `caution`. */
static bool is_due(const Scene *scene, const json_t *fault)
{
    if (!json_at(fault, "command") && !json_at(fault, "caution"))
        return false;
    return disabled_is_code(json_text(fault, "code")) ||
           !disabled_find(scene->disabled, json_text(fault, "subject"));
}

/* After a guard's refusal the next link is still tried, but after any other trouble none is. */
static bool disable_faulty(Scene *scene, const json_t *fault, bool *has_begun, json_t *result, GError **error)
{
    if (!scene_need_map(scene, error) || !scene_need_unhealthy(scene, error))
        return false;
    g_autoptr(GError) refusal = NULL;
    g_autofree char *reason = g_strconcat("by `watch`, for ", json_text(fault, "code"), NULL);
    g_autoptr(json_t) link = scene_plan(scene, json_text(fault, "subject"), reason, &refusal);
    if (link && !disable(scene, link, has_begun, error))
        return false;
    if (link)
        json_array_append(json_ensure(result, "disabled", json_array()), link);
    else
        raise_alarm(result, refusal);
    return true;
}

bool links_disable_faulty(LinkRequest *request, const json_t *faults, json_t *result)
{
    g_autoptr(GError) error = NULL;
    g_auto(Scene) scene;
    scene_begin(&scene, request, &error);
    JSON_EACH (fault, faults)
        if (!error && is_due(&scene, fault) && !signals_await(0))
            disable_faulty(&scene, fault, &request->has_begun, result, &error);
    if (request->has_begun)
        link_host_release(request->site, request->ledger, NULL, result, error ? NULL : &error);
    if (error)
        raise_alarm(result, error);
    return !g_error_matches(error, RW_ERROR, ERR_LOGIN);
}

static json_t *enable_listed(Scene *scene, const json_t *findings, bool *has_begun, GError **error)
{
    const Site *site = scene->request->site;
    g_autoptr(json_t) enabled = json_array();
    JSON_EACH (finding, findings) {
        const char *host = json_text(finding, "host"), *subject = json_text(finding, "subject");
        g_autofree char *port = host ? g_strconcat(host, ":", subject, NULL) : g_strdup(subject);
        const json_t *listed =
            disabled_is_code(json_text(finding, "code")) ? disabled_find(scene->disabled, port) : NULL;
        if (!listed)
            continue;
        json_t *link = json_deep_copy(listed);
        json_array_append_new(enabled, link);
        /* A host is validated next, which its link must be up for. */
        if (!enable(scene, link, host ? MIN(TRAINING_SECONDS, site->timeouts.settle) : 0, has_begun, error))
            return NULL;
    }
    return g_steal_pointer(&enabled);
}

json_t *links_enable_mended(LinkRequest *request, const json_t *findings, GError **error)
{
    bool has_any = false;
    JSON_EACH (finding, findings)
        has_any |= disabled_is_code(json_text(finding, "code"));
    if (!has_any)
        return json_array();
    if (!fabric_lock(request->ledger, FABRIC_PATIENCE_SECONDS, error))
        return NULL;
    g_auto(Scene) scene;
    json_t *enabled = scene_begin(&scene, request, error)
                          ? enable_listed(&scene, findings, &request->has_begun, error)
                          : NULL;
    ledger_lock_fabric(request->ledger, false);
    return enabled;
}
