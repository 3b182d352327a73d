#include "validate/checks/roce/counters.h"

#include "base/text.h"
#include "validate/checks.h"
#include "validate/parse/roce_ports.h"

#define PACKETS "^(port_(xmit|rcv)_packets|(sent|rcvd)_pkts)$"

/* A counter may grow by `least`, by `per_second` for each second, and by `per_packet` for each packet that
 * the port has carried, whichever is most. Soft-RoCE's completer_retry_err grows on sound links too, and so
 * do the counts of pause frames and congestion notices. */
static const struct {
    const char *pattern;
    double least, per_second, per_packet;
    Code code;
} limits[] = {
    {"^(packet_seq_err|out_of_sequence|local_ack_timeout_err|out_of_buffer|roce_adp_retrans)$", 10, 0, 1e-6,
     CODE_ROCE_LOSS},
    {"^(rcvd_seq_err|out_of_seq_request)$", 10, 0, 1e-6, CODE_ROCE_LOSS},
    {"^rx_prio\\d_buf_discard$", 10, 0, 1e-6, CODE_ROCE_LOSS},
    {"^(retry_exceeded_err|req_transport_retries_exceeded)$", 0, 0, 0, CODE_ROCE_LOSS},
    {"^rp_cnp_ignored$", 10, 0, 0, CODE_ROCE_CONGESTED},
    {"^[rt]x_(prio\\d|global)_pause_duration$", 1e5, 1e5, 0, CODE_ROCE_CONGESTED}, /* in microseconds */
    {"^rx_crc_errors_phy$", 10, 120.0 / 3600, 0, CODE_ROCE_ERRORS}, /* as InfiniBand's symbol errors */
    {"^tx_pause_storm_error_events$", 0, 0, 0, CODE_ROCE_PAUSE_STORM},
};

/* By counter, for the sources that both readings have. */
static json_t *growth_of(json_t *now, const json_t *before)
{
    json_t *growth = json_object(), *counters, *value;
    const char *source, *name;
    json_object_foreach (now, source, counters) {
        const json_t *earlier = json_object_get(before, source);
        json_object_foreach (earlier ? counters : NULL, name, value) {
            double is = json_quantity(counters, name), was = json_quantity(earlier, name);
            json_object_set_new(growth, name, json_real(is >= was ? is - was : is)); /* it may be cleared */
        }
    }
    return growth;
}

static char *describe(const char *counter, double growth, double seconds)
{
    if (!g_str_has_suffix(counter, "_duration"))
        return g_strdup_printf("%s grew by %.0f in %.0f s", counter, growth, seconds);
    return g_strdup_printf("%s for %.0f%% of %.0f s (%s)",
                           *counter == 'r' ? "the switch paused the host" : "the host paused the switch",
                           MIN(growth / 1e4 / seconds, 100), seconds, counter);
}

static void judge_growth(const char *port, json_t *growth, double seconds, GPtrArray *findings)
{
    const char *counter;
    json_t *value;
    double packets = 0;
    json_object_foreach (growth, counter, value)
        if (text_matches(counter, PACKETS))
            packets += json_real_value(value);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        double most =
            MAX(limits[i].least, MAX(limits[i].per_second * seconds, limits[i].per_packet * packets));
        json_object_foreach (growth, counter, value) {
            if (json_real_value(value) <= most || !text_matches(counter, limits[i].pattern))
                continue;
            g_autofree char *message = describe(counter, json_real_value(value), seconds);
            findings_join(findings, limits[i].code, port, message);
        }
    }
}

bool roce_judge_counters(const Snapshot *snapshot, const GPtrArray *rails, bool planned, GPtrArray *findings,
                         GError **error)
{
    if (!snapshot_expects(snapshot, ROCE_COUNTERS_FILE))
        return true;
    double seconds;
    const char *text = snapshot_read(snapshot, ROCE_COUNTERS_FILE, error),
               *before = snapshot_earlier(snapshot, ROCE_COUNTERS_FILE, &seconds);
    g_autoptr(json_t) now = text ? roce_counters_parse(text, error) : NULL,
                      earlier = before ? roce_counters_parse(before, NULL) : NULL;
    FOR_EACH (const RocePort, rail, now ? rails : NULL) {
        json_t *sources = json_object_get(now, rail->name);
        g_autoptr(json_t) growth = growth_of(sources, json_object_get(earlier, rail->name));
        if (planned && !json_at(sources, "sysfs"))
            findings_join(findings, CODE_ROCE_UNKNOWN, rail->name, "its counters cannot be read");
        judge_growth(rail->name, growth, seconds, findings);
    }
    return now;
}
