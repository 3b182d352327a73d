#include "cli/launch.h"

#include "base/clock.h"
#include "cli/confirm.h"
#include "cli/writers/junit.h"
#include "cli/writers/progress.h"

#define WATCH_SECONDS 600

static bool show_steps(Run *run, const Step *const *steps, GError **error)
{
    Display display;
    Observer observer = progress_begin(&display);
    bool stored = run_steps(run, steps, &observer, error);
    progress_end(&display);
    return stored;
}

static int status_of(const Run *run, const Launch *launch, const json_t *result)
{
    FOR_EACH (const Task, task, run_tasks(run))
        if (json_at(task->report, "error") || (task->giving_up && !task->spared) ||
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

/* A host that the job does not take is still loaded if MAAS has yet to be told of it. */
static void narrow(Cli *cli, const Launch *launch)
{
    g_autoptr(GPtrArray) before = g_steal_pointer(&cli->hosts);
    cli->hosts = g_ptr_array_new();
    FOR_EACH (Host, host, before) {
        g_autoptr(Record) record = ledger_peek(cli->ledger, host->name, SECTION_NONE);
        if (launch->job.clean_rounds && ledger_holder(cli->ledger, host->name))
            continue;
        if (launch->job.takes(record) || run_is_behind(cli->site, record))
            g_ptr_array_add(cli->hosts, host);
    }
}

static void tell_left_out(const Run *run, const Job *job)
{
    FOR_EACH (const Task, task, job->states ? run_left_out(run) : NULL)
        if (!g_strv_contains(job->states, record_state(task->record)))
            say(stderr, "%s is left out, since it has become %s.", task->host->name,
                record_state(task->record));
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
    if (launch->job.takes)
        narrow(cli, launch);
    launch->job.site = cli->site;
    launch->job.named = *cli->arguments;
    launch->job.states = (const char *const *)cli->states;
    launch->job.writes |= launch->job.may_install;
    launch->job.ledger_path = cli->ledger_path;
    g_autoptr(Run) run = run_new(&launch->job, cli->ledger, cli->hosts, launch->needs, error);
    if (!run || !run_start_installer(run, error))
        return NULL;
    tell_left_out(run, &launch->job);
    if (!confirm_run(cli, run, launch, error) ||
        (launch->job.reprovision && !run_note_reprovisions(run, error)))
        return NULL;
    *status = EXIT_NOT_FINE;
    if (!show_steps(run, launch->steps ? launch->steps : run_steps_to_pool(run), error) ||
        !run_finish(run, error))
        return NULL;
    json_t *result = run_report(run, cli->json || launch->writes_parts ? SECTION_HARDWARE : SECTION_NONE);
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
