/* Changes a BMC's factory password. The ledger says that it is changing before the request goes out, so after
 * a crash both passwords are tried, the new one first. */
#include "provision/access/connection.h"
#include "provision/access/identity.h"
#include "provision/steps/steps.h"
#include "redfish/actions/account.h"
#include "redfish/actions/task.h"

#define MAX_CHANGES 2 /* in one run */
#define DEFERRED_SECONDS 20.0

/* Some BMCs refuse to show the System until the factory password is changed. Their serial cannot be checked,
 * so they are known only by their service root and pinned certificate. */
static char *find_account(Task *task, Outcome *outcome)
{
    g_autoptr(json_t) system = connection_system(task, outcome);
    g_autoptr(GError) error = NULL;
    if (!connection_is_on_factory_password(task))
        return NULL;
    char *account =
        findings_find(task->found, CODE_BMC_PASSWORD_CHANGE) ? account_demanded(connection_bmc(task)) : NULL;
    if (account)
        task_drop_findings(task);
    else if (system && !(account = account_find(connection_bmc(task), &error)))
        *outcome = connection_bmc_failed(task, error);
    return account;
}

/* After a 202, a login with the new password could come too early, and be refused. Only a session can follow
 * the change meanwhile, since it needs neither password. */
static Outcome await_change(Task *task)
{
    Bmc *bmc = connection_bmc(task);
    g_autofree char *uri = bmc_has_session(bmc) ? job_of_last_write(bmc) : NULL;
    g_autoptr(GError) error = NULL;
    JobState state = JOB_NONE;
    bmc_change_password(bmc, secret_value(task->host->bmc.password)); /* The change may end the session. */
    if (uri && !job_await(bmc, uri, DEFERRED_SECONDS, &state, &error)) {
        set_text(&task->record->bmc_password, PASSWORD_FACTORY);
        bmc_change_password(bmc, connection_password(task));
        return connection_bmc_failed(task, error);
    }
    connection_expect_password(task, secret_value(task->host->bmc.password), true);
    double pause = state == JOB_COMPLETED ? 0.5 : task->site->timeouts.login_retry;
    return task_sleep(task, pause, "the new password to take effect");
}

static Outcome change_password(Task *task, void *state)
{
    int *requests = state;
    Record *record = task->record;
    Outcome outcome;
    g_autofree char *account = find_account(task, &outcome);
    if (!account)
        return outcome;
    if (*requests == MAX_CHANGES)
        return task_stop(task, CODE_BMC_ERROR, task->host->bmc.address,
                         "the factory password is still in force after %d requests to change it",
                         MAX_CHANGES);
    if (connection_is_verified(task) && (outcome = identity_confirm(task)))
        return outcome;
    set_text(&record->bmc_password, PASSWORD_CHANGING);
    if (!task_intend(task, "changing the BMC's factory password")) {
        task->request.skips_gate = !connection_is_verified(task);
        return OUTCOME_INTENT;
    }
    ++*requests;
    g_autoptr(GError) error = NULL;
    if (!account_set_password(connection_bmc(task), account, secret_value(task->host->bmc.password),
                              &error) &&
        error->code != ERR_CONNECT) {
        set_text(&record->bmc_password, error->code == ERR_CANCELLED ? PASSWORD_CHANGING : PASSWORD_FACTORY);
        if (error->code == ERR_BUSY)
            --*requests;
        return connection_bmc_failed(task, error);
    }
    if (!error && bmc_last_was_deferred(connection_bmc(task)))
        return await_change(task);
    /* Without a reply, either password may be in force. With one, the BMC may still take a moment. */
    connection_expect_password(task, secret_value(task->host->bmc.password), !error);
    return task_wait(task, 0.5, "the new password to take effect");
}

const Step password_step = {
    .name = "password",
    .applies = connection_has_two_passwords,
    .run = change_password,
    .state_size = sizeof(int),
};
