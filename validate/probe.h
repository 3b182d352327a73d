/* Takes a host's snapshot. The script is probe-start.sh, probe.sh, and the `probe` of each chosen check. */
#pragma once

#include "validate/checks.h"

/* With choice->load it also collects the burn-in's results. */
Snapshot *probe_run(Ssh *ssh, const Site *site, const Host *host, const CheckSelection *choice,
                    GError **error);

/* Adds to a snapshot what the host's journal has of the boot before. It fails only if the host does not
 * answer. */
bool probe_last_boot(Ssh *ssh, const Site *site, Snapshot *snapshot, GError **error);

/* Calls `start` or `state` of templates/probe/load.sh, whose answer is the file load-ACTION.txt. */
Snapshot *probe_load(Ssh *ssh, const Site *site, const Host *host, const char *id, const char *action,
                     GError **error);

/* The scripts that those three send, for snapshot_capture. *timeout is how long the probe may take. */
char *probe_script(const Site *site, const Host *host, const CheckSelection *choice, double *timeout,
                   GError **error);
char *probe_last_boot_script(const Site *site, GError **error);
char *probe_load_script(const Site *site, const Host *host, const char *id, const char *action,
                        GError **error);
