"""The checks on real tools' output. The expected verdicts are model-labelled."""

import re

import pytest

from harness import reference
from snapshots import codes, judge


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
    host = {"expect": {"pcie": [{"id": "c0a9:540a"}]}}
    assert judge(site, "pcie", {"pci.txt": sample("sysfs/pci_link_aer.txt")}, host)[0] == "pass"


def dell_as_sysfs(narrow_above_first_gpu=False):
    """The 8xH100 host's `lspci -vvv`, as the probe would have read it."""
    blocks = {block.split()[0]: block for block in sample("lspci/vvv_dell_h100x8.txt").strip().split("\n\n")}
    bridges = {m[1]: address for address, block in blocks.items() if (m := re.search(r"secondary=(\w\w)", block))}

    def chain(address):
        bus = address.split(":")[-2]
        return [*(chain(bridges[bus]) if bus in bridges else []), address]

    def identifier(block):
        title = block.splitlines()[0]
        return "10de:2330" if "3D controller" in title else "15b3:1021" if "ConnectX-7" in title else "ffff:0001"

    gpu = next(address for address, block in blocks.items() if identifier(block) == "10de:2330")
    lines = []
    for address, block in blocks.items():
        path = "/sys/devices/pci0000:00/" + "/".join(f"0000:{part[-7:]}" for part in chain(address))
        lines += [f"{path}/vendor:0x{identifier(block)[:4]}", f"{path}/device:0x{identifier(block)[5:]}"]
        for name, label in (("max", "LnkCap"), ("current", "LnkSta")):
            if width := re.search(rf"{label}:.*Width x(\d+)", block):
                narrowed = narrow_above_first_gpu and name == "current" and address == chain(gpu)[1]
                lines.append(f"{path}/{name}_link_width:{8 if narrowed else width[1]}")
    return {"pci.txt": "\n".join(lines) + "\n"}, chain(gpu)


def test_a_healthy_8xh100_host_passes_and_a_narrowed_uplink_is_named(site):
    host = {"expect": {"pcie": [{"id": device, "count": 8, "width": 16} for device in ("10de:2330", "15b3:1021")]}}
    assert judge(site, "pcie", dell_as_sysfs()[0], host) == ("pass", [])
    files, chain = dell_as_sysfs(narrow_above_first_gpu=True)
    _, (finding,) = judge(site, "pcie", files, host)
    assert finding["code"] == "pcie.narrow"
    assert finding["subject"].endswith(chain[1])
    assert chain[-1] in finding["message"]
