/* Checks are pure functions from the plan, the hardware and a snapshot to findings. */
#pragma once

#include "inventory/finding.h"
#include "inventory/hardware.h"
#include "inventory/site.h"
#include "validate/snapshot.h"

typedef struct {
    const Site *site;
    const Host *host;
    const Hardware *hardware;
    const Snapshot *snapshot;
} Evidence;

typedef struct {
    const char *name;
    /* Whether the site file asks for it. NULL means always. */
    bool (*applies)(const Host *host);
    /* Fails when its evidence cannot be read. */
    bool (*judge)(const Evidence *evidence, GPtrArray *findings, GError **error);
    Code unknown;
} Check;

extern const Check clock_check, disks_check, pcie_check, cabling_check;

#define CHECK(name) extern const Check name##_check;
#include "validate/checks_gpu.def"
#include "validate/checks_host.def"
#undef CHECK

/* Ends with NULL. */
extern const Check *const all_checks[];

bool check_applies(const Check *check, const Host *host);

/* Adds the check's findings, and gives its result. */
Result check_run(const Check *check, const Evidence *evidence, GPtrArray *findings);

/* Whether time alone may close the finding, as on a host that has just started. */
bool finding_may_settle(const Finding *finding);
