/* Runs a round's commands as processes of ours, several at once. */
#include "base/clock.h"
#include "base/process.h"
#include "provision/jobs/cluster/rounds.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define LOOK_SECONDS 0.02

typedef struct {
    GroupRun *run;
    Leashed process;
    double began;
} Running;

/* The variables from which srun, sbatch and salloc take --reservation. */
static char **make_environment(const Rounds *rounds)
{
    char **environment = g_get_environ();
    const char *const *names =
        WORDS("RACKWAKE_RESERVATION", "SLURM_RESERVATION", "SBATCH_RESERVATION", "SALLOC_RESERVATION");
    for (; rounds->loan && *names; names++)
        environment = g_environ_setenv(environment, *names, rounds->loan, TRUE);
    return environment;
}

static bool start(Rounds *rounds, Running *running, RunCommand command, GError **error)
{
    g_auto(GStrv) environment = make_environment(rounds);
    g_auto(GStrv) argv = command(rounds, running->run, &environment, error);
    if (!argv)
        return false;
    int output = open(running->run->output, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (output < 0)
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", running->run->output, g_strerror(errno));
    running->began = clock_now();
    bool has_started =
        process_start_leashed(&running->process, (const char *const *)argv, environment, output, error);
    close(output);
    return has_started;
}

static bool must_stop(const Rounds *rounds)
{
    return rounds->trouble || group_is_cancelled(rounds->group);
}

static bool has_ended(const Rounds *rounds, Running *running)
{
    GroupRun *run = running->run;
    run->seconds = clock_now() - running->began;
    if (process_has_ended(&running->process, &run->status))
        return true;
    run->timed_out = run->seconds > rounds->settings->timeout;
    if (run->timed_out || must_stop(rounds))
        process_cut_leash(&running->process);
    return false;
}

void rounds_run_here(Rounds *rounds, GPtrArray *runs, RunCommand command, guint most_at_once)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Running));
    guint next = 0, places = MIN(most_at_once, rounds->settings->parallel);
    while (all->len || (next < runs->len && !must_stop(rounds))) {
        while (all->len < places && next < runs->len && !must_stop(rounds)) {
            Running running = {.run = runs->pdata[next++]};
            g_autoptr(GError) error = NULL;
            if (start(rounds, &running, command, &error))
                g_array_append_val(all, running);
            else
                rounds_give_up(rounds,
                               g_strconcat("the command could not be started: ", error->message, NULL));
        }
        clock_sleep(LOOK_SECONDS);
        for (guint i = all->len; i-- > 0;)
            if (has_ended(rounds, &g_array_index(all, Running, i)))
                g_array_remove_index_fast(all, i);
    }
}

char *group_run_read(const GroupRun *run, size_t most)
{
    int fd = open(run->output, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return g_strdup("");
    off_t size = MAX(lseek(fd, 0, SEEK_END), 0);
    size_t wanted = MIN((size_t)size, most);
    char *text = g_malloc0(wanted + 1);
    ssize_t got = pread(fd, text, wanted, size - (off_t)wanted);
    close(fd);
    for (ssize_t i = 0; i < got; i++) /* A stray NUL must not hide the rest. */
        text[i] = (char)(text[i] ? text[i] : '?');
    return text;
}
