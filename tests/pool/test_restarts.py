"""Restarts that nobody asked for."""

import signal

import pytest

from harness import FakeClock, await_event, interrupt, technician, wait_for


def watch(site):
    site("watch", "--once", "--clean-rounds", "1")
    return site("status")


def faults(site):
    return {name: host["faults"] for name, host in site("pool", "rank").hosts.items()}


def test_a_restart_is_a_warning_that_tells_how_the_last_boot_ended(site, pool):
    pool(3)("fault", "n3", "no-journal")
    for reset in ("GracefulShutdown", "On"):
        technician(site, 2, reset)
    for number in (1, 3):
        technician(site, number, "ForceRestart")
    status = watch(site)
    assert set(status.states.values()) == {"usable"}
    assert status.codes == {name: ["host.restarted"] for name in ("n1", "n2", "n3")}
    assert "crashed, was reset or lost its power" in status.finding("n1")["message"]
    assert "shut down cleanly, and not by rackwake: System is powering down." in status.finding("n2")["message"]
    assert "no journal of the last boot" in status.finding("n3")["message"]


def test_each_restart_counts_against_the_rank_and_the_finding_lasts_a_day(site, pool):
    pool(3)
    for count in (1, 2, 3):
        technician(site, 1, "ForceRestart")
        assert site("validate", "--only", "clock").codes == site("up").codes == {"n1": ["host.restarted"]}
        assert faults(site) == {"n1": count, "n2": 0, "n3": 0}
    assert site("pool", "pick", 2).json["avoided"][0]["drawback"] == "repeat offender"
    clock = FakeClock(site)
    clock.set_day(2)
    site.prefix = [*site.prefix, "env", *[f"{name}={value}" for name, value in clock.settings.items()]]
    assert site("validate", "--only", "disks").codes == {}


def test_a_power_cut_empties_no_pool_and_counts_against_nobody(site, pool):
    pool(4)
    for number in range(1, 5):
        technician(site, number, "ForceRestart")
    status = watch(site)
    assert set(status.states.values()) == {"usable"} and len(status.codes) == 4
    assert set(faults(site).values()) == {0} and site("repairs").json["repairs"] == []


def test_a_host_that_went_off_by_itself_has_restarted_whoever_starts_it_and_counts_once(site, pool):
    pool(2)
    technician(site, 1, "ForceOff")
    assert watch(site).states["n1"] == "faulted"
    result = site("up", "n1")
    assert (result.states, result.codes) == ({"n1": "usable"}, {"n1": ["host.restarted"]})
    assert faults(site) == {"n1": 1, "n2": 0}


def test_a_restart_that_rackwake_made_is_none_and_the_next_crash_is(site, pool):
    pool(1)
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}})
    for commands in (["up --reboot"], ["power cycle"], ["power cycle --hard"], ["power off", "power on"]):
        for command in commands:
            assert site(*command.split(), "n1", "--yes").status == 0
        assert site("up", "n1").codes == {}, commands
    assert faults(site) == {"n1": 0}
    technician(site, 1, "ForceRestart")
    assert watch(site).codes == {"n1": ["host.restarted"]}


def test_a_restart_is_still_rackwakes_when_that_run_has_crashed(site, pool):
    lab = pool(1)
    lab("fault", "n1", "slow-shutdown", "8")
    run = site.start("power", "cycle", "n1", "--yes")
    await_event(site, "n1", "shutting down")
    wait_for(lambda: lab.writes("n1"))
    interrupt(site, run, signal.SIGKILL)
    site("validate")  # most likely before the system has gone down
    technician(site, 1, "ForceRestart")
    assert site("up", "n1").codes == {}


def test_a_reinstall_is_none(site, maas):
    maas(1)
    assert site("up").states == {"n1": "usable"}
    result = site("reprovision", "n1", "--yes")
    assert (result.states, result.codes) == ({"n1": "usable"}, {})


def test_nor_is_a_restart_of_a_host_that_is_drained_or_out_for_repair(site, pool):
    lab = pool(2)
    site("pool", "drain", "n1")
    lab("fault", "n2", "failed-fan")
    watch(site)
    lab("repair", "n2", "all")
    for number in (1, 2):
        technician(site, number, "ForceRestart")
    site("pool", "resume", "n1")
    assert watch(site).codes == {}
    for number in (1, 2):
        technician(site, number, "ForceRestart")
    assert watch(site).codes == {"n1": ["host.restarted"], "n2": ["host.restarted"]}


def test_a_fatal_xid_before_a_crash_is_a_fault_and_a_harmless_one_is_not(site, pool):
    lab = pool(2)
    for number, xid in ((1, "79"), (2, "13")):
        lab("fault", f"n{number}", "xid", xid)
        technician(site, number, "ForceRestart")
    lab("repair", "n[1-2]", "xid")
    result = site("validate", "--save", "saved")
    assert result.states == {"n1": "faulted", "n2": "usable"}
    found = {finding["code"]: finding["message"] for finding in result.hosts["n1"]["findings"]}
    assert sorted(found) == ["host.restarted", "kernel-log.off-bus"] and result.codes["n2"] == ["host.restarted"]
    assert found["kernel-log.off-bus"].startswith("before the restart: Xid 79")
    assert [(repair["hosts"], repair["part"]) for repair in site("repairs").json["repairs"]] == [(["n1"], "GPU")]
    assert faults(site) == {"n1": 1, "n2": 1}

    assert (site.directory / "saved/n1/last-boot-dmesg.txt").exists()
    site("validate", "--save", "later")
    assert list(site.directory.glob("later/*/last-boot*")) == []


@pytest.mark.parametrize("was_reported", [False, True])
def test_after_a_forced_restart_of_ours_only_a_fault_that_was_not_yet_seen_counts(site, pool, was_reported):
    lab = pool(1)
    lab("fault", "n1", "xid", "119")
    if was_reported:
        assert site("validate").states == {"n1": "faulted"}
    site("power", "off", "n1", "--hard", "--yes")
    lab("repair", "n1", "xid")
    messages = [finding["message"] for finding in site("up", "n1").hosts["n1"]["findings"]]
    assert [text.startswith("before the restart: Xid 119") for text in messages].count(True) == (not was_reported)


def test_a_fault_from_before_a_crash_stays_open_and_stops_the_host_again_when_it_recurs(site, pool):
    lab = pool(1)
    for _ in range(2):
        lab("fault", "n1", "xid", "119")
        technician(site, 1, "ForceRestart")
        lab("repair", "n1", "xid")
        assert site("validate").states == {"n1": "faulted"}
        later = site("validate")
        assert later.states == {"n1": "usable"} and "kernel-log.xid" in later.codes["n1"]
    (repair,) = site("repairs").json["repairs"]
    assert repair["part"] == "GPU" and faults(site) == {"n1": 2}


def test_a_site_can_keep_restarted_hosts_out(site, pool):
    pool(1)
    site.edit(severity={"host.restarted": "fail"})
    technician(site, 1, "ForceRestart")
    assert watch(site).states == site("up").states == {"n1": "faulted"}
