"""Rollouts: jobs come first, the cap holds, and a run that is cut short leaves nothing behind."""

import os
import signal
import subprocess

import pytest

from harness import RACKWAKE, TOP, interrupt, wait_for
from job_queue import JobQueue

CYCLED = ["GracefulShutdown", "On"]
BIOS = {"profiles": {"p": {"bios": {"SysProfile": "Performance"}}}}
GPUS = {"pcie": [{"id": "10de:2330", "count": 2}]}


@pytest.fixture
def cluster(site, pool):
    def make(count, machine=None, **rollout):
        lab = pool(count, **(machine or {}))
        site.edit(timeouts={"boot": "30s", "power": "20s", "bmc": "20s"})
        queue = JobQueue(site, **rollout)
        assert site("watch", "--once").status == 0
        queue.forget()
        return lab, queue

    return make


def rollout(site):
    (only,) = site("status").json.get("rollouts") or [{}]
    return only


def await_waiting(site, *hosts, seconds=30):
    def waiting():
        rollouts = site("status").json.get("rollouts", [])
        return {host["name"] for one in rollouts for host in one["waiting"] if "jobs" in host.get("for", "")}

    wait_for(lambda: waiting() == set(hosts), seconds)


def resets(lab):
    return {name: words for name in lab.hosts if (words := [w for w in lab.writes(name) if ":" not in w])}


def usable(site):
    return set(site("pool", "list").hosts)


def test_idle_hosts_go_first_and_a_busy_one_is_waited_for(site, cluster):
    lab, queue = cluster(4, max_unavailable=2)
    site.edit(**BIOS)
    queue.start_job("n1")
    order = site("up", "--all", "--reboot", "--dry-run").json["rollout"]["order"]
    assert [(host["name"], "canary" in host, "jobs" in host) for host in order] == [
        ("n2", True, False),
        ("n3", False, False),
        ("n4", False, False),
        ("n1", False, True),
    ]
    assert (queue.order, [lab.writes(name) for name in lab.hosts]) == ([], [[]] * 4)

    run = site.start("up", "--all", "--reboot", "--yes")
    await_waiting(site, "n1")
    wait_for(lambda: rollout(site)["done"] == ["n2", "n3", "n4"])
    assert "n1: waiting for its jobs to end" in site.text("status").out
    assert (lab.writes("n1"), "up --reboot" in queue.reason("n1"), "n1" in usable(site)) == ([], True, False)
    queue.end_job("n1")
    result = site.finish(run)
    assert "Jobs run on n1." in result.err and "At most 2 of the pool's 4 hosts" in result.err
    assert (result.status, result.codes, len(usable(site)), queue.drained) == (0, {}, 4, set())
    assert (queue.order[0], queue.order[-1], queue.most_out) == ("n2", "n1", 2)
    assert list(queue.replay())[:2] == [{"n2"}, set()]
    assert (resets(lab), queue.killed(lab.hosts), rollout(site)) == (dict.fromkeys(lab.hosts, CYCLED), set(), {})


def test_three_commands_are_asked_only_until_enough_hosts_are_idle(site, cluster):
    _, queue = cluster(40, max_unavailable=1, poll="50ms")
    site.edit(scheduler={"idle": "test $RACKWAKE_HOST = n1 || echo >>asked; test ! -e queue/jobs/$RACKWAKE_HOST"})
    busy = [f"n{i}" for i in range(1, 13)]
    for host in busy:
        queue.start_job(host)
    run = site.start("power", "off", "--all", "--yes")
    await_waiting(site, "n1", seconds=120)
    assert queue.order == [f"n{i}" for i in range(13, 41)] + ["n1"]
    asked = len((site.directory / "asked").read_text())
    assert asked < 450, "asking about every host for each of 29 turns would take over 700 calls"
    run.send_signal(signal.SIGINT)
    site.finish(run)


def test_a_host_whose_settings_are_right_is_not_drained(site, cluster):
    lab, queue = cluster(2)
    queue.start_job("n1")
    assert (site("up", "--all", "--reboot", "--yes").status, queue.order, resets(lab)) == (0, [], {})
    assert "No host would be drained." in site.text("up", "--all", "--reboot", "--dry-run").out


@pytest.mark.parametrize("command", ["power off", "power cycle", "validate --long", "reprovision", "up --reboot"])
def test_a_host_that_stays_busy_is_given_back(site, cluster, command):
    lab, queue = cluster(1, wait="1s")
    site.edit(**BIOS)
    site.edit(profiles={"p": {"root_disk": {"serial": lab["n1"]["disks"][0]["serial"]}}})
    queue.start_job("n1")
    result = site(*command.split(), "n1", "--yes")
    assert (result.status, result.codes["n1"][0], result.states) == (1, "host.has-jobs", {"n1": "usable"})
    assert (lab.writes("n1"), list(queue.replay())[0], queue.drained) == ([], {"n1"}, set())
    assert "host.not-reprovisioned" not in site("up").codes.get("n1", [])


def test_now_skips_the_wait_and_still_tells_the_scheduler(site, cluster):
    lab, queue = cluster(3)
    queue.start_job("n1")
    result = site("power", "off", "--all", "--yes", "--now")
    assert (result.status, queue.killed(lab.hosts), queue.drained) == (0, {"n1"}, {"n1", "n2", "n3"})
    assert "KILL THE JOBS on n1" in result.err


def test_hosts_that_are_switched_off_free_their_places(site, cluster):
    lab, queue = cluster(3)
    assert (site("power", "off", "--all", "--yes").status, len(resets(lab)), rollout(site)) == (0, 3, {})


def test_a_host_outside_the_pool_needs_no_turn_but_keeps_its_jobs(site, cluster):
    lab, queue = cluster(3)
    queue.start_job("n1")
    queue.start_job("n2")
    site("pool", "drain", "n2,n3", "--reason", "fans")
    run = site.start("power", "cycle", "--all", "--yes")
    wait_for(lambda: resets(lab) == {"n3": CYCLED})
    await_waiting(site, "n1")
    queue.end_job("n2")
    wait_for(lambda: resets(lab).get("n2") == CYCLED)
    queue.end_job("n1")
    assert site.finish(run).states == {"n1": "usable", "n2": "drained", "n3": "drained"}
    assert (queue.killed(lab.hosts), queue.drained) == (set(), {"n2", "n3"})


def test_a_failed_canary_halts_the_rollout_until_it_passes(site, cluster):
    lab, queue = cluster(4, max_unavailable=3)
    lab("fault", "n1", "failed-psu")
    for _ in range(2):
        result = site("power", "cycle", "--all", "--yes")
        assert (result.status, set(resets(lab)), queue.drained) == (1, {"n1"}, {"n1"})
        assert "3 hosts still to do, since its canary n1 failed" in result.json["alarms"][0]
        assert result.codes == {"n1": ["bmc.psu"], **dict.fromkeys(["n2", "n3", "n4"], ["host.not-reached"])}
    assert (rollout(site)["state"], rollout(site)["failed"]) == ("halted", ["n1"])
    lab("repair", "n1", "all")
    assert (site("power", "cycle", "--all", "--yes").status, queue.drained, rollout(site)) == (0, set(), {})


@pytest.mark.parametrize(
    "flags, why",
    [(["--max-unavailable", "2", "--halt-after", "0"], "max_unavailable is 2"), (["--halt-after", "1"], "n2 failed")],
)
def test_broken_hosts_halt_it_and_count_against_the_cap(site, cluster, flags, why):
    lab, queue = cluster(5, GPUS)
    site.edit(profiles={"p": {"expect": {"gpus": {"count": 2}}}})
    lab("fault", "n[2-3]", "gpu-throttled")
    result = site("power", "cycle", "--all", "--yes", *flags)
    assert why in result.json["alarms"][0] and queue.most_out <= 2
    assert {"n1", "n4", "n5"} <= usable(site) and not {"n4", "n5"} & set(resets(lab))

    site("pool", "drain", "n2,n3", "--reason", "GPUs")
    result = site("power", "cycle", "--all", "--yes")
    assert "An earlier run of this command has done n1." in result.err
    assert [resets(lab)[name] for name in ("n1", "n4", "n5")] == [CYCLED] * 3


def test_two_rollouts_share_the_cap(site, cluster):
    lab, queue = cluster(4)
    queue.start_job("n1")
    first = site.start("power", "cycle", "n1", "--yes")
    await_waiting(site, "n1")
    second = site.start("power", "cycle", "n[2-4]", "--yes")
    wait_for(lambda: [host.get("waiting") for host in site("status", "n[2-4]").json["hosts"]] == [None] * 3)
    wait_for(lambda: len(site("status").json["rollouts"]) == 2)
    wait_for(lambda: "max_unavailable is 1, and rollouts have left n1 out" in site.text("why", "n2").out)
    assert site("watch", "--once").status == 0
    assert (resets(lab), queue.drained) == ({}, {"n1"})
    queue.end_job("n1")
    assert [site.finish(run).status for run in (first, second)] == [0, 0]
    assert (queue.most_out, resets(lab)) == (1, dict.fromkeys(lab.hosts, CYCLED))


@pytest.mark.parametrize("command", [["power", "cycle"], ["up", "--reboot"]], ids=" ".join)
def test_a_part_that_fails_in_the_restart_keeps_the_host_out(site, rack, command):
    lab = rack(1, installed=True, lab={"timing": {"post": "4s"}})
    wait_for(lambda: site("adopt", "n1").status == 0)
    queue = JobQueue(site)
    site.edit(profiles={"p": {"bios": {"SysProfile": "Performance"}}}, timeouts={"boot": "30s"})
    run = site.start(*command, "n1", "--yes")
    wait_for(lambda: "On" in lab.writes("n1"))
    lab("fault", "n1", "failed-dimm")
    result = site.finish(run)
    assert (result.states, queue.drained) == ({"n1": "faulted"}, {"n1"})
    assert result.codes == {"n1": ["bmc.dimm"]}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_rollout_that_is_cut_short_gives_back_what_it_waited_for(site, cluster, how):
    lab, queue = cluster(3)
    queue.start_job("n2")
    queue.start_job("n3")
    run = site.start("power", "cycle", "--all", "--yes")
    await_waiting(site, "n2")
    interrupt(site, run, how)
    if how == signal.SIGKILL:
        assert site("discover", "n1").status == 0
    assert (len(usable(site)), queue.drained, resets(lab)) == (3, set(), {"n1": CYCLED})
    assert [rollout(site)[key] for key in ("state", "done", "queued")] == ["stopped", ["n1"], ["n2", "n3"]]
    queue.end_job("n2")
    queue.end_job("n3")
    assert site("power", "cycle", "--all", "--yes").status == 0
    assert (resets(lab), rollout(site)) == (dict.fromkeys(lab.hosts, CYCLED), {})


def test_the_same_command_keeps_a_crashed_rollouts_drain_and_afresh_repeats_the_rest(site, cluster):
    lab, queue = cluster(2)
    queue.start_job("n2")
    command = ["power", "cycle", "--all", "--in", "usable", "--yes"]
    run = site.start(*command)
    await_waiting(site, "n2")
    interrupt(site, run, signal.SIGKILL)
    queue.forget()
    queue.end_job("n2")
    assert site(*command, "--afresh").status == 0
    assert (resets(lab), queue.most_out, queue.drained) == ({"n1": CYCLED * 2, "n2": CYCLED}, 1, set())


def test_a_host_that_is_drained_during_the_wait_is_left_alone(site, cluster):
    lab, queue = cluster(1)
    queue.start_job("n1")
    run = site.start("power", "cycle", "n1", "--yes")
    await_waiting(site, "n1")
    assert site("pool", "drain", "n1", "--reason", "do not touch").status == 0
    queue.end_job("n1")
    result = site.finish(run)
    assert (result.status, result.states, resets(lab), queue.drained) == (1, {"n1": "drained"}, {}, {"n1"})


def test_a_scheduler_that_cannot_be_asked_stops_the_rollout(site, cluster):
    lab, queue = cluster(2, wait="3s")
    queue.set_down(True)
    result = site("power", "cycle", "--all", "--yes")
    assert (result.status, "Only --now" in result.err, rollout(site)) == (2, True, {})
    queue.set_down(False)
    site.edit(scheduler={"drain": "false"})
    result = site("power", "cycle", "--all", "--yes")
    assert result.codes == {"n1": ["host.jobs-unknown"], "n2": ["host.not-reached"]}
    assert (result.status, resets(lab), len(usable(site))) == (1, {}, 2)


def test_without_a_scheduler_gpu_processes_are_jobs(site, pool):
    lab = pool(2, **GPUS)
    site.edit(timeouts={"boot": "30s"}, rollout={"poll": "200ms"})
    lab("fault", "n1", "gpu-busy")
    asked = site.text("power", "cycle", "--all")
    assert (asked.status, "GPU process 4242 (python3)" in asked.err) == (2, True)
    result = site("power", "cycle", "--all", "--yes", "--wait", "1s")
    assert (result.status, result.codes, resets(lab)) == (1, {"n1": ["host.has-jobs"]}, {"n2": CYCLED})
    run = site.start("power", "cycle", "--all", "--yes")
    await_waiting(site, "n1")
    lab("repair", "n1", "gpu-busy")
    assert (site.finish(run).status, resets(lab)) == (0, {"n1": CYCLED, "n2": CYCLED})


def test_a_silent_host_is_taken_for_idle_only_outside_the_pool(site, pool):
    lab = pool(1)
    site.edit(ssh={"port": 2})
    result = site("power", "off", "n1", "--yes")
    assert (result.status, result.codes, result.states) == (1, {"n1": ["host.jobs-unknown"]}, {"n1": "usable"})
    assert (site("validate").states, lab.writes("n1")) == ({"n1": "faulted"}, [])
    assert (site("power", "off", "n1", "--yes").status, lab.writes("n1")) == (0, ["GracefulShutdown"])


@pytest.mark.parametrize(
    "script, status, listed",
    [
        ("echo '77, /usr/bin/python3'; echo '77, /usr/bin/python3'", 0, "77, /usr/bin/python3"),
        ("echo 'NVIDIA-SMI has failed because it could not communicate with the driver'; exit 9", 0, ""),
        ("echo 'Unable to determine the device handle for GPU3'; exit 255", 1, ""),
    ],
)
def test_the_script_tells_no_driver_from_a_broken_one(site, script, status, listed):
    site.write("bin/nvidia-smi", f"#!/bin/sh\n{script}\n").chmod(0o755)
    text = "".join((TOP / f"templates/probe/{name}.sh").read_text() for name in ("sections", "probe-start"))
    text += (TOP / "templates/probe/gpu-processes.sh").read_text()
    environment = {"PATH": f"{site.directory}/bin:{os.environ['PATH']}", "boundary": "=="}
    out = subprocess.run(["sh"], input=text, env=environment, text=True, capture_output=True).stdout
    body, _, end = out.partition("== begin gpu-processes.txt\n")[2].partition("\n== end ")
    assert (body.partition("\n")[0], int(end.split()[0])) == (listed, status)


@pytest.mark.parametrize(
    "words, said",
    [
        ("power cycle n1 --max-unavailable 0", "a number from 1, or a share"),
        ("power cycle n1 --max-unavailable 101%", "a number from 1, or a share"),
        ("power cycle n1 --canary -1", "--canary takes a number"),
        ("power cycle n1 --wait soon", "--wait takes a time"),
        ("power on n1 --dry-run", "need a command that restarts"),
        ("up --dry-run", "need a command that restarts"),
        ("validate --now", "need a command that restarts"),
    ],
)
def test_bad_flags_change_nothing(site, pool, words, said):
    lab = pool(1)
    result = site.finish(site.spawn(RACKWAKE, *words.split(), "--yes"))
    assert (result.status, said in result.err, lab.writes("n1")) == (2, True, [])
