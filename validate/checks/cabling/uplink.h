/* The part of the `cabling` check that judges a host's `link`. */
#pragma once

#include "validate/checks.h"

/* `interfaces` is net.txt. `judged` holds, in lower case, the interfaces whose planned cables have been
 * judged, so that a pulled cable is reported once. A port without a link is added to it. */
void uplink_judge(const CheckInput *evidence, json_t *interfaces, GHashTable *judged, GPtrArray *findings);
