#include "validate/checks/infiniband/counters.h"

#include "base/text.h"
#include "validate/checks/infiniband/rails.h"
#include "validate/parse/ib_ports.h"

#define COUNTERS_FILE "counters-infiniband.txt"
#define BUSY_BYTES 1e10
#define BYTES_PER_COUNT 4 /* of port_xmit_data */

/* The rates are NVSentinel's. Readings closer than `shortest` count as that far apart, so that one stray
 * error is no rate. A narrow counter stops at `top`. */
static const struct {
    const char *counter;
    double per_second, shortest, top;
    Code code;
} limits[] = {
    {"link_downed", 0, 0, 255, CODE_INFINIBAND_ERRORS},
    {"local_link_integrity_errors", 0, 0, 0, CODE_INFINIBAND_ERRORS},
    {"excessive_buffer_overrun_errors", 0, 0, 0, CODE_INFINIBAND_ERRORS},
    {"symbol_error", 120.0 / 3600, 300, 65535, CODE_INFINIBAND_ERRORS},
    {"link_error_recovery", 5.0 / 60, 60, 255, CODE_INFINIBAND_NOISY},
    {"port_rcv_errors", 10, 1, 65535, CODE_INFINIBAND_NOISY},
    {"port_xmit_discards", 100, 1, 65535, CODE_INFINIBAND_NOISY},
};

static void judge_growth(const char *port, const json_t *now, const json_t *before, double seconds,
                         GPtrArray *findings)
{
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        const char *counter = limits[i].counter;
        double is = json_quantity(now, counter), was = json_quantity(before, counter);
        double growth = is >= was ? is - was : is; /* it was cleared in between */
        bool grew =
            json_at(before, counter) && growth > limits[i].per_second * MAX(seconds, limits[i].shortest);
        if (!grew && !(is && is == limits[i].top))
            continue;
        g_autofree char *message =
            grew ? g_strdup_printf("%s grew by %.0f in %.0f s", counter, growth, seconds)
                 : g_strdup_printf("%s is stuck at %.0f", counter, is);
        findings_join(findings, grew ? limits[i].code : CODE_INFINIBAND_SATURATED, port, message);
    }
}

static json_t *read_counters(const Snapshot *snapshot, GError **error)
{
    const char *text = snapshot_read(snapshot, COUNTERS_FILE, error);
    return text ? ib_ports_parse(text, COUNTERS_FILE, error) : NULL;
}

/* A snapshot made by hand may have the counters among the ports' files, or none. */
bool ib_judge_counters(const Snapshot *snapshot, json_t *ports, bool planned, GPtrArray *findings,
                       GError **error)
{
    bool apart = snapshot_expects(snapshot, COUNTERS_FILE);
    double seconds;
    const char *before = snapshot_earlier(snapshot, COUNTERS_FILE, &seconds), *name;
    g_autoptr(json_t) now = apart ? read_counters(snapshot, error) : json_incref(ports);
    g_autoptr(json_t) earlier =
        now && before ? ib_ports_parse(before, "the earlier " COUNTERS_FILE, error) : NULL;
    if (!now || (before && !earlier))
        return false;
    json_t *port;
    json_object_foreach (ports, name, port) {
        const json_t *counters = json_at(json_object_get(now, name), "counters");
        if (!port_is_active(port))
            continue;
        /* A port that the firmware owns has none, and only a profile tells it from the others. */
        if (apart && planned && same(json_text(port, "link_layer"), "InfiniBand") &&
            !text_matches(json_text(counters, "link_downed"), "^\\d"))
            findings_join(findings, CODE_INFINIBAND_UNKNOWN, name, "its error counters cannot be read");
        judge_growth(name, counters, json_at(json_object_get(earlier, name), "counters"), seconds, findings);
    }
    return true;
}

bool ib_port_was_busy(const Snapshot *snapshot, const char *port)
{
    double seconds;
    const char *before = snapshot_earlier(snapshot, COUNTERS_FILE, &seconds),
               *sent = "counters/port_xmit_data";
    g_autoptr(json_t) now = read_counters(snapshot, NULL),
                      earlier = before ? ib_ports_parse(before, COUNTERS_FILE, NULL) : NULL;
    const json_t *is = json_object_get(now, port), *was = json_object_get(earlier, port);
    return json_at(was, sent) &&
           (json_quantity(is, sent) - json_quantity(was, sent)) * BYTES_PER_COUNT >= BUSY_BYTES;
}
