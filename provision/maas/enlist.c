/* Ends with a MAAS machine that has the host's boot port and a power type, and is free to commission. */
#include "provision/maas/erasing.h"
#include "provision/maas/settings.h"
#include "provision/maas/takeover.h"
#include "provision/maas/wait.h"
#include "provision/steps/steps.h"

static Outcome create(Task *task)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "architecture", "amd64/generic", "commission", "false", NULL);
    machine_add_macs(task, builder, "mac_addresses");
    settings_add(task, builder);
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    task->record->operation->install.created = true;
    g_clear_pointer(&task->record->operation->install.maas_before, json_decref);
    Outcome outcome = machine_change(task, "creating its machine in MAAS", "POST", "machines/",
                                     (const char *const *)fields);
    machine_state(task)->power_set = !outcome;
    return outcome;
}

/* Of a deployed machine's ports, MAAS lets only the name and the MAC be changed. */
Outcome enlist_restore(Task *task, const json_t *machine)
{
    JSON_EACH (replacement, task->record->replacements) {
        const char *mac = json_text(replacement, "new");
        json_t *port = machine_interface(machine, json_text(replacement, "old"));
        if (!port || machine_interface(machine, mac))
            continue;
        g_autofree char *path =
            g_strdup_printf("nodes/ID/interfaces/%" G_GINT64_FORMAT "/", json_int(port, "id"));
        g_autofree char *intent = g_strdup_printf("giving MAAS the new MAC %s", mac);
        Outcome outcome = machine_change(task, intent, "PUT", path, WORDS("mac_address", mac));
        if (outcome)
            return outcome;
        json_put(port, "mac_address", mac);
    }
    return connection_has_answered(task) && connection_memory(task)->system ? settings_renew(task)
                                                                            : OUTCOME_DONE;
}

/* A released machine is no installed host, although its disk is as yet untouched. */
static void intend_release(Task *task, const json_t *machine)
{
    Record *record = task->record;
    MachineState *state = machine_state(task);
    state->keeps_os |= record->has_os;
    if (task->options->reprovision && record->operation->phase == PHASE_PREPARING) {
        g_free(record->operation->consent.replaces);
        record->operation->consent.replaces = ownership_deployment(machine);
    }
    maas_wait_begin(task);
    record->operation->releasing = true;
    record->has_os = false;
    if (!record->os_id)
        record->os_id = g_strdup(record->operation->id);
}

/* The release was announced, and then never asked for. */
static void take_back_release(Task *task)
{
    Record *record = task->record;
    if (!machine_state(task)->keeps_os)
        return;
    record->operation->releasing = false;
    record->has_os = true;
    if (same(record->os_id, record->operation->id))
        set_text(&record->os_id, NULL);
}

Outcome enlist_release(Task *task, const json_t *machine)
{
    MachineState *state = machine_state(task);
    Status status = machine_status(machine);
    if (status == STATUS_RELEASING || status == STATUS_ERASING)
        return maas_wait_machine(task, machine, "MAAS to release it", task->site->timeouts.deploy,
                                 CODE_MAAS_ERROR);
    if (state->following == STATUS_RELEASING || state->following == STATUS_ERASING) {
        g_autofree char *reason = maas_wait_last_error(task);
        return task_stop(task, CODE_MAAS_ERROR, NULL, "MAAS failed to release it: %s", reason);
    }
    /* This is read again once the intent is committed, straight before the request. */
    Outcome outcome = erasing_check(task, machine);
    if (outcome) {
        take_back_release(task);
        return outcome;
    }
    intend_release(task, machine);
    outcome = machine_change(task, "releasing it in MAAS", "POST", "machines/ID/?op=release",
                             WORDS("comment", "rackwake"));
    state->keeps_os &= outcome == OUTCOME_INTENT;
    return outcome;
}

/* The host may have waited long since it was claimed, and is not shut down for a release that is refused. */
static Outcome check_release(Task *task)
{
    MachineState *state = machine_state(task);
    const json_t *machine;
    if (state->release_allowed)
        return OUTCOME_DONE;
    Outcome outcome = machine_find(task, &machine);
    if (!outcome && machine && erasing_needs_release(machine))
        outcome = erasing_check(task, machine);
    state->release_allowed = !outcome;
    return outcome;
}

/* It stays off until its record is right: otherwise it may enlist itself over that record. */
static Outcome keep_off(Task *task)
{
    /* A release that erases the disks boots the machine again. */
    if (machine_state(task)->following || install_progress(task)->installer_at_work ||
        same(record_identity(task->record)->power, "off"))
        return OUTCOME_DONE;
    Outcome outcome = check_release(task);
    if (outcome)
        return outcome;
    task->record->operation->undo.started = true;
    return power_reach(task, false, boot_of(task)->os_answered);
}

/* MAAS knows a machine that boots by that port's MAC. A record that holds nothing of anybody else's is made
 * anew, since its other ports may be gone too. */
static Outcome add_boot_port(Task *task)
{
    const Record *record = task->record;
    MachineState *state = machine_state(task);
    if (record->os_id && !record->operation->install.created && !state->foreign_power)
        return takeover_delete(task, "deleting its MAAS machine, which lacks the boot port's MAC");
    Outcome outcome = machine_change(task, "adding its boot port in MAAS", "POST",
                                     "nodes/ID/interfaces/?op=create_physical",
                                     WORDS("mac_address", task->record->operation->install.boot_mac));
    if (!outcome)
        state->read_at = 0;
    return outcome;
}

/* Makes one change towards the goal, or sets *ready. */
static Outcome advance(Task *task, bool *ready)
{
    MachineState *state = machine_state(task);
    const json_t *machine;
    Outcome outcome = machine_find(task, &machine);
    if (outcome || !machine)
        return outcome ? outcome : create(task);
    if ((outcome = ownership_judge(task, machine)))
        return outcome;
    takeover_begin(task, machine);
    Status status = machine_status(machine);
    bool is_free = status == STATUS_NEW || status == STATUS_READY || status == STATUS_FAILED_COMMISSIONING;
    install_progress(task)->installer_at_work &= !is_free;
    if (install_progress(task)->installer_at_work && status != STATUS_RELEASING && status != STATUS_ERASING) {
        *ready = true;
        return OUTCOME_DONE;
    }
    if (status == STATUS_COMMISSIONING || status == STATUS_TESTING)
        return takeover_abort(task);
    if (status == STATUS_DEPLOYED && task->record->operation->phase != PHASE_PREPARING)
        return machine_in_use(task, machine, NOT_OUR_DOING);
    if (!is_free)
        return enlist_release(task, machine);
    state->following = 0;
    if ((outcome = settings_prepare(task)))
        return outcome;
    if (!machine_interface(state->machine, task->record->operation->install.boot_mac))
        return add_boot_port(task);
    *ready = true;
    return OUTCOME_DONE;
}

static Outcome enlist(Task *task, G_GNUC_UNUSED void *state)
{

    Outcome outcome = keep_off(task);
    for (bool ready = false; !outcome && !ready;)
        outcome = advance(task, &ready);
    return outcome;
}

const Step maas_enlist_step = {
    .name = "enlist",
    .applies = install_is_unwritten,
    .run = enlist,
    .counter = INSTALLS,
    .call_counter = INSTALLER_CALLS,
};
