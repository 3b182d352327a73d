"""Whose power may be cut or given, clean shutdowns, and the boot override."""

import time

import pytest

from harness import interrupt, technician, wait_for


def override(lab, host="n1"):
    return lab[host]["override"]["enabled"]


def test_a_system_is_shut_down_unless_hard_says_otherwise(site, pool):
    lab = pool(3)
    site("power", "off", "n1", "--yes")
    site("power", "cycle", "n2", "--yes")
    site("power", "off", "n3", "--hard", "--yes")
    assert [lab.writes(f"n{i}") for i in (1, 2, 3)] == [["GracefulShutdown"], ["GracefulShutdown", "On"], ["ForceOff"]]
    assert site("power", "off", "n2", "--hard", "--graceful", "--yes").status == 2


def test_a_machine_with_no_system_is_switched_off_at_once(site, rack):
    lab = rack(1, power="on")
    assert (site("power", "off", "n1", "--yes").status, lab.writes("n1")) == (0, ["ForceOff"])


def test_a_system_that_only_this_side_cannot_reach_is_still_shut_down(site, pool):
    lab = pool(1)
    site.edit(ssh={"port": 2})
    assert (site("power", "off", "n1", "--yes", "--now").status, lab.writes("n1")) == (0, ["GracefulShutdown"])


def test_a_refusal_cuts_no_shutdown_short(site, pool):
    lab = pool(2)
    lab("fault", "n1", "shutdown-fails")
    lab("fault", "n2", "slow-shutdown", "7")
    technician(site, 2, "GracefulShutdown")
    assert site("power", "off", "--all", "--yes").status == 0
    assert set(lab.writes("n1") + lab.writes("n2")) == {"GracefulShutdown"}


def test_the_power_is_cut_once_the_shutdown_has_had_its_time(site, pool):
    lab = pool(1)
    lab("fault", "n1", "slow-shutdown", "600")
    site.edit(timeouts={"shutdown": "2s"})
    assert site("power", "off", "n1", "--yes").status == 0
    asked, cut = lab["n1"]["writes"]
    assert cut["body"] == {"ResetType": "ForceOff"} and cut["time"] - asked["time"] > 1.5


def test_up_leaves_a_boot_that_a_technician_started(site, rack):
    lab = rack(1)
    assert site("up").codes == {"n1": ["boot.no-dhcp"]}
    technician(site, 1, "ForceRestart")
    writes = lab.writes("n1")
    assert (site("up").codes, lab.writes("n1")) == ({"n1": ["host.running"]}, writes)
    assert site("up", "--reboot", "--yes").status == 2
    assert site("up", "--rack", "r1", "--reboot", "--yes").codes == {"n1": ["boot.no-dhcp"]}


def test_up_leaves_such_a_boot_while_maas_waits_for_the_machine(site, maas):
    lab = maas(faults=["stuck-in-post"])
    site.edit(timeouts={"commission": "2s"})
    assert site("up").codes == {"n1": ["boot.no-dhcp"]}
    technician(site, 1, "ForceRestart")
    writes = lab.writes("n1")
    assert (site("up").codes, lab.writes("n1")) == ({"n1": ["host.running"]}, writes)


def test_up_starts_no_host_that_somebody_switched_off_unless_it_is_named(site, maas):
    lab = maas(3)
    site("up", "n[1-2]")
    technician(site, 1, "ForceOff")
    site("power", "off", "n[2-3]", "--yes")
    for selection in ([], ["--all"], ["--rack", "r1", "--reboot", "--yes"]):
        result = site("up", *selection)
        assert (result.status, result.codes) == (1, dict.fromkeys(["n1", "n2", "n3"], ["host.off"]))
    assert {host["power"] for host in lab.hosts.values()} == {"off"}
    assert (site("pool", "list").hosts, site("repairs").json) == ({}, {"repairs": []})
    assert site("up", "n[1-3]").status == 0


def test_a_drained_host_is_started_only_when_it_is_chosen_and_agreed_to(site, pool):
    lab = pool(2)
    site("pool", "drain", "n1", "--reason", "on the bench")
    site("power", "off", "--all", "--yes")
    assert site("power", "on").codes == {"n1": ["host.drained"]}
    for command in (["power", "on", "n1"], ["power", "on", "--all"], ["up", "n1"]):
        refused = site.text(*command)
        assert refused.status == 2 and "on the bench" in refused.err
    assert site("pool", "resume").status == 2
    assert (lab["n1"]["power"], lab["n2"]["power"]) == ("off", "on")
    assert (site("power", "on", "n1", "--yes").states, lab["n1"]["power"]) == ({"n1": "drained"}, "on")


@pytest.mark.parametrize("command", [["up"], ["validate"], ["watch", "--once", "--clean-rounds", "1"]])
def test_a_boot_that_rackwake_started_is_waited_for(site, rack, command):
    rack(1, installed=True, lab={"timing": {"post": "3s"}})
    wait_for(lambda: site("adopt", "n1").status == 0)
    site.edit(timeouts={"boot": "60s"})
    site("power", "off", "n1", "--yes")
    site("power", "on", "n1")
    result = site(*command)
    assert result.states == {"n1": "usable"}
    assert "waiting for the host to answer SSH" in result.err and "ssh.unreachable" not in result.err


@pytest.mark.slow
def test_watch_leaves_a_long_boot_to_a_later_round_and_faults_one_that_is_overdue(site, pool):
    lab = pool(1)
    site.edit(timeouts={"boot": "10m"})
    lab("fault", "n1", "stuck-in-post")
    site("power", "off", "n1", "--yes")
    site("power", "on", "n1")
    result = site("watch", "--once")
    assert (result.states, result.codes) == ({"n1": "installed"}, {"n1": ["host.booting"]})
    site.edit(timeouts={"boot": "1s"})
    assert site("watch", "--once").codes == {"n1": ["ssh.unreachable"]}


@pytest.mark.parametrize("quirk", ["standing-override", "hard-to-clear target", "late-override 1"])
def test_no_override_is_left_after_an_install_or_a_failure(site, maas, quirk):
    lab = maas([{"faults": [quirk]}, {"faults": [quirk, "standing-override", "stuck-in-post"]}])
    site.edit(timeouts={"commission": "4s", "bmc": "10s"})
    assert site("up").codes == {"n2": ["boot.no-dhcp"]}
    assert (override(lab), override(lab, "n2")) == ("Disabled", "Disabled")


def test_an_override_that_is_still_on_its_way_at_ctrl_c_is_cleared(site, rack):
    lab = rack(1, faults=["late-override 2"])
    site.edit(timeouts={"bmc": "10s"})
    run = site.start("up")
    wait_for(lambda: lab.writes("n1"))
    interrupt(site, run)
    time.sleep(2.5)
    assert (lab.writes("n1"), override(lab)) == (["boot:Pxe", "boot:None"], "Disabled")


def test_an_override_that_cannot_be_cleared_is_a_finding_until_it_is(site, rack):
    lab = rack(1, faults=["standing-override", "hard-to-clear never"])
    assert site("up").codes == {"n1": ["boot.no-dhcp", "override.left-armed"]}
    lab("repair", "n1", "hard-to-clear")
    assert (site("power", "cycle", "n1", "--yes").codes, override(lab)) == ({"n1": ["boot.no-dhcp"]}, "Disabled")


def test_an_override_does_not_lapse_while_its_host_waits_for_the_racks_turn(site, maas):
    maas(3, faults=["override-lapses 1.5"])
    site.edit(limits={"power_on_spacing": "1s"}, timeouts={"commission": "10s", "deploy": "10s"})
    assert set(site("up").states.values()) == {"usable"}
