/* The host at the end of a link that is disabled or enabled. Safety rule 12: no link is cut under a job. */
#pragma once

#include "provision/jobs/job.h"

/* The site's host at that link's far end, or NULL. */
Host *link_host(const Site *site, const json_t *link);

/* Fails, saying what to run, for a host that is in the pool. It changes nothing. */
bool link_host_check(const Site *site, Ledger *ledger, const json_t *link, GError **error);

/* The same with the host locked, and it also fails unless the host is drained in the scheduler and has no
 * jobs. The host then has the link's finding, which keeps it out of the pool. */
bool link_host_reserve(const Site *site, Ledger *ledger, const json_t *link, GError **error);

/* Takes the link's finding from its host, unless `link` is NULL. Like any job, it then brings the repairs and
 * the hooks up to date, and it adds its `alarms` to the result. */
bool link_host_release(const Site *site, Ledger *ledger, const json_t *link, json_t *result, GError **error);

/* Closes the findings of disabled links that are among the options' `mended`. */
extern const Step link_enabled_step;
