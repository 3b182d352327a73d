/* How likely each host is to be bad, given the trials.
 *
 * In the model, a host is good, or makes a run fail at one of a few rates. The job is one more cause of
 * failure, at a rate of its own that may hold only from some size of group. A run passes if no cause strikes.
 * The share of bad hosts is not known either: each bad host makes another more likely.
 *
 * There are too many explanations to list, so they are sampled (Gibbs sampling): each cause in turn is drawn
 * again, given all the others. The seed is fixed, so the same trials give the same odds. */
#include "validate/cluster/search.h"

#include <math.h>

#define WARM_UP_SWEEPS 12
#define SWEEPS 48

/* A steady fault gets a little room to pass, since a rate of 1 could never be revised. */
static const struct {
    double rate, share;
} host_kinds[] = {{0, 0}, {0.98, 0.6}, {0.5, 0.25}, {0.25, 0.15}};
#define HOST_KINDS G_N_ELEMENTS(host_kinds)

typedef struct {
    double rate, prior;
    guint from_size; /* Smaller groups fail as those of a sound job do. */
} JobKind;

#define SOUND_RATE 0.001
static const JobKind usual_job_kinds[] = {{SOUND_RATE, 0.7, 0}, {0.03, 0.08, 0}, {0.1, 0.06, 0},
                                          {0.2, 0.04, 0},       {0.35, 0.03, 0}, {0.55, 0.01, 0},
                                          {0.8, 0.005, 0}};
#define JOB_KINDS (G_N_ELEMENTS(usual_job_kinds) + 4)

typedef struct {
    guint size;
    double log_spared; /* of the chance that none of its hosts strikes */
} Failure;

typedef struct {
    guint kind;
    double passes[HOST_KINDS]; /* the chance of all its passes, for each kind */
    GPtrArray *failures;
} HostState;

typedef struct {
    Search *search;
    GRand *random;
    GPtrArray *failures;
    HostState *hosts;
    guint bad;
    JobKind jobs[JOB_KINDS];
    double job_base[JOB_KINDS]; /* the log of its prior, and of the chance of all passes */
    guint job;
} Model;

static double job_rate(const JobKind *job, guint size)
{
    return size >= job->from_size ? job->rate : SOUND_RATE;
}

/* Makes shares of the weights, and picks one. */
static guint draw(GRand *random, double *weights, guint count)
{
    double sum = 0, point = g_rand_double(random);
    for (guint i = 0; i < count; i++)
        sum += weights[i];
    guint drawn = 0;
    for (guint i = 0; i < count; i++) {
        weights[i] /= sum;
        drawn = point >= 0 ? i : drawn;
        point -= weights[i];
    }
    return drawn;
}

/* Gives the chance that it had of being drawn as bad. */
static double redraw_host(Model *model, HostState *host)
{
    double count = model->search->rules.hosts, own = log1p(-host_kinds[host->kind].rate);
    model->bad -= host->kind != 0;
    double bad_share = (model->bad + 1) / (count + count / 3 + 4), weights[HOST_KINDS];
    for (guint kind = 0; kind < HOST_KINDS; kind++)
        weights[kind] = host->passes[kind] * (kind ? bad_share * host_kinds[kind].share : 1 - bad_share);
    FOR_EACH (const Failure, failure, host->failures) {
        double spared =
            exp(failure->log_spared - own) * (1 - job_rate(&model->jobs[model->job], failure->size));
        for (guint kind = 0; kind < HOST_KINDS; kind++)
            weights[kind] *= 1 - spared * (1 - host_kinds[kind].rate);
    }
    guint drawn = draw(model->random, weights, HOST_KINDS);
    FOR_EACH (Failure, failure, drawn != host->kind ? host->failures : NULL)
        failure->log_spared += log1p(-host_kinds[drawn].rate) - own;
    host->kind = drawn;
    model->bad += drawn != 0;
    return 1 - weights[0];
}

/* Leaves each kind's chance in `weights`. */
static void redraw_job(Model *model, double *weights)
{
    memcpy(weights, model->job_base, sizeof model->job_base);
    FOR_EACH (const Failure, failure, model->failures) {
        double spared = exp(failure->log_spared);
        for (guint kind = 0; kind < JOB_KINDS; kind++)
            weights[kind] += log1p(-spared * (1 - job_rate(&model->jobs[kind], failure->size)));
    }
    double best = weights[0];
    for (guint kind = 0; kind < JOB_KINDS; kind++)
        best = MAX(best, weights[kind]);
    for (guint kind = 0; kind < JOB_KINDS; kind++)
        weights[kind] = exp(weights[kind] - best);
    model->job = draw(model->random, weights, JOB_KINDS);
}

/* A job may always fail past the largest size that has passed, or often in the upper sizes. */
static void list_job_kinds(Model *model)
{
    const Search *search = model->search;
    guint least = search->rules.least, most = search->rules.most;
    memcpy(model->jobs, usual_job_kinds, sizeof usual_job_kinds);
    JobKind *large = model->jobs + G_N_ELEMENTS(usual_job_kinds);
    large[0] = (JobKind){0.98, 0.04, MAX(search->largest_pass, least) + 1};
    for (guint i = 1; i < 4; i++)
        large[i] = (JobKind){0.5, 0.005, MAX(most >> i, least) + 1};
    for (guint kind = 0; kind < JOB_KINDS; kind++) {
        model->job_base[kind] = log(model->jobs[kind].prior);
        FOR_EACH (const Trial, trial, search->trials)
            if (!trial->failed)
                model->job_base[kind] += log1p(-job_rate(&model->jobs[kind], trial->size));
    }
}

static void list_hosts(Model *model)
{
    const Search *search = model->search;
    for (guint i = 0; i < search->rules.hosts; i++) {
        model->hosts[i].failures = g_ptr_array_new();
        for (guint kind = 0; kind < HOST_KINDS; kind++)
            model->hosts[i].passes[kind] = pow(1 - host_kinds[kind].rate, search->candidates[i].passes);
    }
    FOR_EACH (const Trial, trial, search->trials) {
        if (!trial->failed)
            continue;
        Failure *failure = g_memdup2(&(Failure){.size = trial->size}, sizeof(Failure));
        g_ptr_array_add(model->failures, failure);
        for (guint i = 0; i < trial->size; i++)
            g_ptr_array_add(model->hosts[trial->hosts[i]].failures, failure);
    }
}

static void redraw_hosts(Model *model, double share)
{
    for (guint i = 0; i < model->search->rules.hosts; i++)
        model->search->candidates[i].doubt += share * redraw_host(model, &model->hosts[i]);
}

/* Its chances count towards the result by this share. */
static void sweep(Model *model, double share)
{
    double chances[JOB_KINDS];
    redraw_job(model, chances);
    for (guint kind = 1; kind < JOB_KINDS; kind++) {
        if (model->jobs[kind].from_size)
            model->search->chance_of_scale += share * chances[kind];
        else
            model->search->chance_of_noise += share * chances[kind];
    }
    redraw_hosts(model, share);
}

static void sample(Search *search, GRand *random, bool blames_hosts_first)
{
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    g_autofree HostState *hosts = g_new0(HostState, search->rules.hosts);
    Model model = {.search = search, .random = random, .failures = failures, .hosts = hosts};
    list_job_kinds(&model);
    list_hosts(&model);
    for (guint i = 0; blames_hosts_first && i < WARM_UP_SWEEPS / 2; i++)
        redraw_hosts(&model, 0);
    for (guint i = 0; i < WARM_UP_SWEEPS + SWEEPS; i++)
        sweep(&model, i < WARM_UP_SWEEPS ? 0 : 0.5 / SWEEPS);
    for (guint i = 0; i < search->rules.hosts; i++)
        g_ptr_array_unref(hosts[i].failures);
}

/* No single draw moves the blame between many hosts and the job. So the sampling starts once from each side,
 * and nothing is sure until both agree. */
void search_weigh(Search *search)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    sample(search, random, true);
    sample(search, random, false);
}

static bool has_other_suspect(const Search *search, const Trial *trial, guint host)
{
    for (guint i = 0; i < trial->size; i++)
        if (trial->hosts[i] != host && search->candidates[trial->hosts[i]].doubt >= DOUBT_THAT_EXPLAINS)
            return true;
    return false;
}

/* Sampling seldom comes upon an explanation that has a chance of one in a thousand, so this one is worked
 * out. */
double search_odds_against_luck(const Search *search, guint host)
{
    guint counts[2][2] = {0}; /* by whether it had the host, and whether it failed */
    FOR_EACH (const Trial, trial, search->trials)
        if (!has_other_suspect(search, trial, host))
            counts[trial_has(trial, host)][trial->failed]++;
    double controls = counts[0][0] + counts[0][1], seen_rate = (counts[0][1] + 1) / (controls + 2);
    double if_good = 0, if_bad = 0;
    for (const JobKind *job = usual_job_kinds; job < usual_job_kinds + G_N_ELEMENTS(usual_job_kinds); job++) {
        /* The rate that was seen only keeps the numbers in range. */
        double weight = job->prior * exp(counts[0][1] * log(job->rate / seen_rate) +
                                         counts[0][0] * log((1 - job->rate) / (1 - seen_rate)));
        for (guint kind = 0; kind < HOST_KINDS; kind++) {
            double spared = (1 - job->rate) * (1 - host_kinds[kind].rate);
            double chance = weight * pow(spared, counts[1][0]) * pow(1 - spared, counts[1][1]);
            if_good += kind ? 0 : chance;
            if_bad += host_kinds[kind].share * chance;
        }
    }
    return if_bad / MAX(if_good, G_MINDOUBLE);
}
