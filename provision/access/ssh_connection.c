/* The SSH half of connection.h. */
#include "provision/access/connection.h"
#include "provision/access/identity.h"

static void close_left(void *state)
{
    g_clear_pointer((Ssh **)state, ssh_close);
}

static Ssh **left_ssh(const Task *task)
{
    static const StateKind kind = {.size = sizeof(Ssh *), .clear = close_left, .hang_up = close_left};
    return task_state(task, &kind);
}

void connection_leave_ssh(Task *task, Ssh *ssh)
{
    ssh_close(*left_ssh(task));
    *left_ssh(task) = ssh;
}

Ssh *connection_take_ssh(Task *task)
{
    return g_steal_pointer(left_ssh(task));
}

Ssh *connection_ssh(Task *task, int port, GError **error)
{
    return ssh_open(&(SshTarget){task->host->address, port, task->site->timeouts.ssh, &task->run->cancelled,
                                 task->shared->jump},
                    error);
}

Ssh *connection_ssh_to_undo(Task *task, GError **error)
{
    const Site *site = task->site;
    return ssh_open(
        &(SshTarget){task->host->address, site->ssh.port, site->timeouts.ssh, NULL, task->shared->jump},
        error);
}

static bool was_removed(const Task *task, const SshKey *key)
{
    if (!key || !sshkey_public(key) || !task->record->removed_key)
        return false;
    g_autofree char *fingerprint = sshkey_fingerprint(sshkey_public(key));
    return same(fingerprint, task->record->removed_key);
}

void connection_note_previous_key_gone(Task *task)
{
    if (!task->shared->previous_key)
        return;
    g_free(task->record->removed_key);
    task->record->removed_key = sshkey_fingerprint(sshkey_public(task->shared->previous_key));
}

bool connection_key_was_removed(const Task *task)
{
    return !task->shared->previous_key && was_removed(task, task->shared->ssh_key);
}

bool connection_login_as(Task *task, Ssh *ssh, const char *user, GError **error)
{
    const SshKey *own = task->shared->ssh_key, *previous = task->shared->previous_key;
    if (!previous)
        return ssh_login(ssh, user, own, error);
    bool is_own_first = was_removed(task, previous) || task->record->operation;
    g_autoptr(GError) first = NULL;
    if (ssh_login(ssh, user, is_own_first ? own : previous, &first))
        return true;
    if (first->code != ERR_LOGIN) {
        g_propagate_error(error, g_steal_pointer(&first));
        return false;
    }
    if (!ssh_login(ssh, user, is_own_first ? previous : own, error))
        return false;
    if (is_own_first)
        set_text(&task->record->removed_key, NULL);
    else
        connection_note_previous_key_gone(task);
    return true;
}

bool connection_login(Task *task, Ssh *ssh, GError **error)
{
    return connection_login_as(task, ssh, task->site->ssh.user, error);
}

Outcome connection_check_key(Task *task, const Ssh *ssh)
{
    const char *bound = task->record->ssh_key, *seen = ssh_host_key(ssh);
    if (!bound || same(bound, seen))
        return OUTCOME_DONE;
    g_autofree char *old = sshkey_fingerprint(bound), *new = sshkey_fingerprint(seen);
    finding_set_values(findings_add(task->found, CODE_SSH_KEY_CHANGED, task->host->address,
                                    "the host key is %s, but was %s", new, old),
                       bound, seen);
    return OUTCOME_STOP;
}

Outcome connection_check_machine(Task *task, const Snapshot *snapshot)
{
    g_autofree char *serial = snapshot_value(snapshot, "identity.txt", "serial"),
                    *uuid = snapshot_value(snapshot, "identity.txt", "uuid");
    const Hardware *hardware = record_hardware(task->record);
    IdentityMatch match = hardware_is(hardware, serial, uuid);
    const Finding *open = findings_find(task->record->findings, CODE_SSH_WRONG_MACHINE);
    if (match == IDENTITY_UNKNOWN && open && task->host->bmc.address) {
        g_ptr_array_add(task->found, finding_copy(open));
        return OUTCOME_STOP;
    }
    if (match != IDENTITY_OTHER) {
        identity_see_system(task, serial, uuid);
        return OUTCOME_DONE;
    }
    const char *label = hardware_label(hardware);
    return task_stop(task, CODE_SSH_WRONG_MACHINE, task->host->address,
                     "the system there is %s, but the BMC's machine is %s", serial ? serial : uuid,
                     label ? label : hardware->uuid);
}

Outcome connection_ssh_failed(Task *task, const GError *error)
{
    if (error->code == ERR_CANCELLED)
        return task_wait(task, 1, "SSH");
    if (error->code == ERR_LOGIN && connection_key_was_removed(task))
        return task_stop(task, CODE_SSH_LOGIN, task->host->address,
                         "%s. `rackwake rotate` has removed it, so this site file is out of date",
                         error->message);
    return task_stop(task, error->code == ERR_LOGIN ? CODE_SSH_LOGIN : CODE_SSH_UNREACHABLE,
                     task->host->address, "%s", error->message);
}

bool connection_login_if_known(Task *task, Ssh *ssh, GError **error)
{
    if (task->record->ssh_key && !same(task->record->ssh_key, ssh_host_key(ssh)))
        return fail(error, ERR_KEY_CHANGED, "its SSH host key has changed");
    return connection_login(task, ssh, error);
}
