/* What a vendor asks to see of one host, as a tar.gz. */
#pragma once

#include "provision/jobs/job.h"

/* Reads the BMC and the system afresh, as far as they answer, and changes nothing on them or in the ledger.
 * Gives {host, bundle, files, missing}. */
json_t *bundle_make(const Site *site, Ledger *ledger, Host *host, const char *path, const Observer *observer,
                    GError **error);
