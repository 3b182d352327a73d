#include "redfish/bmc.h"

#include "base/text.h"

#define ROOT_URI "/redfish/v1/"

struct Bmc {
    const Host *host;
    Http *http;
    json_t *root;
    char *system, *session;
    char *credential; /* a header: Basic, or the session's token */
    bool refused;     /* a login was refused; another could lock the account */
};

/* Ways of saying "come back later" other than 503, by the last part of the MessageId. */
static const char *const busy_messages[] = {"SWC0700",
                                            "SYS518",
                                            "InvalidOperationForSystemState",
                                            "UnableToModifyDuringSystemPOST",
                                            "SessionLimitExceeded",
                                            "ServiceTemporarilyUnavailable",
                                            NULL};

static char *basic_credential(const Host *host)
{
    g_autofree char *pair = g_strconcat(host->bmc.username, ":", secret_value(host->bmc.password), NULL);
    g_autofree char *encoded = g_base64_encode((guchar *)pair, strlen(pair));
    return g_strconcat("Authorization: Basic ", encoded, NULL);
}

Bmc *bmc_new(const Host *host, const BmcOptions *options)
{
    g_autofree char *origin = g_strconcat("https://", host->bmc.address, NULL);
    HttpOptions http = {.origin = origin,
                        .tls = host->bmc.tls,
                        .ca_file = host->bmc.ca_file,
                        .pin = options->pin,
                        .timeout = options->timeout,
                        .cancel = options->cancel};
    Bmc bmc = {.host = host,
               .http = http_new(&http),
               .system = g_strdup(options->system),
               .credential = basic_credential(host)};
    return g_memdup2(&bmc, sizeof bmc);
}

const char *link_uri(const json_t *resource, const char *path)
{
    return json_text(json_at(resource, path), "@odata.id");
}

static HttpReply *send_once(Bmc *bmc, const char *method, const char *uri, const json_t *body,
                            const char *credential, const char *etag, GError **error)
{
    g_autofree char *text = body ? json_to_text(body) : NULL,
                    *match = etag ? g_strconcat("If-Match: ", etag, NULL) : NULL;
    const char *headers[6] = {"Accept: application/json", "OData-Version: 4.0"}, **next = headers + 2;
    if (body)
        *next++ = "Content-Type: application/json";
    if (credential)
        *next++ = credential;
    *next = match;
    if (bmc->refused)
        return fail_null(error, ERR_LOGIN, "the login of '%s' was refused", bmc->host->bmc.username);
    return http_send(bmc->http, method, uri, headers, text, error);
}

void bmc_free(Bmc *bmc)
{
    if (!bmc)
        return;
    if (bmc->session)
        http_reply_free(send_once(bmc, "DELETE", bmc->session, NULL, bmc->credential, NULL, NULL));
    http_free(bmc->http);
    json_decref(bmc->root);
    g_free(bmc->system);
    g_free(bmc->session);
    g_free(bmc->credential);
    g_free(bmc);
}

/* True for a reply that reports success. Otherwise the error holds the BMC's own words. */
static bool check_reply(Bmc *bmc, const HttpReply *reply, const char *method, const char *uri, GError **error)
{
    if (reply->status / 100 == 2)
        return true;
    if (reply->status == 401)
        return fail(error, ERR_LOGIN, "the login of '%s' was refused", bmc->host->bmc.username);
    g_autoptr(json_t) body = json_loads(reply->body->str, 0, NULL);
    const json_t *info = json_at(body, "error/@Message.ExtendedInfo");
    if (json_is_array(info))
        info = json_array_get(info, 0);
    const char *id = json_text(info, "MessageId"), *words = json_text(info, "Message");
    words = words ? words : id ? id : json_text(body, "error/message");
    g_autoptr(GString) said = g_string_new(words ? words : "no message");
    g_string_replace(said, secret_value(bmc->host->bmc.password), "[password]", 0);
    g_autofree char *brief = text_tail(said->str, 3);
    const char *last_part = id && strrchr(id, '.') ? strrchr(id, '.') + 1 : id;
    bool busy = reply->status == 429 || (reply->status >= 502 && reply->status <= 504) ||
                (last_part && g_strv_contains(busy_messages, last_part));
    return fail(error, busy ? ERR_BUSY : ERR_REFUSED, "%s %.120s gave %ld: %s", method, uri, reply->status,
                brief);
}

static json_t *parse_reply(const HttpReply *reply, const char *uri, GError **error)
{
    g_autoptr(json_t) body = json_loadb(reply->body->str, reply->body->len, 0, NULL);
    return json_is_object(body) ? g_steal_pointer(&body)
                                : fail_null(error, ERR_REFUSED, "GET %.120s did not give a JSON object", uri);
}

const json_t *bmc_root(Bmc *bmc, GError **error)
{
    if (bmc->root)
        return bmc->root;
    g_autoptr(HttpReply) reply = send_once(bmc, "GET", ROOT_URI, NULL, NULL, NULL, error);
    if (reply && reply->status == 401)
        bmc->root = bmc_get(bmc, ROOT_URI, error);
    else if (reply && check_reply(bmc, reply, "GET", ROOT_URI, error))
        bmc->root = parse_reply(reply, ROOT_URI, error);
    return bmc->root;
}

/* Only the path of a Location is used, so the token goes nowhere but to this BMC. */
static char *session_path(const HttpReply *reply)
{
    g_autoptr(json_t) body = json_loads(reply->body->str, 0, NULL);
    const char *location =
        http_header(reply, "location") ? http_header(reply, "location") : json_text(body, "@odata.id");
    char *path = NULL;
    if (location)
        g_uri_split(location, G_URI_FLAGS_ENCODED, NULL, NULL, NULL, NULL, &path, NULL, NULL, NULL);
    return path;
}

bool bmc_login(Bmc *bmc, GError **error)
{
    const json_t *root = bmc_root(bmc, error);
    const char *sessions = link_uri(root, "Links/Sessions");
    if (!sessions || bmc->session)
        return root != NULL;
    g_autoptr(json_t) body = json_pack("{ss ss}", "UserName", bmc->host->bmc.username, "Password",
                                       secret_value(bmc->host->bmc.password));
    g_autoptr(HttpReply) reply = send_once(bmc, "POST", sessions, body, NULL, NULL, error);
    if (!reply)
        return false;
    if (reply->status == 404 || reply->status == 405 || reply->status == 501)
        return true;
    bmc->refused = reply->status == 401;
    if (!check_reply(bmc, reply, "POST", sessions, error))
        return false;
    bmc->session = session_path(reply);
    if (http_header(reply, "x-auth-token")) {
        g_free(bmc->credential);
        bmc->credential = g_strconcat("X-Auth-Token: ", http_header(reply, "x-auth-token"), NULL);
    }
    return true;
}

/* A token can die early, as when the BMC's web server restarts. That earns one new login. */
static HttpReply *send_request(Bmc *bmc, const char *method, const char *uri, const json_t *body,
                               const char *etag, GError **error)
{
    HttpReply *reply = send_once(bmc, method, uri, body, bmc->credential, etag, error);
    if (reply && reply->status == 401 && bmc->session) {
        http_reply_free(reply);
        g_clear_pointer(&bmc->session, g_free);
        g_free(bmc->credential);
        bmc->credential = basic_credential(bmc->host);
        reply =
            bmc_login(bmc, error) ? send_once(bmc, method, uri, body, bmc->credential, etag, error) : NULL;
    }
    bmc->refused |= reply && reply->status == 401;
    return reply;
}

json_t *bmc_get(Bmc *bmc, const char *uri, GError **error)
{
    g_autoptr(HttpReply) reply = send_request(bmc, "GET", uri, NULL, NULL, error);
    return reply && check_reply(bmc, reply, "GET", uri, error) ? parse_reply(reply, uri, error) : NULL;
}

bool bmc_post(Bmc *bmc, const char *uri, const json_t *body, GError **error)
{
    g_autoptr(HttpReply) reply = send_request(bmc, "POST", uri, body, NULL, error);
    return reply && check_reply(bmc, reply, "POST", uri, error);
}

bool bmc_patch(Bmc *bmc, const char *uri, const json_t *body, GError **error)
{
    g_autoptr(HttpReply) before = send_request(bmc, "GET", uri, NULL, NULL, error);
    if (!before)
        return false;
    g_autoptr(json_t) resource = json_loads(before->body->str, 0, NULL);
    const char *etag =
        http_header(before, "etag") ? http_header(before, "etag") : json_text(resource, "@odata.etag");
    g_autoptr(HttpReply) reply = send_request(bmc, "PATCH", uri, body, etag && *etag ? etag : NULL, error);
    if (reply && reply->status == 412) { /* some BMCs refuse their own tag */
        http_reply_free(reply);
        reply = send_request(bmc, "PATCH", uri, body, NULL, error);
    }
    return reply && check_reply(bmc, reply, "PATCH", uri, error);
}

const char *bmc_certificate(const Bmc *bmc)
{
    return http_fingerprint(bmc->http);
}

const char *bmc_system_uri(const Bmc *bmc)
{
    return bmc->system;
}

void bmc_set_system_uri(Bmc *bmc, const char *uri)
{
    set_text(&bmc->system, uri);
}
