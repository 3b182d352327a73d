/* A job that hung. The ranks that time out are victims, so the suspects are those that the others wait for:
 *
 * 1. A rank that has nothing unfinished is stuck outside the collectives.
 * 2. A rank that waits in a collective which a peer has finished has a stuck GPU.
 * 3. Failing those, a rank that has left neither a dump nor an error is dead or stuck.
 *
 * Each holds only for a few ranks. Where many fit, the program or the network is the likelier cause. */
#include "validate/blame/ranks.h"

#define FIRST_COLLECTIVES 2

#define FIND_THE_BRANCH "Find where the ranks take different paths. The job would hang on other hosts too."

typedef struct {
    const Rank *waiter, *leader; /* the first that waits, and the one that has finished most */
    const Standing *wait, *lead;
    gint64 finished, least_entered, least_entered_by_idle;
} Group;

typedef struct {
    Case *job;
    GPtrArray *ranks;
    GHashTable *groups; /* by name */
    guint waiting;      /* ranks */
    const Rank *waiter; /* the first */
    bool is_in_default_group, is_in_barrier, is_at_start;
} Hang;

static bool is_waited_in(const Standing *standing)
{
    return standing->waits_in || standing->waits_for_peer;
}

static void see_standing(Hang *hang, const Rank *rank, const Standing *standing)
{
    Group *group = g_hash_table_lookup(hang->groups, standing->name);
    if (!group) {
        group = g_memdup2(&(Group){.least_entered = G_MAXINT64, .least_entered_by_idle = G_MAXINT64},
                          sizeof(Group));
        g_hash_table_insert(hang->groups, (char *)standing->name, group);
    }
    gint64 finished = standing->waits_in ? standing->waits_in - 1 : standing->entered;
    if (finished > group->finished) {
        group->finished = finished;
        group->leader = rank;
        group->lead = standing;
    }
    group->least_entered = MIN(group->least_entered, standing->entered);
    if (!rank->waits)
        group->least_entered_by_idle = MIN(group->least_entered_by_idle, standing->entered);
    if (is_waited_in(standing) && (!group->wait || standing->waits_in > group->wait->waits_in)) {
        group->waiter = rank;
        group->wait = standing;
    }
    hang->is_in_default_group |= standing->is_default && standing->waits_in;
    hang->is_in_barrier |= standing->is_default && standing->is_barrier;
    hang->is_at_start |=
        standing->is_default && standing->waits_in && standing->waits_in <= FIRST_COLLECTIVES;
}

static void survey(Hang *hang)
{
    FOR_EACH (const Rank, rank, hang->ranks) {
        FOR_EACH (const Standing, standing, rank->standings)
            see_standing(hang, rank, standing);
        if (rank->timeout && rank->timeout->number > 0 && !hang->job->map->has_subgroups) {
            hang->is_in_barrier |= rank->timeout->elements == 1;
            hang->is_at_start |= rank->timeout->number <= FIRST_COLLECTIVES;
        }
        if ((rank->waits || rank->complaint) && hang->waiting++ == 0)
            hang->waiter = rank;
    }
}

static json_t *evidence_of_wait(const Hang *hang)
{
    const Rank *rank = hang->waiter;
    FOR_EACH (const Standing, standing, rank->complaint ? NULL : rank->standings)
        if (standing->waits_in)
            return rank_evidence(rank, standing);
    return rank->complaint ? evidence_of_clue(rank->complaint) : rank_evidence(rank, NULL);
}

static bool conclude_mismatch(Hang *hang, json_t *one, json_t *other)
{
    const char *summary =
        "Ranks entered different collectives at the same number, which is a bug of the program.";
    case_conclude(hang->job, "software", one, summary, FIND_THE_BRANCH);
    return case_conclude(hang->job, "software", other, summary, FIND_THE_BRANCH);
}

static bool differ(const char *one, const char *other)
{
    return one && other && !same(one, other);
}

static bool blame_mismatch_in_dumps(Hang *hang)
{
    FOR_EACH (const Rank, rank, hang->ranks)
        FOR_EACH (const Standing, own, rank->standings) {
            const Group *group = g_hash_table_lookup(hang->groups, own->name);
            if (own->waits_in && own->waits_in == group->wait->waits_in &&
                (differ(own->operation, group->wait->operation) || differ(own->shape, group->wait->shape)))
                return conclude_mismatch(hang, rank_evidence(group->waiter, group->wait),
                                         rank_evidence(rank, own));
        }
    return false;
}

/* A timeout's line does not name its group, so this holds only for a job that has one. */
static bool blame_mismatch_in_logs(Hang *hang)
{
    const Clue *first = NULL;
    FOR_EACH (const Rank, rank, hang->job->map->has_subgroups || hang->job->dump_count ? NULL : hang->ranks) {
        const Clue *own = rank->timeout;
        if (!own || !own->operation || g_strv_contains(WORDS("SEND", "RECV", "COALESCED"), own->operation))
            continue;
        first = first ? first : own;
        if (own->number == first->number &&
            (differ(own->operation, first->operation) ||
             (collective_is_even(own->operation) && own->elements != first->elements)))
            return conclude_mismatch(hang, evidence_of_clue(first), evidence_of_clue(own));
    }
    return false;
}

/* Whether anyone may be waiting for this rank, which has nothing unfinished. *shown gets its standing there.
 */
static bool is_awaited(const Hang *hang, const Rank *rank, const Standing **shown)
{
    bool is_member = false;
    FOR_EACH (const Standing, standing, rank->standings) {
        const Group *group = g_hash_table_lookup(hang->groups, standing->name);
        if (group->wait && (!group->wait->waits_in || standing->entered < group->wait->waits_in)) {
            *shown = standing;
            return true;
        }
        is_member |= group->wait != NULL;
    }
    bool knows_groups = !rank->dump || rank->dump->lists_groups;
    if (is_member || (knows_groups && !hang->is_in_default_group))
        return false;
    return hang->is_in_default_group || rank->standings->len == 0;
}

static const Standing *find_lag(const Hang *hang, const Rank *rank)
{
    FOR_EACH (const Standing, standing, rank->standings) {
        const Group *group = g_hash_table_lookup(hang->groups, standing->name);
        if (standing->waits_in && group->finished >= standing->waits_in &&
            group->least_entered_by_idle >= standing->waits_in)
            return standing;
    }
    return NULL;
}

static guint count_hosts(const Hang *hang, const GPtrArray *ranks)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(NULL, NULL);
    FOR_EACH (const Rank, rank, ranks)
        g_hash_table_add(hosts, (char *)rank_map_host_of(hang->job->map, rank->number));
    return g_hash_table_size(hosts);
}

static bool are_few(const Hang *hang, const GPtrArray *ranks)
{
    guint hosts = count_hosts(hang, ranks);
    return ranks->len && 2 * ranks->len <= hang->ranks->len && case_is_few(hang->job, hosts);
}

/* Rank 0 often works alone while the others wait, and any rank may be slow to start. */
static bool is_programs_doing(Hang *hang, const GPtrArray *absent)
{
    Case *job = hang->job;
    const Rank *first = absent->pdata[0];
    bool is_rank_0 = absent->len == 1 && first->number == 0;
    g_autoptr(Onset) chores = onset_of(job, KIND(CLUE_CHORE));
    if (is_rank_0 && (hang->is_in_barrier || hang->is_at_start || onset_first(chores)))
        return case_conclude(job, "software", evidence_of_wait(hang),
                             "The ranks gave up waiting for rank 0, which was most likely at work alone, as "
                             "on data or a checkpoint.",
                             "Do that work before the job, or give init_process_group a longer timeout.");
    if (!is_rank_0 && !(hang->is_at_start && hang->is_in_barrier))
        return false;
    FOR_EACH (const Rank, rank, absent)
        case_add_lead(job, rank_map_host_of(job->map, rank->number), rank->number,
                      "the other ranks waited for it", rank_evidence(rank, NULL));
    return case_conclude(
        job, "inconclusive", evidence_of_wait(hang),
        is_rank_0
            ? "Only rank 0 is missing. That is often the program's doing, since rank 0 has work of its own."
            : "Some ranks did not come to the first barrier, and may only have been slow to start.",
        "Look at what they were doing, and run `rackwake validate {leads}`.");
}

static void accuse(Hang *hang, const Rank *rank, const char *why, json_t *own, json_t *other)
{
    const char *host = rank_map_host_of(hang->job->map, rank->number);
    case_accuse(hang->job, host, rank->number, WEAK, why, own);
    case_accuse(hang->job, host, rank->number, WEAK, why, other);
}

static void accuse_idle(Hang *hang, const Rank *rank)
{
    const Standing *standing = NULL;
    is_awaited(hang, rank, &standing);
    const Group *group = standing ? g_hash_table_lookup(hang->groups, standing->name) : NULL;
    accuse(hang, rank, "a rank stopped outside the collectives, and the others waited for it",
           rank_evidence(rank, standing),
           group ? rank_evidence(group->waiter, group->wait) : evidence_of_wait(hang));
}

static void accuse_lagging(Hang *hang, const Rank *rank)
{
    const Standing *standing = find_lag(hang, rank);
    const Group *group = g_hash_table_lookup(hang->groups, standing->name);
    accuse(hang, rank, "a GPU did not finish a collective that its peers finished",
           rank_evidence(rank, standing), rank_evidence(group->leader, group->lead));
}

static bool blame_stuck(Hang *hang)
{
    g_autoptr(GPtrArray) idle = g_ptr_array_new(), stuck = g_ptr_array_new();
    FOR_EACH (Rank, rank, hang->ranks) {
        bool is_idle = rank->standings && !rank->waits && !rank->has_erred &&
                       is_awaited(hang, rank, &(const Standing *){NULL});
        if (is_idle)
            g_ptr_array_add(idle, rank);
        if (is_idle || find_lag(hang, rank))
            g_ptr_array_add(stuck, rank);
    }
    const GPtrArray *named = are_few(hang, stuck) ? stuck : idle;
    if (!are_few(hang, named))
        return stuck->len &&
               case_conclude(hang->job, "inconclusive", evidence_of_wait(hang),
                             "Too many ranks are behind the others for a few hosts to be the cause.",
                             TEST_THE_LINKS);
    if (named->len == idle->len && is_programs_doing(hang, idle))
        return true;
    FOR_EACH (const Rank, rank, named)
        (rank->waits ? accuse_lagging : accuse_idle)(hang, rank);
    return case_convict(hang->job);
}

/* torchrun ends a host's other ranks once one has failed, perhaps before they have said a word. So a host
 * that is wholly silent comes first, and ranks that were ended count only if they are of one host. */
static GPtrArray *narrow_silent(const Hang *hang, GPtrArray *silent)
{
    const RankMap *map = hang->job->map;
    g_autoptr(GHashTable) heard = case_by_host(hang->job, VICTIM_KINDS | KIND(CLUE_STANDING));
    FOR_EACH (const Rank, rank, hang->ranks)
        if (rank->dump && rank_map_host_of(map, rank->number))
            g_hash_table_add(heard, (char *)rank_map_host_of(map, rank->number));
    g_autoptr(GPtrArray) wholly = g_ptr_array_new(), unended = g_ptr_array_new();
    FOR_EACH (Rank, rank, silent) {
        if (!g_hash_table_contains(heard, rank_map_host_of(map, rank->number)))
            g_ptr_array_add(wholly, rank);
        else if (!rank->was_terminated)
            g_ptr_array_add(unended, rank);
    }
    if (wholly->len) /* With many more that are silent, the log is incomplete. */
        return 6 * unended->len <= hang->ranks->len ? g_steal_pointer(&wholly) : g_ptr_array_new();
    if (count_hosts(hang, silent) == 1)
        return g_ptr_array_ref(silent);
    return 4 * unended->len <= hang->ranks->len ? g_steal_pointer(&unended) : g_ptr_array_new();
}

/* Whether the files would show the rank's error or dump if it had one. */
static bool is_telling(const Hang *hang, const Rank *rank, guint complaints)
{
    if (rank->has_erred)
        return false;
    if (rank->is_logged && 2 * complaints >= hang->ranks->len)
        return true;
    return !rank->has_unread_dump && 2 * hang->job->dump_count > hang->ranks->len &&
           (rank->is_logged || !complaints);
}

static bool blame_silent(Hang *hang)
{
    Case *job = hang->job;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    guint complaints = 0;
    FOR_EACH (Rank, rank, hang->ranks) {
        complaints += rank->complaint || rank->standing;
        if (!rank->dump && !rank->standing && !rank->complaint)
            g_ptr_array_add(all, rank);
    }
    g_autoptr(GPtrArray) silent = narrow_silent(hang, all);
    if (!are_few(hang, silent) || 2 * all->len > hang->ranks->len)
        return false;
    if (is_programs_doing(hang, silent))
        return true;
    FOR_EACH (const Rank, rank, silent) {
        g_autofree char *why =
            g_strdup_printf("it %s, while %u of %u ranks waited or lost a peer",
                            job->dump_count ? "has a rank that left no dump" : "has a rank that fell silent",
                            hang->waiting, hang->ranks->len);
        if (is_telling(hang, rank, complaints))
            accuse(hang, rank, why, evidence_of_wait(hang), NULL);
        else
            case_add_lead(job, rank_map_host_of(job->map, rank->number), rank->number,
                          "the files do not show what this rank was doing", NULL);
    }
    return case_convict(job);
}

/* The program's own hangs: a rank alone in a collective, and ranks that wait for each other in different
 * groups. */
static bool blame_lone_waiter(Hang *hang)
{
    Case *job = hang->job;
    g_autoptr(Onset) ends = onset_of(job, KIND(CLUE_FINISHED));
    if (onset_first(ends) && hang->waiter->waits)
        return case_conclude(
            job, "software", evidence_of_wait(hang),
            "Training had ended, and then some ranks waited in a collective that the others never entered.",
            FIND_THE_BRANCH);
    bool is_alone = hang->waiting == 1 && hang->waiter->waits && hang->ranks->len > 1;
    return is_alone && hang->waiter->number == 0 && (hang->is_in_barrier || job->dump_count > 2) &&
           case_conclude(job, "software", evidence_of_wait(hang),
                         "Rank 0 alone entered a collective, such as a barrier.", FIND_THE_BRANCH);
}

static bool blame_deadlock(Hang *hang)
{
    if (hang->job->dump_count < hang->ranks->len || hang->waiting < hang->ranks->len)
        return false;
    FOR_EACH (const Rank, rank, hang->ranks)
        FOR_EACH (const Standing, standing, rank->standings) {
            const Group *group = g_hash_table_lookup(hang->groups, standing->name);
            if (standing->waits_for_peer ||
                (standing->waits_in && group->least_entered >= standing->waits_in))
                return false;
        }
    return case_conclude(hang->job, "software", evidence_of_wait(hang),
                         "The ranks wait for each other in different groups, which is a bug of the program.",
                         FIND_THE_BRANCH);
}

bool blame_waits(Case *job)
{
    g_autoptr(GPtrArray) ranks = ranks_survey(job);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    Hang hang = {.job = job, .ranks = ranks, .groups = groups};
    survey(&hang);
    bool has_unfinished_dump = false;
    FOR_EACH (const Rank, rank, ranks)
        has_unfinished_dump |= rank->dump && rank->waits;
    if (hang.waiting == 0 || !(job->has_failed || has_unfinished_dump))
        return false;
    job->has_failed = true;
    if (blame_mismatch_in_dumps(&hang) || blame_mismatch_in_logs(&hang) || blame_lone_waiter(&hang) ||
        blame_stuck(&hang) || blame_silent(&hang) || blame_deadlock(&hang) || blame_late_hardware(job))
        return true;
    return case_conclude(
        job, "inconclusive", evidence_of_wait(&hang),
        hang.waiting == ranks->len
            ? "Every rank was waiting or lost a peer, which points to the network. The files name no host."
            : "Some ranks timed out or lost a peer, and the files do not show for whom they waited.",
        TEST_THE_LINKS);
}
