#include "cli/confirm.h"

#include "provision/install/consent.h"
#include "provision/jobs/question.h"

#include <unistd.h>

/* The old tag is not shown beside a new one, where it could be taken for the machine that is meant. */
static char *describe_machine(const Task *task)
{
    const char *known = hardware_label(task->record->hardware), *now = task->shown_as;
    if (!known)
        known = task->record->system_serial;
    if (!task->needs_bmc)
        return g_strdup(known ? known : "-");
    if (!now)
        return g_strdup("(cannot be read)");
    return g_strconcat(now, known && !same_nocase(now, known) ? " (NOT THE ONE ON RECORD)" : "", NULL);
}

static void add_row(GPtrArray *table, const Task *task)
{
    const Record *record = task->record;
    const char *bmc = task->host->bmc.address;
    g_autofree char *machine = describe_machine(task);
    g_autofree char *disks = record->root_disks && *record->root_disks ? g_strjoinv(",", record->root_disks)
                                                                       : g_strdup("(only a blank one)");
    g_autofree char *state =
        record->drain ? g_strconcat("drained for: ", record->drain, NULL) : g_strdup(record_state(record));
    table_add(table, WORDS(" ", record->name, machine, bmc ? bmc : "-", state,
                           task->job->reprovision ? disks : NULL));
}

static guint list_hosts(const Run *run, const Launch *launch)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    FOR_EACH (Task, task, run_tasks(run))
        if (!task->giving_up && (launch->warning || (task->record->drain && task->host->bmc.address)))
            g_ptr_array_add(tasks, task);
    question_look(tasks);
    g_autoptr(GPtrArray) table = table_new(
        WORDS(" ", "HOST", "SERVICE TAG", "BMC", "STATE", launch->job.reprovision ? "ROOT DISK" : NULL));
    FOR_EACH (const Task, task, tasks)
        if (launch->warning || task->installing || !task->shown_on)
            add_row(table, task);
    if (table->len == 1)
        return 0;
    say(stderr, "This will %s:", launch->warning ? launch->warning : "power on these drained hosts");
    table_write(table, stderr);
    const Installer *installer = launch->job.installer;
    if (launch->job.reprovision && installer && installer->release_warning)
        say(stderr, "%s", installer->release_warning);
    return table->len - 1;
}

bool confirm_run(const Cli *cli, const Run *run, const Launch *launch, GError **error)
{
    guint count = launch->warning || launch->starts_hosts ? list_hosts(run, launch) : 0;
    if (cli->yes || count == 0)
        return true;
    if (!isatty(STDIN_FILENO))
        return fail(error, ERR_INPUT, "there is no terminal to ask on; give --yes to go ahead");
    fprintf(stderr, "Go ahead with %u host%s? [y/N] ", count, count == 1 ? "" : "s");
    char answer[16];
    bool agreed = fgets(answer, sizeof answer, stdin) &&
                  (same_nocase(g_strstrip(answer), "y") || same_nocase(answer, "yes"));
    return agreed || fail(error, ERR_INPUT, "nothing was changed");
}
