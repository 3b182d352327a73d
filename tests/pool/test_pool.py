"""Installed hosts: joining and leaving the pool, against simulated machines."""

import subprocess

import pytest

from harness import host_entry


def test_up_on_a_usable_host_changes_nothing(site, pool):
    lab = pool(1)
    assert site("up").states == {"n1": "usable"}
    assert site("plan").hosts["n1"]["changes"] == []
    assert lab.writes("n1") == []
    assert site.text("pool", "list").out == "n1\n"


def test_validate_needs_only_ssh_and_adopts_nothing(site, rack):
    rack(1, installed=True)
    site.edit(hosts=[{"name": "n1", "address": "10.77.1.1"}], install=None, networks=None, profiles=None)
    result = site("validate")
    assert (result.status, result.states) == (0, {"n1": "new"})
    checks = result.hosts["n1"]["checks"]
    passed = {name for name, verdict in checks.items() if verdict == "pass"}
    assert (passed, set(checks.values())) == ({"clock", "kernel-log", "disks", "cpu"}, {"pass", "skipped"})
    assert site("adopt", "n1").hosts["n1"]["root_disks"] == ["DISK0001-0"]


def test_a_swap_across_hosts_is_named_whichever_is_checked_first(site, pool):
    lab = pool(2, cables=["leaf:Eth1/[1-2]"])
    site.write("cabling.yaml", {"cables": [{"a": "n[1-2]:NIC.1", "z": "leaf:Ethernet1/[1-2]"}]})
    site.edit(cabling="cabling.yaml")
    lab("fault", "n1", "swap", "n2")
    assert site("validate", "n1").codes == {"n1": ["cabling.wrong-port"]}
    assert "swapped with n1:NIC.1" in site("validate", "n2").finding("n2")["message"]
    assert site("status", "n1").codes == {"n1": ["cabling.swapped"]}
    assert site.text("pool", "list").out == ""
    lab("repair", "n1", "swap")
    assert site("up").states == {"n1": "usable", "n2": "usable"}


@pytest.mark.parametrize("code", ["cabling.swapped", "cabling.wrong-port"])
def test_a_waived_swap_is_a_warning_and_no_repair(site, pool, code):
    lab = pool(2, cables=["leaf:Eth1/[1-2]"])
    site.write("cabling.yaml", {"cables": [{"a": "n[1-2]:NIC.1", "z": "leaf:Ethernet1/[1-2]"}]})
    site.edit(cabling="cabling.yaml", waivers=[{"hosts": "n[1-2]", "code": code, "reason": "one VLAN"}])
    lab("fault", "n1", "swap", "n2")
    result = site("validate")
    assert (result.status, result.states) == (0, {"n1": "usable", "n2": "usable"})
    finding = site("status").finding("n1")
    assert (finding["code"], finding["result"]) == ("cabling.swapped", "warn")
    assert finding["waiver"] == {"reason": "one VLAN"} and finding["message"].endswith(" [waived: one VLAN]")
    assert site("repairs").json["repairs"] == []


def test_a_finding_closes_only_when_its_own_check_passes(site, pool):
    lab = pool(1)
    lab("fault", "n1", "clock", "600")
    assert site("validate").codes == {"n1": ["clock.skew"]}
    lab("repair", "n1", "clock")
    assert site("validate", "--only", "disks").states == {"n1": "faulted"}
    lab("fault", "n1", "unplugged", "NIC.1")
    silent = site("validate")
    assert silent.codes == {"n1": ["clock.skew", "ssh.unreachable"]}
    assert silent.hosts["n1"]["checks"]["clock"] == "unknown"
    lab("repair", "n1", "unplugged")
    assert site("validate").states == {"n1": "usable"}
    history = [event["text"] for event in site("why", "n1").hosts["n1"]["history"]]
    assert history[-2:] == ["usable", "repair 1 closed: clock"] and "clock.skew clock: closed" in history


def test_silence_takes_a_host_out_of_the_pool(site, pool):
    pool(1)("fault", "n1", "unplugged", "NIC.1")
    assert site("validate").states == {"n1": "faulted"}


def test_when_many_fail_together_nobody_is_removed_until_confirmed(site, pool):
    lab = pool(4)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site.directory / "wrong"], check=True)
    site.edit(ssh={"key": "wrong"})
    result = site("up", "--yes")
    assert (result.status, len(result.json["alarms"])) == (1, 1)
    assert "4 of 4 usable hosts failed together (n[1-4])" in result.err
    assert len(site("pool", "list").hosts) == 4
    assert lab["n1"]["refused_logins"] == 1
    assert set(site("validate", "--remove-failed").states.values()) == {"faulted"}
    site.edit(ssh={"key": "key"})
    assert set(site("validate").states.values()) == {"usable"}


def test_a_new_ssh_key_stops_all_writes_until_it_is_trusted(site, pool):
    lab = pool(1)
    lab("fault", "n1", "new-ssh-key")
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}})
    for command in (["reprovision"], ["up", "--reboot"], ["power", "off"], ["adopt"]):
        assert site(*command, "n1", "--yes").codes == {"n1": ["ssh.key-changed"]}
    assert lab.writes("n1") == []
    assert "SSH key: SHA256:" in site("trust", "n1").hosts["n1"]["changes"][0]
    assert site("validate").states == {"n1": "usable"}


def test_a_mistyped_address_adopts_nothing(site, rack):
    rack(2, installed=True)
    site.edit(hosts=[host_entry(1, address="10.77.1.2")])
    assert site("adopt", "n1").codes == {"n1": ["ssh.wrong-machine"]}
    site.edit(hosts=[host_entry(1)])
    assert site("adopt", "n1").states == {"n1": "usable"}


def test_bios_drift_warns_and_reboot_applies_it_without_reinstalling(site, pool):
    lab = pool(2)
    lab("fault", "n2", "ignores-bios")
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}})
    drifted = site("up")
    assert (drifted.status, drifted.states["n1"], drifted.codes["n1"]) == (0, "usable", ["bios.drift"])
    assert lab.writes("n1") == []
    applied = site("up", "--all", "--reboot", "--yes")
    assert (applied.states["n1"], applied.codes) == ("usable", {"n2": ["bios.not-applied"]})
    assert lab.writes("n1") == ["bios:NumLock=Off", "GracefulShutdown", "On"]


@pytest.mark.parametrize("setting", ["SHA256SetupPassword", "SHA256SystemPasswordSalt"])
def test_the_hash_of_a_bios_password_is_set_and_never_shown(site, pool, setting):
    old, new = "01d" * 8, "9e3" * 8
    lab = pool(2, bios={setting: old})
    lab("fault", "n2", "ignores-bios")
    site.edit(profiles={"p": {"bios": {setting: new}}})
    commands = ["check", "plan", "up", "up --all --reboot --yes", "status", "why n1", "why n2"]
    results = [site(*command.split()) for command in commands]
    assert results[2].codes["n1"] == ["bios.drift"] and results[3].codes == {"n2": ["bios.not-applied"]}
    assert lab.writes("n1")[0] == f"bios:{setting}={new}"
    for command, result in zip(commands, results, strict=True):
        assert old not in result.out + result.err and new not in result.out + result.err, command


def test_a_host_that_is_switched_off_leaves_the_pool_until_up_names_it(site, pool):
    lab = pool(1)
    assert site("power", "off", "n1", "--yes").states == {"n1": "installed"}
    assert site("up").codes == site("plan").codes == {"n1": ["host.off"]}
    assert site("up", "n1").states == {"n1": "usable"}
    assert lab.writes("n1") == ["GracefulShutdown", "On"]


def test_a_reprovision_that_never_boots_puts_the_host_back_and_ends_its_consent(site, pool):
    lab = pool(1)
    assert site("reprovision", "n1", "--yes").codes == {"n1": ["boot.no-dhcp"]}
    writes = lab.writes("n1")
    assert writes == ["GracefulShutdown", "boot:Pxe", "On", "ForceOff", "On"]
    assert site("up").states == {"n1": "usable"}
    assert lab.writes("n1") == writes


def test_a_saved_snapshot_gives_the_same_findings_and_leaves_the_ledger_alone(site, pool):
    lab = pool(1, pcie=[{"id": "10de:2330", "count": 2}])
    site.edit(profiles={"p": {"expect": {"pcie": [{"id": "10de:2330", "count": 2, "width": 16}]}}})
    lab("fault", "n1", "narrow-link")
    live = site("validate", "--save", "saved")
    assert live.codes == {"n1": ["pcie.narrow"]}
    lab("repair", "n1", "narrow-link")
    site("validate")
    assert site("validate", "--from", "saved").finding("n1") == live.finding("n1")
    assert site("status").states == {"n1": "usable"}
