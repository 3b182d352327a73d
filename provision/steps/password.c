/* Changes a BMC's factory password. The ledger says that it is changing before the request goes out, so after
 * a crash both passwords are tried, the new one first. */
#include "provision/access/connection.h"
#include "provision/access/identity.h"
#include "provision/steps/steps.h"
#include "redfish/actions/account.h"

#define MAX_CHANGES 2 /* in one run */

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
    /* Without a reply, either password may be in force. With one, the BMC may still take a moment. */
    connection_use_new_password(task, !error);
    return task_wait(task, 0.5, "the new password to take effect");
}

const Step password_step = {
    .name = "password",
    .applies = connection_has_two_passwords,
    .run = change_password,
    .state_size = sizeof(int),
};
