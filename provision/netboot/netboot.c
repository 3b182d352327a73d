#include "provision/netboot/netboot.h"

#include "base/clock.h"
#include "base/text.h"
#include "inventory/link.h"
#include "provision/netboot/ramdisk.h"
#include "provision/steps/boots.h"
#include "provision/steps/override.h"
#include "provision/steps/steps.h"
#include "redfish/actions/boot.h"

/* By how far the host has come. */
static const struct {
    const char *waiting, *reached;
    Code code;
} stages[] = {
    [REACHED_POWER] = {"POST and a DHCP request", "power", CODE_BOOT_NO_DHCP},
    [REACHED_DHCP] = {"iPXE", "DHCP", CODE_BOOT_NO_IPXE},
    [REACHED_IPXE] = {"the ramdisk's kernel", "iPXE", CODE_BOOT_NO_KERNEL},
    [REACHED_KERNEL] = {"the ramdisk's SSH", "the kernel", CODE_BOOT_NO_SSH},
};

static BootServer *boot_server_of(const Task *task)
{
    return ((Netboot *)task->job->installer)->offers;
}

static Outcome start_machine(Task *task)
{
    Install *install = task->record->install;
    if (task->power.restarted)
        return OUTCOME_DONE;
    install->started = true;
    task->record->stage = STAGE_INSTALLING;
    return power_restart(task, task->os_answered, boot_target(task->host->boot_method));
}

static Outcome await_ramdisk(Task *task, const char *mac)
{
    g_autofree char *last_seen = NULL;
    g_autoptr(GError) error = NULL;
    Reached reached = boot_server_progress(boot_server_of(task), mac, &last_seen);
    g_autoptr(Ramdisk) ramdisk = reached == REACHED_KERNEL ? ramdisk_open(task, &error) : NULL;
    if (ramdisk)
        return override_clear(task); /* for BMCs that leave a used override set */
    double limit = task->job->site->timeouts.boot;
    if (!task_overdue(task, limit) && !g_error_matches(error, RW_ERROR, ERR_LOGIN))
        return task_wait(task, 0.3, stages[reached].waiting);
    g_autofree char *waited = text_from_seconds(limit);
    const char *detail = error ? error->message : last_seen;
    return task_stop(task, stages[reached].code, mac, "got as far as %s, then waited up to %s for %s%s%s",
                     stages[reached].reached, waited, stages[reached].waiting, detail ? "; last: " : "",
                     detail ? detail : "");
}

static Outcome boot(Task *task)
{
    const Install *install = task->record->install;
    if (install->phase == PHASE_WRITTEN)
        return OUTCOME_DONE;
    const char *mac = claim_boot_port(task)->mac;
    g_autoptr(GError) error = NULL;
    if (!boot_server_add(boot_server_of(task), task, mac, &error))
        return task_stop(task, CODE_INSTALL_ERROR, NULL, "%s", error->message);
    /* An earlier run may have left our ramdisk running, which saves a POST. */
    if (task->tries == 0 && install->started && !task->needs_restart && !task->os_answered) {
        g_autoptr(Ramdisk) ramdisk = ramdisk_open(task, NULL);
        if (ramdisk) {
            task->record->stage = STAGE_INSTALLING;
            return override_clear(task);
        }
    }
    task->tries = 1;
    Outcome outcome = start_machine(task);
    return outcome ? outcome : await_ramdisk(task, mac);
}

/* A boot in which this install's ramdisk answers is ours, whatever the BMC's times say. */
static Outcome know_ramdisk(Task *task)
{
    Record *record = task->record;
    if (!record->install || !record->install->started || boots_is_ours(task) ||
        same(record->hardware->power, "off"))
        return OUTCOME_DONE;
    g_autoptr(Ramdisk) ramdisk = ramdisk_open(task, NULL);
    if (ramdisk) {
        record->started_at = clock_wall();
        record->boot_stamp = task->boot.stamp;
    }
    return OUTCOME_DONE;
}

static void release(Installer *installer, Task *task)
{
    FOR_EACH (const Nic, nic, task->claimed ? task->record->hardware->nics : NULL)
        boot_server_remove(((Netboot *)installer)->offers, nic->mac);
}

/* The offer ends first, so that a machine that tries the network before its disks falls through to them. */
static Outcome boot_disk(Task *task)
{
    release(task->job->installer, task);
    Outcome outcome = override_clear(task);
    if (outcome)
        return outcome;
    g_autoptr(Ramdisk) ramdisk = ramdisk_open(task, NULL);
    if (!ramdisk)
        return power_reach(task, true, false);
    if (!task_intend(task, "restarting into the installed system"))
        return OUTCOME_INTENT;
    g_autoptr(GError) error = NULL;
    g_autoptr(Snapshot) answer = ramdisk_call(ramdisk, "restart", NULL, &error);
    if (!answer && task_overdue(task, task->job->site->timeouts.power))
        return task_stop(task, CODE_BOOT_NO_OS, NULL, "the ramdisk does not restart: %s", error->message);
    return answer ? OUTCOME_DONE : task_wait(task, 1, "the ramdisk to restart");
}

static const Step boot_step = {"network-boot", boot, true, NULL};
static const Step boot_disk_step = {"boot-disk", boot_disk, true, NULL};
static const Step *const steps[] = {&boot_step,          &netboot_inspect_step, &confirm_bios_step,
                                    &netboot_write_step, &boot_disk_step,       NULL};

static void netboot_free(Installer *installer)
{
    Netboot *netboot = (Netboot *)installer;
    boot_server_stop(netboot->offers);
    g_hash_table_unref(netboot->images);
    g_free(netboot);
}

static bool inspect_images(Netboot *netboot, const GPtrArray *hosts, GError **error)
{
    FOR_EACH (const Host, host, hosts) {
        if (g_hash_table_contains(netboot->images, host->image))
            continue;
        Image *image = image_inspect(host->image, error);
        if (!image)
            return false;
        g_hash_table_insert(netboot->images, image->path, image);
    }
    return true;
}

Installer *netboot_start(const Job *job, const GPtrArray *hosts, GError **error)
{

    Netboot *netboot = g_new(Netboot, 1);
    *netboot =
        (Netboot){{.steps = steps, .check_free = know_ramdisk, .release = release, .free = netboot_free},
                  NULL,
                  g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)image_free)};
    if (inspect_images(netboot, hosts, error) && (netboot->offers = boot_server_start(job, error)))
        return &netboot->installer;
    netboot_free(&netboot->installer);
    return NULL;
}
