/* Some BMCs learn of a host's ports only at POST. Such a host is started into its BIOS setup, so that
 * whatever is on its disks does not run, and is switched off again once they are listed. */
#include "provision/install/consent.h"
#include "provision/steps/override.h"
#include "provision/steps/steps.h"
#include "redfish/actions/boot.h"

static Outcome await_ports(Task *task)
{
    const Hardware *hardware = task->record->hardware;
    task->record->install->started = true;
    Outcome outcome = power_restart(task, task->os_answered, BOOT_TARGET_SETUP);
    if (outcome || (outcome = discover_read(task, FACTS_NICS, false)))
        return outcome;
    g_ptr_array_set_size(task->found, 0);
    bool listed = hardware->nics && !same(json_text(hardware->unknown, "nics"), NOT_YET_LISTED);
    return listed || task_overdue(task, task->job->site->timeouts.boot)
               ? OUTCOME_DONE
               : task_wait(task, 2, "POST, so that the BMC lists the ports");
}

static Outcome survey(Task *task)
{
    enum { NOT_NEEDED, AWAITING, SEEN, READ };
    Outcome outcome = OUTCOME_DONE;
    if (task->tries == NOT_NEEDED && task->record->hardware->nics)
        return OUTCOME_DONE;
    if (task->tries < SEEN)
        task->tries = (outcome = await_ports(task)) ? AWAITING : SEEN;
    if (!outcome && task->tries == SEEN && !(outcome = discover_read(task, FACTS_ALL, true))) {
        g_ptr_array_set_size(task->found, 0);
        discover_judge_again(task);
        task->tries = READ;
    }
    if (outcome || (outcome = power_reach(task, false, false)) || (outcome = override_clear(task)))
        return outcome;
    if ((outcome = triage_step.run(task)))
        return outcome;
    /* MAAS may know the machine by the MACs that have just come to light. */
    return (outcome = claim_check(task)) || claim_boot_port(task) ? outcome : OUTCOME_STOP;
}

const Step post_for_inventory_step = {"survey", survey, true, NULL};
