"""The checks on real tools' output. The expected verdicts are model-labelled."""

import re

import pytest

from harness import reference
from snapshots import codes, judge
from test_host_checks import framed, judge_all, summary


def sample(path):
    return reference(f"checks/{path}").read_text()


@pytest.mark.parametrize(
    ("path", "name", "verdict"),
    [
        ("chronyc/tracking_2016.txt", "chrony.txt", "warn"),
        ("chronyc/tracking_42s-slow.txt", "chrony.txt", "fail"),
        ("chronyc/tracking_42s-slow.csv", "chrony.txt", "fail"),
        ("chronyc/tracking_unsynchronised.txt", "chrony.txt", "warn"),
        ("timedatectl/status.txt", "timedatectl.txt", "pass"),
    ],
)
def test_clock(site, path, name, verdict):
    assert judge(site, "clock", {name: sample(path)})[0] == verdict


@pytest.mark.parametrize(
    ("name", "cables", "expected"),
    [
        ("none", [("n1:eth0", "sw:1")], ["unknown", "cabling.no-neighbour"]),
        ("one_array_huawei", [("n1:ens11f0", "bj08-m1-a10-40-swl017:25GE1/0/39")], ["pass"]),
        ("one_array_huawei", [("n1:ens11f0", "bj08-m1-a10-40-swl017:25GE1/0/3")], ["fail", "cabling.wrong-port"]),
        ("one_object_local-id", [("n1:eth0", "switchad11:ge-0/0/15.0")], ["pass"]),
        (
            "two_h3c",
            [("n1:ens14f0np0", "CL-A052A:WGE1/0/16"), ("n1:eth0", "cl-rlf233:FourHundredGigE1/0/98")],
            ["pass"],
        ),
    ],
)
def test_lldp(site, name, cables, expected):
    assert codes(judge(site, "cabling", {"lldp.json": sample(f"lldpctl/{name}.json")}, cables=cables)) == expected


def test_ports_that_all_claim_one_switch_port_are_a_conflict(site):
    text = sample("lldpctl/three_object_cumulus.json")
    interface, switch = (re.search(rf'"{key}":\s*{{\s*"([^"]+)"', text)[1] for key in ("interface", "chassis"))
    judged = judge(site, "cabling", {"lldp.json": text}, cables=[(f"n1:{interface}", f"{switch}:swp7")])
    assert codes(judged)[:2] == ["unknown", "cabling.conflict"]


DELL_DISKS = {"expect": {"disks": [{"count": 2, "size": "960GB"}, {"count": 6, "size": "7.68TB"}]}}


@pytest.mark.parametrize(
    ("name", "host", "verdict"),
    [
        ("dell_8nvme", DELL_DISKS, "pass"),
        ("dell_8nvme", {"root_disk": {"size": "960GB"}}, "unknown"),
        ("md-root_lvm", {"root_disk": {"size": "1.92TB"}}, "pass"),
        ("md-root_lvm", {"root_disk": {"size": "480GB"}}, "fail"),
        ("lvm-root_md0_empty-sdb", {"expect": {"disks": [{"count": 9}]}}, "pass"),
        ("lvm-root_md0_empty-sdb", {"expect": {"disks": [{"count": 10}]}}, "fail"),
        ("lvm-root_md0_empty-sdb", {"root_disk": {"serial": "X"}}, "unknown"),
    ],
)
def test_lsblk(site, name, host, verdict):
    assert judge(site, "disks", {"lsblk.json": sample(f"lsblk/{name}.json")}, host)[0] == verdict


def test_sysfs(site):
    """The DGX listings hold no ids, maxima or parents: only the adapters can be told, by their InfiniBand ports."""
    adapters = {"id": "15b3:101b", "count": 8, "width": 16}
    cases = [
        ("pci_link_aer", [{"id": "c0a9:540a"}], "pass"),
        ("dgx-a100_good", [adapters | {"speed": 16}], "pass"),
        ("dgx-a100_good", [adapters, {"id": "10de:20b0", "count": 8}], "unknown unknown"),
        ("dgx-a100_hca-slow", [adapters | {"speed": 16}], "fail slow"),
        ("dgx-a100_hca-slow", [adapters], "fail slow"),
    ]
    hosts = [({"pcie": cards}, {"pci.txt": sample(f"sysfs/{name}.txt")}) for name, cards, _ in cases]
    judged = judge_all(site, "pcie", hosts)
    assert [summary(one) for one in judged] == [case[2] for case in cases]
    assert judged[-1][1][0]["subject"] == "0000:8d:00.0"


RECORDED = {
    "disks": [
        ("smartctl/nvme_good.json", "smart.json", {"storage": {"smart": True}}, "pass"),
        ("smartctl/nvme_spare-gone.json", "smart.json", {"storage": {}}, "fail smart"),
        ("procfs/mdstat.txt", "mdstat.txt", {"storage": {}}, "fail" + " degraded" * 6),
    ],
    "cpu": [
        ("lscpu/epyc7302.txt", "lscpu.txt", {"cpu": {"count": 1, "threads": 32, "frequency": 3000}}, "pass"),
        ("sysfs/cpufreq.txt", "cpufreq.txt", {"cpu": {}}, "warn governor"),
    ],
    "zfs": [
        ("zpool/degraded.txt", "zpool.txt", {"zfs": {"pools": ["tank"]}}, "fail degraded"),
        ("zpool/online_mirrors.txt", "zpool.txt", {"zfs": {"pools": ["pool1"], "members": 4}}, "pass"),
        ("zpool/online_mirrors.txt", "zpool.txt", {"zfs": {"members": 5}}, "fail members"),
        ("zpool/three-pools.txt", "zpool.txt", {"zfs": {"pools": ["zint500", "zsam53"], "members": 1}}, "pass"),
    ],
}


@pytest.mark.parametrize("check", RECORDED)
def test_host_tools(site, check):
    judged = judge_all(site, check, [(expect, {name: sample(path)}) for path, name, expect, _ in RECORDED[check]])
    assert [summary(one) for one in judged] == [case[3] for case in RECORDED[check]]


# What a title in the lspci listing stands for: an id and a class.
DELL_PARTS = {
    "3D controller": ("10de:2330", "0302"),
    "ConnectX-7": ("15b3:1021", "0200"),
    "ConnectX-6": ("15b3:101d", "0200"),
    "Bridge: NVIDIA": ("10de:22a3", "0680"),
    "Non-Volatile": ("ffff:0002", "0108"),
    "PCI bridge": ("ffff:0003", "0604"),
    "": ("ffff:0001", "0880"),
}
ACS_BITS = ["SrcValid", "TransBlk", "ReqRedir", "CmpltRedir", "UpstreamFwd"]


def dell_as_sysfs(narrow_above_first_gpu=False):
    """The 8xH100 host's `lspci -vvv`, as the probe would have read it."""
    blocks = {block.split()[0]: block for block in sample("lspci/vvv_dell_h100x8.txt").strip().split("\n\n")}
    bridges = {m[1]: address for address, block in blocks.items() if (m := re.search(r"secondary=(\w\w)", block))}

    def chain(address):
        bus = address.split(":")[-2]
        return [*(chain(bridges[bus]) if bus in bridges else []), address]

    def part(block):
        return next(found for words, found in DELL_PARTS.items() if words in block.splitlines()[0])

    gpu = next(address for address, block in blocks.items() if part(block)[0] == "10de:2330")
    lines, controls = [], []
    for address, block in blocks.items():
        path = "/sys/devices/pci0000:00/" + "/".join(f"0000:{step[-7:]}" for step in chain(address))
        card, kind = part(block)
        lines += [f"{path}/vendor:0x{card[:4]}", f"{path}/device:0x{card[5:]}", f"{path}/class:0x{kind}00"]
        for name, label in (("max", "LnkCap"), ("current", "LnkSta")):
            if link := re.search(rf"{label}:.*Speed ([\d.]+)GT/s.*Width x(\d+)", block):
                narrowed = narrow_above_first_gpu and name == "current" and address == chain(gpu)[1]
                lines.append(f"{path}/{name}_link_width:{8 if narrowed else link[2]}")
                lines.append(f"{path}/{name}_link_speed:{link[1]} GT/s PCIe")
        flags = re.search(r"ACSCtl:.*", block)
        control = flags and sum(1 << bit for bit, flag in enumerate(ACS_BITS) if f"{flag}+" in flags[0])
        controls.append(f"0000:{address[-7:]} " + (f"{control:04x}" if flags else "none"))
    return {"pci.txt": "\n".join(lines) + "\n", "acs.txt": framed(*controls)}, chain(gpu)


def test_a_healthy_8xh100_host_passes_and_a_narrowed_uplink_is_named(site):
    fast = [{"id": device, "count": 8, "width": 16, "speed": 32} for device in ("10de:2330", "15b3:1021")]
    others = [{"id": "10de:22a3", "count": 4}, {"id": "15b3:101d", "count": 4}]
    healthy, chain = dell_as_sysfs()
    redirecting = healthy | {"acs.txt": healthy["acs.txt"].replace(f"{chain[-2]} 0000", f"{chain[-2]} 001d")}
    narrowed = dell_as_sysfs(narrow_above_first_gpu=True)[0]
    cases = [({"pcie": fast + others}, healthy), ({"pcie": fast}, redirecting), ({"pcie": fast}, narrowed)]
    judged = judge_all(site, "pcie", cases)
    assert [summary(one) for one in judged] == ["pass", "fail acs", "fail narrow"]
    (finding,) = judged[2][1]
    assert finding["subject"].endswith(chain[1])
    assert chain[-1] in finding["message"]
