/* MAAS's API 2.0, signed with OAuth PLAINTEXT. Any thread may call it; the requests in flight are capped. */
#pragma once

#include "inventory/site.h"

typedef struct MaasClient MaasClient;

/* Resolves the API key, and contacts nothing. */
MaasClient *maas_client_new(const Site *site, const gint *cancel, GError **error);
void maas_client_free(MaasClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MaasClient, maas_client_free)

/* `path` is below api/2.0/. `fields` alternates names and values, and may be NULL; a GET sends them as its
 * query. A reply that is no JSON comes as a string.
 *
 * ERR_BUSY means that it may work later, and that a change may or may not have been made: read before
 * repeating. During an outage it fails at once, with ERR_BUSY. */
json_t *maas_call(MaasClient *client, const char *method, const char *path, const char *const *fields,
                  GError **error);

/* A GET on a connection of its own, for one thread. Its outcome begins and ends outages. */
json_t *maas_probe(MaasClient *client, const char *path, const char *const *fields, GError **error);

/* How long the present outage has lasted; 0 when there is none. */
double maas_outage_seconds(MaasClient *client);

/* A clock that stands still during outages, for deadlines. */
double maas_clock(MaasClient *client);
