/* The steps of `repairs close`, which takes a person's word for what only a person can know, and checks the
 * rest.
 *
 * The work itself moves error counters, as when an optic is pulled. So they are read afresh, and the
 * validation that follows judges only their growth since then. */
#include "provision/steps/steps.h"
#include "provision/steps/validation/intermittent.h"
#include "provision/steps/validation/probe.h"

static Outcome close_findings(Task *task, G_GNUC_UNUSED void *state)
{
    intermittent_close(task, task->options->mended);
    json_object_clear(record_edit(task->record, SECTION_COUNTERS));
    return OUTCOME_DONE;
}

bool repair_has_system(const Task *task)
{
    const Record *record = task->record;
    return record->has_os && !record->operation && !record->switched_off && task->shared->ssh_key;
}

static Outcome read_counters(Task *task, G_GNUC_UNUSED void *state)
{
    return probe_keep_counters(task);
}

const Step close_repair_step = {.name = "repair", .run = close_findings};
const Step read_counters_step = {.name = "validate", .applies = repair_has_system, .run = read_counters};
