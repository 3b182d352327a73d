/* What the trials prove, and whether more are needed.
 *
 * The odds alone convict nobody, since they hold only as far as their model does. A host must also have
 * failed beside trusted partners, with no partner in all of those runs, while the job still passed elsewhere.
 * So two hosts that fail only together are never convicted, and nor is anyone when the job breaks halfway. */
#include "validate/cluster/search.h"

#define TO_CONVICT 0.99995
#define ODDS_TO_CONVICT 30000
#define TO_TRUST 0.2
#define TO_CLEAR 0.05
#define TO_BLAME_THE_JOB 0.95
#define LEAST_PROOF 4

/* How many small groups must fail in a row, over how many rounds, before hosts are no longer the reason. */
#define ENOUGH_FAILURES 20
#define ENOUGH_ROUNDS 2

bool trial_has(const Trial *trial, guint host)
{
    guint low = 0, high = trial->size;
    while (low < high) {
        guint middle = (low + high) / 2;
        if (trial->hosts[middle] < host)
            low = middle + 1;
        else
            high = middle;
    }
    return low < trial->size && trial->hosts[low] == host;
}

static void count_trials(Search *search)
{
    FOR_EACH (Trial, trial, search->trials) {
        search->rounds = trial->round;
        search->failures += trial->failed;
        if (!trial->failed) {
            search->largest_pass = MAX(search->largest_pass, trial->size);
            search->last_pass = trial->round;
        }
        for (guint i = 0; i < trial->size; i++) {
            Candidate *candidate = &search->candidates[trial->hosts[i]];
            g_ptr_array_add(candidate->trials, trial);
            candidate->failures += trial->failed;
            candidate->passes += !trial->failed;
        }
    }
}

/* 0 if there is none. */
static guint last_round_passed_without(const GPtrArray *trials, guint host)
{
    for (guint i = trials->len; i-- > 0;) {
        const Trial *trial = trials->pdata[i];
        if (!trial->failed && !trial_has(trial, host))
            return trial->round;
    }
    return 0;
}

static bool has_trusted_partners(const Search *search, const Trial *trial, guint host)
{
    for (guint i = 0; i < trial->size; i++) {
        const Candidate *partner = &search->candidates[trial->hosts[i]];
        if (trial->hosts[i] == host)
            continue;
        if (partner->doubt > TO_TRUST || !last_round_passed_without(partner->trials, host))
            return false;
    }
    return true;
}

/* Whether any host but this one is in all of the trials, of which there must be some. */
static bool share_a_host(const GPtrArray *trials, guint but)
{
    const Trial *first = trials->pdata[0];
    for (guint i = 0; i < first->size; i++) {
        bool is_in_all = first->hosts[i] != but;
        FOR_EACH (const Trial, trial, trials)
            is_in_all = is_in_all && trial_has(trial, first->hosts[i]);
        if (is_in_all)
            return true;
    }
    return false;
}

static void try_host(Search *search, guint host)
{
    Candidate *candidate = &search->candidates[host];
    if (candidate->doubt < TO_CONVICT || search_odds_against_luck(search, host) < ODDS_TO_CONVICT)
        return;
    guint job_still_passed = last_round_passed_without(search->trials, host);
    FOR_EACH (Trial, trial, candidate->trials)
        if (trial->failed && trial->round <= job_still_passed && has_trusted_partners(search, trial, host))
            g_ptr_array_add(candidate->proof, trial);
    if (candidate->proof->len >= LEAST_PROOF && !share_a_host(candidate->proof, host)) {
        candidate->standing = HOST_CONVICTED;
        search->convicted++;
    }
}

static void implicate(Search *search, const Trial *trial)
{
    for (guint i = 0; i < trial->size; i++)
        if (search->candidates[trial->hosts[i]].doubt >= DOUBT_THAT_EXPLAINS)
            return;
    for (guint i = 0; i < trial->size; i++)
        search->candidates[trial->hosts[i]].is_implicated = true;
}

static void judge_hosts(Search *search)
{
    FOR_EACH (const Trial, trial, search->trials)
        if (trial->failed)
            implicate(search, trial);
    for (guint host = 0; host < search->rules.hosts; host++) {
        Candidate *candidate = &search->candidates[host];
        bool is_in_doubt = candidate->doubt >= (candidate->is_implicated ? TO_CLEAR : TO_TRUST);
        if (candidate->passes >= search->rules.repeats && !is_in_doubt)
            candidate->standing = HOST_CLEARED;
        try_host(search, host);
    }
}

double search_implicated_doubt(const Search *search)
{
    double sum = 0;
    for (guint host = 0; host < search->rules.hosts; host++) {
        const Candidate *candidate = &search->candidates[host];
        if (candidate->is_implicated && candidate_is_open(candidate))
            sum += candidate->doubt;
    }
    return sum;
}

/* Whether groups of the least size have failed for so long, with no pass since, that hosts do not explain it.
 * A few hosts run out of new groups before they reach the usual number. */
static bool fails_everywhere(const Search *search)
{
    guint last_pass = search->last_pass;
    g_autoptr(GPtrArray) small = g_ptr_array_new();
    FOR_EACH (Trial, trial, search->trials)
        if (trial->round > last_pass && trial->size == search->rules.least)
            g_ptr_array_add(small, trial);
    if (small->len == 0 || share_a_host(small, G_MAXUINT))
        return false;
    guint rounds = search->rounds - ((const Trial *)small->pdata[0])->round + 1;
    if (last_pass)
        return rounds > ENOUGH_ROUNDS && small->len >= ENOUGH_FAILURES;
    return rounds >= (search->present | 1) || (rounds >= ENOUGH_ROUNDS && small->len >= ENOUGH_FAILURES);
}

static JobFault judge_job(const Search *search)
{
    if (fails_everywhere(search))
        return search->largest_pass ? JOB_HAS_BROKEN : JOB_ALWAYS_FAILS;
    if (!search->largest_pass)
        return JOB_IS_SOUND;
    if (search->chance_of_scale >= TO_BLAME_THE_JOB)
        return JOB_FAILS_WHEN_LARGE;
    return search->chance_of_noise >= TO_BLAME_THE_JOB ? JOB_SOMETIMES_FAILS : JOB_IS_SOUND;
}

static bool is_over(const Search *search)
{
    guint open = 0, unsettled = 0, suspects = 0;
    for (guint host = 0; host < search->rules.hosts; host++) {
        const Candidate *candidate = &search->candidates[host];
        open += candidate_is_open(candidate);
        if (!candidate_is_open(candidate) || candidate->standing != HOST_UNSETTLED)
            continue;
        unsettled++;
        suspects += candidate->doubt >= TO_TRUST || candidate->passes < search->rules.repeats;
    }
    if (search->rounds >= search->rules.most_rounds || open < search->rules.least)
        return true;
    if (search->job == JOB_ALWAYS_FAILS || search->job == JOB_HAS_BROKEN)
        return true;
    if (search->present == search->rules.least) /* There is only one group to try. */
        return search->failures || !unsettled;
    if (search->job == JOB_SOMETIMES_FAILS) /* There will always be new failures to look into. */
        return !suspects;
    bool may_fail_when_large = search->job != JOB_FAILS_WHEN_LARGE && search->chance_of_scale > 0.5;
    return !unsettled && !may_fail_when_large && search_implicated_doubt(search) < NEGLIGIBLE_DOUBT;
}

Search *search_assess(const SearchRules *rules, const GPtrArray *trials, const bool *absent)
{
    Search *search = g_new(Search, 1);
    *search = (Search){.rules = *rules,
                       .trials = trials,
                       .candidates = g_new(Candidate, rules->hosts),
                       .next = g_ptr_array_new_with_free_func(g_free)};
    for (guint host = 0; host < rules->hosts; host++) {
        search->candidates[host] = (Candidate){
            .is_absent = absent && absent[host], .trials = g_ptr_array_new(), .proof = g_ptr_array_new()};
        search->present += !search->candidates[host].is_absent;
    }
    count_trials(search);
    search_weigh(search);
    judge_hosts(search);
    search->job = judge_job(search);
    if (!is_over(search))
        search_plan(search);
    return search;
}

void search_free(Search *search)
{
    if (!search)
        return;
    for (guint host = 0; host < search->rules.hosts; host++) {
        g_ptr_array_unref(search->candidates[host].trials);
        g_ptr_array_unref(search->candidates[host].proof);
    }
    g_free(search->candidates);
    g_ptr_array_unref(search->next);
    g_free(search);
}
