"""The `link` key through MAAS, and the lab's racks, against the stand-in and simulated machines."""

import signal
import time

import pytest

from harness import LAB, MAAS, MaasUser, host_entry

ADDRESS = "10.79.1.7"
RACK = {"hosts": "n1", "network": "10.78.1.254/24", "vlan": 20, "vlan_network": "10.79.1.254/24"}
BOND = {"ports": ["NIC.2", "NIC.1"], "bond": "802.3ad"}
FULL = {**BOND, "vlan": 20, "mtu": 9000, "speed": "25G"}
FULL_INTERFACES = {
    "eno1": (0, 9000, [], []),
    "eno2": (0, 9000, [], []),
    "bond0": (0, 9000, ["eno1", "eno2"], []),
    "bond0.20": (20, 9000, ["bond0"], [ADDRESS]),
}


@pytest.fixture
def racked(site, rack):
    """The host n1 with three ports, in a rack that the stand-in knows."""

    def make(link, settings=RACK, region=None):
        timing = {"post": "0.1s", "commission": "0.1s", "deploy": "0.1s"}
        lab = rack(1, lab={"racks": [settings], "maas": region or {}, "timing": timing}, cables=["none"] * 3)
        site.edit(
            install={"netboot": None, "maas": MAAS},
            networks=[{"subnet": "10.78.1.0/24"}, {"subnet": "10.79.1.0/24"}],
            profiles={"p": {"boot": {"port": "NIC.1"}}},
            timeouts={"boot": "30s", "power": "20s", "first_boot": "20s"},
        )
        plan(site, link)
        return lab

    return make


def plan(site, link):
    address = ADDRESS if link and "vlan" in link else "10.78.1.7"
    site.edit(hosts=[host_entry(1, address=address, **({"link": link} if link else {}))])


def read(site, lab):
    machine = MaasUser(site)("GET", f"machines/{lab.machines['n1']['system_id']}/")
    return {interface["name"]: interface for interface in machine["interface_set"]}


def interfaces(site, lab):
    """The tag, MTU, parents and addresses of each one that has any of them, or a child."""
    found = {}
    for name, interface in read(site, lab).items():
        addresses = [link.get("ip_address", "auto") for link in interface["links"] if link["mode"] != "link_up"]
        if interface["parents"] or interface["children"] or addresses:
            found[name] = (interface["vlan"]["vid"], interface["effective_mtu"], interface["parents"], addresses)
    return found


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        (FULL, FULL_INTERFACES),
        ({"mtu": 9000}, {"eno1": (0, 9000, [], ["10.78.1.7"])}),
        ({"vlan": 20}, {"eno1": (0, 1500, [], []), "eno1.20": (20, 1500, ["eno1"], [ADDRESS])}),
        ({"ports": ["NIC.3"], "vlan": 20}, {"eno3": (0, 1500, [], []), "eno3.20": (20, 1500, ["eno3"], [ADDRESS])}),
        (
            {"ports": ["NIC.2", "52:54:00:00:01:03"], "bond": "active-backup"},
            {"eno2": (0, 1500, [], []), "eno3": (0, 1500, [], []), "bond0": (0, 1500, ["eno2", "eno3"], ["10.78.1.7"])},
        ),
    ],
    ids=["everything", "mtu", "vlan", "vlan-beside-the-boot-port", "bond-beside-the-boot-port"],
)
def test_a_link_becomes_interfaces(site, racked, link, expected):
    lab = racked(link)
    host = site("up").hosts["n1"]
    assert (host["state"], host["checks"]["cabling"], host["findings"]) == ("usable", "pass", [])
    assert interfaces(site, lab) == expected


@pytest.mark.slow
def test_a_bond_outlives_all_but_its_last_cable(site, racked):
    lab = racked(FULL)
    site("up")
    bond = read(site, lab)["bond0"]
    assert (bond["mac_address"], bond["params"]["bond_mode"]) == ("52:54:00:00:01:01", "802.3ad")
    lab("fault", "n1", "unplugged", "NIC.1")
    finding = site("validate").finding("n1")
    assert (finding["code"], finding["subject"]) == ("cabling.no-link", "NIC.1")
    lab("fault", "n1", "unplugged", "NIC.2")
    assert "ssh.unreachable" in site("validate").codes["n1"]
    for port in BOND["ports"]:
        lab("repair", "n1", "unplugged", port)
    assert site("validate").states == {"n1": "usable"}


@pytest.mark.slow
def test_reprovision_follows_a_changed_link(site, racked):
    lab = racked(FULL)
    site("up")
    assert site("reprovision", "n1", "--yes").states == {"n1": "usable"}
    assert interfaces(site, lab) == FULL_INTERFACES
    plan(site, {**FULL, "bond": "active-backup", "mtu": 4000})
    assert site("validate").codes == {"n1": ["cabling.wrong-setting"] * 2}
    assert site("reprovision", "n1", "--yes").states == {"n1": "usable"}
    assert {mtu for _, mtu, _, _ in interfaces(site, lab).values()} == {4000}
    plan(site, None)
    assert site("reprovision", "n1", "--yes").codes == {"n1": ["host.jobs-unknown"]}, "its address has changed too"
    assert site("reprovision", "n1", "--yes", "--now").states == {"n1": "usable"}
    assert interfaces(site, lab) == {"eno1": (0, 1500, [], ["10.78.1.7"])}


@pytest.mark.slow
def test_a_lost_reply_makes_no_second_interface(site, racked):
    lab = racked(FULL)
    lab("fault", "maas", "lose-replies")
    assert site("up").states == {"n1": "usable"}
    assert interfaces(site, lab) == FULL_INTERFACES


@pytest.mark.slow
def test_killed_while_it_makes_the_interfaces(site, racked):
    lab = racked(FULL, region={"latency": "60ms"})
    for delay in (0.05, 0.12, 0.19, 0.26, 0.33):
        run = site.start("up")
        assert any("giving it the address" in line for line in run.stderr)
        time.sleep(delay)
        run.send_signal(signal.SIGKILL)
        run.communicate()
    assert site("up").states == {"n1": "usable"}
    assert (interfaces(site, lab), lab["n1"]["installs"]) == (FULL_INTERFACES, 1)


@pytest.mark.parametrize(
    ("vlan", "subnets", "words"),
    [
        (21, [], "on VLAN 20 of fabric-2, but link.vlan is 21"),
        (20, ["10.79.1.0/24"], "on the untagged VLAN of fabric-1, but link.vlan is 20"),
    ],
)
def test_a_subnet_on_another_vlan_is_named_before_any_deployment(site, racked, vlan, subnets, words):
    lab = racked({**FULL, "vlan": vlan}, region={"subnets": subnets})
    finding = site("up").finding("n1")
    assert (finding["code"], finding["subject"]) == ("maas.wrong-vlan", "10.79.1.0/24") and words in finding["message"]
    assert lab["n1"]["installs"] == 0


def test_a_link_needs_no_port_named_when_one_has_a_cable(site, racked):
    lab = racked({"vlan": 20, "speed": "100G"})
    site.edit(profiles={"p": {"boot": None}})
    for port in ("NIC.2", "NIC.3"):
        lab("fault", "n1", "unplugged", port)
    finding = site("up").finding("n1")
    assert (finding["code"], finding["subject"], finding["seen"]) == ("cabling.wrong-speed", "eno1", "25G")


def test_a_vlan_on_another_fabric_than_the_boot_port(site, racked):
    racked(FULL, {**RACK, "hosts": []})
    finding = site("up").finding("n1")
    assert finding["code"] == "maas.wrong-vlan"
    assert "on fabric-2, but the boot port on fabric-1" in finding["message"]


def test_an_untagged_system_is_not_reachable_on_a_tagged_subnet(site, racked):
    lab = racked(None)
    site.edit(hosts=[host_entry(1, address=ADDRESS)], timeouts={"first_boot": "500ms"})
    assert site("up").codes == {"n1": ["boot.no-os"]}
    assert lab["n1"]["installs"] == 1


def test_the_stand_in_refuses_what_the_forms_of_maas_refuse(site, racked):
    lab = racked({"vlan": 21})
    site("up")
    user, ports = MaasUser(site), read(site, lab)
    path = f"nodes/{lab.machines['n1']['system_id']}/interfaces/"
    one, two, three = (ports[f"eno{number}"]["id"] for number in (1, 2, 3))
    untagged = ports["eno1"]["vlan"]["id"]
    (tagged,) = (subnet["vlan"]["id"] for subnet in user("GET", "subnets/") if subnet["vlan"]["vid"])

    def refused(operation, at="", **form):
        reply = user.send(method="POST", path=f"/MAAS/api/2.0/{path}{at}?op={operation}", user="admin", form=form)
        return list(reply["body"]) if reply["status"] == 400 else reply["status"]

    assert refused("create_bond", name="b", parents=[one, two]) == ["parents"]
    assert refused("create_vlan", parent=three, vlan=tagged) == ["vlan"]
    user("PUT", f"{path}{two}/", vlan=untagged)
    assert refused("create_bond", parents=[one, two]) == ["name"]
    assert refused("create_bond", name="b", parents=[one, two], bond_mode="lacp") == ["bond_mode"]
    assert refused("create_bond", name="b", parents=[one, two], mtu=551) == ["mtu"]
    bond = user("POST", path + "?op=create_bond", name="b", parents=[one, two])["id"]
    assert read(site, lab)["eno1"]["links"] == []
    assert refused("create_bond", name="c", parents=[two]) == ["parents"]
    assert refused("create_vlan", parent=one, vlan=tagged) == ["parent"]
    assert refused("create_vlan", parent=bond, vlan=untagged) == ["vlan"]
    assert refused("link_subnet", f"{one}/", mode="STATIC", subnet="10.78.1.0/24", ip_address="10.78.1.9") == ["bond"]
    assert refused("create_vlan", parent=bond, vlan=tagged, mtu=9000) == 200
    assert refused("create_vlan", parent=bond, vlan=tagged) == ["name"]
    assert read(site, lab)["eno2"]["effective_mtu"] == 9000


@pytest.mark.parametrize(
    ("racks", "words"),
    [
        ([{**RACK, "hosts": "n[1-2]"}], "'n2' is no host of the lab"),
        ([RACK, {"hosts": "n1", "network": "10.80.0.1/24"}], "in a rack already"),
        ([{**RACK, "network": "10.77.3.1/24"}], "overlaps"),
        ([{**RACK, "vlan_network": "10.78.0.1/16"}], "overlaps"),
        ([{"hosts": "n1", "network": "10.78.1.1/24", "vlan": 20}], "vlan_network"),
    ],
)
def test_a_bad_rack_is_refused(site, racks, words):
    hosts = [{"name": "n1", "machine": "simulated", "bmc": "127.77.0.1"}]
    file = site.write("lab.yaml", {"version": 1, "hosts": hosts, "racks": racks})
    result = site.finish(site.spawn(LAB, "--name", "bad-rack", "run", file, "true"))
    assert result.status == 2 and words in result.err
