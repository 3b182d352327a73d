/* Judges the commissioned machine and its root disk, then sets its storage layout and its interfaces. */
#include "provision/maas/interfaces.h"
#include "provision/maas/machine.h"
#include "provision/maas/results.h"
#include "provision/steps.h"

static Outcome check_root(Task *task, const json_t *results, const Disk *root)
{
    const Record *record = task->record;
    g_autofree char *held = results_disk_contents(results, root);
    DiskContents contents = {.blank = !held, .description = held};
    /* What our own failed deployment left may be written over, unless one has finished since. */
    bool finished = true;
    Outcome outcome = OUTCOME_DONE;
    if (held && record->install->phase == PHASE_WRITING && same(*record->root_disks, disk_id(root)))
        outcome = holding_was_deployed(task, &finished);
    contents.install_id = finished ? NULL : record->install->id;
    return outcome ? outcome : install_check_disk(task, root, &contents);
}

static Outcome inspect(Task *task, const json_t *machine)
{
    MachineState *state = machine_state(task);
    g_autoptr(json_t) results = NULL;
    Outcome outcome = install_check_machine(task, json_text(machine, "hardware_info/system_serial"),
                                            json_text(machine, "hardware_uuid"));
    if (outcome ||
        (outcome = machine_call(task, "GET", "nodes/ID/results/current-commissioning/",
                                WORDS("include_output", "1", "filters", RESOURCES_SCRIPT "," SUPPORT_SCRIPT),
                                &results)))
        return outcome;
    g_autoptr(GPtrArray) disks = results_disks(machine, results);
    const Disk *root = install_choose_disk(task, disks);
    if (!root || (outcome = check_root(task, results, root)))
        return root ? outcome : OUTCOME_STOP;
    state->root_disk = g_strdup(disk_id(root));
    state->spare_disks = json_array();
    FOR_EACH (const Disk, disk, disks) {
        json_t *id = json_at(json_array_get(json_at(machine, "physicalblockdevice_set"), disk_i), "id");
        g_autofree char *held = disk == root ? NULL : results_disk_contents(results, disk);
        if (disk == root)
            state->root_device = json_integer_value(id);
        else if (held)
            json_array_append(state->spare_disks, id);
    }
    return OUTCOME_DONE;
}

/* Only a layout made after the boot disk is set puts /boot/efi on it too. */
static Outcome lay_out(Task *task, const json_t *machine)
{
    MachineState *state = machine_state(task);
    g_autofree char *device = g_strdup_printf("%" G_GINT64_FORMAT, state->root_device);
    g_autofree char *intent = g_strdup_printf("making %s its boot and root disk in MAAS", state->root_disk);
    g_autofree char *path = g_strdup_printf("nodes/ID/blockdevices/%s/?op=set_boot_disk", device);
    if (!task_intend(task, "%s", intent))
        return OUTCOME_INTENT;
    Outcome outcome = json_int(machine, "boot_disk/id") == state->root_device
                          ? OUTCOME_DONE
                          : machine_call(task, "POST", path, NULL, NULL);
    if (!outcome)
        outcome = machine_call(task, "POST", "machines/ID/?op=set_storage_layout",
                               WORDS("storage_layout", "flat", "root_device", device), NULL);
    state->laid_out = !outcome;
    return outcome;
}

/* A deployment wipes the superblock of every disk that MAAS knows of, so it must not know those that hold
 * data. The next commissioning finds them again. */
static Outcome hide_spare_disks(Task *task, const json_t *machine)
{
    json_t *devices = json_at(machine, "physicalblockdevice_set"), *spare = machine_state(task)->spare_disks;
    for (size_t i = json_array_size(devices); i-- > 0;) {
        const json_t *device = json_array_get(devices, i);
        bool holds_data = false;
        for (size_t j = 0; j < json_array_size(spare); j++)
            holds_data |= json_equal(json_array_get(spare, j), json_at(device, "id"));
        if (!holds_data)
            continue;
        g_autofree char *path =
            g_strdup_printf("nodes/ID/blockdevices/%" G_GINT64_FORMAT "/", json_int(device, "id"));
        g_autofree char *intent =
            g_strdup_printf("hiding the disk %s from MAAS, to keep its data", json_text(device, "name"));
        Outcome outcome = machine_change(task, intent, "DELETE", path, NULL);
        if (outcome)
            return outcome;
        json_array_remove(devices, i);
    }
    return OUTCOME_DONE;
}

static Outcome prepare(Task *task)
{
    MachineState *state = machine_state(task);
    const json_t *machine;
    if (!state->commissioned)
        return OUTCOME_DONE;
    Outcome outcome = machine_get(task, &machine);
    if (outcome)
        return outcome;
    if (machine_status(machine) != STATUS_READY)
        return machine_in_use(task, machine, NOT_OUR_DOING);
    if ((outcome = interfaces_check_vlan(task)) ||
        (!state->spare_disks && (outcome = inspect(task, machine))) ||
        (!state->laid_out && (outcome = lay_out(task, machine))))
        return outcome;
    outcome = hide_spare_disks(task, state->machine);
    return outcome ? outcome : interfaces_build(task, state->machine);
}

const Step maas_prepare_step = {"prepare", prepare, true, NULL};
