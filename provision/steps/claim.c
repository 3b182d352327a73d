/* Decides whether a host may be installed, before anything on it changes. */
#include "provision/engine/connection.h"
#include "provision/engine/identity.h"
#include "provision/install/consent.h"
#include "provision/steps/boots.h"
#include "provision/steps/steps.h"
#include "redfish/system.h"

static const Nic *report_no_port(Task *task, const char *subject, const char *trouble)
{
    g_autoptr(GString) ports = g_string_new(NULL);
    FOR_EACH (const Nic, nic, task->record->hardware->nics)
        if (nic_can_boot(nic))
            g_string_append_printf(ports, "%s%s (%s%s%s)", ports->len ? ", " : "",
                                   nic->id ? nic->id : "no id", nic->mac, nic->link ? ", link " : "",
                                   nic->link ? nic->link : "");
    task_stop(task, CODE_BOOT_NO_PORT, subject, "%s; the BMC lists %s", trouble,
              ports->len ? ports->str : "none");
    return NULL;
}

const Nic *claim_boot_port(Task *task)
{
    const Host *host = task->host;
    const Nic *chosen = task_boot_port(task);
    if (!chosen)
        return host->boot_port
                   ? report_no_port(task, host->boot_port, "there is no such port")
                   : report_no_port(task, "boot.port", "no boot port is named, and not just one has a link");
    for (const char **name = host->link ? host->link->ports : NULL; name && *name; name++)
        if (!hardware_boot_port(task->record->hardware, *name))
            return report_no_port(task, *name, "link.ports names it, but there is no such port");
    if (task->record->install)
        set_text(&task->record->install->boot_mac, chosen->mac);
    return chosen;
}

static Outcome judge_answer(Task *task, Ssh *ssh, bool running)
{
    Record *record = task->record;
    const char *address = task->host->address;
    if (!running)
        return task_stop(
            task, CODE_HOST_IN_USE, address,
            "SSH answers at this address although the BMC's machine is off, so another machine has it");
    if (ssh && record->install && !task->job->reprovision && !same(record->ssh_key, ssh_host_key(ssh)) &&
        first_boot_is_ours(task, ssh)) {
        task_note(task, "the system from this install is already running");
        install_set_phase(record, PHASE_WRITTEN, NULL);
        return OUTCOME_DONE;
    }
    if (!task->job->reprovision || (!record->has_os && !record->os_id))
        return task_stop(task, CODE_HOST_IN_USE, address, "SSH answers at this address");
    return ssh ? connection_check_key(task, ssh) : OUTCOME_DONE;
}

Outcome claim_check(Task *task)
{
    const Job *job = task->job;
    const Install *install = task->record->install;
    if (install && install->phase == PHASE_WRITTEN && !job->reprovision)
        return OUTCOME_DONE;
    /* Without its ports it is looked at again after the survey. */
    bool has_ports = task->record->hardware->nics;
    Outcome outcome = has_ports && job->installer && job->installer->check_free
                          ? job->installer->check_free(task)
                          : OUTCOME_DONE;
    if (outcome || task->installer_at_work)
        return outcome || claim_boot_port(task) ? outcome : OUTCOME_STOP;
    g_autoptr(json_t) system = connection_system(task, &outcome);
    if (!system)
        return outcome;
    bool settled = same(system_power(system), "on") || same(system_power(system), "off");
    if (!settled && !task_overdue(task, job->site->timeouts.power))
        return task_wait(task, 0.5, "the power state to settle");
    bool running = !same(system_power(system), "off");
    g_autoptr(GError) error = NULL;
    g_autoptr(Ssh) ssh = connection_ssh(task, job->site->ssh.port, &error);
    task->os_answered = ssh || error->code == ERR_REFUSED;
    task->os_is_silent = !task->os_answered && error->code == ERR_CONNECT;
    if (task->os_answered)
        outcome = judge_answer(task, ssh, running);
    else if (error->code == ERR_CANCELLED)
        outcome = connection_ssh_failed(task, error);
    else if (error->code != ERR_CONNECT)
        outcome = task_stop(task, CODE_INSTALL_ERROR, NULL, "cannot tell whether the host is in use: %s",
                            error->message);
    else if (running && !claim_may_restart(task))
        outcome =
            task_stop(task, CODE_HOST_RUNNING, "power", "the host is on, and rackwake did not start it");
    return outcome || !has_ports || claim_boot_port(task) ? outcome : OUTCOME_STOP;
}

bool claim_may_restart(const Task *task)
{
    return task->job->reboot || task->job->reprovision || boots_is_ours(task);
}

static Outcome claim(Task *task)
{
    Outcome outcome = claim_check(task);
    if (!outcome)
        outcome = identity_confirm(task);
    task->os_is_silent = false;
    if (outcome)
        return outcome;
    if (!same(task->record->hardware->power, "off") && !boots_is_ours(task) && power_may_run_system(task))
        task->os_answered = true;
    install_begin(task);
    if (task->record->hardware->nics)
        claim_boot_port(task); /* now that there is an install to hold the choice */
    task_leave_pool(task);
    task->claimed = true;
    return OUTCOME_DONE;
}

/* `up` tries again whatever stopped it last time: the step only closes those findings. */
static Outcome retry(G_GNUC_UNUSED Task *task)
{
    return OUTCOME_DONE;
}

const Step clear_old_findings_step = {"retry", retry, false,
                                      WORDS("host", "boot", "install", "maas", "power")};
const Step claim_step = {"claim", claim, true, NULL};
