#include "vm-lab/tools/journal.h"

#include "vm-lab/machine/machine.h"
#include "vm-lab/tools/gpu.h"

static char *kernel_log(const Machine *machine)
{
    const char *xid = machine_fault(machine, "xid");
    g_autoptr(GArray) gpus = simulated_gpus(machine);
    GString *text =
        g_string_new("rackwake: kernel log from journalctl\n[    0.000000] Linux version 5.15.0-91-generic\n"
                     "[    4.310552] nvme nvme0: Shutdown timeout set to 8 seconds\n");
    if (xid)
        g_string_append_printf(
            text, "[  212.004817] NVRM: Xid (PCI:0000:%02x:00): %s, pid=4242, name=python3, %s\n",
            card_bus(gpus->len ? g_array_index(gpus, guint, gpus->len - 1) : 0), xid,
            same(xid, "79") ? "GPU has fallen off the bus." : "Ch 00000010");
    g_string_append_printf(text, "rackwake: end of %d lines\n", xid ? 3 : 2);
    return g_string_free(text, FALSE);
}

void journal_end_boot(Machine *machine, bool cleanly)
{
    System *system = machine->system;
    g_free(system->last_log);
    system->last_log = kernel_log(machine);
    system->was_shut_down = cleanly;
}

char *answers_journal(const Machine *machine, const char *file, int *status)
{
    if (same(file, "dmesg.txt"))
        return kernel_log(machine);
    if (!same(file, "last-boot.txt") && !same(file, "last-boot-dmesg.txt"))
        return NULL;
    const System *system = machine->system;
    if (!system || !system->last_log || machine_fault(machine, "no-journal")) {
        *status = 1;
        return g_strdup("");
    }
    if (same(file, "last-boot-dmesg.txt"))
        return g_strdup(system->last_log);
    return g_strdup(system->was_shut_down ? "shutdown=System is powering down.\n" : "shutdown=\n");
}
