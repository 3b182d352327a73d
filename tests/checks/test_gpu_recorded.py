"""The GPU and fabric checks on real tools' output. The expected verdicts are model-labelled."""

import re

from harness import reference
from test_gpu_checks import assert_outcomes, fabric, gpu, gpus, planned, port, smi


def sample(path):
    return reference(f"checks/{path}").read_text()


def xml(name, after=""):
    return {"nvidia-smi.xml": sample(f"nvidia-smi/{name}") + after}


def text_as_xml(name):
    """The values of `nvidia-smi -q`, which the probe does not run, in the report that it does."""
    labels = {
        "hw_slowdown": r"HW Slowdown +: (.*)",
        "brake_slowdown": r"HW Power Brake Slowdown +: (.*)",
        "current_link_width": r"Link Width\n.*\n +Current +: (.*)",
        "current_ecc": r"(?i)ECC Mode\n +Current +: (.*)",
        "row_pending": r"Remapped Rows\n.*\n.*\n +Pending +: (.*)",
    }
    blocks = re.split(r"(?m)^GPU \w+:", sample(f"nvidia-smi/{name}"))[1:]
    values = ([(tag, m[1]) for tag, label in labels.items() if (m := re.search(label, block))] for block in blocks)
    return smi(*(gpu(block[:2], *changes) for block, changes in zip(blocks, values, strict=True)))


def test_gpu(site):
    h100, a10g, eight, one = xml("q-x_h100x8_570.xml"), xml("q-x_a10g_515_idle.xml"), gpus(count=8), gpus(count=1)
    warning = sample("nvidia-smi/table_inforom-corrupt.txt").splitlines()[-1]
    cases = {
        "h100": (h100, eight, "pass"),
        "h100 as gen5": (h100, eight | planned("10de:2330", speed=32), "fail slow-link"),
        "inforom": (xml("q-x_h100x8_570.xml", f"\n{warning}\n"), eight, "warn inforom"),
        "mig": (xml("q-x_a100_535_mig.xml"), gpus(count=4), "unknown unknown"),
        "a10g": (a10g, one, "fail narrow"),
        "a10g as x8": (a10g, one | planned("10de:2237", width=8), "pass"),
        "rtx": (xml("q-x_rtx4000_595_ecc-off.xml"), one, "fail ecc-off"),
        "lost": (xml("lost-gpu_message.txt"), eight, "fail lost"),
        "truncated": (xml("q_h100_535_truncated.txt"), eight, "unknown unknown"),
        "4090": (text_as_xml("q_4090x8_535_idle-gen1.txt"), gpus(count=8, ecc=False), "pass"),
        "a100": (text_as_xml("q_a100x8_460.txt"), eight, "pass"),
        "remap": (text_as_xml("q_a10_535_remap-pending.txt"), one, "fail remap-pending"),
        "brake": (text_as_xml("q_h100x8_535_power-brake.txt"), eight, "fail throttled"),
    }
    assert len(assert_outcomes(site, "gpu", cases)["brake"]) == 8


def test_nvlink(site):
    h100, v100 = ({"nvlink.txt": sample(f"nvidia-smi-nvlink/status_{n}.txt")} for n in ("h100_590", "v100x8_inactive"))
    cases = {
        "h100": (h100 | xml("q-x_h100x8_570.xml"), gpus(count=1, nvlinks=18), "pass"),
        "v100": (v100, gpus(count=7, nvlinks=6), "fail down"),
    }
    assert len(assert_outcomes(site, "nvlink", cases)["v100"]) == 4


def ibstat_as_sysfs(name):
    form = r"CA 'mlx5_(\w+)'.*?State: (\w+).*?Physical state: (\w+).*?Rate: (\d+).*?Link layer: (\w+)"
    found = re.findall(form, sample(f"ibstat/{name}.txt"), re.DOTALL)
    states = {"Active": "4: ACTIVE", "Down": "1: DOWN"}
    return {"infiniband.txt": "".join(port(n, layer, states[s], link, rate) for n, s, link, rate, layer in found)}


def test_infiniband(site):
    def sysfs(name):
        return {"infiniband.txt": sample(f"sysfs/{name}.txt")}

    ndr, hdr = fabric(count=8, rate=400), fabric(count=8, rate=200)
    modules = {"gpudirect.txt": sample("lsmod/nvidia_no-peermem.txt")}
    cases = {
        "h100": (sysfs("infiniband_h100"), ndr, "warn saturated"),
        "good": (sysfs("dgx-a100_good"), hdr, "pass"),
        "slow PCIe": (sysfs("dgx-a100_hca-slow"), hdr, "pass"),
        "init": (sysfs("dgx-a100_ib-init"), hdr, "fail no-manager"),
        "no peermem": (sysfs("dgx-a100_good") | modules, hdr | gpus(), "fail gpudirect"),
        "bond": (ibstat_as_sysfs("h100_8ndr_bond"), ndr, "pass"),
        "ethernet down": (ibstat_as_sysfs("h100_8ndr_eth-down"), ndr, "pass"),
        "roce": (ibstat_as_sysfs("h100_roce_all-up"), ndr, "fail missing"),
        "roce planned": (ibstat_as_sysfs("h100_roce_all-up"), fabric(count=8, rate=400, roce=True), "pass"),
    }
    found = assert_outcomes(site, "infiniband", cases)
    assert [f["subject"] for f in found["h100"] + found["init"]] == ["mlx5_1", "mlx5_6", "mlx5_8"]


def test_kernel_log(site):
    outcomes = {
        "h100_boot_decode-iso": "pass",
        "kmsg_nvswitch": "pass",
        "pcie-limited-by": "fail pcie-limited",
        "xid119_human-time": "fail xid",
        "xid79_sxid20034": "fail off-bus sxid",
        "xid94-64_sxid12028": "fail sxid-minor xid xid-minor",
    }
    cases = {name: ({"dmesg.txt": sample(f"dmesg/{name}.log")}, {}, outcome) for name, outcome in outcomes.items()}
    found = assert_outcomes(site, "kernel-log", cases)
    assert [len(findings) for findings in found.values()] == [0, 0, 1, 1, 4, 3]
    assert "5 times" in found["xid119_human-time"][0]["message"]
