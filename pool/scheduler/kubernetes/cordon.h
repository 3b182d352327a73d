/* A node's cordon, and whose it is.
 *
 * Kubernetes has one flag for everybody's cordon. Ours comes with an annotation that holds the reason. That
 * alone proves nothing, since `kubectl uncordon` leaves it behind and somebody else may cordon the node
 * later. So both are set by server-side apply, after which the server records who manages each field. A
 * cordon is ours while we manage the flag and the annotation is there. Taints, labels and other annotations
 * are never written. */
#pragma once

#include "pool/scheduler/kubernetes/api.h"

/* {"ours": REASON, "theirs": true}, as pool/scheduler/kind.h describes them. */
json_t *cordon_describe(const json_t *node);

/* Cordons the node with this reason, or ends our cordon for NULL. A node that does not exist is no error. */
bool cordon_set(Api *api, const char *name, const char *reason, GError **error);

/* Whether the node exists and is cordoned, by anybody. */
bool cordon_read(Api *api, const char *name, bool *is_cordoned, GError **error);
