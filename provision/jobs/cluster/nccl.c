/* Each size of group is a search of its own, among the hosts that the smaller sizes have not convicted. */
#include "provision/jobs/cluster/nccl.h"

#include "base/text.h"
#include "inventory/site/expect.h"
#include "validate/cluster/nccl_groups.h"

#define USUAL_PROGRAM "all_reduce_perf -b 1G -e 8G -f 2 -g 1"
#define USUAL_RANKS 8
#define GROWTH 4
#define MOST_OUTPUT (64 << 20)

typedef struct {
    NcclTest settings; /* It is first, since nccl_launch finds it as the rounds' data. */
    GArray *groups;    /* a NcclGroup for each run */
} Testing;

/* One job has one command, so the hosts must agree on it. */
static bool settle_text(const char **text, const GPtrArray *hosts, ExpectKey key, const char *flag,
                        GError **error)
{
    const Host *first = hosts->pdata[0];
    const char *wanted = json_string_value(expect_value(first, key));
    FOR_EACH (const Host, host, *text ? NULL : hosts)
        if (g_strcmp0(wanted, json_string_value(expect_value(host, key))) != 0)
            return fail(error, ERR_INPUT,
                        "%s and %s differ in expect.tests.%s; test them apart, or give --%s", first->name,
                        host->name, flag, flag);
    if (!*text)
        *text = wanted;
    return true;
}

static guint ranks_of(const Host *host)
{
    gint64 ranks = expect_int(host, EXPECT_TESTS_RANKS), gpus = expect_int(host, EXPECT_GPUS_COUNT);
    if (ranks)
        return (guint)ranks;
    return gpus ? (guint)gpus : USUAL_RANKS;
}

bool nccl_test_settle(NcclTest *nccl, const Site *site, const GPtrArray *hosts, GError **error)
{
    if (hosts->len && (!settle_text(&nccl->program, hosts, EXPECT_TESTS_NCCL, "nccl", error) ||
                       !settle_text(&nccl->launcher, hosts, EXPECT_TESTS_LAUNCHER, "launcher", error)))
        return false;
    const Host *first = hosts->len ? hosts->pdata[0] : NULL;
    FOR_EACH (const Host, host, nccl->ranks ? NULL : hosts)
        if (ranks_of(host) != ranks_of(first))
            return fail(error, ERR_INPUT,
                        "%s and %s differ in their number of ranks; test them apart, or give --ranks",
                        first->name, host->name);
    if (!nccl->ranks && first)
        nccl->ranks = ranks_of(first);
    if (!nccl->program)
        nccl->program = USUAL_PROGRAM;
    if (!nccl->launcher)
        nccl->launcher = site->scheduler.kind == SCHEDULER_SLURM ? "srun" : "mpirun";
    if (!nccl_uses_srun(nccl) && !text_matches(nccl->launcher, "(^|[\\s/])mpi(run|exec)(\\.openmpi)?(\\s|$)"))
        return fail(error, ERR_INPUT, "the launcher must be srun or mpirun, with any options; not '%s'",
                    nccl->launcher);
    if (text_matches(nccl->program, "^\\s*(\\S*/)?(srun|mpirun|mpiexec)\\s|^\\s*$"))
        return fail(error, ERR_INPUT,
                    "the NCCL command must be a program of nccl-tests with its options, and no "
                    "launcher; not '%s'",
                    nccl->program);
    return true;
}

static bool prepare(Run *run, void *data, GError **error)
{
    const NcclTest *nccl = data;
    if (nccl_uses_srun(nccl) && !run->site->scheduler.slurm.on) {
        g_autofree char *found = g_find_program_in_path("srun");
        if (!found && text_matches(nccl->launcher, "^srun(\\s|$)"))
            return fail(error, ERR_INPUT,
                        "srun is not installed here; give scheduler.slurm.on, or --launcher mpirun");
    }
    return rounds_check_logs(run, &nccl->rounds, error);
}

/* A group is held to the lowest mark of its hosts. */
static double mark_of(const GroupRun *run, ExpectKey key, double flag)
{
    double mark = G_MAXDOUBLE;
    FOR_EACH (const Host, host, run->hosts)
        mark = MIN(mark, expect_quantity(host, key));
    return flag > 0 ? flag : mark;
}

static void read_run(Testing *testing, const GroupRun *run)
{
    const NcclTest *nccl = &testing->settings;
    NcclGroup group = {.hosts = run->hosts->len,
                       .ranks = run->hosts->len * nccl->ranks,
                       .pair_mark = mark_of(run, EXPECT_TESTS_BUSBW, nccl->busbw),
                       .ring_mark = mark_of(run, EXPECT_TESTS_RING_BUSBW, nccl->ring_busbw)};
    g_autofree char *output = group_run_read(run, MOST_OUTPUT);
    nccl_group_read(&group, output, run->status, run->timed_out);
    g_array_append_val(testing->groups, group);
}

static const NcclGroup *group_of(const Rounds *rounds, const GroupRun *run)
{
    return &g_array_index(((Testing *)rounds->data)->groups, NcclGroup, run->number - 1);
}

/* New figures may show that earlier ones were slow, or that they were not. */
static void run_round(Rounds *rounds, GPtrArray *runs)
{
    Testing *testing = rounds->data;
    nccl_launch(rounds, &testing->settings, runs);
    FOR_EACH (const GroupRun, run, runs)
        read_run(testing, run);
    nccl_groups_compare((NcclGroup *)testing->groups->data, testing->groups->len);
    FOR_EACH (GroupRun, run, rounds->runs) {
        const NcclGroup *group = group_of(rounds, run);
        run->busbw = group->busbw;
        if (run_i >= rounds->first_run)
            set_text(&run->failure, group->outcome == NCCL_PASSED ? NULL : group->why);
    }
}

/* A host on which the program cannot even start may only lack a file or a key. */
static bool accuse(const Rounds *rounds, GPtrArray *findings, const GPtrArray *proof, const char *evidence)
{
    static const struct {
        Code code;
        const char *what;
    } kinds[] = {[NCCL_NOT_RUN] = {CODE_TEST_NCCL_UNKNOWN, "could not be run"},
                 [NCCL_SLOW] = {CODE_TEST_NCCL_SLOW, "was slow"},
                 [NCCL_FAILED] = {CODE_TEST_NCCL_ERROR, "failed"}};
    const GroupRun *worst = proof->pdata[0];
    FOR_EACH (const GroupRun, run, proof)
        if (group_of(rounds, run)->outcome >= group_of(rounds, worst)->outcome)
            worst = run;
    NcclOutcome outcome = MAX(group_of(rounds, worst)->outcome, NCCL_NOT_RUN);
    findings_add(findings, kinds[outcome].code, NULL, "NCCL %s %s; in one, %s; its output is in %s",
                 kinds[outcome].what, evidence, worst->failure, worst->output);
    return outcome != NCCL_NOT_RUN;
}

/* A host that could not be cleared would only spoil the larger groups. */
static void leave_unsettled_out(Rounds *rounds)
{
    FOR_EACH (const Host, host, rounds->hosts) {
        const Candidate *candidate = &rounds->search->candidates[host_i];
        if (candidate_is_open(candidate) && candidate->standing == HOST_UNSETTLED)
            rounds_leave_out(rounds, host,
                             g_strdup_printf("it passed only %u of its %u runs in groups of up to %u hosts",
                                             candidate->passes, candidate->trials->len,
                                             rounds->search->rules.most));
    }
}

static guint count_cleared(const Search *search)
{
    guint cleared = 0;
    for (guint host = 0; host < search->rules.hosts; host++)
        cleared +=
            candidate_is_open(&search->candidates[host]) && search->candidates[host].standing == HOST_CLEARED;
    return cleared;
}

/* A size that makes fewer than two groups is passed over for the largest. */
static void grow(Rounds *rounds, guint most_hosts)
{
    for (guint size = 2; rounds_search(rounds, 2, size, 1) && rounds->search->job == JOB_IS_SOUND;) {
        guint cleared = count_cleared(rounds->search), largest = MIN(cleared, most_hosts);
        if (size >= largest)
            return;
        leave_unsettled_out(rounds);
        size = 2 * size * GROWTH <= cleared ? MIN(size * GROWTH, largest) : largest;
    }
}

static void run(Group *group, void *data)
{
    const NcclTest *nccl = data;
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(NcclGroup));
    Testing testing = {*nccl, groups};
    g_autoptr(Rounds) rounds = rounds_begin(group, "nccl", &nccl->rounds, nccl_uses_srun(nccl));
    rounds->run_round = run_round;
    rounds->data = &testing;
    grow(rounds, nccl->most_hosts ? nccl->most_hosts : G_MAXUINT);
    rounds_conclude(rounds, "the job", accuse, CODE_TEST_NCCL_UNKNOWN);
    json_object_set_new(group_result(group), "sizes",
                        nccl_groups_describe((NcclGroup *)groups->data, groups->len));
}

GroupTest nccl_test(NcclTest *nccl)
{
    return (GroupTest){.action = "test nccl",
                       .check = "test-nccl",
                       .warning = "drain these hosts, and load their GPUs and the fabric with nccl-tests",
                       .least_hosts = 2,
                       .gives_orders = !nccl_uses_srun(nccl),
                       .prepare = prepare,
                       .run = run,
                       .data = nccl};
}
