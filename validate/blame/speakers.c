/* Gives each clue its rank and host. A line seldom names both, so the rest comes from the lines around it and
 * from its file's name. A speaker that cannot be told stays unknown. */
#include "validate/blame/rank_map.h"

#define MAX_CLUES_TO_REPORT 2000
#define USUAL_RANKS_PER_HOST 8

typedef enum { TASK_UNKNOWN, TASK_IS_RANK, TASK_IS_HOST } TaskMeaning;

typedef struct {
    RankMap *map;
    TaskMeaning tasks;
    GHashTable *rank_of_process; /* "NAME PID" to the rank plus 1 */
    GHashTable *rank_of_task;    /* one rank of each task, plus 1 */
    GHashTable *victims;         /* the ranks that say they lost or awaited another */
    /* Of the present log, if it is one rank's or one host's. */
    int own_rank;
    const char *own_host;
} Resolver;

static char *process_key(const Speaker *speaker)
{
    return g_strdup_printf("%s %d", speaker->name, speaker->pid);
}

static void see_speaker(Resolver *resolver, const Speaker *speaker, int *tasks)
{
    *tasks = MAX(*tasks, speaker->task + 1);
    if (speaker->rank == NO_NUMBER)
        return;
    if (speaker->name && speaker->pid != NO_NUMBER)
        g_hash_table_insert(resolver->rank_of_process, process_key(speaker),
                            GINT_TO_POINTER(speaker->rank + 1));
    if (speaker->task == NO_NUMBER)
        return;
    g_hash_table_insert(resolver->rank_of_task, GINT_TO_POINTER(speaker->task),
                        GINT_TO_POINTER(speaker->rank + 1));
    if (speaker->task != speaker->rank)
        resolver->tasks = TASK_IS_HOST;
    else if (speaker->task > 0 && resolver->tasks == TASK_UNKNOWN)
        resolver->tasks = TASK_IS_RANK;
}

/* With torchrun, one of srun's tasks is a host. */
static void see_speakers(Resolver *resolver)
{
    const RankMap *map = resolver->map;
    int tasks = 0, hosts = (int)g_hash_table_size(map->hosts);
    FOR_EACH (const JobLog, log, map->files->logs) {
        tasks = MAX(tasks, log->tasks);
        FOR_EACH (const Placement, placement, log->placements)
            see_speaker(resolver, &placement->speaker, &tasks);
        FOR_EACH (const Clue, clue, log->clues)
            see_speaker(resolver, &clue->speaker, &tasks);
        if (log->is_of_torchrun)
            resolver->tasks = TASK_IS_HOST;
    }
    if (resolver->tasks == TASK_UNKNOWN && hosts && (tasks > hosts || map->ranks_per_host == 1))
        resolver->tasks = TASK_IS_RANK;
}

/* A batch job's log may have the name of its first host. */
static bool is_only_of(const RankMap *map, const JobLog *log, const char *host)
{
    FOR_EACH (const Placement, placement, log->placements)
        if (placement->host != host)
            return false;
    g_autoptr(GList) ranks = g_hash_table_get_keys(log->ranks);
    for (const GList *rank = ranks; rank; rank = rank->next) {
        const char *other = rank_map_host_of(map, GPOINTER_TO_INT(rank->data) - 1);
        if (other ? other != host
                  : g_hash_table_size(log->ranks) > (guint)MAX(map->ranks_per_host, USUAL_RANKS_PER_HOST))
            return false;
    }
    return true;
}

/* That is the host in its name or, for one log among others, the host on which its ranks started. */
static const char *find_own_host(const RankMap *map, const JobLog *log)
{
    const char *host = names_find_in_path(map->names, log->path);
    FOR_EACH (const Placement, placement, map->files->logs->len > 1 ? log->placements : NULL)
        if (!host && !placement->is_at_exit)
            host = placement->host;
    g_autofree char *file = g_path_get_basename(log->path);
    if (!host && g_str_has_suffix(file, ".dmesg") && g_hash_table_size(map->hosts) == 0)
        host = names_intern(map->names, file);
    return host && is_only_of(map, log, host) ? host : NULL;
}

static int find_own_rank(const JobLog *log)
{
    int rank = blame_rank_of_path(log->path);
    guint own = g_hash_table_contains(log->ranks, GINT_TO_POINTER(rank + 1));
    return g_hash_table_size(log->ranks) > own ? NO_NUMBER : rank;
}

static int find_rank(const Resolver *resolver, const Speaker *speaker)
{
    if (speaker->rank != NO_NUMBER)
        return speaker->rank;
    g_autofree char *key = speaker->name ? process_key(speaker) : NULL;
    int known = key ? GPOINTER_TO_INT(g_hash_table_lookup(resolver->rank_of_process, key)) : 0;
    if (known)
        return known - 1;
    if (resolver->tasks == TASK_IS_RANK && speaker->task != NO_NUMBER)
        return speaker->task;
    return speaker->name ? NO_NUMBER : resolver->own_rank;
}

static const char *host_of_rank(const RankMap *map, const Clue *clue)
{
    const Placement *placement = rank_map_nearest(map->by_rank, clue->rank, clue);
    return placement ? placement->host : rank_map_host_of(map, clue->rank);
}

static const char *host_of_task(const Resolver *resolver, const Clue *clue)
{
    const RankMap *map = resolver->map;
    int task = clue->speaker.task;
    const Placement *placement = rank_map_nearest(map->by_task, task, clue);
    if (placement || task == NO_NUMBER || resolver->tasks != TASK_IS_HOST)
        return placement ? placement->host : NULL;
    int rank = GPOINTER_TO_INT(g_hash_table_lookup(resolver->rank_of_task, GINT_TO_POINTER(task))) - 1;
    if (rank != NO_NUMBER)
        return rank_map_host_of(map, rank);
    return (guint)task < map->list->len && !map->is_contradicted ? map->list->pdata[task] : NULL;
}

static const char *find_host(const Resolver *resolver, const Clue *clue)
{
    const RankMap *map = resolver->map;
    const char *host = names_intern(map->names, clue->speaker.name);
    if (!host)
        host = names_find(map->names, clue->speaker.label);
    if (!host && !rank_map_is_guess(map, clue->rank))
        host = host_of_rank(map, clue);
    if (!host)
        host = host_of_task(resolver, clue);
    if (!host)
        host = resolver->own_host;
    return host ? host : host_of_rank(map, clue);
}

static bool is_victims(const Clue *clue)
{
    return clue->kind == CLUE_TIMEOUT || clue->kind == CLUE_LOST_PEER || clue->kind == CLUE_RETRIES;
}

static void take_group_rank(const Resolver *resolver, Clue *clue)
{
    if (clue->rank != NO_NUMBER || clue->speaker.group_rank == NO_NUMBER || resolver->map->has_subgroups)
        return;
    const char *host = rank_map_host_of(resolver->map, clue->speaker.group_rank);
    if (clue->host && host && host != clue->host)
        return;
    clue->rank = clue->speaker.group_rank;
    clue->host = host ? host : clue->host;
}

/* A rank that dies without a name is in the next report that is not a victim's. */
static void take_from_report(const Resolver *resolver, const JobLog *log, guint index)
{
    Clue *clue = log->clues->pdata[index];
    for (guint i = index + 1; i < MIN(log->clues->len, index + MAX_CLUES_TO_REPORT); i++) {
        const Clue *next = log->clues->pdata[i];
        if (is_victims(next) && next->rank == NO_NUMBER && !next->host)
            return;
        if (!next->is_root_cause || next->kind == CLUE_TERMINATED ||
            (clue->host && next->host != clue->host) ||
            g_hash_table_contains(resolver->victims, GINT_TO_POINTER(next->rank)))
            continue;
        if (clue->speaker.local_rank != NO_NUMBER && clue->speaker.local_rank != next->speaker.local_rank)
            continue;
        clue->rank = next->rank;
        clue->host = next->host;
        clue->report = next;
        return;
    }
}

static bool ends_its_rank(const Clue *clue)
{
    return clue->kind == CLUE_ECC || clue->kind == CLUE_NVLINK || clue->kind == CLUE_GPU_ERROR ||
           clue->kind == CLUE_BAD_ACCESS || clue->kind == CLUE_GPU_MEMORY || clue->kind == CLUE_EXCEPTION;
}

static void resolve_log(Resolver *resolver, const JobLog *log)
{
    resolver->own_rank = find_own_rank(log);
    resolver->own_host = find_own_host(resolver->map, log);
    FOR_EACH (Clue, clue, log->clues) {
        clue->rank = find_rank(resolver, &clue->speaker);
        clue->host = find_host(resolver, clue);
        if (!ends_its_rank(clue))
            take_group_rank(resolver, clue);
        if (is_victims(clue))
            g_hash_table_add(resolver->victims, GINT_TO_POINTER(clue->rank));
    }
    FOR_EACH (Clue, clue, log->clues) {
        if (clue->rank == NO_NUMBER && ends_its_rank(clue))
            take_from_report(resolver, log, clue_i);
        take_group_rank(resolver, clue);
    }
}

void speakers_resolve(RankMap *map)
{
    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          tasks = g_hash_table_new(NULL, NULL), victims = g_hash_table_new(NULL, NULL);
    Resolver resolver = {map, TASK_UNKNOWN, processes, tasks, victims, NO_NUMBER, NULL};
    see_speakers(&resolver);
    FOR_EACH (const JobLog, log, map->files->logs)
        resolve_log(&resolver, log);
}
