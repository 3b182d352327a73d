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

extern const Check clock_check, disks_check, pcie_check, cabling_check, gpu_check, nvlink_check,
    infiniband_check, kernel_log_check, cpu_check, memory_check, zfs_check, software_check;

/* Ends with NULL. */
extern const Check *const all_checks[];

/* Which of a host's checks a run is about. */
typedef struct {
    const char *const *only; /* their names; NULL for all */
    bool load;               /* a burn-in has run, so that is judged too */
    bool every_part;         /* probe for every check, whatever the profile asks for */
} Choice;

bool choice_has(const Choice *choice, const char *name);
bool check_applies(const Check *check, const Host *host);

/* Adds the findings of the chosen checks, after waivers, and gives each one's result by its name. */
json_t *checks_run(const Evidence *evidence, const Choice *choice, GPtrArray *findings);

/* The same results for a host that could not be probed. */
json_t *checks_unknown(const Host *host, const Choice *choice);

/* Whether time alone may close the finding, as on a host that has just started. */
bool finding_may_settle(const Finding *finding);
