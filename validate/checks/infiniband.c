/* The fabric's ports are all up at their rate, are not gathering errors, and can reach GPU memory. */
#include "base/text.h"
#include "validate/checks/gpu.h"
#include "validate/parse/ib_ports.h"
#include "validate/parse/lines.h"
#include "validate/parse/pci.h"
#include "validate/parse/versions.h"

#define PORTS_FILE "infiniband.txt"
#define COUNTERS_FILE "counters-infiniband.txt"
#define GPUDIRECT_FILE "gpudirect.txt"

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

static bool applies(const Host *host)
{
    if (expect_value(host, EXPECT_INFINIBAND_COUNT))
        return expect_int(host, EXPECT_INFINIBAND_COUNT) > 0;
    return expect_has_group(host, EXPECT_INFINIBAND_COUNT);
}

static json_t *read_ports(const Snapshot *snapshot, const char *file, GError **error)
{
    const char *text = snapshot_read(snapshot, file, error);
    return text ? ib_ports_parse(text, file, error) : NULL;
}

static bool is_active(const json_t *port)
{
    const char *physical = json_text(port, "phys_state");
    return json_quantity(port, "state") == 4 && (!physical || strstr(physical, "LinkUp"));
}

/* The ports of this link layer, on the adapters that are listed if any are. */
static json_t *ports_of_layer(json_t *all, const char *layer, const json_t *devices)
{
    json_t *chosen = json_object(), *port;
    const char *name;
    g_auto(GStrv) listed = json_array_size(devices) ? json_to_words(devices) : NULL;
    json_object_foreach (all, name, port)
        if (same(json_text(port, "link_layer"), layer) &&
            (!listed || g_strv_contains((const char *const *)listed, json_text(port, "device"))))
            json_object_set(chosen, name, port);
    return chosen;
}

/* Of the active ports on boards like this port's, or of all for NULL. A port that is down still shows a rate.
 */
static double top_rate(json_t *ports, const json_t *like)
{
    double top = 0;
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port)
        if (is_active(port) &&
            (!like || g_strcmp0(json_text(port, "board_id"), json_text(like, "board_id")) == 0))
            top = MAX(top, json_quantity(port, "rate"));
    return top;
}

static json_t *sound_ports(json_t *ports, double rate)
{
    json_t *sound = json_object(), *port;
    const char *name;
    json_object_foreach (ports, name, port)
        if (is_active(port) && json_quantity(port, "rate") >= (rate ? rate : top_rate(ports, port)))
            json_object_set(sound, name, port);
    return sound;
}

static void judge_port(const char *name, const json_t *port, double rate, const json_t *firmware,
                       GPtrArray *findings)
{
    const char *state = json_text(port, "state"), *physical = json_text(port, "phys_state"),
               *seen = json_text(port, "rate"), *version = json_text(port, "fw_ver");
    bool lacks_version = !version && json_array_size(firmware);
    if (state && !is_active(port))
        findings_add(findings,
                     text_matches(state, "INIT|ARMED") && text_matches(physical, "LinkUp")
                         ? CODE_INFINIBAND_NO_MANAGER
                         : CODE_INFINIBAND_DOWN,
                     name, "its state is '%s' and its physical state '%s', expected ACTIVE and LinkUp", state,
                     physical ? physical : "");
    else if (!state || !seen || !g_ascii_isdigit(*seen) || lacks_version)
        findings_add(findings, CODE_INFINIBAND_UNKNOWN, name, "its %s is not reported",
                     !state          ? "state"
                     : lacks_version ? "firmware"
                                     : "rate");
    else if (json_quantity(port, "rate") < rate)
        findings_add(findings, CODE_INFINIBAND_SLOW, name, "it runs at %s, expected %g Gb/sec", seen, rate);
    if (version && !versions_allow(firmware, version)) {
        g_autofree char *expected = versions_text(firmware);
        finding_set_values(findings_add(findings, CODE_INFINIBAND_FIRMWARE, name,
                                        "firmware is %s, expected %s", version, expected),
                           expected, version);
    }
}

static char *names_of(json_t *ports)
{
    GString *names = g_string_new(NULL);
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", name);
    return g_string_free(names, FALSE);
}

/* Judges the count, and gives the ports that matter. With enough sound ports, the others are spare. */
static json_t *choose_ports(json_t *all, const Host *host, GPtrArray *findings)
{
    bool roce = expect_flag(host, EXPECT_INFINIBAND_ROCE, false);
    const char *layer = roce ? "Ethernet" : "InfiniBand", *other_layer = roce ? "InfiniBand" : "Ethernet";
    const json_t *devices = expect_value(host, EXPECT_INFINIBAND_DEVICES);
    g_autoptr(json_t) ports = ports_of_layer(all, layer, devices),
                      others = ports_of_layer(all, other_layer, devices),
                      sound = sound_ports(ports, expect_quantity(host, EXPECT_INFINIBAND_RATE));
    size_t count = expect_value(host, EXPECT_INFINIBAND_COUNT)
                       ? (size_t)expect_int(host, EXPECT_INFINIBAND_COUNT)
                       : json_array_size(devices);
    if (json_object_size(ports) < MAX(count, 1)) {
        g_autofree char *found = names_of(ports), *wrong = names_of(others);
        findings_add(findings, CODE_INFINIBAND_MISSING, "ports", "expected %zu %s ports, found %zu%s%s%s%s",
                     MAX(count, 1), layer, json_object_size(ports), *found ? ": " : "", found,
                     *wrong ? "; of the other link layer: " : "", wrong);
    } else if (expect_value(host, EXPECT_INFINIBAND_COUNT) && json_object_size(sound) > count) {
        findings_add(findings, CODE_INFINIBAND_EXTRA, "ports", "expected %zu %s ports, and %zu are up", count,
                     layer, json_object_size(sound));
    }
    return json_incref(count && json_object_size(sound) >= count ? sound : ports);
}

/* A port has one finding of each code, which names all its counters. */
static void report_counter(GPtrArray *findings, Code code, const char *port, const char *message)
{
    FOR_EACH (Finding, finding, findings)
        if (finding_is(finding, code) && same(finding->subject, port)) {
            g_autofree char *longer = g_strconcat(finding->message, "; ", message, NULL);
            set_text(&finding->message, longer);
            return;
        }
    findings_add(findings, code, port, "%s", message);
}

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
        report_counter(findings, grew ? limits[i].code : CODE_INFINIBAND_SATURATED, port, message);
    }
}

/* A snapshot made by hand may have the counters among the ports' files, or none. */
static bool judge_counters(const CheckInput *evidence, json_t *ports, GPtrArray *findings, GError **error)
{
    const Snapshot *snapshot = evidence->snapshot;
    bool apart = snapshot_expects(snapshot, COUNTERS_FILE);
    double seconds;
    const char *before = snapshot_earlier(snapshot, COUNTERS_FILE, &seconds), *name;
    g_autoptr(json_t) now = apart ? read_ports(snapshot, COUNTERS_FILE, error) : json_incref(ports);
    g_autoptr(json_t) earlier =
        now && before ? ib_ports_parse(before, "the earlier " COUNTERS_FILE, error) : NULL;
    if (!now || (before && !earlier))
        return false;
    json_t *port;
    json_object_foreach (ports, name, port) {
        const json_t *counters = json_at(json_object_get(now, name), "counters");
        if (!is_active(port))
            continue;
        /* A port that the firmware owns has none, and only a profile tells it from the others. */
        if (apart && applies(evidence->host) && same(json_text(port, "link_layer"), "InfiniBand") &&
            !text_matches(json_text(counters, "link_downed"), "^\\d"))
            report_counter(findings, CODE_INFINIBAND_UNKNOWN, name, "its error counters cannot be read");
        judge_growth(name, counters, json_at(json_object_get(earlier, name), "counters"), seconds, findings);
    }
    return true;
}

/* dma-buf needs no module, but the open driver and Linux 5.12. */
static bool has_gpudirect(const char *text)
{
    return text_matches(text, "(?m)^(nvidia_peermem|nv_peer_mem)\\s") ||
           (strstr(text, "Open Kernel Module") &&
            text_matches(text, "(?m)^kernel=(5\\.(1[2-9]|[2-9]\\d)|[6-9]\\.|\\d\\d)"));
}

static bool judge_gpudirect(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    if (!expect_flag(evidence->host, EXPECT_INFINIBAND_GPUDIRECT, profile_has_gpus(evidence->host)) ||
        !snapshot_expects(evidence->snapshot, GPUDIRECT_FILE))
        return true;
    const char *text = snapshot_read(evidence->snapshot, GPUDIRECT_FILE, error);
    if (!text)
        return false;
    if (!g_str_has_suffix(text, "\n"))
        return fail(error, ERR_INPUT, GPUDIRECT_FILE " is cut short");
    if (!has_gpudirect(text))
        findings_add(findings, CODE_INFINIBAND_GPUDIRECT, "nvidia_peermem",
                     "nvidia_peermem is not loaded, and the driver and kernel show no support for dma-buf");
    return true;
}

static gint64 lanes_of(const json_t *port)
{
    const char *rate = json_text(port, "rate"), *bracket = rate ? strchr(rate, '(') : NULL;
    return bracket ? g_ascii_strtoll(bracket + 1, NULL, 10) : 0;
}

/* Storage may be on a slower fabric than the GPUs. But a port that alone has lost lanes, or more than half of
 * the rate, has not come up as it should. */
static bool has_fallen_back(json_t *ports, const json_t *port)
{
    double rate = json_quantity(port, "rate");
    bool fallen = false;
    const char *name;
    json_t *twin;
    json_object_foreach (ports, name, twin) {
        if (twin == port || !is_active(twin) ||
            g_strcmp0(json_text(twin, "board_id"), json_text(port, "board_id")) != 0)
            continue;
        if (json_quantity(twin, "rate") == rate && lanes_of(port) > 1)
            return false;
        if (json_quantity(twin, "rate") > rate)
            fallen |= lanes_of(port) < lanes_of(twin) || 2 * rate < json_quantity(twin, "rate");
    }
    return fallen;
}

/* With no profile, a port that has no link may have no cable. One that had a link is missed by the tally. */
static bool judge_unasked(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    g_autoptr(json_t) all = read_ports(evidence->snapshot, PORTS_FILE, error),
                      ports = ports_of_layer(all, "InfiniBand", NULL);
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port) {
        double top = top_rate(ports, port);
        if (!is_active(port) && !text_matches(json_text(port, "phys_state"), "LinkUp|Recovery"))
            continue;
        bool fallen = has_fallen_back(ports, port);
        judge_port(name, port, fallen ? top : 0, NULL, findings);
        if (!fallen && is_active(port) && json_quantity(port, "rate") < top)
            findings_add(findings, CODE_INFINIBAND_UNEVEN, name,
                         "it runs at %s, and a like adapter at %g Gb/sec", json_text(port, "rate"), top);
    }
    return all && judge_counters(evidence, ports, findings, error);
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    if (!applies(evidence->host))
        return judge_unasked(evidence, findings, error);
    const Host *host = evidence->host;
    g_autoptr(json_t) all = read_ports(evidence->snapshot, PORTS_FILE, error);
    g_autoptr(json_t) ports = all ? choose_ports(all, host, findings) : NULL;
    double rate = expect_quantity(host, EXPECT_INFINIBAND_RATE);
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port)
        judge_port(name, port, rate ? rate : top_rate(ports, port),
                   expect_value(host, EXPECT_INFINIBAND_FIRMWARE), findings);
    bool read = all && judge_counters(evidence, ports, findings, error);
    read &= judge_gpudirect(evidence, findings, read ? error : NULL);
    if (read && !expect_value(host, EXPECT_INFINIBAND_COUNT) &&
        !json_array_size(expect_value(host, EXPECT_INFINIBAND_DEVICES)) &&
        !g_str_has_prefix(snapshot_read(evidence->snapshot, PORTS_FILE, NULL), "begin\n"))
        return fail(error, ERR_INPUT,
                    "without expect.infiniband.count, " PORTS_FILE " may be cut short unseen");
    return read;
}

static gint64 sum_active_ports(const Snapshot *snapshot, bool rates)
{
    g_autoptr(json_t) all = read_ports(snapshot, PORTS_FILE, NULL),
                      ports = ports_of_layer(all, "InfiniBand", NULL);
    double sum = 0;
    const char *name;
    json_t *port;
    json_object_foreach (ports, name, port)
        if (is_active(port))
            sum += rates ? CLAMP(json_quantity(port, "rate"), 0, 1e6) : 1;
    return all ? (gint64)sum : -1;
}

static gint64 count_ports(const Snapshot *snapshot)
{
    return sum_active_ports(snapshot, false);
}

static gint64 total_rate(const Snapshot *snapshot)
{
    return sum_active_ports(snapshot, true);
}

static bool finds_hardware(const CheckInput *evidence)
{
    if (expect_has_group(evidence->host, EXPECT_INFINIBAND_COUNT))
        return false;
    const char *text = snapshot_output(evidence->snapshot, PORTS_FILE, &(int){0});
    return snapshot_timed_out(evidence->snapshot, PORTS_FILE) || same(text, "begin\n") ||
           text_matches(text, "/link_layer:\\s*InfiniBand");
}

/* A known-good host's fabric is its fastest active ports. Many servers' ordinary NICs could do RoCE, so
 * Ethernet counts only where there is such a port for each GPU. */
static json_t *fabric_ports(const Snapshot *snapshot)
{
    g_autoptr(json_t) all = read_ports(snapshot, PORTS_FILE, NULL),
                      native = ports_of_layer(all, "InfiniBand", NULL);
    if (top_rate(native, NULL) > 0)
        return sound_ports(native, top_rate(native, NULL));
    g_autoptr(json_t) ethernet = ports_of_layer(all, "Ethernet", NULL),
                      fastest = sound_ports(ethernet, top_rate(ethernet, NULL)),
                      bus = sysfs_read(snapshot, "pci.txt", NULL);
    int gpus = pci_count_nvidia(bus).gpus;
    return gpus > 1 && json_object_size(fastest) >= (size_t)gpus ? g_steal_pointer(&fastest) : NULL;
}

static json_t *values_of(json_t *ports, const char *file)
{
    json_t *values = json_array(), *port;
    const char *name;
    json_object_foreach (ports, name, port)
        versions_add(values, json_text(port, file));
    return values;
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    g_autoptr(json_t) ports = fabric_ports(snapshot), firmware = values_of(ports, "fw_ver");
    if (!ports)
        return;
    json_t *group = json_pack("{sI sI}", "count", (json_int_t)json_object_size(ports), "rate",
                              (json_int_t)top_rate(ports, NULL));
    const char *modules = snapshot_read(snapshot, GPUDIRECT_FILE, NULL);
    if (json_array_size(firmware))
        json_object_set(group, "firmware", firmware);
    if (same(json_text(json_object_iter_value(json_object_iter(ports)), "link_layer"), "Ethernet"))
        json_put(group, "roce", "true");
    if (modules && text_matches(modules, "(?m)^nvidia\\s") && !has_gpudirect(modules))
        json_put(group, "gpudirect", "false");
    json_object_set_new(expect, "infiniband", group);
}

static void add_traits(const Snapshot *snapshot, json_t *traits)
{
    static const char *const files[][2] = {{"InfiniBand firmware", "fw_ver"},
                                           {"InfiniBand board", "board_id"}};
    g_autoptr(json_t) ports = fabric_ports(snapshot);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(json_t) values = values_of(ports, files[i][1]);
        g_autofree char *text = versions_text(values);
        json_put(traits, files[i][0], *text ? text : NULL);
    }
}

static bool states_ports(const Host *host)
{
    return expect_value(host, EXPECT_INFINIBAND_COUNT) || expect_value(host, EXPECT_INFINIBAND_DEVICES);
}

static bool states_rate(const Host *host)
{
    return states_ports(host) || expect_value(host, EXPECT_INFINIBAND_RATE);
}

static const PartCount counts[] = {
    {
        .name = "ports",
        .count = count_ports,
        .is_stated = states_ports,
        .stated_by = "expect.infiniband.count",
        .code = CODE_INFINIBAND_DOWN,
        .also_explained_by = CODES(CODE_INFINIBAND_MISSING, CODE_INFINIBAND_NO_MANAGER),
        .subject = "ports",
        .things = "active ports",
        .trait = "InfiniBand ports",
        .peers = PEERS_PORTS,
    },
    {
        .name = "rate",
        .count = total_rate,
        .is_stated = states_rate,
        .stated_by = "expect.infiniband.rate",
        .code = CODE_INFINIBAND_SLOW,
        .also_explained_by = CODES(CODE_INFINIBAND_MISSING, CODE_INFINIBAND_DOWN, CODE_INFINIBAND_NO_MANAGER),
        .subject = "ports",
        .things = "Gb/s over all ports",
        .trait = "InfiniBand Gb/s",
    },
    {0},
};

const Check infiniband_check = {
    .name = "infiniband",
    .probe = "probe-infiniband.sh",
    .applies = applies,
    .finds_hardware = finds_hardware,
    .judge = judge,
    .learn = learn,
    .add_traits = add_traits,
    .counts = counts,
    .unknown = CODE_INFINIBAND_UNKNOWN,
    .when_skipped = "the host shows no InfiniBand port, or expect.infiniband.count is 0",
    .when_unasked = "ports that have never had a link, the planned rate, "
                    "firmware and GPUDirect, which need expect.infiniband",
};
