/* What the site file demands of a host, check by check, so that a new demand can be told from a new fault. */
#pragma once

#include "inventory/finding.h"
#include "inventory/site.h"

/* Notes in `passed` what is demanded by those of the checks that no finding stops the host for. */
void demands_note_passes(const Host *host, json_t *passed, const char *const *checks,
                         const GPtrArray *findings);

/* Whether a finding of this code is a mismatch with a demand that has changed since the host passed. */
bool demands_have_changed(const Host *host, const json_t *passed, const char *code);

/* Whether this check demands just what it did when the host passed it; for one of the site's own that the
 * host never passed, whether it is gone. */
bool demands_are_as_passed(const Host *host, const json_t *passed, const char *check);
