#include "vm-lab/machine.h"

void system_free(System *system)
{
    if (!system)
        return;
    g_free(system->address);
    g_free(system->user);
    g_free(system->authorized_keys);
    g_free(system->instance);
    g_free(system->host_keys[0]);
    g_free(system->host_keys[1]);
    g_free(system);
}

static void port_free(void *data)
{
    Port *port = data;
    g_free(port->id);
    g_free(port->mac);
    g_free(port->tap);
    g_free(port->planned);
    g_free(port->cable);
    g_free(port);
}

static void drive_free(void *data)
{
    Drive *drive = data;
    g_free(drive->serial);
    g_free(drive->path);
    g_free(drive);
}

Machine *machine_new(Lab *lab, const char *name)
{
    Machine *machine = g_new(Machine, 1);
    *machine = (Machine){
        .lab = lab,
        .index = lab->machines->len + 1,
        .name = g_strdup(name),
        .uuid = g_strdup_printf("1ab0%04x-0a0b-4c0d-8e0f-000000000001", lab->machines->len + 1),
        .memory_mib = 1024,
        .ports = g_ptr_array_new_with_free_func(port_free),
        .drives = g_ptr_array_new_with_free_func(drive_free),
        .cards = g_ptr_array_new_with_free_func(g_free),
        .faults = json_object(),
        .bios = json_pack("{ss ss ss ss si sb}", "BootMode", "Uefi", "SysProfile", "Balanced", "LogicalProc",
                          "Enabled", "NumLock", "On", "PowerOnDelay", 60, "QuietBoot", true),
        .pending_bios = json_object(),
        .boot_target = g_strdup("None"),
        .boot_enabled = g_strdup("Disabled"),
        .sessions = json_object(),
        .writes = json_array(),
    };
    g_mutex_init(&machine->mutex);
    g_ptr_array_add(lab->machines, machine);
    return machine;
}

void machine_free(Machine *machine)
{
    g_free(machine->name);
    g_free(machine->serial);
    g_free(machine->uuid);
    g_free(machine->bmc_address);
    g_ptr_array_unref(machine->ports);
    g_ptr_array_unref(machine->drives);
    g_ptr_array_unref(machine->cards);
    system_free(machine->system);
    json_decref(machine->faults);
    json_decref(machine->bios);
    json_decref(machine->pending_bios);
    g_free(machine->boot_target);
    g_free(machine->boot_enabled);
    json_decref(machine->sessions);
    json_decref(machine->writes);
    g_mutex_clear(&machine->mutex);
    g_free(machine);
}

bool machine_is_on(Machine *machine)
{
    return machine->backend->is_running(machine);
}

bool machine_power_on(Machine *machine, GError **error)
{
    bool netboot = same(machine->boot_target, "Pxe") && !same(machine->boot_enabled, "Disabled");
    if (!machine_fault(machine, "stuck-in-post")) {
        if (!machine_fault(machine, "ignores-bios"))
            json_object_update(machine->bios, machine->pending_bios);
        json_object_clear(machine->pending_bios);
        if (same(machine->boot_enabled, "Once")) {
            set_text(&machine->boot_target, "None");
            set_text(&machine->boot_enabled, "Disabled");
        }
        machine->netboots += netboot;
    }
    machine->boots++;
    return machine->backend->start(machine, netboot, error);
}

void machine_power_off(Machine *machine)
{
    machine->backend->stop(machine);
}

const char *machine_fault(const Machine *machine, const char *name)
{
    return json_text(machine->faults, name);
}

bool machine_has_drive(const Machine *machine, const Drive *drive)
{
    return !machine_fault(machine, "missing-drive") ||
           drive != machine->drives->pdata[machine->drives->len - 1];
}
