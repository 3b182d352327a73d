/* Releases the machine of a host that is being retired, and follows that to its end.
 *
 * MAAS may be set to erase the disks of what it releases. That needs --erase-data, and it is MAAS's own work:
 * rackwake cannot see how it was done, so it says that the erase is not verified. */
#include "provision/maas/erasing.h"
#include "provision/maas/history.h"
#include "provision/maas/release.h"
#include "provision/maas/wait.h"
#include "provision/steps/steps.h"
#include "redfish/actions/boot.h"

static bool is_at_maas_site(const Task *task)
{
    return task->site->installer == INSTALLER_MAAS;
}

static bool is_on_its_way(const json_t *machine)
{
    return machine_status(machine) == STATUS_RELEASING || machine_status(machine) == STATUS_ERASING;
}

static bool needs_release(const json_t *machine)
{
    return machine && erasing_needs_release(machine) && machine_status(machine) != STATUS_FAILED_TESTING;
}

/* Stops the task when the machine is not ours to release, or when that would erase more than was agreed. */
static Outcome judge(Task *task, const json_t *machine)
{
    const Record *record = task->record;
    if (!needs_release(machine))
        return OUTCOME_DONE;
    if (json_is_true(json_at(machine, "locked")))
        return machine_in_use(task, machine, "and locked");
    if (!record->has_os && !record->operation && machine_holds_system(machine))
        return machine_in_use(task, machine, "with a system that the ledger does not know of");
    bool erases = false;
    Outcome outcome = task->options->erase_data ? OUTCOME_DONE : erasing_read(task, &erases);
    if (outcome || !erases)
        return outcome;
    erasing_refuse(task, machine);
    set_text(&((Finding *)task->found->pdata[task->found->len - 1])->remedy,
             "To let MAAS erase them, run `rackwake retire {host} --erase-data`. To keep them, switch off "
             "MAAS's " ERASING_SETTING " first.");
    return OUTCOME_STOP;
}

static Outcome check(Task *task, G_GNUC_UNUSED void *state)
{
    const json_t *machine = NULL;
    Outcome outcome = machine_find(task, &machine);
    if (!outcome)
        outcome = judge(task, machine);
    return outcome == OUTCOME_STOP ? check_root_refuse(task) : outcome;
}

typedef struct {
    bool was_asked, saw_erase, has_booted;
} Release;

/* ownership_settle_release takes this back if the deployment turns out to stand. */
static Operation *open_release(Task *task)
{
    Operation *operation = retire_open(task, false);
    operation->releasing = true;
    task->record->has_os = false;
    return operation;
}

static Outcome ask(Task *task, const json_t *machine, Release *release)
{
    Outcome outcome = judge(task, machine);
    if (outcome)
        return outcome;
    Operation *operation = open_release(task);
    g_free(operation->consent.replaces);
    operation->consent.replaces = ownership_deployment(machine);
    operation->install.booted = false;
    outcome = machine_change(task, "releasing it in MAAS", "POST", "machines/ID/?op=release",
                             WORDS("comment", "rackwake retire"));
    release->was_asked = !outcome;
    return outcome ? outcome : task_wait(task, 0.2, "MAAS to release it");
}

/* Where MAAS does not drive the BMC, its erase waits for a network boot of ours. */
static Outcome boot_into_erase(Task *task, const json_t *machine)
{
    const Operation *open = task->record->operation;
    bool is_starting = open && open->undo.started && !open->install.booted;
    bool is_running = !same(record_identity(task->record)->power, "off") && !is_starting;
    if (maas_owns_power(task) || power_has_restarted(task) || is_running)
        return OUTCOME_DONE;
    if (!task->options->erase_data)
        return task_stop(task, CODE_MAAS_ERASING, "MAAS",
                         "it is %s, and waits for a boot that only `rackwake retire --erase-data` gives it",
                         json_text(machine, "status_name"));
    Operation *operation = open_release(task);
    operation->undo.started = true;
    Outcome outcome = power_restart(task, false, boot_target(task->host->boot_method));
    operation->install.booted = !outcome;
    return outcome;
}

/* An erase may take days, but the boot into it may not. */
static Outcome check_booted(Task *task, Release *release)
{
    if (release->has_booted || !task_overdue(task, task->site->timeouts.boot))
        return OUTCOME_DONE;
    g_autoptr(json_t) events = NULL;
    Outcome outcome = machine_read_events(task, &events);
    g_auto(History) history = history_of_erase(events);
    release->has_booted = history.has_booted;
    if (outcome || history.has_booted)
        return outcome;
    if (task->record->operation)
        task->record->operation->install.booted = false; /* The next run starts it again. */
    return task_stop(task, CODE_MAAS_ERASING, "MAAS",
                     "MAAS is to erase its disks, but has seen no network boot");
}

static Outcome await_release(Task *task, const json_t *machine, Release *release)
{
    const Timeouts *timeouts = &task->site->timeouts;
    bool is_erasing = machine_status(machine) == STATUS_ERASING;
    release->was_asked = true;
    release->saw_erase |= is_erasing;
    Outcome outcome = is_erasing ? boot_into_erase(task, machine) : OUTCOME_DONE;
    if (!outcome && is_erasing)
        outcome = check_booted(task, release);
    if (outcome)
        return outcome;
    if (!task_overdue(task, release->saw_erase ? timeouts->erase : timeouts->deploy))
        return task_poll(task, 0.5, is_erasing ? "MAAS to erase its disks" : "MAAS to release it");
    return task_stop(task, is_erasing ? CODE_MAAS_ERASING : CODE_MAAS_ERROR, "MAAS", "it is still %s",
                     json_text(machine, "status_name"));
}

static Outcome end_release(Task *task, const Release *release)
{
    Operation *operation = retire_open(task, false);
    retire_give_up_system(task);
    operation->phase = PHASE_WRITTEN;
    const char *text = release->saw_erase
                           ? "released in MAAS, which says that it erased the disks; that is not verified"
                           : "released in MAAS";
    task_note(task, "%s", text);
    json_append_to(task->report, "changes", text);
    return OUTCOME_DONE;
}

static Outcome release(Task *task, void *state)
{
    Release *release = state;
    const Operation *operation = task->record->operation;
    const json_t *machine = NULL;
    machine_state(task)->read_at = 0;
    Outcome outcome = machine_find(task, &machine);
    if (outcome)
        return outcome;
    if (machine && is_on_its_way(machine))
        return await_release(task, machine, release);
    if (needs_release(machine))
        return release->was_asked ? release_report_failure(task) : ask(task, machine, release);
    bool was_released = release->was_asked || (operation && operation->releasing);
    return was_released ? end_release(task, release) : OUTCOME_DONE;
}

const Step maas_check_release_step = {
    .name = "check",
    .applies = is_at_maas_site,
    .run = check,
    .call_counter = INSTALLER_CALLS,
};
const Step maas_release_step = {
    .name = "release",
    .applies = is_at_maas_site,
    .run = release,
    .state_size = sizeof(Release),
    .undo = &undo_install_step,
    .closes = WORDS("maas"),
    .call_counter = INSTALLER_CALLS,
};
