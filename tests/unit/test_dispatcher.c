/* The dispatcher, with steps that write down their calls and look at the ledger as another process would. */

#include "provision/engine/dispatcher.h"

#include "tests/unit/unit.h"

#include <glib/gstdio.h>

static const char *program;
static Site *site;
static Ledger *ledger;
static Run *run;

static GMutex lock; /* guards the rest */
static GString *calls;
static int inside, most_inside;

static void note_call(const Task *task, const char *what)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    g_string_append_printf(calls, "%s:%s ", task->host->name, what);
}

static bool was_called(const char *call)
{
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    return strstr(calls->str, call);
}

static Site *load_site(void)
{
    g_autoptr(Problems) problems = problems_new();
    return site_load(WORDS("site.yaml"), false, problems);
}

static int set_up(G_GNUC_UNUSED void **state)
{
    g_unlink("site.db");
    g_unlink("site.drains");
    g_file_set_contents("site.yaml", "version: 1\nhosts: [{name: 'n[1-4]'}]\n", -1, NULL);
    site = load_site();
    ledger = ledger_open("site.db", site, true, NULL);
    run = run_new(&(Run){.site = site, .ledger = ledger}, 0);
    calls = g_string_new(NULL);
    inside = most_inside = 0;
    return 0;
}

static int tear_down(G_GNUC_UNUSED void **state)
{
    g_string_free(calls, TRUE);
    run_free(run);
    ledger_close(ledger);
    site_free(site);
    return 0;
}

static void play(guint hosts, const Procedure *procedure)
{
    for (guint i = 0; i < hosts; i++) {
        const Host *host = site->hosts->pdata[i];
        ledger_enrol(ledger, host->name);
        run_add_task(run, host);
    }
    assert_true(dispatcher_run(run, procedure, NULL, NULL));
}

/* Locks and a ledger's connections belong to a process, so this program runs itself to stand for another run.
 */
static int act_as_other(const char *act, const char *name)
{
    g_autoptr(Site) own_site = load_site();
    g_autoptr(Ledger) own = ledger_open("site.db", own_site, true, NULL);
    if (same(act, "is-free"))
        return !ledger_lock(own, name);
    if (same(act, "has-intent")) {
        g_autoptr(json_t) history = ledger_history(own, name, 1, false);
        return !same(json_text(json_array_get(history, 0), "text"), "changing it");
    }
    if (same(act, "work") && !ledger_lock(own, name))
        return 1;
    ledger_begin(own);
    g_autoptr(Record) record = ledger_load(own, name);
    if (same(act, "drain"))
        record_set_drains(record, json_pack("[o]", drain_new("other", "smoke", 0)));
    else
        set_text(&record->waiting, NULL);
    ledger_save(own, record);
    return !ledger_commit(own, NULL);
}

static bool other(const char *act, const char *name)
{
    int status = 1;
    g_spawn_sync(NULL, (char **)WORDS(program, act, name), NULL, 0, NULL, NULL, NULL, NULL, &status, NULL);
    return status == 0;
}

static bool is_host(const Task *task, const char *name)
{
    return same(task->host->name, name);
}

/* It writes down the name of the step that it is in, as the record has it. */
static Outcome pass(Task *task, G_GNUC_UNUSED void *state)
{
    note_call(task, task->record->step);
    return OUTCOME_DONE;
}

static Outcome close_up(Task *task, G_GNUC_UNUSED void *state)
{
    note_call(task, task->record->drain ? "close-drained" : "close");
    return OUTCOME_DONE;
}

static bool never(G_GNUC_UNUSED const Task *task)
{
    return false;
}

static const Step first_step = {.name = "first", .run = pass}, last_step = {.name = "last", .run = pass},
                  close_step = {.name = "close", .run = close_up};

static Outcome wait_once(Task *task, void *state)
{
    int *looks = state;
    note_call(task, "look");
    return ++*looks == 2 ? OUTCOME_DONE : task_wait(task, 0.01, "nothing");
}

TEST(a_step_keeps_its_state_across_waits_and_the_next_starts_afresh)
{
    const Step wait = {.name = "wait", .run = wait_once, .state_size = sizeof(int)},
               skipped = {.name = "skipped", .applies = never, .run = pass};
    play(1, &(Procedure){.steps = STEPS(&wait, &skipped, &wait, &last_step)});
    assert_string_equal(calls->str, "n1:look n1:look n1:look n1:look n1:last ");
}

static Outcome change(Task *task, G_GNUC_UNUSED void *state)
{
    if (!task_intend(task, "changing it"))
        return OUTCOME_INTENT;
    note_call(task, other("has-intent", task->host->name) ? "changed" : "changed-too-soon");
    return OUTCOME_DONE;
}

static Outcome refuse_n2(Task *task)
{
    return is_host(task, "n2") ? task_stop(task, CODE_IDENTITY_MACHINE, NULL, "it is another") : OUTCOME_DONE;
}

TEST(a_change_comes_after_the_gate_and_after_its_intent_is_committed)
{
    play(2, &(Procedure){.steps = STEPS(&(Step){.name = "change", .run = change}), .gate = refuse_n2});
    assert_string_equal(calls->str, "n1:changed ");
}

static Outcome stop(Task *task, G_GNUC_UNUSED void *state)
{
    return task_stop(task, CODE_POWER_STUCK, NULL, "it is stuck");
}

static Outcome undo_early(Task *task, G_GNUC_UNUSED void *state)
{
    note_call(task, "undo-early");
    return OUTCOME_DONE;
}

static Outcome undo_late(Task *task, G_GNUC_UNUSED void *state)
{
    note_call(task, "undo-late");
    return task_stop(task, CODE_OVERRIDE_LEFT, NULL, "it stays");
}

static const Step early_step = {.name = "early",
                                .run = pass,
                                .undo = &(const Step){.name = "undo", .run = undo_early}},
                  late_step = {
                      .name = "late", .run = pass, .undo = &(const Step){.name = "undo", .run = undo_late}};

TEST(a_stop_undoes_every_step_the_last_first_and_then_closes)
{
    play(1, &(Procedure){.steps = STEPS(&early_step, &(Step){.name = "stop", .run = stop}, &late_step),
                         .closing = STEPS(&close_step)});
    assert_string_equal(calls->str, "n1:early n1:undo-late n1:undo-early n1:close ");
    g_autoptr(Record) record = ledger_load(ledger, "n1");
    assert_string_equal(record->step, "stop");
    assert_non_null(findings_find(record->findings, CODE_POWER_STUCK));
    assert_non_null(findings_find(record->findings, CODE_OVERRIDE_LEFT));
}

static Outcome warn(Task *task, G_GNUC_UNUSED void *state)
{
    findings_add(task->found, CODE_BIOS_DRIFT, NULL, "it differs");
    findings_add(task->found, CODE_MIRROR_STALE, NULL, "it is stale");
    return OUTCOME_DONE;
}

TEST(a_finding_stays_on_record_until_a_step_closes_its_check)
{
    play(1, &(Procedure){.steps = STEPS(&(Step){.name = "warn", .run = warn},
                                        &(Step){.name = "mend", .closes = WORDS("mirror")})});
    g_autoptr(Record) record = ledger_load(ledger, "n1");
    assert_int_equal(record->findings->len, 1);
    assert_non_null(findings_find(record->findings, CODE_BIOS_DRIFT));
}

static Outcome occupy(Task *task, void *state)
{
    bool *is_inside = state;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);
    *is_inside = !*is_inside;
    inside += *is_inside ? 1 : -1;
    most_inside = MAX(most_inside, inside);
    return *is_inside ? task_sleep(task, 0.3, "nothing") : OUTCOME_DONE;
}

static void add_counter(guint places)
{
    run_add_counter(run, &(CounterRule){.name = "slots", .places = places, .waiting = "a slot"});
}

TEST(a_place_in_a_counter_is_kept_through_waits)
{
    add_counter(2);
    play(4, &(Procedure){.steps = STEPS(&(Step){
                             .name = "in", .run = occupy, .state_size = sizeof(bool), .counter = "slots"})});
    assert_int_equal(most_inside, 2);
}

/* n1 ends only after the three others have had their calls, for which it would otherwise keep the one place.
 */
static Outcome outwait_the_others(Task *task, G_GNUC_UNUSED void *state)
{
    bool all_called = was_called("n2:") && was_called("n3:") && was_called("n4:");
    if (is_host(task, "n1") && !all_called && !task_overdue(task, 30))
        return task_sleep(task, 0.01, "the others");
    note_call(task, task->counter_for_call);
    return OUTCOME_DONE;
}

TEST(a_place_for_a_call_is_given_up_for_a_wait)
{
    add_counter(1);
    play(4, &(Procedure){
                .steps = STEPS(&(Step){.name = "call", .run = outwait_the_others, .call_counter = "slots"})});
    assert_true(g_str_has_suffix(calls->str, "n1:slots "));
}

TEST(a_place_for_a_call_is_kept_into_the_next_step_that_names_it)
{
    add_counter(1);
    const Step read = {.name = "read", .run = pass, .call_counter = "slots"},
               write = {.name = "write", .run = pass, .call_counter = "slots"};
    play(2, &(Procedure){.steps = STEPS(&read, &write)});
    assert_string_equal(calls->str, "n1:read n1:write n2:read n2:write ");
}

/* While n1 has the one install, n2 queues for it, and n3 can only make its first call if n2 has no place. */
TEST(a_place_for_a_call_is_given_up_for_a_queue)
{
    add_counter(1);
    run_add_counter(run, &(CounterRule){.name = "installs", .places = 1, .waiting = "an install"});
    const Step read = {.name = "read", .run = pass, .call_counter = "slots"},
               install = {
                   .name = "in", .run = outwait_the_others, .counter = "installs", .call_counter = "slots"};
    play(4, &(Procedure){.steps = STEPS(&read, &install)});
    assert_string_equal(calls->str, "n1:read n2:read n3:read n4:read n1:slots n2:slots n3:slots n4:slots ");
}

/* n2 lingers until n1 is free. */
static Outcome linger(Task *task, G_GNUC_UNUSED void *state)
{
    if (is_host(task, "n1"))
        return OUTCOME_DONE;
    if (!other("is-free", "n1") && !task_overdue(task, 30))
        return task_sleep(task, 0.01, "n1");
    note_call(task, other("is-free", "n1") && !other("is-free", "n2") ? "alone-locked" : "wrong");
    return OUTCOME_DONE;
}

TEST(a_host_is_locked_only_until_its_own_task_ends)
{
    play(2, &(Procedure){.steps = STEPS(&(Step){.name = "linger", .run = linger})});
    assert_string_equal(calls->str, "n2:alone-locked ");
    assert_true(other("is-free", "n2"));
}

/* Whichever of the two hosts has the slot lets another run work on the one that queues. */
static Outcome let_other_in(Task *task, G_GNUC_UNUSED void *state)
{
    const char *queued = is_host(task, "n1") ? "n2" : "n1";
    g_autofree char *its_first = g_strconcat(queued, ":first", NULL);
    if (was_called(":slot"))
        note_call(task, "second-slot");
    else if (was_called(its_first) && other("work", queued))
        note_call(task, "slot");
    else
        return task_overdue(task, 30) ? OUTCOME_DONE : task_sleep(task, 0.01, "the other to queue");
    return OUTCOME_DONE;
}

static Admission count_admission(G_GNUC_UNUSED Task *task)
{
    inside++;
    return ADMIT_WORK;
}

TEST(a_queued_host_is_unlocked_and_starts_again_if_another_run_has_had_it)
{
    add_counter(1);
    play(2, &(Procedure){
                .steps = STEPS(&first_step, &(Step){.name = "in", .run = let_other_in, .counter = "slots"}),
                .admit = count_admission,
                .when_busy = BUSY_WAIT});
    assert_true(g_str_has_suffix(calls->str, "n1:slot n2:first n2:second-slot ") ||
                g_str_has_suffix(calls->str, "n2:slot n1:first n1:second-slot "));
    assert_int_equal(inside, 3);
}

static Outcome enter_pool(Task *task, G_GNUC_UNUSED void *state)
{
    record_advance(task->record, STAGE_USABLE);
    return OUTCOME_DONE;
}

static Outcome close_while_drained(Task *task, void *state)
{
    if (!task->record->drain)
        other("drain", task->host->name);
    return close_up(task, state);
}

TEST(a_drain_by_another_process_outlasts_the_run_and_reaches_its_closing_steps)
{
    play(1, &(Procedure){.steps = STEPS(&(Step){.name = "enter", .run = enter_pool}),
                         .closing = STEPS(&(Step){.name = "close", .run = close_while_drained})});
    assert_string_equal(calls->str, "n1:close n1:close-drained ");
    g_autoptr(Record) record = ledger_load(ledger, "n1");
    assert_string_equal(record->drain, "smoke");
    assert_int_equal(record->stage, STAGE_INSTALLED);
}

static void drain_again(Task *task, G_GNUC_UNUSED void *data)
{
    task_drain(task, "revisited");
}

static void revisit_at_the_end(G_GNUC_UNUSED Service *service, bool is_last)
{
    if (is_last && inside++ == 0)
        run_revisit(run, site->hosts->pdata[0], drain_again, NULL);
}

TEST(a_revisit_changes_a_released_host_and_closes_it_again)
{
    run_add_service(run, g_memdup2(&(Service){.tick = revisit_at_the_end}, sizeof(Service)));
    play(1, &(Procedure){.steps = STEPS(&first_step), .closing = STEPS(&close_step)});
    assert_string_equal(calls->str, "n1:first n1:close n1:close-drained ");
    g_autoptr(Record) record = ledger_load(ledger, "n1");
    assert_string_equal(record->drain, "revisited");
}

static Outcome interrupt(Task *task, G_GNUC_UNUSED void *state)
{
    note_call(task, "slot");
    g_atomic_int_set(&task->run->cancelled, true);
    return task_sleep(task, 3600, "nothing");
}

TEST(an_interruption_ends_waits_and_queues_and_undoes_every_host)
{
    add_counter(1);
    play(3, &(Procedure){
                .steps = STEPS(
                    &(Step){.name = "in", .run = interrupt, .counter = "slots", .undo = early_step.undo},
                    &last_step)});
    assert_true(g_str_has_prefix(calls->str, "n1:slot "));
    assert_int_equal(calls->len, strlen("n1:slot n1:undo-early n2:undo-early n3:undo-early "));
    FOR_EACH (const Task, task, run->tasks)
        assert_true(task->interrupted);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    if (argc == 3)
        return act_as_other(argv[1], argv[2]);
    program = argv[0];
    const struct CMUnitTest tests[] = {
        CASE(a_step_keeps_its_state_across_waits_and_the_next_starts_afresh),
        CASE(a_change_comes_after_the_gate_and_after_its_intent_is_committed),
        CASE(a_stop_undoes_every_step_the_last_first_and_then_closes),
        CASE(a_finding_stays_on_record_until_a_step_closes_its_check),
        CASE(a_place_in_a_counter_is_kept_through_waits),
        CASE(a_place_for_a_call_is_given_up_for_a_wait),
        CASE(a_place_for_a_call_is_kept_into_the_next_step_that_names_it),
        CASE(a_place_for_a_call_is_given_up_for_a_queue),
        CASE(a_host_is_locked_only_until_its_own_task_ends),
        CASE(a_queued_host_is_unlocked_and_starts_again_if_another_run_has_had_it),
        CASE(a_drain_by_another_process_outlasts_the_run_and_reaches_its_closing_steps),
        CASE(a_revisit_changes_a_released_host_and_closes_it_again),
        CASE(an_interruption_ends_waits_and_queues_and_undoes_every_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
