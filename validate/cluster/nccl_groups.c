#include "validate/cluster/nccl_groups.h"

#include "validate/parse/lines.h"
#include "validate/parse/nccl.h"

#define SHARE_OF_PEERS 0.85
#define LEAST_PEERS 2

/* Two hosts can do much of an all-reduce over NVLink, which at best doubles the figure that a ring gets. */
#define RING_SHARE_OF_PAIR 0.5

static void end_as(NcclGroup *group, NcclOutcome outcome, const char *format, ...) G_GNUC_PRINTF(3, 4);
static void end_as(NcclGroup *group, NcclOutcome outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_vsnprintf(group->why, sizeof group->why, format, args);
    va_end(args);
    group->outcome = outcome;
}

/* Launchers frame their messages with dashes, and give the cause first. */
static void explain_no_start(NcclGroup *group, const char *output, int status)
{
    g_autofree char *cause = lines_find(output, "^(?!Warning: Permanently|srun: job \\d)(.*[A-Za-z]{2}.*)$");
    end_as(group, NCCL_NOT_RUN, "the program did not start, and its launcher ended with status %d%s%.250s",
           status, cause ? ": " : "", cause ? cause : "");
}

/* With -g, a process lists several ranks. */
static bool is_one_job(const NcclGroup *group, const NcclRun *run)
{
    bool has_all_ranks = run->ranks > 0 && run->listed == run->ranks && (guint)run->ranks % group->ranks == 0;
    return has_all_ranks && (guint)run->hosts == group->hosts;
}

static void explain_ranks(NcclGroup *group, const NcclRun *run)
{
    if (run->listed > run->ranks)
        end_as(group, NCCL_NOT_RUN,
               "the ranks ran as separate jobs; nccl-tests must be built with MPI=1, and srun may need "
               "--mpi=pmix");
    else
        end_as(group, NCCL_NOT_RUN, "the program lists %d ranks on %d hosts, expected %u on %u", run->listed,
               run->hosts, group->ranks, group->hosts);
}

void nccl_group_read(NcclGroup *group, const char *output, int status, bool timed_out)
{
    NcclRun run = nccl_parse(output, NULL);
    bool is_whole = run.finished && run.bytes > 0 && status == 0;
    if (run.wrong)
        end_as(group, NCCL_FAILED, "it delivered wrong values");
    else if (*run.failure)
        end_as(group, NCCL_FAILED, "it reported: %s", run.failure);
    else if (timed_out) /* The end that we gave it then may read like a mistake. */
        end_as(group, NCCL_FAILED, "it hung");
    else if (*run.mistake && !is_whole)
        end_as(group, NCCL_NOT_RUN, "it could not run as it was started: %s", run.mistake);
    else if (!run.started)
        explain_no_start(group, output, status);
    else if (status)
        end_as(group, NCCL_FAILED, "it ended with status %d", status);
    else if (!is_one_job(group, &run))
        explain_ranks(group, &run);
    else if (!is_whole || run.busbw <= 0)
        end_as(group, NCCL_NOT_RUN, "its output is cut short, or shows no data moved");
    else
        group->busbw = run.busbw;
}

/* In rising order. */
static GArray *list_figures(const NcclGroup *groups, guint count, guint hosts)
{
    GArray *figures = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < count; i++)
        if (groups[i].hosts == hosts && groups[i].busbw > 0)
            g_array_append_val(figures, groups[i].busbw);
    g_array_sort(figures, compare_doubles);
    return figures;
}

/* The median of the faster half. A plain median would be a slow one wherever the search runs its suspects as
 * often as the other hosts. 0 for too few. */
static double usual_figure(const NcclGroup *groups, guint count, guint hosts)
{
    g_autoptr(GArray) figures = list_figures(groups, count, hosts);
    return figures->len < LEAST_PEERS ? 0 : g_array_index(figures, double, figures->len * 3 / 4);
}

static void hold_to(NcclGroup *group, double least, const char *source)
{
    if (least <= group->least)
        return;
    group->least = least;
    if (group->busbw < least)
        end_as(group, NCCL_SLOW, "bus bandwidth was %.1f GB/s on %u hosts, expected %.1f %s", group->busbw,
               group->hosts, least, source);
}

void nccl_groups_compare(NcclGroup *groups, guint count)
{
    double of_pairs = usual_figure(groups, count, 2), of_size = 0;
    guint size = 0;
    for (NcclGroup *group = groups; group < groups + count; group++) {
        if (group->busbw <= 0)
            continue;
        if (group->hosts != size)
            of_size = usual_figure(groups, count, group->hosts);
        size = group->hosts;
        group->outcome = NCCL_PASSED;
        group->least = 0;
        hold_to(group, size == 2 ? group->pair_mark : group->ring_mark, "by the profile");
        hold_to(group, SHARE_OF_PEERS * of_size, "by other groups of that size");
        if (size > 2 && group->ring_mark <= 0)
            hold_to(group, RING_SHARE_OF_PAIR * MAX(group->pair_mark, SHARE_OF_PEERS * of_pairs),
                    "by what two hosts reach");
    }
}

static json_t *describe_size(const NcclGroup *groups, guint count, guint hosts)
{
    guint runs = 0, passed = 0;
    double least = 0;
    for (const NcclGroup *group = groups; group < groups + count; group++) {
        if (group->hosts != hosts)
            continue;
        runs++;
        passed += group->outcome == NCCL_PASSED;
        least = MAX(least, group->least);
    }
    json_t *size = json_pack("{si si si}", "hosts", hosts, "runs", runs, "passed", passed);
    g_autoptr(GArray) figures = list_figures(groups, count, hosts);
    if (figures->len)
        json_object_update_new(size, json_pack("{sf sf sf}", "median",
                                               g_array_index(figures, double, figures->len / 2), "lowest",
                                               g_array_index(figures, double, 0), "expected", least));
    return size;
}

json_t *nccl_groups_describe(const NcclGroup *groups, guint count)
{
    json_t *sizes = json_array();
    for (guint last = 0;;) {
        guint next = G_MAXUINT;
        for (guint i = 0; i < count; i++)
            if (groups[i].hosts > last)
                next = MIN(next, groups[i].hosts);
        if (next == G_MAXUINT)
            return sizes;
        json_array_append_new(sizes, describe_size(groups, count, next));
        last = next;
    }
}
