#include "provision/steps/validation/required_tests.h"

#include "inventory/site/expect.h"
#include "inventory/waiver.h"

static const struct {
    const char *name, *action, *check;
    Code code;
} tests[] = {
    {"pairs", "test pairs", "test-pairs", CODE_TEST_PAIRS_UNKNOWN},
    {"fabric", "test fabric", "test-fabric", CODE_TEST_FABRIC_UNKNOWN},
    {"nccl", "test nccl", "test-nccl", CODE_TEST_NCCL_UNKNOWN},
    {"storage", "test storage", "test-storage", CODE_TEST_STORAGE_UNKNOWN},
};

static bool is_owed(const Task *task, size_t test)
{
    const Record *record = task->record;
    if (record->stage == STAGE_USABLE || task->was_usable || json_at(record->checks, tests[test].action) ||
        waiver_find(task->host, code_info(tests[test].code)->code))
        return false;
    JSON_EACH (required, expect_value(task->host, EXPECT_TESTS_REQUIRED))
        if (same_nocase(json_string_value(required), tests[test].name))
            return true;
    return false;
}

bool tests_are_owed(const Task *task)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        if (is_owed(task, i))
            return true;
    return false;
}

/* A test that has just failed the host, or could not judge it, has already said more. */
void tests_report_owed(Task *task)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        if (is_owed(task, i) && !task->options->only_checks &&
            !record_has_failure(task->record, tests[i].check) &&
            !findings_find(task->report_findings, tests[i].code))
            findings_add(task->report_findings, tests[i].code, NULL,
                         "the profile requires `%s` before the pool, and it has not passed that",
                         tests[i].action);
}

void tests_forget_links(Record *record)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        if (tests[i].code != CODE_TEST_STORAGE_UNKNOWN)
            json_object_del(record->checks, tests[i].action);
}
