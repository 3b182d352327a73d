#include "vm-lab/netboot/erase.h"

#include "base/clock.h"
#include "vm-lab/machine/machine.h"
#include "vm-lab/netboot/write.h"

#define MARKS_STAY "the drive reported success, but 32 of 32 marks are still there"

static const char *const *methods_of(const Drive *drive)
{
    static const char *const all[] = {"sanitize-block", "format", "discard", "overwrite", NULL};
    if (drive->bus != BUS_NVME)
        return all + 2;
    return drive->erasing == ERASING_SANITIZES ? all : all + 1;
}

static void try_methods(Machine *machine, Drive *drive, GString *state)
{
    for (const char *const *method = methods_of(drive); *method; method++) {
        bool is_discard = same(*method, "discard");
        machine_note_write(machine, drive, *method);
        if (drive->erasing == ERASING_KEEPS_DATA || (is_discard && drive->erasing == ERASING_FAKES_DISCARD)) {
            g_string_append_printf(state, "%s=" MARKS_STAY "\n", *method);
        } else if (is_discard) {
            g_string_append(state, "discard=it removed the marks, but a discard need not erase\n");
        } else {
            machine_empty_drive(machine, drive);
            g_string_append_printf(state, "method=%s\nmarks=32\n", *method);
            return;
        }
    }
}

static void erase_drive(Netboot *netboot, const json_t *variables)
{
    if (!netboot_pass(netboot, "erase"))
        return;
    Machine *machine = netboot->machine;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    const char *name = json_text(variables, "disk");
    g_autoptr(GString) state = g_string_new(json_text(netboot->erases, name));
    g_autoptr(GError) error = NULL;
    Drive *drive = write_confirm_disk(machine, variables, &error);
    if (drive)
        try_methods(machine, drive, state);
    else
        g_string_append_printf(state, "trouble=%s\n", error->message);
    g_string_append_printf(state, "ended=%.0f\n", clock_wall());
    json_put(netboot->erases, name, state->str);
}

void erase_start(Netboot *netboot, const json_t *variables)
{
    const char *name = json_text(variables, "disk");
    g_autofree char *id_line = g_strdup_printf("disk_id=%s\n", json_text(variables, "disk_id"));
    if (!netboot->erases)
        netboot->erases = json_object();
    if (json_text(netboot->erases, name) && g_str_has_prefix(json_text(netboot->erases, name), id_line))
        return;
    json_give(netboot->erases, name, g_strdup_printf("%sstarted=%s\n", id_line, json_text(variables, "now")));
    netboot_detach(netboot, erase_drive, json_deep_copy(variables));
}
