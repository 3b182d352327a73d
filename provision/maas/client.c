#include "provision/maas/client.h"

#include "base/clock.h"
#include "base/text.h"

#include <curl/curl.h>
#include <math.h>

#define ALLOWED_SKEW_SECONDS 300

struct MaasClient {
    char *base; /* the URL's path, up to and with "api/2.0/" */
    char **key; /* consumer, token and secret, escaped */
    GAsyncQueue *idle;
    Http *probe;
    GMutex mutex; /* guards the rest */
    double down_since, down_total;
    char *down_reason;
};

static char **split_key(const Site *site, GError **error)
{
    g_autoptr(Documents) files = documents_new();
    if (!site->maas.url || !site->maas.api_key)
        return fail_null(error, ERR_INPUT,
                         "the site file must give install.maas.url and install.maas.api_key");
    if (!secret_resolve(site->maas.api_key, files, error))
        return NULL;
    g_auto(GStrv) parts = g_strsplit(secret_value(site->maas.api_key), ":", -1);
    if (g_strv_length(parts) != 3)
        return fail_null(error, ERR_INPUT, "install.maas.api_key is not of the form consumer:token:secret");
    for (char **part = parts; *part; part++) {
        g_autofree char *raw = *part;
        *part = g_uri_escape_string(g_strstrip(raw), NULL, FALSE);
    }
    return g_steal_pointer(&parts);
}

/* People paste the address of the web UI or of the API as often as the one that is asked for. */
static char *api_path(const char *path)
{
    const char *maas = strstr(path, "/MAAS");
    int length = maas ? (int)(maas - path) : (int)strlen(path) - g_str_has_suffix(path, "/");
    return g_strdup_printf("%.*s/MAAS/api/2.0/", length, path);
}

MaasClient *maas_client_new(const Site *site, const gint *cancel, GError **error)
{
    char **key = split_key(site, error);
    if (!key)
        return NULL;
    const char *url = site->maas.url, *host = strstr(url, "://") + 3, *path = host + strcspn(host, "/");
    g_autofree char *origin = g_strndup(url, path - url);
    HttpOptions options = {.origin = origin,
                           .tls = TLS_CA,
                           .ca_file = site->maas.ca_file,
                           .timeout = site->timeouts.request,
                           .cancel = cancel};
    MaasClient *client = g_new(MaasClient, 1);
    *client = (MaasClient){.base = api_path(path),
                           .key = key,
                           .idle = g_async_queue_new_full((GDestroyNotify)http_free),
                           .probe = http_new(&options)};
    g_mutex_init(&client->mutex);
    for (int i = 1; i < site->maas.requests; i++)
        g_async_queue_push(client->idle, http_new(&options));
    return client;
}

void maas_client_free(MaasClient *client)
{
    if (!client)
        return;
    g_free(client->base);
    g_strfreev(client->key);
    g_async_queue_unref(client->idle);
    http_free(client->probe);
    g_mutex_clear(&client->mutex);
    g_free(client->down_reason);
    g_free(client);
}

static void set_down(MaasClient *client, const char *reason)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->mutex);
    double now = clock_now();
    client->down_total += !reason && client->down_since ? now - client->down_since : 0;
    client->down_since = !reason ? 0 : client->down_since ? client->down_since : now;
    set_text(&client->down_reason, reason);
}

double maas_outage_seconds(MaasClient *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->mutex);
    return client->down_since ? MAX(clock_now() - client->down_since, 1e-6) : 0;
}

double maas_clock(MaasClient *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->mutex);
    return (client->down_since ? client->down_since : clock_now()) - client->down_total;
}

static char *encode(const char *const *fields)
{
    GString *form = g_string_new(NULL);
    for (; fields && *fields; fields += 2) {
        g_string_append_printf(form, "%s%s=", form->len ? "&" : "", fields[0]);
        g_string_append_uri_escaped(form, fields[1], NULL, FALSE);
    }
    return g_string_free(form, FALSE);
}

/* The body is never shown: for a wrong secret, MAAS replies with the right one. */
static void explain_refused_login(const HttpReply *reply, GError **error)
{
    const char *date = http_header(reply, "date"), *expired = strstr(reply->body->str, "Expired timestamp");
    const char *now = expired ? strstr(expired, " now ") : NULL;
    double theirs = now    ? g_ascii_strtod(now + strlen(" now "), NULL)
                    : date ? (double)curl_getdate(date, NULL)
                           : -1;
    double behind = theirs > 0 ? theirs - clock_wall() : 0;
    if (expired || fabs(behind) > ALLOWED_SKEW_SECONDS)
        g_set_error(
            error, RW_ERROR, ERR_LOGIN,
            "MAAS refused the login, and this machine's clock is %.0f s %s MAAS's; it allows %d s of skew",
            fabs(behind), behind > 0 ? "behind" : "ahead of", ALLOWED_SKEW_SECONDS);
    else
        g_set_error(error, RW_ERROR, ERR_LOGIN, "MAAS refused the API key");
}

static json_t *read_reply(const HttpReply *reply, const char *method, const char *path, GError **error)
{
    const char *type = http_header(reply, "content-type");
    long status = reply->status;
    if (status / 100 == 2) {
        json_t *body =
            type && strstr(type, "json") ? json_loads(reply->body->str, JSON_DECODE_ANY, NULL) : NULL;
        return body ? body : json_from_text(reply->body->str);
    }
    if (status == 401) {
        explain_refused_login(reply, error);
        return NULL;
    }
    /* A 409 with Retry-After is a database conflict; without, the machine's state forbids the call. */
    bool passing = status >= 500 || status == 429 || (status == 409 && http_header(reply, "retry-after"));
    g_autofree char *said = text_tail(g_str_has_prefix(reply->body->str, "<") ? "" : reply->body->str, 2);
    return fail_null(error,
                     passing         ? ERR_BUSY
                     : status == 404 ? ERR_MISSING
                                     : ERR_REFUSED,
                     "MAAS answered %s %s with %ld%s%s", method, path, status, *said ? ": " : "", said);
}

static json_t *exchange(const MaasClient *client, Http *http, const char *method, const char *path,
                        const char *const *fields, GError **error)
{
    bool in_query = same(method, "GET") || same(method, "DELETE");
    g_autofree char *form = encode(fields), *nonce = g_uuid_string_random();
    g_autofree char *target =
        g_strconcat(client->base, path, in_query && *form ? (strchr(path, '?') ? "&" : "?") : "",
                    in_query ? form : "", NULL);
    g_autofree char *authorization =
        g_strdup_printf("Authorization: OAuth oauth_version=\"1.0\", oauth_signature_method=\"PLAINTEXT\", "
                        "oauth_consumer_key=\"%s\", oauth_token=\"%s\", "
                        "oauth_signature=\"%%26%s\", oauth_nonce=\"%s\", oauth_timestamp=\"%.0f\"",
                        client->key[0], client->key[1], client->key[2], nonce, clock_wall());
    g_autoptr(HttpReply) reply =
        http_send(http, method, target, WORDS(authorization, "Accept: application/json"),
                  in_query ? NULL : form, error);
    if (!reply)
        g_prefix_error(error, "cannot reach MAAS: ");
    return reply ? read_reply(reply, method, path, error) : NULL;
}

json_t *maas_probe(MaasClient *client, const char *path, const char *const *fields, GError **error)
{
    json_t *reply = exchange(client, client->probe, "GET", path, fields, error);
    set_down(client, reply ? NULL : (*error)->message);
    return reply;
}

static bool is_up(MaasClient *client, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->mutex);
    return !client->down_since || fail(error, ERR_BUSY, "%s", client->down_reason);
}

json_t *maas_call(MaasClient *client, const char *method, const char *path, const char *const *fields,
                  GError **error)
{
    Http *http = g_async_queue_pop(client->idle);
    g_autoptr(GError) trouble = NULL;
    json_t *reply = is_up(client, &trouble) ? exchange(client, http, method, path, fields, &trouble) : NULL;
    /* These say nothing of one machine. */
    if (trouble && (trouble->code == ERR_DNS || trouble->code == ERR_CONNECT || trouble->code == ERR_TLS ||
                    trouble->code == ERR_LOGIN)) {
        set_down(client, trouble->message);
        trouble->code = ERR_BUSY;
    }
    g_async_queue_push(client->idle, http);
    if (trouble)
        g_propagate_error(error, g_steal_pointer(&trouble));
    return reply;
}
