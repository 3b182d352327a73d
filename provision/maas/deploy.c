/* Deploys the prepared machine. MAAS calls it Deployed before cloud-init has run, so `first-boot` follows. */
#include "provision/install/cloud_init.h"
#include "provision/maas/history.h"
#include "provision/maas/release.h"
#include "provision/maas/wait.h"
#include "provision/steps/override.h"
#include "provision/steps/steps.h"
#include "provision/system/user_data.h"

static Outcome start(Task *task)
{
    Record *record = task->record;
    MachineState *state = machine_state(task);
    if (!prepare_still_holds(task, state->machine))
        return task_stop(task, CODE_MAAS_ERROR, NULL,
                         "MAAS lists disks for it that were not checked, and would wipe them");
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) values = cloud_init_values(task->shared, task->host, record->operation->id,
                                                 task->record->operation->install.boot_mac);
    g_autofree char *user_data = user_data_render(task->site, task->host, values, record->operation, &error);
    if (!user_data)
        return task_stop(task, CODE_INSTALL_ERROR, NULL, "%s", error->message);
    /* MAAS gives every install of a machine the same instance id, so first-boot.sh looks for this line. */
    g_autofree char *marked =
        g_strdup_printf("%s\n# rackwake-install: %s\n", user_data, record->operation->id);
    g_autofree char *encoded = g_base64_encode((guchar *)marked, strlen(marked));
    maas_wait_begin(task);
    record->operation->install.maas_event = events_position(maas_of(task)->events);
    install_begin_write(task, state->root_disk, NULL);
    g_autofree char *intent =
        g_strdup_printf("deploying %s to the disk %s with MAAS", task->host->series, *record->root_disks);
    Outcome outcome = machine_change(task, intent, "POST", "machines/ID/?op=deploy",
                                     WORDS("distro_series", task->host->series, "user_data", encoded));
    task->request.powers_on = maas_owns_power(task);
    return outcome ? outcome : maas_wait_machine(task, state->machine);
}

static Outcome finish(Task *task)
{
    install_set_phase(task->record, PHASE_WRITTEN, NULL);
    task->shared->installer->release(task->shared->installer, task);
    Outcome outcome = override_clear(task);
    /* A run that resumes may find that the host has been switched off since. */
    return outcome || machine_state(task)->following || !same(record_identity(task->record)->power, "off")
               ? outcome
               : power_reach(task, true, false);
}

/* When MAAS cannot start the machine, it answers 5xx and puts the status back. That is a failed try, and not
 * a request to repeat: from 3.5 on, each one makes MAAS log in to the BMC many times. */
static Outcome notice_revert(Task *task)
{
    MachineState *state = machine_state(task);
    if (!state->failing_since || state->following || !maas_owns_power(task))
        return OUTCOME_DONE;
    g_autoptr(json_t) events = NULL;
    Outcome outcome = machine_read_events(task, &events);
    g_auto(History) history = history_of_work(events);
    if (same(history.began_with, "Deploying") && (history.reverted || history.power_failed))
        state->following = STATUS_DEPLOYING;
    return outcome;
}

static Outcome deploy(Task *task, G_GNUC_UNUSED void *step_state)
{
    MachineState *state = machine_state(task);
    const json_t *machine;
    Phase phase = task->record->operation->phase;
    if (phase == PHASE_WRITTEN)
        return finish(task);
    Outcome outcome = machine_get(task, &machine);
    if (outcome)
        return outcome;
    Status status = machine_status(machine);
    if (phase == PHASE_PREPARING)
        return status == STATUS_READY ? start(task) : machine_in_use(task, machine, NOT_OUR_DOING);
    if (status == STATUS_DEPLOYED)
        return finish(task);
    if (status == STATUS_DEPLOYING)
        return maas_wait_machine(task, machine);
    if ((outcome = notice_revert(task)))
        return outcome;
    if (state->following == STATUS_DEPLOYING && (outcome = maas_wait_retry_once(task, STATUS_DEPLOYING)))
        return outcome;
    if (status == STATUS_READY || status == STATUS_ALLOCATED)
        return start(task);
    if ((outcome = ownership_judge(task, machine)) || (outcome = release_machine(task, machine)))
        return outcome;
    return task_wait(task, 0.05, "MAAS to release it");
}

const Step maas_deploy_step = {
    .name = "deploy",
    .applies = install_is_needed,
    .run = deploy,
    .counter = INSTALLS,
    .call_counter = INSTALLER_CALLS,
};
