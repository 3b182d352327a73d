#include "validate/checks.h"

#include "inventory/waiver.h"
#include "validate/checks/burn_in/burn_in.h"
#include "validate/checks/custom.h"
#include "validate/tally.h"

const Check *const all_checks[] = {&clock_check, &disks_check,  &pcie_check,       &cabling_check,
                                   &gpu_check,   &nvlink_check, &infiniband_check, &kernel_log_check,
                                   &cpu_check,   &memory_check, &zfs_check,        &software_check,
                                   NULL};

bool check_applies(const Check *check, const Host *host)
{
    return !check->applies || check->applies(host);
}

bool selection_has(const CheckSelection *choice, const char *name)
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

const Check *check_find(const char *name)
{
    for (const Check *const *check = all_checks; *check; check++)
        if (same((*check)->name, name))
            return *check;
    return same(name, load_check.name) ? &load_check : NULL;
}

GPtrArray *check_judge(const Check *check, const CheckInput *evidence)
{
    g_autoptr(GError) error = NULL;
    GPtrArray *own = findings_new();
    if (!check->judge(evidence, own, &error))
        findings_add(own, check->unknown, NULL, "%s", error->message);
    return own;
}

bool check_runs(const Check *check, const CheckInput *evidence)
{
    const Snapshot *snapshot = evidence->snapshot;
    /* The probe that made such a snapshot knew nothing of the kernel's log. */
    if (check == &kernel_log_check)
        return !snapshot_has_statuses(snapshot) || snapshot_expects(snapshot, "dmesg.txt");
    if (check_applies(check, evidence->host))
        return true;
    return check->finds_hardware && check->finds_hardware(evidence);
}

static void run_built_in(const Check *check, const CheckInput *evidence, json_t *results, GPtrArray *findings)
{
    bool runs = check_runs(check, evidence);
    g_autoptr(GPtrArray) own = runs ? check_judge(check, evidence) : findings_new();
    tally_judge(evidence, check->name, own);
    if (runs || own->len)
        conclude(evidence->host, check->name, g_steal_pointer(&own), results, findings);
    else
        json_put(results, check->name, result_name(RESULT_SKIPPED));
}

json_t *checks_not_judged(const CheckInput *evidence, const CheckSelection *choice)
{
    json_t *left_out = json_object();
    for (const Check *const *each = all_checks; *each; each++) {
        const Check *check = *each;
        if (!selection_has(choice, check->name))
            continue;
        if (!check_runs(check, evidence))
            json_put(left_out, check->name, check->when_skipped);
        else if (!check_applies(check, evidence->host))
            json_put(left_out, check->name, check->when_unasked);
    }
    return left_out;
}

json_t *checks_run(const CheckInput *evidence, const CheckSelection *choice, GPtrArray *findings)
{
    const Host *host = evidence->host;
    json_t *results = json_object();
    for (const Check *const *check = all_checks; *check; check++)
        if (selection_has(choice, (*check)->name))
            run_built_in(*check, evidence, results, findings);
    if (choice->load)
        conclude(host, load_check.name, check_judge(&load_check, evidence), results, findings);
    FOR_EACH (const OwnCheck, check, host->checks) {
        if (!selection_has(choice, check->name))
            continue;
        GPtrArray *own = findings_new();
        own_check_judge(check, evidence->snapshot, own);
        conclude(host, check->name, own, results, findings);
    }
    return results;
}

json_t *checks_unknown(const Host *host, const CheckSelection *choice)
{
    json_t *results = json_object();
    for (const Check *const *check = all_checks; *check; check++)
        if (selection_has(choice, (*check)->name))
            json_put(results, (*check)->name,
                     result_name(check_applies(*check, host) ? RESULT_UNKNOWN : RESULT_SKIPPED));
    FOR_EACH (const OwnCheck, check, host->checks)
        if (selection_has(choice, check->name))
            json_put(results, check->name, result_name(RESULT_UNKNOWN));
    return results;
}
