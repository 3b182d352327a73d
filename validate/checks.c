#include "validate/checks.h"

#include "inventory/waiver.h"
#include "validate/load.h"
#include "validate/own.h"

const Check *const all_checks[] = {&clock_check, &disks_check,  &pcie_check,       &cabling_check,
                                   &gpu_check,   &nvlink_check, &infiniband_check, &kernel_log_check,
                                   &cpu_check,   &memory_check, &zfs_check,        &software_check,
                                   NULL};

bool check_applies(const Check *check, const Host *host)
{
    return !check->applies || check->applies(host);
}

bool choice_has(const Choice *choice, const char *name)
{
    return !choice->only || g_strv_contains(choice->only, name);
}

/* Takes `own`. */
static void conclude(const Host *host, const char *name, GPtrArray *own, json_t *results, GPtrArray *findings)
{
    waivers_apply(host, own);
    json_put(results, name, result_name(findings_worst(own)));
    g_ptr_array_extend_and_steal(findings, own);
}

static GPtrArray *judge_one(const Check *check, const Evidence *evidence)
{
    g_autoptr(GError) error = NULL;
    GPtrArray *own = findings_new();
    if (!check->judge(evidence, own, &error))
        findings_add(own, check->unknown, NULL, "%s", error->message);
    return own;
}

/* Nobody asked for kernel-log when a probe that knew nothing of it made the snapshot. */
static bool is_asked_for(const Check *check, const Evidence *evidence)
{
    return check_applies(check, evidence->host) &&
           !(same(check->name, "kernel-log") && snapshot_has_statuses(evidence->snapshot) &&
             !snapshot_expects(evidence->snapshot, "dmesg.txt"));
}

json_t *checks_run(const Evidence *evidence, const Choice *choice, GPtrArray *findings)
{
    const Host *host = evidence->host;
    json_t *results = json_object();
    for (const Check *const *check = all_checks; *check; check++)
        if (choice_has(choice, (*check)->name) && is_asked_for(*check, evidence))
            conclude(host, (*check)->name, judge_one(*check, evidence), results, findings);
        else if (choice_has(choice, (*check)->name))
            json_put(results, (*check)->name, result_name(RESULT_SKIPPED));
    if (choice->load)
        conclude(host, load_check.name, judge_one(&load_check, evidence), results, findings);
    FOR_EACH (const OwnCheck, check, host->checks) {
        if (!choice_has(choice, check->name))
            continue;
        GPtrArray *own = findings_new();
        own_check_judge(check, evidence->snapshot, own);
        conclude(host, check->name, own, results, findings);
    }
    return results;
}

json_t *checks_unknown(const Host *host, const Choice *choice)
{
    json_t *results = json_object();
    for (const Check *const *check = all_checks; *check; check++)
        if (choice_has(choice, (*check)->name))
            json_put(results, (*check)->name,
                     result_name(check_applies(*check, host) ? RESULT_UNKNOWN : RESULT_SKIPPED));
    FOR_EACH (const OwnCheck, check, host->checks)
        if (choice_has(choice, check->name))
            json_put(results, check->name, result_name(RESULT_UNKNOWN));
    return results;
}

bool finding_may_settle(const Finding *finding)
{
    return finding_is(finding, CODE_CABLING_NO_NEIGHBOUR) || finding_is(finding, CODE_CABLING_CONFLICT) ||
           finding_is(finding, CODE_CLOCK_UNSYNCED) || finding_is(finding, CODE_CLOCK_DRIFT);
}
