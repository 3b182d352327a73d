#include "validate/checks/burn_in/burn_in.h"

#include "base/text.h"
#include "validate/parse/fio.h"
#include "validate/parse/lines.h"

#include <errno.h>

/* As in templates/probe/load.sh. */
#define USUAL_SECONDS 300
#define GRACE_SECONDS 120
#define DCGMI_SECONDS 7200
#define NCCL_SECONDS 900
#define STRESS_NG_FAILED 2

bool load_may_use_dcgm(const Host *host)
{
    const json_t *level = expect_value(host, EXPECT_LOAD_DCGMI);
    return !level || json_integer_value(level) > 0;
}

double load_deadline(const Host *host, bool has_gpus)
{
    double each = expect_value(host, EXPECT_LOAD_DURATION) ? expect_quantity(host, EXPECT_LOAD_DURATION)
                                                           : USUAL_SECONDS;
    bool dcgm = expect_int(host, EXPECT_LOAD_DCGMI) || (has_gpus && load_may_use_dcgm(host));
    return 2 * (each + GRACE_SECONDS) + (dcgm ? DCGMI_SECONDS : 0) +
           (expect_value(host, EXPECT_LOAD_NCCL) ? NCCL_SECONDS : 0);
}

static void judge_figure(const CheckInput *evidence, ExpectKey key, const char *subject, double seen,
                         const char *unit, GPtrArray *findings)
{
    double least = expect_quantity(evidence->host, key);
    g_autofree char *wanted = g_strdup_printf("%.0f %s", least, unit),
                    *got = g_strdup_printf("%.0f %s", seen, unit);
    if (seen < least)
        finding_set_values(
            findings_add(findings, CODE_LOAD_SLOW, subject, "ran at %s, expected at least %s", got, wanted),
            wanted, got);
}

static void report_unreadable(const CheckInput *evidence, const char *file, const char *tool,
                              GPtrArray *findings)
{
    g_autoptr(GError) error = NULL;
    snapshot_read(evidence->snapshot, file, &error);
    findings_add(findings, CODE_LOAD_UNKNOWN, tool, "%s", error ? error->message : "its output is cut short");
}

/* stress-ng calls a run successful in which a stressor was skipped, or got no memory. One that is still on
 * its first pass over a large memory has no operations either, but it has used the CPU. */
static char *idle_stressor(const char *text)
{
    return lines_find(
        text,
        "\\] (?|(cpu) +0 +[\\d.]+ |(vm) +0 +[\\d.]+ +0\\.0\\d +0\\.0\\d |skipped: [1-9]\\d*: (cpu|vm)\\b)");
}

static void judge_stress(const CheckInput *evidence, GPtrArray *findings, json_t *measures)
{
    int status;
    const char *text = snapshot_output(evidence->snapshot, "stress-ng.txt", &status);
    g_autofree char *failure = lines_find(text, "^stress-ng: fail: +\\[\\d+\\] (.*)");
    g_autofree char *rate = lines_find(text, "\\] cpu +\\d+ +[\\d.]+ +[\\d.]+ +[\\d.]+ +([\\d.]+) ");
    g_autofree char *idle = idle_stressor(text);
    if (failure || status == STRESS_NG_FAILED) {
        findings_add(findings, CODE_LOAD_ERROR, "stress-ng", "%.300s",
                     failure ? failure : "a stressor failed");
    } else if (idle) {
        findings_add(findings, CODE_LOAD_UNKNOWN, "stress-ng", "its %s stressor did no work", idle);
    } else if (!rate || status != 0 || !text_matches(text, "\\bsuccessful run completed")) {
        report_unreadable(evidence, "stress-ng.txt", "stress-ng", findings);
    } else {
        json_object_set_new(measures, "cpu speed", json_real(g_ascii_strtod(rate, NULL)));
        judge_figure(evidence, EXPECT_LOAD_CPU, "cpu", g_ascii_strtod(rate, NULL), "ops/s", findings);
    }
}

/* These tell of how fio was started, and not of the disk. */
static bool is_our_error(int error)
{
    static const int ours[] = {EPERM, EACCES, EINVAL, ENOSYS, EAGAIN, ENOMEM, EBUSY};
    for (size_t i = 0; i < G_N_ELEMENTS(ours); i++)
        if (error == ours[i])
            return true;
    return false;
}

/* The root disk is often a slower kind, so it counts only where there is no other. */
static void judge_reads(const CheckInput *evidence, GPtrArray *findings, json_t *measures)
{
    int status;
    g_autoptr(json_t) report = fio_report(snapshot_output(evidence->snapshot, "fio.json", &status));
    bool has_data_disk = false, failed = false;
    double slowest = 0;
    JSON_EACH (job, json_at(report, "jobs"))
        has_data_disk |= !text_fits_glob(json_text(job, "jobname"), "root-*");
    JSON_EACH (job, json_at(report, "jobs")) {
        const char *name = json_text(job, "jobname"),
                   *disk = name && strchr(name, '-') ? strchr(name, '-') + 1 : name;
        double rate = json_quantity(job, "read/bw") * 1024 / 1e6;
        int error = (int)json_quantity(job, "error");
        failed |= error != 0 || rate <= 0;
        if (is_our_error(error) || (!error && rate <= 0)) {
            findings_add(findings, CODE_LOAD_UNKNOWN, disk, "fio read nothing from it%s%s", error ? ": " : "",
                         error ? g_strerror(error) : "");
        } else if (error) {
            findings_add(findings, CODE_LOAD_ERROR, disk, "reading it failed: %s", g_strerror(error));
        } else if (!has_data_disk || !text_fits_glob(name, "root-*")) {
            slowest = slowest > 0 ? MIN(slowest, rate) : rate;
            judge_figure(evidence, EXPECT_LOAD_DISK, disk, rate, "MB/s", findings);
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

static void collect(GString *script, const char *file)
{
    g_string_append_printf(script, "section %s result %s\n", file, file);
}

/* Collects what the burn-in has left on the host. */
static void add_sections(GString *script, const Host *host)
{
    for (const char *const *file = WORDS("stress-ng.txt", "fio.json", "load-cpu.txt", "load-gpus.csv"); *file;
         file++)
        collect(script, *file);
    if (load_may_use_dcgm(host))
        collect(script, "dcgmi.json");
    if (expect_value(host, EXPECT_LOAD_NCCL))
        collect(script, "nccl.txt");
}

const Check load_check = {
    .name = "load",
    .probe = "load.sh",
    .add_sections = add_sections,
    .judge = judge,
    .overlooks = load_overlooks_gpus,
    .unknown = CODE_LOAD_UNKNOWN,
};
