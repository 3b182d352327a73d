/* The search against simulated jobs. With a number of seeds as its argument, it prints the figures of
 * docs/bisect.md in place of testing. */
#include "validate/cluster/search.h"

#include <stdio.h>

#include "tests/unit/unit.h"

typedef struct {
    const char *name;
    guint hosts, least, most, multiple; /* 0 for the default */
    guint steady, flaky;
    double flaky_rate, job_rate;
    guint job_fails_from, job_breaks_in, hosts_fail_from;
    bool only_together; /* The first two bad hosts fail only in one group. */
} World;

typedef struct {
    guint searches, rounds, most_rounds, runs;
    guint accused, steady_missed, flaky_missed, flaky_cleared, good_unsettled;
    guint jobs[JOB_FAILS_WHEN_LARGE + 1];
} Tally;

/* Seeds take turns: anywhere, side by side, spread evenly, and from both ends. */
static guint *place_bad_hosts(const World *world, guint seed, GRand *random)
{
    guint count = world->steady + world->flaky, *order = g_new(guint, world->hosts);
    for (guint i = 0; i < world->hosts; i++) {
        guint other = (guint)g_rand_int_range(random, 0, (int)i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    guint start = order[0];
    for (guint i = 0; seed % 4 && i < count; i++) {
        guint from_ends = i % 2 ? world->hosts - 1 - i / 2 : i / 2;
        guint places[] = {start + i, start + i * (world->hosts / count), from_ends};
        order[i] = places[seed % 4 - 1] % world->hosts;
    }
    return order;
}

static bool fails(const World *world, const guint *bad, const Trial *trial, GRand *random)
{
    if (world->only_together)
        return trial_has(trial, bad[0]) && trial_has(trial, bad[1]);
    bool failed = g_rand_double(random) < world->job_rate;
    failed |= world->job_fails_from && trial->size >= world->job_fails_from;
    failed |= world->job_breaks_in && trial->round >= world->job_breaks_in;
    for (guint i = 0; i < world->steady + world->flaky && trial->size >= world->hosts_fail_from; i++)
        if (trial_has(trial, bad[i]))
            failed |= i < world->steady || g_rand_double(random) < world->flaky_rate;
    return failed;
}

static void check_round(const Search *search)
{
    const SearchRules *rules = &search->rules;
    g_autofree bool *is_taken = g_new0(bool, rules->hosts);
    FOR_EACH (const Trial, trial, search->next) {
        assert_in_range(trial->size, rules->least, rules->most);
        assert_int_equal(trial->size % rules->multiple, 0);
        for (guint i = 0; i < trial->size; i++) {
            assert_false(is_taken[trial->hosts[i]]);
            is_taken[trial->hosts[i]] = true;
        }
    }
}

static void count(Tally *tally, const World *world, const guint *bad, const Search *search)
{
    tally->searches++;
    tally->rounds += search->rounds;
    tally->most_rounds = MAX(tally->most_rounds, search->rounds);
    tally->runs += search->trials->len;
    tally->jobs[search->job]++;
    tally->accused += search->convicted;
    for (guint host = 0; host < world->hosts; host++)
        tally->good_unsettled += search->candidates[host].standing == HOST_UNSETTLED;
    for (guint i = 0; i < world->steady + world->flaky; i++) {
        HostStanding standing = search->candidates[bad[i]].standing;
        tally->accused -= standing == HOST_CONVICTED;
        tally->good_unsettled -= standing == HOST_UNSETTLED;
        tally->steady_missed += i < world->steady && standing != HOST_CONVICTED;
        tally->flaky_missed += i >= world->steady && standing != HOST_CONVICTED;
        tally->flaky_cleared += i >= world->steady && standing == HOST_CLEARED;
    }
}

static void search_once(const World *world, guint seed, Tally *tally)
{
    guint multiple = MAX(world->multiple, 1), most = world->most ? world->most : world->hosts;
    SearchRules rules = {.hosts = world->hosts,
                         .least = world->least ? world->least : MAX(multiple, 2),
                         .most = most - most % multiple,
                         .multiple = multiple,
                         .repeats = USUAL_REPEATS,
                         .most_rounds = USUAL_MOST_ROUNDS};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree guint *bad = place_bad_hosts(world, seed, random);
    g_autoptr(GPtrArray) trials = g_ptr_array_new_with_free_func(g_free);
    for (;;) {
        g_autoptr(Search) search = search_assess(&rules, trials, NULL);
        if (search->next->len == 0) {
            count(tally, world, bad, search);
            return;
        }
        check_round(search);
        while (search->next->len) {
            Trial *trial = g_ptr_array_steal_index(search->next, 0);
            trial->failed = fails(world, bad, trial, random);
            g_ptr_array_add(trials, trial);
        }
    }
}

static Tally simulate(const World *world, guint seeds)
{
    Tally tally = {0};
    for (guint seed = 0; seed < seeds; seed++)
        search_once(world, seed, &tally);
    return tally;
}

static const World steady_worlds[] = {
    {"5 of 48", 48, .steady = 5},
    {"1 of 48", 48, .steady = 1},
    {"12 of 48", 48, .steady = 12},
    {"1 of 2, which may run alone", 2, .least = 1, .steady = 1},
    {"1 of 3", 3, .steady = 1},
    {"1 of 4", 4, .steady = 1},
    {"2 of 4", 4, .steady = 2},
    {"2 of 8", 8, .steady = 2},
    {"5 of 48, in groups of exactly 8", 48, 8, 8, .steady = 5},
    {"5 of 48, in multiples of 4", 48, .multiple = 4, .steady = 5},
    {"1 of 10, in groups of at least 6", 10, 6, .steady = 1},
    {"5 of 48, and the job fails 1 run in 10", 48, .steady = 5, .job_rate = 0.1},
    {"15 of 512", 512, .steady = 15},
    {"128 of 512", 512, .steady = 128},
};

static const World other_worlds[] = {
    {"1 of 48 fails 1 run in 2", 48, .flaky = 1, .flaky_rate = 0.5},
    {"1 of 12 fails 1 run in 3", 12, .flaky = 1, .flaky_rate = 1 / 3.0},
    {"1 of 48 fails 1 run in 4", 48, .flaky = 1, .flaky_rate = 0.25},
    {"3 of 48, and 2 that fail 1 run in 2", 48, .steady = 3, .flaky = 2, .flaky_rate = 0.5},
    {"3 of 48, and 2 that fail 1 run in 4", 48, .steady = 3, .flaky = 2, .flaky_rate = 0.25},
    {"1 of 8 fails 1 run in 2", 8, .flaky = 1, .flaky_rate = 0.5},
    {"1 of 4 fails 1 run in 2", 4, .flaky = 1, .flaky_rate = 0.5},
    {"5 of 48, and the job fails 3 runs in 10", 48, .steady = 5, .job_rate = 0.3},
    {"1 of 48 fails only in groups of 4 or more", 48, .steady = 1, .hosts_fail_from = 4},
    {"None; the job passes", .hosts = 48},
    {"None; the job always fails", 48, .job_rate = 1},
    {"None; the job fails 1 run in 10", 48, .job_rate = 0.1},
    {"None; the job fails 3 runs in 10", 48, .job_rate = 0.3},
    {"None of 4; the job fails 3 runs in 10", 4, .job_rate = 0.3},
    {"None of 8; the job fails 1 run in 2", 8, .job_rate = 0.5},
    {"None; the job fails from 20 hosts", 48, .job_fails_from = 20},
    {"None; the job fails from 4 hosts", 48, .job_fails_from = 4},
    {"None of 8; the job fails from 8 hosts", 8, .job_fails_from = 8},
    {"None; the job breaks in round 3", 48, .job_breaks_in = 3},
    {"2 of 16 fail only together", 16, .steady = 2, .only_together = true},
};

static void print_figures(const World *worlds, size_t count, guint seeds)
{
    for (const World *world = worlds; world < worlds + count; world++) {
        Tally tally = simulate(world, world->hosts > 100 ? seeds / 10 : seeds);
        double searches = tally.searches, steady = MAX(world->steady, 1), flaky = MAX(world->flaky, 1);
        printf("%-42s rounds %4.1f (%2u) runs %5.1f accused %u missed %4.1f%% flaky missed %4.1f%% cleared "
               "%4.1f%% unsettled %.2f job",
               world->name, tally.rounds / searches, tally.most_rounds, tally.runs / searches, tally.accused,
               100 * tally.steady_missed / steady / searches, 100 * tally.flaky_missed / flaky / searches,
               100 * tally.flaky_cleared / flaky / searches, tally.good_unsettled / searches);
        for (size_t i = 0; i < G_N_ELEMENTS(tally.jobs); i++)
            printf(" %u", tally.jobs[i]);
        printf("\n");
    }
}

TEST(steady_faults_are_all_named_and_no_other_host)
{
    for (size_t i = 0; i < G_N_ELEMENTS(steady_worlds); i++) {
        Tally tally = simulate(&steady_worlds[i], steady_worlds[i].hosts > 100 ? 1 : 8);
        assert_int_equal(tally.accused, 0);
        assert_int_equal(tally.steady_missed, 0);
    }
}

TEST(five_of_48_are_settled_in_few_rounds)
{
    Tally tally = simulate(&steady_worlds[0], 40);
    assert_int_equal(tally.accused + tally.steady_missed + tally.good_unsettled, 0);
    assert_int_equal(tally.jobs[JOB_IS_SOUND], 40);
    assert_in_range(tally.most_rounds, 1, 15);
}

TEST(most_hosts_that_fail_only_sometimes_are_named)
{
    Tally tally = simulate(&(World){.hosts = 48, .steady = 3, .flaky = 2, .flaky_rate = 0.5}, 20);
    assert_int_equal(tally.accused + tally.steady_missed, 0);
    assert_in_range(tally.flaky_missed, 0, 2);
}

static void assert_job(World world, JobFault fault, guint least_of_8)
{
    Tally tally = simulate(&world, 8);
    assert_int_equal(tally.accused, 0);
    assert_in_range(tally.jobs[fault], least_of_8, 8);
}

TEST(the_jobs_own_failures_convict_nobody)
{
    for (guint hosts = 3; hosts <= 48; hosts += hosts / 3)
        assert_job((World){.hosts = hosts, .job_rate = 1}, JOB_ALWAYS_FAILS, 8);
    assert_job((World){.hosts = 48, .job_rate = 0.3}, JOB_SOMETIMES_FAILS, 6);
    assert_int_equal(simulate(&(World){.hosts = 4, .job_rate = 0.3}, 100).accused, 0);
    assert_job((World){.hosts = 48, .job_fails_from = 20}, JOB_FAILS_WHEN_LARGE, 8);
    assert_job((World){.hosts = 48, .job_breaks_in = 3}, JOB_HAS_BROKEN, 8);
}

TEST(a_host_needs_partners_that_differ_to_be_convicted)
{
    assert_int_equal(simulate(&(World){.hosts = 16, .steady = 2, .only_together = true}, 8).steady_missed,
                     16);
    Tally pair = simulate(&(World){.hosts = 2, .steady = 1}, 1);
    assert_int_equal(pair.steady_missed + pair.good_unsettled, 2);
    assert_int_equal(pair.jobs[JOB_IS_SOUND], 1);
}

TEST(a_job_that_passes_is_repeated_before_its_hosts_are_cleared)
{
    Tally tally = simulate(&(World){.hosts = 48}, 1);
    assert_int_equal(tally.runs, USUAL_REPEATS);
    assert_int_equal(tally.good_unsettled, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        guint seeds = (guint)g_ascii_strtoull(argv[1], NULL, 10);
        print_figures(steady_worlds, G_N_ELEMENTS(steady_worlds), seeds);
        print_figures(other_worlds, G_N_ELEMENTS(other_worlds), seeds);
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_faults_are_all_named_and_no_other_host),
        cmocka_unit_test(five_of_48_are_settled_in_few_rounds),
        cmocka_unit_test(most_hosts_that_fail_only_sometimes_are_named),
        cmocka_unit_test(the_jobs_own_failures_convict_nobody),
        cmocka_unit_test(a_host_needs_partners_that_differ_to_be_convicted),
        cmocka_unit_test(a_job_that_passes_is_repeated_before_its_hosts_are_cleared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
