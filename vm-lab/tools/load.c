/* A simulated machine's burn-in. It lasts as long as the profile asks of each tool, up to a few seconds. */
#include "base/clock.h"
#include "vm-lab/machine/machine.h"
#include "vm-lab/tools/platform.h"

#define LONGEST_SECONDS 3.0

const Fault load_faults[] = {
    {"slow-under-load", .meaning = "in a burn-in, its CPUs run at half speed"},
    {"crashes-under-load", .meaning = "it restarts during a burn-in"},
    {0},
};

/* A little over the profile's figure. */
static double healthy(const Machine *machine, const char *key, double usual)
{
    return MAX(usual, 1.05 * json_quantity(machine->platform, key));
}

static char *stress_ng(const Machine *machine)
{
    double rate = healthy(machine, "load/cpu", 90000) / (machine_fault(machine, "slow-under-load") ? 2 : 1);
    return g_strdup_printf("stress-ng: info:  [900] dispatching hogs: 64 cpu, 4 vm\n"
                           "stress-ng: metrc: [900] stressor       bogo ops real time  usr time  sys time   "
                           "bogo ops/s     bogo ops/s\n"
                           "stress-ng: metrc: [900] cpu %17.0f    300.00  19000.00      1.00 %12.2f %14.2f\n"
                           "stress-ng: info:  [900] successful run completed in 300.10s\n",
                           rate * 300, rate, rate / 64);
}

static char *fio(const Machine *machine)
{
    g_autoptr(json_t) report = json_pack("{ss s[]}", "fio version", "fio-3.33", "jobs");
    FOR_EACH (const Drive, drive, machine->drives)
        if (machine_has_drive(machine, drive))
            json_array_append_new(json_at(report, "jobs"),
                                  json_pack("{ss+ si s{sI}}", "jobname",
                                            drive == machine->system->root ? "root-" : "data-", drive->serial,
                                            "error", 0, "read", "bw",
                                            (json_int_t)(healthy(machine, "load/disk", 6000) * 1e6 / 1024)));
    return json_dumps(report, JSON_INDENT(2));
}

static const char *progress(const Machine *machine)
{
    const json_t *run = json_at(machine->marks, "burn-in");
    if (!run || json_int(run, "boots") != machine->boots || machine_fault(machine, "crashes-under-load"))
        return "none";
    return clock_now() < json_quantity(run, "ends") ? "running" : "ended";
}

static char *state(const Machine *machine)
{
    return g_strdup_printf("%sstate=%s\n", machine_fault(machine, "no-dcgm") ? "" : "dcgm=installed\n",
                           progress(machine));
}

static char *start(const Machine *machine)
{
    double seconds = MIN(json_quantity(machine->platform, "load/duration"), LONGEST_SECONDS);
    json_object_set_new(machine->marks, "burn-in",
                        json_pack("{si sf}", "boots", machine->boots, "ends", clock_now() + seconds));
    return g_strdup("state=running\n");
}

char *answers_load(const Machine *machine, const char *file, G_GNUC_UNUSED int *status)
{
    return same(file, "load-start.txt")   ? start(machine)
           : same(file, "load-state.txt") ? state(machine)
           : same(file, "load-cpu.txt")   ? g_strdup("before=0\nafter=0\n")
           : same(file, "stress-ng.txt")  ? stress_ng(machine)
           : same(file, "fio.json")       ? fio(machine)
                                          : NULL;
}
