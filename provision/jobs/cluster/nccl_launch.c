/* Starts nccl-tests: by srun where the site's Slurm programs run, or by mpirun on each group's first host.
 *
 * The launcher and the program are the site's own lines of shell. All else is quoted. */
#include "base/process.h"
#include "base/template.h"
#include "base/text.h"
#include "provision/jobs/cluster/nccl.h"

#include <math.h>

#define GRACE_SECONDS 30 /* by which a rank's own deadline, and the order's, follow that of the run */
#define START_SECONDS 60 /* within which Slurm must give the nodes */

bool nccl_uses_srun(const NcclTest *nccl)
{
    return text_matches(nccl->launcher, "(^|[\\s/])srun(\\s|$)");
}

static GString *begin_line(const NcclTest *nccl)
{
    g_autofree char *launcher = g_strstrip(g_strdup(nccl->launcher));
    return g_string_new(launcher);
}

/* `env` lets the program's line begin with variables, and gives each rank its own shell on its own host. */
static void append_program(GString *line, const NcclTest *nccl, const char *before)
{
    g_autofree char *rank = g_strdup_printf("exec %senv %s", before, nccl->program);
    g_string_append(line, " sh -c");
    text_append_quoted(line, rank);
}

/* --exclusive and --mem=0 ask for whole nodes, and so for their GPUs, however the site accounts for those. */
static char **make_srun(Rounds *rounds, const GroupRun *run, G_GNUC_UNUSED char ***environment,
                        GError **error)
{
    const NcclTest *nccl = rounds->data;
    g_autoptr(GString) line = begin_line(nccl);
    g_string_append_printf(
        line,
        " --job-name=rackwake-nccl --nodes=%u --ntasks=%u --ntasks-per-node=%u --exclusive --mem=0"
        " --kill-on-bad-exit=1 --immediate=%d --time=%.0f",
        run->hosts->len, run->hosts->len * nccl->ranks, nccl->ranks, START_SECONDS,
        ceil((nccl->rounds.timeout + GRACE_SECONDS) / 60));
    if (rounds->loan)
        g_string_append_printf(line, " --reservation=%s", rounds->loan);
    g_string_append(line, " --nodelist");
    text_append_quoted(line, run->names);
    append_program(line, nccl, "");
    g_auto(GStrv) argv = process_supervised(WORDS("sh", "-c", line->str));
    Scheduler *scheduler = group_shared(rounds->group)->scheduler;
    if (scheduler && scheduler_can_lend(scheduler))
        return scheduler_command(scheduler, (const char *const *)argv, error);
    return g_steal_pointer(&argv);
}

/* The colons of an IPv6 address would be taken for the number of slots. */
static const char *place_of(const NcclTest *nccl, const Host *host)
{
    return nccl->by_name || strchr(host->address, ':') ? host->name : host->address;
}

/* Every rank has a mark by which it can be found, and a deadline in case nobody comes to look. */
static char *make_mpirun(const NcclTest *nccl, const GroupRun *run, const char *mark)
{
    g_autoptr(GString) places = g_string_new(NULL);
    FOR_EACH (const Host, host, run->hosts)
        g_string_append_printf(places, "%s%s:%u", host_i ? "," : "", place_of(nccl, host), nccl->ranks);
    GString *line = begin_line(nccl);
    g_string_append_printf(line, " -np %u -N %u --host", run->hosts->len * nccl->ranks, nccl->ranks);
    text_append_quoted(line, places->str);
    g_autofree char *before = g_strdup_printf("env %s timeout --foreground -k 5 %.0f ", mark,
                                              ceil(nccl->rounds.timeout + GRACE_SECONDS));
    append_program(line, nccl, before);
    return g_string_free(line, FALSE);
}

static char *make_script(const char *function, const char *const *words)
{
    g_autofree char *functions = template_source(NULL, "mpirun.sh", NULL);
    GString *script = g_string_new(functions);
    g_string_append(script, function);
    for (; *words; words++)
        text_append_quoted(script, *words);
    return g_string_free(g_string_append_c(script, '\n'), FALSE);
}

static void add_mpirun(GPtrArray *orders, const NcclTest *nccl, const GroupRun *run, const char *mark)
{
    g_autofree char *line = make_mpirun(nccl, run, mark),
                    *seconds = g_strdup_printf("%.0f", ceil(nccl->rounds.timeout));
    g_autoptr(GPtrArray) words = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    g_auto(GStrv) supervised = process_supervised(WORDS("sh", "-c", line));
    g_ptr_array_add(words, seconds);
    for (char **word = supervised; *word; word++)
        g_ptr_array_add(words, *word);
    char *script = make_script("run_leashed", (const char *const *)words->pdata);
    orders_add(orders, run->hosts->pdata[0], script, nccl->rounds.timeout + GRACE_SECONDS)->as_user = true;
}

static void take_answer(Rounds *rounds, GroupRun *run, const Order *order)
{
    run->status = -1;
    const char *output = order->answer ? snapshot_output(order->answer, "nccl.txt", &run->status) : NULL;
    g_autofree char *seconds = order->answer ? snapshot_value(order->answer, "time.txt", "seconds") : NULL;
    run->seconds = seconds ? CLAMP(g_ascii_strtod(seconds, NULL), 0, G_MAXINT) : 0;
    run->timed_out =
        order->answer && (!seconds || (run->status && run->seconds >= rounds->settings->timeout));
    g_autoptr(GError) error = NULL;
    const char *kept = order->error ? order->error : output;
    if (!g_file_set_contents_full(run->output, kept ? kept : "", -1, G_FILE_SET_CONTENTS_NONE, 0600, &error))
        rounds_give_up(rounds, g_strdup(error->message));
}

/* Nothing of a failed run may slow the next one down. This also finds a host that has gone silent. */
static void sweep(Rounds *rounds, const GPtrArray *runs, const char *script)
{
    g_autoptr(GPtrArray) orders = orders_new();
    FOR_EACH (const GroupRun, run, runs)
        FOR_EACH (const Host, host, run->status ? run->hosts : NULL)
            orders_add(orders, host, g_strdup(script), group_site(rounds->group)->timeouts.probe)->as_user =
                true;
    if (!group_run(rounds->group, orders))
        return;
    FOR_EACH (const Order, order, orders)
        if (order->error)
            rounds_leave_out(rounds, order->host, g_strconcat("it stopped answering: ", order->error, NULL));
}

static void launch_mpirun(Rounds *rounds, const NcclTest *nccl, GPtrArray *runs)
{
    g_autofree char *name = g_path_get_basename(rounds->directory),
                    *mark = g_strconcat("RACKWAKE_TEST=", name, NULL),
                    *end_ranks = make_script("section ended.txt end_ranks", WORDS(mark));
    for (guint first = 0; first < runs->len && !group_is_cancelled(rounds->group);
         first += nccl->rounds.parallel) {
        g_autoptr(GPtrArray) orders = orders_new();
        for (guint i = first; i < runs->len && orders->len < nccl->rounds.parallel; i++) {
            const GroupRun *run = runs->pdata[i];
            add_mpirun(orders, nccl, run, mark);
            FOR_EACH (const Host, host, run->hosts)
                group_set_cleanup(rounds->group, host, end_ranks, true);
        }
        group_run(rounds->group, orders);
        FOR_EACH (const Order, order, orders)
            take_answer(rounds, runs->pdata[first + order_i], order);
    }
    if (!group_is_cancelled(rounds->group))
        sweep(rounds, runs, end_ranks);
}

void nccl_launch(Rounds *rounds, const NcclTest *nccl, GPtrArray *runs)
{
    Scheduler *scheduler = group_shared(rounds->group)->scheduler;
    if (nccl_uses_srun(nccl))
        rounds_run_here(rounds, runs, make_srun, scheduler ? scheduler_most_commands(scheduler) : G_MAXUINT);
    else
        launch_mpirun(rounds, nccl, runs);
}
