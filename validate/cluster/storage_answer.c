#include "validate/cluster/storage_answer.h"

#include "base/text.h"
#include "validate/parse/fio.h"
#include "validate/parse/lines.h"

#include <errno.h>

/* Any other error is STORAGE_IO_ERROR. fio gives its number, and the shell's tools give its text. */
static const struct {
    int number;
    const char *text;
    StorageOutcome outcome;
} errors[] = {
    {ENOENT, "No such file or directory", STORAGE_MISSING},
    {ENOTDIR, "Not a directory", STORAGE_MISSING},
    {ENOSPC, "No space left on device", STORAGE_FULL},
    {EDQUOT, "quota exceeded", STORAGE_FULL},
    {EILSEQ, NULL, STORAGE_WRONG_DATA},
    {EINVAL, NULL, STORAGE_NO_RESULT},
    {ENOSYS, ": (command )?not found", STORAGE_NO_RESULT},
    {EAGAIN, NULL, STORAGE_NO_RESULT},
    {ENOMEM, "Cannot allocate memory", STORAGE_NO_RESULT},
};

void storage_answer_clear(StorageAnswer *answer)
{
    g_free(answer->why);
    g_free(answer->mount);
    g_free(answer->first);
    g_clear_pointer(&answer->leftovers, g_ptr_array_unref);
    *answer = (StorageAnswer){0};
}

void storage_answer_fail(StorageAnswer *answer, StorageOutcome outcome, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *why = g_strdup_vprintf(format, args);
    va_end(args);
    storage_answer_clear(answer);
    *answer = (StorageAnswer){.outcome = outcome, .why = why};
}

static StorageOutcome outcome_of(int number, const char *said)
{
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++)
        if (number == errors[i].number || (errors[i].text && text_matches(said, errors[i].text)))
            return errors[i].outcome;
    return STORAGE_IO_ERROR;
}

static const char *text_of(const Snapshot *snapshot, const char *name)
{
    return snapshot_output(snapshot, name, &(int){0});
}

/* fio's exit status alone proves nothing: it can be 0 with no job run. */
static bool read_transfer(StorageAnswer *answer, const Snapshot *snapshot, Direction direction,
                          const char *said)
{
    const char *word = direction_name(direction), *doing = direction == WRITING ? "writing" : "reading";
    g_autofree char *status = snapshot_value(snapshot, "state.txt", word),
                    *file = g_strconcat(word, ".json", NULL);
    if (!status)
        return true;
    g_autoptr(json_t) report = fio_report(text_of(snapshot, file));
    const json_t *job = json_array_get(json_at(report, "jobs"), 0);
    int error = (int)CLAMP(json_quantity(job, "error"), 0, G_MAXINT);
    Transfer moved = {.bytes = json_quantity(json_at(job, word), "io_bytes"),
                      .seconds = MAX(json_quantity(json_at(job, word), "runtime"), 1) / 1000};
    if (error == EILSEQ)
        storage_answer_fail(answer, STORAGE_WRONG_DATA, "%s", said ? said : "a checksum is wrong");
    else if (error)
        storage_answer_fail(answer, outcome_of(error, NULL), "%s failed: %s", doing, g_strerror(error));
    else if (moved.bytes <= 0 || !same(status, "0"))
        storage_answer_fail(answer, STORAGE_NO_RESULT,
                            "fio gave no result for %s, and ended with status %s%s%s", doing, status,
                            said ? ": " : "", said ? said : "");
    else
        answer->moved[direction] = moved;
    return !answer->why;
}

static void read_facts(StorageAnswer *answer, const Snapshot *snapshot)
{
    const char *facts = text_of(snapshot, "state.txt");
    answer->outcome = STORAGE_DONE;
    answer->uptime = lines_number(text_of(snapshot, "uptime.txt"), "^([\\d.]+) ");
    answer->started = lines_number(facts, "^started=([\\d.]+)$");
    answer->room = lines_number(facts, "^free_blocks=(\\d+)$") * lines_number(facts, "^block_size=(\\d+)$");
    answer->is_direct = lines_number(facts, "^direct=(1)$") > 0;
    answer->mount = snapshot_value(snapshot, "state.txt", "mount");
    answer->first = snapshot_value(snapshot, "state.txt", "first");
    answer->leftovers = lines_rows(facts, "^leftover=(rackwake-test-[0-9a-f]{12})$");
}

void storage_answer_read(StorageAnswer *answer, const Snapshot *snapshot)
{
    storage_answer_clear(answer);
    g_autofree char *status = snapshot_value(snapshot, "state.txt", "status"),
                    *said = lines_find(text_of(snapshot, "errors.txt"), "^(?!note: )(.{1,1500})");
    if (!snapshot_read(snapshot, "uptime.txt", NULL)) {
        storage_answer_fail(answer, STORAGE_LOST, "it fell silent in the middle of an answer");
    } else if (!status) {
        g_autofree char *trouble = lines_find(snapshot_errors(snapshot, "state.txt"), "^(.{1,300})");
        storage_answer_fail(answer, STORAGE_LOST, "the test's processes are not running on it%s%s",
                            trouble ? ": " : "", trouble ? trouble : "");
    } else if (!same(status, "running") && read_transfer(answer, snapshot, WRITING, said) &&
               read_transfer(answer, snapshot, READING, said)) {
        if (same(status, "0"))
            read_facts(answer, snapshot);
        else
            storage_answer_fail(answer, outcome_of(0, said), "%s", said ? said : "a command failed");
    }
}
