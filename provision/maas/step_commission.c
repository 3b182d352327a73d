/* Commissions the machine in this run, so that what MAAS knows of its disks is true now. */
#include "provision/maas/follow.h"
#include "provision/steps.h"

static Outcome commission(Task *task)
{
    MachineState *state = machine_state(task);
    const json_t *machine;
    if (task->record->install->phase == PHASE_WRITTEN)
        return OUTCOME_DONE;
    Outcome outcome = machine_get(task, &machine);
    if (outcome)
        return outcome;
    Status status = machine_status(machine);
    /* After a lost reply, the whole commissioning may have run unseen. */
    gint64 results = json_int(machine, "current_commissioning_result_id");
    if (state->asked && results != state->results_before && !machine_is_working(machine))
        state->following = STATUS_COMMISSIONING;
    if (status == STATUS_COMMISSIONING || status == STATUS_TESTING)
        return follow_machine(task, machine, "MAAS to commission it", task->job->site->timeouts.commission,
                              CODE_MAAS_COMMISSIONING);
    if (state->following && status == STATUS_READY) {
        state->commissioned = true;
        state->following = state->failures = 0;
        return OUTCOME_DONE;
    }
    if (state->following &&
        (outcome = follow_retry_once(task, STATUS_COMMISSIONING, CODE_MAAS_COMMISSIONING)))
        return outcome;
    if (status != STATUS_NEW && status != STATUS_READY && status != STATUS_FAILED_COMMISSIONING)
        return task->installer_at_work && task->record->install->phase == PHASE_WRITING
                   ? OUTCOME_DONE
                   : machine_in_use(task, machine, NOT_OUR_DOING);
    follow_begin(task);
    state->asked = true;
    state->results_before = results;
    /* MAAS's BMC script would add an account to the BMC and change the power type. Its tests repeat ours. */
    outcome = machine_change(task, "commissioning it in MAAS", "POST", "machines/ID/?op=commission",
                             WORDS("testing_scripts", "none", "skip_bmc_config", "1", "enable_ssh", "0"));
    task->intent_powers_on = maas_owns_power(task);
    if (outcome)
        return outcome;
    return follow_machine(task, state->machine, "MAAS to commission it", task->job->site->timeouts.commission,
                          CODE_MAAS_COMMISSIONING);
}

const Step maas_commission_step = {"commission", commission, true, NULL};
