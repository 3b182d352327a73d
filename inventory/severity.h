/* The `severity` key, with which a site or a profile makes the findings of a code warnings or failures.
 *
 * Only what a check finds can be changed. What says that a host is silent, unchecked, in use or another
 * machine keeps its result, since safety rests on it. */
#pragma once

#include "base/node.h"
#include "inventory/finding.h"
#include "inventory/site.h"

/* By code: "warn", "fail" or "default". The site owns it. NULL when the key is absent. */
json_t *severity_read(Site *site, Problems *problems, const Node *node);

/* Call once the hosts are read. What the files say at their top holds where a host's own layers are silent.
 */
void severity_read_sitewide(Site *site, Problems *problems, const GPtrArray *roots);

/* The result that a finding of this code has on this host, when its check gives it `usual`. */
Result severity_of(const Host *host, const char *code, Result usual);
