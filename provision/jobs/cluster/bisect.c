#include "provision/jobs/cluster/bisect.h"

#include "base/process.h"
#include "base/text.h"
#include "validate/parse/lines.h"

#define CHECK_SECONDS 30
#define CANNOT_EXECUTE 126
#define NOT_FOUND 127

/* Only a first word that can be nothing but the name of a command is looked for. */
static bool check_command(const char *command, GError **error)
{
    g_autofree char *said = NULL,
                    *program = lines_find(command, "\\A\\s*([\\w./+-]+)(?:\\s+[^\\s(]|\\s*\\z)");
    int status =
        process_capture(WORDS("sh", "-n", "-c", "--", command), NULL, CHECK_SECONDS, NULL, &said, error);
    if (status > 0)
        return fail(error, ERR_INPUT, "the shell cannot read the command of --run: %s", g_strchomp(said));
    if (status < 0 || !program)
        return status == 0;
    const char *look = "case $0 in */*) [ -f \"$0\" ] && [ -x \"$0\" ] ;; *) command -v -- \"$0\" ;; esac";
    return process_capture(WORDS("sh", "-c", look, program), NULL, CHECK_SECONDS, NULL, NULL, NULL) == 0 ||
           fail(error, ERR_INPUT, "--run names '%s', which is not there or is not executable", program);
}

static bool prepare(Run *run, void *data, GError **error)
{
    const Bisect *bisect = data;
    return check_command(bisect->command, error) && rounds_check_logs(run, &bisect->rounds, error);
}

static char **make_command(Rounds *rounds, const GroupRun *run, char ***environment,
                           G_GNUC_UNUSED GError **error)
{
    const Bisect *bisect = rounds->data;
    g_autofree char *count = g_strdup_printf("%u", run->hosts->len),
                    *number = g_strdup_printf("%u", run->number);
    *environment = g_environ_setenv(*environment, "RACKWAKE_HOSTS", run->names, TRUE);
    *environment = g_environ_setenv(*environment, "RACKWAKE_HOSTFILE", run->list, TRUE);
    *environment = g_environ_setenv(*environment, "RACKWAKE_HOST_COUNT", count, TRUE);
    *environment = g_environ_setenv(*environment, "RACKWAKE_RUN", number, TRUE);
    return process_supervised(WORDS("sh", "-c", "--", bisect->command));
}

static bool has_passed_before(const Rounds *rounds)
{
    return rounds->search->last_pass;
}

/* Once the command has worked, a program that is missing on some hosts is those hosts' fault like any other.
 */
static void run_round(Rounds *rounds, GPtrArray *runs)
{
    rounds_run_here(rounds, runs, make_command, G_MAXUINT);
    bool has_run = has_passed_before(rounds);
    g_autofree char *limit = text_from_seconds(rounds->settings->timeout);
    FOR_EACH (GroupRun, run, runs) {
        if (run->timed_out)
            run->failure = g_strdup_printf("it did not end within %s", limit);
        else if (run->status)
            run->failure = g_strdup_printf("it ended with status %d", run->status);
        has_run |= run->timed_out || (run->status != CANNOT_EXECUTE && run->status != NOT_FOUND);
    }
    g_autoptr(GError) error = NULL;
    if (!has_run && !process_explain_exit(((const GroupRun *)runs->pdata[0])->status, &error))
        rounds_give_up(rounds, g_strconcat("the command cannot be run: ", error->message, NULL));
}

static bool accuse(G_GNUC_UNUSED const Rounds *rounds, GPtrArray *findings, const GPtrArray *proof,
                   const char *evidence)
{
    const GroupRun *last = proof->pdata[proof->len - 1];
    findings_add(findings, CODE_BISECT_CULPRIT, NULL,
                 "the job failed %s; in the last, %s, and its output is in %s", evidence, last->failure,
                 last->output);
    return true;
}

static void run(Group *group, void *data)
{
    Bisect *bisect = data;
    g_autoptr(Rounds) rounds = rounds_begin(group, "bisect", &bisect->rounds, true);
    rounds->run_round = run_round;
    rounds->data = bisect;
    rounds_search(rounds, bisect->least, MIN(bisect->most, rounds_count_open(rounds)), bisect->multiple);
    rounds_conclude(rounds, "the job", accuse, CODE_BISECT_UNKNOWN);
}

GroupTest bisect_test(Bisect *bisect)
{
    return (GroupTest){.action = "bisect",
                       .check = "bisect",
                       .warning = "drain these hosts, and run the job on them again and again",
                       .least_hosts = bisect->least,
                       .prepare = prepare,
                       .run = run,
                       .data = bisect};
}
