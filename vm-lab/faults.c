#include "vm-lab/faults.h"

#include "base/text.h"

/* Most faults are only a flag that the BMC or the machine looks at. */
typedef struct {
    const char *name, *value, *meaning;
    bool (*apply)(Machine *machine, const char *value, bool present, GError **error);
} Fault;

static void set_flag(Machine *machine, const char *name, const char *value, bool present)
{
    if (present)
        json_put(machine->faults, name, value ? value : "");
    else
        json_object_del(machine->faults, name);
}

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
    g_autofree char *back = g_strjoin(":", machine->name, parts[1], NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&other->mutex);
    set_flag(other, "swap", back, present);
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

static bool replace_board(Machine *machine, const char *value, bool present, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    if (!simulated_only(machine, value, present, error))
        return false;
    if (present == !!json_at(machine->faults, "new-board"))
        return true;
    g_autofree char *old = machine->serial;
    machine->serial = present ? g_strconcat(old, "B", NULL) : g_strndup(old, strlen(old) - 1);
    machine->uuid[strlen(machine->uuid) - 1] = present ? '2' : '1';
    FOR_EACH (Port, port, machine->ports)
        port->mac[strlen("52:54:0")] = present ? '1' : '0';
    return true;
}

static const Fault faults[] = {
    {"dead-bmc", NULL, "the BMC takes connections, and never answers", NULL},
    {"busy-bmc", NULL, "the BMC answers 503", NULL},
    {"wrong-password", NULL, "the BMC refuses every login", NULL},
    {"new-certificate", NULL, "the BMC shows another certificate", NULL},
    {"bmc-serial", "SERIAL", "the BMC reports this serial and another UUID; the machine keeps its own", NULL},
    {"failed-psu", NULL, "the second power supply is critical", NULL},
    {"stuck-power", NULL, "power requests are accepted, and do nothing", NULL},
    {"stuck-in-post", NULL, "it powers on, and never boots", NULL},
    {"ignores-bios", NULL, "pending BIOS settings are dropped at POST", NULL},
    {"shuffled-disks", NULL, "from the next boot, the disks are found in reverse order", NULL},
    {"missing-drive", NULL, "from the next boot, the last disk is gone", NULL},
    {"narrow-link", NULL, "the first card's switch uplink loses lanes (simulated only)", simulated_only},
    {"new-ssh-key", NULL, "the system shows another host key (simulated only)", simulated_only},
    {"new-board", NULL, "it has another serial, UUID and MACs (simulated only)", replace_board},
    {"fails-commissioning", "[once]", "MAAS's commissioning fails on it (simulated only)", simulated_only},
    {"fails-deployment", "[once]", "MAAS's deployment fails on it (simulated only)", simulated_only},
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

static bool repair_all(Machine *machine, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_mutex_lock(&machine->mutex);
        bool present = json_at(machine->faults, faults[i].name);
        g_mutex_unlock(&machine->mutex);
        if (present && !fault_set(machine, faults[i].name, NULL, false, error))
            return false;
    }
    return true;
}

bool fault_set(Machine *machine, const char *name, const char *value, bool present, GError **error)
{
    if (!present && same(name, "all"))
        return repair_all(machine, error);
    const Fault *fault = find_fault(name, error);
    if (!fault)
        return false;
    if (present && !fault->value != !value && !(fault->value && *fault->value == '['))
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
    set_flag(machine, name, value, present);
    return true;
}

void faults_scatter(Lab *lab, guint seed, guint count)
{
    static const char *const kinds[] = {"dead-bmc",    "wrong-password", "failed-psu",
                                        "unplugged",   "swap",           "missing-drive",
                                        "narrow-link", "clock",          "fails-deployment"};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) healthy = g_ptr_array_new();
    FOR_EACH (Machine, machine, lab->machines)
        if (!machine->is_vm && json_object_size(machine->faults) == 0)
            g_ptr_array_insert(healthy, g_rand_int_range(random, 0, (int)healthy->len + 1), machine);
    /* The kinds take turns, so that a small site sees them all. */
    guint turn = g_rand_int_range(random, 0, G_N_ELEMENTS(kinds));
    count = MIN(count, healthy->len);
    for (guint i = 0; i < count; turn++) {
        const char *kind = kinds[turn % G_N_ELEMENTS(kinds)];
        if (same(kind, "swap") && i + 1 == count)
            continue;
        Machine *machine = healthy->pdata[i++];
        const Port *last_port = machine->ports->pdata[machine->ports->len - 1];
        const char *value = same(kind, "swap")        ? ((Machine *)healthy->pdata[i++])->name
                            : same(kind, "unplugged") ? last_port->id
                            : same(kind, "clock")     ? "-600"
                                                      : NULL;
        fault_set(machine, kind, value, true, NULL);
    }
}

char *faults_describe(void)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autofree char *usage = g_strjoin(" ", faults[i].name, faults[i].value, NULL);
        g_string_append_printf(text, "  %-26s %s\n", usage, faults[i].meaning);
    }
    return g_string_free(text, FALSE);
}
