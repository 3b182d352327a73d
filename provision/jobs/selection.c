#include "provision/jobs/selection.h"

#include "pool/repairs/replacements.h"
#include "provision/access/identity.h"
#include "provision/access/passwords.h"
#include "provision/engine/commit.h"
#include "provision/jobs/rollout.h"
#include "provision/services/turn.h"
#include "provision/steps/steps.h"

/* What the first look saw of a host. */
typedef struct {
    bool is_taken, installs, uses_bmc;
    bool needs_factory_password, is_on_factory_password;
    bool switched_off;
    int password_changes;
    char *removed_key;
    char *drain;
    char *system; /* see name_system */
} FirstLook;

static void clear_first_look(void *state)
{
    g_free(((FirstLook *)state)->drain);
    g_free(((FirstLook *)state)->system);
    g_free(((FirstLook *)state)->removed_key);
}

static FirstLook *first_look(const Task *task)
{
    static const StateKind kind = {.size = sizeof(FirstLook), .clear = clear_first_look};
    return task_state(task, &kind);
}

bool selection_is_taken(const Task *task)
{
    return first_look(task)->is_taken;
}

bool selection_is_to_be_installed(const Task *task)
{
    return first_look(task)->installs;
}

bool selection_uses_bmc(const Task *task)
{
    return first_look(task)->uses_bmc;
}

bool selection_is_drained(const Task *task)
{
    return first_look(task)->drain;
}

/* It differs once another install has written the host, or its root has moved. */
static char *name_system(const Record *record)
{
    g_autofree char *disks = record->root_disks ? g_strjoinv(" ", record->root_disks) : g_strdup("");
    return g_strconcat(record->os_id ? record->os_id : "", " ", disks, NULL);
}

static bool needs_install(const Task *task)
{
    const Options *options = task->options;
    return options->installs && (options->reprovision || !task->record->has_os || task->record->operation);
}

/* The run's own steps may have changed the state before the host went to queue. */
static bool is_in_states(const Task *task)
{
    const char *const *states = task->options->states, *state = record_state(task->record);
    return !states || g_strv_contains(states, state) || same(state, task->parked_in);
}

bool selection_names_code(const Options *options, Code code)
{
    return options->codes && g_strv_contains(options->codes, code_info(code)->code);
}

/* Some findings exist only in a result. A swap is stored as a wrong port, and a comparison with peers is not
 * made again for each host. */
static bool has_chosen_finding(const Task *task)
{
    const Options *options = task->options;
    const Record *record = task->record;
    FOR_EACH (const Finding, finding, record->findings)
        if (g_strv_contains(options->codes, finding->code))
            return true;
    if (selection_names_code(options, CODE_CABLING_SWAPPED) &&
        findings_find(record->findings, CODE_CABLING_WRONG_PORT))
        return true;
    if (selection_names_code(options, CODE_INSTALL_OUTDATED) &&
        drift_is_outdated(task->shared->drift, task->host, record))
        return true;
    return selection_names_code(options, CODE_PEERS_ODD) || selection_names_code(options, CODE_PEERS_SLOW);
}

/* The run's own steps may have closed the finding before the host went to queue. Any other run that has
 * worked on the host since then has changed what it waits for. */
static bool is_as_parked(const Task *task)
{
    return task->parked_in && task->record->waiting;
}

static bool is_outdated(const Task *task)
{
    return drift_is_outdated(task->shared->drift, task->host, task->record) ||
           drift_is_half_reinstalled(task->record);
}

/* What the host is now, if the selectors no longer fit it; or NULL. */
static const char *find_misfit(const Task *task)
{
    const Options *options = task->options;
    const Turn *turn = turn_of(task);
    if (turn && turn->is_inherited)
        return NULL;
    if (turn && turn->was_done && !(options->reprovision && is_outdated(task)))
        return "done";
    if (!is_in_states(task))
        return record_state(task->record);
    if (options->codes && !is_as_parked(task) && !has_chosen_finding(task))
        return "free of that finding";
    if (options->outdated && !is_outdated(task))
        return "current";
    return NULL;
}

/* Whether the job leaves the host alone, in which case the task says so. */
static bool leaves_alone(Task *task)
{
    const Job *job = task->shared->job;
    const Record *record = task->record;
    const char *misfit = find_misfit(task);
    if (misfit) {
        json_put(task->report, "became", selection_is_taken(task) ? misfit : NULL);
        task->left_out = true;
    } else if (job->takes && !job->takes(record)) {
        task->left_out = true;
    } else if (record_is_retired(record) && !task->options->named && !task->options->retires) {
        if (job->names_spared && !task->spared)
            task_spare(task, CODE_HOST_DRAINED, NULL, "it is retired and was not named");
        task->left_out = !job->names_spared;
    } else if (job->spares_drained && record->drain) {
        if (job->names_spared && !task->spared)
            task_spare(task, CODE_HOST_DRAINED, NULL, "it is drained and was not named");
        task->spared = true;
    }
    return task->left_out || task->spared;
}

/* A run that is only passing will be waited for. */
static bool is_held_elsewhere(Task *task)
{
    const Job *job = task->shared->job;
    Ledger *ledger = task->run->ledger;
    const char *name = task->host->name;
    if (job->dry || job->when_busy == BUSY_SKIP || job->when_busy == BUSY_RUN_DRY)
        return false;
    if (ledger_is_held_for_long(ledger, name))
        return true;
    return task->options->installs && !ledger_mark_queued(ledger, name);
}

static void take(Task *task)
{
    const Job *job = task->shared->job;
    const Record *record = task->record;
    FirstLook *look = first_look(task);
    look->is_taken = true;
    look->installs = needs_install(task);
    look->uses_bmc =
        job->needs & NEED_BMC || look->installs || (job->needs & NEED_BMC_IF_ANY && task->host->bmc.address);
    /* Once it has been changed, the factory password need not be kept, until the BMC is reset or replaced. */
    look->needs_factory_password = !same(record->bmc_password, PASSWORD_OURS) || task->options->replaced ||
                                   findings_find(record->findings, CODE_IDENTITY_CERTIFICATE);
    /* A machine that is already on record has been logged in to before. */
    look->is_on_factory_password =
        record->bmc_password ? same(record->bmc_password, PASSWORD_FACTORY) : !record->serial;
    look->drain = g_strdup(record->drain);
    look->switched_off = record->switched_off;
    look->password_changes = record->password_changes;
    look->removed_key = g_strdup(record->removed_key);
    look->system = name_system(record);
    run_expect(task->run, task);
}

void selection_settle(Task *task)
{
    const Installer *installer = task->shared->installer;
    bool is_behind = installer && installer->is_behind && installer->is_behind(task->record);
    task->is_settled = task->dry || !(is_behind || scheduler_needs_telling(task));
}

static void look_at(Task *task)
{
    if (leaves_alone(task))
        selection_settle(task);
    else if (is_held_elsewhere(task))
        run_leave_busy(task, BUSY_REPORT);
    else
        take(task);
}

static void unmark(G_GNUC_UNUSED Service *service, Task *task)
{
    ledger_unmark_queued(task->run->ledger, task->host->name);
}

void selection_make(Run *run, const GPtrArray *hosts)
{
    if (run->options->installs && !run->dry)
        run_add_service(run, g_memdup2(&(Service){.task_ended = unmark}, sizeof(Service)));
    ledger_hold_view(run->ledger, true);
    FOR_EACH (const Host, host, hosts) {
        Task *task = run_add_task(run, host);
        if (run->shared->rollout)
            task->options = rollout_options_of(run->shared->rollout, task);
        task_set_record(task, ledger_peek(run->ledger, host->name, SECTION_BRIEF));
        look_at(task);
        task_set_record(task, NULL);
    }
    ledger_hold_view(run->ledger, false);
}

bool selection_prepare_logins(Run *run, GError **error)
{
    g_autoptr(Documents) files = documents_new();
    FOR_EACH (Task, task, run->tasks) {
        const FirstLook *look = first_look(task);
        if (!look->uses_bmc)
            continue;
        bool has_address = task->host->bmc.address;
        Secret *factory =
            has_address && look->needs_factory_password ? task->host->bmc.initial_password : NULL;
        if (has_address && !secret_resolve(task->host->bmc.password, files, error))
            return false;
        Secret *previous = has_address ? task->host->bmc.previous_password : NULL;
        if (previous && !secret_resolve(previous, files, error))
            return false;
        if (factory && !secret_resolve(factory, files, error))
            return false;
        connection_prepare(task, factory ? secret_value(factory) : NULL, look->is_on_factory_password);
    }
    return true;
}

/* A host that cannot be locked at this moment gets the note when it is admitted. */
void selection_note_reprovisions(Run *run)
{
    g_autoptr(GPtrArray) locked = g_ptr_array_new();
    run_write(run);
    FOR_EACH (Task, task, run->tasks) {
        if (!selection_is_taken(task) || !task->options->reprovision ||
            !ledger_lock(run->ledger, task->host->name))
            continue;
        g_ptr_array_add(locked, task);
        g_autoptr(Record) record = ledger_load(run->ledger, task->host->name);
        record->reprovision_owed = true;
        ledger_save(run->ledger, record);
    }
    run_commit(run);
    FOR_EACH (const Task, task, locked)
        ledger_unlock(run->ledger, task->host->name);
}

/* A run that read the site file before a rotation began lacks the new password or key. */
static bool has_lost_login(const Task *task)
{
    const Record *record = task->record;
    const FirstLook *look = first_look(task);
    if (look->uses_bmc && record->password_changes != look->password_changes && !passwords_previous(task))
        return true;
    return g_strcmp0(record->removed_key, look->removed_key) != 0 && connection_key_was_removed(task);
}

/* What another run has done to the host since the first look, if that bears on this job; or NULL. */
static const char *find_change(const Task *task)
{
    const Job *job = task->shared->job;
    const Record *record = task->record;
    const FirstLook *look = first_look(task);
    bool may_start = (job->warning || job->starts_hosts) && !job->only_stops;
    if (may_start && record->drain && !same(record->drain, look->drain))
        return "drained";
    if (may_start && record->switched_off && !look->switched_off)
        return "switched off";
    if (job->warning && !record->drain && look->drain)
        return "resumed";
    g_autofree char *system = name_system(record);
    if (job->warning && task->options->installs && !same(system, look->system))
        return "given another system";
    if (needs_install(task) && !look->installs)
        return "left with an unfinished install";
    if (has_lost_login(task))
        return "given another BMC password or SSH key";
    return NULL;
}

static bool has_changed(Task *task)
{
    const char *change = find_change(task);
    if (!change)
        return false;
    findings_add(task->report_findings, CODE_HOST_BUSY, NULL,
                 "since it was chosen, it has been %s by another run", change);
    task->giving_up = true;
    task->left_out = task->shared->job->when_busy == BUSY_SKIP;
    return true;
}

static bool is_turned_away(Task *task)
{
    const Turn *turn = turn_of(task);
    if (!turn || !turn->is_turned_away)
        return false;
    task_spare(task, CODE_HOST_NOT_REACHED, NULL, "the rollout halted before it");
    return true;
}

Admission selection_admit(Task *task)
{
    Record *record = task->record;
    bool is_taken =
        selection_is_taken(task) && !leaves_alone(task) && !has_changed(task) && !is_turned_away(task);
    install_progress(task)->is_needed = is_taken && needs_install(task);
    if (task->options->reprovision)
        record->reprovision_owed = is_taken;
    if (!is_taken)
        return ADMIT_CLOSE;
    set_text(&record->address, task->host->address);
    set_text(&record->planned_bmc, task->host->bmc.address);
    if (json_object_size(record_section(record, SECTION_PARTS)) ==
        0) /* Later readings are compared with what the ledger has. */
        replacements_see_hardware(record, NULL);
    if (task->options->remove_failed) /* The operator has confirmed the earlier removals too. */
        record->removed_at = 0;
    drain_remember(task);
    identity_doubt(task);
    if (record->password_changes != first_look(task)->password_changes)
        passwords_choose_again(task);
    return ADMIT_WORK;
}
