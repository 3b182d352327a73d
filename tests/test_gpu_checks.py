"""The gpu, nvlink, infiniband and kernel-log checks, and the GPUs' part of a burn-in. A case is a snapshot, most often a
simulated machine's with one edit, and the codes that it must give."""

import re
import shutil
import subprocess

import pytest

from harness import ENVIRONMENT, LAB, RACKWAKE, Site, netboot_site
from snapshots import judge_all

PCIE = [{"id": "10de:2330", "count": 2, "width": 16, "speed": 32}, {"id": "15b3:1021", "count": 2}]
EXPECT = {
    "pcie": PCIE,
    "gpus": {"count": 2, "nvlinks": 18, "driver": "550.*"},
    "infiniband": {"count": 2, "rate": 400, "firmware": "28.39.*"},
    "load": {"duration": "1s", "dcgmi": 1, "nccl": "all_reduce_perf", "ranks": 8, "busbw": 400},
}
SMI, LINKS, PORTS, LOG = "nvidia-smi.xml", "nvlink.txt", "infiniband.txt", "dmesg.txt"
NVLINK_COUNTS, IB_COUNTS = "counters-nvlink.txt", "counters-infiniband.txt"
XID = "[1.0] NVRM: Xid (PCI:0000:13:00): "
LIMITED = (
    "[1.0] {} 0000:{}:00.0: 126.024 Gb/s available PCIe bandwidth, limited by {}.0 GT/s PCIe x{} link at 0000:1a:00.0 "
    "(capable of {} Gb/s with {}.0 GT/s PCIe x16 link)\n"
)


def logged(line):
    return (LOG, r"\Z", line + "\n")


def counted(name, value):
    return (IB_COUNTS, r"\nend", f"\n/sys/class/infiniband/mlx5_0/ports/1/counters/{name}:{value}\nend")


def nvlink_counted(name, value):
    return (NVLINK_COUNTS, r"\nend", f"\n\t Link 3: {name}: {value}\nend")


# The edit is (file, pattern, replacement), made at the first match.
CASES = {
    "gpu": [
        ((SMI, "", ""), []),
        (("pci.txt", "vendor:0x10de", "vendor:0x1234"), ["missing"]),
        (("pci.txt", r"\Z", "/sys/devices/pci0000:f0/0000:f0:00.0/vendor:0x10de\n"), ["extra", "unbound"]),
        (("pci.txt", r"\Z", "/sys/devices/pci0000:f0/0000:f0:00.1/vendor:0x10de\n"), []),
        ((SMI, r"(?s)2</attached_gpus>.*?</gpu>", "1</attached_gpus>"), ["unbound"]),
        ((SMI, r"(?s)<gpu id.*?</gpu>", ""), ["unknown"]),
        ((SMI, r"\A", "Unable to determine the device handle for GPU0000:13:00.0: Unknown Error\n"), ["lost"]),
        ((SMI, "pending_ecc>Enabled", "pending_ecc>Disabled"), ["ecc-off"]),
        ((SMI, "dram_uncorrectable>0", "dram_uncorrectable>1"), ["ecc"]),
        ((SMI, "dram_correctable>0", "dram_correctable>900"), []),
        ((SMI, "dram_uncorrectable>0", "dram_uncorrectable>N/A"), ["unknown"]),
        ((SMI, "pending>No", "pending>Yes"), ["remap-pending"]),
        ((SMI, "failure>No", "failure>Yes"), ["remap-failed"]),
        ((SMI, "<remapped_rows>", "<remapped_rows><remapped_row_corr>513</remapped_row_corr>"), ["remap-failed"]),
        ((SMI, "<remapped_rows>", "<remapped_rows><remapped_row_corr>512</remapped_row_corr>"), []),
        ((SMI, "<fabric>", "<gpu_recovery_action>Reset</gpu_recovery_action><fabric>"), ["needs-reset"]),
        ((SMI, "<fabric>", "<gpu_recovery_action>None</gpu_recovery_action><fabric>"), []),
        ((SMI, "hw_slowdown>Not Active", "hw_slowdown>Active"), ["throttled"]),
        (
            (
                SMI,
                r"hw_power_brake_slowdown>.*?slowdown>",
                "sw_thermal_slowdown>Active</clocks_event_reason_sw_thermal_slowdown>",
            ),
            ["hot"],
        ),
        ((SMI, r"hw_power_brake_slowdown>.*?slowdown>", "sw_power_cap>Active</clocks_event_reason_sw_power_cap>"), []),
        ((SMI, "current_link_width>16x", "current_link_width>8x"), ["narrow"]),
        ((SMI, "max_link_gen>5", "max_link_gen>4"), ["slow-link"]),
        ((SMI, "current_link_gen>5", "current_link_gen>1"), []),
        ((SMI, "driver_version>550", "driver_version>535"), ["driver"]),
        ((SMI, "vbios_version>96", "vbios_version>97"), ["mixed"]),
        ((SMI, "vbios_version>96", "vbios_version>97"), ["vbios"], {"gpus": {"count": 2, "vbios": "96.*"}}),
        ((SMI, r"\Z", "WARNING: infoROM is corrupted at gpu 0000:13:00.0\n"), ["inforom"]),
    ],
    "nvlink": [
        ((LINKS, "", ""), []),
        ((LINKS, "26.562 GB/s", "<inactive>"), ["down"]),
        ((LINKS, r"\t Link 5.*\n", ""), ["down"]),
        ((LINKS, "26.562", "13.281"), ["slow"]),
        ((LINKS, "26.562", "25"), []),
        ((LINKS, r"(?s)GPU 1.*", ""), ["unknown"]),
        (nvlink_counted("Recovery Errors", 1), ["errors"]),
        (nvlink_counted("Replay Errors", 5), ["noisy"]),
        (nvlink_counted("Replay Errors", 4), []),
        (("fabric-manager.txt", "active", "failed"), ["fabric-manager"]),
        (("fabric-manager.txt", r"active\nnvswitches=4", "absent\nnvswitches=0"), []),
        ((SMI, "Completed", "In Progress"), ["fabric-manager"]),
        ((SMI, "Completed", "N/A"), []),
    ],
    "infiniband": [
        ((PORTS, "", ""), []),
        ((PORTS, "InfiniBand", "Ethernet"), ["missing"]),
        ((PORTS, "", ""), ["missing"], {"infiniband": {"count": 2, "roce": True}}),
        (
            (PORTS, r"(?s)InfiniBand(.*)InfiniBand", r"Ethernet\1Ethernet"),
            [],
            {"infiniband": {"count": 2, "roce": True}},
        ),
        ((PORTS, "", ""), ["extra"], {"infiniband": {"count": 1}}),
        ((PORTS, "5: LinkUp", "2: Polling"), [], {"infiniband": {"count": 1}}),
        ((PORTS, "5: LinkUp", "2: Polling"), ["down"]),
        ((PORTS, "4: ACTIVE", "2: INIT"), ["no-manager"]),
        ((PORTS, r"400 Gb/sec \(4X", "200 Gb/sec (2X"), ["slow"]),
        ((PORTS, "28.39", "28.36"), ["firmware"]),
        ((PORTS, "end\n", ""), ["unknown"]),
        (counted("link_downed", 1), ["errors"]),
        (counted("symbol_error", 11), ["errors"]),
        (counted("symbol_error", 9), []),
        (counted("link_error_recovery", 9), ["noisy"]),
        (counted("link_error_recovery", 2), []),
        (counted("port_rcv_errors", 65535), ["saturated"]),
        (counted("port_xmit_wait", 65535), []),
        (("gpudirect.txt", "nvidia_peermem", "other"), ["gpudirect"]),
        (("gpudirect.txt", "nvidia_peermem", "NVRM version: NVIDIA UNIX Open Kernel Module"), []),
    ],
    "kernel-log": [
        ((LOG, "", ""), []),
        (logged(XID + "48, pid=1, An uncorrectable double bit error"), ["xid"]),
        (logged(XID + "31, pid=1, MMU Fault"), ["xid-minor"]),
        (logged(XID + "149, NETIR Fatal XC0"), ["xid"]),
        (logged(XID + "149, NETIR Nonfatal XC0"), ["xid-minor"]),
        (logged("[1.0] NVRM: GPU 0000:13:00.0: GPU has fallen off the bus."), ["off-bus"]),
        (logged("[1.0] NVRM: loading NVIDIA UNIX x86_64 Kernel Module"), []),
        (logged("[1.0] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30 LTSSM Fault Up"), ["sxid"]),
        (logged("[1.0] nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 3 egress"), ["sxid-minor"]),
        (logged(LIMITED.format("mlx5_core", "1b", 32, 8, 504.112, 32)), ["pcie-limited"]),
        (logged(LIMITED.format("mlx5_core", "1b", 8, 16, 252.048, 16)), ["pcie-older"]),
        (logged(LIMITED.format("pci", "02", 5, 1, 8, 5)), []),
        (logged("[1.0] EDAC MC1: 1 UE memory read error on DIMM_A1"), ["machine-check"]),
        (logged("[1.0] mce: [Hardware Error]: Machine check events logged"), ["corrected"]),
        (logged("[1.0] mce: CPU0: Thermal monitoring enabled (TM1)"), []),
        (logged("[1.0] nvme nvme3: I/O 12 QID 0 timeout, reset controller"), ["nvme"]),
        (logged("[1.0] nvme nvme3: I/O 12 QID 4 timeout, aborting"), ["nvme-slow"]),
        ((LOG, "(?s).+", "dmesg: read kernel buffer failed: Operation not permitted\n"), ["unknown"]),
    ],
    "load": [
        (("nccl.txt", "", ""), []),
        (("nccl.txt", "470.00", "399.00"), ["slow"]),
        (("nccl.txt", "0 OK", "3 FAILED"), ["error"]),
        (("nccl.txt", "#  Rank  7.*\n", ""), ["error"]),
        (("dcgmi.json", "Pass", "Fail"), ["error"]),
        (("dcgmi.json", "Pass", "Warn"), ["gpu-warning"]),
        (("dcgmi.json", "Pass", "Skip"), ["unknown"]),
        (("load-gpus.csv", "04, 5", "44, 5"), ["throttled"]),
        (("load-gpus.csv", "5, 5, 100", "3, 5, 100"), ["gpu-link"]),
        (("load-gpus.csv", "5, 5, 100", "1, 5, 0"), []),
    ],
}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    """The files of a simulated machine's snapshot after a burn-in, so with an earlier reading of its counters."""
    site = Site(tmp_path_factory.mktemp("healthy"))
    netboot_site(site, 1)
    site.edit(profiles={"p": {"expect": EXPECT}})
    system = {"address": "10.77.1.1", "user": "ops", "authorized_keys": "key.pub"}
    machine = {"name": "n1", "machine": "simulated", "bmc": "127.77.0.1", "power": "on", "system": system, "pcie": PCIE}
    site.write("lab.yaml", {"version": 1, "hosts": [machine]})
    command = [RACKWAKE, "validate", "--long", "n1", "--yes", "--save", "saved"]
    lab = [LAB, "--name", f"g{abs(hash(site.directory)) % 10**12}", "run", "lab.yaml", "--"]
    subprocess.run([*lab, *command], cwd=site.directory, env=ENVIRONMENT, check=True)
    files = {path.name: path.read_text() for path in (site.directory / "saved/n1").iterdir()}
    shutil.rmtree(site.directory)
    earlier = f"earlier-{IB_COUNTS}"
    files[earlier] = files[earlier].replace(
        "\nend", "\n/sys/class/infiniband/mlx5_0/ports/1/counters/link_error_recovery:0\nend"
    )
    return files


def edited(healthy, case):
    (name, pattern, replacement), _, *expect = case
    text, made = re.subn(pattern, replacement, healthy[name], count=1)
    assert made
    return {**healthy, name: text}, {"expect": EXPECT | (expect[0] if expect else {})}


@pytest.mark.parametrize("check", CASES)
def test_each_code_and_its_near_miss(site, healthy, check):
    judged = judge_all(site, check, [edited(healthy, case) for case in CASES[check]])
    seen = [
        (case[0], [finding["code"].split(".")[1] for finding in findings])
        for case, (_, findings) in zip(CASES[check], judged, strict=True)
    ]
    assert seen == [case[:2] for case in CASES[check]]


@pytest.mark.parametrize("check", CASES)
def test_a_failure_cut_short_is_no_pass(site, healthy, check):
    cuts = []
    cases = [edited(healthy, case) for case in CASES[check]]
    for case, (files, host), (verdict, _) in zip(CASES[check], cases, judge_all(site, check, cases), strict=True):
        name = case[0][0]
        if verdict != "fail" or name == "pci.txt":
            continue
        text = files[name]
        if name == LOG:  # as the probe frames it
            text = f"rackwake: kernel log from dmesg\n{text}rackwake: end of 3 lines\n"
        for length in {0, len(text) // 2, text.rfind("\n", 0, len(text) // 2) + 1, text.rfind("\n", 0, -1) + 1}:
            cuts.append(({**files, name: text[:length]}, host))
    assert cuts and {verdict for verdict, _ in judge_all(site, check, cuts)} <= {"fail", "unknown"}


FAULTS = {
    "": [],
    "ecc-errors": ["gpu.ecc"],
    "remap-pending": ["gpu.remap-pending"],
    "power-brake": ["gpu.throttled"],
    "unbound-gpu": ["gpu.unbound", "nvlink.unknown"],
    "nvlink-down": ["nvlink.down"],
    "no-fabric-manager": ["nvlink.fabric-manager"],
    "xid 79": ["kernel-log.off-bus"],
    "ib-down": ["infiniband.down"],
    "ib-slow": ["infiniband.slow"],
    "ib-flaps": ["infiniband.errors"],
    "no-peermem": ["infiniband.gpudirect"],
}


def test_the_labs_faults(site, rack):
    rack([{"faults": [fault] if fault else []} for fault in FAULTS], installed=True, pcie=PCIE)
    site.edit(profiles={"p": {"expect": EXPECT}})
    site("validate")
    codes = site("validate").codes
    assert {fault: codes.get(f"n{number}", []) for number, fault in enumerate(FAULTS, 1)} == FAULTS
