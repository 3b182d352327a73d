/* The GPUs are all there, with sound memory, full clocks, a full link and the right versions. */
#include "validate/checks/gpu.h"
#include "base/text.h"
#include "validate/parse/lines.h"
#include "validate/parse/nvidia_smi.h"
#include "validate/parse/pci.h"
#include "validate/parse/versions.h"
#include "validate/tally.h"

#define MOST_REMAPPED_ROWS 512 /* Azure's node health checks, and sichek */
#define EXIT_CORRUPT_INFOROM 14

/* These come with ECC on, in slots that are wide enough, and report all that is judged. A desktop card or a
 * slice for a guest may do none of that, and be healthy. */
#define DATACENTRE_GPUS "^(?!.*(RTX|Quadro|GeForce|GRID|-\\d+[ABCQ]$)).*\\bG?[ABHPV][1-9]00"

/* A baseboard with this many NVSwitches carries eight GPUs. */
#define BASEBOARD_SWITCHES 4
#define BASEBOARD_GPUS 8

typedef struct {
    const Host *host;
    const json_t *facts;
    const char *address;
    GPtrArray *findings;
    json_t *bus;     /* may be NULL */
    bool strict;     /* the profile or the model says what it must be like */
    GString *unread; /* what the driver did not report */
} Gpu;

/* What nvidia-smi says beside its report, or in place of it. */
static const struct {
    const char *pattern;
    Code code;
} messages[] = {
    {"(?i)^Unable to determine the device handle|^[^<]*GPU is lost", CODE_GPU_LOST},
    {"(?i)^[^<]*infoROM is corrupt", CODE_GPU_INFOROM},
};

/* Only the first row that holds is reported for each code. */
static const struct {
    const char *path, *value;
    Code code;
    const char *message;
} flags[] = {
    {"ecc_errors/aggregate/sram_threshold_exceeded", "Yes", CODE_GPU_ECC,
     "it is past its limit of SRAM errors"},
    {"remapped_rows/remapped_row_failure", "Yes", CODE_GPU_REMAP_FAILED, "a row could not be remapped"},
    {"remapped_rows/remapped_row_pending", "Yes", CODE_GPU_REMAP_PENDING, "a row remapping is pending"},
    {"retired_pages/pending_retirement", "Yes", CODE_GPU_REMAP_PENDING, "a page retirement is pending"},
    {"retired_pages/pending_blacklist", "Yes", CODE_GPU_REMAP_PENDING, "a page retirement is pending"},
    {"reasons/hw_power_brake_slowdown", "Active", CODE_GPU_THROTTLED, "the hardware power brake is on"},
    {"reasons/hw_thermal_slowdown", "Active", CODE_GPU_THROTTLED, "hardware thermal slowdown is active"},
    {"reasons/hw_slowdown", "Active", CODE_GPU_THROTTLED, "hardware slowdown is active"},
    {"reasons/sw_thermal_slowdown", "Active", CODE_GPU_HOT, "software thermal slowdown is active"},
};

static const double generation_speeds[] = {2.5, 5, 8, 16, 32, 64}; /* GT/s */

bool profile_has_gpus(const Host *host)
{
    if (expect_value(host, EXPECT_GPUS_COUNT))
        return expect_int(host, EXPECT_GPUS_COUNT) > 0;
    return expect_has_group(host, EXPECT_GPUS_COUNT);
}

static bool is_reported(const GPtrArray *findings, Code code, const char *subject)
{
    FOR_EACH (const Finding, finding, findings)
        if (finding_is(finding, code) && g_strcmp0(finding->subject, subject) == 0)
            return true;
    return false;
}

static void judge_messages(const char *text, GPtrArray *findings)
{
    g_auto(GStrv) lines = lines_split(text);
    for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
        g_autoptr(GRegex) form = lines_pattern(messages[i].pattern);
        for (char **line = lines; *line; line++) {
            if (**line == '<' || !g_regex_match(form, *line, 0, NULL))
                continue;
            g_autofree char *address = pci_address_from_nvidia(*line);
            if (!is_reported(findings, messages[i].code, address))
                findings_add(findings, messages[i].code, address, "nvidia-smi says: %.200s", *line);
        }
    }
}

/* A GPU in trouble gives the error in place of each value. */
static bool has_value(json_t *facts, const char *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (facts, key, value)
        if (has_value(value, wanted))
            return true;
    return json_is_string(facts) && strstr(json_string_value(facts), wanted);
}

static void note_unread(const Gpu *gpu, const char *what)
{
    g_string_append_printf(gpu->unread, "%s%s", gpu->unread->len ? ", " : "", what);
}

/* Drivers split these in several ways, and the oldest call them double-bit errors. -1 when there is no count.
 */
static gint64 uncorrected_errors(const json_t *facts)
{
    json_t *counts = json_at(facts, "ecc_errors/volatile"), *count;
    gint64 sum = smi_number(counts, "double_bit/total");
    const char *kind;
    json_object_foreach (counts, kind, count)
        if (strstr(kind, "uncorrectable") && smi_number(counts, kind) >= 0)
            sum = MAX(sum, 0) + smi_number(counts, kind);
    return sum;
}

static void judge_memory(const Gpu *gpu)
{
    const char *now = json_text(gpu->facts, "ecc_mode/current_ecc");
    bool wanted = gpu->strict && expect_flag(gpu->host, EXPECT_GPUS_ECC, true);
    gint64 errors = uncorrected_errors(gpu->facts);
    if (wanted && (same(now, "Disabled") || same(json_text(gpu->facts, "ecc_mode/pending_ecc"), "Disabled")))
        findings_add(gpu->findings, CODE_GPU_ECC_OFF, gpu->address, "ECC %s",
                     same(now, "Disabled") ? "is off" : "will be off after the next restart");
    else if (wanted && !same(now, "Enabled"))
        note_unread(gpu, "ECC mode (if it has none, set expect.gpus.ecc to false)");
    else if (wanted && errors < 0 && !same(json_text(gpu->facts, "mig_mode/current_mig"), "Enabled"))
        note_unread(gpu, "ECC errors");
    if (errors > 0)
        findings_add(gpu->findings, CODE_GPU_ECC, gpu->address,
                     "uncorrected ECC errors since the driver started: %d", (int)MIN(errors, G_MAXINT));
    gint64 rows = MAX(smi_number(gpu->facts, "remapped_rows/remapped_row_corr"), 0) +
                  MAX(smi_number(gpu->facts, "remapped_rows/remapped_row_unc"), 0);
    if (rows > MOST_REMAPPED_ROWS)
        findings_add(gpu->findings, CODE_GPU_REMAP_FAILED, gpu->address,
                     "%" G_GINT64_FORMAT " rows are remapped, and the limit is %d", rows, MOST_REMAPPED_ROWS);
}

static void judge_flags(const Gpu *gpu)
{
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (same(json_text(gpu->facts, flags[i].path), flags[i].value) &&
            !is_reported(gpu->findings, flags[i].code, gpu->address))
            findings_add(gpu->findings, flags[i].code, gpu->address, "%s", flags[i].message);
    if (!text_matches(json_text(gpu->facts, "reasons/hw_slowdown"), "^(Not )?Active$"))
        note_unread(gpu, "throttling");
    if ((same(json_text(gpu->facts, "gpu_reset_status/reset_required"), "Yes") ||
         text_matches(json_text(gpu->facts, "gpu_recovery_action"), "reset|reboot|drain") ||
         has_value((json_t *)gpu->facts, "GPU requires reset")) &&
        !is_reported(gpu->findings, CODE_GPU_REMAP_PENDING, gpu->address))
        findings_add(gpu->findings, CODE_GPU_NEEDS_RESET, gpu->address, "the driver asks for a reset");
}

/* The report's id is the device, then the vendor. Where that is garbled, the profile's first GPU stands in.
 */
static const PcieExpect *planned_device(const Gpu *gpu)
{
    const char *both = json_text(gpu->facts, "pci/pci_device_id");
    g_autofree char *id = text_fits_glob(both, "????10de") ? g_strdup_printf("10de:%.4s", both) : NULL;
    FOR_EACH (const PcieExpect, device, gpu->host->expect.pcie)
        if (id ? same_nocase(device->id, id) : text_matches(device->id, "^10de:(?!" NVSWITCH_DEVICES ")"))
            return device;
    return NULL;
}

/* The lanes of the port that it sits in; 0 when that is not known. */
static int slot_width(const Gpu *gpu)
{
    const char *path;
    json_t *files;
    json_object_foreach (gpu->bus, path, files)
        if (same(pci_address(path), gpu->address)) {
            g_autofree char *port = g_path_get_dirname(path);
            return pci_width(gpu->bus, port, "max_link_width");
        }
    return 0;
}

/* An idle GPU lowers its link's speed, so only the most that it and its slot allow is judged here. */
static void judge_link(const Gpu *gpu)
{
    const PcieExpect *expect = planned_device(gpu);
    const json_t *link = json_at(gpu->facts, "pci/pci_gpu_link_info");
    int width = (int)smi_number(link, "link_widths/current_link_width");
    int needed =
        expect && expect->width ? expect->width : (int)smi_number(link, "link_widths/max_link_width");
    if (!expect && !profile_has_gpus(gpu->host) && slot_width(gpu))
        needed = MIN(needed, slot_width(gpu));
    if (width < 0 || needed < 0) {
        note_unread(gpu, "link width");
    } else if (width < needed) {
        g_autofree char *expected = g_strdup_printf("x%d", needed), *seen = g_strdup_printf("x%d", width);
        finding_set_values(findings_add(gpu->findings, CODE_GPU_NARROW, gpu->address,
                                        "link is %s, expected %s", seen, expected),
                           expected, seen);
    }
    gint64 generation = smi_number(link, "pcie_gen/max_link_gen");
    if (expect && generation >= 1 && generation <= (gint64)G_N_ELEMENTS(generation_speeds) &&
        generation_speeds[generation - 1] < expect->speed)
        findings_add(gpu->findings, CODE_GPU_SLOW_LINK, gpu->address,
                     "link reaches %g GT/s at most, expected %g", generation_speeds[generation - 1],
                     expect->speed);
}

static void judge_version(const json_t *allowed, const char *seen, Code code, const char *subject,
                          GPtrArray *findings)
{
    if (versions_allow(allowed, seen))
        return;
    g_autofree char *expected = versions_text(allowed);
    finding_set_values(findings_add(findings, code, subject, "%s is %s, expected %s",
                                    code == CODE_GPU_DRIVER ? "the driver" : "VBIOS",
                                    seen ? seen : "not reported", expected),
                       expected, seen);
}

static void judge_gpu(const Host *host, json_t *facts, json_t *bus, GPtrArray *findings)
{
    g_autoptr(GString) unread = g_string_new(NULL);
    bool strict = profile_has_gpus(host) || text_matches(json_text(facts, "product_name"), DATACENTRE_GPUS);
    Gpu gpu = {host, facts, json_text(facts, "address"), findings, bus, strict, unread};
    if (is_reported(findings, CODE_GPU_LOST, gpu.address))
        return;
    if (has_value(facts, "GPU is lost")) {
        findings_add(findings, CODE_GPU_LOST, gpu.address, "nvidia-smi says: GPU is lost");
        return;
    }
    judge_memory(&gpu);
    judge_flags(&gpu);
    if (strict)
        judge_link(&gpu);
    judge_version(expect_value(host, EXPECT_GPUS_VBIOS), json_text(facts, "vbios_version"), CODE_GPU_VBIOS,
                  gpu.address, findings);
    if (unread->len && strict)
        findings_add(findings, CODE_GPU_UNKNOWN, gpu.address, "the driver does not report its %s",
                     unread->str);
}

/* The distinct values of a leaf, among the GPUs of one model or, for NULL, of all. */
static json_t *values_of(const json_t *report, const char *path, const char *model)
{
    json_t *values = json_array();
    JSON_EACH (gpu, json_at(report, "gpus"))
        if (!model || same(json_text(gpu, "product_name"), model))
            versions_add(values, json_text(gpu, path));
    return values;
}

static void judge_mixture(const json_t *report, GPtrArray *findings)
{
    g_autoptr(json_t) models = values_of(report, "product_name", NULL);
    JSON_EACH (model, models) {
        g_autoptr(json_t) versions = values_of(report, "vbios_version", json_string_value(model));
        g_autofree char *seen = versions_text(versions);
        if (json_array_size(versions) > 1)
            findings_add(findings, CODE_GPU_MIXED, json_string_value(model), "VBIOS versions differ: %s",
                         seen);
    }
}

/* A count that is not known is -1. */
static void judge_count(const Host *host, json_t *bus, int driven, GPtrArray *findings)
{
    NvidiaCount cards = pci_count_nvidia(bus);
    int planned = (int)expect_int(host, EXPECT_GPUS_COUNT), on_bus = bus ? cards.gpus : -1;
    int found = on_bus >= 0 ? on_bus : driven, wanted = planned ? planned : MAX(driven, 1);
    if (!planned && cards.nvswitches >= BASEBOARD_SWITCHES)
        wanted = MAX(wanted, BASEBOARD_GPUS);
    int for_driver = profile_has_gpus(host) ? on_bus : on_bus - cards.set_aside;
    const char *where = on_bus >= 0 ? "on the PCI bus" : "in the driver's list";
    bool lost = findings_find(findings, CODE_GPU_LOST);
    if (found >= 0 && found < wanted && (on_bus >= 0 || !lost))
        findings_add(findings, CODE_GPU_MISSING, "GPUs", "expected %d GPUs, found %d %s", wanted, found,
                     where);
    else if (planned && MAX(on_bus, driven) > planned)
        findings_add(findings, CODE_GPU_EXTRA, "GPUs", "expected %d GPUs, found %d", planned,
                     MAX(on_bus, driven));
    if (driven >= 0 && driven < for_driver && !lost)
        findings_add(findings, CODE_GPU_UNBOUND, "GPUs", "the PCI bus has %d GPUs, and the driver lists %d",
                     for_driver, driven);
}

/* nvidia-smi gives its reasons for failing on stdout. */
static bool explain_failure(const Snapshot *snapshot, GError **error)
{
    int status;
    const char *text = snapshot_output(snapshot, SMI_FILE, &status);
    g_autoptr(GError) trouble = NULL;
    g_autoptr(json_t) report =
        snapshot_read(snapshot, SMI_FILE, &trouble) ? smi_read(snapshot, &trouble) : NULL;
    g_autofree char *said = text_tail(text && !strchr(text, '<') ? text : "", 2);
    return fail(error, ERR_INPUT, "%s%s%.300s", trouble->message, *said ? ": " : "", said);
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    const Snapshot *snapshot = evidence->snapshot;
    int status;
    const char *text = snapshot_output(snapshot, SMI_FILE, &status);
    judge_messages(text, findings);
    judge_messages(snapshot_errors(snapshot, SMI_FILE), findings);
    g_autoptr(json_t) report = smi_read(snapshot, NULL);
    g_autoptr(GError) no_bus = NULL;
    g_autoptr(json_t) bus =
        snapshot_expects(snapshot, "pci.txt") ? sysfs_read(snapshot, "pci.txt", &no_bus) : NULL;
    JSON_EACH (gpu, json_at(report, "gpus"))
        judge_gpu(evidence->host, gpu, bus, findings);
    if (report)
        judge_version(expect_value(evidence->host, EXPECT_GPUS_DRIVER), json_text(report, "driver_version"),
                      CODE_GPU_DRIVER, "driver", findings);
    if (!findings_find(findings, CODE_GPU_VBIOS) && !findings_find(findings, CODE_GPU_LOST))
        judge_mixture(report, findings);

    int driven = (int)smi_number(report, "attached_gpus"),
        listed = (int)json_array_size(json_at(report, "gpus"));
    judge_count(evidence->host, bus, driven, findings);
    if (findings_find(findings, CODE_GPU_LOST))
        return true;
    if (status == EXIT_CORRUPT_INFOROM && !findings_find(findings, CODE_GPU_INFOROM))
        findings_add(findings, CODE_GPU_INFOROM, NULL,
                     "nvidia-smi's exit status says that an infoROM is corrupt");
    if (!report || (status && status != EXIT_CORRUPT_INFOROM))
        return explain_failure(snapshot, error);
    if (listed != driven)
        return fail(error, ERR_INPUT, SMI_FILE " announces %d GPUs, and describes %d", driven, listed);
    return !no_bus || fail(error, ERR_INPUT, "%s", no_bus->message);
}

gint64 gpu_count(const Snapshot *snapshot)
{
    g_autoptr(json_t) bus = sysfs_read(snapshot, "pci.txt", NULL);
    gint64 count = 0;
    const char *path;
    json_t *files;
    json_object_foreach (bus, path, files)
        count += pci_kind(bus, path) == PCI_GPU && pci_is_card(bus, path);
    g_autoptr(json_t) report = smi_read(snapshot, NULL);
    if (!bus)
        return smi_number(report, "attached_gpus");
    return MAX(count, pci_count_nvidia(bus).gpus);
}

bool gpu_is_in_use(const CheckInput *evidence)
{
    const Snapshot *snapshot = evidence->snapshot;
    if (expect_has_group(evidence->host, EXPECT_GPUS_COUNT))
        return profile_has_gpus(evidence->host);
    g_autoptr(json_t) bus = sysfs_read(snapshot, "pci.txt", NULL), report = smi_read(snapshot, NULL);
    NvidiaCount cards = pci_count_nvidia(bus);
    if (cards.gpus > cards.set_aside || smi_number(report, "attached_gpus") > 0)
        return true;
    if (cards.gpus == 0 && cards.nvswitches >= BASEBOARD_SWITCHES)
        return true;
    int status;
    const char *text = snapshot_output(snapshot, SMI_FILE, &status);
    g_autoptr(GPtrArray) said = findings_new();
    judge_messages(text, said);
    judge_messages(snapshot_errors(snapshot, SMI_FILE), said);
    return said->len ||
           (!bus && (tally_has_gpus_due(snapshot) || (text && strstr(text, "<nvidia_smi_log>"))));
}

/* A snapshot may come from a probe that did not ask the driver. */
static bool finds_hardware(const CheckInput *evidence)
{
    const Snapshot *snapshot = evidence->snapshot;
    return (snapshot_has(snapshot, SMI_FILE) || snapshot_timed_out(snapshot, SMI_FILE)) &&
           gpu_is_in_use(evidence);
}

static json_t *report_with_gpus(const Snapshot *snapshot)
{
    g_autoptr(json_t) report = smi_read(snapshot, NULL);
    return json_array_size(json_at(report, "gpus")) ? g_steal_pointer(&report) : NULL;
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    g_autoptr(json_t) report = report_with_gpus(snapshot);
    if (!report)
        return;
    g_autoptr(json_t) group =
        json_pack("{sI ss* so}", "count", (json_int_t)smi_number(report, "attached_gpus"), "driver",
                  json_text(report, "driver_version"), "vbios", values_of(report, "vbios_version", NULL));
    JSON_EACH (gpu, json_at(report, "gpus"))
        if (!same(json_text(gpu, "ecc_mode/current_ecc"), "Enabled"))
            json_put(group, "ecc", "false");
    json_object_update_missing(group, json_at(expect, "gpus"));
    json_object_set(expect, "gpus", group);
}

static void add_traits(const Snapshot *snapshot, json_t *traits)
{
    static const char *const leaves[][2] = {{"GPU model", "product_name"},
                                            {"GPU VBIOS", "vbios_version"},
                                            {"GPU power limit", "gpu_power_readings/current_power_limit"}};
    g_autoptr(json_t) report = report_with_gpus(snapshot);
    json_put(traits, "GPU driver", json_text(report, "driver_version"));
    for (size_t i = 0; i < G_N_ELEMENTS(leaves); i++) {
        g_autoptr(json_t) values = values_of(report, leaves[i][1], NULL);
        g_autofree char *text = versions_text(values);
        json_put(traits, leaves[i][0], *text ? text : NULL);
    }
}

static bool states_count(const Host *host)
{
    return expect_value(host, EXPECT_GPUS_COUNT);
}

static const PartCount counts[] = {
    {
        .name = "gpus",
        .count = gpu_count,
        .is_stated = states_count,
        .stated_by = "expect.gpus.count",
        .code = CODE_GPU_MISSING,
        .subject = "GPUs",
        .things = "GPUs",
        .peers = PEERS_GPUS,
    },
    {0},
};

const Check gpu_check = {
    .name = "gpu",
    .probe = "probe-gpu.sh",
    .applies = profile_has_gpus,
    .finds_hardware = finds_hardware,
    .judge = judge,
    .learn = learn,
    .add_traits = add_traits,
    .counts = counts,
    .unknown = CODE_GPU_UNKNOWN,
    .when_skipped = "the host shows no GPU for NVIDIA's driver, or expect.gpus.count is 0",
    .when_unasked = "the planned count, driver and VBIOS, which need expect.gpus",
};
