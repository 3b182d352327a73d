/* The GPUs' part of the burn-in: nccl-tests, DCGM's diagnostics, and nvidia-smi's samples under the load. */
#include "base/text.h"
#include "validate/checks/burn_in/burn_in.h"
#include "validate/checks/gpu.h"
#include "validate/parse/lines.h"
#include "validate/parse/nccl.h"
#include "validate/parse/pci.h"

#define NCCL_FILE "nccl.txt"
#define DCGM_FILE "dcgmi.json"
#define SAMPLES_FILE "load-gpus.csv"
#define BUSY_PERCENT 50
#define NOT_INSTALLED 127

/* The bits of the reasons' mask that matter; only a GPU's first is reported. A power cap is normal under
 * load. */
static const struct {
    gint64 bit;
    Code code;
    const char *name;
} reasons[] = {
    {0x80, CODE_LOAD_THROTTLED, "the hardware power brake"},
    {0x40, CODE_LOAD_THROTTLED, "hardware thermal slowdown"},
    {0x08, CODE_LOAD_THROTTLED, "hardware slowdown"},
    {0x20, CODE_LOAD_GPU_WARNING, "software thermal slowdown"},
};

/* Says why a file cannot be judged: for its tool's status if that explains it, and otherwise for `flaw`. */
static void report_unread(const Snapshot *snapshot, const char *file, const char *flaw, GPtrArray *findings)
{
    g_autoptr(GError) error = NULL;
    if (snapshot_read(snapshot, file, &error))
        findings_add(findings, CODE_LOAD_UNKNOWN, file, "%s %s", file, flaw);
    else
        findings_add(findings, CODE_LOAD_UNKNOWN, file, "%s", error->message);
}

/* As opposed to one that was not found, or ran out of time. */
static bool tool_failed(int status)
{
    return status > 0 && status != 124 && status != 126 && status != 127;
}

static void judge_nccl(const Snapshot *snapshot, const Host *host, GPtrArray *findings, json_t *measures)
{
    int status, ranks = (int)expect_int(host, EXPECT_LOAD_RANKS);
    const char *text = snapshot_output(snapshot, NCCL_FILE, &status);
    if (!text && !expect_value(host, EXPECT_LOAD_NCCL))
        return;
    NcclRun run = nccl_parse(text);
    double least = expect_quantity(host, EXPECT_LOAD_BUSBW);
    bool whole = run.finished && run.bytes > 0 && status == 0;
    if (*run.failure || run.wrong)
        findings_add(findings, CODE_LOAD_ERROR, "nccl", "%s",
                     run.wrong ? "NCCL delivered wrong values" : run.failure);
    else if (tool_failed(status))
        findings_add(findings, CODE_LOAD_ERROR, "nccl", "the NCCL test ended with status %d", status);
    else if (!whole || (ranks && !run.ranks))
        report_unread(snapshot, NCCL_FILE,
                      whole ? "does not list its ranks" : "is cut short, or has no results", findings);
    else if (ranks && run.ranks != ranks)
        findings_add(findings, CODE_LOAD_ERROR, "nccl", "the NCCL test ran with %d ranks, expected %d",
                     run.ranks, ranks);
    if (!whole)
        return;
    json_object_set_new(measures, "busbw", json_real(run.busbw));
    if (run.busbw < least)
        findings_add(findings, CODE_LOAD_SLOW, "nccl", "bus bandwidth is %.2f GB/s at %.0f MiB, expected %g",
                     run.busbw, run.bytes / (1 << 20), least);
}

/* Warnings are a text, or a list of texts or of objects, by version. */
static const char *dcgm_words(const json_t *result)
{
    const json_t *warnings = json_at(result, "warnings");
    const json_t *first = json_is_array(warnings) ? json_array_get(warnings, 0) : warnings;
    return json_is_string(first) ? json_string_value(first) : json_text(first, "warning");
}

static char *dcgm_subject(const json_t *test, const json_t *result)
{
    const char *name = json_text(test, "name") ? json_text(test, "name") : "test";
    for (const char *const *key = WORDS("entity_id", "gpu_id", "gpu_ids"); *key; key++) {
        const json_t *id = json_at(result, *key);
        if (json_is_string(id))
            return g_strdup_printf("DCGM %s on GPU %s", name, json_string_value(id));
        if (json_is_integer(id))
            return g_strdup_printf("DCGM %s on GPU %d", name, (int)json_integer_value(id));
    }
    return g_strdup_printf("DCGM %s", name);
}

/* Gives the result's verdict; a test that did not run is skipped. */
static Result judge_dcgm_result(const json_t *test, const json_t *result, GPtrArray *findings)
{
    const char *status = json_text(result, "status"), *words = dcgm_words(result);
    bool failed = text_fits_glob(status, "fail*");
    if (!failed && !text_fits_glob(status, "warn*"))
        return text_fits_glob(status, "pass*") ? RESULT_PASS : RESULT_SKIPPED;
    g_autofree char *subject = dcgm_subject(test, result);
    return findings_add(findings, failed ? CODE_LOAD_ERROR : CODE_LOAD_GPU_WARNING, subject,
                        "the test %s%s%.300s", failed ? "failed" : "warned", words ? ": " : "",
                        words ? words : "")
        ->result;
}

static void judge_dcgm(const Snapshot *snapshot, GPtrArray *findings)
{
    int status;
    const char *text = snapshot_output(snapshot, DCGM_FILE, &status),
               *start = text ? strchr(text, '{') : NULL;
    g_autofree char *valid = g_utf8_make_valid(start ? start : "", -1);
    g_autoptr(json_t) json = json_loads(valid, JSON_DISABLE_EOF_CHECK, NULL);
    /* The first name is DCGM 4's, which also sums up each test. */
    const json_t *root =
        json_at(json, json_at(json, "DCGM Diagnostic") ? "DCGM Diagnostic" : "DCGM GPU Diagnostic");
    Result worst = RESULT_SKIPPED;
    JSON_EACH (category, json_at(root, "test_categories"))
        JSON_EACH (test, json_at(category, "tests")) {
            Result of_test = RESULT_SKIPPED;
            JSON_EACH (result, json_at(test, "results")) {
                Result one = judge_dcgm_result(test, result, findings);
                of_test = MAX(of_test, one);
            }
            const json_t *summary = json_at(test, "test_summary");
            if (of_test <
                (text_fits_glob(json_text(summary, "status"), "fail*") ? RESULT_FAIL : RESULT_WARN)) {
                Result summed = judge_dcgm_result(test, summary, findings);
                of_test = MAX(of_test, summed);
            }
            worst = MAX(worst, of_test);
        }
    const char *trouble = json_text(json_at(root, "runtime_error") ? root : json, "runtime_error");
    if (worst != RESULT_FAIL && trouble)
        findings_add(findings, CODE_LOAD_UNKNOWN, DCGM_FILE, "DCGM could not run: %.300s", trouble);
    else if (worst == RESULT_SKIPPED || (worst != RESULT_FAIL && status))
        report_unread(snapshot, DCGM_FILE, "is cut short, or shows no test that ran", findings);
}

static const char *cell(char **columns, char **cells, const char *ending)
{
    for (guint i = 0; columns[i]; i++)
        if (g_str_has_suffix(columns[i], ending))
            return g_strstrip(cells[i]);
    return "";
}

static void raise_to(json_t *gpu, const char *key, gint64 value)
{
    json_object_set_new(gpu, key, json_integer(MAX(json_int(gpu, key), value)));
}

/* Maps each GPU's bus id to the "reasons" seen in any sample, and to its link's "best" and "top" generation
 * while it was busy. A last line with no end may be cut anywhere. */
static json_t *parse_samples(const char *text)
{
    json_t *gpus = json_object();
    g_auto(GStrv) lines = lines_split(text), columns = NULL;
    for (char **line = lines; *line && line[1]; line++) {
        g_auto(GStrv) cells = g_strsplit(*line, ",", -1);
        if (!columns && strstr(*line, "pci.bus_id"))
            columns = g_steal_pointer(&cells);
        if (!columns || !cells || g_strv_length(cells) != g_strv_length(columns))
            continue;
        const char *id = cell(columns, cells, "pci.bus_id"), *mask = cell(columns, cells, "_reasons.active");
        if (!g_str_has_prefix(mask, "0x") || !g_str_is_ascii(id))
            continue;
        if (!json_object_get(gpus, id))
            json_object_set_new(gpus, id, json_object());
        json_t *gpu = json_object_get(gpus, id);
        raise_to(gpu, "reasons",
                 json_int(gpu, "reasons") | (gint64)(g_ascii_strtoull(mask, NULL, 16) & 0xffff));
        if (g_ascii_strtod(cell(columns, cells, "utilization.gpu [%]"), NULL) < BUSY_PERCENT)
            continue;
        raise_to(gpu, "best", g_ascii_strtoll(cell(columns, cells, "gen.current"), NULL, 10));
        raise_to(gpu, "top", g_ascii_strtoll(cell(columns, cells, "gen.max"), NULL, 10));
    }
    return gpus;
}

static void judge_sampled_gpu(const char *id, const json_t *gpu, GPtrArray *findings)
{
    g_autofree char *address = pci_address_from_nvidia(id);
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (json_int(gpu, "reasons") & reasons[i].bit) {
            findings_add(findings, reasons[i].code, address, "%s was active under the load", reasons[i].name);
            break;
        }
    if (json_int(gpu, "best") && json_int(gpu, "best") < json_int(gpu, "top"))
        findings_add(findings, CODE_LOAD_GPU_LINK, address, "link stayed at Gen%d while busy, expected Gen%d",
                     (int)json_int(gpu, "best"), (int)json_int(gpu, "top"));
}

/* The sampler is stopped by a signal, so its exit status says nothing. */
static void judge_samples(const CheckInput *evidence, GPtrArray *findings)
{
    int status;
    const char *text = snapshot_output(evidence->snapshot, SAMPLES_FILE, &status), *id;
    g_autoptr(json_t) gpus = parse_samples(text);
    json_t *gpu;
    json_object_foreach (gpus, id, gpu)
        judge_sampled_gpu(id, gpu, findings);
    gint64 planned = MAX(expect_int(evidence->host, EXPECT_GPUS_COUNT), 1);
    if (text_matches(text, "GPU is lost|Unable to determine the device handle|GPU requires reset"))
        findings_add(findings, CODE_LOAD_ERROR, SAMPLES_FILE, "the driver lost a GPU under the load");
    else if (profile_has_gpus(evidence->host) && snapshot_expects(evidence->snapshot, SAMPLES_FILE) &&
             (gint64)json_object_size(gpus) < planned)
        findings_add(findings, CODE_LOAD_UNKNOWN, SAMPLES_FILE,
                     SAMPLES_FILE " has samples of %zu GPUs, expected %d", json_object_size(gpus),
                     (int)planned);
}

/* Unless the profile gives a level, DCGM runs where it is installed, and is judged where it had GPUs. */
static bool dcgm_was_due(const CheckInput *evidence)
{
    if (expect_int(evidence->host, EXPECT_LOAD_DCGMI))
        return true;
    int status;
    if (!load_may_use_dcgm(evidence->host) || !snapshot_output(evidence->snapshot, DCGM_FILE, &status))
        return false;
    return status != NOT_INSTALLED && (status == 0 || gpu_is_in_use(evidence));
}

/* DCGM's first level looks only at the software. */
static bool dcgm_level_loads(const Host *host)
{
    return load_may_use_dcgm(host) && expect_int(host, EXPECT_LOAD_DCGMI) != 1;
}

bool load_reaches_gpus(const Host *host, bool has_dcgm)
{
    return (has_dcgm && dcgm_level_loads(host)) || expect_value(host, EXPECT_LOAD_NCCL);
}

static bool were_gpus_loaded(const CheckInput *evidence)
{
    return (dcgm_was_due(evidence) && dcgm_level_loads(evidence->host)) ||
           snapshot_has(evidence->snapshot, NCCL_FILE);
}

bool load_overlooks_gpus(const CheckInput *evidence, G_GNUC_UNUSED const json_t *asked, const Finding *open)
{
    if (text_fits_glob(open->subject, "DCGM *") || same(open->subject, DCGM_FILE))
        return !dcgm_was_due(evidence);
    if (same(open->subject, "nccl") || same(open->subject, NCCL_FILE))
        return !snapshot_has(evidence->snapshot, NCCL_FILE);
    g_autofree char *address = pci_address_from_nvidia(open->subject);
    return (address || same(open->subject, SAMPLES_FILE) || same(open->subject, GPU_BURN_IN)) &&
           !were_gpus_loaded(evidence);
}

/* A snapshot made by hand may hold one tool's output, and stand for no whole burn-in. */
static void report_idle_gpus(const CheckInput *evidence, GPtrArray *findings)
{
    const Snapshot *snapshot = evidence->snapshot;
    bool has_gpus = gpu_count(snapshot) > 0 || profile_has_gpus(evidence->host);
    if (!has_gpus || !snapshot_has(snapshot, "stress-ng.txt") || were_gpus_loaded(evidence))
        return;
    const char *why = "DCGM is not installed";
    if (expect_value(evidence->host, EXPECT_LOAD_DCGMI))
        why = "expect.load.dcgmi is below 2";
    else if (!gpu_is_in_use(evidence))
        why = "they are not for NVIDIA's driver";
    findings_add(findings, CODE_LOAD_GPUS_IDLE, "GPUs",
                 "the GPUs were not loaded: %s, and there is no expect.load.nccl", why);
}

void load_judge_gpus(const CheckInput *evidence, GPtrArray *findings, json_t *measures)
{
    judge_nccl(evidence->snapshot, evidence->host, findings, measures);
    if (dcgm_was_due(evidence))
        judge_dcgm(evidence->snapshot, findings);
    report_idle_gpus(evidence, findings);
    judge_samples(evidence, findings);
}
