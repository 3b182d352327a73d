/* One connection to a Kubernetes API server, for one thread.
 *
 * A 404 is ERR_MISSING only if the server names the object that it lacks. Any other comes from a wrong URL,
 * and must not pass for an absent node. A 409 or 429 is ERR_BUSY. */
#pragma once

#include "base/json.h"
#include "pool/scheduler/kubernetes/kubeconfig.h"

/* The name under which the server records the fields that we set. */
#define API_FIELD_MANAGER "rackwake"

typedef struct Api Api;

/* `ca_file` may stand in for the config's authorities. `timeout` is for each request. */
Api *api_new(const Kubeconfig *config, const char *ca_file, double timeout);
void api_free(Api *api);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Api, api_free)

json_t *api_get(Api *api, const char *path, GError **error);

typedef enum {
    PATCH_MERGE, /* null removes a key */
    PATCH_APPLY, /* server-side apply, which makes us the manager of these fields */
} PatchType;

bool api_patch(Api *api, const char *path, PatchType type, const json_t *patch, GError **error);
bool api_post(Api *api, const char *path, const json_t *body, GError **error);

/* Calls `visit` for each item of a collection, which is read a page at a time. `fields` is a field selector
 * or NULL. */
typedef void ApiVisit(const json_t *item, void *data);
bool api_list(Api *api, const char *path, const char *fields, ApiVisit *visit, void *data, GError **error);

/* The server's own words for refusing the last request, lent. NULL if it did not, or if there was no answer.
 */
const char *api_refusal(const Api *api);
