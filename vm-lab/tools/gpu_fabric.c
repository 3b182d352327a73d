/* What joins a simulated machine's GPUs to its RDMA adapters. */
#include "vm-lab/tools/gpu.h"

#include "vm-lab/machine/machine.h"

/* The driver is the closed one, which has no dma-buf. */
char *answers_gpudirect(const Machine *machine)
{
    g_autoptr(GArray) gpus = simulated_gpus(machine);
    bool peermem = gpus->len && !machine_fault(machine, "no-peermem");
    return g_strconcat(peermem ? "nvidia_peermem 16384 0 - Live 0x0000000000000000 (POE)\n" : "",
                       gpus->len ? "nvidia 56807424 2 - Live 0x0000000000000000 (POE)\n" : "",
                       "kernel=5.15.0-91-generic\n", NULL);
}
