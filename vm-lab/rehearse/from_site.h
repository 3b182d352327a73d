/* A healthy simulated machine with all that a site plans for one host. */
#pragma once

#include "base/json.h"

/* An entry of a lab file's `hosts`, but for its BMC's address and password. `cables` maps the host's ports to
 * their far ends, and may be NULL. */
json_t *machine_from_site(const json_t *host, json_t *cables);
