/* Takes a host's snapshot over an open connection. It needs no agent, and writes nothing on the host. */
#pragma once

#include "inventory/site.h"
#include "validate/snapshot.h"

Snapshot *probe_run(Ssh *ssh, const Site *site, GError **error);
