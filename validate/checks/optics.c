/* The modules of the ports that have a link are not too hot, their lanes have the right light, and the links
 * lose no bits. Unless the profile asks for it, a host is never kept out for want of a reading. */
#include "base/text.h"
#include "validate/checks.h"
#include "validate/parse/module.h"
#include "validate/parse/port_outputs.h"

#include <math.h>

#define OPTICS_FILE "optics.txt"
#define SAVED_PREFIX "optics-" /* of one port's file in a snapshot made by hand */

/* The temperatures and the margin are sichek's. */
#define HOT 75
#define WARM_BELOW_HOT 10
#define WARM_BELOW_LIMIT 5
#define LEAST_LIMIT 40 /* a lower limit, and a higher reading, come from a module with no sensor */
#define MOST_TEMPERATURE 127
#define MARGIN_DB 1
#define DARK_DBM (-30)

#define MOST_EFFECTIVE_BER 1e-12 /* what Ethernet and InfiniBand promise */
#define MOST_SYMBOL_BER 1e-14    /* UFM's */
#define MOST_RAW_BER 1e-5        /* RS(544,514) gives out at 2.4e-4 */
#define BAD_SIGNAL_BER 1e-7      /* below this, Oracle's checks overrule the firmware's complaint */
#define FEW_ERRORS 10            /* just after the counters were cleared, fewer make a ratio by chance */

static bool applies(const Host *host)
{
    return expect_flag(host, EXPECT_OPTICS_READ, false);
}

static void add_saved_ports(const Snapshot *snapshot, json_t *ports)
{
    g_autoptr(GPtrArray) names = snapshot_names(snapshot, SAVED_PREFIX "*.*");
    FOR_EACH (const char, name, names) {
        const char *start = name + strlen(SAVED_PREFIX), *text = snapshot_output(snapshot, name, &(int){0});
        g_autofree char *port = g_utf8_make_valid(start, strrchr(name, '.') - start);
        if (text)
            json_object_set_new(ports, port,
                                json_pack("{s{so}}", "saved output", "text", json_from_text(text)));
    }
}

static json_t *parse_ports(const Snapshot *snapshot, const char *file, GError **error)
{
    json_t *ports = json_object();
    add_saved_ports(snapshot, ports);
    if (json_object_size(ports))
        return ports;
    json_decref(ports);
    const char *text = snapshot_read(snapshot, file, error);
    return text ? port_outputs_parse(text, file, error) : NULL;
}

static json_t *read_ports(const Snapshot *snapshot, GError **error)
{
    return snapshot_parse(snapshot, OPTICS_FILE, parse_ports, error);
}

/* In rising order of what they tell. */
typedef enum {
    PORT_NO_TOOL,   /* it is not installed, or needs root */
    PORT_NO_MODULE, /* the driver has none to show: twisted pair, a backplane, or a virtual NIC */
    PORT_TROUBLE,
    PORT_READ,
} PortState;

typedef struct {
    PortState state;
    Module module; /* with PORT_READ */
    char *trouble; /* why it, or a part of it, could not be read; may be NULL */
} Reading;

static void reading_clear(Reading *reading)
{
    g_clear_pointer(&reading->trouble, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

static Reading read_output(const char *tool, const json_t *output)
{
    const char *text = json_text(output, "text");
    gint64 status = json_int(output, "status");
    if (status == STATUS_TIMED_OUT)
        return (Reading){PORT_TROUBLE, .trouble = g_strdup_printf("%s did not finish in time", tool)};
    if (status == STATUS_NO_TOOL)
        return (Reading){PORT_NO_TOOL, .trouble = g_strdup_printf("%s is not installed", tool)};
    g_autoptr(GError) error = NULL;
    Reading reading = {.state = PORT_READ};
    if (module_parse(text, &reading.module, &error))
        return reading;
    reading.trouble = g_strdup_printf("%s: %s", tool, error->message);
    if (!isnan(reading.module.temperature) || !isnan(reading.module.effective.ratio))
        return reading;
    if (text_matches(text, "permission denied|not permitted|\\broot\\b|sudo"))
        reading.state = PORT_NO_TOOL;
    else
        reading.state = same(tool, "ethtool") ? PORT_NO_MODULE : PORT_TROUBLE;
    return reading;
}

/* From the tool that tells most. */
static Reading read_port(json_t *tools)
{
    Reading best = {0};
    const char *tool;
    json_t *output;
    json_object_foreach (tools, tool, output) {
        Reading next = read_output(tool, output);
        if (best.state > next.state || (best.trouble && best.state == next.state)) {
            reading_clear(&next);
            continue;
        }
        reading_clear(&best);
        best = next;
    }
    return best;
}

static void judge_temperature(const Host *host, const char *port, const Module *module, GPtrArray *findings)
{
    double hot = expect_value(host, EXPECT_OPTICS_TEMPERATURE)
                     ? expect_quantity(host, EXPECT_OPTICS_TEMPERATURE)
                     : HOT;
    double warm = hot - WARM_BELOW_HOT, seen = module->temperature;
    if (module->temperature_limit >= LEAST_LIMIT) {
        hot = MIN(hot, module->temperature_limit);
        warm = MIN(warm, module->temperature_limit - WARM_BELOW_LIMIT);
    }
    if (seen >= warm && seen <= MOST_TEMPERATURE)
        findings_add(findings, seen >= hot ? CODE_OPTICS_HOT : CODE_OPTICS_WARM, port,
                     "its module is at %.4g C, and the limit is %.4g C", seen, hot);
}

static bool is_lit(const Light *light, int lane)
{
    return lane < light->count && light->lanes[lane] > DARK_DBM;
}

/* The lanes that the link uses, as bits. A module may have more lanes than its link, as on a breakout, and
 * fewer fibres than electrical lanes. The link is up, so it uses the block of 1, 2, 4 or 8 lanes that holds
 * those which receive. Within a known width it also uses those which send. */
static guint lanes_in_use(const Module *module)
{
    int count = module->width ? module->width : MODULE_MAX_LANES, first = -1, last = -1, size = 1;
    guint sending = 0;
    for (int lane = 0; lane < count; lane++) {
        if (is_lit(&module->sent, lane))
            sending |= 1U << lane;
        if (!is_lit(&module->received, lane))
            continue;
        first = first < 0 ? lane : first;
        last = lane;
    }
    if (first < 0)
        return module->width ? sending : 0;
    while (first / size != last / size)
        size *= 2;
    guint block = ((1U << size) - 1) << (first / size * size);
    return module->width ? (block | sending) & ((1U << count) - 1) : block;
}

/* A port has one finding of each code, which names all its lanes. */
static void report_lane(GPtrArray *findings, Code code, const char *port, const char *verb, int lane,
                        double level, double limit)
{
    g_autofree char *message =
        g_strdup_printf("lane %d %s %.2f dBm, and the module's limit is %.2f", lane + 1, verb, level, limit);
    findings_join(findings, code, port, message);
}

/* A module that shows no light at all on a working link does not measure it. */
static void judge_light(const char *port, const char *verb, const Light *light, guint used,
                        GPtrArray *findings)
{
    bool measures = false;
    for (int lane = 0; lane < light->count; lane++)
        measures |= is_lit(light, lane);
    for (int lane = 0; measures && lane < light->count; lane++) {
        double level = light->lanes[lane];
        if (!(used >> lane & 1))
            continue;
        if (level < light->low)
            report_lane(findings, CODE_OPTICS_DIM, port, verb, lane, level, light->low);
        else if (level > light->high)
            report_lane(findings, CODE_OPTICS_BRIGHT, port, verb, lane, level, light->high);
        else if (level < light->low + MARGIN_DB || (level < light->low_warning && !isnan(light->low)))
            report_lane(findings, CODE_OPTICS_MARGINAL, port, verb, lane, level, light->low);
        else if (level > light->high - MARGIN_DB)
            report_lane(findings, CODE_OPTICS_MARGINAL, port, verb, lane, level, light->high);
    }
}

static bool judge_ratio(const char *port, const char *kind, BitErrors seen, double most, Code code,
                        GPtrArray *findings)
{
    if (!(seen.ratio > most) || (seen.errors > 0 && seen.errors < FEW_ERRORS))
        return false;
    g_autofree char *message =
        g_strdup_printf("its %s bit error ratio is %.2g, above %.2g", kind, seen.ratio, most);
    findings_join(findings, code, port, message);
    return true;
}

static void judge_module(const Host *host, const char *port, const Module *module, GPtrArray *findings)
{
    guint used = module->lacks_light ? 0 : lanes_in_use(module);
    judge_temperature(host, port, module, findings);
    judge_light(port, "receives", &module->received, used, findings);
    judge_light(port, "sends", &module->sent, used, findings);
    bool errs =
        judge_ratio(port, "effective", module->effective, MOST_EFFECTIVE_BER, CODE_OPTICS_ERRORS, findings);
    errs |= judge_ratio(port, "symbol", module->symbol, MOST_SYMBOL_BER, CODE_OPTICS_ERRORS, findings);
    if (!errs)
        judge_ratio(port, "raw", module->raw, module->has_bad_signal ? BAD_SIGNAL_BER : MOST_RAW_BER,
                    CODE_OPTICS_NOISY, findings);
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    bool asked = applies(evidence->host), has_answer = false;
    g_autoptr(GError) trouble = NULL;
    g_autoptr(json_t) ports = read_ports(evidence->snapshot, asked ? error : &trouble);
    if (trouble)
        findings_add(findings, CODE_OPTICS_UNREADABLE, "ports", "%s", trouble->message);
    const char *port;
    json_t *tools;
    json_object_foreach (ports, port, tools) {
        g_auto(Reading) reading = read_port(tools);
        if (reading.state == PORT_READ && !reading.module.is_down)
            judge_module(evidence->host, port, &reading.module, findings);
        if (reading.state == PORT_NO_MODULE)
            continue;
        has_answer = true;
        if (reading.trouble && (asked || reading.state != PORT_NO_TOOL))
            findings_add(findings, asked ? CODE_OPTICS_UNKNOWN : CODE_OPTICS_UNREADABLE, port, "%s",
                         reading.trouble);
    }
    if (asked && ports && !has_answer)
        return fail(error, ERR_INPUT, "no port that has a link shows a module");
    return ports || !asked;
}

static bool finds_hardware(const CheckInput *evidence)
{
    if (!expect_flag(evidence->host, EXPECT_OPTICS_READ, true))
        return false;
    g_autoptr(json_t) ports = read_ports(evidence->snapshot, NULL);
    const char *port;
    json_t *tools;
    json_object_foreach (ports, port, tools) {
        g_auto(Reading) reading = read_port(tools);
        if (reading.state >= PORT_TROUBLE)
            return true;
    }
    return !ports && text_matches(snapshot_output(evidence->snapshot, OPTICS_FILE, &(int){0}), "(?m)^== ");
}

/* A module that is no longer read has not been shown to be sound. */
static bool overlooks(const CheckInput *evidence, G_GNUC_UNUSED const json_t *asked, const Finding *open)
{
    if (!open->subject || finding_is(open, CODE_OPTICS_UNKNOWN) || finding_is(open, CODE_OPTICS_UNREADABLE))
        return false;
    g_autoptr(json_t) ports = read_ports(evidence->snapshot, NULL);
    g_auto(Reading) reading = read_port(json_object_get(ports, open->subject));
    if (reading.state != PORT_READ || reading.module.is_down)
        return true;
    return finding_is(open, CODE_OPTICS_ERRORS) && isnan(reading.module.effective.ratio);
}

const Check optics_check = {
    .name = "optics",
    .probe = "probe-optics.sh",
    .probe_may_hang = true,
    .applies = applies,
    .finds_hardware = finds_hardware,
    .judge = judge,
    .overlooks = overlooks,
    .unknown = CODE_OPTICS_UNKNOWN,
    .when_skipped = "neither mlxlink nor ethtool shows a module, or expect.optics.read is false",
};
