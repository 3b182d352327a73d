"""One real VM behind a DHCP relay, on a tagged VLAN over an LACP bond. These tests run in order."""

import json

import pytest

from harness import Lab, host_entry, wait_for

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
def site(vm_site):
    vm_site.write("cabling.yaml", {"cables": [{"a": "n1:NIC.[1-2]", "z": "leaf[1-2]:Ethernet1/1"}]})
    vm_site.edit(
        cabling="cabling.yaml",
        networks=[
            {"subnet": "10.78.1.0/24", "gateway": "10.78.1.254"},
            {"subnet": "10.79.1.0/24", "gateway": "10.79.1.254", "ntp": ["10.77.0.1"]},
        ],
        profiles={"p": {"boot": {"port": "NIC.1"}, "link": LINK}},
        hosts=[host_entry(1, address=ADDRESS)],
    )
    return vm_site


@pytest.fixture(scope="module")
def lab(site):
    machine = {"name": "n1", "bmc": "127.77.0.1", "cables": ["leaf1:Ethernet1/1", "leaf2:Ethernet1/1"]}
    made = Lab(site, [machine], racks=[RACK])
    yield made
    made.close()


def ssh(site, command):
    options = ["-F", "none", "-i", "key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"]
    result = site.finish(site.spawn("ssh", *options, f"ops@{ADDRESS}", command))
    assert result.status == 0
    return result.out


def links(site):
    return {link["ifname"]: link for link in json.loads(ssh(site, "ip -j -d address"))}


def grouped_ports(site):
    return links(site)["bond0"]["linkinfo"]["info_data"]["ad_info"]["num_ports"]


def test_it_installs_through_the_relay_and_ends_usable(site, lab):
    result = site("up")
    assert (result.states, result.codes) == ({"n1": "usable"}, {})
    assert result.hosts["n1"]["checks"]["cabling"] == "pass"
    assert (
        "DHCPACK(br0) 10.78.1.7 52:54:00:00:01:01" in (site.directory / "site.db-netboot/br0/dnsmasq.log").read_text()
    )
    assert "DHCP relay at 10.78.1.254 -> 10.77.0.1" in (lab.directory / "relay.log").read_text()


def test_its_only_address_is_on_the_vlan_over_the_bond(site, lab):
    found = links(site)
    addressed = {
        name: [entry["local"] for entry in link["addr_info"] if entry["scope"] == "global"]
        for name, link in found.items()
    }
    assert {name: addresses for name, addresses in addressed.items() if addresses} == {"vlan20": [ADDRESS]}
    assert (found["vlan20"]["link"], found["vlan20"]["mtu"], grouped_ports(site)) == ("bond0", 9000, 2)


@pytest.mark.parametrize(
    ("interface", "network", "heard"),
    [("vlan20", "10.79.1", "answered"), ("bond0", "10.79.1", "silent"), ("bond0", "10.78.1", "answered")],
)
def test_the_switch_carries_that_subnet_only_with_the_tag(site, lab, interface, network, heard):
    script = ASK_ROUTER.format(interface=interface, address=f"{network}.7", router=f"{network}.254")
    assert ssh(site, f"sudo python3 - <<'END'{script}END").strip() == heard


@pytest.mark.parametrize("port", ["NIC.1", "NIC.2"])
def test_with_either_cable_pulled_it_stays_reachable_and_the_port_is_named(site, lab, port):
    lab("fault", "n1", "unplugged", port)
    finding = site("validate").finding("n1")
    assert (finding["code"], finding["subject"]) == ("cabling.no-link", port)
    lab("repair", "n1", "unplugged", port)
    wait_for(lambda: grouped_ports(site) == 2, 60)
    wait_for(lambda: site("validate").states == {"n1": "usable"}, 60)
