/* Makes MAAS's pool and tags say what the ledger says. It never releases or powers a machine, and its own
 * failure is only a warning. */
#include "base/clock.h"
#include "base/workers.h"
#include "provision/engine/commit.h"
#include "provision/maas/machine.h"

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

bool mirror_is_behind(const Record *record)
{
    g_autofree char *wanted = summary(record);
    return (record->maas_id || record->has_os) && !same(wanted, record->maas_mirrored);
}

/* `up` looks at each machine once, in case somebody has changed it. Other commands trust the ledger. */
static bool is_due(const Task *task)
{
    const Record *record = task->record;
    bool has_macs = record->hardware->nics || json_array_size(json_at(record->ports, "macs"));
    if (!record->maas_id && !(record->has_os && has_macs))
        return false;
    bool rechecks = task->job->may_install && !task->mirrored && !task->spared &&
                    !g_atomic_int_get(&task->job->cancelled);
    return rechecks || mirror_is_behind(record);
}

/* Only `pool resume` takes that tag away. Any other that the ledger lacks is from a drain that it has lost.
 */
static void take_drain(Task *task, const json_t *machine)
{
    g_auto(GStrv) tags = json_to_words(json_at(machine, "tag_names"));
    if (!task->record->drain && !task->stored_drain && !task->record->resumed &&
        g_strv_contains((const char *const *)tags, DRAINED_TAG))
        task_drain(task, "it is tagged " DRAINED_TAG " in MAAS; the ledger has lost the reason");
}

/* A MAAS that cannot be asked stops nothing here: the journal of drains has had its say. */
Outcome mirror_recall_drain(Task *task)
{
    if (task->record->drain || (!task->record->maas_id && !task->record->hardware->nics))
        return OUTCOME_DONE;
    const json_t *machine = NULL;
    Outcome outcome = machine_find(task, &machine);
    if (outcome == OUTCOME_WAIT)
        return outcome;
    g_ptr_array_set_size(task->found, 0);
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

static Outcome set_pool(Task *task, const json_t *machine)
{
    const char *pool = task->job->site->maas.pool;
    bool usable = task->record->stage == STAGE_USABLE;
    if (usable && machine_status(machine) != STATUS_DEPLOYED)
        return task_stop(task, CODE_MAAS_ERROR, NULL, "MAAS has it as %s, not Deployed",
                         json_text(machine, "status_name"));
    if (usable == same(json_text(machine, "pool/name"), pool))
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

static Outcome mirror(Task *task)
{
    const json_t *machine;
    Outcome outcome = machine_find(task, &machine);
    if (outcome || !machine)
        return outcome;
    set_text(&task->record->maas_id, json_text(machine, "system_id"));
    take_drain(task, machine);
    if (task->job->replaced && task->bmc_verified && !task->installing && !task->bmc_refused &&
        (outcome = enlist_restore(task, machine)))
        return outcome;
    outcome = set_pool(task, machine_state(task)->machine);
    return outcome ? outcome : set_tags(task, machine_state(task)->machine);
}

Outcome mirror_host(Task *task)
{
    Record *record = task->record;
    if (!is_due(task))
        return OUTCOME_DONE;
    Outcome outcome = mirror(task);
    if (outcome == OUTCOME_WAIT)
        return outcome;
    g_autofree char *done = outcome ? NULL : summary(record);
    set_text(&record->maas_mirrored, done);
    if (done)
        record->resumed = false;
    g_autoptr(GPtrArray) warning = findings_new();
    if (outcome && !findings_find(record->findings, CODE_HOST_IN_USE))
        findings_add(warning, CODE_MIRROR_STALE, "MAAS", "%s", ((Finding *)task->found->pdata[0])->message);
    record_set_findings(record, "mirror", warning);
    g_ptr_array_set_size(task->found, 0);
    task->mirrored = true;
    return OUTCOME_DONE;
}

static void mirror_patiently(void *data, G_GNUC_UNUSED void *unused)
{
    Task *task = data;
    task_begin_step(task);
    while (mirror_host(task) == OUTCOME_WAIT)
        clock_sleep(task->delay);
}

char *mirror_after_run(Job *job, Ledger *ledger, const GPtrArray *tasks)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    FOR_EACH (Task, task, tasks)
        if (!task->busy && is_due(task))
            g_ptr_array_add(due, task);
    g_autoptr(GError) error = NULL;
    if (due->len == 0)
        return NULL;
    if (!job->installer && !(job->installer = maas_start(job, NULL, &error)))
        return g_strdup_printf("MAAS's pool and tags were not updated: %s", error->message);
    workers_run(mirror_patiently, due, job->site->maas.requests);
    ledger_begin(ledger);
    FOR_EACH (Task, task, due)
        commit_store(ledger, task);
    ledger_commit(ledger, NULL);
    return NULL;
}
