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
} CheckInput;

typedef struct {
    const char *name;
    /* Whether the site file asks for it. NULL means always. */
    bool (*applies)(const Host *host);
    /* Whether it has something to judge although it is not asked for. NULL means never. */
    bool (*finds_hardware)(const CheckInput *evidence);
    /* Fails when its evidence cannot be read. */
    bool (*judge)(const CheckInput *evidence, GPtrArray *findings, GError **error);
    /* Whether a run of it says nothing of this open finding, for a reason other than `expect`. `asked` is as
     * in inventory/asked.h, with what has been dropped. May be NULL. */
    bool (*overlooks)(const CheckInput *evidence, const json_t *asked, const Finding *open);
    Code unknown;
    const char *when_skipped; /* why it then has nothing to judge */
    const char *when_unasked; /* what it leaves out when it runs for the hardware alone */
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
} CheckSelection;

bool selection_has(const CheckSelection *choice, const char *name);
bool check_applies(const Check *check, const Host *host);

/* A built-in check, the burn-in's included; NULL for any other name. */
const Check *check_find(const char *name);

/* One check's findings, before waivers. */
GPtrArray *check_judge(const Check *check, const CheckInput *evidence);

/* Adds the findings of the chosen checks, after waivers, and gives each one's result by its name. */
json_t *checks_run(const CheckInput *evidence, const CheckSelection *choice, GPtrArray *findings);

/* Whether the check has anything to judge. One that has not may still find that a part is gone. */
bool check_runs(const Check *check, const CheckInput *evidence);

/* By name, what each of the chosen checks has left out, and why. */
json_t *checks_not_judged(const CheckInput *evidence, const CheckSelection *choice);

/* The results for a host that could not be probed: `unknown` for the checks that the site file asks for. */
json_t *checks_unknown(const Host *host, const CheckSelection *choice);
