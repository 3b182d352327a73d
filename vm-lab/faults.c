#include "vm-lab/faults.h"

#include "base/text.h"

/* Most faults are only a flag that the BMC or the machine looks at. */
typedef struct {
    const char *name, *value, *meaning;
    bool (*apply)(Machine *machine, const char *value, bool present, GError **error);
} Fault;

static Port *find_port(const Machine *machine, const char *id, GError **error)
{
    FOR_EACH (Port, port, machine->ports)
        if (!id || same_nocase(port->id, id))
            return port;
    return fail_null(error, ERR_INPUT, "%s has no port '%s'; its ports are NIC.1 to NIC.%u", machine->name,
                     id, machine->ports->len);
}

static bool unplug(Machine *machine, const char *id, bool present, GError **error)
{
    if (id && !find_port(machine, id, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    FOR_EACH (Port, port, machine->ports)
        if (!id || same_nocase(port->id, id)) {
            port->unplugged = present;
            if (machine->backend)
                machine->backend->set_link(machine, port);
        }
    return true;
}

static void move_cable(Machine *machine, Port *port, const char *to)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    set_text(&port->cable, to);
}

static bool swap(Machine *machine, const char *value, bool present, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(value ? value : "", ":", 2);
    Machine *other = lab_find(machine->lab, parts[0]);
    if (!other)
        return fail(error, ERR_INPUT,
                    "swap needs the name of a machine, as in 'swap vm2' or 'swap vm2:NIC.2'");
    Port *ours = find_port(machine, other == machine ? NULL : parts[1], error),
         *theirs = ours ? find_port(other, parts[1], error) : NULL;
    if (!theirs)
        return false;
    move_cable(machine, ours, present ? theirs->planned : ours->planned);
    move_cable(other, theirs, present ? ours->planned : theirs->planned);
    return true;
}

static bool skew_clock(Machine *machine, const char *value, bool present, GError **error)
{
    gint64 seconds = 0;
    if (present && !g_ascii_string_to_signed(value, 10, -31536000, 31536000, &seconds, NULL))
        return fail(error, ERR_INPUT, "clock needs a number of seconds, up to a year either way");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    machine->clock_offset = seconds;
    return true;
}

static bool simulated_only(Machine *machine, G_GNUC_UNUSED const char *value, G_GNUC_UNUSED bool present,
                           GError **error)
{
    return !machine->is_vm || fail(error, ERR_INPUT, "a VM cannot have that fault");
}

static const Fault faults[] = {
    {"dead-bmc", NULL, "the BMC takes connections, and never answers", NULL},
    {"busy-bmc", NULL, "the BMC answers 503", NULL},
    {"wrong-password", NULL, "the BMC refuses every login", NULL},
    {"new-certificate", NULL, "the BMC shows another certificate", NULL},
    {"bmc-serial", "SERIAL", "the BMC reports this serial and another UUID; the machine keeps its own", NULL},
    {"stuck-power", NULL, "power requests are accepted, and do nothing", NULL},
    {"stuck-in-post", NULL, "it powers on, and never boots", NULL},
    {"ignores-bios", NULL, "pending BIOS settings are dropped at POST", NULL},
    {"shuffled-disks", NULL, "from the next boot, the disks are found in reverse order", NULL},
    {"missing-drive", NULL, "from the next boot, the last disk is gone", NULL},
    {"narrow-link", NULL, "the first card's switch uplink loses lanes (simulated only)", simulated_only},
    {"new-ssh-key", NULL, "the system shows another host key (simulated only)", simulated_only},
    {"clock", "SECONDS", "from the next boot, the RTC is this far ahead", skew_clock},
    {"unplugged", "PORT", "this port's cable is pulled", unplug},
    {"swap", "HOST[:PORT]", "its cable and that host's are in each other's switch ports", swap},
};

static const Fault *find_fault(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(faults) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (same(names[i] = faults[i].name, name))
            return &faults[i];
    return fail_null(error, ERR_INPUT, "there is no fault '%s'; did you mean '%s'?", name,
                     text_nearest(name, names));
}

bool fault_set(Machine *machine, const char *name, const char *value, bool present, GError **error)
{
    const Fault *fault = find_fault(name, error);
    if (!fault)
        return false;
    if (present && !fault->value != !value)
        return fail(error, ERR_INPUT, "the fault %s takes %s", name,
                    fault->value ? fault->value : "no value");
    g_mutex_lock(&machine->mutex);
    g_autofree char *known = g_strdup(value ? value : json_text(machine->faults, name));
    g_mutex_unlock(&machine->mutex);
    if (!present && !known)
        return fail(error, ERR_INPUT, "%s does not have the fault %s", machine->name, name);
    if (fault->apply && !fault->apply(machine, known, present, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    if (present)
        json_put(machine->faults, name, value ? value : "");
    else
        json_object_del(machine->faults, name);
    return true;
}

char *faults_describe(void)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autofree char *usage = g_strjoin(" ", faults[i].name, faults[i].value, NULL);
        g_string_append_printf(text, "  %-19s %s\n", usage, faults[i].meaning);
    }
    return g_string_free(text, FALSE);
}
