/* What people tell of repairs: `repairs open`, `note` and `close`.
 *
 * Each checks all of its request, records it in one transaction, and then runs a job, which tells the hooks
 * and whatever mirrors the pool. The result has `repairs`, which are the items as they then are, and the keys
 * of provision/views/status.h for the hosts of that job. An error of the kind ERR_INPUT has changed nothing.
 */
#pragma once

#include "provision/jobs/job.h"

typedef struct {
    const Site *site;
    Ledger *ledger;
    const char *ledger_path;
    const Observer *observer;

    const GPtrArray *names; /* hosts, switches, ports such as "leaf1:17", or the numbers of repairs */
    bool may_lack_repairs;  /* A selector chose the names, so those without a repair are passed over. */
    const char *part;       /* may be NULL */
    const char *text;
} RepairRequest;

/* *is_fine is false when the job had trouble, or a repair that was to close is still open. */
typedef json_t *(*RepairAction)(const RepairRequest *request, bool *is_fine, GError **error);

json_t *repairs_open(const RepairRequest *request, bool *is_fine, GError **error);
json_t *repairs_note(const RepairRequest *request, bool *is_fine, GError **error);

/* Enables the links that were disabled for the repairs, and lists them as `enabled`. Then it closes the
 * findings that only a person can, and validates the hosts. What a check still finds stays open. */
json_t *repairs_close(const RepairRequest *request, bool *is_fine, GError **error);
