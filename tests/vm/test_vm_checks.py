"""The checks on a real system, installed through a DHCP relay on to a tagged VLAN over an LACP bond.

The tests share one VM. Each starts with the site file and ledger of a usable host, and undoes what it breaks.
"""

import json
import os
import re
import shutil
import subprocess

import pytest

import guests
from harness import RACKWAKE, TOP, host_entry, plan_cables, wait_for

pytestmark = pytest.mark.vm

ADDRESS = "10.79.1.7"
RACK = {"hosts": "n1", "network": "10.78.1.254/24", "vlan": 20, "vlan_network": "10.79.1.254/24"}
LINK = {
    "ports": ["NIC.1", "NIC.2"],
    "bond": "802.3ad",
    "vlan": 20,
    "mtu": 9000,
    "speed": "25G",
    "boot_subnet": "10.78.0.0/16",
}
PROFILE = {
    "boot": {"port": "NIC.1"},
    "link": LINK,
    "root_disk": {"serial": "BOOT"},
    "expect": {"disks": [{"size": "8GiB"}], "pcie": [{"id": "1b36:0010", "count": 2, "width": 1}]},
}
MACHINE = {
    "disks": [{"serial": "BOOT", "size": "4GiB"}, {"serial": "DATA", "size": "8GiB"}],
    "cables": ["leaf1:Ethernet1/1", "leaf2:Ethernet1/1"],
}
# Asks for the router by ARP on one interface.
ASK_ROUTER = """
import socket, struct
wire = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x0806))
wire.bind(("{interface}", 0x0806))
wire.settimeout(3)
ours, router = socket.inet_aton("{address}"), socket.inet_aton("{router}")
ask = struct.pack("!HHBBH", 1, 0x0800, 6, 4, 1) + wire.getsockname()[4] + ours + bytes(6) + router
wire.sendto(ask, ("{interface}", 0x0806, 0, 0, bytes([255] * 6)))
try:
    while (reply := wire.recv(100))[7] != 2 or reply[14:18] != router:
        pass
    print("answered")
except TimeoutError:
    print("silent")
"""


@pytest.fixture(scope="module")
def installed(shared_bench):
    site = shared_bench.site
    shared_bench.start(MACHINE, racks=[RACK])
    plan_cables(site, ("n1:NIC.[1-2]", "leaf[1-2]:Ethernet1/1"))
    site.edit(
        networks=[
            {"subnet": "10.78.1.0/24", "gateway": "10.78.1.254"},
            {"subnet": "10.79.1.0/24", "gateway": "10.79.1.254", "ntp": ["10.77.0.1"]},
        ],
        profiles={"p": PROFILE},
        hosts=[host_entry(1, address=ADDRESS)],
    )
    result = site("up")
    assert (result.states, result.codes, result.hosts["n1"]["checks"]["cabling"]) == ({"n1": "usable"}, {}, "pass")
    assert "DHCPACK(br0) 10.78.1.7 " in (site.directory / "site.db-netboot/br0/dnsmasq.log").read_text()
    assert "DHCP relay at 10.78.1.254 -> 10.77.0.1" in (shared_bench.lab.directory / "relay.log").read_text()
    shared_bench.save()
    return shared_bench


@pytest.fixture
def site(installed):
    installed.restore()
    return installed.site


@pytest.fixture
def lab(installed):
    yield installed.lab
    installed.lab("repair", "n1", "all")


def ssh(site, command, **spawning):
    return guests.ssh(site, command, f"ops@{ADDRESS}", **spawning)


def validate(site, checks, *more):
    return site("validate", "--only", checks, *more)


def links(site):
    return {link["ifname"]: link for link in json.loads(ssh(site, "ip -j -d address"))}


def grouped_ports(site):
    return links(site)["bond0"]["linkinfo"]["info_data"]["ad_info"]["num_ports"]


def test_its_only_address_is_on_the_vlan_over_the_bond(site):
    found = links(site)
    addressed = {
        name: [entry["local"] for entry in link["addr_info"] if entry["scope"] == "global"]
        for name, link in found.items()
    }
    assert {name: addresses for name, addresses in addressed.items() if addresses} == {"vlan20": [ADDRESS]}
    assert (
        found["vlan20"]["link"],
        found["vlan20"]["mtu"],
        found["bond0"]["linkinfo"]["info_data"]["ad_info"]["num_ports"],
    ) == ("bond0", 9000, 2)


@pytest.mark.parametrize(
    ("interface", "network", "heard"),
    [("vlan20", "10.79.1", "answered"), ("bond0", "10.79.1", "silent"), ("bond0", "10.78.1", "answered")],
)
def test_the_switch_carries_that_subnet_only_with_the_tag(site, interface, network, heard):
    script = ASK_ROUTER.format(interface=interface, address=f"{network}.7", router=f"{network}.254")
    assert ssh(site, f"sudo python3 - <<'END'{script}END").strip() == heard


@pytest.mark.parametrize("port", ["NIC.1", "NIC.2"])
def test_with_either_cable_pulled_it_stays_reachable_and_the_port_is_named(site, lab, port):
    lab("fault", "n1", "unplugged", port)
    finding = validate(site, "cabling").finding("n1")
    assert (finding["code"], finding["subject"]) == ("cabling.no-link", port)
    lab("repair", "n1", "unplugged", port)
    wait_for(lambda: grouped_ports(site) == 2, 60)
    wait_for(lambda: validate(site, "cabling").states == {"n1": "usable"}, 60)


def test_the_vm_could_have_a_second_cpu_so_that_qemu_keeps_its_memory_barriers(site):
    assert ssh(site, "cd /sys/devices/system/cpu; cat online possible").split() == ["0", "0-1"]


def test_a_clock_set_wrong(site):
    ssh(site, "sudo sh -c 'systemctl stop chrony; date -s +10minutes'")
    try:
        result = validate(site, "clock", "--save", "saved")
    finally:
        ssh(site, "sudo sh -c 'date -s -10minutes; systemctl start chrony'; chronyc waitsync 60 0.1 0 1")
    assert (result.states, result.codes["n1"][0]) == ({"n1": "faulted"}, "clock.skew")
    assert validate(site, "clock", "--from", "saved").hosts["n1"]["findings"] == result.hosts["n1"]["findings"]
    assert validate(site, "clock").states == {"n1": "usable"}


def test_hardware_other_than_planned(site):
    cards = [{"id": "1b36:0010", "count": 2, "width": 4}]
    site.edit(profiles={"p": {"root_disk": {"serial": "DATA"}, "expect": {"pcie": cards}}})
    result = validate(site, "disks,pcie")
    assert (result.states, set(result.codes["n1"])) == ({"n1": "faulted"}, {"disks.wrong-root", "pcie.narrow"})


def test_a_check_of_the_sites_own_fails_the_host(site):
    site.write("mounts.sh", '#!/bin/bash\r\n[[ -d /data ]] || { echo "$(id -un) finds no /data"; exit 2; }\r\n')
    site.edit(profiles={"p": {"checks": [{"name": "mounts", "script": "mounts.sh"}]}})
    result = validate(site, "mounts")
    assert (result.states, result.finding("n1")["message"]) == ({"n1": "faulted"}, "root finds no /data")
    ssh(site, "sudo mkdir /data")
    try:
        assert validate(site, "mounts").states == {"n1": "usable"}
    finally:
        ssh(site, "sudo rmdir /data")


def test_through_a_jump_host_whose_key_openssh_judges(site):
    """The VM is its own jump host. The wrapper stands in for the user's ~/.ssh/config."""
    site.edit(
        ssh={"jump": f"ops@{ADDRESS}"},
        hosts=[host_entry(1, address="127.0.0.1")],
        networks=[],
        profiles={"p": {"link": None}},
    )

    def through_jump(checking):
        options = f"-F none -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking={checking}"
        site.write("bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n').chmod(0o755)
        path = f"PATH={site.directory}/bin:{os.environ['PATH']}"
        return site.finish(site.spawn("env", path, RACKWAKE, "validate", "--only", "clock", "--json"))

    assert "Host key verification failed" in through_jump("yes").finding("n1")["message"]
    assert through_jump("no").states == {"n1": "usable"}


def lend(site, *programs):
    """The VM has no package mirror, and runs the same Debian release as the tests do."""
    paths = [shutil.which(program) for program in programs]
    needed = set(re.findall(r"=> (/\S+)", subprocess.check_output(["ldd", *paths], text=True)))
    needed -= set(ssh(site, f"ls {' '.join(needed)} 2>/dev/null; true").split())
    subprocess.run(["tar", "-Pchf", site.directory / "tools.tar", *paths, *needed], check=True)
    with open(site.directory / "tools.tar", "rb") as tools:
        ssh(site, "sudo tar -Px", stdin=tools)


def test_a_burn_in_runs_the_real_tools(site, lab):
    lend(site, "stress-ng", "fio")
    site.edit(profiles={"p": {"expect": {"load": {"duration": "3s", "cpu": 0.001, "disk": 0.001}}}})
    result = site("validate", "--long", "n1", "--yes", "--save", "loaded")
    assert (result.states, result.hosts["n1"]["checks"]["load"]) == ({"n1": "usable"}, "pass")
    assert guests.disk_file(lab, "DATA").stat().st_blocks == 0
    assert site("validate", "--from", "loaded").codes == result.codes
    site.edit(profiles={"p": {"expect": {"load": {"cpu": 10**9, "disk": 10**9}}}})
    slow = validate(site, "load", "--from", "loaded").hosts["n1"]["findings"]
    assert [(finding["code"], finding["subject"]) for finding in slow] == [("load.slow", "cpu"), ("load.slow", "DATA")]


def test_cloud_init_accepts_the_user_data_of_the_gpu_example(site):
    site.write("key.yaml", {"ssh": {"key": "key"}})
    data = site.text("check", "-f", TOP / "examples/h100/site.yaml", "-f", "key.yaml", "--user-data", "gpu1").out
    with open(site.write("user-data", data)) as file:
        assert "Valid" in ssh(site, "cat >/tmp/data; cloud-init schema -c /tmp/data", stdin=file)


def test_a_drive_that_hangs_is_named_and_the_other_checks_still_report(site, lab):
    lab("fault", "n1", "hung-drive")
    result = site("validate", "--save", "hung")
    lab("repair", "n1", "hung-drive")
    host = result.hosts["n1"]
    assert ["DATA"] == [finding["subject"] for finding in host["findings"] if finding["code"] == "disks.hung"]
    assert {host["checks"][name] for name in ("pcie", "cabling")} == {"pass"}
    assert site("validate", "--from", "hung").hosts["n1"]["findings"] == host["findings"]
    wait_for(lambda: site("validate").states == {"n1": "usable"}, 120)
