/* What the rules share: the clues by kind, their order in time, and the result that grows. */
#pragma once

#include "validate/blame/rank_map.h"

#define KIND(kind) (1U << (kind))
#define VICTIM_KINDS (KIND(CLUE_TIMEOUT) | KIND(CLUE_LOST_PEER) | KIND(CLUE_RETRIES))
#define GPU_KINDS (KIND(CLUE_ECC) | KIND(CLUE_NVLINK) | KIND(CLUE_GPU_ERROR) | KIND(CLUE_BAD_ACCESS))

#define TEST_THE_LINKS                                                                                       \
    "Test the links with `rackwake test pairs {hosts}`. If they pass, narrow it down with `rackwake bisect " \
    "{hosts} --run CMD`."

typedef struct {
    const JobFiles *files;
    RankMap *map;
    GPtrArray *clues[CLUE_KINDS]; /* without those that did the job no harm */
    GPtrArray *survived;          /* those others */
    GPtrArray *causes;            /* the program's own errors that no other failure explains */
    GPtrArray *dumps;             /* by rank, with NULL for a rank that has none */
    guint dump_count;
    bool has_failed; /* by its logs */
    Stamp failed_at;
    json_t *suspects, *leads; /* by host, or else by rank */
    bool has_unplaced;        /* A rank is accused whose host is not known. */
    json_t *result;
} Case;

/* A rule is true when it has concluded. They are tried in the order of blame.c. */
typedef bool Rule(Case *job);

/* causes.c */
void causes_find(Case *job);
Rule blame_echoes, blame_hardware, blame_recurring, blame_program, blame_weak_signs, blame_unexplained,
    blame_late_hardware;
/* network.c */
Rule blame_no_adapter, blame_pairs, blame_set_up;
/* waits.c */
Rule blame_waits;
/* stragglers.c */
Rule blame_stragglers;

/* The first of some clues. Times order the lines that have them, and the rest have only their place in one
 * file. So of two clues, neither may be known to come after the other. */
typedef struct Onset Onset;

Onset *onset_new(void);
/* Of the clues of these kinds after which the job made no progress. */
Onset *onset_of(const Case *job, guint kinds);
void onset_free(Onset *onset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Onset, onset_free)
void onset_add(Onset *onset, const Clue *clue);
bool onset_precedes(const Onset *onset, const Clue *clue);
/* The same by times alone. */
bool onset_is_earlier(const Onset *onset, const Clue *clue);
/* NULL when it has no clue. */
const Clue *onset_first(const Onset *onset);

/* Maps each host, or each rank, to its first clue of these kinds. */
GHashTable *case_by_host(const Case *job, guint kinds);
GHashTable *case_by_rank(const Case *job, guint kinds);

/* How many hosts say these clues. One whose host is unknown counts by its rank. */
guint clues_count_hosts(const GPtrArray *clues);

/* Whether so few hosts can have failed by themselves, at one time. */
bool case_is_few(const Case *job, guint hosts);

json_t *evidence_of_clue(const Clue *clue);
json_t *evidence_of_file(const char *path, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef enum { WEAK, STRONG } Confidence;

/* Each takes the evidence, which may be NULL. `host` may be NULL, and `rank` NO_NUMBER. A lead is worth a
 * look, and accuses nobody. */
void case_accuse(Case *job, const char *host, int rank, Confidence confidence, const char *why,
                 json_t *evidence);
void case_add_lead(Case *job, const char *host, int rank, const char *why, json_t *evidence);
void case_accuse_speaker(Case *job, const Clue *clue, Confidence confidence, const char *why);
void case_add_leads(Case *job, const GPtrArray *clues, const char *why);

/* Concludes if anyone has been accused. */
bool case_convict(Case *job);

/* Gives a verdict that has no suspects, and is true. In `next`, {hosts} stands for the job's hosts. */
bool case_conclude(Case *job, const char *verdict, json_t *evidence, const char *summary, const char *next);
