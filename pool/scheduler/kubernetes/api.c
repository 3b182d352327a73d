#include "pool/scheduler/kubernetes/api.h"

#include "base/net/http.h"
#include "base/text.h"

/* A pod or node can take 50 kB, and a page must stay under HTTP_MAX_REPLY. */
#define PAGE_SIZE 250

struct Api {
    Http *http;
    char *server, *login;
    json_t *refusal; /* the Status of the last request, if it failed */
};

Api *api_new(const Kubeconfig *config, const char *ca_file, double timeout)
{
    Api *api = g_new0(Api, 1);
    api->server = g_strdup(config->server);
    api->login = config->token ? g_strconcat("Authorization: Bearer ", config->token, NULL) : NULL;
    api->http = http_new(&(HttpOptions){.origin = config->server,
                                        .tls = TLS_CA,
                                        .ca_file = ca_file,
                                        .ca = config->ca,
                                        .certificate = config->certificate,
                                        .key = config->key,
                                        .timeout = timeout});
    return api;
}

void api_free(Api *api)
{
    if (!api)
        return;
    http_free(api->http);
    json_decref(api->refusal);
    g_free(api->server);
    g_free(api->login);
    g_free(api);
}

static ErrorCode code_of(const Api *api, long status)
{
    if (status == 404 && json_text(api->refusal, "details/name"))
        return ERR_MISSING;
    if (status == 409 || status == 429)
        return ERR_BUSY;
    return ERR_REFUSED;
}

/* Only a Status is quoted, since a proxy's page may repeat the request with its token. */
static json_t *request(Api *api, const char *method, const char *link, const char *type, const json_t *body,
                       GError **error)
{
    g_autofree char *content_type = g_strconcat("Content-Type: application/", type, NULL);
    g_autofree char *text = body ? json_to_text(body) : NULL;
    g_clear_pointer(&api->refusal, json_decref);
    g_autoptr(HttpReply) reply = http_send(
        api->http, method, link, WORDS("Accept: application/json", content_type, api->login), text, error);
    if (!reply) {
        g_prefix_error(error, "%s: ", api->server);
        return NULL;
    }
    g_autoptr(json_t) value = json_load_lenient(reply->body->str, reply->body->len);
    const char *kind = json_text(value, "kind");
    if (reply->status / 100 == 2 && kind)
        return g_steal_pointer(&value);
    if (reply->status == 401)
        return fail_null(error, ERR_LOGIN, "%s refused the token or the client certificate", api->server);

    const char *message = "the reply is not from a Kubernetes API server";
    if (same(kind, "Status") && json_text(value, "message")) {
        api->refusal = json_incref(value);
        message = json_text(value, "message");
    }
    g_autofree char *printable = text_printable(message);
    return fail_null(error, code_of(api, reply->status), "%s %s%.*s: HTTP %ld: %s", method, api->server,
                     (int)strcspn(link, "?"), link, reply->status, printable);
}

json_t *api_get(Api *api, const char *path, GError **error)
{
    return request(api, "GET", path, "json", NULL, error);
}

bool api_patch(Api *api, const char *path, PatchType type, const json_t *patch, GError **error)
{
    bool applies = type == PATCH_APPLY;
    g_autofree char *link =
        g_strconcat(path, "?fieldManager=" API_FIELD_MANAGER, applies ? "&force=true" : "", NULL);
    g_autoptr(json_t) reply =
        request(api, "PATCH", link, applies ? "apply-patch+yaml" : "merge-patch+json", patch, error);
    return reply != NULL;
}

bool api_post(Api *api, const char *path, const json_t *body, GError **error)
{
    g_autoptr(json_t) reply = request(api, "POST", path, "json", body, error);
    return reply != NULL;
}

static void add_parameter(GString *link, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(link, "&%s=", name);
    g_string_append_uri_escaped(link, value, NULL, FALSE);
}

bool api_list(Api *api, const char *path, const char *fields, ApiVisit *visit, void *data, GError **error)
{
    g_autofree char *next = NULL;
    do {
        g_autoptr(GString) link = g_string_new(path);
        g_string_append_printf(link, "?limit=%d", PAGE_SIZE);
        add_parameter(link, "fieldSelector", fields);
        add_parameter(link, "continue", next);
        g_autoptr(json_t) page = api_get(api, link->str, error);
        if (!page)
            return false;
        if (!json_is_array(json_at(page, "items")))
            return fail(error, ERR_REFUSED, "GET %s%s: the reply is not a list", api->server, path);
        JSON_EACH (item, json_at(page, "items"))
            visit(item, data);
        set_text(&next, json_text(page, "metadata/continue"));
    } while (next && *next);
    return true;
}

const char *api_refusal(const Api *api)
{
    JSON_EACH (cause, json_at(api->refusal, "details/causes"))
        if (same(json_text(cause, "reason"), "DisruptionBudget") && json_text(cause, "message"))
            return json_text(cause, "message"); /* It names the budget. */
    return json_text(api->refusal, "message");
}
