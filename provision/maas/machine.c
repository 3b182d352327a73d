#include "provision/maas/machine.h"

#include "base/clock.h"
#include "provision/access/passwords.h"
#include "provision/maas/history.h"

#define FRESH_SECONDS 10.0
#define LONGEST_PAUSE_SECONDS 15.0
#define MAX_REFUSALS 2 /* the first may be a race, which a new read shows */

Maas *maas_of(const Task *task)
{
    return (Maas *)task->shared->installer;
}

static void clear_state(void *data)
{
    MachineState *state = data;
    json_decref(state->machine);
    json_decref(state->written_devices);
    g_free(state->root_disk);
    g_free(state->id_at_gate);
}

MachineState *machine_state(const Task *task)
{
    static const StateKind kind = {.size = sizeof(MachineState), .clear = clear_state};
    return task_state(task, &kind);
}

bool machine_is_commissioned(const Task *task)
{
    return machine_state(task)->commissioned;
}

Status machine_status(const json_t *machine)
{
    return (Status)json_int(machine, "status");
}

bool machine_holds_system(const json_t *machine)
{
    return machine_status(machine) == STATUS_DEPLOYED || machine_status(machine) == STATUS_DEPLOYING;
}

bool machine_is_working(const json_t *machine)
{
    Status status = machine_status(machine);
    return status == STATUS_COMMISSIONING || status == STATUS_TESTING || status == STATUS_DEPLOYING ||
           status == STATUS_RELEASING || status == STATUS_ERASING;
}

static void copy_keys(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_set(to, *keys, json_object_get(from, *keys));
}

/* Thousands are kept at once, so only what is read is. An install reads the devices only between its
 * operations, and the ports also before an erase. */
static void keep(Task *task, const json_t *machine)
{
    MachineState *state = machine_state(task);
    json_decref(state->machine);
    state->machine = machine ? json_object() : NULL;
    state->read_at = clock_now();
    copy_keys(state->machine, machine,
              WORDS("system_id", "hostname", "status", "status_name", "owner", "locked", "pool", "tag_names",
                    "power_type", "architecture", "ip_addresses", "hardware_uuid", "hardware_info",
                    "current_commissioning_result_id", "current_installation_result_id"));
    if (!install_is_needed(task) ||
        (!machine_is_working(machine) && machine_status(machine) != STATUS_DEPLOYED))
        copy_keys(state->machine, machine, WORDS("interface_set", "physicalblockdevice_set", "boot_disk"));
    else if (task->options->erase_data)
        copy_keys(state->machine, machine, WORDS("interface_set"));
}

Outcome machine_failed(Task *task, const GError *error)
{
    MachineState *state = machine_state(task);
    Maas *maas = maas_of(task);
    if (!maas->client)
        return task_stop(task, CODE_MAAS_ERROR, NULL, "%s", error->message);
    state->read_at = 0;
    if (!state->failing_since)
        state->failing_since = maas_clock(maas->client);
    bool is_outage = maas_outage_seconds(maas->client) > 0;
    double failing_for = maas_clock(maas->client) - state->failing_since;
    bool may_pass = error->code == ERR_BUSY && maas->events && !task_is_cancelled(task);
    if (error->code == ERR_CANCELLED || (may_pass && is_outage))
        return task_wait(task, 0.5, "MAAS to answer");
    /* Each try costs MAAS a read and the request, so the pause doubles. */
    if (may_pass && failing_for < task->site->timeouts.maas)
        return task_sleep(task, CLAMP(failing_for, 0.5, LONGEST_PAUSE_SECONDS), "MAAS to answer");
    if (error->code != ERR_BUSY && ++state->refusals < MAX_REFUSALS)
        return task_wait(task, 0.2, "MAAS to answer");
    state->refusals = 0;
    g_autoptr(GString) said = g_string_new(error->message);
    passwords_scrub(task->host, said);
    return task_stop(task, CODE_MAAS_ERROR, NULL, "%s", said->str);
}

json_t *machine_try(Task *task, const char *method, const char *path, const char *const *fields,
                    GError **error)
{
    const char *id =
        task->record->maas_id ? task->record->maas_id : json_text(machine_state(task)->machine, "system_id");
    g_autofree char *escaped = g_uri_escape_string(id ? id : "", NULL, FALSE);
    g_autoptr(GString) target = g_string_new(path);
    g_string_replace(target, "ID", escaped, 1);
    return maas_call(maas_of(task)->client, method, target->str, fields, error);
}

Outcome machine_call(Task *task, const char *method, const char *path, const char *const *fields,
                     json_t **reply)
{
    MachineState *state = machine_state(task);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) answer = machine_try(task, method, path, fields, &error);
    if (!answer)
        return machine_failed(task, error);
    /* A read that works says nothing of the change that keeps failing. */
    if (!same(method, "GET")) {
        state->failing_since = 0;
        state->refusals = 0;
    }
    if (json_text(answer, "system_id") && json_text(answer, "hostname"))
        keep(task, answer);
    else if (state->read_at) /* time spent queueing for this call does not age what we know */
        state->read_at = clock_now();
    if (reply)
        *reply = g_steal_pointer(&answer);
    return OUTCOME_DONE;
}

Outcome machine_change(Task *task, const char *intent, const char *method, const char *path,
                       const char *const *fields)
{
    return task_intend(task, "%s", intent) ? machine_call(task, method, path, fields, NULL) : OUTCOME_INTENT;
}

Outcome machine_read_events(Task *task, json_t **events)
{
    return machine_call(task, "GET", "events/?op=query&id=ID", WORDS("limit", G_STRINGIFY(HISTORY_LENGTH)),
                        events);
}

void machine_add_macs(Task *task, GStrvBuilder *fields, const char *name)
{
    const Hardware *hardware = record_hardware(task->record);
    const Nic *first = install_boot_port(task);
    if (first)
        g_strv_builder_add_many(fields, name, first->mac, NULL);
    FOR_EACH (const Nic, nic, hardware->nics)
        if (nic != first && !same(nic->kind, "bmc-link") && !same(nic->kind, "infiniband"))
            g_strv_builder_add_many(fields, name, nic->mac, NULL);
    JSON_EACH (mac, hardware->nics ? NULL : json_at(record_section(task->record, SECTION_PORTS), "macs"))
        g_strv_builder_add_many(fields, name, json_string_value(mac), NULL);
}

bool machine_has_address(const json_t *machine, const Host *host)
{
    JSON_EACH (address, json_at(machine, "ip_addresses"))
        if (same(json_string_value(address), host->address))
            return true;
    return false;
}

json_t *machine_interface(const json_t *machine, const char *mac)
{
    size_t i;
    json_t *interface;
    json_array_foreach (json_at(machine, "interface_set"), i, interface)
        if (same(json_text(interface, "type"), "physical") &&
            same_nocase(json_text(interface, "mac_address"), mac))
            return interface;
    return NULL;
}

static Outcome search(Task *task)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    machine_add_macs(task, builder, "mac_address");
    g_auto(GStrv) fields = g_strv_builder_end(builder);
    g_autoptr(json_t) found = NULL;
    /* Without a filter, this would list every machine. */
    Outcome outcome =
        *fields ? machine_call(task, "GET", "machines/", (const char *const *)fields, &found) : OUTCOME_DONE;
    if (outcome)
        return outcome;
    json_t *first = json_array_get(found, 0);
    const char *serial = json_text(first, "hardware_info/system_serial");
    for (size_t i = 1; i < json_array_size(found); i++)
        if (!same(json_text(json_array_get(found, i), "system_id"), json_text(first, "system_id")))
            return task_stop(task, CODE_MAAS_CONFLICT, NULL,
                             "its MACs belong to two machines in MAAS, %s and %s",
                             json_text(first, "hostname"), json_text(json_array_get(found, i), "hostname"));
    /* With a MAC and the address of a host that has its system, it is that host before its new board. */
    const Record *record = task->record;
    const char *uuid = json_text(first, "hardware_uuid");
    bool is_former_self = record->has_os && machine_has_address(first, task->host);
    Hardware by_system = {.serial = record->system_serial, .uuid = record->system_uuid};
    if (first && !is_former_self &&
        hardware_is(record_hardware(record)->nics ? record_hardware(record) : &by_system, serial, uuid) ==
            IDENTITY_OTHER)
        return task_stop(task, CODE_MAAS_CONFLICT, NULL,
                         "one of its MACs belongs to %s in MAAS, which is another machine (serial %s)",
                         json_text(first, "hostname"), serial);
    keep(task, first);
    return OUTCOME_DONE;
}

static Outcome read_again(Task *task)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) machine =
        task->record->maas_id ? machine_try(task, "GET", "machines/ID/", NULL, &error) : NULL;
    if (error && error->code != ERR_MISSING)
        return machine_failed(task, error);
    if (machine && !json_text(machine, "system_id"))
        return machine_failed(
            task, &(GError){RW_ERROR, ERR_BUSY, "MAAS answered with something other than a machine"});
    if (machine) {
        keep(task, machine);
        return OUTCOME_DONE;
    }
    set_text(&task->record->maas_id, NULL);
    return search(task);
}

Outcome machine_in_use(Task *task, const json_t *machine, const char *why)
{
    install_progress(task)->claimed = false;
    return task_stop(task, CODE_HOST_IN_USE, "MAAS", "MAAS has it as %s, %s, %s",
                     json_text(machine, "hostname"), json_text(machine, "status_name"), why);
}

Outcome machine_find(Task *task, const json_t **machine)
{
    MachineState *state = machine_state(task);
    Maas *maas = maas_of(task);
    g_autoptr(GError) error = NULL;
    if (!maas_connect(maas, &error))
        return machine_failed(task, error);
    const char *id = task->record->maas_id ? task->record->maas_id : json_text(state->machine, "system_id");
    bool news = id && maas->events && install_is_needed(task) && events_renew(maas->events, id, task);
    bool followed = state->following && machine_is_working(state->machine);
    Outcome outcome = news || !state->read_at || (!followed && clock_now() - state->read_at > FRESH_SECONDS)
                          ? read_again(task)
                          : OUTCOME_DONE;
    if (outcome)
        return outcome;
    *machine = state->machine;
    const char *owner = json_text(*machine, "owner"), *const *owners = task->site->maas.owners;
    if (!owner || same(owner, maas->username) || (owners && g_strv_contains(owners, owner)))
        return OUTCOME_DONE;
    g_autofree char *why = g_strdup_printf("owned by the user '%s'", owner);
    return machine_in_use(task, *machine, why);
}

Outcome machine_get(Task *task, const json_t **machine)
{
    Outcome outcome = machine_find(task, machine);
    return outcome || task->record->maas_id
               ? outcome
               : task_stop(task, CODE_MAAS_ERROR, NULL, "its machine has been deleted from MAAS");
}

json_t *machine_list(Task *task, const char *const *filter, GError **error)
{
    if (!maas_connect(maas_of(task), error))
        return NULL;
    /* Without a filter, this would list every machine. */
    return *filter ? maas_call(maas_of(task)->client, "GET", "machines/", filter, error) : json_array();
}

json_t *machine_read_by_id(Task *task, const char *id, GError **error)
{
    g_autoptr(json_t) found = id ? machine_list(task, WORDS("id", id), error) : NULL;
    return json_incref(json_array_get(found, 0));
}
