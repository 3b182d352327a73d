#include "provision/maas/settings.h"

#include "provision/access/connection.h"

char *settings_hostname(const Host *host)
{
    return g_ascii_strdown(host->name, (gssize)strcspn(host->name, "."));
}

bool settings_have_driver(const json_t *machine)
{
    const char *type = json_text(machine, "power_type");
    return type && *type && !same(type, "manual");
}

/* MAAS can only ask for PXE. */
static bool wants_redfish(const Task *task)
{
    return task->site->maas.owns_power && task->host->boot_method == BOOT_PXE;
}

bool settings_leave_manual(const Task *task, const json_t *machine)
{
    return !wants_redfish(task) && !settings_have_driver(machine);
}

/* The credentials have just worked for us. With wrong ones, MAAS would retry until the BMC locks the account.
 */
static void add_power(Task *task, GStrvBuilder *fields, bool redfish)
{
    const Host *host = task->host;
    g_strv_builder_add_many(fields, "power_type", redfish ? "redfish" : "manual", NULL);
    if (!redfish)
        return;
    g_autofree char *system_id = g_path_get_basename(connection_memory(task)->system);
    g_strv_builder_add_many(fields, "power_parameters_power_address", host->bmc.address,
                            "power_parameters_power_user", host->bmc.username, "power_parameters_power_pass",
                            connection_password(task), "power_parameters_node_id", system_id, NULL);
}

void settings_add(Task *task, GStrvBuilder *fields)
{
    g_autofree char *hostname = settings_hostname(task->host);
    g_strv_builder_add_many(fields, "hostname", hostname, NULL);
    add_power(task, fields, wants_redfish(task));
}

static Outcome put_power(Task *task, bool redfish)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_power(task, builder, redfish);
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    if (!install_is_needed(task))
        return machine_call(task, "PUT", "machines/ID/", (const char *const *)fields, NULL);
    return machine_change(task, "setting its power type in MAAS", "PUT", "machines/ID/",
                          (const char *const *)fields);
}

/* Only the login of our own account is ever replaced, by the one that works now. */
static Outcome renew_login(Task *task)
{
    MachineState *state = machine_state(task);
    const Host *host = task->host;
    state->foreign_power = true;
    if (!same(json_text(state->machine, "power_type"), "redfish"))
        return OUTCOME_DONE;
    g_autoptr(json_t) login = NULL;
    Outcome outcome = machine_call(task, "GET", "machines/ID/?op=power_parameters", NULL, &login);
    if (outcome || !same(json_text(login, "power_user"), host->bmc.username))
        return outcome;
    state->foreign_power = false;
    g_autofree char *system_id = g_path_get_basename(connection_memory(task)->system);
    if (same(json_text(login, "power_address"), host->bmc.address) &&
        same(json_text(login, "power_pass"), connection_password(task)) &&
        same(json_text(login, "node_id"), system_id))
        return OUTCOME_DONE;
    return put_power(task, true);
}

Outcome settings_check(Task *task, const json_t *machine)
{
    const Operation *operation = task->record->operation;
    if (task->host->boot_method == BOOT_PXE || !settings_have_driver(machine) ||
        (operation && operation->install.created))
        return OUTCOME_DONE;
    return task_stop(task, CODE_MAAS_POWER_TYPE, "MAAS",
                     "it boots by HTTP, but with the power type %s MAAS would start it by PXE",
                     json_text(machine, "power_type"));
}

void settings_plan(Task *task, const json_t *machine)
{
    g_autofree char *hostname = settings_hostname(task->host);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "take over the machine %s in MAAS", json_text(machine, "hostname"));
    if (settings_have_driver(machine))
        g_string_append_printf(text, ", which keeps powering it by %s", json_text(machine, "power_type"));
    if (!same(json_text(machine, "hostname"), hostname))
        g_string_append_printf(text, ", and name it %s once it has proved free", hostname);
    json_append_to(task->report, "changes", text->str);
}

static Outcome prepare(Task *task, const json_t *machine)
{
    const char *type = json_text(machine, "power_type");
    /* A machine that was enlisting itself as we made its record may have written over that. */
    if (task->record->operation->install.created && !same(type, wants_redfish(task) ? "redfish" : "manual"))
        return put_power(task, wants_redfish(task));
    if (settings_have_driver(machine))
        return renew_login(task);
    return same(type, "manual") ? OUTCOME_DONE : put_power(task, false);
}

Outcome settings_prepare(Task *task)
{
    MachineState *state = machine_state(task);
    Outcome outcome = state->power_set ? OUTCOME_DONE : prepare(task, state->machine);
    state->power_set = !outcome;
    return outcome;
}

static Outcome hand_over(Task *task)
{
    if (!wants_redfish(task) || settings_have_driver(machine_state(task)->machine))
        return OUTCOME_DONE;
    return put_power(task, true);
}

Outcome settings_apply(Task *task)
{
    g_autofree char *hostname = settings_hostname(task->host);
    Outcome outcome = OUTCOME_DONE;
    if (!same(json_text(machine_state(task)->machine, "hostname"), hostname))
        outcome =
            machine_change(task, "naming it in MAAS", "PUT", "machines/ID/", WORDS("hostname", hostname));
    return outcome ? outcome : hand_over(task);
}

Outcome settings_renew(Task *task)
{
    return settings_have_driver(machine_state(task)->machine) ? renew_login(task) : hand_over(task);
}
