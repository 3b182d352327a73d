/* Reads the InfiniBand fabric, judges it, and tells the ledger. */
#pragma once

#include "provision/jobs/job.h"
#include "validate/fabric/judge.h"

/* Runs infiniband-diags on this host over SSH or, for NULL, here. */
Snapshot *fabric_read(const Site *site, Ledger *ledger, Host *host, GError **error);

FabricVerdict *fabric_assess(const Site *site, Ledger *ledger, const Snapshot *snapshot, GError **error);

/* Keeps the reading and its faults, and gives the hosts their findings, unless the job is dry. Adds to the
 * verdict's result the `hosts` that have any, and any `alarms`. */
bool fabric_apply(Job *job, const Site *site, Ledger *ledger, FabricVerdict *verdict,
                  const Observer *observer, GError **error);
