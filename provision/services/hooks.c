#include "provision/services/hooks.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "inventory/site/hooks.h"
#include "pool/ledger/outbox.h"

#define LOOK_SECONDS 0.25
#define RETRY_SECONDS 30

enum { FINISH = 1, DROP };

typedef struct {
    const Hook *hook;
    OutboxReader *outbox;
    Http *http;
    const char *path;
    bool no_reuse;   /* always, since a POST is not repeated when a kept connection has gone stale */
    GError *trouble; /* why nothing can be sent */
    GAsyncQueue *orders;
    GThread *thread;
    bool has_hung;    /* The last message took its whole timeout. */
    gint is_in_haste; /* The command is waiting to end. */
} Route;

struct Hooks {
    Ledger *ledger;
    GPtrArray *routes;
};

/* Any part of a webhook's URL may be its secret, and curl's own words name the host. */
static const char *trouble_of(const GError *error)
{
    switch (error->code) {
    case ERR_DNS:
        return "the host name in its url does not resolve";
    case ERR_TLS:
        return "the TLS handshake failed; see whether the system, or its 'ca', trusts the certificate";
    case ERR_CONNECT:
        return "its server cannot be reached, or did not answer in time";
    default:
        return "its url is malformed, or its reply is too long";
    }
}

/* The reply's body is never shown, since it may repeat the request. */
static bool post(Route *route, const char *message, GError **error)
{
    const Secret *token = route->hook->token;
    g_autofree char *login = token ? g_strconcat("Authorization: Bearer ", secret_value(token), NULL) : NULL;
    g_autoptr(GError) unsent = NULL;
    g_autoptr(HttpReply) reply = http_send(route->http, "POST", route->path,
                                           WORDS("Content-Type: application/json", login), message, &unsent);
    if (!reply)
        return fail(error, unsent->code, "%s", trouble_of(unsent));
    return reply->status / 100 == 2 ||
           fail(error, ERR_REFUSED, "it answered with the status %ld", reply->status);
}

static bool deliver(const char *message, void *data, GError **error)
{
    Route *route = data;
    const Hook *hook = route->hook;
    g_autofree char *line = g_strconcat(message, "\n", NULL);
    if (route->trouble)
        return fail(error, ERR_INPUT, "%s", route->trouble->message);
    if (route->has_hung && g_atomic_int_get(&route->is_in_haste))
        return fail(error, ERR_CANCELLED, "not tried");
    double began = clock_now();
    bool delivered = hook->command ? process_feed(WORDS("sh", "-c", hook->command), hook->directory, line,
                                                  hook->timeout, error)
                                   : post(route, message, error);
    route->has_hung = !delivered && clock_now() - began >= 0.95 * hook->timeout;
    return delivered;
}

static void *serve(void *data)
{
    Route *route = data;
    int order = 0;
    while (!order) {
        double pause = outbox_reader_deliver(route->outbox, deliver, route) ? LOOK_SECONDS : RETRY_SECONDS;
        order = GPOINTER_TO_INT(g_async_queue_timeout_pop(route->orders, (guint64)(pause * G_USEC_PER_SEC)));
    }
    if (order == FINISH)
        outbox_reader_deliver(route->outbox, deliver, route);
    return NULL;
}

static bool connect_route(Route *route, Documents *files, GError **error)
{
    const Hook *hook = route->hook;
    if (!secret_resolve(hook->url, files, error) ||
        (hook->token && !secret_resolve(hook->token, files, error)))
        return false;
    const char *url = secret_value(hook->url);
    if (!text_matches(url, HOOK_URL_FORM))
        return fail(error, ERR_INPUT, "its url is not an http or https URL with no password in it");
    const char *path = strchrnul(strstr(url, "//") + 2, '/');
    g_autofree char *origin = g_strndup(url, path - url);
    route->path = *path ? path : "/";
    route->http = http_new(&(HttpOptions){.origin = origin,
                                          .tls = TLS_CA,
                                          .ca_file = hook->ca_file,
                                          .timeout = hook->timeout,
                                          .no_reuse = &route->no_reuse});
    return true;
}

static void stop_route(Route *route, int order)
{
    if (route->thread)
        g_async_queue_push(route->orders, GINT_TO_POINTER(order)); // NOLINT(performance-no-int-to-ptr)
}

static void route_free(void *data)
{
    Route *route = data;
    stop_route(route, DROP);
    g_clear_pointer(&route->thread, g_thread_join);
    g_async_queue_unref(route->orders);
    http_free(route->http);
    outbox_reader_close(route->outbox);
    g_clear_error(&route->trouble);
    g_free(route);
}

/* A hook whose secret cannot be had keeps its messages, and stops nothing else. */
Hooks *hooks_start(const Site *site, Ledger *ledger)
{
    Hooks hooks = {ledger, g_ptr_array_new_with_free_func(route_free)};
    g_autoptr(Documents) files = documents_new();
    FOR_EACH (const Hook, hook, site->hooks) {
        Route *route = g_new(Route, 1);
        *route = (Route){.hook = hook, .no_reuse = true, .orders = g_async_queue_new()};
        route->outbox = outbox_reader_open(ledger, hook->name, &route->trouble);
        if (route->outbox && hook->url)
            connect_route(route, files, &route->trouble);
        if (route->outbox)
            route->thread = g_thread_new("hook", serve, route);
        g_ptr_array_add(hooks.routes, route);
    }
    return g_memdup2(&hooks, sizeof hooks);
}

void hooks_free(Hooks *hooks)
{
    if (hooks)
        g_ptr_array_unref(hooks->routes);
    g_free(hooks);
}

static char *alarm_for(const Hook *hook, const char *error)
{
    GString *alarm = g_string_new(NULL);
    g_string_printf(
        alarm,
        "The hook %s failed: %s. Its messages are kept for the next run, or for `rackwake hooks send`.",
        hook->name, error);
    if (hook->command)
        g_string_append_printf(alarm, " To see what it prints, run its command on `rackwake hooks show %s`.",
                               hook->name);
    return g_string_free(alarm, FALSE);
}

void hooks_finish(Hooks *hooks, bool is_in_haste, GPtrArray *alarms)
{
    FOR_EACH (Route, route, hooks->routes) {
        g_atomic_int_set(&route->is_in_haste, is_in_haste);
        stop_route(route, FINISH);
    }
    FOR_EACH (Route, route, hooks->routes)
        g_clear_pointer(&route->thread, g_thread_join);
    g_autoptr(json_t) summary = outbox_summary(hooks->ledger);
    JSON_EACH (left, summary)
        FOR_EACH (const Route, route, hooks->routes) {
            const char *error = route->trouble ? route->trouble->message : json_text(left, "error");
            if (error && same(json_text(left, "name"), route->hook->name))
                g_ptr_array_add(alarms, alarm_for(route->hook, error));
        }
}
