/* Faults that the kernel logged in this boot. Only known lines count: a healthy boot is full of alarming
 * words. */
#include "base/text.h"
#include "validate/checks.h"
#include "validate/parse/lines.h"
#include "validate/parse/pci.h"

#define LOG_FILE "dmesg.txt"
#define FIRST_LINE "rackwake: kernel log"
#define OFF_THE_BUS 79
/* What an adapter's PCIe link could carry, in Gb/s: from 16 lanes of Gen4, and from 16 of Gen5. */
#define FABRIC_ADAPTER 200
#define FASTEST_ADAPTER 500

/* After NVIDIA's catalogue, as gpud carries it. Any other Xid is a warning, as is one without its row's mark.
 */
static const struct {
    int first, last;
    Code code;
    const char *mark;
} xids[] = {
    {46, 46, CODE_KERNEL_LOG_XID, NULL},
    {48, 48, CODE_KERNEL_LOG_XID, NULL},
    {54, 54, CODE_KERNEL_LOG_OFF_BUS, NULL},
    {62, 62, CODE_KERNEL_LOG_XID, NULL},
    {64, 64, CODE_KERNEL_LOG_XID, NULL},
    {74, 74, CODE_KERNEL_LOG_XID, NULL},
    {79, 79, CODE_KERNEL_LOG_OFF_BUS, NULL},
    {95, 95, CODE_KERNEL_LOG_XID, NULL},
    {109, 110, CODE_KERNEL_LOG_XID, NULL},
    {119, 120, CODE_KERNEL_LOG_XID, NULL},
    {136, 136, CODE_KERNEL_LOG_XID, NULL},
    {140, 140, CODE_KERNEL_LOG_XID, NULL},
    {143, 143, CODE_KERNEL_LOG_XID, NULL},
    {144, 150, CODE_KERNEL_LOG_XID, "(^|\\s)(?<!non )Fatal\\b"},
    {154, 154, CODE_KERNEL_LOG_XID, "^(?!.* to 0x0 \\(None\\))"},
};

static const int always_fatal_sxids[][2] = {{12020, 12020}, {22003, 22003}, {22011, 22011}, {23001, 23017}};

/* The first row that matches holds. Its group is the part concerned. */
static const struct {
    const char *pattern;
    Code code;
} signs[] = {
    {"(nvme\\d+)\\w*: (?:.*timeout, (?:reset|disable) controller|controller is down|Device not ready|"
     "Disabling device after reset failure|Removing after probe failure|no available path)",
     CODE_KERNEL_LOG_NVME},
    {"(nvme\\d+)\\w*: .*timeout, (?:aborting|completion polled)", CODE_KERNEL_LOG_NVME_SLOW},
    {"EDAC (MC\\d+): \\d+ UE ", CODE_KERNEL_LOG_MACHINE_CHECK},
    {"EDAC (MC\\d+): [1-9]\\d* CE ", CODE_KERNEL_LOG_CORRECTED},
    /* A bank's status word has "valid" and "uncorrected" in its first digit. */
    {"()(?:\\[Hardware Error\\]: +(?:.*Machine Check Exception|.*Bank \\d+: [abef][0-9a-f]{15}|Machine "
     "check: |"
     "event severity: (?:fatal|recoverable)|Uncorrected|System Fatal|Deferred error)|"
     "mce: Uncorrected hardware memory error|Memory failure: 0x).*",
     CODE_KERNEL_LOG_MACHINE_CHECK},
    {"()\\[Hardware Error\\]: +(?:Machine check events logged|.*Machine Check: |event severity: corrected|"
     "Corrected error)",
     CODE_KERNEL_LOG_CORRECTED},
};

typedef struct {
    const CheckInput *evidence;
    GRegex *xid, *limit, *signs[G_N_ELEMENTS(signs)];
    json_t *bus;    /* read when it is first needed */
    char *gpu;      /* the last that the driver named */
    json_t *events; /* by code and subject, in order */
    gint64 repeats; /* that the present line stands for */
} Reader;

static void note(Reader *reader, Code code, const char *subject, const char *message)
{
    g_autofree char *key = g_strdup_printf("%d %s", code, subject);
    json_t *event = json_object_get(reader->events, key);
    if (!event) {
        g_autofree char *shorter = g_strndup(message, 240);
        event = json_pack("{si ss so}", "code", code, "subject", subject, "message", json_from_text(shorter));
        json_object_set_new(reader->events, key, event);
    }
    json_object_set_new(event, "count", json_integer(json_int(event, "count") + reader->repeats));
}

static void note_xid(Reader *reader, const char *address, int number, const char *words)
{
    Code code = CODE_KERNEL_LOG_XID_MINOR;
    for (size_t i = 0; i < G_N_ELEMENTS(xids); i++)
        if (number >= xids[i].first && number <= xids[i].last &&
            (!xids[i].mark || text_matches(words, xids[i].mark)))
            code = xids[i].code;
    g_autofree char *subject = g_strdup_printf("%s Xid %d", address ? address : "GPU", number),
                    *message = g_strdup_printf("Xid %d: %s", number, words);
    note(reader, code, subject, message);
}

/* Severity and Data lines repeat the event before them. */
static void note_sxid(Reader *reader, const char *address, int number, const char *words)
{
    bool fatal = g_str_has_prefix(words, "Fatal");
    for (size_t i = 0; i < G_N_ELEMENTS(always_fatal_sxids); i++)
        fatal |= number >= always_fatal_sxids[i][0] && number <= always_fatal_sxids[i][1];
    if (g_str_has_prefix(words, "Severity") || g_str_has_prefix(words, "Data"))
        return;
    g_autofree char *subject = g_strdup_printf("%s SXid %d", address ? address : "NVSwitch", number),
                    *message = g_strdup_printf("SXid %d: %s", number, words);
    note(reader, fatal ? CODE_KERNEL_LOG_SXID : CODE_KERNEL_LOG_SXID_MINOR, subject, message);
}

static bool profile_lists_adapters(const Host *host)
{
    FOR_EACH (const PcieExpect, device, host->expect.pcie)
        if (text_fits_glob(device->id, "15b3:*"))
            return true;
    return false;
}

enum { DRIVER, ADDRESS, WORDING, SPEED, WIDTH, CAPABLE, TOP_SPEED, TOP_WIDTH };

/* Harmless devices print this line too, so it counts only for those in expect.pcie and for fabric adapters. A
 * GPU may start at a low speed, to save power. */
static void note_limit(Reader *reader, char **parts)
{
    const Host *host = reader->evidence->host;
    if (!reader->bus)
        reader->bus = sysfs_read(reader->evidence->snapshot, "pci.txt", NULL);
    g_autofree char *id = pci_id_at(reader->bus, parts[ADDRESS]);
    const PcieExpect *expect = expect_pcie(host, id);
    double capable = g_ascii_strtod(parts[CAPABLE], NULL);
    bool adapter =
        (same(parts[DRIVER], "mlx5_core") || text_fits_glob(id, "15b3:*")) && capable >= FABRIC_ADAPTER;
    if (!expect && (!adapter || (id && profile_lists_adapters(host))))
        return;
    double width = expect && expect->width ? expect->width : g_ascii_strtod(parts[TOP_WIDTH], NULL);
    bool speed_is_planned = expect && expect->speed;
    double speed = speed_is_planned ? expect->speed : adapter ? g_ascii_strtod(parts[TOP_SPEED], NULL) : 0;
    bool narrow = g_ascii_strtod(parts[WIDTH], NULL) < width,
         slow = g_ascii_strtod(parts[SPEED], NULL) < speed && !text_fits_glob(id, "10de:*");
    parts[ADDRESS][strlen(parts[ADDRESS]) - 1] = '0'; /* a card's functions share its link */
    if (narrow || slow)
        note(reader,
             narrow || speed_is_planned || capable >= FASTEST_ADAPTER ? CODE_KERNEL_LOG_PCIE_LIMITED
                                                                      : CODE_KERNEL_LOG_PCIE_OLDER,
             parts[ADDRESS], parts[WORDING]);
}

static void read_nvidia_line(Reader *reader, const char *line)
{
    g_auto(GStrv) parts = lines_match(reader->xid, line);
    if (parts) {
        enum { OF_SWITCH, DEVICE, NUMBER, DETAILS };
        g_autofree char *address = pci_address_from_nvidia(parts[DEVICE]);
        int number = (int)g_ascii_strtoll(parts[NUMBER], NULL, 10);
        if (*parts[OF_SWITCH])
            note_sxid(reader, address, number, parts[DETAILS]);
        else
            note_xid(reader, address, number, parts[DETAILS]);
        return;
    }
    /* One form of the message has the address two lines earlier. */
    const char *words = strstr(line, "NVRM: ");
    g_autofree char *address = words && strstr(words, "GPU ") ? pci_address_from_nvidia(words) : NULL;
    if (address)
        set_text(&reader->gpu, address);
    if (strstr(line, "fallen off the bus"))
        note_xid(reader, reader->gpu, OFF_THE_BUS, "GPU has fallen off the bus.");
}

static void read_line(Reader *reader, const char *line)
{
    const char *like = g_str_has_prefix(line, "rackwake: ") ? strstr(line, " more like: ") : NULL;
    reader->repeats = like ? CLAMP(g_ascii_strtoll(line + strlen("rackwake: "), NULL, 10), 1, G_MAXINT) : 1;
    if (strstr(line, "Xid") || strstr(line, "NVRM") || strstr(line, "fallen off the bus")) {
        read_nvidia_line(reader, line);
        return;
    }
    g_auto(GStrv) limit = strstr(line, "limited by") ? lines_match(reader->limit, line) : NULL;
    if (limit)
        note_limit(reader, limit);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        g_auto(GStrv) parts = lines_match(reader->signs[i], line);
        if (parts) {
            note(reader, signs[i].code, *parts[1] ? parts[1] : "machine", parts[0]);
            return;
        }
    }
}

static void report(json_t *events, GPtrArray *findings)
{
    const char *key;
    json_t *event;
    json_object_foreach (events, key, event) {
        Code code = (Code)json_int(event, "code");
        gint64 count = json_int(event, "count");
        g_autofree char *times =
            count > 1 ? g_strdup_printf(" (%" G_GINT64_FORMAT " times)", count) : g_strdup("");
        bool follows = code == CODE_KERNEL_LOG_SXID && findings_find(findings, CODE_KERNEL_LOG_OFF_BUS);
        findings_add(findings, code, json_text(event, "subject"), "%s%s%s", json_text(event, "message"),
                     times, follows ? "; it follows a GPU's leaving the bus, which is the likely cause" : "");
    }
}

static void judge_lines(const CheckInput *evidence, const char *text, GPtrArray *findings)
{
    g_autoptr(GRegex) xid = lines_pattern("\\b(S?)Xid \\(([^)]*)\\): *(\\d{1,6})\\b,? *(.*)"),
                      limit = lines_pattern(
                          "(\\w+) ([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]): ([0-9.]+ Gb/s "
                          "available PCIe bandwidth, limited by ([0-9.]+) ?GT/s (?:PCIe )?x(\\d+) "
                          "link .*capable of ([0-9.]+) Gb/s with ([0-9.]+) ?GT/s (?:PCIe )?x(\\d+) link\\))");
    Reader reader = {evidence, xid, limit, .events = json_object()};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        g_autofree char *to_the_end = g_strdup_printf("((?:%s).*)", signs[i].pattern);
        reader.signs[i] = lines_pattern(to_the_end);
    }
    g_auto(GStrv) lines = lines_split(text);
    for (char **line = lines; *line; line++)
        read_line(&reader, *line);
    report(reader.events, findings);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        g_regex_unref(reader.signs[i]);
    json_decref(reader.events);
    json_decref(reader.bus);
    g_free(reader.gpu);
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
    judge_lines(evidence, snapshot_output(evidence->snapshot, LOG_FILE, &status), findings);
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
    .probe = "probe-kernel-log.sh",
    .judge = judge,
    .unknown = CODE_KERNEL_LOG_UNKNOWN,
};
