#include "validate/checks.h"

const Check *const all_checks[] = {&clock_check, &disks_check, &pcie_check, &cabling_check,
#define CHECK(name) &name##_check,
#include "validate/checks_gpu.def"
#include "validate/checks_host.def"
#undef CHECK
                                   NULL};

bool check_applies(const Check *check, const Host *host)
{
    return !check->applies || check->applies(host);
}

Result check_run(const Check *check, const Evidence *evidence, GPtrArray *findings)
{
    if (!check_applies(check, evidence->host))
        return RESULT_SKIPPED;
    g_autoptr(GError) error = NULL;
    GPtrArray *own = findings_new();
    if (!check->judge(evidence, own, &error))
        findings_add(own, check->unknown, NULL, "%s", error->message);
    Result result = findings_worst(own);
    g_ptr_array_extend_and_steal(findings, own);
    return result;
}

bool finding_may_settle(const Finding *finding)
{
    return finding_is(finding, CODE_CABLING_NO_NEIGHBOUR) || finding_is(finding, CODE_CABLING_CONFLICT) ||
           finding_is(finding, CODE_CLOCK_UNSYNCED) || finding_is(finding, CODE_CLOCK_DRIFT);
}
