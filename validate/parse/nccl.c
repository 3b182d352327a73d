#include "validate/parse/nccl.h"

#include "validate/parse/lines.h"

/* Columns vary with the version and the collective, and come twice: out of place, then in place. NCCL's own
 * log lines may come between the rows. */
static void read_row(NcclRun *run, char **columns, char **cells)
{
    if (!columns || g_strv_length(cells) != g_strv_length(columns) ||
        cells[0][strspn(cells[0], G_CSET_DIGITS)])
        return;
    double bytes = g_ascii_strtod(cells[0], NULL), busbw = -1;
    for (guint i = 0; columns[i]; i++) {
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

NcclRun nccl_parse(const char *text)
{
    g_autoptr(GRegex) blanks = lines_pattern("\\s+"),
                      header = lines_pattern("^#\\s*(size\\s.*\\bbusbw\\b.*)"),
                      rank = lines_pattern("^#\\s*Rank\\s+(\\d{1,7})\\s"),
                      footer = lines_pattern("Out of bounds values\\s*:\\s*(\\d+) (OK|FAILED)"),
                      failure = lines_pattern("(Test (?:NCCL |CUDA )?failure.*)");
    g_auto(GStrv) lines = lines_split(text), columns = NULL;
    NcclRun run = {0};
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) names = lines_match(header, *line), number = lines_match(rank, *line),
                      end = lines_match(footer, *line), failed = lines_match(failure, *line);
        if (names) {
            g_strfreev(columns);
            columns = g_regex_split(blanks, names[0], 0);
            run.finished = false;
        } else if (number) {
            run.ranks = MAX(run.ranks, (int)g_ascii_strtoll(number[0], NULL, 10) + 1);
        } else if (end) {
            run.finished = true;
            run.wrong |= !same(end[0], "0") || !same(end[1], "OK");
        } else if (failed && !*run.failure) {
            g_strlcpy(run.failure, failed[0], sizeof run.failure);
        } else if (g_ascii_isdigit(**line)) {
            g_auto(GStrv) cells = g_regex_split(blanks, *line, 0);
            read_row(&run, columns, cells);
        }
    }
    return run;
}
