#include "provision/maas/takeover.h"

#include "provision/access/connection.h"
#include "provision/maas/erasing.h"
#include "provision/maas/settings.h"
#include "provision/maas/wait.h"
#include "provision/steps/override.h"
#include "provision/steps/steps.h"
#include "redfish/system.h"

#define MAX_ABORTS 3

static bool has_our_name(const Task *task, const json_t *machine)
{
    g_autofree char *hostname = settings_hostname(task->host);
    return same(json_text(machine, "hostname"), hostname);
}

void takeover_begin(Task *task, const json_t *machine)
{
    Operation *operation = task->record->operation;
    const char *id = json_text(machine, "system_id");
    /* Somebody else's record may have appeared just before ours was asked for. */
    if (!same(task->record->maas_id, id) && !has_our_name(task, machine))
        operation->install.created = false;
    set_text(&task->record->maas_id, id);
    if (operation->install.created || same(json_text(operation->install.maas_before, "system_id"), id))
        return;
    json_decref(operation->install.maas_before);
    operation->install.maas_before = json_object();
    for (const char *const *key = WORDS("system_id", "hostname", "status", "power_type", "tag_names"); *key;
         key++)
        json_object_set_new(operation->install.maas_before, *key, json_deep_copy(json_at(machine, *key)));
    json_put(operation->install.maas_before, "pool", json_text(machine, "pool/name"));
}

static void forget_machine(Task *task)
{
    set_text(&task->record->maas_id, NULL);
    set_text(&task->record->maas_mirrored, NULL);
    g_clear_pointer(&machine_state(task)->machine, json_delete);
    machine_state(task)->read_at = 0;
}

Outcome takeover_delete(Task *task, const char *intent)
{
    Outcome outcome = machine_change(task, intent, "DELETE", "machines/ID/", NULL);
    if (outcome)
        return outcome;
    forget_machine(task);
    g_clear_pointer(&task->record->operation->install.maas_before, json_decref);
    return OUTCOME_DONE;
}

Outcome takeover_abort(Task *task)
{
    MachineState *state = machine_state(task);
    if (state->aborts >= MAX_ABORTS)
        return task_stop(task, CODE_MAAS_ERROR, NULL, "it stays Commissioning although that was aborted");
    if (!task_intend(task, "aborting its unfinished commissioning in MAAS"))
        return OUTCOME_INTENT;
    state->stopped_by_maas = state->retreating && maas_owns_power(task);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) reply = machine_try(task, "POST", "machines/ID/?op=abort", NULL, &error);
    state->read_at = 0; /* the reply shows the old status */
    /* MAAS refuses while it is powering the machine on. That is waited out even after an interruption. */
    if (error && error->code == ERR_BUSY && !task_overdue(task, task->site->timeouts.power))
        return task_wait(task, 0.5, "MAAS to take the abort");
    state->aborts++;
    if (error && state->aborts >= MAX_ABORTS)
        return task_stop(task, CODE_MAAS_ERROR, NULL, "%s", error->message);
    return error ? task_wait(task, 0.5, "MAAS to take the abort") : OUTCOME_DONE;
}

/* MAAS ends an abort by cutting the power and arming a network boot. */
static Outcome restore_power(Task *task)
{
    Operation *operation = task->record->operation;
    MachineState *state = machine_state(task);
    if (!state->stopped_by_maas)
        return OUTCOME_DONE;
    Outcome outcome;
    if (!state->seen_off) {
        g_autoptr(json_t) system = connection_system(task, &outcome);
        if (!system)
            return outcome;
        if (!same(system_power(system), "off") && !task_overdue(task, task->site->timeouts.power))
            return task_wait(task, 0.5, "MAAS to power it off");
        state->seen_off = operation->undo.armed = true;
        return task_wait(task, 1, "MAAS to leave the BMC");
    }
    outcome = override_clear(task);
    if (outcome || !operation->undo.found_on || task->record->switched_off)
        return outcome;
    return power_give_back(task);
}

static Outcome restore_field(Task *task, const char *field, const char *now, const char *before)
{
    if (!before || same(now, before))
        return OUTCOME_DONE;
    g_autofree char *intent = g_strdup_printf("putting back its %s in MAAS", field);
    return machine_change(task, intent, "PUT", "machines/ID/", WORDS(field, before));
}

/* A power type with a driver was never changed. */
static Outcome restore_settings(Task *task, const json_t *before, bool will_commission)
{
    MachineState *state = machine_state(task);
    Outcome outcome =
        restore_field(task, "hostname", json_text(state->machine, "hostname"), json_text(before, "hostname"));
    if (outcome || settings_have_driver(before))
        return outcome;
    return restore_field(task, "power_type", json_text(state->machine, "power_type"),
                         will_commission ? "manual" : json_text(before, "power_type"));
}

/* An earlier try that failed has been mirrored. */
static Outcome restore_mirror(Task *task, const json_t *before)
{
    MachineState *state = machine_state(task);
    Outcome outcome =
        restore_field(task, "pool", json_text(state->machine, "pool/name"), json_text(before, "pool"));
    g_auto(GStrv) had = json_to_words(json_at(before, "tag_names"));
    g_auto(GStrv) has = json_to_words(json_at(state->machine, "tag_names"));
    for (char **tag = has; tag && *tag && !outcome; tag++) {
        if (!g_str_has_prefix(*tag, "rackwake-") || (had && g_strv_contains((const char *const *)had, *tag)))
            continue;
        g_autofree char *escaped = g_uri_escape_string(*tag, NULL, FALSE),
                        *path = g_strdup_printf("tags/%s/?op=update_nodes", escaped);
        outcome = machine_call(task, "POST", path, WORDS("remove", task->record->maas_id), NULL);
    }
    return outcome;
}

/* Only an aborted commissioning leads from Ready back to New. */
static Outcome leave_ready(Task *task)
{
    Outcome outcome =
        machine_change(task, "taking it out of Ready in MAAS", "POST", "machines/ID/?op=commission",
                       WORDS(COMMISSIONING_FIELDS, BUILT_IN_SCRIPTS));
    task->request.powers_on = maas_owns_power(task);
    machine_state(task)->read_at = 0;
    return outcome;
}

static bool is_taken(const Task *task, const json_t *machine)
{
    const Operation *operation = task->record->operation;
    const char *id = json_text(machine, "system_id");
    if (operation->install.created)
        return same(task->record->maas_id, id) || has_our_name(task, machine);
    return same(json_text(operation->install.maas_before, "system_id"), id);
}

/* Makes one change on the way back, or sets *done. */
static Outcome retreat(Task *task, bool *done)
{
    const Record *record = task->record;
    const json_t *machine, *before = record->operation->install.maas_before;
    Outcome outcome = machine_find(task, &machine);
    if (outcome)
        return outcome;
    if (!machine || !is_taken(task, machine) || erasing_needs_release(machine)) {
        *done = true;
        return OUTCOME_DONE;
    }
    Status status = machine_status(machine);
    bool commissioning = status == STATUS_COMMISSIONING || status == STATUS_TESTING;
    /* The record of a host that rackwake once installed stays, for the next try. */
    bool unwanted = record->operation->install.created && (record->has_os || !record->os_id);
    if (commissioning && !(unwanted && machine_state(task)->aborts))
        return takeover_abort(task);
    if (unwanted)
        return takeover_delete(task, "deleting the MAAS machine that was made for it");
    bool newly_ready = status == STATUS_READY && json_int(before, "status") != STATUS_READY;
    if ((outcome = restore_settings(task, before, newly_ready && before)))
        return outcome;
    if (newly_ready)
        return leave_ready(task);
    *done = true;
    return record->has_os || record->os_id ? OUTCOME_DONE : restore_mirror(task, before);
}

static Outcome put_back(Task *task)
{
    Record *record = task->record;
    Outcome outcome = OUTCOME_DONE;
    for (bool done = false; !outcome && !done;)
        outcome = retreat(task, &done);
    if (outcome || (outcome = restore_power(task)))
        return outcome;
    record->operation->install.created = false;
    g_clear_pointer(&record->operation->install.maas_before, json_decref);
    if (!record->has_os && !record->os_id)
        forget_machine(task); /* so that it is not tagged */
    return OUTCOME_DONE;
}

/* A Ready machine over somebody's data is an invitation to deploy it. */
Outcome enlist_put_back(Task *task)
{
    const Operation *operation = task->record->operation;
    MachineState *state = machine_state(task);
    if (!operation->install.created && !operation->install.maas_before)
        return OUTCOME_DONE;
    /* Nothing has been changed on a machine that has yet to be released. */
    if (task->record->has_os && json_int(operation->install.maas_before, "status") == STATUS_DEPLOYED)
        return OUTCOME_DONE;
    if (!state->retreating) {
        state->retreating = true;
        state->following = state->aborts = state->refusals = 0;
        state->read_at = 0;
    }
    return put_back(task);
}
