"""The pool in Debian's real Slurm, with four slurmd."""

import re
import signal

import pytest

from bastion import Bastion
from harness import RACKWAKE, host_entry, wait_for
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


def wrap_scontrol(site, line):
    """Runs a line of shell before each call of scontrol."""
    site.write("wrapped/scontrol", f'#!/bin/sh\n{line}\nPATH=${{PATH#*:}} exec scontrol "$@"\n').chmod(0o755)
    site.prefix += ["sh", "-c", f'PATH={site.directory}/wrapped:$PATH exec "$@"', "sh"]


def test_other_peoples_drains_stay_and_watch_mends_what_was_changed_by_hand(site, pool):
    pool(5)  # Slurm has no n5.
    slurm = Slurm(site)
    wrap_scontrol(site, 'echo "$*" >>calls')

    def calls_during(*command):
        log = site.write("calls", "")
        assert "alarms" not in site(*command).json
        return log.read_text().splitlines()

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


def test_a_bios_rollout_waits_for_a_running_job_and_keeps_to_the_cap(site, pool):
    lab = pool(4)
    slurm = Slurm(site)
    site.edit(
        profiles={"p": {"bios": {"SysProfile": "Performance"}}},
        rollout={"max_unavailable": 2, "poll": "500ms"},
        timeouts={"boot": "2m", "power": "1m", "bmc": "1m", "scheduler": "5m"},
    )
    # A simulated host is back in a moment, so its resume waits until its real node has restarted too.
    wrap_scontrol(site, 'case $3 in *RESUME) until [ -e "restarted-${2#*=}" ]; do sleep 0.1; done ;; esac')
    job = slurm.submit("n1")
    restarted, counts = [], set()

    def follow():
        """Restarts the node of each host that has been shut down, which would end any job on it."""
        counts.add(sum(state.startswith(("drain", "down")) for state in slurm.states.values()))
        for name in slurm.names:
            if name not in restarted and "GracefulShutdown" in lab.writes(name):
                slurm.cut_power(name)
                slurm.boot(name, "-b")
                slurm.await_restart_seen(name)
                restarted.append(name)
                site.write(f"restarted-{name}", "")
        return slurm.states

    with open(site.directory / "rollout.log", "w") as log:
        run = site.spawn(RACKWAKE, "up", "--all", "--reboot", "--yes", "--json", stderr=log)
    others_done = {"n1": "draining", "n2": "idle", "n3": "idle", "n4": "idle"}
    wait_for(lambda: follow() == others_done and len(restarted) == 3, 240)
    assert re.search(rf"n1: waiting for its jobs to end: job {job} of \w", site.text("status").out)
    assert (slurm.job_state(job), lab.writes("n1")) == ("RUNNING", [])
    assert slurm.shown["n1"][1] == "rackwake: up --reboot"

    slurm.finish(job)
    wait_for(lambda: follow() and run.poll() is not None, 120)
    result = site.finish(run)
    assert (result.status, result.codes, slurm.job_state(job)) == (0, {}, "COMPLETED")
    assert (restarted[-1], set(slurm.shown.values())) == ("n1", {IDLE})

    out = set()  # The controller's log also has what fell between two looks.
    for name, state in re.findall(r"update_node: node (n\d) state set to (\w+)", slurm.log):
        out = out | {name} if state.startswith("DRAIN") else out - {name}
        counts.add(len(out))
    assert (max(counts), out) == (2, set()) and slurm.log.count("state set to DRAIN") == 4


def test_no_job_is_missed_for_a_filter_of_the_users_or_another_name(site, pool):
    pool(4)
    slurm = Slurm(site)
    job = slurm.submit("n2")
    site.prefix += ["env", "SQUEUE_USERS=root", "SQUEUE_STATES=PENDING"]

    def busy():
        order = site("power", "cycle", "--all", "--dry-run").json["rollout"]["order"]
        return {host["name"]: str(host["jobs"]) for host in order if "jobs" in host}

    assert list(busy()) == ["n2"] and f"job {job} of" in busy()["n2"]
    site.edit(hosts=[host_entry(1), {**host_entry(2), "name": "gpu2"}, host_entry(3), host_entry(4)])
    assert site("validate", "n1").status == 0
    assert (slurm.shown["n2"], list(busy())) == (("draining", "rackwake: renamed to gpu2"), ["gpu2"])

    site.edit(hosts=[host_entry(i, "other") for i in range(1, 5)])
    refused = site("power", "cycle", "--all", "--dry-run")
    assert refused.status == 2 and "Slurm has no node" in refused.err
