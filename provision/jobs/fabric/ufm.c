#include "provision/jobs/fabric/ufm.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/text.h"
#include "validate/fabric/disabled.h"
#include "validate/parse/lines.h"

#define EVENTS_PER_PAGE 1000
#define MOST_PAGES 500

struct Ufm {
    const Site *site;
    Http *http;
    char *prefix; /* such as "/ufmRestV3/" */
    char *login;  /* the whole header */
};

/* A token goes where the encoded user and password would, as it is. */
static char *make_login(const Site *site, GError **error)
{
    const UfmSettings *settings = &site->fabric.ufm;
    Secret *secret = settings->token ? settings->token : settings->password;
    if (!secret_resolve(secret, site->documents, error))
        return NULL;
    if (settings->token && !text_matches(secret_value(secret), "^[!-~]+\\z"))
        return fail_null(error, ERR_INPUT, "fabric.ufm.token is not one word");
    g_autofree char *pair =
        settings->token ? NULL : g_strconcat(settings->username, ":", secret_value(secret), NULL);
    g_autofree char *encoded = pair ? g_base64_encode((const guchar *)pair, strlen(pair)) : NULL;
    return g_strconcat("Authorization: Basic ", encoded ? encoded : secret_value(secret), NULL);
}

Ufm *ufm_new(const Site *site, GError **error)
{
    const UfmSettings *settings = &site->fabric.ufm;
    char *login = make_login(site, error);
    if (!login)
        return NULL;
    g_autoptr(GRegex) form = lines_pattern("^(https?://[^/]*)(.*?)(?:/ufmRest(?:V\\d)?)?/*$");
    g_auto(GStrv) url = lines_match(form, settings->url);
    Ufm ufm = {site,
               http_new(&(HttpOptions){.origin = url[0],
                                       .tls = settings->is_insecure ? TLS_INSECURE : TLS_CA,
                                       .ca_file = settings->ca_file,
                                       .timeout = site->timeouts.request}),
               g_strconcat(url[1], settings->token ? "/ufmRestV3/" : "/ufmRest/", NULL), login};
    return g_memdup2(&ufm, sizeof ufm);
}

void ufm_free(Ufm *ufm)
{
    if (!ufm)
        return;
    http_free(ufm->http);
    g_free(ufm->prefix);
    g_free(ufm->login);
    g_free(ufm);
}

static ErrorCode error_of(long status)
{
    if (status == 404)
        return ERR_MISSING;
    return status >= 500 ? ERR_CONNECT : ERR_REFUSED;
}

/* Any status but 2xx is an error. No error quotes the reply, since a server may echo the login. */
static HttpReply *ask(Ufm *ufm, const char *method, const char *path, const json_t *body, GError **error)
{
    g_autofree char *link = g_strconcat(ufm->prefix, path, NULL), *text = body ? json_to_text(body) : NULL;
    g_autoptr(HttpReply) reply =
        http_send(ufm->http, method, link, WORDS(ufm->login, "Content-Type: application/json"), text, error);
    if (!reply) {
        g_prefix_error(error, "UFM: ");
        return NULL;
    }
    if (reply->status == 401)
        return fail_null(error, ERR_LOGIN, "UFM refused the login of `fabric.ufm`");
    if (reply->status / 100 != 2)
        return fail_null(error, error_of(reply->status), "UFM answered %s %s with HTTP %ld", method, link,
                         reply->status);
    return g_steal_pointer(&reply);
}

static json_t *get(Ufm *ufm, const char *path, GError **error)
{
    g_autoptr(HttpReply) reply = ask(ufm, "GET", path, NULL, error);
    json_t *json = reply ? json_load_lenient(reply->body->str, reply->body->len) : NULL;
    if (reply && !json)
        return fail_null(error, ERR_INPUT, "UFM's reply to GET %s is not JSON", path);
    return json;
}

static const json_t *list_in(const json_t *reply)
{
    return json_at(reply, "data") ? json_at(reply, "data") : reply;
}

static bool read_page(Ufm *ufm, const char *path, EventLog *log, GError **error)
{
    g_autoptr(HttpReply) reply = ask(ufm, "GET", path, NULL, error);
    if (reply && !text_matches(reply->body->str, "^\\s*[[{]"))
        return fail(error, ERR_INPUT, "UFM's reply to GET app/events is not JSON");
    return reply && event_log_parse(log, reply->body->str, error);
}

/* A release may ignore the paging, refuse it, or give shorter pages, so the end is a page with nothing new.
 */
bool ufm_read_events(Ufm *ufm, EventLog *log, GError **error)
{
    for (int page = 1; page <= MOST_PAGES; page++) {
        g_autoptr(GError) trouble = NULL;
        g_autofree char *path = g_strdup_printf("app/events?page_number=%d&rpp=%d", page, EVENTS_PER_PAGE);
        guint before = log->read, unreadable = log->unreadable;
        if (read_page(ufm, path, log, &trouble)) {
            if (log->read > before)
                continue;
            log->unreadable = unreadable;
            return true;
        }
        if (trouble->code == ERR_REFUSED || trouble->code == ERR_MISSING)
            return page > 1 || read_page(ufm, "app/events", log, error);
        g_propagate_error(error, g_steal_pointer(&trouble));
        return false;
    }
    return fail(error, ERR_INPUT, "UFM has more than %d pages of events", MOST_PAGES);
}

static void add_unhealthy(json_t *ports, const json_t *entry, const char *guid, const char *number)
{
    g_autofree char *id = disabled_port_id(guid_parse(json_text(entry, guid)),
                                           (int)CLAMP(json_quantity(entry, number), 0, 255));
    bool is_manual =
        text_matches(json_text(entry, "Condition"), "MANUAL") || json_is_true(json_object_get(ports, id));
    JSON_EACH (condition, json_at(entry, "Condition"))
        is_manual |= text_matches(json_string_value(condition), "MANUAL");
    json_object_set_new(ports, id, json_boolean(is_manual));
}

json_t *ufm_read_unhealthy(Ufm *ufm, GError **error)
{
    g_autoptr(json_t) reply = get(ufm, "app/unhealthy_ports", error);
    if (reply && !json_is_array(list_in(reply)))
        return fail_null(error, ERR_INPUT, "UFM's reply to GET app/unhealthy_ports is no list");
    json_t *ports = reply ? json_object() : NULL;
    JSON_EACH (entry, list_in(reply)) {
        add_unhealthy(ports, entry, "UnhealthyGUID", "UnhealthyPortNumber");
        add_unhealthy(ports, entry, "PeerGUID", "PeerPortNumber");
    }
    return ports;
}

char *ufm_read_port(Ufm *ufm, const char *port, GError **error)
{
    g_autofree char *path = g_strconcat("resources/ports/", port, NULL);
    g_autoptr(json_t) reply = get(ufm, path, error);
    if (!reply)
        return NULL;
    const json_t *found = same(json_text(reply, "name"), port) ? reply : NULL;
    JSON_EACH (entry, list_in(reply))
        if (same(json_text(entry, "name"), port))
            found = entry;
    if (!json_text(found, "physical_state"))
        return fail_null(error, found ? ERR_INPUT : ERR_MISSING, "UFM gives no state of the port %s", port);
    return g_strdup(json_text(found, "physical_state"));
}

/* "Completed With Errors" begins like a success. */
static bool await_job(Ufm *ufm, const char *id, GError **error)
{
    g_autofree char *path = g_strconcat("jobs/", id, NULL);
    double began = clock_now();
    do {
        g_autoptr(GError) trouble = NULL;
        g_autoptr(json_t) job = get(ufm, path, &trouble);
        const char *status = json_text(job, "Status"), *summary = json_text(job, "Summary");
        if (!job)
            return fail(error, ERR_CONNECT, "UFM's job %s could not be followed: %s", id, trouble->message);
        if (same(status, "Completed") || same(status, "Completed With Warnings"))
            return true;
        if (text_matches(status, "error|fail|abort"))
            return fail(error, ERR_REFUSED, "UFM's job %s ended as '%s'%s%.200s", id, status,
                        summary && *summary ? ": " : "", summary ? summary : "");
    } while (clock_now() - began < ufm->site->timeouts.request &&
             !signals_await(clock_backoff(clock_now() - began, 0.1, 2)));
    return fail(error, ERR_BUSY, "UFM's job %s has not ended", id);
}

bool ufm_act(Ufm *ufm, const char *port, const char *action, GError **error)
{
    g_autofree char *system = g_strndup(port, strcspn(port, "_"));
    g_autoptr(json_t) body = json_pack("{ss s{ss} s[s] ss ss}", "action", action, "params", "port_id", port,
                                       "object_ids", system, "object_type", "System", "identifier", "id");
    g_autoptr(HttpReply) reply = ask(ufm, "POST", "actions", body, error);
    if (!reply)
        return false;
    g_autofree char *job = lines_find(http_header(reply, "location"), "/(\\d+(?:\\.\\d+)?)/?$");
    return !job || await_job(ufm, job, error);
}

bool ufm_isolate(Ufm *ufm, const char *port, bool isolates, GError **error)
{
    g_autoptr(json_t) body =
        json_pack("{s[s] ss ss*}", "ports", port, "ports_policy", isolates ? "UNHEALTHY" : "HEALTHY",
                  "action", isolates ? "isolate" : NULL);
    g_autoptr(HttpReply) reply = ask(ufm, "PUT", "app/unhealthy_ports", body, error);
    return reply;
}
