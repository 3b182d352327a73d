/* Makes MAAS's pool, tags and names say what the ledger says. It never releases or powers a machine, and its
 * own failure is only a warning. */
#include "provision/access/connection.h"
#include "provision/maas/machine.h"
#include "provision/maas/settings.h"

#define TAG_PREFIX "rackwake-"
#define DRAINED_TAG TAG_PREFIX "drained"
#define OUTSIDE_POOL "default"

static char **wanted_tags(const Record *record)
{
    g_autoptr(GPtrArray) tags = g_ptr_array_new();
    FOR_EACH (const Finding, finding, record->findings) {
        g_autofree char *tag = g_strdelimit(g_strconcat(TAG_PREFIX, finding->code, NULL), ".", '-');
        if (record->stage != STAGE_USABLE && finding->result >= RESULT_UNKNOWN &&
            !g_ptr_array_find_with_equal_func(tags, tag, g_str_equal, NULL))
            g_ptr_array_add(tags, g_steal_pointer(&tag));
    }
    if (record->drain)
        g_ptr_array_add(tags, g_strdup(DRAINED_TAG));
    g_ptr_array_add(tags, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&tags), FALSE);
}

static char *summary(const Record *record)
{
    g_auto(GStrv) tags = wanted_tags(record);
    return record->stage == STAGE_USABLE ? g_strdup("usable") : g_strjoinv(" ", tags);
}

bool sync_is_behind(const Record *record)
{
    g_autofree char *wanted = summary(record);
    return (record->maas_id || record->has_os) &&
           (record->resumed || record->renamed || !same(wanted, record->maas_mirrored));
}

static bool is_known(const Record *record)
{
    if (record->maas_id)
        return true;
    return record->has_os && (record_hardware(record)->nics ||
                              json_array_size(json_at(record_section(record, SECTION_PORTS), "macs")));
}

static bool has_ended_run(const Maas *maas)
{
    g_autofree char *outage = maas->events ? events_alarm(maas->events) : NULL;
    return outage;
}

/* A job that rechecks looks at each machine once, in case somebody has changed it. Others trust the ledger.
 */
static bool is_due(const Task *task)
{
    if (!is_known(task->record) || has_ended_run(maas_of(task)))
        return false;
    bool rechecks =
        task->options->rechecks_installer && task->was_taken && !task->spared && !task->is_revisit;
    if (rechecks && !machine_state(task)->mirrored && !task_is_cancelled(task))
        return true;
    return sync_is_behind(task->record);
}

/* Only `pool resume` takes that tag away. Any other that the ledger lacks is from a drain that it has lost.
 */
static void take_drain(Task *task, const json_t *machine)
{
    g_auto(GStrv) tags = json_to_words(json_at(machine, "tag_names"));
    if (task->record->drain || json_array_size(task->stored_drains) || task->record->resumed ||
        !g_strv_contains((const char *const *)tags, DRAINED_TAG))
        return;
    const char *reason = "it is tagged " DRAINED_TAG " in MAAS; the ledger has lost the reason";
    g_autoptr(json_t) drains = json_pack("[o]", drain_new(DRAIN_OWNER_UNKNOWN, reason, 0));
    task_add_drains(task, drains);
}

/* A MAAS that cannot be asked stops nothing here: the journal of drains has had its say. */
Outcome sync_recall_drain(Task *task)
{
    if (!task->record->maas_id && !record_hardware(task->record)->nics)
        return OUTCOME_DONE;
    const json_t *machine = NULL;
    Outcome outcome = machine_find(task, &machine);
    if (outcome == OUTCOME_WAIT)
        return outcome;
    task_drop_findings(task);
    if (machine)
        take_drain(task, machine);
    return OUTCOME_DONE;
}

/* A pool or tag is made the first time that it is missed. Another task may be making it too. */
static Outcome change_or_create(Task *task, const char *method, const char *path, const char *const *fields,
                                const char *collection, const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) reply = maas_call(maas_of(task)->client, method, path, fields, &error);
    if (reply)
        return OUTCOME_DONE;
    if (error->code == ERR_MISSING || (error->code == ERR_REFUSED && strstr(error->message, "\"pool\"")))
        json_decref(maas_call(maas_of(task)->client, "POST", collection, WORDS("name", name), NULL));
    return machine_call(task, method, path, fields, NULL);
}

static Outcome set_tag(Task *task, const char *tag, bool present)
{
    g_autofree char *escaped = g_uri_escape_string(tag, NULL, FALSE),
                    *path = g_strdup_printf("tags/%s/?op=update_nodes", escaped);
    Outcome outcome = change_or_create(
        task, "POST", path, WORDS(present ? "add" : "remove", task->record->maas_id), "tags/", tag);
    machine_state(task)->read_at = 0;
    return outcome;
}

static Outcome set_tags(Task *task, const json_t *machine)
{
    g_auto(GStrv) present = json_to_words(json_at(machine, "tag_names"));
    g_auto(GStrv) wanted = wanted_tags(task->record);
    Outcome outcome = OUTCOME_DONE;
    for (char **tag = wanted; *tag && !outcome; tag++)
        if (!g_strv_contains((const char *const *)present, *tag))
            outcome = set_tag(task, *tag, true);
    for (char **tag = present; *tag && !outcome; tag++)
        if (g_str_has_prefix(*tag, TAG_PREFIX) && !g_strv_contains((const char *const *)wanted, *tag))
            outcome = set_tag(task, *tag, false);
    return outcome;
}

static bool is_in_right_pool(const Task *task, const json_t *machine)
{
    bool is_in_pool = same(json_text(machine, "pool/name"), task->site->maas.pool);
    return is_in_pool == (task->record->stage == STAGE_USABLE);
}

static Outcome set_pool(Task *task, const json_t *machine)
{
    const char *pool = task->site->maas.pool;
    bool usable = task->record->stage == STAGE_USABLE;
    if (usable && machine_status(machine) != STATUS_DEPLOYED)
        return task_stop(task, CODE_MAAS_ERROR, NULL, "MAAS has it as %s, not Deployed",
                         json_text(machine, "status_name"));
    if (is_in_right_pool(task, machine))
        return OUTCOME_DONE;
    const char *target = usable ? pool : OUTSIDE_POOL;
    g_autofree char *id = g_uri_escape_string(task->record->maas_id, NULL, FALSE),
                    *path = g_strdup_printf("machines/%s/", id);
    Outcome outcome = change_or_create(task, "PUT", path, WORDS("pool", target), "resourcepools/", target);
    if (!outcome) {
        task_note(task, "moved to the MAAS pool %s", target);
        json_put(json_at(machine_state(task)->machine, "pool"), "name", target);
    }
    return outcome;
}

static bool shows(const json_t *machine, const Task *task)
{
    g_auto(GStrv) present = json_to_words(json_at(machine, "tag_names"));
    g_auto(GStrv) wanted = wanted_tags(task->record);
    guint ours = 0;
    for (char **tag = present; *tag; tag++) {
        if (!g_str_has_prefix(*tag, TAG_PREFIX))
            continue;
        if (!g_strv_contains((const char *const *)wanted, *tag))
            return false;
        ours++;
    }
    return ours == g_strv_length(wanted) && is_in_right_pool(task, machine);
}

/* The record forgets what MAAS showed before the first change, so that a crash leaves it due. A host may be
 * dark, or be the wrong machine, and must still leave the pool; so these changes do not pass the gate. */
static bool intend_changes(Task *task, bool *has_intended)
{
    set_text(&task->record->maas_mirrored, NULL);
    if (!*has_intended)
        *has_intended = task_intend(task, "updating its pool and tags in MAAS");
    task->request.skips_gate = !*has_intended;
    return *has_intended;
}

static bool has_new_parts(const Task *task)
{
    return task->options->replaced && connection_is_verified(task) && !install_is_needed(task) &&
           !connection_was_refused(task) && !task_is_cancelled(task);
}

/* A locked machine takes tags, and no other change. */
static Outcome tag_locked(Task *task, const json_t *machine)
{
    Outcome outcome = set_tags(task, machine);
    if (outcome)
        return outcome;
    return task_stop(task, CODE_MAAS_ERROR, NULL,
                     "it is locked in MAAS, so it stays in the pool %s until it is unlocked",
                     json_text(machine, "pool/name"));
}

static bool has_old_name(const Task *task, const json_t *machine)
{
    g_autofree char *hostname = settings_hostname(task->host);
    return task->record->renamed && !task->dry && !same(json_text(machine, "hostname"), hostname);
}

/* Hosts may exchange names, and MAAS allows no two alike. So a machine whose name is taken gives up its old
 * one, if another host needs that, and the first to try again gets its new one. */
static Outcome set_name(Task *task, const json_t *machine)
{
    g_autofree char *hostname = settings_hostname(task->host),
                    *aside = g_strconcat(hostname, "-", task->record->maas_id, NULL);
    bool is_in_the_way = known_as_other_host(task, json_text(machine, "hostname"));
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) holders = machine_list(task, WORDS("hostname", hostname), &error);
    if (!holders)
        return machine_failed(task, error);
    if (json_array_size(holders) == 0)
        return machine_call(task, "PUT", "machines/ID/", WORDS("hostname", hostname), NULL);
    Outcome outcome = is_in_the_way
                          ? machine_call(task, "PUT", "machines/ID/", WORDS("hostname", aside), NULL)
                          : OUTCOME_DONE;
    if (outcome)
        return outcome;
    if (is_in_the_way)
        return task_sleep(task, 1, "its new name to be free in MAAS");
    return task_stop(task, CODE_MAAS_ERROR, NULL, "another machine in MAAS has its new name, %s", hostname);
}

static Outcome update(Task *task, bool *has_intended)
{
    const json_t *machine;
    Outcome outcome = machine_find(task, &machine);
    if (outcome || !machine)
        return outcome;
    set_text(&task->record->maas_id, json_text(machine, "system_id"));
    take_drain(task, machine);
    if ((!shows(machine, task) || has_old_name(task, machine)) && !intend_changes(task, has_intended))
        return OUTCOME_INTENT;
    if (json_is_true(json_at(machine, "locked")) && !is_in_right_pool(task, machine))
        return tag_locked(task, machine);
    outcome = set_pool(task, machine);
    if (!outcome)
        outcome = set_tags(task, machine_state(task)->machine);
    if (outcome || !has_old_name(task, machine_state(task)->machine))
        return outcome;
    return set_name(task, machine_state(task)->machine);
}

/* Turns a stop into the warning `mirror.stale`. */
static Outcome warn_if_stopped(Task *task, Outcome outcome)
{
    if (outcome != OUTCOME_STOP)
        return outcome;
    set_text(&task->record->maas_mirrored, NULL);
    g_autofree char *why = g_strdup(((Finding *)task->found->pdata[0])->message);
    task_drop_findings(task);
    if (!findings_find(task->record->findings, CODE_HOST_IN_USE))
        findings_add(task->found, CODE_MIRROR_STALE, "MAAS", "%s", why);
    return OUTCOME_DONE;
}

static Outcome sync_machine(Task *task, void *has_intended)
{
    Record *record = task->record;
    Maas *maas = maas_of(task);
    if (!maas_connect(maas, NULL) && !maas->client) {
        g_atomic_int_set(&maas->missed_a_host, true);
        const Finding *stale = findings_find(record->findings, CODE_MIRROR_STALE);
        if (stale)
            g_ptr_array_add(task->found, finding_copy(stale));
        return OUTCOME_DONE;
    }
    Outcome outcome = g_atomic_int_get(&task->run->ledger_failed) ? OUTCOME_DONE : update(task, has_intended);
    if (outcome == OUTCOME_WAIT || outcome == OUTCOME_INTENT)
        return outcome;
    if (outcome == OUTCOME_DONE) {
        g_free(record->maas_mirrored);
        record->maas_mirrored = summary(record);
        record->resumed = record->renamed = false;
    }
    machine_state(task)->mirrored = true;
    return warn_if_stopped(task, outcome);
}

static bool is_due_before_install(const Task *task)
{
    return install_is_needed(task) && is_due(task);
}

static bool is_due_before_retiring(const Task *task)
{
    return task->site->installer == INSTALLER_MAAS && is_due(task);
}

static bool needs_restoring(const Task *task)
{
    return has_new_parts(task) && is_known(task->record) && !task->is_revisit;
}

static Outcome restore(Task *task, G_GNUC_UNUSED void *state)
{
    const json_t *machine;
    Outcome outcome = machine_find(task, &machine);
    if (!outcome && machine)
        outcome = enlist_restore(task, machine);
    return warn_if_stopped(task, outcome);
}

#define SYNC                                                                                                 \
    .name = "mirror", .run = sync_machine, .state_size = sizeof(bool), .closes = WORDS("mirror"),            \
    .call_counter = INSTALLER_CALLS

/* A machine leaves the pool before it is released, so that nobody is handed it. */
const Step maas_leave_pool_step = {SYNC, .applies = is_due_before_install, .counter = INSTALLS};
const Step maas_withdraw_step = {SYNC, .applies = is_due_before_retiring};
const Step maas_sync_step = {SYNC, .applies = is_due};

const Step maas_restore_step = {
    .name = "mirror",
    .applies = needs_restoring,
    .run = restore,
    .call_counter = INSTALLER_CALLS,
};
