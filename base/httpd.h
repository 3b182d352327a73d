/* An HTTP server over libmicrohttpd, with a thread for each connection. A handler gets a whole request. */
#pragma once

#include "base/json.h"

typedef struct Httpd Httpd;

typedef struct {
    const char *method, *path;
    GString *body;
    bool reuses_connection; /* another request came before it on the same one */
    struct MHD_Connection *connection;
    struct MHD_Response *response;
    guint status;
} Request;

/* A handler that gives no reply drops the connection. A later reply replaces an earlier one. */
typedef void (*HttpHandler)(Request *request, void *data);

typedef struct {
    int listener; /* a listening socket, which the server takes; -1 when httpd_adopt brings connections */
    const char *tls_key, *tls_certificate; /* PEM text that outlives the server; NULL for plain HTTP */
    HttpHandler handler;
    void *data;
    bool old_tls; /* it speaks TLS 1.1 at most */
} HttpdOptions;

Httpd *httpd_new(const HttpdOptions *options, GError **error);
void httpd_free(Httpd *httpd);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Httpd, httpd_free)

/* A listening TCP socket, or -1. */
int httpd_listen(const char *address, int port, GError **error);

/* Serves a connection that the caller accepted, and takes its descriptor. */
void httpd_adopt(Httpd *httpd, int connection);

const char *request_header(const Request *request, const char *name);
const char *request_query(const Request *request, const char *name);
/* The whole query: each name's values, in a list. */
json_t *request_query_values(const Request *request);

/* The address that the client connected to. */
char *request_local_address(const Request *request);

void request_reply(Request *request, guint status, const char *content_type, const char *text);
void request_reply_bytes(Request *request, guint status, const char *content_type, const char *bytes,
                         size_t length);
/* Takes the value. */
void request_reply_json(Request *request, guint status, json_t *value);
void request_reply_file(Request *request, const char *path);
/* After one of the above. */
void request_reply_header(Request *request, const char *name, const char *value);
