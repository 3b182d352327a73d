#include "provision/access/identity.h"

#include "base/template.h"
#include "provision/access/boots.h"
#include "provision/access/connection.h"
#include "provision/install/installer.h"
#include "redfish/system.h"

typedef struct {
    bool is_confirmed;
    const KnownMachine
        *former_self; /* a dropped host that had the machine which this one was just bound to */
    char *shown_as;   /* the service tag in the question; may be NULL */
} Identity;

static void clear_identity(void *state)
{
    g_free(((Identity *)state)->shown_as);
}

static Identity *identity_of(const Task *task)
{
    static const StateKind kind = {.size = sizeof(Identity), .clear = clear_identity};
    return task_state(task, &kind);
}

void identity_hold_to(Task *task, const char *label)
{
    set_text(&identity_of(task)->shown_as, label);
}

void identity_doubt(Task *task)
{
    identity_of(task)->is_confirmed = false;
    connection_distrust(task);
}

/* What answers at the host's address. */
typedef struct {
    char *key;           /* NULL when nothing does */
    char *serial, *uuid; /* NULL when they cannot be read */
} Answer;

static void answer_clear(Answer *answer)
{
    g_free(answer->key);
    g_free(answer->serial);
    g_free(answer->uuid);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_clear)

static void read_smbios(Task *task, Ssh *ssh, Answer *answer)
{
    const Site *site = task->site;
    g_autofree char *script = template_source(site->templates, "identity.sh", NULL);
    if (!script || !task->shared->ssh_key || !connection_login(task, ssh, NULL))
        return;
    g_autoptr(Snapshot) snapshot = snapshot_capture(ssh, script, site->timeouts.probe, NULL);
    if (!snapshot)
        return;
    answer->serial = snapshot_value(snapshot, "identity.txt", "serial");
    answer->uuid = snapshot_value(snapshot, "identity.txt", "uuid");
}

Outcome identity_check_key(Task *task, const Ssh *ssh)
{
    const Record *record = task->record;
    const Installer *installer = task->shared->installer;
    bool was_released = record->operation && record->operation->releasing;
    if (was_released && !same(record->ssh_key, ssh_host_key(ssh)) && installer && installer->may_answer &&
        installer->may_answer(task))
        return OUTCOME_DONE;
    return connection_check_key(task, ssh);
}

static Outcome ask_system(Task *task, bool takes_new_key, Answer *answer)
{
    if (!task->host->address || boot_of(task)->os_is_silent)
        return OUTCOME_DONE;
    g_autoptr(GError) error = NULL;
    g_autoptr(Ssh) ssh = connection_ssh(task, task->site->ssh.port, &error);
    boot_of(task)->os_answered |= ssh || error->code == ERR_REFUSED;
    if (ssh && !takes_new_key && identity_check_key(task, ssh))
        return OUTCOME_STOP;
    if (ssh) {
        answer->key = g_strdup(ssh_host_key(ssh));
        read_smbios(task, ssh, answer);
    }
    return task_is_cancelled(task) ? task_wait(task, 1, "SSH") : OUTCOME_DONE;
}

static Outcome compare(Task *task, const Hardware *machine, const Answer *answer, bool *agrees)
{
    const char *address = task->host->address, *label = hardware_label(machine);
    IdentityMatch match = hardware_is(machine, answer->serial, answer->uuid);
    *agrees = match == IDENTITY_SAME;
    if (match == IDENTITY_OTHER)
        return task_stop(task, CODE_SSH_WRONG_MACHINE, address,
                         "the system there is %s, but the BMC's machine is %s",
                         answer->serial ? answer->serial : answer->uuid, label ? label : machine->uuid);
    if (answer->key && !*agrees && connection_uses_bmc(task) && same(machine->power, "off"))
        return task_stop(task, CODE_SSH_WRONG_MACHINE, address,
                         "a system answers there although the BMC's machine is off");
    return OUTCOME_DONE;
}

/* Stops the task with a finding that is already open, since nothing has shown it to be wrong. */
static Outcome uphold(Task *task, Code code)
{
    const Finding *open = findings_find(task->record->findings, code);
    if (!open)
        return OUTCOME_DONE;
    g_ptr_array_add(task->found, finding_copy(open));
    return OUTCOME_STOP;
}

static const KnownMachine *find_other(const Task *task, const char *const *ids, size_t count)
{
    const KnownMachine *found = NULL;
    for (size_t i = 0; i < count && (!found || found->is_dropped); i++) {
        const KnownMachine *other = machines_find_other(task->shared->machines, ids[i], task->host->name);
        if (other)
            found = other;
    }
    return found;
}

static const KnownMachine *find_owner(const Task *task, const Hardware *seen)
{
    return find_other(task, (const char *[]){seen->serial, seen->service_tag, seen->uuid}, 3);
}

static Outcome stop_for_owner(Task *task, const KnownMachine *owner, const char *what)
{
    task_stop(task, CODE_IDENTITY_DUPLICATE, owner->host, "the ledger knows %s as %s", what, owner->host);
    if (owner->is_dropped) {
        g_autofree char *remedy = g_strdup_printf(
            "If %s was renamed to {host}, run the command again, and its record follows. If only its parts "
            "have moved here, run `rackwake forget %s` first.",
            owner->host, owner->host);
        set_text(&((Finding *)task->found->pdata[task->found->len - 1])->remedy, remedy);
    }
    return OUTCOME_STOP;
}

/* A drain belongs to the machine, whatever it is called now. */
static void inherit_drain(Task *task, const KnownMachine *former)
{
    if (former && former->is_dropped)
        task_add_drains(task, former->drains);
}

Outcome identity_check_first(Task *task, const Hardware *seen)
{
    const Record *record = task->record;
    const char *label = hardware_label(seen) ? hardware_label(seen) : seen->uuid;
    if (hardware_is(seen, record->system_serial, record->system_uuid) == IDENTITY_OTHER) {
        const char *own = record->system_serial ? record->system_serial : record->system_uuid;
        finding_set_values(findings_add(task->found, CODE_IDENTITY_MACHINE, "serial",
                                        "the BMC's machine is %s, but the host's system runs on %s", label,
                                        own),
                           own, label);
        return OUTCOME_STOP;
    }
    const KnownMachine *owner = find_owner(task, seen);
    if (owner && !owner->is_dropped)
        return stop_for_owner(task, owner, "the BMC's machine");
    identity_of(task)->former_self = owner;
    inherit_drain(task, owner);
    return OUTCOME_DONE;
}

void identity_see_system(Task *task, const char *serial, const char *uuid)
{
    Record *record = task->record;
    if (!record->has_os && !record->operation && !record->ssh_key)
        inherit_drain(task, find_other(task, (const char *[]){serial, uuid}, 2));
    if (!identity_is_real(serial) && !identity_is_real(uuid))
        return;
    set_text(&record->system_serial, identity_is_real(serial) ? serial : NULL);
    set_text(&record->system_uuid, identity_is_real(uuid) ? uuid : NULL);
}

static Outcome check_shown(Task *task, const Hardware *machine)
{
    const char *label = hardware_label(machine);
    if (!identity_of(task)->shown_as || same(identity_of(task)->shown_as, label))
        return OUTCOME_DONE;
    return task_stop(task, CODE_IDENTITY_MACHINE, "serial", "the BMC reports %s, but the question showed %s",
                     label ? label : "no serial", identity_of(task)->shown_as);
}

/* An installer knows machines by their MACs, which are read here if nothing has read them. */
static Outcome ask_installer(Task *task, const json_t *system, Hardware *machine, bool is_new)
{
    const Installer *installer = task->shared->installer;
    if (!installer || !installer->check_machine)
        return OUTCOME_DONE;
    Outcome outcome = OUTCOME_DONE;
    if (!machine->nics) {
        g_autoptr(json_t) fresh = system ? NULL : connection_system(task, &outcome);
        g_autoptr(GError) error = NULL;
        if (outcome)
            return outcome;
        if (!facts_read_parts(connection_bmc(task), system ? system : fresh, FACTS_NICS, true, machine,
                              &error))
            return connection_bmc_failed(task, error);
    }
    return installer->check_machine(task, machine, is_new);
}

/* A job that writes only to the system, as a burn-in does, takes the BMC's machine as it was last read. */
static Outcome confirm_bmc(Task *task)
{
    Outcome outcome = OUTCOME_DONE;
    if (!connection_uses_bmc(task))
        return OUTCOME_DONE;
    if (!connection_is_verified(task))
        json_decref(connection_system(task, &outcome));
    if (outcome || (outcome = check_shown(task, record_hardware(task->record))))
        return outcome;
    return identity_of(task)->former_self
               ? stop_for_owner(task, identity_of(task)->former_self, "the BMC's machine")
               : OUTCOME_DONE;
}

static Outcome confirm_system(Task *task, bool *agrees)
{
    Record *record = task->record;
    g_auto(Answer) answer = {0};
    Outcome outcome = ask_system(task, false, &answer);
    if (outcome || (outcome = compare(task, record_hardware(record), &answer, agrees)))
        return outcome;
    if (!answer.key && (outcome = uphold(task, CODE_SSH_KEY_CHANGED)))
        return outcome;
    if (!*agrees && (outcome = uphold(task, CODE_SSH_WRONG_MACHINE)))
        return outcome;
    if (answer.key && record->ssh_key)
        identity_see_system(task, answer.serial, answer.uuid);
    record_close_findings(record, CODE_SSH_KEY_CHANGED);
    record_close_findings(record, CODE_SSH_WRONG_MACHINE);
    return OUTCOME_DONE;
}

/* Whether the installer's record is known to be of the machine on record. */
static bool is_matched(const Record *record)
{
    return record->maas_id &&
           (record->os_id || record->operation || record->system_serial || record->system_uuid);
}

Outcome identity_confirm(Task *task)
{
    const Record *record = task->record;
    if (identity_of(task)->is_confirmed)
        return OUTCOME_DONE;
    bool agrees = false;
    Outcome outcome = confirm_bmc(task);
    if (outcome || (outcome = confirm_system(task, &agrees)))
        return outcome;
    /* The installer need not be asked of a machine that it was matched with before, or that runs the host. */
    if (connection_uses_bmc(task) && !agrees && !is_matched(record)) {
        g_autoptr(Hardware) unread = record_hardware(record)->nics ? NULL : hardware_new();
        outcome = ask_installer(task, NULL, unread ? unread : record_edit_hardware(task->record), false);
    }
    identity_of(task)->is_confirmed = !outcome;
    return outcome;
}

/* A new key is a reinstall by other means, unless the system with it is another host's. */
static Outcome check_new_key(Task *task, const Answer *answer, const char *key)
{
    const KnownMachine *owner = find_other(task, (const char *[]){answer->serial, answer->uuid}, 2);
    if (!identity_is_real(answer->serial) && !identity_is_real(answer->uuid))
        owner = find_other(task, &key, 1);
    return owner ? stop_for_owner(task, owner, "the system at its address") : OUTCOME_DONE;
}

static bool is_on_record(const Record *record, const Hardware *seen)
{
    if (!record->serial && !record->uuid)
        return false;
    return (!record->serial || same_nocase(record->serial, seen->serial)) &&
           (!record->uuid || same_nocase(record->uuid, seen->uuid));
}

static Outcome check_new_machine(Task *task, const json_t *system, Hardware *seen, const Answer *answer)
{
    const Record *record = task->record;
    bool agrees;
    Outcome outcome = check_shown(task, seen);
    if (outcome || (outcome = compare(task, seen, answer, &agrees)))
        return outcome;
    if (is_on_record(record, seen))
        return agrees ? OUTCOME_DONE : uphold(task, CODE_SSH_WRONG_MACHINE);
    /* The host's own system runs on that machine, so whatever else is on record of it is out of date. */
    if (agrees && same(answer->key, record->ssh_key))
        return OUTCOME_DONE;
    const KnownMachine *owner = find_owner(task, seen);
    if (owner)
        return stop_for_owner(task, owner, "the BMC's machine");
    return ask_installer(task, system, seen, true);
}

Outcome identity_confirm_new(Task *task, const json_t *system, Hardware *seen, char **key)
{
    const Record *record = task->record;
    g_auto(Answer) answer = {0};
    Outcome outcome = ask_system(task, true, &answer);
    if (outcome || (seen && (outcome = check_new_machine(task, system, seen, &answer))))
        return outcome;
    /* A host that is off cannot show its key, and may not be powered on while the change stands. */
    const Finding *change = findings_find(record->findings, CODE_SSH_KEY_CHANGED);
    const char *shown = answer.key;
    if (!shown && change)
        shown = change->seen;
    if (!record->ssh_key || !shown || same(shown, record->ssh_key))
        return OUTCOME_DONE;
    if ((outcome = check_new_key(task, &answer, shown)))
        return outcome;
    *key = g_strdup(shown);
    return OUTCOME_DONE;
}
