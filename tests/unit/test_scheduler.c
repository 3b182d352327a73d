/* The scheduler, with steps that only write down that they were called. */
#include "provision/engine/scheduler.h"

#include "tests/unit/unit.h"

static GMutex lock;
static GString *calls;
static int inside, most_inside;

static void note_call(const Task *task, const char *what)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    g_string_append_printf(calls, "%s:%s ", task->host->name, what);
}

static void ignore_tick(G_GNUC_UNUSED const Progress *rows, G_GNUC_UNUSED guint count,
                        G_GNUC_UNUSED void *data)
{
}

static Site *load_site(void)
{
    g_file_set_contents("site.yaml", "version: 1\nhosts: [{name: 'n[1-4]'}]\nlimits: {installs: 2}\n", -1,
                        NULL);
    g_autoptr(Problems) problems = problems_new();
    return site_load(WORDS("site.yaml"), false, problems);
}

static void play(guint count, const Step *const *steps)
{
    g_autoptr(Site) site = load_site();
    g_autoptr(Ledger) ledger = ledger_open("site.db", site, true, NULL);
    g_autoptr(GAsyncQueue) wakeups = g_async_queue_new();
    g_autoptr(GPtrArray) alarms = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    Job job = {.site = site, .may_install = true, .wakeups = wakeups};
    for (guint i = 0; i < count; i++) {
        const Host *host = site->hosts->pdata[i];
        ledger_enrol(ledger, host->name);
        g_ptr_array_add(tasks, task_new(&job, host, ledger_load(ledger, host->name)));
    }
    g_string_truncate(calls, 0);
    assert_true(scheduler_run(ledger, &job, tasks, steps, &(Observer){.tick = ignore_tick}, alarms, NULL));
}

static Outcome pass(Task *task)
{
    note_call(task, "pass");
    return OUTCOME_DONE;
}

static Outcome wait_once(Task *task)
{
    note_call(task, "look");
    return task->tries++ ? OUTCOME_DONE : task_wait(task, 0.01, "nothing");
}

static Outcome stop(Task *task)
{
    note_call(task, "stop");
    return task_stop(task, CODE_POWER_STUCK, NULL, "it is stuck");
}

/* It reads the ledger as another process would. */
static Outcome change(Task *task)
{
    if (!task_intend(task, "changing it"))
        return OUTCOME_INTENT;
    g_autoptr(Ledger) reader = ledger_open("site.db", task->job->site, false, NULL);
    g_autoptr(json_t) history = ledger_history(reader, task->host->name, 1, false);
    note_call(task, json_text(json_array_get(history, 0), "text"));
    return OUTCOME_DONE;
}

static Outcome occupy(Task *task)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    inside += task->tries ? -1 : 1;
    most_inside = MAX(most_inside, inside);
    return task->tries++ ? OUTCOME_DONE : task_wait(task, 0.2, "nothing");
}

static const Step pass_step = {.name = "pass", .run = pass}, wait_step = {.name = "wait", .run = wait_once},
                  stop_step = {.name = "stop", .run = stop}, change_step = {.name = "change", .run = change},
                  limited_step = {.name = "limited", .run = occupy, .installs = true};

TEST(a_step_that_waits_is_called_again_and_the_next_starts_afresh)
{
    play(1, STEPS(&wait_step, &wait_step, &pass_step));
    assert_string_equal(calls->str, "n1:look n1:look n1:look n1:look n1:pass ");
}

TEST(an_intent_is_committed_before_its_change)
{
    play(1, STEPS(&change_step));
    assert_string_equal(calls->str, "n1:changing it ");
}

TEST(no_more_hosts_than_the_limit_are_in_a_limited_step)
{
    play(4, STEPS(&limited_step));
    assert_int_equal(most_inside, 2);
}

TEST(a_step_that_stops_ends_the_task)
{
    play(1, STEPS(&stop_step, &pass_step));
    assert_string_equal(calls->str, "n1:stop ");
}

int main(void)
{
    calls = g_string_new(NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_that_waits_is_called_again_and_the_next_starts_afresh),
        cmocka_unit_test(an_intent_is_committed_before_its_change),
        cmocka_unit_test(no_more_hosts_than_the_limit_are_in_a_limited_step),
        cmocka_unit_test(a_step_that_stops_ends_the_task)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
