#include "validate/checks/burn_in/burn_in.h"
#include "base/regex.h"
#include "base/text.h"
#include "validate/gpu_side.h"

/* As in templates/probe/load.sh. */
#define USUAL_SECONDS 300
#define GRACE_SECONDS 120
#define DCGMI_SECONDS 7200
#define NCCL_SECONDS 900
#define STRESS_NG_FAILED 2

bool load_may_use_dcgm(const Host *host)
{
    const json_t *level = json_at(host->expect.keys, "load/dcgmi");
    return !level || json_integer_value(level) > 0;
}

double load_deadline(const Host *host, bool has_gpus)
{
    const json_t *load = json_at(host->expect.keys, "load");
    double each = json_at(load, "duration") ? json_quantity(load, "duration") : USUAL_SECONDS;
    bool dcgm = json_int(load, "dcgmi") || (has_gpus && load_may_use_dcgm(host));
    return 2 * (each + GRACE_SECONDS) + (dcgm ? DCGMI_SECONDS : 0) +
           (json_at(load, "nccl") ? NCCL_SECONDS : 0);
}

static void judge_figure(const CheckInput *evidence, const char *key, const char *subject, double seen,
                         const char *unit, GPtrArray *findings)
{
    double least = json_quantity(json_at(evidence->host->expect.keys, "load"), key);
    g_autofree char *wanted = g_strdup_printf("%.0f %s", least, unit),
                    *got = g_strdup_printf("%.0f %s", seen, unit);
    if (seen < least)
        finding_set_values(
            findings_add(findings, CODE_LOAD_SLOW, subject, "ran at %s, expected at least %s", got, wanted),
            wanted, got);
}

static char *first_match(const char *text, const char *pattern)
{
    g_autoptr(GRegex) regex = regex_get(pattern, G_REGEX_RAW | G_REGEX_MULTILINE);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static void report_unreadable(const CheckInput *evidence, const char *file, const char *tool,
                              GPtrArray *findings)
{
    g_autoptr(GError) error = NULL;
    snapshot_read(evidence->snapshot, file, &error);
    findings_add(findings, CODE_LOAD_UNKNOWN, tool, "%s", error ? error->message : "its output is cut short");
}

static void judge_stress(const CheckInput *evidence, GPtrArray *findings, json_t *measures)
{
    int status;
    const char *text = snapshot_output(evidence->snapshot, "stress-ng.txt", &status);
    g_autofree char *failure = text ? first_match(text, "^stress-ng: fail: +\\[\\d+\\] (.*)") : NULL;
    g_autofree char *rate =
        text ? first_match(text, "\\] cpu +\\d+ +[\\d.]+ +[\\d.]+ +[\\d.]+ +([\\d.]+) ") : NULL;
    if (failure || status == STRESS_NG_FAILED) {
        findings_add(findings, CODE_LOAD_ERROR, "stress-ng", "%.300s",
                     failure ? failure : "a stressor failed");
    } else if (!rate || status != 0 || !text_matches(text, "\\bsuccessful run completed")) {
        report_unreadable(evidence, "stress-ng.txt", "stress-ng", findings);
    } else {
        json_object_set_new(measures, "cpu", json_real(g_ascii_strtod(rate, NULL)));
        judge_figure(evidence, "cpu", "cpu", g_ascii_strtod(rate, NULL), "ops/s", findings);
    }
}

/* The root disk is often a slower kind, so it counts only where there is no other. */
static void judge_reads(const CheckInput *evidence, GPtrArray *findings, json_t *measures)
{
    int status;
    const char *text = snapshot_output(evidence->snapshot, "fio.json", &status),
               *start = text ? strstr(text, "{\n") : NULL;
    g_autoptr(json_t) report =
        start ? json_loads(start, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    bool has_data_disk = false, failed = false;
    double slowest = 0;
    JSON_EACH (job, json_at(report, "jobs"))
        has_data_disk |= !text_fits_glob(json_text(job, "jobname"), "root-*");
    JSON_EACH (job, json_at(report, "jobs")) {
        const char *name = json_text(job, "jobname"),
                   *disk = name && strchr(name, '-') ? strchr(name, '-') + 1 : name;
        double rate = json_quantity(job, "read/bw") * 1024 / 1e6;
        int error = (int)json_quantity(job, "error");
        failed |= error != 0;
        if (error) {
            findings_add(findings, CODE_LOAD_ERROR, disk, "reading it failed: %s", g_strerror(error));
        } else if (!has_data_disk || !text_fits_glob(name, "root-*")) {
            slowest = slowest > 0 ? MIN(slowest, rate) : rate;
            judge_figure(evidence, "disk", disk, rate, "MB/s", findings);
        }
    }
    if (!failed && (status != 0 || slowest <= 0))
        report_unreadable(evidence, "fio.json", "fio", findings);
    else if (!failed)
        json_object_set_new(measures, "disk", json_real(slowest));
}

/* Only Intel's CPUs count these. */
static void judge_throttling(const CheckInput *evidence, GPtrArray *findings)
{
    g_autofree char *before = snapshot_value(evidence->snapshot, "load-cpu.txt", "before"),
                    *after = snapshot_value(evidence->snapshot, "load-cpu.txt", "after");
    if (before && after && g_ascii_strtoll(after, NULL, 10) > g_ascii_strtoll(before, NULL, 10))
        findings_add(findings, CODE_LOAD_THROTTLED, "cpu",
                     "its count of thermal throttlings went from %s to %s", before, after);
    else if (snapshot_expects(evidence->snapshot, "load-cpu.txt") && (!before || !after))
        report_unreadable(evidence, "load-cpu.txt", "cpu", findings);
}

static void judge_all(const CheckInput *evidence, GPtrArray *findings, json_t *measures)
{
    if (snapshot_expects(evidence->snapshot, "stress-ng.txt"))
        judge_stress(evidence, findings, measures);
    if (snapshot_expects(evidence->snapshot, "fio.json"))
        judge_reads(evidence, findings, measures);
    judge_throttling(evidence, findings);
    load_judge_gpus(evidence, findings, measures);
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    g_autoptr(json_t) measures = json_object();
    if (!load_is_in(evidence->snapshot))
        return fail(error, ERR_INPUT, "there is no output of a burn-in");
    judge_all(evidence, findings, measures);
    return true;
}

bool load_is_in(const Snapshot *snapshot)
{
    for (const char *const *name = WORDS("stress-ng.txt", "fio.json", "nccl.txt", "dcgmi.json"); *name;
         name++)
        if (snapshot_has(snapshot, *name))
            return true;
    return false;
}

void load_measure(const CheckInput *evidence, json_t *measures)
{
    g_autoptr(GPtrArray) findings = findings_new();
    judge_all(evidence, findings, measures);
}

const Check load_check = {
    .name = "load", .judge = judge, .overlooks = load_overlooks_gpus, .unknown = CODE_LOAD_UNKNOWN};
