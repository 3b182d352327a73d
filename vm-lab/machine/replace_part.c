#include "vm-lab/machine/replace_part.h"

#include "vm-lab/bmc/bios.h"
#include "vm-lab/machine/machine.h"

#include <errno.h>
#include <unistd.h>

/* "X" becomes "X-R1", and that "X-R2". NVMe allows 20 characters. */
static void renumber(char **serial)
{
    const char *mark = g_strrstr(*serial, "-R");
    int stem = (int)MIN(mark ? (size_t)(mark - *serial) : strlen(*serial), 15);
    g_autofree char *old = *serial;
    *serial = g_strdup_printf("%.*s-R%d", stem, old,
                              mark ? (int)g_ascii_strtoull(mark + 2, NULL, 10) % 999 + 1 : 1);
}

static void next_digit(char *digit)
{
    *digit = "0123456789abcdef"[(g_ascii_xdigit_value(*digit) + 1) % 16];
}

/* The BMC, the BIOS's settings and the boot entries are on the board. The network cards are not. */
static bool fit_board(Machine *machine, G_GNUC_UNUSED const char *which, G_GNUC_UNUSED GError **error)
{
    g_autofree char *nvram = g_strdup_printf("%s/%s.nvram", machine->lab->directory, machine->name);
    unlink(nvram);
    renumber(&machine->serial);
    next_digit(&machine->uuid[strlen(machine->uuid) - 2]);
    json_object_update_new(machine->bios, bios_defaults(machine->vendor));
    json_object_update(machine->bios, machine->free_bios);
    json_object_clear(machine->pending_bios);
    json_object_clear(machine->sessions);
    set_text(&machine->password, machine->factory_password);
    machine->lacks_boot_entry = true;
    machine->boards++;
    return true;
}

static bool fit_nic(Machine *machine, const char *which, GError **error)
{
    Port *port = machine_find_port(machine, which, error);
    if (port)
        next_digit(&port->mac[strlen("52:54:")]);
    return port;
}

static bool fit_drive(Machine *machine, const char *which, GError **error)
{
    FOR_EACH (Drive, drive, machine->drives) {
        if (which && !same(drive->serial, which))
            continue;
        if (machine->is_vm && (truncate(drive->path, 0) < 0 || truncate(drive->path, drive->bytes) < 0))
            return fail(error, ERR_SYSTEM, "cannot empty %s: %s", drive->path, g_strerror(errno));
        renumber(&drive->serial);
        g_clear_pointer(&drive->wwn, g_free);
        machine_empty_drive(machine, drive);
        drive->wipes = 0;
        return true;
    }
    return fail(error, ERR_INPUT, "%s has no such disk", machine->name);
}

static bool fit_gpu(Machine *machine, G_GNUC_UNUSED const char *which, GError **error)
{
    Card *card = (Card *)machine_last_gpu(machine);
    if (card)
        card->generation++;
    return card || fail(error, ERR_INPUT, "%s has no GPU", machine->name);
}

bool replace_part(Machine *machine, const char *part, const char *which, GError **error)
{
    static const struct {
        const char *part;
        bool (*fit)(Machine *machine, const char *which, GError **error);
    } kinds[] = {{"board", fit_board}, {"nic", fit_nic}, {"drive", fit_drive}, {"gpu", fit_gpu}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (same(kinds[i].part, part)) {
            g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
            machine_power_off(machine);
            return kinds[i].fit(machine, which, error);
        }
    return fail(error, ERR_INPUT, "a part is board, nic, drive or gpu; not '%s'", part);
}
