#include "validate/checks/kernel_log/last_boot.h"

#include "inventory/waiver.h"
#include "validate/checks/kernel_log/reading.h"

#define ENDING_FILE "last-boot.txt"
#define LOG_FILE "last-boot-dmesg.txt"

Ending last_boot_ending(const Snapshot *snapshot, char **words)
{
    if (!snapshot_read(snapshot, ENDING_FILE, NULL))
        return ENDING_UNKNOWN;
    *words = snapshot_value(snapshot, ENDING_FILE, "shutdown");
    return *words ? ENDING_CLEAN : ENDING_ABRUPT;
}

void last_boot_judge(const CheckInput *evidence, const GPtrArray *reported, GPtrArray *findings)
{
    const char *text = snapshot_read(evidence->snapshot, LOG_FILE, NULL);
    if (!text)
        return;
    g_autoptr(GPtrArray) logged = findings_new();
    kernel_log_judge_lines(evidence, text, logged);
    waivers_apply(evidence->host, logged);
    FOR_EACH (const Finding, old, logged) {
        /* A link trains anew at each start, and the present log tells how. */
        if (old->result != RESULT_FAIL || finding_is(old, CODE_KERNEL_LOG_PCIE_LIMITED))
            continue;
        if (findings_have(reported, old) || findings_have(findings, old))
            continue;
        Finding *copy = finding_copy(old);
        g_free(copy->message);
        copy->message = g_strconcat("before the restart: ", old->message, NULL);
        g_ptr_array_add(findings, copy);
    }
}
