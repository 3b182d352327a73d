#include "provision/maas/release.h"

#include "provision/access/connection.h"
#include "provision/maas/erasing.h"
#include "provision/maas/history.h"
#include "provision/maas/settings.h"
#include "provision/maas/wait.h"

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

/* A port that the machine has in MAAS, and the host has no longer. */
static json_t *find_lost_port(const Task *task, const json_t *machine)
{
    json_t *port;
    size_t i;
    json_array_foreach (json_at(machine, "interface_set"), i, port)
        if (same(json_text(port, "type"), "physical") &&
            !hardware_find_nic(record_hardware(task->record), json_text(port, "mac_address")))
            return port;
    return NULL;
}

/* The erase is a network boot, and MAAS tells a port that it does not know to enlist. Nothing can be
 * corrected once the machine is in Disk erasing. */
static Outcome prepare_erase(Task *task, const json_t *machine)
{
    const char *mac = task->record->operation->install.boot_mac;
    if (json_at(machine, "interface_set") && !machine_interface(machine, mac)) {
        Status status = machine_status(machine);
        json_t *port = find_lost_port(task, machine);
        if (!port || (status != STATUS_DEPLOYED && status != STATUS_ALLOCATED && status != STATUS_BROKEN))
            return task_stop(
                task, CODE_MAAS_ERROR, NULL,
                "MAAS must boot it to erase its disks, but lacks its boot port %s, and cannot be given "
                "that while it is %s; mark it broken in MAAS, and add the port there",
                mac, json_text(machine, "status_name"));
        Outcome outcome = enlist_change_mac(task, port, mac);
        if (outcome)
            return outcome;
    }
    return maas_owns_power(task) && connection_memory(task)->system ? settings_renew(task) : OUTCOME_DONE;
}

Outcome release_report_failure(Task *task)
{
    g_autoptr(json_t) events = NULL;
    Outcome outcome = machine_read_events(task, &events);
    if (outcome)
        return outcome;
    g_auto(History) history = history_of_work(events);
    return task_stop(task, CODE_MAAS_ERROR, NULL, "MAAS failed to release it: %s", history.reason);
}

Outcome release_machine(Task *task, const json_t *machine)
{
    MachineState *state = machine_state(task);
    Status status = machine_status(machine);
    if (status == STATUS_RELEASING || status == STATUS_ERASING)
        return maas_wait_machine(task, machine);
    if (state->following == STATUS_RELEASING || state->following == STATUS_ERASING)
        return release_report_failure(task);
    /* This is read again once the intent is committed, straight before the request. */
    bool erases;
    Outcome outcome = erasing_read(task, &erases);
    if (!outcome && erases)
        outcome = erasing_has_consent(task) ? prepare_erase(task, machine) : erasing_refuse(task, machine);
    if (outcome) {
        take_back_release(task);
        return outcome;
    }
    intend_release(task, state->machine);
    outcome = machine_change(task, "releasing it in MAAS", "POST", "machines/ID/?op=release",
                             WORDS("comment", "rackwake"));
    state->keeps_os &= outcome == OUTCOME_INTENT;
    return outcome;
}

Outcome release_check(Task *task)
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
