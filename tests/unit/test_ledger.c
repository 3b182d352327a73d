#include "pool/ledger/private.h"
#include "pool/repairs/repairs.h"

#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#define NAMED(kind, name) ((Subject){SUBJECT_##kind, name})

static Site *site;
static Ledger *ledger;

static int open_new_ledger(G_GNUC_UNUSED void **state)
{
    g_file_set_contents("site.yaml", "{version: 1, hosts: [{name: 'n[1-3]'}]}", -1, NULL);
    g_autoptr(Problems) problems = problems_new();
    site = site_load(WORDS("site.yaml"), false, problems);
    ledger = ledger_open("site.db", site, true, NULL);
    FOR_EACH (const Host, host, site->hosts)
        ledger_enrol(ledger, host->name);
    return !ledger_check(ledger, NULL);
}

static int delete_ledger(G_GNUC_UNUSED void **state)
{
    ledger_close(ledger);
    site_free(site);
    return unlink("site.db");
}

static gint64 number(const char *sql)
{
    return database_number(ledger->database, database_query(ledger->database, sql, ""));
}

static char *story(Subject subject)
{
    g_autoptr(json_t) events = subject_history(ledger, subject, 100, false);
    GString *text = g_string_new(NULL);
    JSON_EACH (event, events)
        g_string_append_printf(text, "%s%s", event_i ? " | " : "", json_text(event, "text"));
    return g_string_free(text, FALSE);
}

static void add_finding(GPtrArray *list, Subject about, Code code, const char *message, json_t *more)
{
    g_autoptr(GPtrArray) found = findings_new();
    subject_findings_add(list, about, findings_add(found, code, NULL, "%s", message), more);
}

TEST(a_checks_findings_about_links_and_switches_open_change_and_close)
{
    g_autoptr(json_t) ends = json_pack("{s[ss]}", "ends", "a:2", "b:1");
    g_autoptr(GPtrArray) first = subject_findings_new(), second = subject_findings_new(),
                         other = subject_findings_new();
    add_finding(other, NAMED(SWITCH, "c"), CODE_CABLING_NO_LINK, "dark", NULL);
    subject_findings_save(ledger, "cabling", other);
    add_finding(first, NAMED(LINK, "a:2"), CODE_FABRIC_ERRORS, "9 errors", ends);
    add_finding(first, NAMED(SWITCH, "c"), CODE_FABRIC_MISSING_SWITCH, "gone", NULL);
    subject_findings_save(ledger, "fabric", first);
    add_finding(second, NAMED(LINK, "A:2"), CODE_FABRIC_ERRORS, "20 errors", ends);
    subject_findings_save(ledger, "fabric", second);

    g_autoptr(GPtrArray) open = subject_findings_load(ledger, "fabric"),
                         untouched = subject_findings_load(ledger, "cabling");
    assert_int_equal(open->len, 1);
    assert_int_equal(untouched->len, 1);
    const SubjectFinding *entry = open->pdata[0];
    assert_int_equal(entry->about.kind, SUBJECT_LINK);
    assert_string_equal(entry->about.name, "a:2");
    assert_string_equal(entry->finding->message, "20 errors");
    assert_true(json_equal(entry->more, ends));
    assert_owned_string(story(NAMED(LINK, "a:2")), "fabric.errors: 9 errors");
    assert_owned_string(
        story(NAMED(SWITCH, "c")),
        "cabling.no-link: dark | fabric.missing-switch: gone | fabric.missing-switch: closed");
    g_autoptr(GPtrArray) hosts = ledger_with_finding(ledger, "*");
    assert_int_equal(hosts->len, 0);
}

/* A process never sees its own locks. */
static bool another_process_can_lock(Subject subject)
{
    gint64 byte = subject.kind == SUBJECT_HOST ? subject_find(ledger, subject).host
                                               : SUBJECT_LOCKS + subject_find(ledger, subject).subject;
    pid_t child = fork();
    if (child == 0)
        _exit(ledger_lock_byte(ledger, byte, true));
    int status;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
}

TEST(subjects_of_one_name_and_different_kinds_have_their_own_locks)
{
    subject_enrol(ledger, NAMED(SWITCH, "n1"));
    subject_enrol(ledger, NAMED(GROUP, "n1"));
    assert_true(subject_lock(ledger, NAMED(SWITCH, "N1")));
    assert_false(another_process_can_lock(NAMED(SWITCH, "n1")));
    assert_true(another_process_can_lock(NAMED(GROUP, "n1")));
    assert_true(another_process_can_lock(NAMED(HOST, "n1")));
    subject_unlock(ledger, NAMED(SWITCH, "n1"));
    assert_true(another_process_can_lock(NAMED(SWITCH, "n1")));
}

static void store_outage(const char *const *hosts)
{
    g_autoptr(json_t) items = json_object();
    if (hosts)
        json_object_set_new(
            items, "switch leaf",
            json_pack("{ss ss so}", "device", "leaf", "part", "switch", "hosts", json_from_words(hosts)));
    repairs_store(ledger, items);
}

TEST(an_outage_is_stored_with_its_switch_and_shown_to_each_host_once)
{
    store_outage(WORDS("n1", "n2"));
    store_outage(WORDS("n1", "n2"));
    ledger_add_event(ledger, "n1", "note", "meanwhile");
    store_outage(NULL);
    assert_int_equal(number("SELECT count(*) FROM events WHERE repair = 1 AND host IS NULL"), 2);
    assert_owned_string(story(NAMED(SWITCH, "leaf")),
                        "repair 1 opened: switch leaf | repair 1 closed: switch leaf");
    assert_owned_string(story(NAMED(HOST, "n1")),
                        "repair 1 opened: switch leaf | meanwhile | repair 1 closed: switch leaf");
    assert_owned_string(story(NAMED(HOST, "n3")), "");
}

static void store_traits(const char *host, const char *kernel, double speed)
{
    g_autoptr(Record) record = ledger_load(ledger, host);
    json_object_update_new(record->traits, json_pack("{sf ss}", "cpu", speed, "kernel", kernel));
    ledger_save(ledger, record);
}

TEST(hosts_that_differ_only_in_their_figures_share_a_set_until_none_has_it)
{
    store_traits("n1", "6.1", 0.1);
    store_traits("n2", "6.1", 1e21 / 3);
    assert_int_equal(number("SELECT count(*) FROM peer_sets"), 1);
    store_traits("n1", "6.2", 0.1);
    assert_int_equal(number("SELECT count(*) FROM peer_sets"), 2);
    g_autoptr(Record) other = ledger_load(ledger, "n2");
    assert_string_equal(json_text(other->traits, "kernel"), "6.1");
    assert_true(json_real_value(json_at(other->traits, "cpu")) == 1e21 / 3);
    store_traits("n2", "6.2", 5);
    assert_int_equal(number("SELECT count(*) FROM peer_sets"), 1);
}

TEST(the_columns_alone_give_the_state_and_such_a_record_cannot_be_saved)
{
    g_autoptr(Record) record = ledger_load(ledger, "n1");
    record_set_drains(record, json_pack("[o]", drain_new("other", "fan", 0)));
    set_text(&record->system_serial, "A\xff");
    record_advance(record, STAGE_USABLE);
    assert_int_equal(record->stage, STAGE_INSTALLED);
    record->operation = operation_new(OPERATION_INSTALL);
    record->operation->id = g_strdup("i-1");
    ledger_save(ledger, record);
    g_autoptr(json_t) drains = ledger_stored_drains(ledger, "n1"), none = ledger_stored_drains(ledger, "n2");
    assert_true(json_equal(drains, record->drains));
    assert_int_equal(json_array_size(none), 0);

    g_autoptr(Record) listed = ledger_peek(ledger, "n1", SECTION_COLUMNS);
    assert_string_equal(record_state(listed), "installed");
    assert_true(g_utf8_validate(listed->system_serial, -1, NULL));
    assert_true(ledger_check(ledger, NULL));
    ledger_save(ledger, listed);
    assert_false(ledger_check(ledger, NULL));
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, open_new_ledger, delete_ledger)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LEDGER(a_checks_findings_about_links_and_switches_open_change_and_close),
        WITH_LEDGER(subjects_of_one_name_and_different_kinds_have_their_own_locks),
        WITH_LEDGER(an_outage_is_stored_with_its_switch_and_shown_to_each_host_once),
        WITH_LEDGER(hosts_that_differ_only_in_their_figures_share_a_set_until_none_has_it),
        WITH_LEDGER(the_columns_alone_give_the_state_and_such_a_record_cannot_be_saved)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
