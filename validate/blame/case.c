#include "validate/blame/case.h"

#define MAX_EVIDENCE 8
#define MAX_LEADS 16

static GHashTable *index_clues(const Case *job, guint kinds, bool by_host)
{
    GHashTable *index = g_hash_table_new(NULL, NULL);
    for (ClueKind kind = 0; kind < CLUE_KINDS; kind++)
        FOR_EACH (Clue, clue, kinds & KIND(kind) ? job->clues[kind] : NULL) {
            void *key = by_host ? (void *)clue->host : GINT_TO_POINTER(clue->rank);
            const Clue *known = g_hash_table_lookup(index, key);
            if (by_host ? !clue->host : clue->rank == NO_NUMBER)
                continue;
            if (!known || (known->log == clue->log && clue->line < known->line))
                g_hash_table_insert(index, key, clue);
        }
    return index;
}

GHashTable *case_by_host(const Case *job, guint kinds)
{
    return index_clues(job, kinds, true);
}

GHashTable *case_by_rank(const Case *job, guint kinds)
{
    return index_clues(job, kinds, false);
}

guint clues_count_hosts(const GPtrArray *clues)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    FOR_EACH (const Clue, clue, clues)
        if (clue->host || clue->rank != NO_NUMBER)
            g_hash_table_add(hosts, clue->host ? (void *)clue->host : GINT_TO_POINTER(clue->rank));
    return g_hash_table_size(hosts);
}

bool case_is_few(const Case *job, guint hosts)
{
    guint all = g_hash_table_size(job->map->hosts);
    return hosts <= 1 || (hosts == 2 && all >= 4) || (hosts <= 8 && 8 * hosts <= 3 * all);
}

json_t *evidence_of_clue(const Clue *clue)
{
    if (!clue)
        return NULL;
    return json_pack("{so sI so}", "file", json_from_text(clue->log->path), "line", (json_int_t)clue->line,
                     "text", json_from_text(clue->text));
}

json_t *evidence_of_file(const char *path, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return json_pack("{so sn so}", "file", json_from_text(path), "line", "text", json_from_text(text));
}

/* A log may have been given twice. */
static void add_evidence(json_t *entry, json_t *taken)
{
    g_autoptr(json_t) evidence = taken;
    json_t *list = json_ensure(entry, "evidence", json_array());
    JSON_EACH (known, list)
        if (same(json_text(known, "text"), json_text(evidence, "text")))
            return;
    if (evidence && json_array_size(list) < MAX_EVIDENCE)
        json_array_append(list, evidence);
}

static void add_rank(json_t *entry, int rank)
{
    json_t *ranks = json_ensure(entry, "ranks", json_array());
    size_t place = json_array_size(ranks);
    if (place == JOB_MAX_RANKS_PER_HOST)
        return;
    while (place && json_integer_value(json_array_get(ranks, place - 1)) > rank)
        place--;
    if (rank != NO_NUMBER && (!place || json_integer_value(json_array_get(ranks, place - 1)) != rank))
        json_array_insert_new(ranks, place, json_integer(rank));
}

static json_t *add_entry(json_t *entries, const char *host, int rank, const char *why, json_t *evidence)
{
    g_autofree char *key = host ? g_strdup(host) : g_strdup_printf("rank %d", rank);
    json_t *entry = json_ensure(entries, key, json_object());
    json_put(entry, "host", host);
    add_rank(entry, rank);
    if (!json_at(entry, "why"))
        json_put(entry, "why", why);
    add_evidence(entry, evidence);
    return entry;
}

void case_add_lead(Case *job, const char *host, int rank, const char *why, json_t *evidence)
{
    if (json_object_size(job->leads) < MAX_LEADS)
        add_entry(job->leads, host, rank, why, evidence);
    else
        json_decref(evidence);
}

void case_add_leads(Case *job, const GPtrArray *clues, const char *why)
{
    FOR_EACH (const Clue, clue, clues)
        case_add_lead(job, clue->host, clue->rank, why, evidence_of_clue(clue));
}

void case_accuse(Case *job, const char *host, int rank, Confidence confidence, const char *why,
                 json_t *evidence)
{
    if (!host) {
        job->has_unplaced = true;
        case_add_lead(job, NULL, rank, why, evidence);
        return;
    }
    json_t *suspect = add_entry(job->suspects, host, rank, why, evidence);
    if (confidence == STRONG || !json_at(suspect, "confidence"))
        json_put(suspect, "confidence", confidence == STRONG ? "strong" : "weak");
}

void case_accuse_speaker(Case *job, const Clue *clue, Confidence confidence, const char *why)
{
    case_accuse(job, clue->host, clue->rank, confidence, why, evidence_of_clue(clue));
    if (clue->report)
        case_accuse(job, clue->host, clue->rank, confidence, why, evidence_of_clue(clue->report));
}

bool case_conclude(Case *job, const char *verdict, json_t *evidence, const char *summary, const char *next)
{
    json_put(job->result, "verdict", verdict);
    json_put(job->result, "summary", summary);
    json_put(job->result, "next", next);
    add_evidence(job->result, evidence);
    return true;
}

/* The kernel kills for memory without a word to the job. */
static const Clue *find_kernel_oom(const Case *job)
{
    FOR_EACH (const Clue, clue, job->clues[CLUE_KERNEL_OOM]) {
        const json_t *suspect = clue->host ? json_object_get(job->suspects, clue->host) : NULL;
        if (json_object_size(job->suspects) == 1 && same(json_text(suspect, "confidence"), "weak"))
            return clue;
    }
    return NULL;
}

bool case_convict(Case *job)
{
    if (json_object_size(job->suspects) == 0)
        return job->has_unplaced &&
               case_conclude(
                   job, "inconclusive", NULL,
                   "Something is accused, but the files do not say on which host it ran.",
                   "Run this again with --hostfile, which has the job's hosts in rank order, and "
                   "--ranks-per-host. With NCCL_DEBUG=INFO and `srun --label`, a job's log names its hosts.");
    for (ClueKind kind = CLUE_ECC; kind <= CLUE_XID; kind++) /* Its own faults confirm a suspect. */
        FOR_EACH (const Clue, fault, job->clues[kind])
            if (fault->host && json_object_get(job->suspects, fault->host))
                case_accuse_speaker(job, fault, STRONG, NULL);
    const Clue *oom = find_kernel_oom(job);
    if (!oom)
        return case_conclude(job, "hardware", NULL, NULL, NULL);
    json_object_clear(job->suspects);
    return case_conclude(job, "software", evidence_of_clue(oom),
                         "A host ran out of memory, and its kernel killed a rank.",
                         "Have the job use less memory. It would fail on other hosts too.");
}
