#include "provision/engine/counters.h"

#include "tests/unit/unit.h"

/* Gives one place at a time to hosts that end with these codes ("" for a pass). Gives how many got to start.
 */
static int started_of(const char *const *endings)
{
    Counter *counter = counter_new(&(CounterRule){.places = 1, .halt_after = 2});
    int started = 0;
    for (int i = 0; endings[i]; i++)
        counter_queue(counter, (void *)&endings[i]);
    for (const char **ending; (ending = counter_admit(counter)); started++) {
        assert_null(counter_admit(counter));
        counter_started(counter, ending);
        counter_leave(counter, ending, **ending ? *ending : NULL);
    }
    counter_free(counter);
    return started;
}

TEST(only_first_hosts_that_all_fail_alike_halt_the_rest)
{
    assert_int_equal(started_of(WORDS("a", "a", "", "")), 2);
    assert_int_equal(started_of(WORDS("a", "b", "a", "a", "a")), 5);
    assert_int_equal(started_of(WORDS("a", "", "a", "a", "a")), 5);
}

TEST(nobody_jumps_the_queue)
{
    Counter *counter = counter_new(&(CounterRule){.places = 1});
    assert_true(counter_try(counter));
    counter_queue(counter, "second");
    counter_leave(counter, "first", NULL);
    assert_false(counter_try(counter));
    assert_string_equal(counter_admit(counter), "second");
    counter_free(counter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_first_hosts_that_all_fail_alike_halt_the_rest),
                                       cmocka_unit_test(nobody_jumps_the_queue)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
