#include "validate/parse/nccl.h"

#include "base/text.h"
#include "validate/parse/lines.h"

/* Open MPI's time and tag, and MPICH's rank. A row is printed in pieces, and each piece may get one. Whatever
 * else a launcher puts before a line, as srun does, is passed over by not anchoring the patterns. */
#define TAGS                                                                                                 \
    "(?:\\w{3} \\w{3} [ \\d]\\d \\d\\d:\\d\\d:\\d\\d "                                                       \
    "\\d{4})?(?:\\[[^\\]\\n]{1,200}\\]){0,3}<std(?:out|err)>:|\\[\\d+\\] "

/* Errors that healthy GPUs give when they are asked for the wrong thing. */
static const char *const mistakes[] = {
    "Test NCCL failure.*'invalid (usage|argument)",
    "Test (CUDA|HIP) failure.*'(invalid device (ordinal|function)|out of memory|no kernel image|named symbol "
    "not found)",
    "Test CUDA failure.*'(CUDA driver version is insufficient|the provided PTX|CUDA driver is a stub)",
    "Invalid number of GPUs|Duplicate GPU detected",
    "error while loading shared libraries|symbol lookup error",
    "(JOB|STEP) \\S+ ON \\S+ CANCELLED AT",
};

/* The callers of a step that failed, and the other ranks, repeat its error in these words. */
#define ECHOES "^Test failure|remote process exited"

/* Columns vary with the version and the collective, and come twice: out of place, then in place. The
 * timestamp is last, and holds a blank. NCCL's own log may break into a row. */
static bool is_whole_row(char **columns, char **cells)
{
    for (guint i = 0; columns[i] && !same(columns[i], "timestamp"); i++) {
        if (!cells[i])
            return false;
        bool judged = g_strv_contains(WORDS("time", "cputime", "algbw", "busbw", "#wrong"), columns[i]);
        if (judged && !same(cells[i], "N/A") && cells[i][strspn(cells[i], G_CSET_DIGITS ".e+-")])
            return false;
    }
    return true;
}

static void read_row(NcclRun *run, char **columns, char **cells)
{
    if (!columns || !is_whole_row(columns, cells))
        return;
    double bytes = g_ascii_strtod(cells[0], NULL), busbw = -1;
    for (guint i = 0; columns[i] && cells[i]; i++) {
        double value = g_ascii_isdigit(*cells[i]) ? MIN(g_ascii_strtod(cells[i], NULL), 1e15) : -1;
        if (same(columns[i], "busbw") && busbw < 0)
            busbw = value;
        run->wrong |= same(columns[i], "#wrong") && value > 0;
    }
    if (busbw >= 0 && (bytes > run->bytes || (bytes == run->bytes && busbw < run->busbw))) {
        run->bytes = bytes;
        run->busbw = busbw;
    }
    run->finished = false;
}

static void read_table(NcclRun *run, const char *text)
{
    g_autoptr(GRegex) blanks = lines_pattern("\\s+"), header = lines_pattern("#\\s*(size\\s.*\\bbusbw\\b.*)"),
                      rank = lines_pattern("#\\s*Rank\\s+(\\d{1,7})\\s(?:.*?\\bon\\s+(\\S+)\\s+device)?"),
                      row = lines_pattern("(?<![\\w.])(\\d+\\s+\\d+\\s+[a-z].*)"),
                      footer = lines_pattern("Out of bounds values\\s*:\\s*(\\d+) (OK|FAILED)");
    g_auto(GStrv) lines = lines_split(text), columns = NULL;
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) names = lines_match(header, *line), number = lines_match(rank, *line),
                      end = lines_match(footer, *line), values = lines_match(row, *line);
        if (names) {
            g_strfreev(columns);
            columns = g_regex_split(blanks, names[0], 0);
            run->finished = false;
        } else if (number) {
            run->ranks = MAX(run->ranks, (int)g_ascii_strtoll(number[0], NULL, 10) + 1);
            run->listed++;
            run->hosts += *number[1] && g_hash_table_add(hosts, g_strdup(number[1]));
        } else if (end) {
            run->finished = true;
            run->wrong |= !same(end[0], "0") || !same(end[1], "OK");
        } else if (values) {
            g_auto(GStrv) cells = g_regex_split(blanks, values[0], 0);
            read_row(run, columns, cells);
        }
    }
    run->started = columns || run->ranks;
}

static bool is_mistake(const char *line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++)
        if (text_matches(line, mistakes[i]))
            return true;
    return false;
}

/* An echo is the failure only where nothing else explains it. */
static void read_errors(NcclRun *run, const char *text)
{
    g_autoptr(GRegex) form = lines_pattern("(Test (?:(?:NCCL |CUDA |HIP )?failure|timeout).*)");
    g_autofree char *valid = g_utf8_make_valid(text, -1), *echo = NULL;
    g_auto(GStrv) lines = lines_split(valid);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) failed = lines_match(form, *line);
        if (is_mistake(*line)) {
            if (!*run->mistake)
                g_strlcpy(run->mistake, failed ? failed[0] : *line, sizeof run->mistake);
        } else if (failed && text_matches(failed[0], ECHOES)) {
            echo = echo ? echo : g_strdup(failed[0]);
        } else if (failed && !*run->failure) {
            g_strlcpy(run->failure, failed[0], sizeof run->failure);
        }
    }
    if (echo && !*run->failure && !*run->mistake)
        g_strlcpy(run->failure, echo, sizeof run->failure);
}

NcclRun nccl_parse(const char *output, const char *errors)
{
    g_autoptr(GRegex) tags = lines_pattern(TAGS);
    g_autofree char *plain = g_regex_replace_literal(tags, output ? output : "", -1, 0, " ", 0, NULL),
                    *both = g_strjoin("\n", plain ? plain : "", errors, NULL);
    NcclRun run = {0};
    read_table(&run, plain ? plain : "");
    read_errors(&run, both);
    run.started |= strstr(both, "# nThread") || strstr(both, " NCCL WARN ") || strstr(both, " NCCL INFO ");
    return run;
}
