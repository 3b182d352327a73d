#include "validate/blame/rank_map.h"

#include "validate/blame/prefix.h"

#define MAX_PLACEMENTS_OF_ONE 64

int blame_rank_of_path(const char *path)
{
    g_autofree char *file = g_path_get_basename(path), *directory = g_path_get_dirname(path),
                    *folder = g_path_get_basename(directory);
    const char *at = strcasestr(file, "rank");
    if (!at && g_str_has_prefix(folder, "rank"))
        at = folder;
    if (!at || strcasestr(file, "local") || strcasestr(file, "node_rank") || strcasestr(file, "noderank"))
        return NO_NUMBER;
    at += strlen("rank");
    at += *at && strchr("-_.", *at);
    int rank;
    return scan_number(&at, &rank) && rank < JOB_MAX_RANKS ? rank : NO_NUMBER;
}

static Hostfile *find_node_list(const JobFiles *files)
{
    FOR_EACH (const JobLog, log, files->logs)
        if (log->node_list)
            return hostfile_parse(log->node_list, log->path, NULL);
    return NULL;
}

/* Gives how many ranks have shown themselves. */
static guint count_ranks(RankMap *map)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int stated = 0;
    FOR_EACH (const JobLog, log, map->files->logs) {
        GHashTableIter ranks;
        g_hash_table_iter_init(&ranks, log->ranks);
        for (void *rank; g_hash_table_iter_next(&ranks, &rank, NULL);)
            g_hash_table_add(seen, rank);
        g_hash_table_add(seen, GINT_TO_POINTER(blame_rank_of_path(log->path) + 1));
        FOR_EACH (const Placement, placement, log->placements) {
            stated = MAX(stated, placement->world);
            g_hash_table_add(seen, GINT_TO_POINTER(placement->speaker.rank + 1));
        }
        FOR_EACH (const Clue, clue, log->clues)
            g_hash_table_add(seen, GINT_TO_POINTER(clue->speaker.group_rank + 1));
        map->has_subgroups |= log->has_subgroups;
    }
    FOR_EACH (const Dump, dump, map->files->dumps) {
        stated = MAX(stated, dump->world);
        g_hash_table_add(seen, GINT_TO_POINTER(dump->rank + 1));
    }
    g_hash_table_remove(seen, NULL);
    GHashTableIter ranks;
    g_hash_table_iter_init(&ranks, seen);
    for (void *rank; g_hash_table_iter_next(&ranks, &rank, NULL);)
        map->world = MAX(map->world, GPOINTER_TO_INT(rank));
    map->knows_world = stated && stated >= map->world;
    map->world = MAX(map->world, stated);
    return g_hash_table_size(seen);
}

/* Without a stated size, most ranks must have shown themselves for the highest to tell it. */
static int infer_ranks_per_host(const RankMap *map, int hosts, int seen)
{
    int each = (map->world + hosts - 1) / hosts;
    if (each > JOB_MAX_RANKS_PER_HOST)
        return 0;
    if (map->knows_world)
        return map->world % hosts ? 0 : each;
    return 4 * (gint64)seen >= 3 * (gint64)each * hosts ? each : 0;
}

static void lay_out(RankMap *map, const Hostfile *list, int seen)
{
    int hosts = (int)list->hosts->len, each = map->files->ranks_per_host;
    FOR_EACH (const char, name, list->hosts)
        g_ptr_array_add(map->list, (char *)names_intern(map->names, name));
    gint64 wanted = each ? (gint64)each * hosts : map->world;
    if (list->ranks && (list->ranks->len == wanted || (!each && !map->knows_world))) {
        FOR_EACH (const char, name, list->ranks)
            g_ptr_array_add(map->listed, (char *)names_intern(map->names, name));
    } else {
        map->ranks_per_host = each = each ? each : infer_ranks_per_host(map, hosts, seen);
        for (int rank = 0; rank < MIN((gint64)each * hosts, JOB_MAX_RANKS); rank++)
            g_ptr_array_add(map->listed, map->list->pdata[rank / each]);
    }
    int count = (int)map->listed->len;
    map->is_contradicted = count && count < map->world;
    if (!map->knows_world && count >= map->world) {
        map->world = count;
        map->knows_world = count > 0;
    }
}

static const char *listed_host(const RankMap *map, int rank)
{
    return rank >= 0 && (guint)rank < map->listed->len ? map->listed->pdata[rank] : NULL;
}

/* Two communicators of the largest size, of which neither is the whole job, give one rank two hosts. A
 * restart does so too, but only after a failure. */
static bool has_rival_groups(const RankMap *map, const JobLog *log)
{
    g_autoptr(GHashTable) last = g_hash_table_new(NULL, NULL);
    FOR_EACH (Placement, placement, log->placements) {
        if (!placement->is_of_group || placement->world != map->world)
            continue;
        const Placement *rival = g_hash_table_lookup(last, GINT_TO_POINTER(placement->speaker.rank));
        if (rival && rival->failures == placement->failures && rival->speaker.name != placement->speaker.name)
            return true;
        g_hash_table_insert(last, GINT_TO_POINTER(placement->speaker.rank), placement);
    }
    return false;
}

/* A rank within a smaller communicator says nothing of the global one. */
static void drop_group_ranks(RankMap *map, const Hostfile *list)
{
    bool are_parts = list && (gint64)list->hosts->len * map->files->ranks_per_host >= 2 * (gint64)map->world;
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const JobLog, log, map->files->logs)
        FOR_EACH (const Placement, placement, log->placements)
            if (placement->is_of_group)
                g_hash_table_add(hosts, (char *)placement->speaker.name);
    are_parts = are_parts && g_hash_table_size(hosts) * (gint64)map->files->ranks_per_host > map->world;
    FOR_EACH (const JobLog, log, map->files->logs)
        are_parts |= has_rival_groups(map, log);
    map->knows_world &= !are_parts;
    FOR_EACH (const JobLog, log, map->files->logs)
        FOR_EACH (Placement, placement, log->placements)
            if (placement->is_of_group && (are_parts || placement->world != map->world))
                placement->speaker.rank = NO_NUMBER;
}

/* Where no process knows its host by any name of ours, the processes are in containers. */
static void learn_containers(RankMap *map)
{
    FOR_EACH (const JobLog, log, map->files->logs)
        FOR_EACH (const Placement, placement, log->placements)
            if (placement->speaker.rank != NO_NUMBER && !placement->is_at_exit &&
                names_is_declared(map->names, placement->speaker.name))
                return;
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    FOR_EACH (const JobLog, log, map->files->logs)
        FOR_EACH (Placement, placement, log->placements)
            if (listed_host(map, placement->speaker.rank) && !names_find(map->names, placement->speaker.name))
                g_ptr_array_add(unknown, placement);
    map->guesses_containers = unknown->len;
    FOR_EACH (const Placement, placement, unknown)
        names_add_container(map->names, placement->speaker.name, listed_host(map, placement->speaker.rank));
}

static void index_by(GHashTable *index, int key, Placement *placement)
{
    if (key == NO_NUMBER)
        return;
    GPtrArray *all = g_hash_table_lookup(index, GINT_TO_POINTER(key));
    if (!all)
        g_hash_table_insert(index, GINT_TO_POINTER(key), all = g_ptr_array_new());
    if (all->len == MAX_PLACEMENTS_OF_ONE)
        g_ptr_array_remove_index(all, 0);
    g_ptr_array_add(all, placement);
}

static void index_placements(RankMap *map)
{
    FOR_EACH (const JobLog, log, map->files->logs)
        FOR_EACH (Placement, placement, log->placements) {
            placement->host = names_intern(map->names, placement->speaker.name);
            if (!placement->host)
                continue;
            const char *listed = listed_host(map, placement->speaker.rank);
            map->is_contradicted |= listed && listed != placement->host;
            g_hash_table_add(map->hosts, (char *)placement->host);
            index_by(map->by_rank, placement->speaker.rank, placement);
            index_by(map->by_task, placement->speaker.task, placement);
        }
}

RankMap *rank_map_new(const JobFiles *files)
{
    g_autoptr(Hostfile) node_list = files->hostfile ? NULL : find_node_list(files);
    const Hostfile *list = files->hostfile ? files->hostfile : node_list;
    RankMap *map = g_new(RankMap, 1);
    *map = (RankMap){.files = files,
                     .names = names_new(files, list),
                     .hosts = g_hash_table_new(NULL, NULL),
                     .listed = g_ptr_array_new(),
                     .list = g_ptr_array_new(),
                     .list_source = files->hostfile ? "the hostfile" : "Slurm's NodeList",
                     .ranks_per_host = files->ranks_per_host,
                     .by_rank = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                     .by_task = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    guint seen = count_ranks(map);
    drop_group_ranks(map, list);
    if (list)
        lay_out(map, list, (int)seen);
    FOR_EACH (char, host, map->list)
        if (host)
            g_hash_table_add(map->hosts, host);
    learn_containers(map);
    names_learn_addresses(map->names, files);
    index_placements(map);
    speakers_resolve(map);
    return map;
}

void rank_map_free(RankMap *map)
{
    if (!map)
        return;
    names_free(map->names);
    g_hash_table_unref(map->hosts);
    g_ptr_array_unref(map->listed);
    g_ptr_array_unref(map->list);
    g_hash_table_unref(map->by_rank);
    g_hash_table_unref(map->by_task);
    g_free(map);
}

/* That is the last start before it in its log, or else the first word of the rank after it. */
const Placement *rank_map_nearest(GHashTable *index, int key, const Clue *clue)
{
    const GPtrArray *all = g_hash_table_lookup(index, GINT_TO_POINTER(key));
    const Placement *start = NULL, *next = NULL, *last = NULL;
    FOR_EACH (const Placement, placement, all) {
        last = placement;
        if (!clue || placement->log != clue->log)
            continue;
        if (placement->line <= clue->line && !placement->is_at_exit)
            start = placement;
        else if (placement->line >= clue->line && !next)
            next = placement;
    }
    if (start || next)
        return start ? start : next;
    return last;
}

static const char *host_of_neighbour(const RankMap *map, int rank)
{
    int each = map->ranks_per_host, first = each ? rank - rank % each : 0;
    for (int other = first; other < first + each; other++) {
        const Placement *placement = rank_map_nearest(map->by_rank, other, NULL);
        if (placement)
            return placement->host;
    }
    return NULL;
}

const char *rank_map_host_of(const RankMap *map, int rank)
{
    if (rank == NO_NUMBER)
        return NULL;
    const Placement *placement = rank_map_nearest(map->by_rank, rank, NULL);
    if (placement)
        return placement->host;
    if (!map->is_contradicted && listed_host(map, rank))
        return listed_host(map, rank);
    return host_of_neighbour(map, rank);
}

bool rank_map_is_guess(const RankMap *map, int rank)
{
    return rank != NO_NUMBER && !g_hash_table_contains(map->by_rank, GINT_TO_POINTER(rank));
}

char *rank_map_describe(const RankMap *map)
{
    int placed = (int)g_hash_table_size(map->by_rank);
    if (map->world == 0)
        return g_strdup("The files name no rank.");
    GString *text = g_string_new(NULL);
    if (map->guesses_containers)
        g_string_printf(text,
                        "The logs' names are taken for containers, and their hosts are a guess from %s. ",
                        map->list_source);
    else if (placed)
        g_string_printf(text, "The logs give the host of %d of %d ranks. ", placed, map->world);
    if (map->is_contradicted)
        g_string_append_printf(text, "The files contradict %s, so its order was not used.", map->list_source);
    else if (placed < map->world && map->listed->len && map->ranks_per_host)
        g_string_append_printf(text, "%s hosts are a guess from the order of %s, with %d rank%s on each.",
                               placed ? "The other ranks'" : "The ranks'", map->list_source,
                               map->ranks_per_host, map->ranks_per_host == 1 ? "" : "s");
    else if (placed < map->world && map->listed->len)
        g_string_append_printf(text, "%s hosts are a guess from the slots of %s.",
                               placed ? "The other ranks'" : "The ranks'", map->list_source);
    else if (placed < map->world)
        g_string_append_printf(text, "For %s, give %s--ranks-per-host.",
                               placed ? "the rest" : "the ranks' hosts",
                               map->list->len ? "" : "--hostfile and ");
    return g_strchomp(g_string_free(text, FALSE));
}
