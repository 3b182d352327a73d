/* The groups of the search's next round.
 *
 * Until something fails, the groups are as large as they may be, since a pass then counts for many hosts.
 * While nothing passes, they shrink fast. After that, each suspect gets a small group with the most trusted
 * partners, and the other hosts are spread over as many groups as their doubt calls for. */
#include "validate/cluster/search.h"

#include <math.h>
#include <stdlib.h>

#define TO_SUSPECT 0.3
#define DOUBT_OF_A_GROUP 0.4 /* Such a group is about as likely to fail as to pass. */
#define HUNTING_GROUPS 8     /* A fault that seldom shows must be narrowed down a long way when it does. */
#define SAMPLED_GROUPS 12    /* enough for a round that only asks whether anything passes */

typedef struct {
    guint host;
    double rank;
} Ranked;

typedef struct {
    Search *search;
    GArray *free; /* Ranked: the hosts that have no group yet */
} Plan;

static Ranked *free_at(const Plan *plan, guint index)
{
    return &g_array_index(plan->free, Ranked, index);
}

static const Candidate *candidate_at(const Plan *plan, guint index)
{
    return &plan->search->candidates[free_at(plan, index)->host];
}

static int by_falling_rank(const void *a, const void *b)
{
    double first = ((const Ranked *)a)->rank, second = ((const Ranked *)b)->rank;
    return (first < second) - (first > second);
}

static int by_number(const void *a, const void *b)
{
    guint first = *(const guint *)a, second = *(const guint *)b;
    return (first > second) - (first < second);
}

static Trial *add_trial(Plan *plan, guint room)
{
    Trial *trial = g_malloc0(sizeof(Trial) + room * sizeof(guint));
    trial->round = plan->search->rounds + 1;
    g_ptr_array_add(plan->search->next, trial);
    return trial;
}

static void place(Plan *plan, Trial *trial, guint index)
{
    trial->hosts[trial->size++] = free_at(plan, index)->host;
    g_array_remove_index(plan->free, index);
}

/* The allowed size that is nearest to this one, and no larger if it can be. */
static guint allowed_size(const Plan *plan, guint size)
{
    const SearchRules *rules = &plan->search->rules;
    return CLAMP(size - size % rules->multiple, rules->least, rules->most);
}

/* Makes even groups of at most this size from the free hosts, of which the last may have to sit out. They are
 * dealt like cards, which parts those that are next to each other, or else cut into runs of neighbours. */
static void share_out(Plan *plan, guint size, bool deals)
{
    const SearchRules *rules = &plan->search->rules;
    guint units = plan->free->len / rules->multiple, most_units = size / rules->multiple;
    guint groups = MIN((units + most_units - 1) / most_units, plan->free->len / rules->least);
    guint first = plan->search->next->len, next = 0;
    units = MIN(units, groups * most_units);
    for (guint group = 0; group < groups; group++)
        add_trial(plan, size);
    for (guint unit = 0; unit < units; unit++) {
        Trial *trial = plan->search->next->pdata[first + (deals ? unit % groups : unit * groups / units)];
        for (guint i = 0; i < rules->multiple; i++)
            trial->hosts[trial->size++] = free_at(plan, next++)->host;
    }
}

/* Those with the fewest passes come first. The first round keeps the site's order. */
static void plan_largest(Plan *plan, GRand *random)
{
    for (guint i = 0; plan->search->rounds && i < plan->free->len; i++)
        free_at(plan, i)->rank = g_rand_double(random) - candidate_at(plan, i)->passes;
    g_array_sort(plan->free, by_falling_rank);
    share_out(plan, plan->search->rules.most, false);
}

/* Puts the hosts in the order of a round of a tournament, in which every two meet in time. */
static void order_for_tournament(Plan *plan)
{
    g_autoptr(GRand) seating = g_rand_new_with_seed(1);
    guint count = plan->free->len, circle = count % 2 ? count : count - 1;
    for (guint i = 0; i < count; i++)
        free_at(plan, i)->rank = g_rand_double(seating);
    g_array_sort(plan->free, by_falling_rank);
    for (guint i = 0; i < count; i++) {
        guint seat = (i + plan->search->rounds) % circle;
        free_at(plan, i)->rank = i < circle ? MIN(seat, circle - 1 - seat) : circle / 2;
        free_at(plan, i)->rank *= -1;
    }
    g_array_sort(plan->free, by_falling_rank);
}

static void plan_smaller(Plan *plan)
{
    const Search *search = plan->search;
    guint size = allowed_size(plan, (guint)ceil(sqrt(plan->free->len)));
    FOR_EACH (const Trial, trial, search->trials)
        if (trial->size <= size)
            size = search->rules.least;
    order_for_tournament(plan);
    if (size == search->rules.least)
        g_array_set_size(plan->free, MIN(plan->free->len, SAMPLED_GROUPS * size));
    share_out(plan, size, false);
}

/* A host that keeps passing in smaller groups may fail only in larger ones. */
static guint size_for_suspect(const Plan *plan, const Candidate *suspect)
{
    guint smallest_failure = G_MAXUINT, smaller_passes = 0;
    FOR_EACH (const Trial, trial, suspect->trials)
        if (trial->failed)
            smallest_failure = MIN(smallest_failure, trial->size);
    FOR_EACH (const Trial, trial, suspect->trials)
        smaller_passes += trial->size < smallest_failure;
    bool goes_larger = smaller_passes >= 2 && smallest_failure <= plan->free->len / 2;
    return goes_larger ? smallest_failure : plan->search->rules.least;
}

/* The most trusted free host, and rather one that has not failed beside the suspect yet. */
static guint choose_partner(const Plan *plan, const Candidate *suspect)
{
    guint best = 0;
    double least_cost = INFINITY;
    for (guint i = 0; i < plan->free->len; i++) {
        double cost = free_at(plan, i)->rank;
        FOR_EACH (const Trial, trial, suspect->trials)
            if (trial->failed && trial_has(trial, free_at(plan, i)->host))
                cost += 0.3 / trial->size;
        if (cost < least_cost) {
            least_cost = cost;
            best = i;
        }
    }
    return best;
}

/* Suspects may need every partner there is. Then they sit every other round out, since partners must pass
 * too. */
static void rest_suspects(Plan *plan)
{
    guint least = plan->search->rules.least, suspects = 0;
    for (guint i = 0; i < plan->free->len; i++)
        suspects += candidate_at(plan, i)->doubt >= TO_SUSPECT;
    if (plan->search->rounds % 2 == 0 && (suspects + 1) * least > plan->free->len)
        g_array_remove_range(plan->free, 0, MIN(suspects, plan->free->len - least));
}

static void plan_suspects(Plan *plan)
{
    while (plan->free->len >= plan->search->rules.least && candidate_at(plan, 0)->doubt >= TO_SUSPECT) {
        const Candidate *suspect = candidate_at(plan, 0);
        guint size = size_for_suspect(plan, suspect);
        Trial *trial = add_trial(plan, size);
        place(plan, trial, 0);
        while (trial->size < size)
            place(plan, trial, choose_partner(plan, suspect));
    }
}

/* A job that fails in large groups would give no host its passes in them. */
static guint size_that_may_pass(const Plan *plan)
{
    const Search *search = plan->search;
    guint fails_from = G_MAXUINT;
    bool needs_passes = false;
    for (guint i = 0; i < plan->free->len; i++)
        needs_passes |= candidate_at(plan, i)->standing == HOST_UNSETTLED;
    FOR_EACH (const Trial, trial, search->trials)
        if (trial->failed && trial->size > search->largest_pass)
            fails_from = MIN(fails_from, trial->size);
    if (search->chance_of_scale < 0.5 || !needs_passes)
        return G_MAXUINT;
    return MAX(search->largest_pass, fails_from / 2);
}

/* To convict a host that fails only sometimes, many runs without it must show that the job does not. */
static bool needs_controls(const Search *search)
{
    for (guint host = 0; host < search->rules.hosts; host++) {
        const Candidate *candidate = &search->candidates[host];
        if (candidate_is_open(candidate) && candidate->doubt >= TO_SUSPECT && candidate->passes &&
            candidate->failures > 1)
            return true;
    }
    return false;
}

static void plan_others(Plan *plan)
{
    double doubt = 0, implicated = 0;
    for (guint i = 0; i < plan->free->len; i++) {
        doubt += candidate_at(plan, i)->doubt;
        implicated += candidate_at(plan, i)->is_implicated ? candidate_at(plan, i)->doubt : 0;
    }
    double groups = MAX(1, ceil(doubt / DOUBT_OF_A_GROUP));
    if (implicated >= NEGLIGIBLE_DOUBT || needs_controls(plan->search))
        groups = MAX(groups, HUNTING_GROUPS);
    guint size = (guint)ceil(plan->free->len / groups);
    size = allowed_size(plan, MIN(size, size_that_may_pass(plan)));

    /* Groups that cannot be smaller would only fail again with all the doubtful hosts in them. */
    guint whole_groups = plan->free->len / size;
    while (plan->free->len > whole_groups * size && doubt > whole_groups * 2 * DOUBT_OF_A_GROUP) {
        doubt -= candidate_at(plan, 0)->doubt;
        g_array_remove_index(plan->free, 0);
    }
    share_out(plan, size, true);
}

/* A little chance in the order mixes the groups from round to round. Nobody sits out for long, since a host
 * that lacks passes goes before those that have them. */
static void plan_by_doubt(Plan *plan, GRand *random)
{
    for (guint i = 0; i < plan->free->len; i++) {
        double doubt = candidate_at(plan, i)->doubt;
        if (doubt < TO_SUSPECT)
            free_at(plan, i)->rank = doubt * g_rand_double_range(random, 0.7, 1);
        else
            free_at(plan, i)->rank = doubt;
    }
    g_array_sort(plan->free, by_falling_rank);
    rest_suspects(plan);
    plan_suspects(plan);
    for (guint i = 0; i < plan->free->len; i++)
        free_at(plan, i)->rank += candidate_at(plan, i)->standing == HOST_UNSETTLED;
    g_array_sort(plan->free, by_falling_rank);
    plan_others(plan);
}

void search_plan(Search *search)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(search->rounds);
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(Ranked));
    for (guint host = 0; host < search->rules.hosts; host++)
        if (candidate_is_open(&search->candidates[host]))
            g_array_append_vals(hosts, &(Ranked){.host = host}, 1);
    Plan plan = {search, hosts};
    if (!search->failures)
        plan_largest(&plan, random);
    else if (!search->last_pass || search->rounds >= search->last_pass + 3)
        plan_smaller(&plan);
    else
        plan_by_doubt(&plan, random);
    FOR_EACH (Trial, trial, search->next)
        qsort(trial->hosts, trial->size, sizeof(guint), by_number);
}
