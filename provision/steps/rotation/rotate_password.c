/* Changes a BMC's password from bmc.previous_password to bmc.password.
 *
 * A BMC's reply proves nothing: it may be lost, or come before the change, and a password may be kept only in
 * part. So the record says `changing` before each request, and only the next fresh login settles which
 * password is in force. That login is any command's; see provision/access/passwords.h. */
#include "base/clock.h"
#include "provision/access/connection.h"
#include "provision/access/identity.h"
#include "provision/access/passwords.h"
#include "provision/install/installer.h"
#include "provision/steps/rotation/rotation.h"
#include "redfish/actions/account.h"
#include "redfish/actions/task.h"
#include "redfish/system.h"

#define MAX_REQUESTS 2 /* for the new password, in one run */
#define DEFERRED_SECONDS 20.0
#define SETTLE_SECONDS 3.0 /* for a BMC to apply a change that it has confirmed */
#define NOT_ROTATED CODE_BMC_PASSWORD_NOT_ROTATED

typedef struct {
    int requests;
    bool has_put_back;
    char *failure; /* why the new password is not asked for again; may be NULL */
} Change;

static void clear_change(void *state)
{
    g_free(((Change *)state)->failure);
}

static const char *new_password(const Task *task)
{
    return secret_value(task->host->bmc.password);
}

static bool has_new_password(const Task *task)
{
    return same(passwords_current(task), new_password(task));
}

static Outcome log_in(Task *task)
{
    Outcome outcome;
    json_decref(connection_system(task, &outcome));
    return outcome;
}

static Outcome check_length(Task *task)
{
    int least, most, length = (int)g_utf8_strlen(new_password(task), -1);
    account_read_limits(connection_bmc(task), &least, &most);
    if (length < least)
        return task_stop(task, NOT_ROTATED, NULL, "the BMC takes no password of fewer than %d characters",
                         least);
    if (most && length > most)
        return task_stop(task, NOT_ROTATED, NULL, "the BMC takes no password of more than %d characters",
                         most);
    return OUTCOME_DONE;
}

/* An installer that cannot be told now would be left with a wrong password, so it is asked first. */
static Outcome look(Task *task)
{
    const Installer *installer = task->shared->installer;
    rotation_set_due(task, false);
    Outcome outcome = log_in(task);
    if (outcome)
        return outcome;
    if (has_new_password(task)) {
        task->record->password_unshared = true;
        return rotation_finish(task, NOT_ROTATED);
    }
    if (!same(passwords_current(task), passwords_previous(task)) && !passwords_cut_length(task))
        return task_stop(task, NOT_ROTATED, NULL,
                         "the BMC still has its factory password, which `rackwake up` changes");
    if (installer && installer->check_password_change && (outcome = installer->check_password_change(task)))
        return outcome;
    if (!passwords_cut_length(task) && (outcome = check_length(task)))
        return outcome;
    rotation_set_due(task, true);
    if (task->dry)
        rotation_report(task, "would change the BMC's password");
    return OUTCOME_DONE;
}

/* On a connection of its own, so that the task's session stays open. */
static bool is_refused(Task *task, const char *password)
{
    BmcMemory memory = {0};
    Bmc *fresh = bmc_new(task->host, &(BmcOptions){.pin = task->record->bmc_certificate,
                                                   .memory = &memory,
                                                   .password = password,
                                                   .timeout = task->site->timeouts.request});
    g_autoptr(GError) error = NULL;
    json_decref(system_read(fresh, &error));
    bmc_free(fresh);
    bmc_memory_clear(&memory);
    return error && error->code == ERR_LOGIN;
}

static Outcome await_login(Task *task, const char *likely, double pause)
{
    connection_expect_password(task, likely, false);
    return task_sleep(task, pause, "the BMC's password to take effect");
}

static double settling_time(const Task *task, bool has_ended)
{
    double longest = task->site->timeouts.login_retry;
    return has_ended ? MIN(longest, SETTLE_SECONDS) : longest;
}

/* The session is from before the change, so it may be the only way back in. A BMC that will not have the
 * whole of the previous password either is given a part of the new one that every command knows to try. */
static Outcome put_back_by_session(Task *task, const char *account, Change *change)
{
    Bmc *bmc = connection_bmc(task);
    const char *previous = passwords_previous(task), *shortest = passwords_shortest_cut(task);
    g_autoptr(GError) error = NULL;
    set_text(&change->failure, "the BMC took the new password and then refused it, as when it keeps only a "
                               "part of a long one");
    passwords_expect(task, new_password(task), false);
    passwords_try_next(task);
    bmc_change_password(bmc, previous);
    if (!account_set_password(bmc, account, previous, &error) && error->code == ERR_LOGIN)
        return connection_bmc_failed(task, error);
    clock_sleep(settling_time(task, !bmc_last_was_deferred(bmc)));
    if (!shortest || !is_refused(task, previous))
        return task_sleep(task, 0, "the BMC's password to take effect");
    change->has_put_back = true;
    bmc_change_password(bmc, shortest);
    account_set_password(bmc, account, shortest, NULL);
    return await_login(task, shortest, 2 * task->site->timeouts.login_retry);
}

/* Only a session can follow a change that was answered with 202, since it needs neither password. */
static Outcome follow_change(Task *task, const char *account, Change *change)
{
    Bmc *bmc = connection_bmc(task);
    JobState state = bmc_last_was_deferred(bmc) ? JOB_NEW : JOB_COMPLETED;
    if (!bmc_has_session(bmc))
        return await_login(task, new_password(task), settling_time(task, state == JOB_COMPLETED));
    g_autofree char *job = state == JOB_NEW ? job_of_last_write(bmc) : NULL;
    g_autoptr(GError) error = NULL;
    bmc_change_password(bmc, new_password(task)); /* The change may end the session. */
    if (job && !job_await(bmc, job, DEFERRED_SECONDS, &state, &error)) {
        set_text(&change->failure, error->message);
        return await_login(task, passwords_previous(task), 0);
    }
    if (state != JOB_COMPLETED)
        return await_login(task, new_password(task), settling_time(task, false));
    clock_sleep(settling_time(task, true));
    if (is_refused(task, new_password(task)))
        return put_back_by_session(task, account, change);
    return await_login(task, new_password(task), 0);
}

static Outcome request_new(Task *task, const char *account, Change *change)
{
    g_autoptr(GError) error = NULL;
    change->requests++;
    if (account_set_password(connection_bmc(task), account, new_password(task), &error))
        return follow_change(task, account, change);
    if (error->code == ERR_CONNECT || error->code == ERR_CANCELLED || error->code == ERR_LOGIN)
        return await_login(task, new_password(task), settling_time(task, true));
    connection_expect_password(task, passwords_previous(task), false);
    if (error->code == ERR_BUSY) {
        change->requests--;
        return connection_bmc_failed(task, error);
    }
    change->failure = g_strconcat("the BMC refused the new password: ", error->message, NULL);
    return await_login(task, passwords_previous(task), 0);
}

static Outcome put_back_cut(Task *task, const char *account, Change *change)
{
    Bmc *bmc = connection_bmc(task);
    const char *cut = passwords_current(task);
    change->has_put_back = true;
    if (!account_set_password(bmc, account, passwords_previous(task), NULL))
        return await_login(task, cut, settling_time(task, true));
    return await_login(task, passwords_previous(task), settling_time(task, !bmc_last_was_deferred(bmc)));
}

/* OUTCOME_DONE while there is something left to ask of the BMC. */
static Outcome check_failure(Task *task, Change *change)
{
    int kept = passwords_cut_length(task);
    if (kept && (change->has_put_back || strlen(passwords_previous(task)) > (size_t)kept))
        return task_stop(task, NOT_ROTATED, NULL,
                         "the BMC cuts long passwords, and cannot be given the previous one again; its "
                         "password is now the first %d characters of bmc.password",
                         kept);
    if (kept) {
        g_free(change->failure);
        change->failure = g_strdup_printf("the BMC keeps only the first %d characters of a password", kept);
        return OUTCOME_DONE;
    }
    if (change->failure)
        return task_stop(task, NOT_ROTATED, NULL, "%s; the previous password works", change->failure);
    if (change->requests == MAX_REQUESTS)
        return task_stop(task, NOT_ROTATED, NULL,
                         "the previous password is still in force after %d requests to change it",
                         MAX_REQUESTS);
    return OUTCOME_DONE;
}

static Outcome change_password(Task *task, Change *change)
{
    Outcome outcome = log_in(task);
    if (outcome)
        return outcome;
    if (has_new_password(task)) {
        if (change->requests)
            rotation_report(task, "changed the BMC's password");
        return rotation_finish(task, NOT_ROTATED);
    }
    if ((outcome = check_failure(task, change)) || (outcome = identity_confirm(task)))
        return outcome;
    g_autoptr(GError) error = NULL;
    Bmc *bmc = connection_bmc(task);
    g_autofree char *account = bmc_login(bmc, &error) ? account_find(bmc, &error) : NULL;
    if (!account)
        return connection_bmc_failed(task, error);
    bool is_cut = passwords_cut_length(task);
    set_text(&task->record->rotation, ROTATION_CHANGING);
    if (!task_intend(task, "%s the BMC's password", is_cut ? "putting back" : "changing")) {
        task->record->password_changes++;
        return OUTCOME_INTENT;
    }
    return is_cut ? put_back_cut(task, account, change) : request_new(task, account, change);
}

static Outcome run_look(Task *task, G_GNUC_UNUSED void *state)
{
    return rotation_end(task, look(task), NOT_ROTATED);
}

static Outcome run_change(Task *task, void *change)
{
    return rotation_end(task, change_password(task, change), NOT_ROTATED);
}

static bool is_unsettled(const Task *task)
{
    return same(task->record->rotation, ROTATION_CHANGING) && connection_is_verified(task) &&
           !connection_was_refused(task);
}

/* After Ctrl-C, one more login lets the closing steps give the installer the password that is in force. */
static Outcome settle(Task *task, G_GNUC_UNUSED void *state)
{
    return rotation_end(task, log_in(task), NOT_ROTATED);
}

static const Step settle_step = {.name = "password", .applies = is_unsettled, .run = settle};

const Step check_password_step = {.name = "check-password", .run = run_look, .call_counter = INSTALLER_CALLS};

const Step rotate_password_step = {
    .name = "password",
    .applies = rotation_is_due,
    .run = run_change,
    .state_size = sizeof(Change),
    .clear = clear_change,
    .undo = &settle_step,
    .counter = ROTATIONS,
};
