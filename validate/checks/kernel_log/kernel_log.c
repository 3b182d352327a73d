/* Faults that the kernel logged in this boot. Only known lines count: a healthy boot is full of alarming
 * words. signs.h finds them, and each becomes a finding by its label. */
#include "base/text.h"
#include "validate/checks/kernel_log/reading.h"
#include "validate/parse/lines.h"
#include "validate/parse/lsblk.h"

#define LOG_FILE "dmesg.txt"
#define FIRST_LINE "rackwake: kernel log"
#define CODE_PREFIX "kernel-log."

static void read_nvme_fabric(Reading *reading, const Sign *sign)
{
    json_put(reading->fabrics, sign->part, "");
}

/* A drive that is plugged in may take the number of a controller that has gone. */
static void read_nvme_local(Reading *reading, const Sign *sign)
{
    json_object_del(reading->fabrics, sign->part);
}

static const struct {
    const char *label;
    SignReader *read;
} readers[] = {
    {"XID", read_xid},
    {"XID-DETAIL", read_xid},
    {"XID-FATAL", read_xid},
    {"XID-WITHDRAWN", read_xid},
    {"GPU-NAMED", read_gpu_named},
    {"OFF-THE-BUS", read_off_the_bus},
    {"BANDWIDTH", read_bandwidth},
    {"NVME-FABRIC", read_nvme_fabric},
    {"NVME-LOCAL", read_nvme_local},
    {"BERT-BEGINS", read_bert_begins},
    {"BERT-ENDS", read_bert_ends},
    {"RECORD", read_record},
    {"BANK", read_bank},
    {"BANK-CORRUPT", read_bank},
    {"BANK-UNTIMED", read_bank_untimed},
    {"INIT-BEGINS", read_init_begins},
    {"NOTHING", NULL},
};

static Code code_labelled(const char *label)
{
    for (Code code = 0; code < CODE_COUNT; code++) {
        const char *name = code_info(code)->code;
        if (g_str_has_prefix(name, CODE_PREFIX) && same(name + strlen(CODE_PREFIX), label))
            return code;
    }
    g_error("the label '%s' in " SIGNS_SCRIPT " is neither a code nor a reader", label);
}

/* Trouble with a network volume strikes every host that uses it, and is no fault of this one, unless the host
 * runs from such a volume. */
static bool is_about_network_volume(const Reading *reading, Code code, const Sign *sign)
{
    const Snapshot *snapshot = reading->evidence->snapshot;
    bool remote = false;
    if (code == CODE_KERNEL_LOG_NVME || code == CODE_KERNEL_LOG_NVME_SLOW)
        remote = json_object_get(reading->fabrics, sign->part);
    else if (code == CODE_KERNEL_LOG_FILESYSTEM || code == CODE_KERNEL_LOG_FILESYSTEM_ERROR)
        remote = lsblk_is_on_network(snapshot, sign->part);
    return remote && !lsblk_has_root_on_network(snapshot);
}

static void read_sign(Reading *reading, const Sign *sign)
{
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++)
        if (same(readers[i].label, sign->label)) {
            if (readers[i].read)
                readers[i].read(reading, sign);
            return;
        }
    Code code = code_labelled(sign->label);
    if (!is_about_network_volume(reading, code, sign))
        reading_note(reading, code, sign->part, sign->words, sign->repeats);
}

void kernel_log_judge_lines(const CheckInput *evidence, const char *text, GPtrArray *findings)
{
    g_auto(GStrv) lines = lines_split(text);
    g_autoptr(GPtrArray) signs = signs_find(lines), banks = g_ptr_array_new();
    g_autoptr(json_t) events = json_object(), fabrics = json_object();
    Reading reading = {evidence, events, .fabrics = fabrics, .banks = banks};
    FOR_EACH (const Sign, sign, signs) {
        read_sign(&reading, sign);
        reading.prior = sign;
    }
    replays_end(&reading);
    reading_report(&reading, findings);
    g_free(reading.gpu);
}

/* The probe frames its log. Another may end anywhere, even with no newline, so a cut shows only in a last
 * line that stops at its start, or part of the way through what may be a fault. */
static bool is_cut_short(const char *text)
{
    if (strncmp(text, FIRST_LINE, MIN(strlen(text), strlen(FIRST_LINE))) == 0)
        return !text_matches(text, "\\nrackwake: end of \\d+ lines\\n$");
    const char *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return *last && text_matches(last, "^\\[[^]]*(\\].{0,16})?$|^.{1,16}$|(NVRM|nvswitch)(?!.*\\d, .{9})|"
                                       "mlx5_core(?!.*\\)$)|\\d Gb/s(?!.*link\\)$)|nvme|mce:|Hardware Error");
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    int status;
    kernel_log_judge_lines(evidence, snapshot_output(evidence->snapshot, LOG_FILE, &status), findings);
    const char *text = snapshot_read(evidence->snapshot, LOG_FILE, error);
    g_autofree char *uid = snapshot_value(evidence->snapshot, "boot.txt", "uid");
    if (!text && uid && !same(uid, "0"))
        g_prefix_error(error, "the kernel's log may need root: ");
    if (!text)
        return false;
    if (is_cut_short(text))
        return fail(error, ERR_INPUT, LOG_FILE " is cut short");
    /* What the tools say when they have no log to show. */
    return text_matches(text,
                        "(?m)^(?!dmesg: |sudo: |-- |Hint: |No journal files|.*: (command )?not found)\\S") ||
           fail(error, ERR_INPUT, LOG_FILE " holds no line of the kernel's");
}

const Check kernel_log_check = {
    .name = "kernel-log",
    .probe = SIGNS_SCRIPT,
    .judge = judge,
    .unknown = CODE_KERNEL_LOG_UNKNOWN,
};
