/* Takes a host's snapshot. The script is probe-start.sh, probe.sh, and the `probe` of each chosen check. */
#pragma once

#include "validate/checks.h"

/* With choice->load it also collects the burn-in's results. */
Snapshot *probe_run(Ssh *ssh, const Site *site, const Host *host, const CheckSelection *choice,
                    GError **error);

/* Calls `start` or `state` of templates/probe/load.sh, whose answer is the file load-ACTION.txt. */
Snapshot *probe_load(Ssh *ssh, const Site *site, const Host *host, const char *id, const char *action,
                     GError **error);

/* The scripts that those two send, for snapshot_capture. *timeout is how long the probe may take. */
char *probe_script(const Site *site, const Host *host, const CheckSelection *choice, double *timeout,
                   GError **error);
char *probe_load_script(const Site *site, const Host *host, const char *id, const char *action,
                        GError **error);
