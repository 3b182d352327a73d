#include "validate/parse/bandwidth.h"

#include "base/text.h"
#include "validate/parse/lines.h"

#define TIMED_OUT 124
#define KILLED 137 /* by `timeout -k` */

/* The tools give the cause first, and then what followed from it. */
static FlowResult without_rate(FlowEnding ending, const char *said, int status)
{
    char *why = lines_find(said, "(Failed status \\d+)");
    if (!why)
        why = lines_find(said, "^[ \\t]*(\\S.{0,200})");
    return (FlowResult){.ending = ending,
                        .why = why ? why
                                   : g_strdup_printf("it gave no rate, and its exit status was %d", status)};
}

static bool has_hung(int status)
{
    return status == TIMED_OUT || status == KILLED;
}

/* On a busy CPU perftest can fail to time its cycle counter. It then gives a rate of 0, whatever it has sent.
 */
static FlowResult read_row(char **row, double seconds)
{
    double bits = 8 * g_ascii_strtod(row[0], NULL) * g_ascii_strtod(row[1], NULL),
           rate = g_ascii_strtod(row[2], NULL);
    if (rate > 0 || bits == 0)
        return (FlowResult){FLOW_MEASURED, rate, NULL};
    if (seconds > 0)
        return (FlowResult){FLOW_MEASURED, bits / seconds / 1e9, NULL};
    return without_rate(FLOW_NOT_RUN, "ib_write_bw could not time its traffic", 0);
}

/* The JSON of Debian 12's perftest is not JSON, so its text is read. The columns are the bytes, the
 * iterations, the peak and the average. A work completion of status 12 or 13 ran out of retries; the others
 * come of unequal flags, or of memory that the adapter may not reach. */
FlowResult perftest_parse(const char *output, const char *errors, int status, double seconds)
{
    g_autoptr(GPtrArray) rows = lines_rows(
        output,
        "BW average\\[Gb/sec\\].*\\R[ \\t]*(\\d+)[ \\t]+(\\d+)[ \\t]+[\\d.]+[ \\t]+(\\d+\\.?\\d*)\\s");
    if (rows->len)
        return read_row(rows->pdata[0], seconds);
    if (has_hung(status))
        return without_rate(FLOW_BROKEN, "it hung", status);
    bool is_lost =
        text_matches(errors, "Failed status 1[23]\\b|Port number \\d+ state is|modify QP.* to RTR");
    return without_rate(is_lost ? FLOW_BROKEN : FLOW_NOT_RUN, errors, status);
}

/* It exits with 0 whatever has happened. */
FlowResult iperf3_parse(const char *output, const char *errors, int status)
{
    g_autoptr(json_t) report = output ? json_load_lenient(output, strlen(output)) : NULL;
    const json_t *rate = json_at(report, "end/sum_received/bits_per_second");
    const char *error = json_text(report, "error");
    if (has_hung(status))
        return without_rate(FLOW_BROKEN, "it hung", status);
    if (json_is_number(rate) && !error)
        return (FlowResult){FLOW_MEASURED, json_number_value(rate) / 1e9, NULL};
    bool is_lost = text_matches(error, "timed out|No route to host|reset by peer|Broken pipe");
    return without_rate(is_lost ? FLOW_BROKEN : FLOW_NOT_RUN, error ? error : errors, status);
}
