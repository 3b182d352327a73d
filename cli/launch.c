#include "cli/launch.h"

#include "base/clock.h"
#include "cli/junit.h"
#include "cli/progress.h"
#include "provision/install.h"

#include <unistd.h>

#define WATCH_SECONDS 600

static bool show_steps(Run *run, const Step *const *steps, GError **error)
{
    Display display;
    Observer observer = progress_begin(&display);
    bool stored = run_steps(run, steps, &observer, error);
    progress_end(&display);
    return stored;
}

/* A planned serial will do, since no other machine is written to. */
static const char *label_of(const Task *task)
{
    const char *label = hardware_label(task->record->hardware);
    return label ? label : task->host->serial;
}

static guint list_hosts(const Run *run, const Launch *launch)
{
    g_autoptr(GPtrArray) table = table_new(
        WORDS(" ", "HOST", "SERVICE TAG", "BMC", "STATE", launch->job.reprovision ? "ROOT DISK" : NULL));
    FOR_EACH (const Task, task, run_tasks(run)) {
        const Record *record = task->record;
        const char *label = label_of(task), *bmc = task->host->bmc.address;
        g_autofree char *disks = record->root_disks && *record->root_disks
                                     ? g_strjoinv(",", record->root_disks)
                                     : g_strdup("(only a blank one)");
        if (!task->giving_up)
            table_add(table, WORDS(" ", record->name, label ? label : "(not read yet)", bmc ? bmc : "-",
                                   record_state(record), launch->job.reprovision ? disks : NULL));
    }
    if (table->len > 1) {
        say(stderr, "This will %s:", launch->warning);
        table_write(table, stderr);
        const Installer *installer = launch->job.installer;
        if (launch->job.reprovision && installer && installer->release_warning)
            say(stderr, "%s", installer->release_warning);
    }
    return table->len - 1;
}

static bool lacks_labels(const Run *run)
{
    FOR_EACH (const Task, task, run_tasks(run))
        if (task->host->bmc.address && !label_of(task))
            return true;
    return false;
}

static bool confirm(const Cli *cli, Run *run, const Launch *launch, GError **error)
{
    bool asks = !cli->yes && isatty(STDIN_FILENO);
    if (asks && lacks_labels(run) && !show_steps(run, STEPS(&discover_step), error))
        return false;
    guint count = list_hosts(run, launch);
    if (cli->yes || count == 0)
        return true;
    if (!asks)
        return fail(error, ERR_INPUT, "there is no terminal to ask on; give --yes to go ahead");
    fprintf(stderr, "Go ahead with %u host%s? [y/N] ", count, count == 1 ? "" : "s");
    char answer[16];
    bool agreed = fgets(answer, sizeof answer, stdin) &&
                  (same_nocase(g_strstrip(answer), "y") || same_nocase(answer, "yes"));
    return agreed || fail(error, ERR_INPUT, "nothing was changed");
}

static int status_of(const Run *run, const Launch *launch, const json_t *result)
{
    FOR_EACH (const Task, task, run_tasks(run))
        if ((task->giving_up && !task->spared) ||
            (launch->to_pool && task->record->stage != STAGE_USABLE &&
             (!task->record->drain || launch->job.resumes)) ||
            findings_find(task->record->findings, CODE_IDENTITY_DUPLICATE))
            return EXIT_NOT_FINE;
    if (json_at(result, "alarms"))
        return EXIT_NOT_FINE;
    return launch->own_work_only ? EXIT_FINE : exit_status_of(result);
}

/* A round of `watch` is short, so it is waited for. */
static void await_watch(const Cli *cli)
{
    double deadline = 0;
    FOR_EACH (const Host, host, cli->hosts)
        for (; ledger_holder_is_passing(cli->ledger, host->name) && (!deadline || clock_now() < deadline);
             clock_sleep(0.1))
            if (!deadline) {
                say(stderr, "Waiting for `rackwake watch` to end its round.");
                deadline = clock_now() + WATCH_SECONDS;
            }
}

static void narrow(Cli *cli, const Launch *launch)
{
    g_autoptr(GPtrArray) before = g_steal_pointer(&cli->hosts);
    cli->hosts = g_ptr_array_new();
    FOR_EACH (Host, host, before) {
        g_autoptr(Record) record = ledger_peek(cli->ledger, host->name, BULK_NONE);
        if (launch->takes(record) && !(launch->job.clean_rounds && ledger_holder(cli->ledger, host->name)))
            g_ptr_array_add(cli->hosts, host);
    }
}

json_t *launch_quietly(Cli *cli, Launch *launch, int *status, GError **error)
{
    *status = EXIT_NOT_STARTED;
    if (!cli_open(cli, !launch->job.dry, error) || (launch->check && !launch->check(cli, launch, error)))
        return NULL;
    if (launch->job.clean_rounds)
        ledger_mark_passing(cli->ledger);
    else if (!launch->job.dry)
        await_watch(cli);
    if (launch->takes)
        narrow(cli, launch);
    launch->job.site = cli->site;
    launch->job.ledger_path = cli->ledger_path;
    g_autoptr(Run) run = run_new(&launch->job, cli->ledger, cli->hosts, launch->needs, error);
    if (!run || !run_start_installer(run, error) || (launch->warning && !confirm(cli, run, launch, error)))
        return NULL;
    *status = EXIT_NOT_FINE;
    if (!show_steps(run, launch->steps ? launch->steps : run_steps_to_pool(run), error) ||
        !run_finish(run, error))
        return NULL;
    json_t *result = run_report(run, cli->json || launch->writes_parts ? BULK_HARDWARE : BULK_NONE);
    *status = status_of(run, launch, result);
    return result;
}

int launch(Cli *cli, Launch *launch, GError **error)
{
    int status;
    g_autoptr(json_t) result = launch_quietly(cli, launch, &status, error);
    if (result)
        output(cli, result, launch->writer);
    return result && launch->junit && !junit_write(result, launch->junit, error) ? EXIT_NOT_FINE : status;
}
