"""Hosts of which the site file expects nothing: judged by their hardware, their own past and their peers."""

import json
import shutil
import sqlite3

import pytest

from harness import by_case, reference, with_faults
from hook_log import LOG, messages
from snapshots import pci
from test_gpu_checks import (
    CX7,
    DOWN,
    H100,
    LOST,
    SWITCH,
    UP,
    assert_outcomes,
    bus,
    gpu,
    grown,
    links,
    manager,
    port,
    ports,
    second,
    smi,
)
from test_gpu_probe import probe
from test_gpu_recorded import ibstat_as_sysfs, text_as_xml, xml
from test_host_checks import acs, aer, tree

CARDS = [{"id": H100, "count": 8}, {"id": CX7, "count": 8}]
NOTHING = "unknown unknown"


def for_a_guest(files, address):
    return {"pci.txt": files["pci.txt"] + f"/sys/devices/pci0000:00/0000:{address}/driver:vfio-pci\n"}


def with_class(files, kind):
    (last, *_) = files["pci.txt"].splitlines()[-1].rsplit("/", 1)
    return {"pci.txt": files["pci.txt"] + f"{last}/class:{kind}\n"}


def behind(card, kind, width, port_width=16):
    return with_class(pci([("00:01.0", "8086:352a", width, port_width), ("1b:00.0", card, width, 16)]), kind)


DESKTOP = [("product_name", "NVIDIA GeForce RTX 4090"), ("current_ecc", "N/A"), ("current_link_width", "8x")]
NO_TOOL = {"nvidia-smi.xml": "", "status.json": {"nvidia-smi.xml": 127, "pci.txt": 0}}
HALF = port(1).replace("400 Gb/sec (4X", "200 Gb/sec (2X")
SEVEN = smi(*(gpu(f"{0x1B + i:02X}") for i in range(7)))
CASES = {
    "gpu": {
        "healthy": (second() | bus(H100, H100), "pass"),
        "ecc": (second(("dram_uncorrectable", 1)), "fail ecc"),
        "ecc off": (second(("current_ecc", "Disabled")), "fail ecc-off"),
        "desktop": (second(*DESKTOP), "pass"),
        "desktop with errors": (second(*DESKTOP, ("dram_uncorrectable", 1)), "fail ecc"),
        "lost": ({"nvidia-smi.xml": LOST}, "fail lost"),
        "unbound": (smi(gpu()) | bus(H100, H100), "fail unbound"),
        "one for a guest": (smi(gpu()) | for_a_guest(bus(H100, H100), "1c:00.0"), "pass"),
        "no driver": (NO_TOOL | bus(H100), "unknown unknown"),
        "a baseboard of seven": (SEVEN | bus(*[H100] * 7, *[SWITCH] * 4), "fail missing"),
        "narrow": (smi(gpu("1B", ("current_link_width", "8x"))) | behind(H100, "0x030200", 8), "fail narrow"),
        "narrow slot": (smi(gpu("1B", ("current_link_width", "8x"))) | behind(H100, "0x030200", 8, 8), "pass"),
    },
    "nvlink": {
        "healthy": (manager("active", 4), "pass"),
        "manager failed": (manager("failed", 4), "fail fabric-manager"),
        "not joined": (second(("state", "In Progress")), "fail fabric-manager"),
        "one link less": (links(UP, "<inactive>"), "fail down"),
        "a card with no bridge": (links("<inactive>", "<inactive>"), "pass"),
        "off the switches": (manager("active", 4) | links("<inactive>", "<inactive>"), "fail down"),
    },
    "infiniband": {
        "unused port": (ports(port(1, **DOWN)), "pass"),
        "init": (ports(port(1, state="2: INIT")), "fail no-manager"),
        "half its lanes": (ports(HALF), "fail slow"),
        "an older fabric": (ports(port(1, rate=200)), "warn uneven"),
        "errors": (grown("link_downed", 7, 8), "fail errors"),
        "no counters": (grown("link_downed", 0, "N/A (no PMA)"), "pass"),
        "ethernet": ({"infiniband.txt": port(0, "Ethernet")}, NOTHING),
    },
    "pcie": {
        "healthy": (tree(), "pass"),
        "slow adapter": (tree(nic=16), "fail slow"),
        "older slots": (tree(gpus=(16, 16), nic=16, slot=16), "pass"),
        "errors": (aer("FATAL", 0, 1), "fail errors"),
        "acs": (tree() | acs("001d"), "warn suspect"),
        "narrow GPU": (behind(H100, "0x030200", 4), "fail narrow"),
        "narrow drive": (behind("144d:a80a", "0x010802", 2), "warn suspect"),
        "in a guest": (behind(H100, "0x030200", 4) | {"acs.txt": "begin\nvirtual\nend\n"}, "pass"),
    },
}


@pytest.mark.parametrize("check", CASES)
def test_what_needs_no_profile(site, check):
    assert_outcomes(site, check, {name: (files, {}, outcome) for name, (files, outcome) in CASES[check].items()})


def test_recorded_hosts(site):
    """The expected verdicts are model-labelled."""
    names = ("q-x_h100x8_570.xml", "q-x_a10g_515_idle.xml", "q-x_rtx4000_595_ecc-off.xml")
    cases = {name: (xml(name), {}, "pass") for name in names}
    cases["brake"] = (text_as_xml("q_h100x8_535_power-brake.txt"), {}, "fail throttled")
    assert_outcomes(site, "gpu", cases)
    shutil.rmtree(site.directory / "saved")
    v100 = {"nvlink.txt": reference("checks/nvidia-smi-nvlink/status_v100x8_inactive.txt").read_text()}
    assert_outcomes(site, "nvlink", {"v100": (v100, {}, "fail down")})
    cases = {name: (ibstat_as_sysfs(name), {}, "pass") for name in ("h100_8ndr_bond", "h100_8ndr_eth-down")}
    assert_outcomes(site, "infiniband", cases)


@pytest.mark.parametrize("files", [bus("8086:1521"), for_a_guest(bus(H100), "1b:00.0")])
def test_no_gpu_for_the_driver_is_no_fault(site, files):
    site.edit(version=1, hosts=[{"name": "n1"}])
    for name, content in (NO_TOOL | files).items():
        site.write(f"saved/n1/{name}", content)
    host = site("validate", "--from", "saved").hosts["n1"]
    assert (host["checks"]["gpu"], host["checks"]["nvlink"]) == ("skipped", "skipped")


def test_the_probe_does_not_load_zfs(site):
    site.write("sys/module/nvme/refcnt", "")
    tools = {"zpool": "touch loaded", "zfs": "touch loaded"}
    files = probe(site, "zfs", tools, ("/sys/module", "sys/module"))
    assert files["zpool.txt"] == "no pools available\n" and not (site.directory / "loaded").exists()
    site.write("sys/module/zfs/refcnt", "")
    assert probe(site, "zfs", {"zpool": "echo pool"}, ("/sys/module", "sys/module"))["zpool.txt"] == "pool\n"


def ssh_only(site, count):
    hosts = [{"name": f"n{i}", "address": f"10.77.1.{i}"} for i in range(1, count + 1)]
    site.edit(hosts=hosts, install=None, networks=None, profiles=None)


def failures(result):
    found = {
        name: [f["code"] for f in host["findings"] if f["result"] != "warn"] for name, host in result.hosts.items()
    }
    return {name: codes for name, codes in found.items() if codes}


AT_FIRST_SIGHT = {
    "missing-gpu": "gpu.missing",
    "ib-down": "infiniband.down",
    "gpu-ecc": "gpu.ecc",
    "gpu-throttled": "gpu.throttled",
    "nvlink-down": "nvlink.down",
    "fabric-manager-down": "nvlink.fabric-manager",
    "ib-slow": "infiniband.slow",
    "narrow-link": "pcie.narrow",
    "worn-drive": "disks.smart",
    "hung-drive": "disks.hung",
    "degraded-pool": "zfs.degraded",
    "capped-cpu": "cpu.capped",
}


def test_broken_hosts_fail_at_first_sight_and_are_not_pooled(site, rack):
    rack([*with_faults(AT_FIRST_SIGHT), {}], installed=True, pcie=CARDS)
    ssh_only(site, len(AT_FIRST_SIGHT) + 1)
    site.edit(limits={"connections": 1})  # so the first two are judged before any of their peers
    result = site("adopt", "--all")
    assert by_case(AT_FIRST_SIGHT, failures(result)) == {fault: [code] for fault, code in AT_FIRST_SIGHT.items()}
    assert (result.status, result.hosts["n1"]["checks"]["gpu"]) == (1, "fail")
    assert site.text("pool", "list").out == "n13\n"
    assert failures(site("validate", "n1", "--save", "saved")) == {"n1": ["gpu.missing"]}
    assert failures(site("validate", "n1", "--from", "saved")) == {"n1": ["gpu.missing"]}


def test_a_host_that_lacks_what_the_ledgers_peers_have_is_never_offered(site, rack):
    rack([{}, {}, {"faults": ["missing-gpu"]}], installed=True, pcie=CARDS)
    ssh_only(site, 3)
    site("adopt", "n[1-2]")
    site.edit(hooks=[LOG])
    assert site("adopt", "n3").finding("n3")["message"] == "it has 7 GPUs, and like hosts have 8"
    assert [one["state"] for one in messages(site) if one["event"] == "state"] == ["faulted"]


def test_healthy_hosts_that_differ_pass(site, rack):
    four = {"pcie": [{"id": H100, "count": 4}]}
    spare = {"platform": {"infiniband": {"count": 9}}}
    machines = [spare, spare, spare, {**spare, "faults": ["ib-down"]}, four, {"pcie": []}]
    rack(machines, installed=True, pcie=CARDS)
    ssh_only(site, 6)
    result = site("adopt", "--all")
    assert (result.status, failures(result), set(result.states.values())) == (0, {}, {"usable"})
    assert "pcie" in [finding["subject"] for finding in result.hosts["n5"]["findings"]]
    assert result.hosts["n6"]["findings"] == []


def test_without_gpus_a_dead_port_fails_and_having_no_adapter_does_not(site, rack):
    rack([{}, {}, {"faults": ["ib-down"]}, {"pcie": []}], installed=True, pcie=[{"id": CX7, "count": 1}])
    ssh_only(site, 4)
    assert failures(site("adopt", "--all")) == {"n3": ["infiniband.down"]}


@pytest.mark.parametrize(
    ("fault", "code", "meant"),
    [
        ("missing-gpu", "gpu.missing", {"gpus": {"count": 1}}),
        ("ib-down", "infiniband.down", {"infiniband": {"count": 1}}),
        ("missing-drive", "disks.missing", {"disks": [{"size": "480GB"}]}),
        ("lost-memory", "memory.missing", {"memory": {"size": "48GiB"}}),
    ],
)
def test_a_lone_host_is_compared_with_its_past(site, pool, fault, code, meant):
    lab = pool(1, pcie=[{"id": H100, "count": 2}, {"id": CX7, "count": 2}], disks=[{"size": "480GB"}, {"size": "4TB"}])
    ssh_only(site, 1)
    for _ in range(2):
        lab("fault", "n1", fault)
        assert site("validate").codes == site("validate").codes == {"n1": [code]}
        lab("repair", "n1", fault)
        assert site("validate").states == {"n1": "usable"}
    lab("fault", "n1", fault)
    assert "say that in its expect." in site("validate").finding("n1")["remedy"]
    site.edit(hosts=[{**site.content["hosts"][0], "expect": meant}])
    assert site("validate").states == {"n1": "usable"}
    ssh_only(site, 1)
    assert site("validate").states == {"n1": "usable"}


def test_a_host_that_loses_its_only_gpu_fails(site, pool):
    lab = pool(1, pcie=[{"id": H100, "count": 1}])
    lab("fault", "n1", "missing-gpu")
    result = site("validate", "--only", "gpu")
    assert (result.status, result.states, result.codes) == (1, {"n1": "faulted"}, {"n1": ["gpu.missing"]})
    lab("repair", "n1", "missing-gpu")
    assert site("validate").states == {"n1": "usable"}


def test_a_ledger_without_tallies_or_boots_keeps_its_pool_and_knows_its_gpus(site, pool):
    lab = pool(2, pcie=[{"id": H100, "count": 2}])
    with sqlite3.connect(site.directory / "site.db") as ledger:
        for row, text in ledger.execute("SELECT rowid, value FROM facts WHERE kind = 'details'").fetchall():
            details = {key: value for key, value in json.loads(text).items() if key not in ("tally", "checked_boot")}
            ledger.execute("UPDATE facts SET value = ? WHERE rowid = ?", (json.dumps(details), row))
    ledger.close()
    assert site("validate", "n1", "--only", "clock").states == {"n1": "usable"}
    lab("fault", "n2", "missing-gpu")
    assert site("validate", "n2").finding("n2")["message"] == "it has 1 GPUs, and it had 2"


def test_the_text_says_what_was_not_judged(site, pool):
    pool(2, pcie=[{"id": H100, "count": 2}])
    out = site.text("validate").out
    assert "Not judged:\n" in out and "    n[1-2] software: there is no expect.software\n" in out
    assert "    n[1-2] gpu: the planned count, driver and VBIOS, which need expect.gpus\n" in out
    site.edit(profiles={"p": {"expect": {"gpus": {"count": 2}}}})
    assert "gpu" not in site("validate").hosts["n1"]["not_judged"]


def test_a_named_check_with_nothing_to_judge_is_unknown_and_removes_nobody(site, pool):
    pool(1)
    result = site("validate", "--only", "gpu,software")
    assert (result.status, result.codes) == (1, {"n1": ["gpu.unknown", "software.unknown"]})
    assert result.hosts["n1"]["checks"]["gpu"] == "unknown"
    result = site("status")
    assert (result.states, result.codes) == ({"n1": "usable"}, {})
