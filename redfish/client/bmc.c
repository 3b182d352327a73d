#include "redfish/client/bmc.h"

#include "base/clock.h"
#include "base/regex.h"
#include "redfish/client/cache.h"
#include "redfish/client/message.h"

#define ROOT_URI "/redfish/v1/"
#define MAX_REDIRECTS 3
#define LOGOUT_TRIES 3
#define LOGOUT_PAUSE_SECONDS 5.0

struct Bmc {
    const Host *host;
    const char *password;
    BmcMemory *memory;
    Http *http;
    char *session;
    char *credential; /* a header: Basic, or the session's token */
    bool refused;     /* a login was refused; another could lock the account */

    ReadCache recent;

    /* The last exchange. */
    HttpReply *reply;
    json_t *body;
    char *location;
};

typedef struct {
    const char *method, *uri;
    const json_t *body;
    const char *etag;
    bool anonymous;
} Call;

void bmc_memory_clear(BmcMemory *memory)
{
    json_decref(memory->root);
    json_decref(memory->baseboards);
    json_decref(memory->recording);
    g_free(memory->system);
    g_free(memory->tray);
    *memory = (BmcMemory){0};
}

const char *uri_of(const json_t *resource)
{
    return json_text(resource, "@odata.id");
}

const char *link_uri(const json_t *resource, const char *path)
{
    return uri_of(json_at(resource, path));
}

char *uri_key(const char *uri)
{
    return g_ascii_strdown(uri, (gssize)strlen(uri) - g_str_has_suffix(uri, "/"));
}

char *uri_below(const char *uri, const char *name)
{
    return uri ? g_strconcat(uri, g_str_has_suffix(uri, "/") ? "" : "/", name, NULL) : NULL;
}

static void use_basic(Bmc *bmc)
{
    if (!bmc->password)
        return;
    g_autofree char *pair = g_strconcat(bmc->host->bmc.username, ":", bmc->password, NULL);
    g_autofree char *encoded = g_base64_encode((guchar *)pair, strlen(pair));
    g_free(bmc->credential);
    bmc->credential = g_strconcat("Authorization: Basic ", encoded, NULL);
}

Bmc *bmc_new(const Host *host, const BmcOptions *options)
{
    g_autofree char *origin = g_strconcat("https://", host->bmc.address, NULL);
    HttpOptions http = {.origin = origin,
                        .tls = host->bmc.tls,
                        .tls_min = host->bmc.tls_min,
                        .ca_file = host->bmc.ca_file,
                        .pin = options->pin,
                        .no_reuse = &options->memory->no_reuse,
                        .timeout = options->timeout,
                        .connect_timeout = options->connect_timeout,
                        .cancel = options->cancel};
    Bmc *bmc = g_new(Bmc, 1);
    *bmc = (Bmc){
        .host = host, .password = options->password, .memory = options->memory, .http = http_new(&http)};
    use_basic(bmc);
    return bmc;
}

static void forget_reply(Bmc *bmc)
{
    g_clear_pointer(&bmc->reply, http_reply_free);
    g_clear_pointer(&bmc->location, g_free);
    json_decref(g_steal_pointer(&bmc->body));
}

/* Dell's registry has bounds that are too wide for jansson's integers. They are read as real numbers. */
static json_t *parse_body(const GString *text)
{
    json_error_t problem;
    json_t *body = json_loadb(text->str, text->len, 0, &problem);
    if (body || json_error_code(&problem) != json_error_numeric_overflow)
        return body;
    g_autoptr(GRegex) wide = regex_get("(\":\\s*-?[0-9]{19,})(?=\\s*[,}])", G_REGEX_RAW);
    g_autofree char *narrowed = g_regex_replace(wide, text->str, -1, 0, "\\1.0", 0, NULL);
    return json_loads(narrowed, 0, NULL);
}

/* A redirect is followed only within this BMC, and never turns a write into a read. */
static const char *redirect_of(const HttpReply *reply, const Call *call)
{
    bool moved = reply->status == 307 || reply->status == 308 ||
                 ((reply->status == 301 || reply->status == 302) && same(call->method, "GET"));
    return moved ? http_header(reply, "location") : NULL;
}

static HttpReply *send_or_recall(Bmc *bmc, const Call *call, const char *uri, const char *const *headers,
                                 const char *text, GError **error)
{
    bool reads = same(call->method, "GET");
    if (!reads)
        read_cache_clear(&bmc->recent);
    HttpReply *reply = read_cache_find(&bmc->recent, uri);
    if (!reply && (reply = http_send(bmc->http, call->method, uri, headers, text, error)) && reads &&
        !call->anonymous)
        read_cache_add(&bmc->recent, uri, reply);
    return reply;
}

/* True when there is a reply, of whatever status. */
static bool exchange(Bmc *bmc, const Call *call, GError **error)
{
    g_autofree char *text = call->body ? json_to_text(call->body) : NULL, *uri = g_strdup(call->uri),
                    *match = call->etag ? g_strconcat("If-Match: ", call->etag, NULL) : NULL;
    const char *headers[6] = {"Accept: application/json", "OData-Version: 4.0"}, **next = headers + 2;
    if (call->body)
        *next++ = "Content-Type: application/json";
    if (!call->anonymous)
        *next++ = bmc->credential;
    *next = match;
    if (bmc->refused)
        return fail(error, ERR_LOGIN, "the login of '%s' was refused", bmc->host->bmc.username);
    for (int hops = 0;; hops++) {
        forget_reply(bmc);
        if (!(bmc->reply = send_or_recall(bmc, call, uri, headers, text, error)))
            return false;
        if (!redirect_of(bmc->reply, call) || hops == MAX_REDIRECTS)
            break;
        set_text(&uri, redirect_of(bmc->reply, call));
    }
    bmc->body = parse_body(bmc->reply->body);
    /* Only the path is kept, so that what follows it goes nowhere but to this BMC. */
    if (http_header(bmc->reply, "location"))
        g_uri_split(http_header(bmc->reply, "location"), G_URI_FLAGS_ENCODED, NULL, NULL, NULL, NULL,
                    &bmc->location, NULL, NULL, NULL);
    return true;
}

static bool was_unauthorized(const Bmc *bmc)
{
    return bmc->reply->status == 401 && reply_error_code(bmc->reply, bmc->body) == ERR_LOGIN;
}

static bool check_reply(Bmc *bmc, const Call *call, GError **error)
{
    if (!reply_failed(bmc->reply, bmc->body, !same(call->method, "GET")))
        return true;
    ErrorCode code = reply_error_code(bmc->reply, bmc->body);
    g_autofree char *words =
        reply_words(bmc->reply, bmc->body, WORDS(bmc->password, json_text(call->body, "Password")));
    bmc->refused = code == ERR_LOGIN;
    if (bmc->refused)
        return fail(error, code, "the login of '%s' was refused: %s", bmc->host->bmc.username, words);
    return fail(error, code, "%s %.120s %s %ld: %s", call->method, call->uri,
                code == ERR_LICENCE ? "needs a licence, and gave" : "gave", bmc->reply->status, words);
}

/* A session that is left behind holds one of a few slots for up to half an hour, so a quick failure is tried
 * again. A 401 means that it has already ended. */
void bmc_logout(Bmc *bmc)
{
    for (int tries = 0; bmc->session && tries < LOGOUT_TRIES; tries++) {
        clock_sleep(CLAMP(bmc_last_retry_after(bmc), 0.5 * tries, LOGOUT_PAUSE_SECONDS));
        double began = clock_now();
        bool answered = exchange(bmc, &(Call){.method = "DELETE", .uri = bmc->session}, NULL);
        if ((answered && reply_error_code(bmc->reply, bmc->body) != ERR_BUSY) || clock_now() - began > 2)
            break;
    }
    g_clear_pointer(&bmc->session, g_free);
    use_basic(bmc);
}

void bmc_free(Bmc *bmc)
{
    if (!bmc)
        return;
    bmc_logout(bmc);
    forget_reply(bmc);
    read_cache_clear(&bmc->recent);
    http_free(bmc->http);
    g_free(bmc->credential);
    g_free(bmc);
}

static json_t *take_resource(Bmc *bmc, const Call *call, GError **error)
{
    if (bmc->memory->recording && bmc->body && bmc->reply->status != 401)
        json_object_set_new(bmc->memory->recording, call->uri, json_deep_copy(bmc->body));
    if (!check_reply(bmc, call, error))
        return NULL;
    bmc->memory->accepted |= !call->anonymous;
    return json_is_object(bmc->body)
               ? g_steal_pointer(&bmc->body)
               : fail_null(error, ERR_REFUSED, "GET %.120s did not give a JSON object", call->uri);
}

const json_t *bmc_open_root(Bmc *bmc, GError **error)
{
    const Call call = {.method = "GET", .uri = ROOT_URI, .anonymous = true};
    if (bmc->memory->root || !exchange(bmc, &call, error))
        return bmc->memory->root;
    return was_unauthorized(bmc) ? fail_null(error, ERR_LOGIN, "the service root wants a login")
                                 : (bmc->memory->root = take_resource(bmc, &call, error));
}

const json_t *bmc_root(Bmc *bmc, GError **error)
{
    if (bmc_open_root(bmc, error) || (*error)->code != ERR_LOGIN)
        return bmc->memory->root;
    g_clear_error(error);
    return bmc->memory->root = bmc_get(bmc, ROOT_URI, error);
}

static void keep_session(Bmc *bmc, const char *sessions)
{
    const char *token = http_header(bmc->reply, "x-auth-token"), *id = json_text(bmc->body, "Id");
    bmc->session = bmc->location       ? g_strdup(bmc->location)
                   : uri_of(bmc->body) ? g_strdup(uri_of(bmc->body))
                   : id                ? uri_below(sessions, id)
                                       : NULL;
    if (token) {
        g_free(bmc->credential);
        bmc->credential = g_strconcat("X-Auth-Token: ", token, NULL);
    }
}

bool bmc_login(Bmc *bmc, GError **error)
{
    const json_t *root = bmc_root(bmc, error);
    const char *sessions = link_uri(root, "Links/Sessions");
    if (!sessions || bmc->session)
        return root != NULL;
    g_autoptr(json_t) body =
        json_pack("{ss ss}", "UserName", bmc->host->bmc.username, "Password", bmc->password);
    const Call call = {.method = "POST", .uri = sessions, .body = body, .anonymous = true};
    if (!exchange(bmc, &call, error))
        return false;
    long status = bmc->reply->status;
    if (status / 100 == 2) {
        keep_session(bmc, sessions);
        return true;
    }
    bool no_slot =
        g_strv_contains(WORDS("RAC0218", "SessionLimitExceeded"), message_id(message_find(bmc->body)));
    return no_slot || status == 404 || status == 405 || status == 501 || check_reply(bmc, &call, error);
}

/* A token can die early, as when the BMC's web server restarts. That earns one new login. */
static bool send_call(Bmc *bmc, const Call *call, GError **error)
{
    if (!exchange(bmc, call, error))
        return false;
    if (!was_unauthorized(bmc) || !bmc->session)
        return true;
    bmc_logout(bmc); /* in case the token is alive after all */
    return bmc_login(bmc, error) && exchange(bmc, call, error);
}

json_t *bmc_get(Bmc *bmc, const char *uri, GError **error)
{
    const Call call = {.method = "GET", .uri = uri};
    return send_call(bmc, &call, error) ? take_resource(bmc, &call, error) : NULL;
}

bool bmc_post(Bmc *bmc, const char *uri, const json_t *body, GError **error)
{
    g_autoptr(json_t) nothing = json_object();
    const Call call = {.method = "POST", .uri = uri, .body = body ? body : nothing};
    return send_call(bmc, &call, error) && check_reply(bmc, &call, error);
}

bool bmc_delete(Bmc *bmc, const char *uri, GError **error)
{
    const Call call = {.method = "DELETE", .uri = uri};
    return send_call(bmc, &call, error) && check_reply(bmc, &call, error);
}

/* A resource that is yet to be made has none, nor does an account that cannot be read before its password is
 * changed. */
static bool fetch_etag(Bmc *bmc, const char *uri, char **etag, GError **error)
{
    const Call call = {.method = "GET", .uri = uri};
    if (!send_call(bmc, &call, error))
        return false;
    ErrorCode code = reply_error_code(bmc->reply, bmc->body);
    if (code != ERR_MISSING && code != ERR_PASSWORD && !check_reply(bmc, &call, error))
        return false;
    const char *header = http_header(bmc->reply, "etag");
    const char *tag = header && *header ? header : json_text(bmc->body, "@odata.etag");
    set_text(etag, tag && *tag && !same(tag, "\"\"") ? tag : NULL);
    return true;
}

/* Several BMCs refuse their own ETag. These are tried in turn until one is taken. */
enum { TAG_AS_READ, TAG_READ_AGAIN, TAG_MADE_STRONG, TAG_LEFT_OUT, TAG_WILDCARD, TAG_WAYS };

bool bmc_patch(Bmc *bmc, const char *uri, const json_t *body, GError **error)
{
    g_autofree char *etag = NULL;
    Call call = {.method = "PATCH", .uri = uri, .body = body};
    for (int way = TAG_AS_READ; way < TAG_WAYS; way++) {
        bool weak = etag && g_str_has_prefix(etag, "W/");
        if ((way == TAG_MADE_STRONG && !weak) || (!etag && (way == TAG_READ_AGAIN || way == TAG_LEFT_OUT)))
            continue;
        if (way <= TAG_READ_AGAIN && !fetch_etag(bmc, uri, &etag, error))
            return false;
        call.etag = way == TAG_MADE_STRONG ? etag + strlen("W/")
                    : way == TAG_LEFT_OUT  ? NULL
                    : way == TAG_WILDCARD  ? "*"
                                           : etag;
        if (!send_call(bmc, &call, error))
            return false;
        if (bmc->reply->status != 412 && bmc->reply->status != 428)
            break;
    }
    return check_reply(bmc, &call, error);
}

bool bmc_said_no(const GError *error)
{
    return error->code == ERR_REFUSED || error->code == ERR_MISSING || error->code == ERR_LICENCE;
}

const Host *bmc_host(const Bmc *bmc)
{
    return bmc->host;
}

BmcMemory *bmc_memory(const Bmc *bmc)
{
    return bmc->memory;
}

const char *bmc_certificate(const Bmc *bmc)
{
    return http_fingerprint(bmc->http);
}

const json_t *bmc_last_body(const Bmc *bmc)
{
    return bmc->body;
}

const char *bmc_last_location(const Bmc *bmc)
{
    return bmc->location;
}

double bmc_last_retry_after(const Bmc *bmc)
{
    return bmc->reply ? bmc->reply->retry_after : 0;
}

bool bmc_last_was_deferred(const Bmc *bmc)
{
    return bmc->reply && bmc->reply->status == 202;
}
