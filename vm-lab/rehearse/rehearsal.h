/* A lab made from a real site, and the overlay that points the site's file at it. */
#pragma once

#include "base/json.h"

/* What `rackwake check --json` printed; "-" is the standard input. */
json_t *rehearsal_read_site(const char *path, GError **error);

/* Call inside the sandbox. Hides the site's ledger, writes the overlay, and gives the path of the lab file.
 * The overlay's ledger and key are in the lab's directory, so it is of no use once the lab has ended. */
char *rehearsal_prepare(const json_t *site, const char *directory, const char *overlay, GError **error);
