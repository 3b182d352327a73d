#include "base/httpd.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BODY (4 << 20)
#define MAX_CONNECTIONS 16384U
#define IDLE_SECONDS 300U
#define OLD_TLS "NORMAL:-VERS-ALL:+VERS-TLS1.1:+VERS-TLS1.0"

struct Httpd {
    struct MHD_Daemon *daemon;
    HttpHandler handler;
    void *data;
};

static enum MHD_Result serve(void *data, struct MHD_Connection *connection, const char *path,
                             const char *method, G_GNUC_UNUSED const char *version, const char *upload,
                             size_t *upload_size, void **state)
{
    Httpd *httpd = data;
    GString *body = *state;
    if (!body) {
        *state = g_string_new(NULL);
        return MHD_YES;
    }
    if (*upload_size) {
        g_string_append_len(body, upload, (gssize)*upload_size);
        *upload_size = 0;
        return body->len <= MAX_BODY ? MHD_YES : MHD_NO;
    }
    bool *used = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    Request request = {
        .method = method, .path = path, .body = body, .reuses_connection = *used, .connection = connection};
    *used = true;
    httpd->handler(&request, httpd->data);
    if (!request.response)
        return MHD_NO;
    enum MHD_Result queued = MHD_queue_response(connection, request.status, request.response);
    MHD_destroy_response(request.response);
    return queued;
}

static void finish(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection, void **state,
                   G_GNUC_UNUSED enum MHD_RequestTerminationCode reason)
{
    if (*state)
        g_string_free(*state, TRUE);
}

/* Each connection has a flag that says whether it has carried a request. */
static void track(G_GNUC_UNUSED void *data, G_GNUC_UNUSED struct MHD_Connection *connection, void **used,
                  enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *used = g_new0(bool, 1);
    else
        g_free(*used);
}

Httpd *httpd_new(const HttpdOptions *options, GError **error)
{
    g_autofree Httpd *httpd = g_new(Httpd, 1);
    *httpd = (Httpd){.handler = options->handler, .data = options->data};
    guint flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    struct MHD_OptionItem extra[5] = {0}, *next = extra;
    if (options->listener >= 0)
        *next++ = (struct MHD_OptionItem){MHD_OPTION_LISTEN_SOCKET, options->listener, NULL};
    else
        flags |= MHD_USE_NO_LISTEN_SOCKET;
    if (options->tls_key) {
        flags |= MHD_USE_TLS;
        *next++ = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_KEY, 0, (char *)options->tls_key};
        *next++ = (struct MHD_OptionItem){MHD_OPTION_HTTPS_MEM_CERT, 0, (char *)options->tls_certificate};
    }
    if (options->old_tls)
        *next++ = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, OLD_TLS};
    httpd->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, serve, httpd, MHD_OPTION_NOTIFY_COMPLETED, finish, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, track, NULL, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_ARRAY, extra, MHD_OPTION_END);
    return httpd->daemon ? g_steal_pointer(&httpd)
                         : fail_null(error, ERR_SYSTEM, "cannot start the HTTP server");
}

void httpd_free(Httpd *httpd)
{
    if (httpd)
        MHD_stop_daemon(httpd->daemon);
    g_free(httpd);
}

int httpd_listen(const char *address, int port, GError **error)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *found;
    g_autofree char *service = g_strdup_printf("%d", port);
    if (getaddrinfo(address, service, &hints, &found) != 0) {
        g_set_error(error, RW_ERROR, ERR_INPUT, "'%s' is not an IP address", address);
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0) {
        g_set_error(error, RW_ERROR, ERR_SYSTEM, "cannot listen on %s port %d: %s", address, port,
                    g_strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

void httpd_adopt(Httpd *httpd, int connection)
{
    struct sockaddr_storage peer;
    socklen_t length = sizeof peer;
    if (getpeername(connection, (struct sockaddr *)&peer, &length) == 0)
        MHD_add_connection(httpd->daemon, connection, (struct sockaddr *)&peer, length);
    else
        close(connection);
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_query(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result add_value(void *values, G_GNUC_UNUSED enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    json_append_to(values, name, value ? value : "");
    return MHD_YES;
}

json_t *request_query_values(const Request *request)
{
    json_t *values = json_object();
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_value, values);
    return values;
}

char *request_local_address(const Request *request)
{
    int fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct sockaddr_storage local;
    socklen_t length = sizeof local;
    char text[NI_MAXHOST] = "";
    if (getsockname(fd, (struct sockaddr *)&local, &length) == 0)
        getnameinfo((struct sockaddr *)&local, length, text, sizeof text, NULL, 0, NI_NUMERICHOST);
    return g_strdup(text);
}

void request_reply(Request *request, guint status, const char *content_type, const char *text)
{
    request_reply_bytes(request, status, content_type, text, strlen(text));
}

void request_reply_bytes(Request *request, guint status, const char *content_type, const char *bytes,
                         size_t length)
{
    g_clear_pointer(&request->response, MHD_destroy_response);
    request->status = status;
    request->response = MHD_create_response_from_buffer(length, (char *)bytes, MHD_RESPMEM_MUST_COPY);
    if (content_type)
        request_reply_header(request, "Content-Type", content_type);
}

void request_reply_json(Request *request, guint status, json_t *value)
{
    g_autofree char *text = json_to_text(value);
    json_decref(value);
    request_reply(request, status, "application/json", text);
}

void request_reply_file(Request *request, const char *path)
{
    struct stat info;
    int fd = stat(path, &info) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) {
        request_reply(request, 404, "text/plain", "no such file\n");
        return;
    }
    request->status = 200;
    request->response = MHD_create_response_from_fd64(info.st_size, fd);
}

void request_reply_header(Request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->response, name, value);
}
