"""The probe's GPU and fabric parts, in a real shell with stand-in tools; and the lab's answers to them."""

import os
import re
import subprocess

from harness import TOP, by_case, with_faults
from test_gpu_checks import CX7, H100, TWO, UP, judge_all, links, sxid, under_gpus, xid


def probe(site, part, tools, sysfs=None):
    """The files that one part makes. Each tool is a script's body; `sysfs` is a path and its stand-in."""
    for name, body in tools.items():
        site.write(f"bin/{name}", f"#!/bin/sh\n{body}\n").chmod(0o755)
    names = ("sections.sh", "probe-start.sh", f"probe-{part}.sh")
    script = "boundary=CUT\n" + "".join((TOP / "templates/probe" / name).read_text() for name in names)
    script = script.replace(*sysfs) if sysfs else script
    environment = {"PATH": f"{site.directory}/bin:{os.environ['PATH']}"}
    out = subprocess.check_output(["sh"], input=script, text=True, env=environment, cwd=site.directory)
    found = re.findall(r"\nCUT begin (\S+)\n(.*?)\nCUT end (\d+)\n", out, re.DOTALL)
    return {name: text for name, text, _ in found} | {"status.json": {name: int(end) for name, _, end in found}}


def test_a_flooded_log_is_bounded_and_keeps_every_fault(site):
    flood = [xid(13, f"pid={i}, name=job{i}") for i in range(5000)] + [sxid(20034, "Non-fatal, x")] * 20
    rare = [xid(48), sxid(20034, "Fatal, x"), "nvme nvme1: I/O 1 QID 1 timeout, reset controller"]
    site.write("log", "".join(f"[{i}.0] {line}\n" for i, line in enumerate(flood + rare + ["usb 1-1: reset"] * 5000)))
    cases = [
        (probe(site, "kernel-log", {"journalctl": journal, "dmesg": dmesg}), {})
        for journal, dmesg in [("cat log", "exit 127"), ("exit 127", "cat log"), ("true", "cat log"), ("true", "false")]
    ]
    *read, refused = judge_all(site, "kernel-log", cases)
    assert refused[0] == "unknown"
    for (files, _), (_, findings) in zip(cases[:-1], read, strict=True):
        messages = {finding["code"].split(".")[1]: finding["message"] for finding in findings}
        assert set(messages) == {"xid-minor", "xid", "sxid", "sxid-minor", "nvme"}
        assert "5000 times" in messages["xid-minor"]
        assert files["dmesg.txt"].count("\n") < 250


def test_only_nvlink_counters_above_zero_are_kept(site):
    site.write("-s", links(UP, UP)["nvlink.txt"])
    site.write("-e", under_gpus("\t Link 0: Replay Errors: 0\n", "\t Link 0: CRC Errors: 10\n"))
    files = probe(site, "nvlink", {"nvidia-smi": 'cat "./$2"', "systemctl": "echo active"})
    assert files["counters-nvlink.txt"] == under_gpus("", "\t Link 0: CRC Errors: 10\n") + "end\n"
    assert judge_all(site, "nvlink", [(files, TWO)]) == [("pass", [])]


def test_ports_are_read_with_their_guids_and_without_virtual_functions(site):
    port = {"link_layer": "InfiniBand", "state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "gids/0": "fe80::1:2"}
    for adapter in ("mlx5_0", "mlx5_1"):
        for name, value in {**port, "counters/link_downed": 255}.items():
            site.write(f"sys/infiniband/{adapter}/ports/1/{name}", f"{value}\n")
    site.write("sys/infiniband/mlx5_1/device/physfn", "")
    files = probe(site, "infiniband", {}, ("/sys/class/infiniband", "sys/infiniband"))
    assert "mlx5_0/ports/1/gids/0:fe80::1:2\n" in files["infiniband.txt"]
    ((_, findings),) = judge_all(site, "infiniband", [(files, {"infiniband": {"count": 1}})])
    assert [(finding["code"], finding["subject"]) for finding in findings] == [("infiniband.saturated", "mlx5_0")]


FAULTS = {
    "": [],
    "gpu-ecc": ["gpu.ecc"],
    "gpu-remap": ["gpu.remap-pending"],
    "gpu-throttled": ["gpu.throttled"],
    "gpu-driver": ["gpu.driver"],
    "missing-gpu": ["bmc.gpu", "gpu.missing", "nvlink.unknown"],
    "nvlink-down": ["nvlink.down"],
    "fabric-manager-down": ["nvlink.fabric-manager"],
    "ib-down": ["infiniband.down"],
    "ib-slow": ["infiniband.slow"],
    "ib-errors": ["infiniband.errors"],
    "no-peermem": ["infiniband.gpudirect"],
    "xid 79": ["kernel-log.off-bus"],
    "xid 48": ["kernel-log.xid"],
}


def test_each_fault_of_the_lab_raises_its_code(site, rack):
    expect = {
        "gpus": {"count": 8, "nvlinks": 18, "driver": "570.*", "vbios": ["96.00.74.00.01"]},
        "infiniband": {"count": 8, "rate": 400, "firmware": "28.40.1000"},
    }
    rack(with_faults(FAULTS), installed=True, pcie=[{"id": H100, "count": 8}, {"id": CX7, "count": 8}], platform=expect)
    site.edit(profiles={"p": {"expect": expect}})
    site("adopt", "--all")
    hosts = site("validate", "--only", "gpu,nvlink,infiniband,kernel-log").hosts
    assert {
        case: sorted(f["code"] for f in host["findings"] if f["code"] != "peers.odd")
        for case, host in by_case(FAULTS, hosts).items()
    } == FAULTS
