/* Chooses the pairs of a round, and the wave in which each runs. In a round, and on each rail:
 *
 * 1. A pair that was slow across leaves, among others, is repeated with fewer others or with none.
 * 2. An endpoint that is in question gets a new partner that is not, on its own leaf if there is one.
 * 3. Those for which there is no such partner, as in the first round, are paired with each other.
 * 4. The rest are paired across leaves, once each. */
#include "validate/cluster/pairs.h"

#define LAST_ROUND_ACROSS (PAIRS_MOST_ROUNDS - 2) /* which leaves two for the repeats */
#define LAST_HOPELESS_ROUND 3                     /* on a rail where nothing has passed */
#define FEW_REPEATS 16                            /* so few are run one by one at once */

typedef enum {
    AMONG_ALL,
    THINNED, /* No other pair of its wave uses its hosts or its leaves. */
    ALONE,   /* Nor does any other leave its leaf, if this one does. */
} Company;

typedef struct {
    Company company;
    GPtrArray *trials;
    GHashTable *taken; /* hosts, and the names of leaves or rails */
} Wave;

typedef struct {
    Pairs *pairs;
    GPtrArray *waves;
    GHashTable *busy; /* the contenders that have a partner */
    guint doubts;
} Round;

static void wave_free(void *data)
{
    Wave *wave = data;
    g_ptr_array_unref(wave->trials);
    g_hash_table_unref(wave->taken);
    g_free(wave);
}

/* What no two pairs of the wave may share. Where the leaves are not known, the rails are taken to be apart.
 */
static GPtrArray *list_claims(const Pairs *pairs, const PairTrial *trial, Company company)
{
    GPtrArray *claims = g_ptr_array_new_with_free_func(g_free);
    for (int side = 0; side < 2; side++) {
        const Endpoint *end = trial->ends[side]->endpoint;
        if (company != AMONG_ALL || pairs->needs_idle_host)
            g_ptr_array_add(claims, g_strconcat("host ", end->host->name, NULL));
        if (company == AMONG_ALL || trial_is_within_leaf(trial))
            continue;
        if (!end->leaf)
            g_ptr_array_add(claims, g_strdup_printf("rail %u", end->rail));
        else
            g_ptr_array_add(claims,
                            company == ALONE ? g_strdup("uplinks") : g_strconcat("leaf ", end->leaf, NULL));
    }
    return claims;
}

static bool has_room(const Wave *wave, const GPtrArray *claims)
{
    FOR_EACH (const char, claim, claims)
        if (g_hash_table_contains(wave->taken, claim))
            return false;
    return true;
}

static Wave *find_wave(Round *round, Company company, const GPtrArray *claims)
{
    FOR_EACH (Wave, wave, round->waves)
        if (wave->company == company && has_room(wave, claims))
            return wave;
    Wave wave = {company, g_ptr_array_new(), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_ptr_array_add(round->waves, g_memdup2(&wave, sizeof wave));
    return round->waves->pdata[round->waves->len - 1];
}

static void add_trial(Round *round, Contender *one, Contender *other, Company company, bool is_across)
{
    Pairs *pairs = round->pairs;
    const char *leaf = one->endpoint->leaf, *far_leaf = other->endpoint->leaf;
    is_across |= one->passes && other->passes && leaf && far_leaf && !same(leaf, far_leaf);
    PairTrial *trial = g_new(PairTrial, 1);
    *trial =
        (PairTrial){.ends = {one, other},
                    .round = pairs->rounds + 1,
                    .is_across = is_across,
                    .shares_host = company == AMONG_ALL && !pairs->needs_idle_host && pairs->rails->len > 1,
                    .is_alone = company == ALONE,
                    .result = TRIAL_VOID};
    g_ptr_array_add(pairs->trials, trial);
    g_autoptr(GPtrArray) claims = list_claims(pairs, trial, company);
    Wave *wave = find_wave(round, company, claims);
    g_ptr_array_add(wave->trials, trial);
    FOR_EACH (const char, claim, claims)
        g_hash_table_add(wave->taken, g_strdup(claim));
    for (int side = 0; side < 2; side++) {
        g_ptr_array_add(trial->ends[side]->trials, trial);
        g_hash_table_add(round->busy, trial->ends[side]);
    }
}

static bool is_free(const Round *round, const Contender *contender)
{
    return !g_hash_table_contains(round->busy, contender);
}

static guint count_meetings(const Contender *one, const Contender *other)
{
    guint count = 0;
    FOR_EACH (const PairTrial, trial, one->trials)
        count += trial_partner(trial, one) == other;
    return count;
}

/* A trial that is void has said nothing, so it does not count. */
static bool have_met(const Contender *one, const Contender *other)
{
    FOR_EACH (const PairTrial, trial, one->trials)
        if (trial_partner(trial, one) == other && trial->result != TRIAL_VOID)
            return true;
    return false;
}

static bool has_been_across(const Contender *contender)
{
    FOR_EACH (const PairTrial, trial, contender->trials)
        if (trial->is_across)
            return true;
    return false;
}

static void repeat_doubts(Round *round, const GPtrArray *rail)
{
    FOR_EACH (Contender, contender, rail) {
        const PairTrial *last =
            contender->trials->len ? contender->trials->pdata[contender->trials->len - 1] : NULL;
        if (!last || last->result != TRIAL_IN_DOUBT || !is_free(round, contender))
            continue;
        bool is_first = count_meetings(last->ends[0], last->ends[1]) == 1;
        add_trial(round, last->ends[0], last->ends[1],
                  is_first && round->doubts > FEW_REPEATS ? THINNED : ALONE, true);
    }
}

/* Lower is better: the same leaf, then one that has nothing else to do, then the nearest in the site's order.
 */
static guint cost_of(const GPtrArray *rail, guint own, guint other)
{
    const Contender *contender = rail->pdata[own], *partner = rail->pdata[other];
    guint far = !same(contender->endpoint->leaf, partner->endpoint->leaf),
          is_due = contender->endpoint->leaf && partner->passes && !has_been_across(partner);
    return (2 * far + is_due) * rail->len + (own > other ? own - other : other - own);
}

static Contender *find_partner(const Round *round, const GPtrArray *rail, guint own, Standing standing)
{
    Contender *best = NULL;
    guint least = G_MAXUINT;
    FOR_EACH (Contender, other, rail) {
        if (other_i == own || other->standing != standing || !is_free(round, other))
            continue;
        guint cost = cost_of(rail, own, other_i);
        if (cost < least && !have_met(rail->pdata[own], other)) {
            least = cost;
            best = other;
        }
    }
    return best;
}

/* On a small rail, an endpoint may have met everyone before it has been tried alone. */
static Contender *find_rival_to_repeat(const Round *round, const Contender *contender)
{
    FOR_EACH (Contender, rival, contender->rivals) {
        bool was_alone = false;
        FOR_EACH (const PairTrial, trial, contender->trials)
            was_alone |= trial->is_alone && trial_partner(trial, contender) == rival;
        if (!was_alone && is_free(round, rival) && !contender_is_convicted(rival))
            return rival;
    }
    return NULL;
}

static bool is_waiting(const Round *round, const Contender *contender)
{
    return contender->standing == STANDING_OPEN && is_free(round, contender);
}

/* Most of those that are in question after the first round only had a bad partner, so they are not yet worth
 * a wave of their own. */
static void retry_with_cleared(Round *round, const GPtrArray *rail)
{
    FOR_EACH (Contender, contender, rail) {
        Contender *partner =
            is_waiting(round, contender) ? find_partner(round, rail, contender_i, STANDING_CLEAR) : NULL;
        if (partner)
            add_trial(round, contender, partner,
                      contender->rivals->len && round->pairs->rounds > 1 ? ALONE : AMONG_ALL, false);
    }
}

/* The odd one of a leaf waits for a partner there to be cleared, and so takes none from the next leaf. */
static bool should_wait(const GPtrArray *rail, const Contender *contender, const Contender *partner)
{
    if (contender->trials->len || same(contender->endpoint->leaf, partner->endpoint->leaf))
        return false;
    FOR_EACH (const Contender, other, rail)
        if (other != contender && same(other->endpoint->leaf, contender->endpoint->leaf))
            return true;
    return false;
}

static void pair_the_open(Round *round, const GPtrArray *rail)
{
    FOR_EACH (Contender, contender, rail) {
        Contender *partner =
            is_waiting(round, contender) ? find_partner(round, rail, contender_i, STANDING_OPEN) : NULL;
        bool is_first = round->pairs->rounds == 0;
        if (partner &&
            !(is_first && (should_wait(rail, contender, partner) || should_wait(rail, partner, contender))))
            add_trial(round, contender, partner, AMONG_ALL, false);
    }
    FOR_EACH (Contender, contender, rail) {
        Contender *rival = is_waiting(round, contender) ? find_rival_to_repeat(round, contender) : NULL;
        if (rival)
            add_trial(round, contender, rival, ALONE, false);
    }
}

static bool may_go_across(const Round *round, const Contender *contender)
{
    return contender->standing == STANDING_CLEAR && is_free(round, contender) && !has_been_across(contender);
}

/* Each is paired with the one that is half the rail further on. Static routes spread such a shift best. */
static void pair_across(Round *round, const GPtrArray *rail)
{
    FOR_EACH (Contender, contender, rail)
        for (guint step = 0; step < rail->len && may_go_across(round, contender); step++) {
            Contender *other = rail->pdata[(contender_i + (rail->len + 1) / 2 + step) % rail->len];
            if (other != contender && may_go_across(round, other) && !have_met(contender, other) &&
                !same(contender->endpoint->leaf, other->endpoint->leaf))
                add_trial(round, contender, other, AMONG_ALL, true);
        }
}

static void plan_rail(Round *round, const GPtrArray *rail)
{
    int number = round->pairs->rounds + 1;
    bool has_hope = number <= LAST_HOPELESS_ROUND;
    FOR_EACH (const Contender, contender, rail)
        has_hope |= contender->passes > 0;
    if (!has_hope)
        return;
    repeat_doubts(round, rail);
    retry_with_cleared(round, rail);
    pair_the_open(round, rail);
    if (number <= LAST_ROUND_ACROSS)
        pair_across(round, rail);
}

GPtrArray *pairs_next_round(Pairs *pairs)
{
    if (pairs->rounds == PAIRS_MOST_ROUNDS)
        return NULL;
    g_autoptr(GPtrArray) waves = g_ptr_array_new_with_free_func(wave_free);
    g_autoptr(GHashTable) busy = g_hash_table_new(NULL, NULL);
    Round round = {pairs, waves, busy, 0};
    FOR_EACH (const PairTrial, trial, pairs->trials)
        round.doubts += trial->result == TRIAL_IN_DOUBT;
    FOR_EACH (const GPtrArray, rail, pairs->rails)
        plan_rail(&round, rail);
    if (waves->len == 0)
        return NULL;
    pairs->rounds++;
    GPtrArray *planned = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    FOR_EACH (const Wave, wave, waves) {
        FOR_EACH (PairTrial, trial, wave->trials) {
            trial->is_alone |= wave->trials->len == 1;
            trial->shares_host &= !trial->is_alone;
        }
        g_ptr_array_add(planned, g_ptr_array_ref(wave->trials));
    }
    return planned;
}
