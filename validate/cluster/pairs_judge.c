/* What the trials so far say of each endpoint. */
#include "validate/cluster/pairs.h"

#include "inventory/site/expect.h"

#define SHARE_OF_LINK 0.9 /* NVIDIA's mark for ib_write_bw */

/* Two are the least that tell an endpoint from its partner. But on a large site, some sound endpoint will
 * meet two that fail only sometimes, so a third is asked for where it can be had. */
#define LEAST_WITNESSES 2
#define WANTED_WITNESSES 3

#define SMALL_RAIL 5

/* TCP seldom fills a fast link, so Ethernet has no mark unless one is given. */
static double mark_of(const Endpoint *endpoint)
{
    double planned = expect_quantity(endpoint->host, EXPECT_TESTS_BANDWIDTH);
    if (!endpoint->device)
        return expect_has_group(endpoint->host, EXPECT_INFINIBAND_COUNT) ? 0 : planned;
    return planned > 0 ? planned : SHARE_OF_LINK * endpoint->nominal;
}

static void contender_free(void *data)
{
    Contender *contender = data;
    g_ptr_array_unref(contender->trials);
    g_ptr_array_unref(contender->rivals);
    g_free(contender);
}

static void trial_free(void *data)
{
    g_free(((PairTrial *)data)->flow.why);
    g_free(data);
}

Pairs *pairs_new(const GPtrArray *endpoints, double mark, double tolerance)
{
    Pairs *pairs = g_new(Pairs, 1);
    *pairs = (Pairs){.contenders = g_ptr_array_new_with_free_func(contender_free),
                     .trials = g_ptr_array_new_with_free_func(trial_free),
                     .rails = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                     .tolerance = tolerance,
                     .has_nominal_rates = true};
    FOR_EACH (const Endpoint, endpoint, endpoints) {
        Contender *contender = g_new(Contender, 1);
        *contender = (Contender){.endpoint = endpoint,
                                 .mark = mark > 0 ? mark : mark_of(endpoint),
                                 .trials = g_ptr_array_new(),
                                 .rivals = g_ptr_array_new()};
        g_ptr_array_add(pairs->contenders, contender);
        while (pairs->rails->len <= endpoint->rail)
            g_ptr_array_add(pairs->rails, g_ptr_array_new());
        g_ptr_array_add(pairs->rails->pdata[endpoint->rail], contender);
        pairs->has_nominal_rates &= endpoint->nominal > 0;
    }
    return pairs;
}

void pairs_free(Pairs *pairs)
{
    if (!pairs)
        return;
    g_ptr_array_unref(pairs->contenders);
    g_ptr_array_unref(pairs->trials);
    g_ptr_array_unref(pairs->rails);
    g_free(pairs);
}

Contender *trial_partner(const PairTrial *trial, const Contender *contender)
{
    return trial->ends[trial->ends[0] == contender];
}

bool trial_is_within_leaf(const PairTrial *trial)
{
    return same(trial->ends[0]->endpoint->leaf, trial->ends[1]->endpoint->leaf);
}

bool contender_is_convicted(const Contender *contender)
{
    return contender->standing == STANDING_STEADY || contender->standing == STANDING_INTERMITTENT;
}

static double scale_of(const Pairs *pairs, const Contender *contender)
{
    return pairs->has_nominal_rates ? contender->endpoint->nominal : 1;
}

static double mark_of_trial(const PairTrial *trial)
{
    return MIN(trial->ends[0]->mark, trial->ends[1]->mark);
}

double pairs_threshold(const Pairs *pairs, const PairTrial *trial)
{
    double scale = MIN(scale_of(pairs, trial->ends[0]), scale_of(pairs, trial->ends[1])),
           by_median = (1 - pairs->tolerance) * pairs->median * scale;
    return pairs->is_slow_throughout ? by_median : MAX(by_median, mark_of_trial(trial));
}

static bool are_few(guint count, guint of)
{
    return 4 * count < of;
}

/* The median is of endpoints and not of trials, since a bad endpoint is tried most often. */
static void measure_fleet(Pairs *pairs)
{
    g_autoptr(GArray) bests = g_array_new(FALSE, FALSE, sizeof(double));
    guint at_mark = 0;
    FOR_EACH (Contender, contender, pairs->contenders) {
        FOR_EACH (const PairTrial, trial, contender->trials)
            contender->best = MAX(contender->best, trial->flow.rate);
        if (contender->best <= 0)
            continue;
        double share = contender->best / scale_of(pairs, contender);
        g_array_append_val(bests, share);
        at_mark += contender->best >= contender->mark;
    }
    g_array_sort(bests, compare_doubles);
    pairs->median = bests->len ? g_array_index(bests, double, bests->len / 2) : 0;
    pairs->is_slow_throughout = are_few(at_mark, bests->len);
    if (pairs->rounds == 1)
        pairs->needs_idle_host = pairs->is_slow_throughout && pairs->rails->len > 1;
}

static bool has_passed(const Pairs *pairs, const PairTrial *trial)
{
    return trial->flow.ending == FLOW_MEASURED && trial->flow.rate > 0 &&
           trial->flow.rate >= pairs_threshold(pairs, trial);
}

static TrialResult judge_trial(const Pairs *pairs, const PairTrial *trial)
{
    if (pairs->needs_idle_host && trial->shares_host)
        return TRIAL_VOID;
    if (has_passed(pairs, trial))
        return TRIAL_PASSED;
    if (!trial->is_across || trial->is_alone)
        return TRIAL_FAILED;
    const Contender *one = trial->ends[0];
    FOR_EACH (const PairTrial, later, one->trials)
        if (later->round > trial->round && trial_partner(later, one) == trial->ends[1])
            return TRIAL_VOID;
    return TRIAL_IN_DOUBT;
}

static void count_trials(Contender *contender)
{
    contender->passes = 0;
    g_ptr_array_set_size(contender->rivals, 0);
    FOR_EACH (const PairTrial, trial, contender->trials) {
        Contender *partner = trial_partner(trial, contender);
        contender->passes += trial->result == TRIAL_PASSED;
        if (trial->result == TRIAL_FAILED && !g_ptr_array_find(contender->rivals, partner, NULL))
            g_ptr_array_add(contender->rivals, partner);
    }
}

static bool is_witness(const Contender *partner, const Contender *accused)
{
    return partner->passes && partner->rivals->len < accused->rivals->len;
}

bool contender_fails_only_across(const Contender *contender)
{
    bool has_passed_within = false;
    FOR_EACH (const PairTrial, trial, contender->trials) {
        if (!trial_is_within_leaf(trial))
            continue;
        if (trial->result == TRIAL_FAILED && trial_partner(trial, contender)->passes)
            return false;
        has_passed_within |= trial->result == TRIAL_PASSED;
    }
    return has_passed_within;
}

static bool has_failed_by_itself(const Contender *contender)
{
    FOR_EACH (const PairTrial, trial, contender->trials)
        if (trial->result == TRIAL_FAILED && trial->is_alone &&
            is_witness(trial_partner(trial, contender), contender))
            return !contender_fails_only_across(contender);
    return false;
}

static void convict(const Pairs *pairs, Contender *contender)
{
    contender->witnesses = 0;
    FOR_EACH (const Contender, rival, contender->rivals)
        contender->witnesses += is_witness(rival, contender);
    const GPtrArray *rail = pairs->rails->pdata[contender->endpoint->rail];
    bool can_ask_more = pairs->rounds < PAIRS_MOST_ROUNDS && contender->rivals->len < rail->len - 1;
    guint needed = contender->passes || can_ask_more ? MIN(WANTED_WITNESSES, rail->len - 1) : 0;
    contender->standing = STANDING_OPEN;
    if (contender->witnesses >= MAX(needed, LEAST_WITNESSES) && has_failed_by_itself(contender))
        contender->standing = contender->passes ? STANDING_INTERMITTENT : STANDING_STEADY;
}

static bool has_had_two_partners(const Contender *contender)
{
    const Contender *first = NULL;
    FOR_EACH (const PairTrial, trial, contender->trials) {
        if (trial->result == TRIAL_VOID)
            continue;
        if (first && trial_partner(trial, contender) != first)
            return true;
        first = trial_partner(trial, contender);
    }
    return false;
}

/* On a small rail, the first pairs may all have a bad end, and so set a median that they pass. */
static void clear(const Pairs *pairs, Contender *contender)
{
    guint on_rail = ((GPtrArray *)pairs->rails->pdata[contender->endpoint->rail])->len;
    if (contender->standing != STANDING_OPEN || !contender->passes)
        return;
    if (on_rail > 2 && on_rail <= SMALL_RAIL && !has_had_two_partners(contender))
        return;
    FOR_EACH (const Contender, rival, contender->rivals)
        if (rival->passes && !contender_is_convicted(rival))
            return;
    contender->standing = STANDING_CLEAR;
}

void pairs_judge(Pairs *pairs)
{
    measure_fleet(pairs);
    FOR_EACH (PairTrial, trial, pairs->trials)
        trial->result = judge_trial(pairs, trial);
    FOR_EACH (Contender, contender, pairs->contenders)
        count_trials(contender);
    FOR_EACH (Contender, contender, pairs->contenders)
        convict(pairs, contender);
    FOR_EACH (Contender, contender, pairs->contenders)
        clear(pairs, contender);
}
