/* The system sees all the memory that should be fitted. MemTotal is always less than that, by about as much
 * as a DIMM holds, so what the kernel is known to keep is added back before comparing. */
#include "validate/checks.h"
#include "validate/parse/lines.h"
#include "validate/parts.h"

#include <math.h>

#define MIB ((double)(1 << 20))
#define GIB (1024 * MIB)
#define PAGE_MAP_SHARE (1.0 / 64) /* the kernel keeps 64 bytes for each page of 4 KiB */
#define FIXED_RESERVE (2 * GIB)   /* firmware, the kernel's image and its tables */
#define USUAL_DIMMS 32
#define FEWEST_DIMMS 8

static bool applies(const Host *host)
{
    return expect_has_group(host, EXPECT_MEMORY_SIZE);
}

static double with_reserves(double total, double crash_kernel)
{
    return (total + crash_kernel) / (1 - PAGE_MAP_SHARE);
}

/* Half a DIMM lies midway between a healthy host and one that has lost a DIMM. */
static double allowance(double size, gint64 dimms)
{
    double half_dimm = size / 2 / (double)(dimms ? MAX(dimms, FEWEST_DIMMS) : USUAL_DIMMS);
    return MAX(half_dimm, MIN(FIXED_RESERVE, size / 5));
}

static char *size_text(double bytes)
{
    double size = round(bytes / MIB);
    const char *unit = "MGT";
    for (; fmod(size, 1024) == 0 && unit[1]; unit++)
        size /= 1024;
    return g_strdup_printf("%.0f%ciB", size, *unit);
}

/* Rounds up by the largest power of two that the check allows for. Real sizes are multiples of it, and a
 * healthy host is just below one, far from where the rounding changes. */
static char *memory_fitted(double total, double crash_kernel)
{
    double seen = with_reserves(total, crash_kernel), step = exp2(ceil(log2(allowance(seen, 0))));
    while (ceil(seen / step) * step - seen > allowance(ceil(seen / step) * step, 0))
        step /= 2;
    return size_text(ceil(seen / step) * step);
}

static double kilobytes(const char *meminfo, const char *field)
{
    g_autofree char *pattern = g_strdup_printf("^%s:\\h*(\\d+) kB", field);
    return 1024 * lines_number(meminfo, pattern);
}

static double crash_kernel_size(const Snapshot *snapshot)
{
    return lines_number(lines_read(snapshot, "crash-size.txt", NULL), "^(\\d+)$");
}

static double listed_by_bmc(const Hardware *hardware)
{
    double total = 0;
    if (hardware && !json_at(hardware->unknown, "dimms"))
        FOR_EACH (const Part, dimm, hardware->dimms)
            total += (double)dimm->bytes;
    return total;
}

static bool judge(const CheckInput *evidence, GPtrArray *findings, GError **error)
{
    const char *meminfo = lines_read(evidence->snapshot, "meminfo.txt", error);
    if (!meminfo)
        return false;
    double total = kilobytes(meminfo, "MemTotal"),
           planned = (double)expect_int(evidence->host, EXPECT_MEMORY_SIZE);
    double size = planned ? planned : listed_by_bmc(evidence->hardware);
    if (!total)
        return fail(error, ERR_INPUT, "meminfo.txt has no MemTotal");
    if (!size)
        return fail(error, ERR_INPUT,
                    "neither expect.memory.size nor the BMC says how much memory is fitted");
    double crash_kernel = crash_kernel_size(evidence->snapshot),
           lack = size - with_reserves(total, crash_kernel);
    double allowed = allowance(size, expect_int(evidence->host, EXPECT_MEMORY_DIMMS));
    if (lack > allowed || (planned && total > size + allowed)) {
        g_autofree char *expected = size_text(size), *seen = memory_fitted(total, crash_kernel);
        finding_set_values(
            findings_add(findings, lack > 0 ? CODE_MEMORY_MISSING : CODE_MEMORY_EXTRA, "memory",
                         "the system sees about %s (MemTotal is %.1f GiB), and %s %s", seen, total / GIB,
                         planned ? "the profile expects" : "the BMC lists", expected),
            expected, seen);
    }
    return true;
}

static void learn(const Snapshot *snapshot, json_t *expect)
{
    double total = kilobytes(lines_read(snapshot, "meminfo.txt", NULL), "MemTotal");
    g_autofree char *size = total ? memory_fitted(total, crash_kernel_size(snapshot)) : NULL;
    if (size)
        json_object_set_new(expect, "memory", json_pack("{ss}", "size", size));
}

/* This check is probed only where the profile asks for it, so the trait and the count come from system.txt.
 */
static void add_traits(const Snapshot *snapshot, json_t *traits)
{
    SystemMemory memory = parts_memory(snapshot);
    if (memory.total > 0)
        json_give(traits, "memory", memory_fitted(memory.total, memory.crash_kernel));
}

static gint64 count_gib(const Snapshot *snapshot)
{
    SystemMemory memory = parts_memory(snapshot);
    return memory.total > 0 ? (gint64)(memory.total + memory.crash_kernel) >> 30 : -1;
}

static bool states_size(const Host *host)
{
    return expect_value(host, EXPECT_MEMORY_SIZE);
}

/* One DIMM in 48 is 2.1% of the memory, and kernels differ by far less in what they keep. */
static const PartCount counts[] = {
    {
        .name = "memory",
        .count = count_gib,
        .is_stated = states_size,
        .stated_by = "expect.memory.size",
        .code = CODE_MEMORY_MISSING,
        .subject = "MemTotal",
        .things = "GiB of memory",
        .slack = 0.015,
    },
    {0},
};

const Check memory_check = {
    .name = "memory",
    .probe = "probe-memory.sh",
    .applies = applies,
    .judge = judge,
    .learn = learn,
    .add_traits = add_traits,
    .counts = counts,
    .unknown = CODE_MEMORY_UNKNOWN,
    .when_skipped = "there is no expect.memory, so it is only compared with the host's past and peers",
};
