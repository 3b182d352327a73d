/* The sockets and threads are all there, and nothing holds their frequency down. */
#include "validate/checks.h"
#include "validate/parse/lines.h"
#include "validate/parts.h"

#define NEAR 0.97 /* of a frequency; firmware and kernels round them differently */
/* Of the top frequency, a busy core reaches this much even when all the others work too. */
#define BUSY_SHARE 0.6

typedef struct {
    int sockets, threads;
    double top; /* MHz */
} Processors;

static bool applies(const Host *host)
{
    return expect_has_group(host, EXPECT_CPU_COUNT);
}

/* "CPU(s)" counts those that are offline too. */
static Processors read_lscpu(const char *text)
{
    g_autofree char *online = lines_find(text, "^\\h*On-line CPU\\(s\\) list:(.+)$");
    return (Processors){(int)lines_number(text, "^\\h*(?:CPU s|S)ocket\\(s\\):\\h*(\\d{1,4})$"),
                        lines_count_ranges(online), lines_number(text, "^\\h*CPU max MHz:\\h*(\\d+)")};
}

/* The cpufreq files of each CPU, by its name. */
static json_t *read_policies(const char *text)
{
    json_t *policies = json_object();
    g_autoptr(GPtrArray) rows = lines_rows(text, "/((?:cpu|policy)\\d+)/(?:cpufreq/)?(\\w+):(.*)$");
    FOR_EACH (char *, row, rows) {
        if (!json_object_get(policies, row[0]))
            json_object_set_new(policies, row[0], json_object());
        json_put(json_object_get(policies, row[0]), row[1], row[2]);
    }
    return policies;
}

static double mhz(const json_t *policy, const char *file)
{
    return json_text(policy, file) ? (double)g_ascii_strtoll(json_text(policy, file), NULL, 10) / 1000 : 0;
}

/* The most that scaling_max_freq can be set to. A driver that lists its steps, fastest first, boosts past
 * them unasked, and counts that in cpuinfo_max_freq alone. */
static double highest_setting(const json_t *policy)
{
    double step = mhz(policy, "scaling_available_frequencies"), most = mhz(policy, "cpuinfo_max_freq");
    return step > 0 && step < most ? step : most;
}

static double top_frequency(json_t *policies)
{
    double top = 0;
    const char *name;
    json_t *policy;
    json_object_foreach (policies, name, policy)
        top = MAX(top,
                  mhz(policy, json_at(policy, "cpuinfo_max_freq") ? "cpuinfo_max_freq" : "scaling_max_freq"));
    return top;
}

static bool judge_count(const Host *host, ExpectKey key, const char *things, int seen, GPtrArray *findings,
                        GError **error)
{
    int wanted = (int)expect_int(host, key);
    if (!seen)
        return !wanted || fail(error, ERR_INPUT, "lscpu.txt does not count the %s", things);
    if (wanted && seen != wanted)
        findings_add(findings, CODE_CPU_COUNT, things, "there are %d %s, expected %d", seen, things, wanted);
    return true;
}

static void report_cap(GPtrArray *findings, Code code, const char *what, double seen, double wanted)
{
    g_autofree char *expected = g_strdup_printf("%.0f MHz", wanted),
                    *found = g_strdup_printf("%.0f MHz", seen);
    if (!findings_find(findings, CODE_CPU_CAPPED))
        finding_set_values(
            findings_add(findings, code, "frequency", "%s %s, expected %s", what, found, expected), expected,
            found);
}

static void judge_policies(json_t *policies, const Host *host, GPtrArray *findings)
{
    const char *governor = json_string_value(expect_value(host, EXPECT_CPU_GOVERNOR)), *name;
    if (!governor)
        governor = "performance";
    double frequency = expect_quantity(host, EXPECT_CPU_FREQUENCY);
    json_t *policy;
    json_object_foreach (policies, name, policy) {
        double limit = mhz(policy, "scaling_max_freq"), wanted = highest_setting(policy);
        g_autofree char *what = g_strdup_printf("%s is limited to", name);
        wanted = frequency ? MIN(wanted, frequency) : wanted;
        if (limit && limit < NEAR * wanted)
            report_cap(findings, CODE_CPU_CAPPED, what, limit, wanted);
        const char *seen = json_text(policy, "scaling_governor");
        if (applies(host) && seen && !same(seen, governor) && !findings_find(findings, CODE_CPU_GOVERNOR))
            findings_add(findings, CODE_CPU_GOVERNOR, "governor", "%s has the governor %s, expected %s", name,
                         seen, governor);
    }
}

/* A cap in the BIOS lowers the kernel's maximum, or takes cpufreq away; a power cap shows only on a busy
 * core. */
static bool judge_frequency(const char *cpufreq, double top, double wanted, GPtrArray *findings,
                            GError **error)
{
    g_autoptr(GPtrArray) samples = lines_rows(cpufreq, "cpu MHz\\h*: (\\d+)");
    double busy = 0;
    FOR_EACH (char *, sample, samples)
        busy = MAX(busy, g_ascii_strtod(sample[0], NULL));
    if (top && top < NEAR * wanted)
        report_cap(findings, CODE_CPU_CAPPED, "the top frequency is", top, wanted);
    if (busy && busy < BUSY_SHARE * wanted)
        report_cap(findings, top ? CODE_CPU_SLOW : CODE_CPU_CAPPED, "a busy core runs at", busy, wanted);
    return top || busy || fail(error, ERR_INPUT, "the host reports no CPU frequency");
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    const Snapshot *snapshot = evidence->snapshot;
    const Host *host = evidence->host;
    const char *lscpu = NULL, *cpufreq = NULL;
    bool has_cpufreq = snapshot_expects(snapshot, "cpufreq.txt");
    if ((snapshot_expects(snapshot, "lscpu.txt") || !has_cpufreq) &&
        !(lscpu = lines_read(snapshot, "lscpu.txt", error)))
        return false;
    Processors seen = read_lscpu(lscpu);
    if (lscpu && !seen.threads)
        return fail(error, ERR_INPUT, "lscpu.txt lists no CPUs");
    if (lscpu && !(judge_count(host, EXPECT_CPU_THREADS, "threads", seen.threads, findings, error) &&
                   judge_count(host, EXPECT_CPU_COUNT, "sockets", seen.sockets, findings, error)))
        return false;
    if (has_cpufreq && !(cpufreq = lines_read(snapshot, "cpufreq.txt", error)))
        return false;
    g_autoptr(json_t) policies = read_policies(cpufreq);
    if (cpufreq && !json_object_size(policies) && !g_str_has_prefix(cpufreq, "begin\n"))
        return fail(error, ERR_INPUT, "cpufreq.txt lists no CPUs");
    bool no_turbo = lines_number(cpufreq, "/no_turbo:(\\d)") > 0;
    if (!applies(host) && no_turbo) /* which lowers the limits, and may be meant */
        return true;
    judge_policies(policies, host, findings);
    double top = top_frequency(policies), wanted = expect_quantity(host, EXPECT_CPU_FREQUENCY);
    if (!wanted && no_turbo)
        findings_add(findings, CODE_CPU_SLOW, "frequency", "turbo is switched off");
    return !wanted || judge_frequency(cpufreq, top ? top : seen.top, wanted, findings, error);
}

static bool finds_hardware(const CheckInput *evidence)
{
    const char *cpufreq = snapshot_read(evidence->snapshot, "cpufreq.txt", NULL);
    return cpufreq && strstr(cpufreq, "/scaling_max_freq:");
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    Processors seen = read_lscpu(lines_read(snapshot, "lscpu.txt", NULL));
    const char *cpufreq = lines_read(snapshot, "cpufreq.txt", NULL);
    g_autoptr(json_t) policies = read_policies(cpufreq);
    g_autofree char *governor = lines_find(cpufreq, "/scaling_governor:(\\w+)$");
    double top = top_frequency(policies);
    if (seen.threads)
        json_object_set_new(expect, "cpu",
                            json_pack("{so* si so* ss*}", "count",
                                      seen.sockets ? json_integer(seen.sockets) : NULL, "threads",
                                      seen.threads, "frequency",
                                      top >= 1 ? json_integer((json_int_t)top) : NULL, "governor", governor));
}

static void add_traits(const Snapshot *snapshot, json_t *traits)
{
    int threads = parts_threads(snapshot);
    json_give(traits, "cpu", parts_cpu_model(snapshot));
    if (threads)
        json_give(traits, "threads", g_strdup_printf("%d", threads));
}

const Check cpu_check = {
    .name = "cpu",
    .probe = "probe-cpu.sh",
    .applies = applies,
    .finds_hardware = finds_hardware,
    .judge = judge,
    .learn = learn,
    .add_traits = add_traits,
    .unknown = CODE_CPU_UNKNOWN,
    .when_skipped = "there is no expect.cpu, and the host shows no frequency limits",
    .when_unasked = "counts, top frequency and governor, which need expect.cpu",
};
