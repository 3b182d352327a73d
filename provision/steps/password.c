/* Changes a BMC's factory password. The ledger says that it is changing before the request goes out, so after
 * a crash both passwords are tried, the new one first. */
#include "provision/engine/connection.h"
#include "provision/engine/identity.h"
#include "provision/steps/steps.h"
#include "redfish/actions/account.h"

#define MAX_CHANGES 2 /* in one run */

/* A BMC that demands the change shows nothing else until then, so it is known by its face and certificate
 * alone. */
static char *find_account(Task *task, Outcome *outcome)
{
    g_autoptr(json_t) system = connection_system(task, outcome);
    g_autoptr(GError) error = NULL;
    if (!task->login.on_initial)
        return NULL;
    char *account = findings_find(task->found, CODE_BMC_PASSWORD_CHANGE) ? account_demanded(task->bmc) : NULL;
    if (account)
        g_ptr_array_set_size(task->found, 0);
    else if (system && !(account = account_find(task->bmc, &error)))
        *outcome = connection_bmc_failed(task, error);
    return account;
}

static Outcome change_password(Task *task)
{
    Record *record = task->record;
    if (!task->host->bmc.address || !connection_has_two_passwords(task))
        return OUTCOME_DONE;
    Outcome outcome;
    g_autofree char *account = find_account(task, &outcome);
    if (!account)
        return outcome;
    if (task->tries == MAX_CHANGES)
        return task_stop(task, CODE_BMC_ERROR, task->host->bmc.address,
                         "the factory password is still in force after %d requests to change it",
                         MAX_CHANGES);
    if (task->bmc_verified && (outcome = identity_confirm(task)))
        return outcome;
    set_text(&record->bmc_password, PASSWORD_CHANGING);
    if (!task_intend(task, "changing the BMC's factory password")) {
        task->intent_is_blind = !task->bmc_verified;
        return OUTCOME_INTENT;
    }
    task->tries++;
    g_autoptr(GError) error = NULL;
    if (!account_set_password(task->bmc, account, secret_value(task->host->bmc.password), &error) &&
        error->code != ERR_CONNECT) {
        set_text(&record->bmc_password, error->code == ERR_CANCELLED ? PASSWORD_CHANGING : PASSWORD_FACTORY);
        task->tries -= error->code == ERR_BUSY;
        return connection_bmc_failed(task, error);
    }
    /* Without a reply, either password may be in force. With one, the BMC may still take a moment. */
    task->login = (Login){.tried_both = !error};
    return task_wait(task, 0.5, "the new password to take effect");
}

const Step password_step = {"password", change_password, false, NULL};
