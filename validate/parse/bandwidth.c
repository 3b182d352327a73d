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

/* The JSON of Debian 12's perftest is not JSON, so its text is read. The columns are the bytes, the
 * iterations, the peak and the average. A work completion of status 12 or 13 ran out of retries; the others
 * come of unequal flags, or of memory that the adapter may not reach. */
FlowResult perftest_parse(const char *output, const char *errors, int status)
{
    g_autofree char *average = lines_find(
        output, "BW average\\[Gb/sec\\].*\\R[ \\t]*\\d+[ \\t]+\\d+[ \\t]+[\\d.]+[ \\t]+(\\d+\\.?\\d*)\\s");
    if (average)
        return (FlowResult){FLOW_MEASURED, g_ascii_strtod(average, NULL), NULL};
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
