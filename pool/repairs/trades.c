#include "pool/repairs/trades.h"

#include <fnmatch.h>

/* The first row that fits counts. A vendor's are the parts that only come by warranty: GPUs, CPUs and boards.
 */
static const Work works[] = {
    {"@(bmc.unreachable|bmc.not-found|ssh.unreachable)", "host", TRADE_TECHNICIAN, FOLLOWS_ANY},
    {"@(identity.*-changed|ssh.key-changed|ssh.wrong-machine|host.needs-reinstall)", "host", TRADE_OPERATOR,
     FOLLOWS_ANY},
    {"*.@(unknown|link-unknown|no-neighbour)", "system", TRADE_OPERATOR, FOLLOWS_ANY},
    {"bmc.psu", "power supply", TRADE_TECHNICIAN, STANDS_ALONE},
    {"power.stuck", "power supply", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(bmc.fan*|bmc.temperature|load.throttled|gpu.throttled)", "cooling", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(bmc.dimm|memory.missing)", "memory", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(bmc.cpu|kernel-log.machine-check)", "CPU or board", TRADE_VENDOR, STANDS_ALONE},
    {"bmc.log", "CPU or board", TRADE_VENDOR, FOLLOWS_ANY},
    {"@(bmc.gpu|gpu.@(ecc|remap-failed)|kernel-log.sxid)", "GPU", TRADE_VENDOR, STANDS_ALONE},
    {"@(gpu.@(missing|lost|narrow|slow-link)|nvlink.@(down|slow|errors)|kernel-log.off-bus|load.gpu-link)",
     "GPU", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(gpu.*|nvlink.*|kernel-log.xid)", "GPU", TRADE_OPERATOR, STANDS_ALONE},
    {"@(bmc.drive|disks.@(missing|degraded|hung|unreadable|smart)|zfs.@(degraded|errors)|kernel-log.nvme|"
     "install.@(no-disk|write-failed))",
     "drive", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(zfs.*|disks.wrong-root)", "drive", TRADE_OPERATOR, STANDS_ALONE},
    {"@(bmc.nic|cabling.no-port|infiniband.missing)", "NIC", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(bmc.no-link|boot.no-dhcp|cabling.@(swapped|wrong-port|no-link|wrong-speed|conflict))", "cable",
     TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(infiniband.@(down|slow|errors)|fabric.@(miswired|missing-link|slow-link|errors|flapping))",
     "InfiniBand cable", TRADE_TECHNICIAN, STANDS_ALONE},
    {"fabric.@(missing-switch|island)", "switch", TRADE_TECHNICIAN, STANDS_ALONE},
    {"@(bmc.pcie|pcie.@(missing|narrow|slow|errors)|kernel-log.pcie-limited)", "PCIe card or riser",
     TRADE_TECHNICIAN, FOLLOWS_CARD},
    {"load.*", "host", TRADE_TECHNICIAN, FOLLOWS_ANY},
    {"@(bmc|identity|override).*", "BMC", TRADE_OPERATOR, STANDS_ALONE},
    {"@(bios.*|cpu.*|pcie.acs)", "BIOS", TRADE_OPERATOR, STANDS_ALONE},
    {"@(boot|install|maas|host).*", "install", TRADE_OPERATOR, STANDS_ALONE},
    {"@(cabling|infiniband|fabric).*", "network settings", TRADE_OPERATOR, STANDS_ALONE},
    {"clock.*", "clock", TRADE_OPERATOR, STANDS_ALONE},
    {"*", "system", TRADE_OPERATOR, STANDS_ALONE},
};

const Work *work_for(const char *code)
{
    const Work *work = works;
    while (fnmatch(work->codes, code, FNM_EXTMATCH) != 0)
        work++;
    return work;
}
