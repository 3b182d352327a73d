/* What every file needs: GLib, and the one error domain. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define RW_VERSION "0.1.0"
#define RW_ERROR g_quark_from_static_string("rackwake")

/* Callers choose a finding, or whether to try again, by these. */
typedef enum {
    ERR_INPUT,       /* a file, flag or reply makes no sense */
    ERR_SYSTEM,      /* this machine refused */
    ERR_DNS,         /* the name does not resolve */
    ERR_CONNECT,     /* no connection, or it broke or fell silent */
    ERR_TLS,         /* the handshake or the certificate chain failed */
    ERR_KEY_CHANGED, /* the peer's certificate is not the pinned one */
    ERR_LOGIN,       /* the credentials were refused */
    ERR_PASSWORD,    /* they are right, but the password must be changed first */
    ERR_LICENCE,     /* the peer needs a licence for it */
    ERR_BUSY,        /* the peer asks us to come back later */
    ERR_REFUSED,     /* the peer understood, and said no */
    ERR_MISSING,     /* the peer has no such thing */
    ERR_CANCELLED,   /* the operator interrupted */
} ErrorCode;

/* Sets the error and is false, so that a failure is one statement. */
#define fail(error, code, ...) (g_set_error(error, RW_ERROR, code, __VA_ARGS__), false)
#define fail_null(error, code, ...) (g_set_error(error, RW_ERROR, code, __VA_ARGS__), NULL)

static inline guint array_length(const GPtrArray *array)
{
    return array ? array->len : 0;
}

/* Runs the next statement with `item` set to each element of a GPtrArray, which may be NULL. */
#define FOR_EACH(Type, item, array)                                                                          \
    for (guint item##_i = 0, item##_go = 1; item##_go && item##_i < array_length(array); item##_i++)         \
        for (Type *item = (item##_go = 0, (array)->pdata[item##_i]); !item##_go; item##_go = 1)

/* A NULL-terminated list of strings, written in place. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

static inline bool same_nocase(const char *a, const char *b)
{
    return a && b && g_ascii_strcasecmp(a, b) == 0;
}

/* For sorting an array of doubles. */
static inline int compare_doubles(const void *a, const void *b)
{
    double one = *(const double *)a, other = *(const double *)b;
    return (one > other) - (one < other);
}

/* Replaces an owned string with a copy of `value`. */
static inline void set_text(char **slot, const char *value)
{
    char *copy = g_strdup(value);
    g_free(*slot);
    *slot = copy;
}
