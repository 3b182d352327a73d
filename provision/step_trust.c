/* Accepts a host's present certificate, serial, UUID and SSH key, and reports each that changed. */
#include "provision/contact.h"
#include "provision/install.h"
#include "provision/steps.h"
#include "redfish/system.h"

static void report_change(Task *task, const char *what, const char *old, const char *new)
{
    g_autofree char *text = g_strdup_printf("accepted a new %s: %s -> %s", what, old, new ? new : "(none)");
    json_append_to(task->report, "changes", text);
    task_note(task, "%s", text);
}

static bool accept_value(Task *task, const char *what, char **bound, const char *seen)
{
    bool changed = *bound && !same_nocase(*bound, seen);
    if (changed)
        report_change(task, what, *bound, seen);
    set_text(bound, identity_is_real(seen) ? seen : NULL);
    return changed;
}

static Outcome trust_bmc(Task *task)
{
    Record *record = task->record;
    g_autoptr(GError) error = NULL;
    contact_bmc_unpinned(task);
    Outcome outcome = contact_check_face(task);
    g_autoptr(json_t) system = outcome ? NULL : system_read(task->bmc, &error);
    /* A BMC that is fresh from the factory may show no more until `up` has changed its password. */
    bool is_fresh = error && error->code == ERR_PASSWORD && task->login.on_initial;
    if (!system && !is_fresh)
        return outcome ? outcome : contact_bmc_failed(task, error);
    if (contact_has_two_passwords(task) && task->login.on_initial)
        set_text(&record->bmc_password, PASSWORD_FACTORY);
    if (is_fresh) {
        accept_value(task, "BMC certificate", &record->bmc_certificate, bmc_certificate(task->bmc));
        return OUTCOME_DONE;
    }
    g_autoptr(Hardware) seen = hardware_new();
    facts_read_identity(system, seen);
    if (contact_check_serial(task, seen))
        return OUTCOME_STOP;
    if (bmc_certificate(task->bmc))
        accept_value(task, "BMC certificate", &record->bmc_certificate, bmc_certificate(task->bmc));
    bool new_serial = accept_value(task, "serial", &record->serial, seen->serial);
    if (accept_value(task, "UUID", &record->uuid, seen->uuid) || new_serial) {
        /* What was known of, or allowed for, the old machine does not pass to this one. */
        hardware_free(record->hardware);
        record->hardware = g_steal_pointer(&seen);
        record->unsaved |= BULK_HARDWARE;
        task_leave_pool(task);
        if (record->install) {
            install_withdraw_consent(record->install);
            record->install->started = false;
        }
    }
    return OUTCOME_DONE;
}

static void trust_ssh(Task *task)
{
    Record *record = task->record;
    g_autoptr(Ssh) ssh = task->host->address ? contact_ssh(task, task->job->site->ssh.port, NULL) : NULL;
    /* A host that is off cannot show its key, and may not be powered on while the change stands. */
    const Finding *change = findings_find(record->findings, CODE_SSH_KEY_CHANGED);
    const char *seen = ssh ? ssh_host_key(ssh) : change ? change->seen : NULL;
    if (seen && !same(seen, record->ssh_key)) {
        g_autofree char *old = sshkey_fingerprint(record->ssh_key), *new = sshkey_fingerprint(seen);
        report_change(task, "SSH key", old, new);
        set_text(&record->ssh_key, seen);
    }
    if (change)
        record_set_findings(record, "ssh", NULL);
}

static Outcome trust(Task *task)
{
    if (!json_at(task->report, "changes"))
        json_object_set_new(task->report, "changes", json_array());
    if (task->record->ssh_key)
        trust_ssh(task);
    return task->host->bmc.address ? trust_bmc(task) : OUTCOME_DONE;
}

const Step trust_step = {"trust", trust, false, NULL};
