"""The pool in Debian's real Slurm, with four slurmd."""

import signal

import pytest

from bastion import Bastion
from slurm import Slurm

pytestmark = pytest.mark.slow
WATCH = ("watch", "--once", "--clean-rounds", "1")
IDLE = ("idle", "none")


def test_watch_drains_a_failing_host_whose_job_goes_on_and_resumes_it_after_the_repair(site, pool):
    lab = pool(4)
    slurm = Slurm(site)
    job = slurm.submit("n1")
    lab("fault", "n1", "failed-psu")
    site(*WATCH)
    state, reason = slurm.shown["n1"]
    assert state == "draining" and reason.startswith("rackwake: bmc.psu: ")
    slurm.finish(job)
    slurm.await_states({"n1": "drained", "n2": "idle", "n3": "idle", "n4": "idle"})
    assert slurm.job_state(job) == "COMPLETED"

    slurm.cut_power("n1")
    slurm.boot("n1", "-b")
    slurm.await_restart_seen("n1")
    lab("repair", "n1", "all")
    assert site(*WATCH).status == 0
    slurm.await_states({"n1": "idle"})
    slurm.submit("n1")


def test_slurms_own_down_is_taken_over_so_that_the_host_comes_back(site, pool):
    pool(4)
    slurm = Slurm(site, settings="SlurmdTimeout=8")
    slurm.cut_power("n1")
    slurm.cut_power("n2")
    slurm.boot("n2", "-b")
    slurm.await_states({"n1": "down", "n2": "down"})
    assert [slurm.shown[name][1] for name in ("n1", "n2")] == ["Not responding", "Node unexpectedly rebooted"]
    assert site("pool", "drain", "n[1-2]", "--reason", "dark").status == 0
    assert [slurm.shown[name][1] for name in ("n1", "n2")] == ["rackwake: dark"] * 2
    slurm.boot("n1", "-b")
    slurm.await_restart_seen("n1")
    assert site("pool", "resume", "--all").status == 0
    slurm.await_states({"n1": "idle", "n2": "idle"})


def count_calls(site):
    """Logs the arguments of rackwake's calls of scontrol. The function that it gives takes what is new."""
    wrapper = f'#!/bin/sh\necho "$*" >>{site.directory}/calls\nPATH=${{PATH#*:}} exec scontrol "$@"\n'
    site.write("counting/scontrol", wrapper).chmod(0o755)
    site.prefix += ["sh", "-c", f'PATH={site.directory}/counting:$PATH exec "$@"', "sh"]

    def during(*command):
        log = site.write("calls", "")
        assert "alarms" not in site(*command).json
        return log.read_text().splitlines()

    return during


def test_other_peoples_drains_stay_and_watch_mends_what_was_changed_by_hand(site, pool):
    pool(5)  # Slurm has no n5.
    slurm = Slurm(site)
    calls_during = count_calls(site)
    slurm("update", "NodeName=n1", "State=DRAIN", "Reason=mine")
    slurm("update", "NodeName=n2", "State=DOWN", "Reason=also mine")
    assert site("pool", "drain", "--all", "--reason", "a=b, it's é").status == 0
    slurm("update", "NodeName=n3", "State=DRAIN", "Reason=mine now")
    theirs = {"n1": ("drained", "mine"), "n2": ("down", "also mine"), "n3": ("drained", "mine now")}
    ours = ("drained", "rackwake: a=b, it's é")
    assert calls_during(*WATCH) == ["--all show node"]
    assert slurm.shown == {**theirs, "n4": ours}

    slurm("update", "NodeName=n[1,4]", "State=RESUME")
    site(*WATCH)
    assert slurm.shown == {**theirs, "n1": ours, "n4": ours}
    assert site("pool", "resume", "--all").status == 0
    assert slurm.shown == {**theirs, "n1": IDLE, "n4": IDLE}

    slurm("update", "NodeName=n4", "State=DRAIN", "Reason=rackwake: from a ledger that was lost")
    site(*WATCH)
    assert slurm.shown == {**theirs, "n1": IDLE, "n4": IDLE}
    assert calls_during(*WATCH) == ["--all show node"]


def test_a_controller_that_is_down_is_one_alarm_and_is_told_when_it_is_back(site, pool):
    lab = pool(4)
    slurm = Slurm(site, settings="MessageTimeout=2")
    slurm.process.send_signal(signal.SIGTERM)
    slurm.process.wait()
    lab("fault", "n1", "failed-psu")
    result = site(*WATCH)
    (alarm,) = result.json["alarms"]
    assert result.states["n1"] == "faulted" and "Unable to contact slurm controller" in alarm
    slurm.start()
    assert site("validate", "n2").status == 0
    slurm.await_states({"n1": "drained"})


def test_over_ssh_all_calls_share_one_login(site, pool):
    pool(4)
    slurm = Slurm(site)
    bastion = Bastion(site, server="SetEnv " + " ".join(slurm.environment))
    site.edit(ssh={"jump": None}, scheduler={"slurm": {"on": "login1"}})
    reason = "$(touch pwned); 'x' `id` \\"
    assert bastion("pool", "drain", "--all", "--reason", reason).status == 0
    assert set(slurm.shown.values()) == {("drained", f"rackwake: {reason}")}
    assert (bastion.count("Accepted publickey"), bastion.clients()) == (1, {})
    assert bastion("pool", "resume", "--all").status == 0
    assert set(slurm.shown.values()) == {IDLE}

    site.write("authorized", "")
    (alarm,) = bastion("pool", "drain", "--all").json["alarms"]
    assert "no SSH to login1" in alarm and "Permission denied" in alarm
    assert bastion.count("Connection from") == 3
