/* The search of `test pairs`, against sites whose rates follow a few rules. */
#include "validate/cluster/pairs.h"

#include "tests/unit/unit.h"

#define RATE 400.0
#define SOUND (0.975 * RATE)

typedef struct World World;
struct World {
    guint hosts, rails, per_leaf; /* with 0 per leaf, the leaves are not known */
    double (*rate)(const World *world, const PairTrial *trial, const GPtrArray *wave);
    double *share, *chance; /* by endpoint: what is left of its rate, and how often; 0 for a sound one */
    GRand *dice;

    Host *all;
    GPtrArray *endpoints, *findings;
    json_t *result, *alarms;
    guint waves;
};

static guint index_of(const World *world, const Endpoint *endpoint)
{
    return (guint)(endpoint->host - world->all) * world->rails + endpoint->rail;
}

static double by_faults(const World *world, const PairTrial *trial, G_GNUC_UNUSED const GPtrArray *wave)
{
    double rate = SOUND * g_rand_double_range(world->dice, 0.99, 1.01);
    for (int side = 0; side < 2; side++) {
        guint index = index_of(world, trial->ends[side]->endpoint);
        if (g_rand_double(world->dice) < world->chance[index])
            rate *= world->share[index];
    }
    return rate;
}

static void build(World *world, guint seed)
{
    guint count = world->hosts * world->rails;
    world->rate = world->rate ? world->rate : by_faults;
    world->share = g_new0(double, count);
    world->chance = g_new0(double, count);
    world->dice = g_rand_new_with_seed(seed);
    world->all = g_new0(Host, world->hosts);
    world->endpoints = endpoints_new();
    for (guint i = 0; i < count; i++) {
        guint host = i / world->rails, rail = i % world->rails;
        if (rail == 0)
            world->all[host].name = g_strdup_printf("n%u", host);
        Endpoint endpoint = {.host = &world->all[host],
                             .name = g_strdup_printf("mlx5_%u", rail),
                             .device = g_strdup("mlx5"),
                             .board = g_strdup(""),
                             .rate = RATE,
                             .is_active = true};
        if (world->per_leaf)
            endpoint.leaf = g_strdup_printf("leaf%u", host / world->per_leaf * world->rails + rail);
        g_ptr_array_add(world->endpoints, g_memdup2(&endpoint, sizeof endpoint));
    }
}

static void spoil(const World *world, guint index, double share, double chance)
{
    world->share[index] = share;
    world->chance[index] = chance;
}

static GPtrArray *findings_of(void *world, G_GNUC_UNUSED const Host *host)
{
    return ((World *)world)->findings;
}

static void search(World *world)
{
    g_autoptr(GPtrArray) rails = endpoints_number_rails(world->endpoints);
    g_autoptr(Pairs) pairs = pairs_new(world->endpoints, 0, 0.1);
    for (GPtrArray *waves; (waves = pairs_next_round(pairs)); g_ptr_array_unref(waves)) {
        FOR_EACH (const GPtrArray, wave, waves)
            FOR_EACH (PairTrial, trial, wave) {
                double rate = world->rate(world, trial, wave);
                trial->flow = (FlowResult){rate > 0 ? FLOW_MEASURED : FLOW_BROKEN, rate,
                                           rate > 0 ? NULL : g_strdup("it hung")};
            }
        world->waves += waves->len;
        pairs_judge(pairs);
    }
    world->findings = findings_new();
    world->alarms = json_array();
    world->result = pairs_report(pairs, rails, findings_of, world, world->alarms);
    assert_in_range(json_int(world->result, "rounds"), 1, PAIRS_MOST_ROUNDS);
}

static void world_clear(World *world)
{
    for (guint i = 0; i < world->hosts; i++)
        g_free((char *)world->all[i].name);
    g_free(world->all);
    g_free(world->share);
    g_free(world->chance);
    g_rand_free(world->dice);
    g_ptr_array_unref(world->endpoints);
    g_ptr_array_unref(world->findings);
    json_decref(world->result);
    json_decref(world->alarms);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(World, world_clear)

static const char *cell(const World *world, guint index)
{
    const Endpoint *endpoint = world->endpoints->pdata[index];
    g_autofree char *path = g_strjoin("/", "grid", endpoint->host->name, endpoint->name, "result", NULL);
    return json_text(world->result, path);
}

static guint count_cells(const World *world, const char *result)
{
    guint count = 0;
    for (guint i = 0; i < world->endpoints->len; i++)
        count += same(cell(world, i), result);
    return count;
}

static void assert_exact(const World *world)
{
    for (guint i = 0; i < world->endpoints->len; i++)
        if (!same(cell(world, i), world->chance[i] > 0 ? "fail" : "pass"))
            fail_msg("%u hosts, %u to a leaf: %s", world->hosts, world->per_leaf,
                     json_to_text(world->result));
    assert_int_equal(json_array_size(world->alarms), 0);
}

static void one_bad_rail_is_named_wherever_it_is(G_GNUC_UNUSED void **state)
{
    for (guint hosts = 3; hosts <= 9; hosts++)
        for (guint per_leaf = 0; per_leaf <= 4; per_leaf++)
            for (guint bad = 0; bad < 2 * hosts; bad++) {
                g_auto(World) world = {.hosts = hosts, .rails = 1 + bad % 2, .per_leaf = per_leaf};
                build(&world, bad);
                spoil(&world, bad / 2 * world.rails, bad % 3 ? 0.7 : 0, 1);
                search(&world);
                assert_exact(&world);
            }
}

static void a_host_that_is_bad_on_every_rail_is_named_among_few(G_GNUC_UNUSED void **state)
{
    for (guint hosts = 3; hosts <= 5; hosts++)
        for (guint bad = 0; bad < hosts; bad++) {
            g_auto(World) world = {.hosts = hosts, .rails = 8, .per_leaf = 32};
            build(&world, bad);
            for (guint rail = 0; rail < 8; rail++)
                spoil(&world, 8 * bad + rail, 0.5, 1);
            search(&world);
            assert_exact(&world);
        }
}

static void two_hosts_cannot_tell_whose_fault_it_is(G_GNUC_UNUSED void **state)
{
    g_auto(World) world = {.hosts = 2, .rails = 8, .per_leaf = 2};
    build(&world, 1);
    spoil(&world, 3, 0.5, 1);
    search(&world);
    assert_string_equal(cell(&world, 3), "unknown");
    assert_string_equal(cell(&world, 11), "unknown");
    assert_int_equal(count_cells(&world, "pass"), 14);
}

static void a_fifth_of_the_rails_may_be_bad(G_GNUC_UNUSED void **state)
{
    for (guint seed = 0; seed < 10; seed++) {
        g_auto(World) world = {.hosts = 64, .rails = 2, .per_leaf = seed % 2 * 16};
        build(&world, seed);
        for (guint i = 0; i < 128; i++)
            if (g_rand_double(world.dice) < 0.2)
                spoil(&world, i, 0.6, 1);
        search(&world);
        assert_exact(&world);
    }
}

static void faults_that_come_and_go_convict_nothing_sound(G_GNUC_UNUSED void **state)
{
    guint caught = 0;
    for (guint seed = 0; seed < 20; seed++) {
        g_auto(World) world = {.hosts = 64, .rails = 4, .per_leaf = 32};
        build(&world, seed);
        for (guint i = 0; i < 256; i++)
            if (g_rand_double(world.dice) < 0.05)
                spoil(&world, i, 0.5, i % 2 ? 1 : 0.6);
        search(&world);
        for (guint i = 0; i < 256; i++) {
            if (world.chance[i] == 0)
                assert_string_equal(cell(&world, i), "pass");
            if (world.chance[i] == 1)
                assert_string_equal(cell(&world, i), "fail");
        }
        caught += count_cells(&world, "intermittent");
    }
    assert_true(caught > 20);
}

/* Every pair that leaves its leaf halves the rate of the others that leave the same one. */
static double by_uplinks(const World *world, const PairTrial *trial, const GPtrArray *wave)
{
    if (trial_is_within_leaf(trial))
        return by_faults(world, trial, wave);
    FOR_EACH (const PairTrial, other, wave)
        if (other != trial && !trial_is_within_leaf(other) &&
            same(other->ends[0]->endpoint->leaf, trial->ends[0]->endpoint->leaf))
            return SOUND / 2;
    return by_faults(world, trial, wave);
}

static void crowded_uplinks_are_no_fault(G_GNUC_UNUSED void **state)
{
    g_auto(World) world = {.hosts = 32, .rails = 4, .per_leaf = 8, .rate = by_uplinks};
    build(&world, 1);
    spoil(&world, 17, 0.7, 1);
    search(&world);
    assert_exact(&world);
}

/* Static routes bring all that comes from other leaves to the first endpoint over one bad link. */
static double by_bad_route(const World *world, const PairTrial *trial, const GPtrArray *wave)
{
    bool is_routed = !index_of(world, trial->ends[0]->endpoint) || !index_of(world, trial->ends[1]->endpoint);
    return is_routed && !trial_is_within_leaf(trial) ? SOUND / 4 : by_faults(world, trial, wave);
}

static void a_bad_uplink_accuses_the_path_and_no_adapter(G_GNUC_UNUSED void **state)
{
    for (guint per_leaf = 2; per_leaf <= 8; per_leaf *= 2) {
        g_auto(World) world = {.hosts = 16, .rails = 2, .per_leaf = per_leaf, .rate = by_bad_route};
        build(&world, 1);
        search(&world);
        assert_int_equal(json_array_size(json_at(world.result, "faults")), 0);
        assert_true(json_array_size(json_at(world.result, "paths")) >= 1);
        assert_int_equal(json_array_size(world.alarms), 1);
    }
}

static double by_memory(const World *world, const PairTrial *trial, const GPtrArray *wave)
{
    FOR_EACH (const PairTrial, other, wave)
        if (other != trial && other->ends[0]->endpoint->host == trial->ends[0]->endpoint->host)
            return SOUND / 2;
    return by_faults(world, trial, wave);
}

static void hosts_that_cannot_fill_all_rails_are_tested_a_rail_at_a_time(G_GNUC_UNUSED void **state)
{
    g_auto(World) world = {.hosts = 16, .rails = 4, .per_leaf = 8, .rate = by_memory};
    build(&world, 1);
    spoil(&world, 9, 0.7, 1);
    search(&world);
    assert_exact(&world);
    assert_true(json_is_true(json_at(world.result, "one_rail_at_a_time")));
}

static double by_acs(const World *world, const PairTrial *trial, const GPtrArray *wave)
{
    return by_faults(world, trial, wave) / 2;
}

static void a_fleet_that_is_slow_throughout_is_one_alarm_and_passes_nothing(G_GNUC_UNUSED void **state)
{
    g_auto(World) world = {.hosts = 16, .rails = 2, .per_leaf = 8, .rate = by_acs};
    build(&world, 1);
    spoil(&world, 9, 0.5, 1);
    search(&world);
    assert_string_equal(cell(&world, 9), "fail");
    assert_int_equal(count_cells(&world, "unknown"), 31);
    assert_int_equal(json_array_size(world.alarms), 1);
}

static void a_bad_leaf_faults_none_of_its_hosts(G_GNUC_UNUSED void **state)
{
    g_auto(World) world = {.hosts = 32, .rails = 2, .per_leaf = 8};
    build(&world, 1);
    for (guint host = 8; host < 16; host++)
        spoil(&world, 2 * host, 0.3, 1);
    search(&world);
    assert_int_equal(count_cells(&world, "unknown"), 8);
    assert_int_equal(count_cells(&world, "pass"), 56);
    assert_non_null(
        strstr(json_string_value(json_array_get(world.alarms, 0)), "8 of the 8 tested links to leaf2"));
}

static void the_search_gives_up_where_nothing_passes(G_GNUC_UNUSED void **state)
{
    g_auto(World) world = {.hosts = 16, .rails = 2, .per_leaf = 8};
    build(&world, 1);
    for (guint i = 0; i < 32; i++)
        spoil(&world, i, 0, 1);
    search(&world);
    assert_int_equal(count_cells(&world, "unknown"), 32);
    assert_int_equal(world.waves, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_bad_rail_is_named_wherever_it_is),
        cmocka_unit_test(a_host_that_is_bad_on_every_rail_is_named_among_few),
        cmocka_unit_test(two_hosts_cannot_tell_whose_fault_it_is),
        cmocka_unit_test(a_fifth_of_the_rails_may_be_bad),
        cmocka_unit_test(faults_that_come_and_go_convict_nothing_sound),
        cmocka_unit_test(crowded_uplinks_are_no_fault),
        cmocka_unit_test(a_bad_uplink_accuses_the_path_and_no_adapter),
        cmocka_unit_test(hosts_that_cannot_fill_all_rails_are_tested_a_rail_at_a_time),
        cmocka_unit_test(a_fleet_that_is_slow_throughout_is_one_alarm_and_passes_nothing),
        cmocka_unit_test(a_bad_leaf_faults_none_of_its_hosts),
        cmocka_unit_test(the_search_gives_up_where_nothing_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
