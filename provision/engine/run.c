#include "provision/engine/run.h"

#include "base/range.h"
#include "base/signals.h"
#include "provision/engine/identity.h"
#include "provision/install/cloud_init.h"
#include "provision/jobs/lapses.h"
#include "provision/maas/maas.h"
#include "provision/netboot/netboot.h"
#include "provision/services/hooks.h"
#include "provision/steps/census.h"
#include "provision/steps/steps.h"
#include "provision/views/repairs.h"
#include "provision/views/status.h"

#include <sys/socket.h>

struct Run {
    Job *job;
    Ledger *ledger;
    GPtrArray *tasks, *alarms, *steps;
    GPtrArray *left_out; /* tasks of hosts that the job does not take after all; MAAS is still told of them */
    Hooks *courier;
};

typedef struct {
    const char *what;
    bool (*lacks)(const Task *task, Needs needs);
} Requirement;

static bool uses_bmc(const Task *task, Needs needs)
{
    return (needs & NEED_BMC) || task->installing || ((needs & NEED_BMC_IF_ANY) && task->host->bmc.address);
}

/* A BMC that a scan has missed is its host's own trouble. Where it has found none, it has yet to be run. */
static bool lacks_bmc(const Task *task, Needs needs)
{
    const Host *host = task->host;
    bool was_missed = task->job->site->knows_a_bmc && (host->serial || host->bmc.mac);
    return uses_bmc(task, needs) && !host->bmc.address && !was_missed;
}

static bool lacks_login(const Task *task, Needs needs)
{
    return uses_bmc(task, needs) && (!task->host->bmc.username || !task->host->bmc.password);
}

static bool lacks_address(const Task *task, Needs needs)
{
    return (needs & NEED_ADDRESS) && !task->host->address;
}

/* An agent can log in, but an install must know which key to authorize. */
static bool lacks_key(const Task *task, Needs needs)
{
    return (needs & NEED_LOGIN) && !task->job->site->ssh.key &&
           (task->installing || !g_getenv("SSH_AUTH_SOCK"));
}

static bool lacks_network(const Task *task, G_GNUC_UNUSED Needs needs)
{
    return task->installing && (!task->host->network || task->host->network->subnet.family != AF_INET);
}

static bool lacks_installer(const Task *task, G_GNUC_UNUSED Needs needs)
{
    return task->installing && task->job->site->installer == INSTALLER_NONE;
}

static bool lacks_netboot(const Task *task, G_GNUC_UNUSED Needs needs)
{
    const Site *site = task->job->site;
    return task->installing && site->installer == INSTALLER_NETBOOT &&
           (!site->netboot.interface || !task->host->image);
}

static bool lacks_series(const Task *task, G_GNUC_UNUSED Needs needs)
{
    return task->installing && task->job->site->installer == INSTALLER_MAAS && !task->host->series;
}

static bool lacks_dhcp(const Task *task, G_GNUC_UNUSED Needs needs)
{
    const Site *site = task->job->site;
    return task->installing && site->installer == INSTALLER_NETBOOT && site->netboot.proxy &&
           task->host->boot_method == BOOT_HTTP;
}

static const Requirement requirements[] = {
    {"bmc.address (or `rackwake scan --write` must find it, by its serial or bmc.mac)", lacks_bmc},
    {"bmc.username and bmc.password", lacks_login},
    {"address", lacks_address},
    {"ssh.key", lacks_key},
    {"an IPv4 address in one of 'networks', to install", lacks_network},
    {"install.maas or install.netboot, to install (`rackwake adopt` takes a host as it is)", lacks_installer},
    {"install.netboot.interface and install.netboot.image", lacks_netboot},
    {"install.maas.series", lacks_series},
    {"install.netboot.dhcp: full, since proxy DHCP serves only boot.method: pxe", lacks_dhcp},
};

static bool check_requirements(const Run *run, Needs needs, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(requirements); i++) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        FOR_EACH (const Task, task, run->tasks)
            if (requirements[i].lacks(task, needs))
                g_ptr_array_add(names, (char *)task->host->name);
        g_autofree char *range = range_compress(names);
        if (names->len)
            g_string_append_printf(text, "%s%s: the site file must give %s", text->len ? "\n" : "", range,
                                   requirements[i].what);
    }
    return text->len == 0 || fail(error, ERR_INPUT, "%s", text->str);
}

static bool fetch_credentials(const Run *run, Needs needs, GError **error)
{
    g_autoptr(Documents) files = documents_new();
    FOR_EACH (Task, task, run->tasks) {
        task->needs_bmc = uses_bmc(task, needs);
        if (!task->needs_bmc || !task->host->bmc.address)
            continue;
        /* Once it has been changed, the factory password need not be kept, until the BMC is reset or
         * replaced. */
        Secret *initial = same(task->record->bmc_password, PASSWORD_OURS) && !run->job->replaced &&
                                  !findings_find(task->record->findings, CODE_IDENTITY_CERTIFICATE)
                              ? NULL
                              : task->host->bmc.initial_password;
        if (!secret_resolve(task->host->bmc.password, files, error) ||
            (initial && !secret_resolve(initial, files, error)))
            return false;
        task->initial_password = initial ? secret_value(initial) : NULL;
    }
    const Site *site = run->job->site;
    if (site->ssh.jump)
        run->job->jump = jump_new(site->ssh.jump, site->ssh.key);
    /* Without a key, the identity gate still compares what needs no login. */
    if (!(needs & NEED_LOGIN) && run->job->writes && (site->ssh.key || g_getenv("SSH_AUTH_SOCK")))
        run->job->ssh_key = sshkey_load(site->ssh.key, NULL);
    return !(needs & NEED_LOGIN) || (run->job->ssh_key = sshkey_load(site->ssh.key, error));
}

static Task *load_task(Run *run, const Host *host)
{
    bool ours = run->job->dry || ledger_lock(run->ledger, host->name);
    Task *task = task_new(run->job, host, ledger_load(run->ledger, host->name));
    if (!ours) {
        int holder = ledger_holder(run->ledger, host->name);
        findings_add(task->report_findings, CODE_HOST_BUSY, NULL,
                     holder > 0 ? "another run holds it (process %d)" : "another run holds it", holder);
        task->giving_up = task->busy = true;
        task->installing = false;
    } else if (run->job->spares_drained && task->record->drain) {
        task->giving_up = task->spared = true;
        task->installing = false;
        if (!run->job->may_install)
            findings_add(task->report_findings, CODE_HOST_DRAINED, NULL, "it is drained and was not named");
    }
    if (run->job->remove_failed) /* the operator has confirmed what went before, too */
        task->record->removed_at = 0;
    return task;
}

/* The host was chosen before it was locked, and may have changed since. */
static void add_task(Run *run, Task *task)
{
    const Job *job = run->job;
    bool is_taken = (!job->takes || job->takes(task->record)) &&
                    (!job->states || g_strv_contains(job->states, record_state(task->record)));
    g_ptr_array_add(is_taken ? run->tasks : run->left_out, task);
    task->installing &= is_taken;
}

Run *run_new(Job *job, Ledger *ledger, const GPtrArray *hosts, Needs needs, GError **error)
{
    g_autoptr(Run) run = g_new(Run, 1);
    *run = (Run){job,
                 ledger,
                 g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                 g_ptr_array_new_with_free_func(g_free),
                 g_ptr_array_new(),
                 g_ptr_array_new_with_free_func((GDestroyNotify)task_free),
                 NULL};
    job->wakeups = g_async_queue_new();
    job->census = NULL;
    if (needs & NEED_LOGIN || job->judge_from)
        job->census = census_new(job->site, job->judge_from ? NULL : ledger);
    job->processors = g_async_queue_new();
    for (guint i = 0; i < g_get_num_processors(); i++)
        g_async_queue_push(job->processors, job);
    if (!job->dry) {
        ledger_begin(ledger);
        FOR_EACH (const Host, host, hosts)
            ledger_enrol(ledger, host->name);
        ledger_commit(ledger, NULL);
    }
    FOR_EACH (const Host, host, hosts)
        add_task(run, load_task(run, host));
    if (needs)
        job->machines = machines_read(ledger);
    bool ready = ledger_check(ledger, error) && check_requirements(run, needs, error) &&
                 fetch_credentials(run, needs, error);
    return ready ? g_steal_pointer(&run) : NULL;
}

void run_free(Run *run)
{
    if (!run)
        return;
    Job *job = run->job;
    hooks_free(run->courier);
    census_free(job->census);
    if (job->installer)
        job->installer->free(job->installer);
    g_async_queue_unref(job->wakeups);
    g_async_queue_unref(job->processors);
    sshkey_free(job->ssh_key);
    jump_free(job->jump);
    g_strfreev(job->authorized_keys);
    g_ptr_array_unref(run->tasks);
    g_ptr_array_unref(run->left_out);
    machines_free(job->machines);
    g_ptr_array_unref(run->alarms);
    g_ptr_array_unref(run->steps);
    g_free(run);
}

const GPtrArray *run_tasks(const Run *run)
{
    return run->tasks;
}

const GPtrArray *run_left_out(const Run *run)
{
    return run->left_out;
}

bool run_is_behind(const Site *site, const Record *record)
{
    return site->installer == INSTALLER_MAAS && mirror_is_behind(record);
}

/* With nothing to install, MAAS is only asked: of drains, and of machines that are new to the ledger. */
static bool has_questions_for_maas(const Run *run)
{
    const Job *job = run->job;
    FOR_EACH (const Task, task, job->writes ? run->tasks : NULL)
        if (!task->giving_up && (job->may_install || job->trusts || !identity_is_matched(task->record)))
            return true;
    return false;
}

bool run_start_installer(Run *run, GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    FOR_EACH (const Task, task, run->tasks)
        if (task->installing && !task->giving_up)
            g_ptr_array_add(hosts, (Host *)task->host);
    Job *job = run->job;
    bool maas = job->site->installer == INSTALLER_MAAS;
    if (hosts->len == 0 && maas && has_questions_for_maas(run))
        job->installer = maas_start(job, NULL, NULL);
    if (hosts->len == 0 || (job->dry && !maas))
        return true;
    if (!job->dry && !cloud_init_prepare(job, hosts, error))
        return false;
    signals_hold(true); /* the installer's threads inherit this */
    job->installer = maas ? maas_start(job, hosts, error) : netboot_start(job, hosts, error);
    signals_hold(false);
    return job->installer;
}

bool run_finish(Run *run, GError **error)
{
    Job *job = run->job;
    census_conclude(job->census, run->ledger, run->tasks);
    char *alarm = job->installer && job->installer->alarm ? job->installer->alarm(job->installer) : NULL;
    if (job->site->installer == INSTALLER_MAAS && !job->dry && !alarm) {
        g_autoptr(GPtrArray) all = g_ptr_array_new();
        g_ptr_array_extend(all, run->tasks, NULL, NULL);
        g_ptr_array_extend(all, run->left_out, NULL, NULL);
        alarm = mirror_after_run(job, run->ledger, all);
    }
    if (alarm)
        g_ptr_array_add(run->alarms, alarm);
    if (!job->dry && (alarm = lapses_store(job, run->ledger)))
        g_ptr_array_add(run->alarms, alarm);
    if (!job->dry && !repairs_update(job->site, run->ledger, error))
        return false;
    if (run->courier)
        hooks_finish(run->courier, run->alarms);
    return true;
}

static void append_steps(GPtrArray *list, const Step *const *steps)
{
    for (; *steps; steps++)
        g_ptr_array_add(list, (Step *)*steps);
}

const Step *const *run_steps_to_pool(Run *run)
{
    /* A new BMC may show its machine only once its factory password has been changed. */
    append_steps(run->steps, run->job->replaced ? STEPS(&trust_step, &password_step, &trust_step)
                                                : STEPS(&password_step));
    append_steps(run->steps, STEPS(&discover_step, &recall_drain_step, &take_up_step, &leave_off_step,
                                   &clear_old_findings_step, &check_replaced_step, &triage_step,
                                   &check_root_step, &claim_step, &post_for_inventory_step, &configure_step));
    if (run->job->installer)
        append_steps(run->steps, run->job->installer->steps);
    append_steps(run->steps, STEPS(&first_boot_step, &bios_drift_step, &wake_step, &boot_entry_step,
                                   &validate_step, &burn_in_step, &judge_burn_in_step, &mirror_step));
    g_ptr_array_add(run->steps, NULL);
    return (const Step *const *)run->steps->pdata;
}

bool run_note_reprovisions(Run *run, GError **error)
{
    ledger_begin(run->ledger);
    FOR_EACH (Task, task, run->tasks)
        if (!task->giving_up) {
            task->record->reprovision_owed = true;
            ledger_save(run->ledger, task->record);
        }
    return ledger_commit(run->ledger, error);
}

bool run_steps(Run *run, const Step *const *steps, const Observer *observer, GError **error)
{
    signals_hold(true);
    if (!run->job->dry && !run->courier)
        run->courier = hooks_start(run->job->site, run->ledger);
    bool stored = scheduler_run(run->ledger, run->job, run->tasks, steps, observer, run->alarms, error);
    signals_hold(false);
    return stored;
}

json_t *run_report(const Run *run, RecordSection bulk)
{
    g_autoptr(Report) report = report_new(run->job->site, run->job->judge_from ? NULL : run->ledger, bulk);
    FOR_EACH (const Task, task, run->tasks) {
        if (task->interrupted)
            json_object_set_new(task->report, "interrupted", json_true());
        report_add(report, task->host, task->record, task->report_findings, task->report);
    }
    json_t *json = report_finish(report);
    FOR_EACH (const char, alarm, run->alarms)
        json_append_to(json, "alarms", alarm);
    return json;
}
