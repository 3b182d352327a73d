#include "validate/blame/ranks.h"

#define MAX_LOGGED_GROUPS 64

static void rank_free(void *rank)
{
    g_clear_pointer(&((Rank *)rank)->standings, g_ptr_array_unref);
    g_free(rank);
}

static Rank *rank_at(const GPtrArray *ranks, gint64 number)
{
    return number >= 0 && number < ranks->len ? ranks->pdata[number] : NULL;
}

static void take_dump(Rank *rank, const Dump *dump)
{
    rank->dump = dump;
    rank->standings = g_ptr_array_new();
    rank->waits = dump_waits(dump);
    for (guint i = 0; i < dump->standings->len; i++)
        g_ptr_array_add(rank->standings, &g_array_index(dump->standings, Standing, i));
}

/* "Last enqueued NCCL work: 7410, last completed NCCL work: 7409". A later line replaces an earlier run's. */
static void take_standing(const Case *job, Rank *rank, const Clue *clue)
{
    if (rank->dump || clue->entered <= 0 || !clue->group || (!clue->names_group && job->map->has_subgroups))
        return;
    if (!rank->standings)
        rank->standings = g_ptr_array_new_with_free_func(g_free);
    Standing *standing = NULL;
    FOR_EACH (Standing, known, rank->standings)
        standing = same(known->name, clue->group) ? known : standing;
    if (!standing && rank->standings->len == MAX_LOGGED_GROUPS)
        return;
    if (!standing)
        g_ptr_array_add(rank->standings, standing = g_new(Standing, 1));
    *standing = (Standing){.name = clue->group,
                           .is_default = same(clue->group, "0"),
                           .entered = clue->entered,
                           .waits_in = clue->entered > clue->completed ? clue->completed + 1 : 0};
    rank->standing = clue;
    rank->waits |= standing->waits_in > 0;
}

static void take_clue(const Case *job, Rank *rank, const Clue *clue)
{
    guint kind = KIND(clue->kind);
    if (kind & VICTIM_KINDS && !rank->complaint)
        rank->complaint = clue;
    if (clue->kind == CLUE_TIMEOUT && (!rank->timeout || (clue->number > 0 && rank->timeout->number <= 0)))
        rank->timeout = clue;
    if (clue->kind == CLUE_TIMEOUT || clue->kind == CLUE_STANDING)
        take_standing(job, rank, clue);
    if (clue->kind == CLUE_STANDING && !rank->standing)
        rank->standing = clue;
    rank->waits |= clue->kind == CLUE_TIMEOUT;
    rank->has_erred |= kind & (KIND(CLUE_EXCEPTION) | KIND(CLUE_GPU_MEMORY) | KIND(CLUE_BAD_ACCESS));
    rank->has_traceback |=
        clue->kind == CLUE_TROUBLE && clue->is_uncaught && strstr(clue->text, "Traceback (");
    rank->was_terminated |= clue->kind == CLUE_TERMINATED;
}

/* A log speaks for all ranks if victims on several hosts share it, and otherwise only for those in it. One
 * that is cut off amid its errors speaks for none. */
static void take_log(const Case *job, GPtrArray *ranks, const JobLog *log, bool *has_shared_log)
{
    g_autoptr(GPtrArray) victims = g_ptr_array_new();
    FOR_EACH (Clue, clue, log->clues) {
        Rank *rank = rank_at(ranks, clue->rank);
        if (rank)
            take_clue(job, rank, clue);
        if (KIND(clue->kind) & (VICTIM_KINDS | KIND(CLUE_STANDING)))
            g_ptr_array_add(victims, clue);
    }
    if (log->is_cut && victims->len)
        return;
    *has_shared_log |= clues_count_hosts(victims) > 1;
    Rank *owner = rank_at(ranks, blame_rank_of_path(log->path));
    if (owner)
        owner->is_logged = true;
    FOR_EACH (const Placement, placement, log->placements)
        if (rank_at(ranks, placement->speaker.rank) && (victims->len || !placement->is_of_group))
            rank_at(ranks, placement->speaker.rank)->is_logged = true;
    GHashTableIter writers;
    g_hash_table_iter_init(&writers, log->ranks);
    for (void *writer; g_hash_table_iter_next(&writers, &writer, NULL);)
        if (rank_at(ranks, GPOINTER_TO_INT(writer) - 1))
            rank_at(ranks, GPOINTER_TO_INT(writer) - 1)->is_logged = true;
}

GPtrArray *ranks_survey(const Case *job)
{
    GPtrArray *ranks = g_ptr_array_new_with_free_func(rank_free);
    for (int number = 0; number < job->map->world; number++)
        g_ptr_array_add(ranks, g_memdup2(&(Rank){.number = number}, sizeof(Rank)));
    FOR_EACH (const Dump, dump, job->dumps)
        if (dump)
            take_dump(rank_at(ranks, dump->rank), dump);
    bool has_shared_log = false;
    FOR_EACH (const JobLog, log, job->files->logs)
        take_log(job, ranks, log, &has_shared_log);
    FOR_EACH (Rank, rank, ranks) {
        rank->is_logged |= has_shared_log;
        rank->has_erred |= rank->has_traceback && !rank->complaint;
    }
    JSON_EACH (unread, job->files->unread)
        if (json_at(unread, "rank") && rank_at(ranks, json_int(unread, "rank")))
            rank_at(ranks, json_int(unread, "rank"))->has_unread_dump = true;
    return ranks;
}

json_t *rank_evidence(const Rank *rank, const Standing *standing)
{
    if (!rank->dump)
        return evidence_of_clue(rank->standing ? rank->standing : rank->complaint);
    const char *path = rank->dump->path;
    if (standing && standing->waits_in)
        return evidence_of_file(path, "rank %d waits in collective %" G_GINT64_FORMAT " of group %s (%s%s%s)",
                                rank->number, standing->waits_in, standing->name,
                                standing->operation ? standing->operation : "unnamed",
                                standing->shape ? " of " : "", standing->shape ? standing->shape : "");
    if (standing && standing->entered)
        return evidence_of_file(
            path, "rank %d has finished collective %" G_GINT64_FORMAT " of group %s, and entered no other",
            rank->number, standing->entered, standing->name);
    return evidence_of_file(path, "rank %d has %s unfinished", rank->number,
                            rank->waits ? "a send or receive" : "nothing");
}
