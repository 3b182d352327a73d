#include "vm-lab/vm/hypervisor.h"

#include "base/clock.h"
#include "base/process.h"
#include "vm-lab/machine/machine.h"
#include "vm-lab/network/switch.h"
#include "vm-lab/vm/domain.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define START_SECONDS 60
#define KVM_TRIAL_SECONDS 10
#define MONITOR_SECONDS 20

struct Hypervisor {
    Lab *lab;
    bool kvm;
    GPid daemon;
    virConnectPtr connection;
    GThread *events;
    GThreadPool *reboots;
    int tick;
    gint stopping;
};

typedef struct {
    virDomainPtr domain;
    bool netboot;
} Vm;

static void vm_stop(Machine *machine)
{
    g_autofree Vm *vm = g_steal_pointer(&machine->backend_state);
    if (vm) {
        virDomainDestroy(vm->domain);
        virDomainFree(vm->domain);
    }
}

static bool vm_start(Machine *machine, Boot boot, GError **error)
{
    const Hypervisor *hypervisor = machine->lab->hypervisor;
    g_autofree char *xml = domain_xml(machine, hypervisor->kvm, boot);
    vm_stop(machine);
    Vm vm = {
        virDomainCreateXML(hypervisor->connection, xml, boot == BOOT_NOTHING ? VIR_DOMAIN_START_PAUSED : 0),
        boot == BOOT_PXE || boot == BOOT_HTTP};
    if (!vm.domain)
        return fail(error, ERR_SYSTEM, "cannot start %s: %s", machine->name, virGetLastErrorMessage());
    machine->backend_state = g_memdup2(&vm, sizeof vm);
    return true;
}

static bool vm_is_running(Machine *machine)
{
    const Vm *vm = machine->backend_state;
    return vm && virDomainIsActive(vm->domain) == 1;
}

static void vm_press_power_button(Machine *machine)
{
    if (vm_is_running(machine))
        virDomainShutdownFlags(((Vm *)machine->backend_state)->domain, VIR_DOMAIN_SHUTDOWN_ACPI_POWER_BTN);
}

static void vm_set_link(Machine *machine, const Port *port)
{
    const Vm *vm = machine->backend_state;
    switch_set_link(port);
    if (!vm_is_running(machine))
        return;
    g_autofree char *xml = domain_port_xml(port, vm->netboot && port == machine->ports->pdata[0]);
    if (virDomainUpdateDeviceFlags(vm->domain, xml, VIR_DOMAIN_AFFECT_LIVE) < 0)
        g_printerr("rackwake-lab: cannot set the link of %s: %s\n", machine->name, virGetLastErrorMessage());
}

static const Backend vm_backend = {vm_start, vm_stop, vm_press_power_button, vm_is_running, vm_set_link};

/* A guest's own reboot goes through POST like any other, so it must not reuse the last boot's XML. */
static void reboot_through_post(void *data, G_GNUC_UNUSED void *unused)
{
    Machine *machine = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    if (vm_is_running(machine) && !machine_power_on(machine, &error))
        g_printerr("rackwake-lab: %s\n", error->message);
}

static void on_reboot(G_GNUC_UNUSED virConnectPtr connection, virDomainPtr domain, void *data)
{
    Hypervisor *hypervisor = data;
    g_thread_pool_push(hypervisor->reboots, lab_find(hypervisor->lab, virDomainGetName(domain)), NULL);
}

/* The RTC outlives a power cycle. */
static void on_rtc_change(G_GNUC_UNUSED virConnectPtr connection, virDomainPtr domain, long long offset,
                          void *data)
{
    Machine *machine = lab_find(((Hypervisor *)data)->lab, virDomainGetName(domain));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    machine->clock_offset = offset;
}

static void on_tick(G_GNUC_UNUSED int timer, G_GNUC_UNUSED void *data)
{
}

static void *dispatch_events(void *data)
{
    while (!g_atomic_int_get(&((Hypervisor *)data)->stopping))
        virEventRunDefaultImpl();
    return NULL;
}

static void ignore_error(G_GNUC_UNUSED void *data, G_GNUC_UNUSED virErrorPtr error)
{
}

/* Inside some VMs /dev/kvm opens and yet cannot run the firmware, so it is tried for real. */
static bool kvm_works(void)
{
    int ends[2];
    if (access("/dev/kvm", R_OK | W_OK) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return false;
    const char *code = "if=pflash,format=raw,readonly=on,file=" FIRMWARE_CODE,
               *vars = "if=pflash,format=raw,readonly=on,file=" FIRMWARE_VARS;
    GPid qemu = process_start(WORDS("qemu-system-x86_64", "-accel", "kvm", "-cpu", "host", "-M", "q35",
                                    "-nodefaults", "-display", "none", "-serial", "file:/dev/stdout",
                                    "-drive", code, "-drive", vars),
                              NULL, ends[1], NULL);
    close(ends[1]);
    char said[8192] = "";
    size_t length = 0;
    ssize_t got;
    while (!strstr(said, "BdsDxe") && !strstr(said, "KVM") &&
           poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, KVM_TRIAL_SECONDS * 1000) > 0 &&
           (got = read(ends[0], said + length, sizeof said - 1 - length)) > 0)
        length += got;
    process_stop(qemu);
    close(ends[0]);
    return strstr(said, "BdsDxe");
}

static bool make_drives(Machine *machine, GError **error)
{
    FOR_EACH (const Drive, drive, machine->drives)
        if (!g_file_set_contents(drive->path, "", 0, error) ||
            (truncate(drive->path, drive->bytes) < 0 &&
             !fail(error, ERR_SYSTEM, "cannot make %s: %s", drive->path, g_strerror(errno))))
            return false;
    machine->backend = &vm_backend;
    return true;
}

/* Every directory that a session daemon uses is pointed into the lab's, so the user's own libvirt is never
 * met. */
static bool start_daemon(Hypervisor *hypervisor, GError **error)
{
    const char *directory = hypervisor->lab->directory;
    const char *script =
        "mkdir -p libvirt && echo 'stdio_handler = \"file\"' >libvirt/qemu.conf && "
        "export HOME=\"$PWD\" XDG_RUNTIME_DIR=\"$PWD\" XDG_CONFIG_HOME=\"$PWD\" XDG_CACHE_HOME=\"$PWD\" "
        "DBUS_SESSION_BUS_ADDRESS=disabled: DBUS_SYSTEM_BUS_ADDRESS=disabled: && exec \"$1\" >libvirtd.log "
        "2>&1";
    g_autofree char *program = process_find("libvirtd", "libvirt-daemon", error);
    if (!program || !(hypervisor->daemon = process_start(WORDS("sh", "-c", script, "sh", program), directory,
                                                         STDERR_FILENO, error)))
        return false;
    g_autofree char *escaped = g_uri_escape_string(directory, "/", FALSE);
    g_autofree char *uri = g_strdup_printf("qemu+unix:///session?socket=%s/libvirt/libvirt-sock", escaped);
    for (double deadline = clock_now() + START_SECONDS; !(hypervisor->connection = virConnectOpen(uri));
         clock_sleep(0.1))
        if (clock_now() > deadline)
            return fail(error, ERR_SYSTEM, "libvirtd did not start: %s", virGetLastErrorMessage());
    return true;
}

Hypervisor *hypervisor_start(Lab *lab, GError **error)
{
    g_autoptr(Hypervisor) hypervisor = lab->hypervisor = g_new(Hypervisor, 1);
    *hypervisor = (Hypervisor){.lab = lab,
                               .kvm = lab->accel == ACCEL_KVM || (lab->accel == ACCEL_AUTO && kvm_works()),
                               .reboots = g_thread_pool_new(reboot_through_post, NULL, -1, FALSE, NULL)};
    virSetErrorFunc(NULL, ignore_error);
    virEventRegisterDefaultImpl();
    hypervisor->tick = virEventAddTimeout(100, on_tick, NULL, NULL);
    hypervisor->events = g_thread_new("libvirt", dispatch_events, hypervisor);
    if (!start_daemon(hypervisor, error))
        return NULL;
    virConnectDomainEventRegisterAny(hypervisor->connection, NULL, VIR_DOMAIN_EVENT_ID_REBOOT, on_reboot,
                                     hypervisor, NULL);
    virConnectDomainEventRegisterAny(hypervisor->connection, NULL, VIR_DOMAIN_EVENT_ID_RTC_CHANGE,
                                     (virConnectDomainEventGenericCallback)(void (*)(void))on_rtc_change,
                                     hypervisor, NULL);
    FOR_EACH (Machine, machine, lab->machines)
        if (machine->is_vm && !make_drives(machine, error))
            return NULL;
    return g_steal_pointer(&hypervisor);
}

void hypervisor_stop(Hypervisor *hypervisor)
{
    if (!hypervisor)
        return;
    g_atomic_int_set(&hypervisor->stopping, true);
    g_thread_join(hypervisor->events);
    g_thread_pool_free(hypervisor->reboots, TRUE, TRUE);
    FOR_EACH (Machine, machine, hypervisor->lab->machines) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
        if (machine->backend == &vm_backend)
            machine_power_off(machine);
    }
    if (hypervisor->connection)
        virConnectClose(hypervisor->connection);
    virEventRemoveTimeout(hypervisor->tick);
    process_stop(hypervisor->daemon);
    g_free(hypervisor);
}

bool hypervisor_uses_kvm(const Hypervisor *hypervisor)
{
    return hypervisor->kvm;
}

/* The monitor prompts once at the start, and once after each command. */
static bool await_prompt(int monitor)
{
    g_autoptr(GString) said = g_string_new(NULL);
    char part[4096];
    ssize_t got;
    while (!strstr(said->str, "(qemu) ") &&
           poll(&(struct pollfd){.fd = monitor, .events = POLLIN}, 1, MONITOR_SECONDS * 1000) > 0 &&
           (got = read(monitor, part, sizeof part)) > 0)
        g_string_append_len(said, part, got);
    return strstr(said->str, "(qemu) ") && !strstr(said->str, "Error");
}

static bool tell_monitor(const Machine *machine, const char *const *commands, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, MONITOR_SOCKET, machine->lab->directory,
               machine->index);
    int monitor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool told = monitor >= 0 && connect(monitor, (struct sockaddr *)&address, sizeof address) == 0 &&
                await_prompt(monitor);
    for (; told && *commands; commands++)
        told = send(monitor, *commands, strlen(*commands), MSG_NOSIGNAL) > 0 && await_prompt(monitor);
    if (monitor >= 0)
        close(monitor);
    return told || fail(error, ERR_SYSTEM, "QEMU's monitor of %s refused, or did not answer", machine->name);
}

/* Reads are throttled to a byte a second. The first one always passes, so a large one of ours goes first. */
bool hypervisor_hang_drive(Machine *machine, bool hangs, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&machine->mutex);
    guint last = machine->drives->len - 1;
    if (!vm_is_running(machine) || !machine->drives->len ||
        !machine_has_drive(machine, machine->drives->pdata[last]))
        return !hangs || fail(error, ERR_INPUT, "%s must be running, with its last disk", machine->name);
    g_autofree char *throttle = g_strdup_printf("block_set_io_throttle disk%u 0 %d 0 0 0 0\n", last, hangs);
    g_autofree char *first = hangs ? g_strdup_printf("qemu-io disk%u \"aio_read -q 0 1M\"\n", last) : NULL;
    return tell_monitor(machine, WORDS(throttle, first), error);
}
