/* The site's own checks: a script, a deadline, and Nagios's exit statuses. */
#pragma once

#include "validate/checks.h"

#define OWN_CHECK_PREFIX "check-" /* of their files in a snapshot */

/* Adds the probe's lines that run it. */
void own_check_append(GString *script, const OwnCheck *check);

void own_check_judge(const OwnCheck *check, const Snapshot *snapshot, GPtrArray *findings);
