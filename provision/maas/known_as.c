/* MAAS's part of the identity gate: whether it knows a BMC's machine as another host. */
#include "provision/maas/machine.h"

static json_t *find_machines(Task *task, const Hardware *hardware, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    FOR_EACH (const Nic, nic, hardware->nics)
        if (nic_can_boot(nic))
            g_strv_builder_add_many(builder, "mac_address", nic->mac, NULL);
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    return machine_list(task, (const char *const *)fields, error);
}

static bool is_named(const Host *host, const char *hostname)
{
    size_t length = strcspn(host->name, ".");
    return hostname && strlen(hostname) == length && g_ascii_strncasecmp(host->name, hostname, length) == 0;
}

bool known_as_other_host(const Task *task, const char *hostname)
{
    FOR_EACH (const Host, host, task->site->hosts)
        if (host != task->host && is_named(host, hostname))
            return true;
    return false;
}

/* A machine that nobody uses is free to take under any name that is not another host's. */
static bool is_another_host(const Task *task, const json_t *machine)
{
    const char *hostname = json_text(machine, "hostname");
    if (same(json_text(machine, "system_id"), task->record->maas_id) || is_named(task->host, hostname))
        return false;
    if (machine_has_address(machine, task->host))
        return false;
    return machine_holds_system(machine) || machine_status(machine) == STATUS_ALLOCATED ||
           known_as_other_host(task, hostname);
}

Outcome known_as_check(Task *task, const Hardware *hardware, bool is_new)
{
    MachineState *state = machine_state(task);
    g_autoptr(GError) error = NULL;
    bool was_just_read =
        !is_new && state->read_at && !task->record->maas_id && record_hardware(task->record)->nics;
    g_autoptr(json_t) machines =
        was_just_read ? json_pack("[O*]", state->machine) : find_machines(task, hardware, &error);
    if (error && error->code == ERR_CANCELLED)
        return task_wait(task, 0.5, "MAAS to answer");
    if (error && (is_new || install_is_needed(task)))
        return task_stop(task, CODE_MAAS_ERROR, NULL,
                         "cannot ask whether MAAS knows the machine as another host: %s", error->message);
    set_text(&state->id_at_gate, json_text(json_array_get(machines, 0), "system_id"));
    JSON_EACH (machine, machines)
        if (is_another_host(task, machine))
            return task_stop(task, CODE_IDENTITY_DUPLICATE, json_text(machine, "hostname"),
                             "MAAS knows the BMC's machine as %s (%s)", json_text(machine, "hostname"),
                             json_text(machine, "status_name"));
    return OUTCOME_DONE;
}
