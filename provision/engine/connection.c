#include "provision/engine/connection.h"

#include "base/clock.h"
#include "provision/engine/identity.h"
#include "provision/steps/boots.h"
#include "redfish/service_root.h"
#include "redfish/system.h"

/* A BMC that has not answered once in this run is not waited for; this only covers a dropped connection. */
#define FIRST_CONTACT_SECONDS 2.0
#define WIND_DOWN_SECONDS 10.0
#define MAX_RETRY_AFTER_SECONDS 120.0
/* Spaced by timeouts.login_retry, these stay under iDRAC's three failures a minute. */
#define MAX_LOGIN_RETRIES 2

bool connection_has_two_passwords(const Task *task)
{
    return task->initial_password && !same(task->initial_password, secret_value(task->host->bmc.password));
}

const char *connection_password(const Task *task)
{
    return task->login.on_initial ? task->initial_password : secret_value(task->host->bmc.password);
}

static Bmc *connect_to(Task *task, const char *pin)
{
    Job *job = task->job;
    BmcOptions options = {.pin = pin,
                          .memory = &task->bmc_memory,
                          .password = connection_password(task),
                          .timeout = job->site->timeouts.request,
                          .cancel = &job->cancelled};
    if (task->giving_up && g_atomic_int_get(&job->cancelled)) {
        options.cancel = NULL;
        options.timeout = MIN(options.timeout, WIND_DOWN_SECONDS);
    }
    return task->bmc = bmc_new(task->host, &options);
}

Bmc *connection_bmc(Task *task)
{
    return task->bmc ? task->bmc : connect_to(task, task->record->bmc_certificate);
}

Bmc *connection_bmc_unpinned(Task *task)
{
    connection_hang_up(task);
    task->service_root_checked = false;
    return connect_to(task, NULL);
}

void connection_hang_up(Task *task)
{
    g_clear_pointer(&task->bmc, bmc_free);
    g_clear_pointer(&task->ssh, ssh_close);
}

static Outcome certificate_changed(Task *task)
{
    const char *pinned = task->record->bmc_certificate, *seen = bmc_certificate(task->bmc);
    Finding *finding = findings_add(task->found, CODE_IDENTITY_CERTIFICATE, task->host->bmc.address,
                                    "the certificate is %s, but was %s", seen ? seen : "unreadable",
                                    pinned ? pinned : "another a moment ago");
    finding_set_values(finding, pinned, seen);
    return OUTCOME_STOP;
}

static Outcome keep_quiet(Task *task, double until, const char *for_what)
{
    task_wait(task, 1, for_what);
    task->bmc_quiet_until = until;
    task->delay = MAX(task->delay, until - clock_now());
    return OUTCOME_WAIT;
}

static void bind_once(char **bound, const char *seen)
{
    if (!*bound && identity_is_real(seen))
        *bound = g_strdup(seen);
}

static void note_password_works(Task *task)
{
    task->bmc_answered = true;
    task->record->refused_at = 0;
    bind_once(&task->record->bmc_certificate, bmc_certificate(task->bmc));
    if (connection_has_two_passwords(task))
        set_text(&task->record->bmc_password, task->login.on_initial ? PASSWORD_FACTORY : PASSWORD_OURS);
}

/* OUTCOME_DONE when there is nothing left to try. */
static Outcome try_login_again(Task *task)
{
    Record *record = task->record;
    if (connection_has_two_passwords(task) && !task->login.tried_both &&
        (!task->bmc_answered || same(record->bmc_password, PASSWORD_CHANGING))) {
        task->login = (Login){.on_initial = !task->login.on_initial, .tried_both = true};
        return task_wait(task, 0.5, "a login with the BMC's other password");
    }
    /* Some BMCs now and then refuse a password that they have just taken. */
    if ((task->bmc_answered || task->bmc_memory.accepted) && task->login_retries++ < MAX_LOGIN_RETRIES)
        return keep_quiet(task, clock_now() + task->job->site->timeouts.login_retry,
                          "a while, after a stray refusal of the login");
    if (same(record->bmc_password, PASSWORD_OURS)) /* it may have been reset, so the next run tries both */
        set_text(&record->bmc_password, NULL);
    return OUTCOME_DONE;
}

Outcome connection_bmc_failed(Task *task, const GError *error)
{
    Code code = CODE_BMC_ERROR;
    double patience = 0;
    switch (error->code) {
    case ERR_CANCELLED:
        return task_wait(task, 1, "the BMC");
    case ERR_KEY_CHANGED:
        return certificate_changed(task);
    case ERR_LOGIN:
        if (try_login_again(task))
            return OUTCOME_WAIT;
        set_text(&task->bmc_refused, error->message);
        task->record->refused_at = clock_wall();
        code = CODE_BMC_LOGIN;
        break;
    case ERR_PASSWORD:
        note_password_works(task);
        code = CODE_BMC_PASSWORD_CHANGE;
        break;
    case ERR_LICENCE:
        code = CODE_BMC_LICENCE;
        break;
    case ERR_TLS:
        code = CODE_BMC_TLS;
        break;
    case ERR_DNS:
    case ERR_CONNECT:
        code = CODE_BMC_UNREACHABLE;
        patience = task->bmc_answered                          ? task->job->site->timeouts.bmc
                   : task_overdue(task, FIRST_CONTACT_SECONDS) ? 0
                                                               : FIRST_CONTACT_SECONDS;
        break;
    case ERR_BUSY:
        patience = task->job->site->timeouts.bmc;
        break;
    default:
        break;
    }
    if (g_atomic_int_get(&task->job->cancelled))
        patience = MIN(patience, WIND_DOWN_SECONDS);
    task->bmc_failed = true;
    if (!task->bmc_failing_since)
        task->bmc_failing_since = clock_now();
    if (clock_now() - task->bmc_failing_since < patience)
        return keep_quiet(task, clock_now() + MIN(bmc_last_retry_after(task->bmc), MAX_RETRY_AFTER_SECONDS),
                          code == CODE_BMC_ERROR ? "a busy BMC" : "the BMC to answer");
    return task_stop(task, code, task->host->bmc.address, "%s", error->message);
}

Outcome connection_check_serial(Task *task, const Hardware *hardware)
{
    const char *planned = task->host->serial, *label = hardware_label(hardware);
    if (!planned || hardware_has_serial(hardware, planned))
        return OUTCOME_DONE;
    finding_set_values(findings_add(task->found, CODE_IDENTITY_SERIAL, task->host->bmc.address,
                                    "the BMC reports %s, but the site file plans %s",
                                    label ? label : "no serial", planned),
                       planned, label);
    return OUTCOME_STOP;
}

static Outcome check_bound(Task *task, const char *what, const char *bound, const char *seen)
{
    if (!bound || same_nocase(bound, seen))
        return OUTCOME_DONE;
    finding_set_values(findings_add(task->found, CODE_IDENTITY_MACHINE, what,
                                    "the BMC reports the %s %s, but it was %s", what, seen ? seen : "(none)",
                                    bound),
                       bound, seen);
    return OUTCOME_STOP;
}

Outcome connection_check_service_root(Task *task)
{
    const Host *host = task->host;
    if (!host->bmc.address)
        return task_stop(task, CODE_BMC_NOT_FOUND, NULL, "no scan has found the BMC of %s",
                         host->serial ? host->serial : host->bmc.mac);
    if (task->bmc_refused)
        return task_stop(task, CODE_BMC_LOGIN, host->bmc.address, "%s", task->bmc_refused);
    if (task->service_root_checked || (!host->serial && !host->bmc.mac))
        return OUTCOME_DONE;
    g_autoptr(GError) error = NULL;
    g_autoptr(ServiceRoot) face = service_root_read(connection_bmc(task), &error);
    if (!face)
        return connection_bmc_failed(task, error);
    const char *seen = service_root_contradicts(face, task->job->site, host);
    const char *planned =
        !host->bmc.mac || (host->serial && seen == face->service_tag) ? host->serial : host->bmc.mac;
    task->service_root_checked = !seen;
    if (seen)
        finding_set_values(
            findings_add(task->found, CODE_IDENTITY_SERIAL, host->bmc.address,
                         "the BMC there is %s, but the site file plans %s. It was sent no password; "
                         "`rackwake scan` finds BMCs that have moved",
                         seen, planned),
            planned, seen);
    return seen ? OUTCOME_STOP : OUTCOME_DONE;
}

json_t *connection_system(Task *task, Outcome *outcome)
{
    Record *record = task->record;
    if (clock_now() < task->bmc_quiet_until &&
        !task->giving_up) { /* news from the installer ended its wait */
        *outcome = keep_quiet(task, task->bmc_quiet_until, "the BMC");
        return NULL;
    }
    if ((*outcome = connection_check_service_root(task)))
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) system = system_read(connection_bmc(task), &error);
    if (!system) {
        *outcome = connection_bmc_failed(task, error);
        return NULL;
    }
    task->bmc_answered = true;
    g_autoptr(Hardware) seen = hardware_new();
    facts_read_identity(system, seen);
    *outcome = OUTCOME_STOP;
    task->bmc_verified = false;
    if (check_bound(task, "serial", record->serial, seen->serial) ||
        check_bound(task, "UUID", record->uuid, seen->uuid) || connection_check_serial(task, seen))
        return NULL;
    if (!record->serial && !record->uuid && identity_check_first(task, seen))
        return NULL;
    task->bmc_verified = true;
    bind_once(&record->serial, seen->serial);
    bind_once(&record->uuid, seen->uuid);
    note_password_works(task);
    set_text(&record->bmc_address, task->host->bmc.address);
    facts_read_identity(system, record->hardware);
    boots_see(task, system);
    *outcome = OUTCOME_DONE;
    return g_steal_pointer(&system);
}

Ssh *connection_ssh(Task *task, int port, GError **error)
{
    return ssh_open(&(SshTarget){task->host->address, port, task->job->site->timeouts.ssh,
                                 &task->job->cancelled, task->job->jump},
                    error);
}

bool connection_login(Task *task, Ssh *ssh, GError **error)
{
    return ssh_login(ssh, task->job->site->ssh.user, task->job->ssh_key, error);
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
    const Hardware *hardware = task->record->hardware;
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
    return task_stop(task, error->code == ERR_LOGIN ? CODE_SSH_LOGIN : CODE_SSH_UNREACHABLE,
                     task->host->address, "%s", error->message);
}
