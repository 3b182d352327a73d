/* A healthy simulated machine with all that a site plans for one host. */
#pragma once

#include "base/json.h"

/* An entry of a lab file's `hosts`, but for its BMC's address and password. `cables` maps the host's ports to
 * their far ends, and may be NULL. */
json_t *machine_from_site(const json_t *host, json_t *cables);

/* The lab file's `fabric` for the site's planned InfiniBand cables; NULL if it plans none. */
json_t *fabric_from_site(const json_t *site);
