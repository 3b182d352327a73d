/* What NCCL says of the network. Error 12 may be the doing of either end or of the path, so it accuses only a
 * host that is common to the pairs that failed first. */
#include "validate/blame/case.h"
#include "validate/blame/prefix.h"

/* A rank that gives up makes its peers fail one round of retries later, which takes about 30 s. */
#define WAVE_SECONDS 20

#define CHECK_THE_SETTINGS                                                                                   \
    "Check NCCL_IB_GID_INDEX, NCCL_IB_HCA, the routes and ACS, and then run `rackwake test pairs {hosts}`."

bool blame_no_adapter(Case *job)
{
    g_autoptr(GHashTable) sockets = case_by_host(job, KIND(CLUE_SOCKETS)),
                          having = case_by_host(job, KIND(CLUE_RDMA));
    g_autoptr(GPtrArray) clues = g_ptr_array_new();
    for (ClueKind kind = CLUE_NO_ADAPTER; kind <= CLUE_SOCKETS; kind++)
        FOR_EACH (Clue, clue, job->clues[kind])
            if (clue->host &&
                (g_hash_table_contains(sockets, clue->host) || !g_hash_table_contains(having, clue->host)))
                g_ptr_array_add(clues, clue);
    FOR_EACH (const Clue, clue, clues)
        g_hash_table_remove(having, clue->host);
    guint hosts = clues_count_hosts(clues);
    if (hosts == 0 || g_hash_table_size(having) == 0)
        return false;
    if (hosts > g_hash_table_size(having) || !case_is_few(job, hosts)) {
        case_add_leads(job, clues, "it found no RDMA adapter");
        return job->causes->len == 0 &&
               case_conclude(job, "software", NULL,
                             "Many hosts found no RDMA adapter, which points to their set-up.",
                             "Check the driver, the container's devices and NCCL_IB_HCA on {leads}.");
    }
    FOR_EACH (const Clue, clue, clues)
        if (!clue->is_survived || job->causes->len == 0)
            case_accuse_speaker(job, clue, STRONG, "it found no RDMA adapter, while the other hosts did");
    return case_convict(job);
}

typedef struct {
    const char *ends[2]; /* hosts, or the address of an unknown one */
    const Clue *clue;
} Pair;

static GPtrArray *find_pairs(const Case *job, bool only_first_wave)
{
    g_autoptr(Onset) exits = onset_of(job, KIND(CLUE_TIMEOUT) | KIND(CLUE_CRASH) | KIND(CLUE_TERMINATED));
    const Clue *first = NULL;
    FOR_EACH (const Clue, clue, job->clues[CLUE_RETRIES])
        if (clue->stamp.moment && (!first || stamp_gap(first->stamp, clue->stamp) < 0))
            first = clue;
    GPtrArray *pairs = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (const Clue, clue, job->clues[CLUE_RETRIES]) {
        bool is_late = onset_precedes(exits, clue) ||
                       (first && clue->stamp.moment && stamp_gap(first->stamp, clue->stamp) > WAVE_SECONDS);
        if (!clue->host || !clue->peer || (only_first_wave && is_late))
            continue;
        const char *peer = names_find(job->map->names, clue->peer);
        Pair pair = {{clue->host, peer ? peer : g_intern_string(clue->peer)}, clue};
        if (pair.ends[0] != pair.ends[1])
            g_ptr_array_add(pairs, g_memdup2(&pair, sizeof pair));
    }
    return pairs;
}

/* Maps each end to the set of its partners, among the pairs that touch none of `taken`. */
static GHashTable *find_partners(const GPtrArray *pairs, GHashTable *taken)
{
    GHashTable *partners = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    FOR_EACH (const Pair, pair, pairs) {
        if (g_hash_table_contains(taken, pair->ends[0]) || g_hash_table_contains(taken, pair->ends[1]))
            continue;
        for (int i = 0; i < 2; i++) {
            if (!g_hash_table_contains(partners, pair->ends[i]))
                g_hash_table_insert(partners, (char *)pair->ends[i], g_hash_table_new(NULL, NULL));
            g_hash_table_add(g_hash_table_lookup(partners, pair->ends[i]), (char *)pair->ends[1 - i]);
        }
    }
    return partners;
}

/* The end with the most partners, if it has several, and more than each of them has. */
static const char *find_hub(const GPtrArray *pairs, GHashTable *partners)
{
    const char *hub = NULL;
    guint most = 1;
    FOR_EACH (const Pair, pair, pairs)
        for (int i = 0; i < 2; i++) {
            GHashTable *own = g_hash_table_lookup(partners, pair->ends[i]);
            if (own && g_hash_table_size(own) > most) {
                hub = pair->ends[i];
                most = g_hash_table_size(own);
            }
        }
    g_autoptr(GList) others = hub ? g_hash_table_get_keys(g_hash_table_lookup(partners, hub)) : NULL;
    for (const GList *other = others; other; other = other->next)
        if (g_hash_table_size(g_hash_table_lookup(partners, other->data)) == most)
            return NULL;
    return hub;
}

/* The few ends of which every pair has one; NULL when there are none such. */
static GHashTable *find_common_ends(const Case *job, const GPtrArray *pairs)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    while (pairs->len && case_is_few(job, g_hash_table_size(taken))) {
        g_autoptr(GHashTable) partners = find_partners(pairs, taken);
        if (g_hash_table_size(partners) == 0)
            return g_steal_pointer(&taken);
        const char *hub = find_hub(pairs, partners);
        if (!hub)
            break;
        g_hash_table_add(taken, (char *)hub);
    }
    return NULL;
}

static bool accuse_common_ends(Case *job, const GPtrArray *pairs)
{
    g_autoptr(GHashTable) common = find_common_ends(job, pairs);
    FOR_EACH (const Pair, pair, common ? pairs : NULL)
        for (int i = 0; i < 2; i++) {
            const char *end = pair->ends[i], *host = names_find(job->map->names, end);
            g_autofree char *unknown =
                g_strdup_printf("the pairs that lost their connections share the peer %s", end);
            if (g_hash_table_contains(common, end))
                case_accuse(job, host, NO_NUMBER, WEAK,
                            host ? "it is common to the pairs that lost their connections" : unknown,
                            evidence_of_clue(pair->clue));
        }
    if (common && json_object_size(job->suspects) == 0)
        return case_conclude(
            job, "inconclusive", NULL,
            "One peer is common to the pairs that failed, but its address is of no known host.",
            "Run this again with the site file, or with a file like /etc/hosts among the paths.");
    return case_convict(job);
}

/* Of one pair alone, the end whose port has gone down before is the likelier. */
static bool accuse_flapping_end(Case *job, const GPtrArray *pairs, guint ends)
{
    const Pair *pair = ends == 2 ? pairs->pdata[0] : NULL;
    FOR_EACH (const Clue, clue, pair ? job->survived : NULL)
        if (clue->kind == CLUE_PORT && (clue->host == pair->ends[0] || clue->host == pair->ends[1])) {
            case_accuse_speaker(job, clue, WEAK, "it lost a connection, and its port had gone down before");
            case_accuse(job, clue->host, NO_NUMBER, WEAK, NULL, evidence_of_clue(pair->clue));
        }
    return case_convict(job);
}

static bool has_made_progress(const Case *job)
{
    FOR_EACH (const JobLog, log, job->files->logs)
        if (log->steps)
            return true;
    return false;
}

static bool conclude_settings(Case *job, const Clue *clue)
{
    return case_conclude(
        job, "software", evidence_of_clue(clue),
        "The hosts failed to connect before the first step, which points to the network's settings.",
        CHECK_THE_SETTINGS);
}

bool blame_pairs(Case *job)
{
    const GPtrArray *retries = job->clues[CLUE_RETRIES];
    if (retries->len == 0)
        return false;
    g_autoptr(GPtrArray) first = find_pairs(job, true), all = find_pairs(job, false);
    g_autoptr(GHashTable) none = g_hash_table_new(NULL, NULL), partners = find_partners(all, none);
    const Clue *clue = retries->pdata[0];
    guint hosts = MAX(g_hash_table_size(partners), clues_count_hosts(retries));
    bool is_at_start = !has_made_progress(job);
    /* Link-local GIDs are not routed, so with them a few pairs show no common end. */
    if (is_at_start && hosts <= 3 && strstr(clue->text, "localGid fe80:") && strstr(clue->text, "Gidsfe80:"))
        return conclude_settings(job, clue);
    /* A pair that failed alone took its peers with it, so the later pairs count only if none came first. */
    if (accuse_common_ends(job, first->len ? first : all) ||
        accuse_flapping_end(job, all, g_hash_table_size(partners)))
        return true;
    if (is_at_start && hosts > 2 && 2 * hosts > g_hash_table_size(job->map->hosts))
        return conclude_settings(job, clue);
    case_add_leads(job, retries, "it lost a connection, which either end or the path can cause");
    FOR_EACH (const Pair, pair, all)
        if (names_find(job->map->names, pair->ends[1]))
            case_add_lead(job, pair->ends[1], NO_NUMBER, "a peer lost its connection to it",
                          evidence_of_clue(pair->clue));
    return false;
}

bool blame_set_up(Case *job)
{
    const GPtrArray *errors = job->clues[CLUE_RDMA_SETUP];
    g_autoptr(Onset) victims = onset_of(job, KIND(CLUE_TIMEOUT) | KIND(CLUE_RETRIES));
    if (errors->len == 0 || onset_precedes(victims, errors->pdata[0]))
        return false;
    if (clues_count_hosts(errors) > 1 && !has_made_progress(job))
        return case_conclude(job, "software", evidence_of_clue(errors->pdata[0]),
                             "RDMA could not be set up, which points to routes, GIDs or ACS.",
                             CHECK_THE_SETTINGS);
    case_add_leads(job, errors, "RDMA failed on it in a way that settings often cause");
    return case_conclude(job, "inconclusive", NULL,
                         "RDMA failed in a way that routes, GIDs or ACS can cause.", CHECK_THE_SETTINGS);
}
