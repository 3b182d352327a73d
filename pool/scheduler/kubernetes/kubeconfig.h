/* Where a Kubernetes API server is and how to log in to it, from a kubeconfig file.
 *
 * What the file asks for and we cannot do is an error, since ignoring it would reach another server or act as
 * another user. No error repeats a value of the file, apart from names. */
#pragma once

#include "base/common.h"

/* The authorities, the certificate and the key are PEM text. All but `server` may be NULL. */
typedef struct {
    char *context; /* the name of the one that was used */
    char *server;  /* a URL with no slash at its end */
    char *ca, *certificate, *key, *token;
} Kubeconfig;

/* The file that kubectl would read, for g_free. It is an error if that would merge several. */
char *kubeconfig_default_path(GError **error);

/* Reads the file and those that it names. With a NULL `context`, the file's current context is used. */
Kubeconfig *kubeconfig_load(const char *path, const char *context, GError **error);
void kubeconfig_free(Kubeconfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Kubeconfig, kubeconfig_free)
