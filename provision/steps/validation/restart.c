#include "provision/steps/validation/restart.h"

#include "base/clock.h"
#include "inventory/waiver.h"
#include "pool/reliability.h"
#include "provision/steps/validation/intermittent.h"
#include "provision/steps/validation/results.h"
#include "validate/checks/kernel_log/last_boot.h"

#define SHOWN_SECONDS (24 * 3600)

bool restart_has_happened(const Record *record, const Snapshot *snapshot)
{
    g_autofree char *boot = snapshot_value(snapshot, "boot.txt", "id");
    return boot && record->checked_boot && !same(boot, record->checked_boot);
}

static char *describe(Ending ending, const char *words)
{
    if (ending == ENDING_CLEAN)
        return g_strdup_printf("it was shut down cleanly, and not by rackwake: %.200s", words);
    if (ending == ENDING_ABRUPT)
        return g_strdup(
            "it crashed, was reset or lost its power: the journal of the last boot ends without a shutdown");
    return g_strdup("it has restarted, and no journal of the last boot could be read to tell why");
}

static void report(Task *task, Ending ending, const char *words)
{
    g_autofree char *text = describe(ending, words), *message = g_utf8_make_valid(text, -1);
    record_close_findings(task->record, CODE_HOST_RESTARTED);
    waiver_apply(task->host, findings_add(task->found, CODE_HOST_RESTARTED, "boot", "%s", message));
    task->record->restarted_at = clock_wall();
}

static void judge_new_boot(Task *task, const Snapshot *snapshot, const GPtrArray *reported)
{
    g_autofree char *words = NULL;
    Ending ending = last_boot_ending(snapshot, &words);
    bool was_expected = task->record->may_stop_until || task->options->replaced;
    if (!was_expected)
        report(task, ending, words);
    CheckInput evidence = results_input(task, snapshot);
    /* A host that had hung is restarted on purpose too, and its log may say why it hung. */
    if (!was_expected || ending != ENDING_CLEAN)
        last_boot_judge(&evidence, reported, task->found);
    /* A host that now fails has its stay out of the pool counted against it instead. */
    if (!was_expected && findings_worst(task->found) < RESULT_UNKNOWN)
        task_add_event(task, RESTART_EVENT, "restarted unasked");
}

void restart_judge(Task *task, const Snapshot *snapshot)
{
    Record *record = task->record;
    if (record->restarted_at && ABS(clock_wall() - record->restarted_at) > SHOWN_SECONDS) {
        record_close_findings(record, CODE_HOST_RESTARTED);
        record->restarted_at = 0;
    }
    g_autofree char *boot = snapshot_value(snapshot, "boot.txt", "id");
    g_autoptr(GPtrArray) reported = intermittent_take_reported(record);
    if (restart_has_happened(record, snapshot))
        judge_new_boot(task, snapshot, reported);
    /* In the same boot, a shutdown that was asked for may still be under way. */
    if (!same(boot, record->checked_boot) || clock_wall() >= record->may_stop_until)
        record->may_stop_until = 0;
}
