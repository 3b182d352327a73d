/* Gathers what one reading of the fabric judges. */
#pragma once

#include "provision/jobs/fabric.h"

/* A file that the operator has named counts whole, however old its events are. */
bool gather_event_file(const Site *site, const char *path, FabricInput *input, GError **error);

/* Unless the input has events already, those of the last week from the site's log, or else from its UFM. It
 * also asks UFM about the links that are isolated. Trouble goes into the input. The result is false if UFM
 * has refused the login. */
bool gather_from_ufm(const Site *site, Ledger *ledger, FabricInput *input);
/* The same without asking UFM. */
void gather_from_log(const Site *site, FabricInput *input);

/* A live reading. Its trouble also goes into the input. */
bool gather_reading(const Site *site, Ledger *ledger, Host *host, FabricInput *input, GError **error);
