"""A MAAS that erases every disk on release."""

import pytest

from harness import DISKS, MaasUser, interrupt, wait_for

REPROVISION = ("reprovision", "n1", "--erase-data", "--yes")
BOTH_POWER_MODES = pytest.mark.parametrize("power", ["manual", pytest.param("maas", marks=pytest.mark.slow)])


@pytest.fixture
def deployed(site, maas):
    def make(erase="0.2s", **more):
        lab = maas(timing={"erase": erase}, disks=[{**DISKS[0], "holds": "partitions"}, DISKS[1]], **more)
        site.edit(profiles={"p": {"boot": {"port": "NIC.1"}}})
        site("up")
        lab("fault", "maas", "erase-on-release")
        return lab

    return make


def data_wipes(lab):
    return lab["n1"]["disks"][0]["wipes"]


def leave_erasing(site, lab):
    run = site.start(*REPROVISION)
    wait_for(lambda: lab["n1"]["netboots"] == 3)
    interrupt(site, run)
    assert lab.machines["n1"]["status"] == "Disk erasing"


@BOTH_POWER_MODES
def test_an_erase_may_outlast_every_other_timeout(site, deployed, power):
    lab = deployed("7s", mode=power, region={"node_timeout": "5s"})
    site.edit(timeouts={"boot": "3s", "commission": "5s", "deploy": "5s"})
    assert (site(*REPROVISION).states, data_wipes(lab)) == ({"n1": "usable"}, 1)


def test_no_command_cuts_the_power_of_an_erase(site, deployed):
    lab = deployed("1h")
    leave_erasing(site, lab)
    before = (lab["n1"]["boots"], lab.writes("n1"))
    for command in (["off"], ["off", "--hard"], ["cycle"]):
        result = site("power", *command, "n1", "--yes")
        assert (result.status, result.codes) == (1, {"n1": ["maas.erasing"]})
    for command in (REPROVISION, ("reprovision", "n1", "--yes"), ("up", "n1", "--reboot", "--yes")):
        run = site.start(*command)
        assert any("MAAS to erase its disks" in line for line in run.stderr)
        interrupt(site, run)
    lab("fault", "maas", "down")
    assert "may be erasing" in site("power", "off", "n1", "--yes").out
    lab("repair", "maas", "down")
    site.delete_ledger()
    assert site("power", "off", "n1", "--yes").codes == {"n1": ["maas.erasing"]}
    assert (lab["n1"]["boots"], lab.writes("n1"), lab["n1"]["power"]) == (*before, "on")

    MaasUser(site)("POST", f"machines/{lab.machines['n1']['system_id']}/?op=abort")
    site("power", "off", "n1", "--yes")
    assert lab["n1"]["power"] == "off"


@pytest.mark.slow
def test_an_erase_past_its_limit_is_left_running_and_the_next_reprovision_waits_for_it(site, deployed):
    lab = deployed("12s")
    site.edit(timeouts={"erase": "2s"})
    finding = site(*REPROVISION).finding("n1")
    assert finding["code"] == "maas.erasing" and "waited 2s for MAAS to erase" in finding["message"]
    site.edit(timeouts={"erase": "168h"})
    assert site(*REPROVISION).states == {"n1": "usable"}
    assert (lab["n1"]["netboots"], data_wipes(lab)) == (5, 1)


def test_an_erase_that_never_boots_is_not_waited_out_and_is_started_again(site, deployed):
    lab = deployed()
    lab("fault", "n1", "stuck-in-post")
    site.edit(timeouts={"boot": "2s"})
    assert site(*REPROVISION).codes == {"n1": ["boot.no-dhcp"]}
    assert (lab.machines["n1"]["status"], lab["n1"]["power"]) == ("Disk erasing", "on")
    lab("repair", "n1", "stuck-in-post")
    site.edit(timeouts={"boot": "30s"})
    assert (site(*REPROVISION).states, data_wipes(lab)) == ({"n1": "usable"}, 1)


@BOTH_POWER_MODES
def test_maas_learns_a_new_boot_port_before_the_erase(site, deployed, power):
    lab = deployed(mode=power, cables=["none", "none"])
    lab("replace", "n1", "nic", "NIC.1")
    assert site(*REPROVISION, "--replaced").states == {"n1": "usable"}
    assert (data_wipes(lab), list(lab.machines)) == (1, ["n1"])


def test_a_machine_whose_boot_port_cannot_be_corrected_is_not_released(site, deployed):
    lab = deployed(faults=["fails-deployment"])
    lab("replace", "n1", "nic", "NIC.1")
    finding = site(*REPROVISION, "--replaced").finding("n1")
    assert finding["code"] == "maas.error" and "lacks its boot port" in finding["message"]
    assert lab.machines["n1"]["status"] == "Failed deployment"


def test_a_system_that_somebody_deployed_after_the_release_is_not_taken_for_maas_own(site, deployed):
    lab = deployed("3s", mode="maas")
    leave_erasing(site, lab)
    wait_for(lambda: lab.machines["n1"]["status"] == "Ready")
    MaasUser(site)("POST", f"machines/{lab.machines['n1']['system_id']}/?op=deploy")
    wait_for(lambda: lab.machines["n1"]["status"] == "Deployed")
    before = (lab["n1"]["boots"], data_wipes(lab))
    assert site(*REPROVISION).codes == {"n1": ["host.in-use"]}
    assert site(*REPROVISION, "--afresh").codes == {"n1": ["ssh.key-changed"]}
    assert site("power", "off", "n1", "--yes").codes == {"n1": ["ssh.key-changed"]}
    MaasUser(site)("DELETE", f"machines/{lab.machines['n1']['system_id']}/")
    assert site("power", "off", "n1", "--yes").codes == {"n1": ["ssh.key-changed"]}
    assert (lab["n1"]["boots"], data_wipes(lab), lab["n1"]["power"]) == (*before, "on")
