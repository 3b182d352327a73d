/* The system sees all the memory that should be fitted. MemTotal is always less than that, by about as much
 * as a DIMM holds, so what the kernel is known to keep is added back before comparing. */
#include "validate/checks.h"
#include "validate/host_side.h"
#include "validate/parse/printout.h"

#include <math.h>

#define MIB ((double)(1 << 20))
#define GIB (1024 * MIB)
#define PAGE_MAP_SHARE (1.0 / 64) /* the kernel keeps 64 bytes for each page of 4 KiB */
#define FIXED_RESERVE (2 * GIB)   /* firmware, the kernel's image and its tables */
#define USUAL_DIMMS 32
#define FEWEST_DIMMS 8

static bool applies(const Host *host)
{
    return json_at(host->expect.keys, "memory");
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
char *memory_fitted(double total, double crash_kernel)
{
    double seen = with_reserves(total, crash_kernel), step = exp2(ceil(log2(allowance(seen, 0))));
    while (ceil(seen / step) * step - seen > allowance(ceil(seen / step) * step, 0))
        step /= 2;
    return size_text(ceil(seen / step) * step);
}

static double kilobytes(const char *meminfo, const char *field)
{
    g_autofree char *pattern = g_strdup_printf("^%s:\\h*(\\d+) kB", field);
    return 1024 * printout_number(meminfo, pattern);
}

static double crash_kernel_size(const Snapshot *snapshot)
{
    return printout_number(printout_read(snapshot, "crash-size.txt", NULL), "^(\\d+)$");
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
    const json_t *expect = json_at(evidence->host->expect.keys, "memory");
    const char *meminfo = printout_read(evidence->snapshot, "meminfo.txt", error);
    if (!meminfo)
        return false;
    double total = kilobytes(meminfo, "MemTotal"), planned = (double)json_int(expect, "size");
    double size = planned ? planned : listed_by_bmc(evidence->hardware);
    if (!total)
        return fail(error, ERR_INPUT, "meminfo.txt has no MemTotal");
    if (!size)
        return fail(error, ERR_INPUT,
                    "neither expect.memory.size nor the BMC says how much memory is fitted");
    double crash_kernel = crash_kernel_size(evidence->snapshot),
           lack = size - with_reserves(total, crash_kernel);
    double allowed = allowance(size, json_int(expect, "dimms"));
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

const Check memory_check = {
    .name = "memory",
    .applies = applies,
    .judge = judge,
    .unknown = CODE_MEMORY_UNKNOWN,
    .when_skipped = "there is no expect.memory, so it is only compared with the host's past and peers"};

void memory_learn(const Snapshot *snapshot, json_t *expect)
{
    double total = kilobytes(printout_read(snapshot, "meminfo.txt", NULL), "MemTotal");
    g_autofree char *size = total ? memory_fitted(total, crash_kernel_size(snapshot)) : NULL;
    if (size)
        json_object_set_new(expect, "memory", json_pack("{ss}", "size", size));
}
