/* Keeps the BMC password that MAAS holds in step with a rotation. With a wrong one, MAAS's polls of the power
 * would lock the account. A machine that MAAS powers by another account, or not at all, is left as it is. */
#include "provision/access/connection.h"
#include "provision/access/passwords.h"
#include "provision/maas/machine.h"
#include "provision/maas/settings.h"

/* *login is the power parameters, and stays NULL unless they are of our own account. */
static Outcome read_login(Task *task, json_t **login)
{
    if (!task->record->maas_id && !record_hardware(task->record)->nics)
        return OUTCOME_DONE;
    const json_t *machine = NULL;
    Outcome outcome = machine_find(task, &machine);
    if (outcome || !settings_have_driver(machine))
        return outcome;
    g_autoptr(json_t) read = NULL;
    outcome = machine_call(task, "GET", "machines/ID/?op=power_parameters", NULL, &read);
    if (!outcome && same(json_text(read, "power_user"), task->host->bmc.username))
        *login = g_steal_pointer(&read);
    return outcome;
}

Outcome bmc_login_check_change(Task *task)
{
    g_autoptr(json_t) login = NULL;
    Outcome outcome = read_login(task, &login);
    if (outcome || !login || !json_is_true(json_at(machine_state(task)->machine, "locked")))
        return outcome;
    return task_stop(task, CODE_MAAS_ERROR, NULL,
                     "it is locked in MAAS, which could not take a new password");
}

/* The other parameters are sent back as they are, since MAAS checks that those it requires are there. */
static char **fields_with_password(const Task *task, json_t *login)
{
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    g_strv_builder_add_many(fields, "power_type", json_text(machine_state(task)->machine, "power_type"),
                            NULL);
    json_put(login, "power_pass", connection_password(task));
    const char *key;
    json_t *value;
    json_object_foreach (login, key, value) {
        g_autofree char *name = g_strconcat("power_parameters_", key, NULL);
        if (json_is_string(value))
            g_strv_builder_add_many(fields, name, json_string_value(value), NULL);
        JSON_EACH (item, value)
            if (json_is_string(item))
                g_strv_builder_add_many(fields, name, json_string_value(item), NULL);
    }
    return g_strv_builder_end(fields);
}

/* The BMC has just been compared with the ledger. The rest of the gate could not be passed after Ctrl-C. */
static Outcome renew(Task *task)
{
    g_autoptr(json_t) login = NULL;
    Outcome outcome = read_login(task, &login);
    if (outcome || !login || same(json_text(login, "power_pass"), connection_password(task)))
        return outcome;
    g_auto(GStrv) fields = fields_with_password(task, login);
    outcome = machine_change(task, "giving MAAS the BMC's password", "PUT", "machines/ID/",
                             (const char *const *)fields);
    task->request.skips_gate = outcome == OUTCOME_INTENT;
    if (!outcome)
        json_append_to(task->report, "changes", "gave MAAS the BMC's password");
    return outcome;
}

static Outcome share(Task *task, G_GNUC_UNUSED void *state)
{
    Outcome outcome = renew(task);
    if (outcome == OUTCOME_DONE)
        task->record->password_unshared = false;
    if (outcome != OUTCOME_STOP)
        return outcome;
    g_autofree char *why = g_strdup(((Finding *)task->found->pdata[0])->message);
    task_drop_findings(task);
    findings_add(task->found, CODE_MAAS_LOGIN_STALE, "MAAS", "%s", why);
    return OUTCOME_DONE;
}

/* MAAS is given only a password that has worked in this run. */
static bool is_owed(const Task *task)
{
    return task->record->password_unshared && connection_is_verified(task) && !connection_was_refused(task) &&
           !passwords_have_changed(task);
}

const Step maas_bmc_login_step = {
    .name = "mirror",
    .applies = is_owed,
    .run = share,
    .closes = WORDS("maas-login"),
    .call_counter = INSTALLER_CALLS,
};
