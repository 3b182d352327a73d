"""The GPU, NVLink, InfiniBand and kernel log checks, on small snapshots. A case is (files, expect, outcome)."""

import pytest

from snapshots import pci


def judge_all(site, check, cases):
    """Judges each (files, expect) as a host of its own, in one run."""
    site.edit(version=1, hosts=[{"name": f"n{i}", "expect": case[1]} for i, case in enumerate(cases)])
    for i, (files, *_) in enumerate(cases):
        for name, content in {"identity.txt": "serial=\n", **files}.items():
            site.write(f"saved/n{i}/{name}", content)
    hosts = site("validate", "--from", "saved", "--only", check).hosts
    return [(hosts[f"n{i}"]["checks"][check], hosts[f"n{i}"]["findings"]) for i in range(len(cases))]


def assert_outcomes(site, check, cases):
    """An outcome is the result, then the distinct codes without the check's name."""
    judged = judge_all(site, check, list(cases.values()))
    seen = [" ".join([result, *sorted({f["code"].split(".")[1] for f in found})]) for result, found in judged]
    assert dict(zip(cases, seen, strict=True)) == {name: case[2] for name, case in cases.items()}
    return dict(zip(cases, (found for _, found in judged), strict=True))


def tags(**children):
    return "".join(f"<{name}>{value}</{name}>\n" for name, value in children.items())


def gpu(bus="1B", *changes, more=""):
    reasons = ("hw_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "sw_thermal_slowdown", "sw_power_cap")
    link = tags(pcie_gen=tags(max_link_gen=5), link_widths=tags(max_link_width="16x", current_link_width="16x"))
    counts = {"sram_uncorrectable_parity": 0, "dram_correctable": 40, "dram_uncorrectable": 0}
    text = tags(
        product_name="H100",
        vbios_version="96.00.01",
        gpu_recovery_action="None",
        pci=tags(pci_device_id="233010DE", pci_gpu_link_info=link),
        clocks_event_reasons=tags(**{f"clocks_event_reason_{reason}": "Not Active" for reason in reasons}),
        ecc_mode=tags(current_ecc="Enabled", pending_ecc="Enabled"),
        ecc_errors=tags(volatile=tags(**counts), aggregate=tags(dram_uncorrectable=9, sram_threshold_exceeded="No")),
        remapped_rows=tags(remapped_row_unc=1, remapped_row_pending="No", remapped_row_failure="No"),
        fabric=tags(state="Completed", status="Success"),
    )
    for name, value in changes:
        start = text.index(f"{name}>") + len(name) + 1
        text = text[:start] + str(value) + text[text.index("<", start) :]
    return f'<gpu id="00000000:{bus}:00.0">\n{text}{more}</gpu>\n'


def smi(*gpus, attached=None, before="", after=""):
    head = tags(driver_version="570.1", attached_gpus=attached or len(gpus))
    return {"nvidia-smi.xml": f"{before}<nvidia_smi_log>\n{head}{''.join(gpus)}</nvidia_smi_log>\n{after}"}


def second(*changes, more=""):
    return smi(gpu(), gpu("2C", *changes, more=more))


def bus(*ids):
    return pci(*([(f"{0x1B + i:02x}:00.0", one, 16, 16)] for i, one in enumerate(ids)))


def gpus(pcie=(), **keys):
    return {"gpus": {"count": 2, **keys}, "pcie": list(pcie)}


def exited(status):
    return second() | bus(H100, H100) | {"status.json": {"nvidia-smi.xml": status, "pci.txt": 0}}


H100, SWITCH = "10de:2330", "10de:22a3"
LOST = "Unable to determine the device handle for GPU0000:2C:00.0: Unknown Error\n"
GPU = {
    "healthy": (second() | bus(H100, H100, SWITCH), gpus(driver="570.*", vbios=["1", "96.00.01"]), "pass"),
    "turned off": (second(), {"gpus": {"count": 0}}, "unknown unknown"),
    "no file": ({}, gpus(), "unknown unknown"),
    "one gone": (smi(gpu()) | bus(H100, SWITCH), gpus(), "fail missing"),
    "one gone, no bus": (smi(gpu()), gpus(), "fail missing"),
    "one unbound": (smi(gpu()) | bus(H100, H100), {"gpus": {}}, "fail unbound"),
    "one more": (second(), gpus(count=1), "fail extra"),
    "one not described": (smi(gpu(), attached=2), gpus(), "unknown unknown"),
    "lost": ({"nvidia-smi.xml": LOST}, gpus(), "fail lost"),
    "lost, before": (smi(gpu(), before=LOST) | {"status.json": {"nvidia-smi.xml": 15}}, gpus(), "fail lost"),
    "lost, stderr": ({"nvidia-smi.xml": "", "nvidia-smi.xml.stderr": LOST}, gpus(), "fail lost"),
    "lost, inside": (second(("current_ecc", "GPU is lost")), gpus(), "fail lost"),
    "odd process": (second(more="<processes><name>GPU is lost & <</name></processes>"), gpus(), "pass"),
    "failed": (exited(9), gpus(), "unknown unknown"),
    "inforom": (smi(gpu(), after="WARNING: infoROM is corrupted at gpu 0000:1B:00.0\n"), gpus(count=1), "warn inforom"),
    "inforom status": (exited(14), gpus(), "warn inforom"),
    "ecc off": (second(("current_ecc", "Disabled")), gpus(), "fail ecc-off"),
    "ecc going off": (second(("pending_ecc", "Disabled")), gpus(), "fail ecc-off"),
    "ecc not wanted": (second(("current_ecc", "Disabled")), gpus(ecc=False), "pass"),
    "no ecc": (second(("current_ecc", "N/A")), gpus(), "unknown unknown"),
    "dram": (second(("dram_uncorrectable", 1)), gpus(), "fail ecc"),
    "sram": (second(("sram_uncorrectable_parity", 1)), gpus(), "fail ecc"),
    "sram limit": (second(("sram_threshold_exceeded", "Yes")), gpus(), "fail ecc"),
    "pending": (second(("row_pending", "Yes"), ("action", "Reset")), gpus(), "fail remap-pending"),
    "page": (second(more=tags(retired_pages=tags(pending_retirement="Yes"))), gpus(), "fail remap-pending"),
    "remap failed": (second(("row_failure", "Yes")), gpus(), "fail remap-failed"),
    "513 rows": (second(("row_unc", 513)), gpus(), "fail remap-failed"),
    "512 rows": (second(("row_unc", 512)), gpus(), "pass"),
    "reset": (second(("action", "Reset")), gpus(), "fail needs-reset"),
    "slowdown": (second(("hw_slowdown", "Active")), gpus(), "fail throttled"),
    "thermal": (second(("hw_thermal_slowdown", "Active")), gpus(), "fail throttled"),
    "brake": (second(("brake_slowdown", "Active")), gpus(), "fail throttled"),
    "hot": (second(("sw_thermal_slowdown", "Active")), gpus(), "warn hot"),
    "power cap": (second(("sw_power_cap", "Active")), gpus(), "pass"),
    "x8": (second(("current_link_width", "8x")), gpus(), "fail narrow"),
    "x8 planned": (second(("current_link_width", "8x")), gpus([{"id": H100, "width": 8}]), "pass"),
    "gen4": (second(("max_link_gen", 4)), gpus([{"id": H100, "speed": 32}]), "fail slow-link"),
    "gen4 planned": (second(("max_link_gen", 4)), gpus([{"id": H100, "speed": 16}]), "pass"),
    "driver": (second(), gpus(driver="570.10"), "fail driver"),
    "vbios": (second(("vbios_version", "96.00.02")), gpus(vbios="96.00.01"), "fail vbios"),
    "mixed": (second(("vbios_version", "96.00.02")), gpus(), "warn mixed"),
    "two models": (second(("vbios_version", "96.00.02"), ("product_name", "L4")), gpus(), "pass"),
}


def under_gpus(*rows):
    return "".join(f"GPU {i}: H100 (UUID: GPU-{i})\n{text}" for i, text in enumerate(rows))


def links(*last):
    rows = ("".join(f"\t Link {n}: {s}\n" for n, s in enumerate(speeds)) for speeds in ([UP, UP], last))
    return {"nvlink.txt": under_gpus(*rows)}


def readings(name, before, now, seconds):
    earlier = {f"earlier-{name}": before, f"earlier-{name}.boot": "id=b\nuptime=100\n"} if before else {}
    return {name: now, "boot.txt": f"id=b\nuptime={100 + seconds}\n", **earlier}


def link_errors(kind, before, now):
    texts = (n is not None and under_gpus("", f"\t Link 1: {kind} Errors: {n}\n") + "end\n" for n in (before, now))
    return links(UP, UP) | readings("counters-nvlink.txt", *texts, 60)


def manager(service, switches):
    return links(UP, UP) | {"fabric-manager.txt": f"service={service}\nnvswitches={switches}\n"}


UP, TWO = "26.562 GB/s", gpus(nvlinks=2)
ALL_DOWN = "NVML: Unable to retrieve NVLink information as all links are inActive\n"
NVLINK = {
    "healthy": (manager("active", 4) | second(), TWO, "pass"),
    "nothing to judge": ({}, gpus(), "unknown unknown"),
    "inactive": (links(UP, "<inactive>"), TWO, "fail down"),
    "inactive by design": (links(UP, UP, "<inactive>"), TWO, "pass"),
    "all down": ({"nvlink.txt": links()["nvlink.txt"] + ALL_DOWN}, TWO, "fail down"),
    "a GPU short": (links(UP, UP), gpus(count=3, nvlinks=2), "unknown unknown"),
    "slow": (links(UP, "13.281 GB/s"), TWO, "fail slow"),
    "recovered": (link_errors("Recovery", 3, 4), TWO, "fail errors"),
    "old errors": (link_errors("Recovery", 3, 3), TWO, "pass"),
    "first reading": (link_errors("Recovery", None, 3), TWO, "pass"),
    "5 replays": (link_errors("Replay", 2**40, 2**40 + 5), TWO, "warn noisy"),
    "4 crc": (link_errors("CRC", 1, 5), TWO, "pass"),
    "5 crc": (link_errors("CRC", 1, 6), TWO, "warn noisy"),
    "manager failed": (manager("failed", 4), TWO, "fail fabric-manager"),
    "switches on the bus": (manager("inactive", 0) | bus(SWITCH), TWO, "fail fabric-manager"),
    "no switches": (manager("inactive", 0) | bus(H100), TWO, "pass"),
    "not joined": (links(UP, UP) | second(("state", "In Progress")), TWO, "fail fabric-manager"),
    "no fabric": (links(UP, UP) | second(("state", "N/A"), ("status", "N/A")), TWO, "pass"),
}


def port(number, layer="InfiniBand", state="4: ACTIVE", physical="5: LinkUp", rate=400):
    files = {"link_layer": layer, "phys_state": physical, "rate": f"{rate} Gb/sec (4X NDR)", "state": state}
    path = f"/sys/class/infiniband/mlx5_{number}"
    return f"{path}/fw_ver:28.1\n" + "".join(f"{path}/ports/1/{name}:{value}\n" for name, value in files.items())


def ports(*more):
    return {"infiniband.txt": "begin\n" + port(0) + "".join(more) + "end\n"}


def grown(counter, before, now, seconds=60):
    def text(count):
        values = {(0, "link_downed"): 0, (1, "link_downed"): 0, (1, counter): count}
        lines = (f"/sys/class/infiniband/mlx5_{n}/ports/1/counters/{c}:{v}\n" for (n, c), v in values.items())
        return "begin\n" + "".join(lines) + "end\n"

    return ports(port(1)) | readings("counters-infiniband.txt", text(before), text(now), seconds)


def fabric(**keys):
    return {"infiniband": {"count": 2, **keys}}


def modules(text):
    return ports(port(1)) | {"gpudirect.txt": text}, fabric() | gpus()


DOWN = {"state": "1: DOWN", "physical": "2: Polling"}
OPEN = "nvidia 1 0\nNVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.1\n"
INFINIBAND = {
    "healthy": (ports(port(1), port(2, "Ethernet", **DOWN)), fabric(rate=400, firmware="28.1"), "pass"),
    "a spare port": (ports(port(1, **DOWN), port(2)), fabric(), "pass"),
    "a named port": (ports(port(1, **DOWN), port(2)), fabric(devices=["mlx5_0", "mlx5_1"]), "fail down"),
    "no count": (ports(port(1, **DOWN)), {"infiniband": {}}, "fail down"),
    "ethernet": (ports(port(1, "Ethernet")), fabric(), "fail missing"),
    "roce": (ports(port(1, "Ethernet"), port(2, "Ethernet")), fabric(roce=True), "pass"),
    "roce down": (ports(port(1, "Ethernet"), port(2, "Ethernet", **DOWN)), fabric(roce=True), "fail down"),
    "extra": (ports(port(1), port(2)), fabric(), "warn extra"),
    "init": (ports(port(1, state="2: INIT")), fabric(), "fail no-manager"),
    "slower than its twin": (ports(port(1, rate=200)), fabric(), "fail slow"),
    "slower than planned": (ports(port(1)), fabric(rate="800 Gb/s"), "fail slow"),
    "firmware": (ports(port(1)), fabric(firmware="28.10"), "fail firmware"),
    "a drop": (grown("link_downed", 7, 8), fabric(), "fail errors"),
    "old drops": (grown("link_downed", 7, 7), fabric(), "pass"),
    "cleared": (grown("link_downed", 7, 0), fabric(), "pass"),
    "integrity": (grown("local_link_integrity_errors", 0, 1), fabric(), "fail errors"),
    "overrun": (grown("excessive_buffer_overrun_errors", 0, 1), fabric(), "fail errors"),
    "121 symbols": (grown("symbol_error", 0, 121, 3600), fabric(), "fail errors"),
    "119 symbols": (grown("symbol_error", 0, 119, 3600), fabric(), "pass"),
    "a stray symbol": (grown("symbol_error", 0, 1, 2), fabric(), "pass"),
    "recoveries": (grown("link_error_recovery", 0, 6), fabric(), "warn noisy"),
    "receive errors": (grown("port_rcv_errors", 0, 601), fabric(), "warn noisy"),
    "discards": (grown("port_xmit_discards", 0, 6001), fabric(), "warn noisy"),
    "fewer discards": (grown("port_xmit_discards", 0, 6000), fabric(), "pass"),
    "congestion": (grown("port_xmit_wait", 0, 10**12), fabric(), "pass"),
    "stuck": (grown("symbol_error", 65535, 65535), fabric(), "warn saturated"),
    "wide counter": (grown("symbol_error", 70000, 70000), fabric(), "pass"),
    "no counters": (grown("link_downed", 0, "N/A (no PMA)"), fabric(), "unknown unknown"),
    "peermem": (*modules("nvidia_peermem 1 0\n"), "pass"),
    "no peermem": (*modules("nvidia 1 0\nkernel=6.8.0\n"), "fail gpudirect"),
    "dma-buf": (*modules(OPEN + "kernel=5.15.0\n"), "pass"),
    "old kernel": (*modules(OPEN + "kernel=5.4.0\n"), "fail gpudirect"),
    "no GPUs": (modules("kernel=6.8.0\n")[0], fabric(), "pass"),
}


def log(*lines):
    body = "".join(f"[ 1.5] {line}\n" for line in ("Linux version 6.8", *lines))
    return {"dmesg.txt": f"rackwake: kernel log from dmesg\n{body}rackwake: end of {len(lines) + 1} lines\n"}


def xid(number, words="pid=1, name=a"):
    return f"NVRM: Xid (PCI:0000:1b:00): {number}, {words}"


def sxid(number, words):
    return f"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): {number}, {words}"


def limited(driver, speed, width, top=32):
    return log(
        f"{driver} 0000:1b:00.0: 9.0 Gb/s available PCIe bandwidth, limited by {speed} GT/s PCIe x{width} link at "
        f"0000:17:01.0 (capable of {top * 15.75} Gb/s with {top}.0 GT/s PCIe x16 link)"
    )


def planned(device, **keys):
    return {"pcie": [{"id": device, **keys}]}


CX7, MCE = "15b3:1021", "mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7: "
FATAL_XIDS = (46, 48, 62, 64, 74, 95, 109, 110, 119, 120, 136, 140, 143, 154)
KERNEL_LOG = {
    "healthy": (log("nvme nvme0: Shutdown timeout set to 8 seconds", "mce: CPU supports 20 MCE banks"), {}, "pass"),
    "refused": ({"dmesg.txt": "dmesg: read kernel buffer failed: Operation not permitted\n"}, {}, "unknown unknown"),
    "no last newline": ({"dmesg.txt": "[ 1.5] eth0: the link becomes ready"}, {}, "pass"),
    "cut in an xid": ({"dmesg.txt": "[ 1.5] NVRM: Xid (PCI:0000:1b:00): 11"}, {}, "unknown unknown xid-minor"),
    "no entries": ({"dmesg.txt": "-- No entries --\n"}, {}, "unknown unknown"),
    **{f"xid {n}": (log(xid(n)), {}, "fail xid") for n in FATAL_XIDS},
    **{f"xid {n}": (log(xid(n)), {}, "warn xid-minor") for n in (13, 31, 63, 94, 121, 480)},
    "xid 54": (log(xid(54)), {}, "fail off-bus"),
    "old form": (log("NVRM: Xid (0000:1b:00): 48, DBE"), {}, "fail xid"),
    "fatal 149": (log(xid(149, "NETIR_LINK_EVT  Fatal   XC0 i0 Link 02")), {}, "fail xid"),
    "nonfatal 145": (log(xid(145, "RLW_REMAP  Nonfatal XC0 i0 Link 02")), {}, "warn xid-minor"),
    "154 cleared": (log(xid(154, "GPU recovery action changed from 0x1 (Reset) to 0x0 (None)")), {}, "warn xid-minor"),
    "no xid": (log("NVRM: The NVIDIA GPU 0000:1b:00.0", "NVRM: fallen off the bus and is"), {}, "fail off-bus"),
    "repeats": (log(*[xid(31)] * 3, xid(13)), {}, "warn xid-minor"),
    "sxid": (log(sxid(20034, "Fatal, Link 1")), {}, "fail sxid"),
    "sxid minor": (log(sxid(12028, "Non-fatal, Link 1"), sxid(12028, "Severity 0")), {}, "warn sxid-minor"),
    "always fatal": (log(sxid(23017, "Non-fatal, Link 1")), {}, "fail sxid"),
    "x8 adapter": (limited("mlx5_core", "32.0", 8), {}, "fail pcie-limited"),
    "gen4 ndr adapter": (limited("mlx5_core", "16.0", 16), {}, "fail pcie-limited"),
    "gen3 slot": (limited("mlx5_core", "8.0", 16, top=16), {}, "warn pcie-older"),
    "x8 planned": (limited("mlx5_core", "32.0", 8) | bus(CX7), planned(CX7, width=8), "pass"),
    "other adapter": (limited("mlx5_core", "32.0", 8) | bus("15b3:101d"), planned(CX7), "pass"),
    "other device": (limited("pci", "32.0", 8), {}, "pass"),
    "idle GPU": (limited("pci", "2.5", 16) | bus(H100), planned(H100, speed=32), "pass"),
    "x8 GPU": (limited("pci", "32.0", 8) | bus(H100), planned(H100), "fail pcie-limited"),
    "uncorrected": (log(MCE + "be00000000800400"), {}, "fail machine-check"),
    "corrected": (log(MCE + "8c00004000010090"), {}, "warn corrected"),
    "edac ue": (log("EDAC MC1: 1 UE memory read error on DIMM_A1"), {}, "fail machine-check"),
    "edac ce": (log("EDAC MC1: 1 CE memory read error on DIMM_A1"), {}, "warn corrected"),
    "nvme reset": (log("nvme nvme2: I/O 7 QID 3 timeout, reset controller"), {}, "fail nvme"),
    "nvme path": (log("block nvme2n1: no available path - failing I/O"), {}, "fail nvme"),
    "nvme abort": (log("nvme nvme2: I/O 7 QID 3 timeout, aborting"), {}, "warn nvme-slow"),
}
CASES = {"gpu": GPU, "nvlink": NVLINK, "infiniband": INFINIBAND, "kernel-log": KERNEL_LOG}


@pytest.mark.parametrize("check", CASES)
def test_outcomes(site, check):
    assert_outcomes(site, check, CASES[check])


def test_a_finding_names_its_part_and_counts_repeats(site):
    found = assert_outcomes(site, "kernel-log", {name: KERNEL_LOG[name] for name in ("repeats", "no xid")})
    messages = {finding["subject"]: finding["message"] for finding in found["repeats"]}
    assert messages["0000:1b:00.0 Xid 31"].endswith("(3 times)")
    assert len(messages) == 2
    assert [finding["subject"] for finding in found["no xid"]] == ["0000:1b:00.0 Xid 79"]


def cuts(text):
    ends = [i + 1 for i, letter in enumerate(text[:-1]) if letter == "\n"]
    return {0, len(text) // 3, len(text) - 3, *ends[:2], *ends[2 : -1 : max(len(ends) // 3, 1)], *ends[-1:]}


@pytest.mark.parametrize("check", CASES)
def test_a_cut_never_hides_a_failure(site, check):
    cases = [
        (files | {name: text[:at]}, expect, (case, name, at))
        for case, (files, expect, outcome) in CASES[check].items()
        if outcome.startswith("fail")
        for name, text in files.items()
        # pci.txt and boot.txt have no end mark, and are not these checks' own.
        if isinstance(text, str) and "boot" not in name and name != "pci.txt"
        for at in cuts(text)
    ]
    judged = judge_all(site, check, cases)
    assert [case[2] for case, (result, _) in zip(cases, judged, strict=True) if result not in ("fail", "unknown")] == []
