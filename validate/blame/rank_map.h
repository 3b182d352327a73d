/* Which host ran which rank, and who wrote each clue. What the logs say comes first. The list of hosts, from
 * the hostfile or from Slurm, fills the gaps unless the logs contradict its order. */
#pragma once

#include "validate/blame/names.h"

typedef struct {
    const JobFiles *files;
    Names *names;
    int world; /* how many ranks there are, or at least */
    bool knows_world;
    GHashTable *hosts;  /* those of the job */
    bool has_subgroups; /* so a rank within a group is no global one */

    GPtrArray *listed; /* the host of each rank by the list; empty when that cannot be said */
    GPtrArray *list;   /* its hosts */
    const char *list_source;
    int ranks_per_host; /* 0 when it is unknown or uneven */
    bool is_contradicted;
    bool guesses_containers;       /* The logs' names are unknown, so the list places their ranks. */
    GHashTable *by_rank, *by_task; /* arrays of Placement */
} RankMap;

/* It also gives each clue its `host` and `rank`, as far as they can be told. */
RankMap *rank_map_new(const JobFiles *files);
void rank_map_free(RankMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RankMap, rank_map_free)

/* NULL when it is not known. */
const char *rank_map_host_of(const RankMap *map, int rank);

/* Whether only the list puts the rank on its host. */
bool rank_map_is_guess(const RankMap *map, int rank);

/* Of those that place the clue's rank or task, the one of its own run of the job. May be NULL. */
const Placement *rank_map_nearest(GHashTable *index, int key, const Clue *clue);

/* How ranks were mapped to hosts, for people. */
char *rank_map_describe(const RankMap *map);

/* speakers.c */
void speakers_resolve(RankMap *map);
