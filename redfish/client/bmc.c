/* Every request to a BMC is made here. The rest of redfish/ calls it, mostly through tree.c, on a Bmc that a
 * step has from provision/engine/connection.c. A Bmc lasts until its host next waits. The BmcMemory lasts for
 * the run, so a new connection sends nothing before the request that it was opened for.
 *
 * A Bmc is in one of three states:
 *   Basic     Each request carries the password. It starts so, and is so again after bmc_logout.
 *   Session   After bmc_login, requests carry a token. A 401 earns one new login and one repeat.
 *   Refused   A login was refused. Nothing more is sent, as further tries could lock the account.
 *
 * A request passes through send_call (the new login), exchange (headers and redirects) and send_or_recall
 * (the cache). check_reply then turns a failure into a GError. Waiting for a busy BMC is left to the caller.
 *
 * The cache holds the last few replies, because a step repeats its reads once its intent is committed, and
 * the next step begins with the same System. Any write empties it, so a change is always read back from the
 * BMC. */
#include "redfish/client/bmc.h"

#include "base/clock.h"
#include "base/regex.h"
#include "redfish/client/message.h"
#include "redfish/vendor.h"

#define ROOT_URI "/redfish/v1/"
#define MAX_REDIRECTS 3
#define LOGOUT_TRIES 3
#define LOGOUT_PAUSE_SECONDS 5.0
#define CACHE_SIZE 6
#define CACHE_SECONDS 3.0
#define CACHE_MAX_BYTES (64 << 10) /* of one reply */

typedef struct {
    char *uri;
    HttpReply *reply;
    double at;
} CachedRead;

struct Bmc {
    const Host *host;
    const char *password;
    BmcMemory *memory;
    Http *http;
    char *session;
    char *credential; /* a header: Basic, or the session's token */
    bool refused;     /* a login was refused; another could lock the account */

    CachedRead cache[CACHE_SIZE];
    guint cache_next; /* the entry to overwrite next */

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
    bool keeps_reply;     /* a GET whose reply goes into the cache */
    bool changes_nothing; /* a POST that leaves the cache as it is */
} Call;

void bmc_memory_clear(BmcMemory *memory)
{
    json_decref(memory->root);
    json_decref(memory->baseboards);
    json_decref(memory->recording);
    g_free(memory->system);
    g_free(memory->tray);
    g_free(memory->job_queue);
    g_free(memory->job_controller);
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

/* A BIOS registry may have bounds that are too wide for jansson's integers. They are read as real numbers. */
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

static void forget_read(CachedRead *read)
{
    g_clear_pointer(&read->uri, g_free);
    g_clear_pointer(&read->reply, http_reply_free);
}

static void cache_clear(Bmc *bmc)
{
    for (guint i = 0; i < CACHE_SIZE; i++)
        forget_read(&bmc->cache[i]);
}

static void cache_add(Bmc *bmc, const char *uri, HttpReply *reply)
{
    if (reply->status != 200 || reply->body->len > CACHE_MAX_BYTES)
        return;
    CachedRead *read = &bmc->cache[bmc->cache_next++ % CACHE_SIZE];
    forget_read(read);
    *read = (CachedRead){.uri = g_strdup(uri), .reply = http_reply_share(reply), .at = clock_now()};
}

static HttpReply *cache_find(const Bmc *bmc, const char *uri)
{
    for (guint i = 0; i < CACHE_SIZE; i++)
        if (same(bmc->cache[i].uri, uri) && clock_now() - bmc->cache[i].at < CACHE_SECONDS)
            return http_reply_share(bmc->cache[i].reply);
    return NULL;
}

static HttpReply *send_or_recall(Bmc *bmc, const Call *call, const char *uri, const char *const *headers,
                                 const char *text, GError **error)
{
    if (!same(call->method, "GET") && !call->changes_nothing)
        cache_clear(bmc);
    HttpReply *reply = same(call->method, "GET") ? cache_find(bmc, uri) : NULL;
    if (reply)
        return reply;
    reply = http_send(bmc->http, call->method, uri, headers, text, error);
    if (reply && call->keeps_reply)
        cache_add(bmc, uri, reply);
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
    cache_clear(bmc);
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
    if (bmc->location)
        bmc->session = g_strdup(bmc->location);
    else if (uri_of(bmc->body))
        bmc->session = g_strdup(uri_of(bmc->body));
    else if (id)
        bmc->session = uri_below(sessions, id);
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
    bool none_free = vendor_matches(message_id(message_find(bmc->body)), PATTERN_NO_SESSION_FREE);
    bool has_no_sessions = status == 404 || status == 405 || status == 501;
    if (none_free || has_no_sessions)
        return true;
    return check_reply(bmc, &call, error);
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
    const Call call = {.method = "GET", .uri = uri, .keeps_reply = true};
    return send_call(bmc, &call, error) ? take_resource(bmc, &call, error) : NULL;
}

json_t *bmc_get_once(Bmc *bmc, const char *uri, GError **error)
{
    const Call call = {.method = "GET", .uri = uri};
    return send_call(bmc, &call, error) ? take_resource(bmc, &call, error) : NULL;
}

/* The cache is emptied, so that what the caller reads on hearing the news is no older than the news. */
bool bmc_poll(Bmc *bmc, const char *uri, GError **error)
{
    const Call call = {.method = "GET", .uri = uri};
    cache_clear(bmc);
    if (!send_call(bmc, &call, error))
        return false;
    if (!check_reply(bmc, &call, error)) {
        if (bmc->reply->status >= 500 && (*error)->code == ERR_REFUSED)
            (*error)->code = ERR_BUSY;
        return false;
    }
    if (bmc->reply->status == 200 && bmc->reply->body->len && !json_is_object(bmc->body))
        return fail(error, ERR_BUSY, "GET %.120s did not give a JSON object", uri);
    return true;
}

bool bmc_ask(Bmc *bmc, const char *uri, GError **error)
{
    g_autoptr(json_t) nothing = json_object();
    const Call call = {.method = "POST", .uri = uri, .body = nothing, .changes_nothing = true};
    return send_call(bmc, &call, error) && check_reply(bmc, &call, error);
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

/* Sets *etag to NULL for a resource that has none. That includes one that does not exist until it is written,
 * and an account that cannot be read until its password is changed. */
static bool fetch_etag(Bmc *bmc, const char *uri, char **etag, GError **error)
{
    const Call call = {.method = "GET", .uri = uri, .keeps_reply = true};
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

static const char *spell_etag(const char *etag, int way)
{
    switch (way) {
    case TAG_MADE_STRONG:
        return etag + strlen("W/");
    case TAG_LEFT_OUT:
        return NULL;
    case TAG_WILDCARD:
        return "*";
    default:
        return etag;
    }
}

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
        call.etag = spell_etag(etag, way);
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

long bmc_last_status(const Bmc *bmc)
{
    return bmc->reply ? bmc->reply->status : 0;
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
    return bmc_last_status(bmc) == 202;
}
