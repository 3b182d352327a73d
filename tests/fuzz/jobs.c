/* What a failed job leaves behind. Each is judged too, beside a hostfile. */
#include "tests/fuzz/targets.h"
#include "validate/blame/blame.h"

#define FILE_BREAK '\f'
#define MAX_FILES 8

static void judge(GPtrArray *logs, GPtrArray *dumps, bool has_hostfile)
{
    g_autoptr(Hostfile) hostfile = hostfile_parse("n4\nn2\nn6\nn1\nn5\nn3\n", "hosts", NULL);
    g_autoptr(json_t) unread = json_array();
    g_autoptr(json_t) result =
        blame_judge(&(JobFiles){logs, dumps, unread, 1.8e9, .hostfile = has_hostfile ? hostfile : NULL});
    g_assert_true(same(json_text(result, "verdict"), "hardware") ==
                  (json_array_size(json_at(result, "suspects")) > 0));
}

/* The bytes are several logs, with form feeds between them. */
void fuzz_job_log(const char *text, size_t size)
{
    g_autoptr(GPtrArray) logs = g_ptr_array_new_with_free_func((GDestroyNotify)job_log_free),
                         dumps = g_ptr_array_new();
    for (const char *at = text, *end = text + size; at < end && logs->len < MAX_FILES;) {
        const char *stop = memchr(at, FILE_BREAK, end - at);
        size_t length = (stop ? stop : end) - at;
        g_autoptr(LogReader) reader = log_reader_new(logs->len % 2 ? "n6.dmesg" : "job.log");
        log_reader_feed(reader, at, length / 2);
        log_reader_feed(reader, at + length / 2, length - length / 2);
        g_ptr_array_add(logs, log_reader_finish(reader));
        at += length + 1;
    }
    judge(logs, dumps, size % 2);
    hostfile_free(size < 200 ? hostfile_parse(text, "hosts", NULL) : NULL);
}

/* The bytes are a pickle or JSON. Each item of a list is one rank's dump. The copy has no NUL to hide an
 * overrun. */
void fuzz_job_dump(const char *text, size_t size)
{
    g_autofree char *bytes = g_memdup2(text, MAX(size, 1));
    g_autoptr(PlainStore) store = plain_store_new();
    const Plain *data = (*text == '\x80' ? plain_from_pickle : plain_from_json)(store, bytes, size, NULL);
    g_autoptr(GPtrArray) dumps = g_ptr_array_new_with_free_func((GDestroyNotify)dump_free),
                         logs = g_ptr_array_new();
    for (guint rank = 0; rank < MIN(plain_count(data), MAX_FILES); rank++) {
        Dump *dump = dump_summarize(plain_item(data, rank), "trace", (int)rank, NULL);
        if (dump)
            g_ptr_array_add(dumps, dump);
    }
    judge(logs, dumps, size % 2);
}
