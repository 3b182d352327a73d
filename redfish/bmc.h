/* One connection to one BMC: logging in, requests, and what its errors mean.
 * Requests use Basic authentication until bmc_login. Every json_t that is returned is the caller's. */
#pragma once

#include "inventory/site.h"

typedef struct Bmc Bmc;

typedef struct {
    const char *pin;    /* the certificate that the ledger holds, or NULL */
    const char *system; /* the System's URI if an earlier connection found it, or NULL */
    double timeout;
    const gint *cancel;
} BmcOptions;

/* Connects on first use. The host's password must be resolved. */
Bmc *bmc_new(const Host *host, const BmcOptions *options);

/* Ends the session, if there is one. */
void bmc_free(Bmc *bmc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bmc, bmc_free)

/* Opens a session, which makes many requests cheaper. A BMC without sessions stays on Basic. */
bool bmc_login(Bmc *bmc, GError **error);

/* The certificate that the BMC showed, when the host's TLS mode is `pin`. */
const char *bmc_certificate(const Bmc *bmc);

/* The service root, lent. */
const json_t *bmc_root(Bmc *bmc, GError **error);

json_t *bmc_get(Bmc *bmc, const char *uri, GError **error);
bool bmc_post(Bmc *bmc, const char *uri, const json_t *body, GError **error);
bool bmc_patch(Bmc *bmc, const char *uri, const json_t *body, GError **error);

/* Where the host's System is, once known. */
const char *bmc_system_uri(const Bmc *bmc);
void bmc_set_system_uri(Bmc *bmc, const char *uri);

/* The target of a link such as "Bios" or "Links/Sessions". */
const char *link_uri(const json_t *resource, const char *path);
