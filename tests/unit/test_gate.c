#include "provision/engine/limits.h"

#include "tests/unit/unit.h"

/* Runs installs one at a time, which end with these codes ("" for a pass). Gives how many got to start. */
static int started_of(const char *const *endings)
{
    g_autoptr(Gate) gate = gate_new(&(Limits){.installs = 1, .first_failures = 2});
    int started = 0;
    for (int i = 0; endings[i]; i++)
        gate_queue(gate, (void *)&endings[i]);
    for (const char **ending; (ending = gate_admit(gate)); started++) {
        assert_null(gate_admit(gate));
        gate_started(gate, ending);
        gate_leave(gate, ending, **ending ? *ending : NULL);
    }
    return started;
}

TEST(only_first_installs_that_all_fail_alike_halt_the_rest)
{
    assert_int_equal(started_of(WORDS("a", "a", "", "")), 2);
    assert_int_equal(started_of(WORDS("a", "b", "a", "a", "a")), 5);
    assert_int_equal(started_of(WORDS("a", "", "a", "a", "a")), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_first_installs_that_all_fail_alike_halt_the_rest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
