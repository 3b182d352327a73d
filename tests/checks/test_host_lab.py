"""The host's checks against simulated machines, and the probe's parts in a real shell."""

import json
import os
import subprocess
import time

import pytest

from harness import DISKS, TOP, by_case, with_faults
from simulated_site import CODES

CARDS = [{"id": "10de:2330", "count": 2}, {"id": "15b3:1021", "count": 2}]
PLATFORM = {
    "cpu": {"count": 2, "threads": 8, "frequency": 3000},
    "memory": {"size": "2TiB"},
    "storage": {"smart": "true"},
    "zfs": {"pools": ["tank"], "members": 6},
    "software": {
        "kernel": "6.8.*",
        "os": "ubuntu 24.04",
        "services": ["docker", "slurmd"],
        "modules": ["zfs"],
        "docker_storage": "zfs",
        "docker_image": "cuda",
    },
}
FAULTS = {
    fault: code
    for fault, code in CODES.items()
    if code.split(".")[0] in ("pcie", "disks", "cpu", "memory", "zfs", "software")
}
FAULTS |= {"aer-errors": "pcie.errors", "other-kernel": "software.kernel"}


def test_each_fault_raises_its_code_and_no_other(site, rack):
    cases = [*FAULTS, ""]
    memory = {"dimms": 32, "each": "64GiB"}
    rack(with_faults(cases), installed=True, pcie=CARDS, disks=DISKS, memory=memory, platform=PLATFORM)
    site.edit(profiles={"p": {"expect": {"pcie": CARDS, **PLATFORM}}})
    site("adopt", "--all")
    result = site("validate", "--only", "pcie,disks,cpu,memory,zfs,software")
    raised = {name: [code for code in codes if not code.startswith("peers.")] for name, codes in result.codes.items()}
    assert by_case(cases, raised) == {fault: [code] for fault, code in FAULTS.items()}


def shell(part, commands, **options):
    """Runs commands after a part of the probe, whose own sections are left out."""
    texts = [
        (TOP / "templates/probe" / name).read_text() for name in ("sections.sh", "probe-start.sh", f"probe-{part}.sh")
    ]
    lines = [line for line in "".join(texts).splitlines() if not line.startswith("section ")]
    script = "\n".join(["boundary=B", *lines, commands])
    return subprocess.run(["sh", "-s"], input=script, capture_output=True, text=True, timeout=30, **options).stdout


@pytest.mark.parametrize(
    ("size", "words", "control"),
    [
        (4096, {0x100: 0x14810001, 0x148: 0x0001000D, 0x14C: 0x001D005F}, "001d"),
        (4096, {0x100: 0x10010001}, "none"),
        (256, {}, "none"),
        (64, {}, "unreadable"),
    ],
)
def test_acs_is_found_in_config_space(site, size, words, control):
    site.write("port/config", b"".join(words.get(at, 0).to_bytes(4, "little") for at in range(0, size, 4)))
    assert shell("pcie", f"acs_control {site.directory}/port") == f"port {control}\n"


def test_stuck_readers_share_one_deadline_and_hold_nothing_open(site):
    """Opening a FIFO blocks as a hung drive does, and nothing signals the readers."""
    site.write("good", "data\n")
    for name in ("stuck1", "stuck2", "stuck3"):
        os.mkfifo(site.directory / name)
    started = time.monotonic()
    commands = """drives='stuck1 stuck2 good stuck3'; section x on_each_drive 1 'cat "$1"'"""
    try:
        assert shell("disks", commands, cwd=site.directory) == "\nB begin x\ndata\n\nB end 124\n"
        assert time.monotonic() - started < 2.9
    finally:
        for name in ("stuck1", "stuck2", "stuck3"):
            os.close(os.open(site.directory / name, os.O_RDWR))


@pytest.mark.parametrize(
    ("dd", "outcome"),
    [("exit 0", "0"), ("echo Input/output error >&2; exit 1", "1"), ("echo Permission denied >&2; exit 1", "denied")],
)
def test_a_refused_read_is_told_from_a_failed_one(site, dd, outcome):
    site.write("bin/dd", f"#!/bin/sh\n{dd}\n").chmod(0o755)
    printed = shell("disks", f"PATH={site.directory}/bin:$PATH drives=x; drive_reads")
    assert printed == f"begin\ndisk x \nread x {outcome}\nend\n"


def test_smart_reports_make_one_list_without_those_that_are_no_json(site):
    script = r"""case $* in */old) echo usage ;; *) printf '{\n  "a": 1\n}\n'; exit 4 ;; esac"""
    site.write("bin/smartctl", f"#!/bin/sh\n{script}\n").chmod(0o755)
    printed = shell("disks", f"PATH={site.directory}/bin:$PATH drives='x old y'; smart_reports")
    assert json.loads(printed) == [{"a": 1}] * 2
