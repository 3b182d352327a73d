/* Ends with a MAAS machine that has the host's MACs, name and power type, and is free to commission. */
#include "provision/maas/follow.h"
#include "provision/steps.h"

static char *hostname_of(const Host *host)
{
    return g_ascii_strdown(host->name, (gssize)strcspn(host->name, "."));
}

static const char *power_type_of(const Task *task)
{
    return maas_owns_power(task) ? "redfish" : "manual";
}

/* The credentials have just worked for us. With wrong ones, MAAS would retry until the BMC locks the account.
 */
static void add_identity(Task *task, GStrvBuilder *fields)
{
    const Host *host = task->host;
    g_autofree char *hostname = hostname_of(host), *system_id = g_path_get_basename(task->bmc_memory.system);
    g_strv_builder_add_many(fields, "hostname", hostname, "power_type", power_type_of(task), NULL);
    if (maas_owns_power(task))
        g_strv_builder_add_many(fields, "power_parameters_power_address", host->bmc.address,
                                "power_parameters_power_user", host->bmc.username,
                                "power_parameters_power_pass", secret_value(host->bmc.password),
                                "power_parameters_node_id", system_id, NULL);
}

static Outcome create(Task *task)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "architecture", "amd64/generic", "commission", "false", NULL);
    machine_add_macs(task, builder, "mac_addresses");
    add_identity(task, builder);
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    task->record->install->created = true;
    Outcome outcome = machine_change(task, "creating its machine in MAAS", "POST", "machines/",
                                     (const char *const *)fields);
    machine_state(task)->power_set = !outcome;
    return outcome;
}

static Outcome set_identity(Task *task, const json_t *machine)
{
    MachineState *state = machine_state(task);
    g_autofree char *hostname = hostname_of(task->host);
    if (same(json_text(machine, "hostname"), hostname) &&
        same(json_text(machine, "power_type"), power_type_of(task)) &&
        (state->power_set || !maas_owns_power(task)))
        return OUTCOME_DONE;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_identity(task, builder);
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    Outcome outcome = machine_change(task, "setting its name and power type in MAAS", "PUT", "machines/ID/",
                                     (const char *const *)fields);
    state->power_set = !outcome;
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
        Outcome outcome = machine_call(task, "PUT", path, WORDS("mac_address", mac), NULL);
        if (outcome)
            return outcome;
        json_put(port, "mac_address", mac);
        task_note(task, "gave MAAS the new MAC %s", mac);
    }
    if (!maas_owns_power(task) || !task->bmc_answered || !task->bmc_memory.system)
        return OUTCOME_DONE;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_identity(task, builder);
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    return machine_call(task, "PUT", "machines/ID/", (const char *const *)fields, NULL);
}

static Outcome delete_machine(Task *task, const char *intent)
{
    Outcome outcome = machine_change(task, intent, "DELETE", "machines/ID/", NULL);
    if (outcome)
        return outcome;
    set_text(&task->record->maas_id, NULL);
    set_text(&task->record->maas_mirrored, NULL);
    g_clear_pointer(&machine_state(task)->machine, json_delete);
    machine_state(task)->read_at = 0;
    return OUTCOME_DONE;
}

Outcome enlist_release(Task *task, const json_t *machine)
{
    Record *record = task->record;
    Status status = machine_status(machine);
    if (status == STATUS_RELEASING || status == STATUS_ERASING)
        return follow_machine(task, machine, "MAAS to release it", task->job->site->timeouts.deploy,
                              CODE_MAAS_ERROR);
    if (machine_state(task)->following == STATUS_RELEASING ||
        machine_state(task)->following == STATUS_ERASING) {
        g_autofree char *reason = follow_last_error(task);
        return task_stop(task, CODE_MAAS_ERROR, NULL, "MAAS failed to release it: %s", reason);
    }
    /* Only a reprovision has told the operator of that. */
    if (maas_of(task)->erases_on_release && !task->job->reprovision)
        return task_stop(task, CODE_MAAS_ERASE_ALL, "MAAS",
                         "it is %s, and releasing it would make MAAS erase all of its disks",
                         json_text(machine, "status_name"));
    if (task->job->reprovision && record->install->phase == PHASE_PREPARING) {
        g_free(record->install->replaces);
        record->install->replaces = holding_deployment(machine);
    }
    follow_begin(task);
    /* A released machine is no installed host, although its disk is as yet untouched. */
    record->has_os = false;
    record->install->releasing = true;
    if (!record->os_id)
        record->os_id = g_strdup(record->install->id);
    return machine_change(task, "releasing it in MAAS", "POST", "machines/ID/?op=release",
                          WORDS("comment", "rackwake"));
}

static Outcome abort_commissioning(Task *task)
{
    Outcome outcome = machine_change(task, "aborting its unfinished commissioning in MAAS", "POST",
                                     "machines/ID/?op=abort", NULL);
    if (outcome)
        return outcome;
    machine_state(task)->read_at = 0; /* the reply shows the old status */
    return task->tries++ < 2
               ? outcome
               : task_stop(task, CODE_MAAS_ERROR, NULL, "it stays Commissioning although that was aborted");
}

/* It stays off until its record is right: otherwise it may enlist itself over that record. */
static Outcome keep_off(Task *task)
{
    /* A release that erases the disks boots the machine again. */
    if (machine_state(task)->following || task->installer_at_work ||
        same(task->record->hardware->power, "off"))
        return OUTCOME_DONE;
    task->record->install->started = true;
    return power_reach(task, false, task->os_answered);
}

/* Makes one change towards the goal, or sets *ready. */
static Outcome advance(Task *task, bool *ready)
{
    const json_t *machine;
    Outcome outcome = machine_find(task, &machine);
    if (outcome || !machine)
        return outcome ? outcome : create(task);
    if ((outcome = holding_judge(task, machine)))
        return outcome;
    set_text(&task->record->maas_id, json_text(machine, "system_id"));
    Status status = machine_status(machine);
    bool is_free = status == STATUS_NEW || status == STATUS_READY || status == STATUS_FAILED_COMMISSIONING;
    task->installer_at_work &= !is_free;
    if (task->installer_at_work && status != STATUS_RELEASING && status != STATUS_ERASING) {
        *ready = true;
        return OUTCOME_DONE;
    }
    if (status == STATUS_COMMISSIONING || status == STATUS_TESTING)
        return abort_commissioning(task);
    if (status == STATUS_DEPLOYED && task->record->install->phase != PHASE_PREPARING)
        return machine_in_use(task, machine, NOT_OUR_DOING);
    if (!is_free)
        return enlist_release(task, machine);
    machine_state(task)->following = 0;
    if (!machine_interface(machine, claim_boot_port(task)->mac) && !machine_state(task)->power_set)
        return delete_machine(task, "deleting its MAAS machine, which lacks the boot port's MAC");
    outcome = set_identity(task, machine);
    *ready = !outcome;
    return outcome;
}

static Outcome enlist(Task *task)
{
    if (task->record->install->phase == PHASE_WRITTEN)
        return OUTCOME_DONE;
    Outcome outcome = keep_off(task);
    for (bool ready = false; !outcome && !ready;)
        outcome = advance(task, &ready);
    return outcome;
}

/* A Ready machine over somebody's data is an invitation to deploy it. */
Outcome enlist_put_back(Task *task)
{
    const json_t *machine;
    if (!task->record->install->created || !task->record->maas_id || task->record->os_id)
        return OUTCOME_DONE;
    Outcome outcome = machine_find(task, &machine);
    return outcome || !machine || machine_status(machine) != STATUS_READY
               ? outcome
               : delete_machine(task, "deleting the MAAS machine that was made for it");
}

const Step maas_enlist_step = {"enlist", enlist, true, NULL};
