/* What the site file asks of a host, as JSON that the ledger can keep beside a finding.
 *
 * To change a value corrects an expectation. To take it away corrects nothing, so an open finding is still
 * judged against it. A list counts as corrected while it is no shorter, and the host keeps its profile. */
#pragma once

#include "inventory/site.h"

/* The profile, `expect`, `root_disk`, the ports that have a planned cable, and whether there is a `link`. */
json_t *asked_of(const Host *host);

/* Adds to `asked` what `earlier` has and it has dropped. True when there was anything. */
bool asked_restore(json_t *asked, const json_t *earlier);

/* Whether the host's plan has lost this port's cable or, for what is no such port, its `link`. */
bool asked_lacks_port(const Host *host, const json_t *asked, const char *port);

/* A copy of the host with that `expect` and `root_disk`. It borrows from both arguments. */
typedef Host AskedHost;
AskedHost *asked_host_new(const Host *host, const json_t *asked);
void asked_host_free(AskedHost *host);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AskedHost, asked_host_free)
