/* Takes a host's snapshot. The script is probe-start.sh, probe.sh, and probe-CHECK.sh for each check that has
 * one. */
#pragma once

#include "validate/checks.h"

Snapshot *probe_run(Ssh *ssh, const Site *site, const Host *host, const GPtrArray *checks, GError **error);

/* Shell assignments such as expect_gpus_count='8', for each key of the host's `expect`. A list has an item a
 * line. */
void probe_set_variables(GString *script, const Host *host);
