/* The Xids of NVIDIA's GPUs, by the immediate action that NVIDIA's catalogue gives each, and the SXids of its
 * switches. */
#include "validate/checks/kernel_log/xids.h"

#include "validate/checks/kernel_log/reading.h"
#include "validate/parse/pci.h"

#define OFF_THE_BUS 79
#define RECOVERY_ACTION 154

/* Ranges of numbers, first and last. */
#define NUMBERS(...) ((const int[][2]){__VA_ARGS__, {0}})

static const struct {
    Code code;
    const char *advice;
    const int (*numbers)[2];
} catalogue[] = {
    /* clang-format off */
    {CODE_KERNEL_LOG_OFF_BUS, NULL, NUMBERS({54, 54}, {79, 79})},
    {CODE_KERNEL_LOG_XID, "reset the GPU",
     NUMBERS({46, 46}, {62, 62}, {64, 64}, {95, 95}, {109, 110}, {119, 120}, {136, 136}, {140, 140}, {143, 143},
             {155, 156}, {158, 158})},
    {CODE_KERNEL_LOG_XID, "restart the virtual machine", NUMBERS({151, 151})},
    /* The catalogue gives these a procedure: a double-bit error, NVLink, and an error on the link to a Grace CPU. */
    {CODE_KERNEL_LOG_XID, NULL, NUMBERS({48, 48}, {74, 74}, {159, 159})},
    /* It gives these no action yet: a fatal PCIe timeout, a halted controller, and uncorrectable memory. */
    {CODE_KERNEL_LOG_XID, NULL, NUMBERS({167, 167}, {169, 169}, {171, 172})},
    {CODE_KERNEL_LOG_XID_MINOR, "restart the program",
     NUMBERS({8, 8}, {11, 11}, {13, 13}, {25, 25}, {31, 32}, {39, 41}, {60, 60}, {68, 72}, {75, 77}, {80, 80},
             {82, 86}, {88, 89}, {94, 94}, {96, 105}, {126, 135}, {139, 139})},
    {CODE_KERNEL_LOG_XID_MINOR, "no action for now",
     NUMBERS({14, 14}, {37, 38}, {43, 44}, {63, 63}, {66, 67}, {92, 93}, {106, 108}, {121, 121}, {137, 137},
             {141, 141}, {152, 153}, {157, 157}, {160, 161})},
    {CODE_KERNEL_LOG_XID_MINOR, "update the software", NUMBERS({78, 78})},
    {CODE_KERNEL_LOG_XID_MINOR, "follow any other Xid", NUMBERS({45, 45})},
    /* clang-format on */
};

static bool is_among(int number, const int (*numbers)[2])
{
    for (; (*numbers)[0]; numbers++)
        if (number >= (*numbers)[0] && number <= (*numbers)[1])
            return true;
    return false;
}

/* NVLink 5's Xids go by the driver's mark, and so do those that are unused in the catalogue or newer than it.
 * A driver that logs such an Xid also logs Xid 154 if the GPU needs a reset. */
static Code code_of(int number, const Sign *sign, const char **advice)
{
    if (number == RECOVERY_ACTION)
        return same(sign->label, "XID-WITHDRAWN") ? CODE_KERNEL_LOG_XID_MINOR : CODE_KERNEL_LOG_XID;
    for (size_t i = 0; i < G_N_ELEMENTS(catalogue); i++)
        if (is_among(number, catalogue[i].numbers)) {
            *advice = catalogue[i].advice;
            return catalogue[i].code;
        }
    return same(sign->label, "XID-FATAL") ? CODE_KERNEL_LOG_XID : CODE_KERNEL_LOG_XID_MINOR;
}

static void note_xid(Reading *reading, const Sign *sign, const char *address, int number, const char *words)
{
    const char *advice = NULL;
    Code code = code_of(number, sign, &advice);
    g_autofree char *subject = g_strdup_printf("%s Xid %d", address ? address : "GPU", number);
    g_autofree char *message = advice ? g_strdup_printf("Xid %d (NVIDIA: %s): %s", number, advice, words)
                                      : g_strdup_printf("Xid %d: %s", number, words);
    /* It tells of a state, so a GPU's last holds. The Xid that caused it stays. */
    if (number == RECOVERY_ACTION && code == CODE_KERNEL_LOG_XID_MINOR)
        reading_forget(reading, CODE_KERNEL_LOG_XID, subject);
    reading_note(reading, code, subject, message, sign->repeats);
}

static bool is_fatal_sxid(int number, const Sign *sign)
{
    return same(sign->label, "XID-FATAL") ||
           is_among(number, NUMBERS({12020, 12020}, {22003, 22003}, {22011, 22011}, {23001, 23017}));
}

static void note_sxid(Reading *reading, const Sign *sign, const char *address, int number, const char *words)
{
    bool fatal = is_fatal_sxid(number, sign);
    g_autofree char *subject = g_strdup_printf("%s SXid %d", address ? address : "NVSwitch", number),
                    *message = g_strdup_printf("SXid %d: %s", number, words);
    reading_note(reading, fatal ? CODE_KERNEL_LOG_SXID : CODE_KERNEL_LOG_SXID_MINOR, subject, message,
                 sign->repeats);
}

enum { OF_SWITCH, DEVICE, NUMBER, DETAILS };

static char **split_xid(const char *line)
{
    g_autoptr(GRegex) pattern = lines_pattern("\\b(S?)Xid \\(([^)]*)\\): *(\\d{1,6})\\b,? *(.*)");
    return lines_match(pattern, line);
}

bool xid_line_needs_repair(const char *line)
{
    g_auto(GStrv) parts = split_xid(line);
    if (!parts)
        return strstr(line, "has fallen off the bus");
    Sign sign = {.label = "XID"};
    if (strstr(line, "to 0x0 (None"))
        sign.label = "XID-WITHDRAWN";
    else if (strcasestr(line, " fatal"))
        sign.label = strcasestr(line, "non fatal") ? "XID" : "XID-FATAL";
    int number = (int)g_ascii_strtoll(parts[NUMBER], NULL, 10);
    if (*parts[OF_SWITCH])
        return is_fatal_sxid(number, &sign);
    return code_of(number, &sign, &(const char *){NULL}) != CODE_KERNEL_LOG_XID_MINOR;
}

void read_xid(Reading *reading, const Sign *sign)
{
    g_auto(GStrv) parts = split_xid(sign->line);
    if (!parts)
        return;
    g_autofree char *address = pci_address_from_nvidia(parts[DEVICE]);
    int number = (int)g_ascii_strtoll(parts[NUMBER], NULL, 10);
    if (!*parts[OF_SWITCH])
        note_xid(reading, sign, address, number, parts[DETAILS]);
    else if (!same(sign->label, "XID-DETAIL")) /* which repeats the event before it */
        note_sxid(reading, sign, address, number, parts[DETAILS]);
}

void read_gpu_named(Reading *reading, const Sign *sign)
{
    g_autofree char *address = pci_address_from_nvidia(sign->words);
    if (address)
        set_text(&reading->gpu, address);
}

/* One form of the message has the address two lines earlier. */
void read_off_the_bus(Reading *reading, const Sign *sign)
{
    read_gpu_named(reading, sign);
    note_xid(reading, sign, reading->gpu, OFF_THE_BUS, "GPU has fallen off the bus.");
}
