#include "provision/steps/boots.h"

#include "base/clock.h"
#include "redfish/system.h"

#include <math.h>

void boots_begin(Task *task)
{
    Record *record = task->record;
    record->started_at = task->installing ? clock_wall() : 0;
    record->boot_stamp = 0;
    record->switched_off = false;
    record->awaited_until = ceil(clock_wall() + task->job->site->timeouts.boot);
    task->boot.stamp_before = task->boot.stamp;
    task->boot.starting = task->boot.begun = true;
}

static void disown(Record *record)
{
    record->started_at = record->boot_stamp = 0;
}

/* A host restarts by itself to apply BIOS settings, and to leave an installer. */
static bool may_have_restarted_itself(const Task *task)
{
    const Install *install = task->record->install;
    return task->boot.begun && (task->needs_restart || (install && install->phase != PHASE_PREPARING));
}

static void see_running(Task *task, double stamp)
{
    Record *record = task->record;
    if (!record->started_at)
        return;
    if (!record->boot_stamp && !task->boot.begun) {
        if (ABS(clock_wall() - record->started_at) > task->job->site->timeouts.boot)
            disown(record);
    } else if (!record->boot_stamp || may_have_restarted_itself(task)) {
        if (stamp != task->boot.stamp_before)
            record->boot_stamp = stamp;
    } else if (stamp != record->boot_stamp) {
        disown(record);
    }
}

void boots_see(Task *task, const json_t *system)
{
    Record *record = task->record;
    task->boot.stamp = floor(system_started_at(system));
    if (same(system_power(system), "on")) {
        task->boot.starting = false;
        record->switched_off = false;
        record->restarting = task->boot.owes_power;
        see_running(task, task->boot.stamp);
    } else if (same(system_power(system), "off") && !task->boot.starting) {
        disown(record);
        record->awaited_until = 0;
    }
}

void boots_give_up(Task *task)
{
    Record *record = task->record;
    if (!record->boot_stamp && record->started_at)
        record->boot_stamp = task->boot.stamp;
    if (!record->boot_stamp || same(record->hardware->power, "off"))
        disown(record);
}

bool boots_is_ours(const Task *task)
{
    const Install *install = task->record->install;
    return install && install->started && task->record->started_at;
}

/* More than the whole wait is left only if the clock was set back, or the timeout was shortened. */
bool boots_is_awaited(const Task *task)
{
    double left = task->record->awaited_until - clock_wall();
    return left > 0 && left <= task->job->site->timeouts.boot + 1;
}
