"""A long run holds only the hosts that it is working on, and one slow host holds up no other."""

import pytest

from harness import MaasUser, await_event, interrupt, wait_for

LONG = {"commission": "10m", "request": "10m", "bmc": "10m"}


def pool_of(site):
    return list(site("pool", "list").hosts)


def test_a_finished_host_is_watched_and_drained_while_another_installs(site, maas):
    lab = maas(2)
    site.edit(timeouts=LONG)
    site("up", "n1")
    lab("fault", "n2", "stuck-in-post")
    run = site.start("up")
    await_event(site, "n2", "waiting for MAAS to commission it")
    lab("fault", "n1", "clock", "600")
    wait_for(lambda: site("watch", "--once").states == {"n1": "faulted"})
    assert site("pool", "drain", "n1").status == 0
    assert interrupt(site, run).states["n1"] == "drained"


def test_a_drain_needs_no_lock_reaches_maas_and_outlasts_the_holder(site, maas):
    lab = maas(1)
    site("up")
    site.edit(timeouts=LONG)
    lab("fault", "n1", "busy-bmc")
    run = site.start("up")
    await_event(site, "n1", "waiting for a busy BMC")
    assert site("power", "on", "n1").codes == {"n1": ["host.busy"]}
    drained = site("pool", "drain", "n1", "--reason", "smoke")
    assert (drained.status, drained.states, pool_of(site)) == (0, {"n1": "drained"}, [])
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("default", ["rackwake-drained"])
    lab("repair", "n1", "busy-bmc")
    assert site.finish(run).hosts["n1"]["drain_reason"] == "smoke"
    assert (lab.machines["n1"]["pool"], pool_of(site)) == ("default", [])


@pytest.fixture
def queued(site, maas):
    """A reprovision of two hosts, one at a time. Gives the lab, the run, the host that installs and the other."""
    lab = maas(2)
    site("up")
    site.edit(timeouts=LONG)
    lab("fault", "n[1-2]", "stuck-in-post")
    run = site.start("reprovision", "--all", "--yes")

    def sorted_by_wait():
        waits = {host.get("waiting"): name for name, host in site("status").hosts.items()}
        return {"MAAS to commission it", "its turn in the rollout"} <= set(waits) and waits

    waits = wait_for(sorted_by_wait)
    return lab, run, waits["MAAS to commission it"], waits["its turn in the rollout"]


def let_go(site, lab, installing):
    """The commissioning that is stuck is aborted, so the run tries it again."""
    lab("repair", "n[1-2]", "stuck-in-post")
    MaasUser(site)("POST", f"machines/{site('status').hosts[installing]['maas_id']}/?op=abort")


def test_a_host_that_queues_for_a_reprovision_is_still_watched_and_is_nobody_elses(site, queued):
    lab, run, installing, waiting = queued
    assert site("watch", "--once").states == {waiting: "usable"}
    assert site("status", waiting).hosts[waiting]["process"] == run.pid
    assert site("up", waiting).codes == {waiting: ["host.busy"]}
    let_go(site, lab, installing)
    result = site.finish(run)
    assert (result.status, set(result.states.values())) == (0, {"usable"})
    assert lab[waiting]["installs"] == 2


@pytest.mark.parametrize(
    "meanwhile",
    [["pool", "drain"], ["power", "off", "--yes", "--max-unavailable", "2"]],
    ids=["drained", "switched off"],
)
def test_a_host_that_somebody_has_taken_in_hand_while_it_queued_is_not_erased(site, queued, meanwhile):
    lab, run, installing, waiting = queued
    assert site(*meanwhile, waiting).status == 0
    writes = lab.writes(waiting)
    let_go(site, lab, installing)
    result = site.finish(run)
    assert (result.status, result.codes) == (1, {waiting: ["host.busy"]})
    assert (lab.writes(waiting), lab[waiting]["installs"]) == (writes, 1)


def test_a_failed_host_leaves_the_pool_while_a_slow_one_is_still_being_judged(site, pool):
    lab = pool(3)
    site.edit(timeouts=LONG)
    lab("fault", "n2", "busy-bmc")
    lab("fault", "n3", "clock", "900")
    run = site.start("watch", "--once")
    wait_for(lambda: pool_of(site) == ["n1", "n2"])
    assert run.poll() is None


def test_slow_hosts_that_could_make_it_many_are_waited_for_no_longer_than_a_contact_can_hang(site, pool):
    lab = pool(3)
    site.edit(timeouts={"bmc": "10m", "request": "3s", "ssh": "3s", "probe": "3s"})
    lab("fault", "n[1-2]", "busy-bmc")
    lab("fault", "n3", "clock", "900")
    run = site.start("watch", "--once")
    wait_for(lambda: site("status", "n3").codes)
    assert pool_of(site) == ["n1", "n2", "n3"]
    wait_for(lambda: pool_of(site) == ["n1", "n2"])
    assert run.poll() is None


def test_a_host_that_passed_for_want_of_peers_leaves_the_pool_before_the_run_ends(site, rack):
    lab = rack([{"faults": ["missing-gpu"]}, *[{}] * 7], installed=True, pcie=[{"id": "10de:2330", "count": 8}])
    site.edit(timeouts=LONG)
    lab("fault", "n[2-8]", "busy-bmc")
    run = site.start("adopt", "--all")
    wait_for(lambda: site.text("pool", "list").out.split() == ["n1"])
    lab("repair", "n[2-7]", "busy-bmc")
    wait_for(lambda: "gpu.missing" in site("status", "n1").codes.get("n1", []))
    assert "n1" not in pool_of(site) and run.poll() is None


def test_a_host_stays_selected_when_the_runs_own_steps_change_its_state_before_it_queues(site, maas):
    lab = maas(3)
    site.edit(limits={"installs": 1, "first_failures": 0})
    lab("fault", "n[1-3]", "fails-commissioning")
    assert set(site("up", "--in", "new").states.values()) == {"faulted"} and len(site("status").codes) == 3
    lab("repair", "n[1-3]", "all")
    assert site("up", "--in", "faulted", "--reboot", "--yes").states == dict.fromkeys(["n1", "n2", "n3"], "usable")
