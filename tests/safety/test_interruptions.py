"""What Ctrl-C and a crash leave of a consent to erase."""

import signal

import pytest

from harness import DISKS, await_event, host_entry, interrupt, wait_for

BOTH = pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])


def pool_in_maas(lab):
    return lab.machines["n1"]["status"], lab.machines["n1"]["pool"]


@BOTH
def test_a_reprovision_that_has_only_shut_the_host_down_is_taken_back(site, maas, how):
    lab = maas()
    site("up")
    before = pool_in_maas(lab)
    lab("fault", "n1", "slow-shutdown", "3")
    run = site.start("reprovision", "n1", "--yes")
    wait_for(lambda: "GracefulShutdown" in lab.writes("n1"))
    result = interrupt(site, run, how)
    if how == signal.SIGINT:
        assert (result.codes, lab["n1"]["power"]) == ({"n1": ["host.not-reprovisioned"]}, "on")
    else:
        wait_for(lambda: lab["n1"]["power"] == "off")
    site.copy_ledger("site.db", "stale.db")
    for _ in range(2):
        result = site("up")
        assert (result.states, result.codes) == ({"n1": "usable"}, {"n1": ["host.not-reprovisioned"]})
        assert (lab["n1"]["installs"], pool_in_maas(lab)) == (1, before)
        assert site("up").codes == {}
        site.copy_ledger("stale.db", "site.db")
    assert "ForceOff" not in lab.writes("n1")


def test_ctrl_c_gives_an_untouched_host_back_to_the_pool(site, maas):
    lab = maas(2, bmc={"latency": "100ms"})
    site("up")
    site.edit(limits={"installs": 1})
    before = [lab.writes("n1"), lab.writes("n2")]
    run = site.start("reprovision", "--all", "--yes")
    for line in run.stderr:
        if line.endswith(": installed\n"):
            break
    result = interrupt(site, run)
    assert result.states == {"n1": "usable", "n2": "usable"}
    assert result.codes == dict.fromkeys(["n1", "n2"], ["host.not-reprovisioned"])
    assert [lab.writes("n1"), lab.writes("n2")] == before
    assert {machine["pool"] for machine in lab.machines.values()} == {"usable"}


@BOTH
def test_a_release_that_maas_never_got_has_not_begun(site, maas, how):
    lab = maas()
    site("up")
    lab("fault", "n1", "slow-shutdown", "2")
    run = site.start("reprovision", "n1", "--yes")
    for line in run.stderr:
        if "shutting down" in line:
            break
    lab("fault", "maas", "down")
    await_event(site, "n1", "waiting for MAAS")
    interrupt(site, run, how)
    lab("repair", "maas", "down")
    assert (site("up").states, lab["n1"]["installs"]) == ({"n1": "usable"}, 1)


@BOTH
def test_up_finishes_a_reprovision_whose_release_has_happened_and_only_once(site, maas, how):
    lab = maas(timing={"commission": "2s"})
    site("up")
    run = site.start("reprovision", "n1", "--yes")
    wait_for(lambda: lab.machines["n1"]["status"] == "Commissioning")
    interrupt(site, run, how)
    site.copy_ledger("site.db", "stale.db")
    result = site("up")
    assert (result.states, result.codes, lab["n1"]["installs"]) == ({"n1": "usable"}, {}, 2)
    site.copy_ledger("stale.db", "site.db")
    assert (site("up").codes, lab["n1"]["installs"]) == ({"n1": ["host.in-use"]}, 2)


@BOTH
def test_a_plain_up_does_not_inherit_erase_existing(site, maas, how):
    lab = maas(disks=[DISKS[0], {**DISKS[1], "holds": "partitions"}], timing={"commission": "3s"})
    site.edit(hosts=[host_entry(1, serial="LAB0001")])
    run = site.start("up", "n1", "--erase-existing", "--yes")
    wait_for(lambda: lab["n1"]["power"] == "on")
    interrupt(site, run, how)
    if how == signal.SIGINT:
        assert (lab["n1"]["power"], lab.machines) == ("off", {})
    assert site("up").codes == {"n1": ["host.in-use"]}
    assert [disk["wipes"] for disk in lab["n1"]["disks"]] == [0, 0]


@BOTH
def test_a_power_cycle_is_not_left_half_done(site, pool, how):
    lab = pool(1)
    lab("fault", "n1", "slow-shutdown", "2")
    run = site.start("power", "cycle", "n1", "--yes")
    wait_for(lambda: lab.writes("n1"))
    interrupt(site, run, how)
    if how == signal.SIGKILL:
        wait_for(lambda: lab["n1"]["power"] == "off")
        assert site("up").states == {"n1": "usable"}
    assert lab.writes("n1") == ["GracefulShutdown", "On"]
