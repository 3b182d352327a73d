"""`bisect`, with jobs that are lines of shell. tests/unit/test_search.c has the search over many seeds."""

import signal
from pathlib import Path

import pytest

from harness import interrupt, wait_for
from job_queue import JobQueue
from slurm import Slurm

FAILS_ON_BAD = 'if grep -xFf bad "$RACKWAKE_HOSTFILE"; then echo "rank died"; exit 3; fi'


def named_site(site, count, bad=()):
    site.edit(version=1, name="test", hosts=[{"name": f"n[1-{count}]"}])
    site.write("bad", "".join(f"{name}\n" for name in bad))


def bisect(site, command, *more):
    return site("bisect", "--all", "--yes", "--run", command, *more)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def started(site):
    path = site.directory / "pids"
    return path.read_text().split() if path.exists() else []


def test_five_bad_hosts_of_48_are_faulted_on_a_site_of_names_alone(site):
    bad = ["n1", "n17", "n18", "n30", "n48"]
    named_site(site, 48, bad)
    result = bisect(site, f'echo "$RACKWAKE_HOSTS $RACKWAKE_HOST_COUNT"; {FAILS_ON_BAD}')
    assert (result.status, result.json["verdict"], result.json["culprits"]) == (1, "hosts", bad)
    assert result.codes == dict.fromkeys(bad, ["bisect.culprit"]) and len(result.json["cleared"]) == 43
    assert [name for name, state in site("status").states.items() if state == "faulted"] == bad
    for run in result.json["runs"]:
        assert run["passed"] == set(bad).isdisjoint(run["hosts"])
        assert Path(run["output"]).read_text().startswith(f"{','.join(run['hosts'])} {len(run['hosts'])}\n")
    assert result.json["example"]["tail"][-1] == "rank died" and result.json["rounds"] <= 12


def test_a_finding_closes_by_a_later_pass_or_by_a_person_and_not_by_a_broken_job(site):
    named_site(site, 6, ["n2", "n5"])
    text = site.text("bisect", "--all", "--yes", "--run", FAILS_ON_BAD).out
    assert "the job fails because of n[2,5]" in text and "    rank died" in text
    assert set(bisect(site, "false").codes) == {"n2", "n5"}
    site("repairs", "close", "n5", "--did", "reseated a GPU")
    assert set(site("status").codes) == {"n2"}
    result = bisect(site, "true")
    assert (result.status, result.json["verdict"], result.codes) == (0, "healthy", {})
    assert len(result.json["runs"]) == 8 and "n2" not in site.text("repairs").out


def test_a_host_that_fails_every_third_time_is_named(site):
    named_site(site, 12)
    job = 'grep -qx n7 "$RACKWAKE_HOSTFILE" || exit 0; echo >>times; [ $(($(wc -l <times) % 3)) != 0 ]'
    assert bisect(site, job).json["culprits"] == ["n7"]


@pytest.mark.parametrize(
    ("count", "command", "verdict", "said"),
    [
        (8, "false", "job", "Every group fails"),
        (16, '[ "$RACKWAKE_HOST_COUNT" -lt 9 ]', "large-groups", "Only large groups fail"),
        (8, '[ "$RACKWAKE_RUN" != 1 ]', "inconclusive", "too rare"),
        (2, "false", "inconclusive", "Add some good hosts"),
        (4, "true; no-such-program", "inconclusive", "cannot be run"),
    ],
)
def test_no_host_is_blamed_for_what_is_not_its_own(site, count, command, verdict, said):
    named_site(site, count)
    result = bisect(site, command)
    assert (result.status, result.json["verdict"], result.json["culprits"]) == (1, verdict, [])
    assert said in result.json["alarms"][0] and site("status").codes == {}


def test_hosts_that_are_not_settled_in_time_are_reported_and_not_faulted(site):
    named_site(site, 8, ["n3"])
    result = bisect(site, FAILS_ON_BAD, "--repeats", "2", "--max-rounds", "3")
    assert result.json["verdict"] == "inconclusive" and "n3" in result.json["unsettled"]
    assert result.codes["n3"] == ["bisect.unknown"] and site("status").codes == {}


@pytest.mark.parametrize(
    ("flags", "sizes"), [("--size 4", {4}), ("--multiple 3", {3, 6, 9, 12}), ("--min-hosts 5 --max-hosts 6", {5, 6})]
)
def test_groups_have_only_the_sizes_that_the_job_takes(site, flags, sizes):
    named_site(site, 14, ["n14"])
    result = bisect(site, FAILS_ON_BAD, *flags.split())
    assert result.json["culprits"] == ["n14"] and {len(run["hosts"]) for run in result.json["runs"]} <= sizes


def test_groups_run_side_by_side_unless_that_is_limited(site):
    named_site(site, 4)
    pairs = ("--size", "2", "--repeats", "1", "--timeout", "20s")
    meet = "touch here-$RACKWAKE_RUN; until [ -e here-1 ] && [ -e here-2 ]; do sleep 0.1; done"
    assert bisect(site, meet, *pairs).status == 0
    assert bisect(site, "mkdir alone && sleep 0.3 && rmdir alone", *pairs, "--parallel", "1").status == 0


# `timeout` leaves the process group, and the last ignores SIGTERM.
HANGS = (
    "sleep 600 & echo $! >>pids; timeout 600 sleep 600 & echo $! >>pids; trap '' TERM; echo $$ >>pids; exec sleep 600"
)


def test_a_hang_is_a_failure_and_is_ended_with_all_that_it_started(site):
    named_site(site, 2)
    (run,) = bisect(site, HANGS, "--timeout", "2s").json["runs"]
    assert run["failure"].startswith("it did not end within 2")
    assert len(started(site)) == 3 and not any(map(is_running, started(site)))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_job_ends_with_rackwake(site, how):
    named_site(site, 4)
    run = site.start("bisect", "--all", "--yes", "--run", HANGS)
    wait_for(lambda: len(started(site)) == 3)
    interrupt(site, run, how)
    wait_for(lambda: not any(map(is_running, started(site))), 30 if how == signal.SIGKILL else 0)
    assert site("status").codes == {}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "usage"),
        (["--run", "./missing.sh --fast"], "not there"),
        (["--run", "./bad"], "not executable"),
        (["--run", "if true"], "cannot read"),
        (["--run", "true", "--min-hosts", "5"], "at least 5 hosts"),
        (["--run", "true", "--size", "2", "--multiple", "2"], "cannot go with"),
        (["--run", "true", "--multiple", "3", "--max-hosts", "2"], "smallest group"),
        (["--run", "true", "--timeout", "0"], "--timeout"),
        (["--run", "true", "--parallel", "0"], "--parallel"),
        (["--run", "true", "--max-rounds", "3"], "lower --repeats"),
        (["--run", "true", "--logs", "bad/runs"], "--logs"),
    ],
)
def test_bad_input_starts_nothing(site, flags, said):
    named_site(site, 4)
    queue = JobQueue(site)
    result = site.text("bisect", "--all", "--yes", *flags)
    assert result.status == 2 and said in result.err and queue.log.read_text() == ""


def test_hosts_that_were_never_in_the_pool_are_left_in_the_scheduler_as_they_were(site):
    named_site(site, 6, ["n2"])
    queue = JobQueue(site)
    site("pool", "drain", "n6", "--reason", "mine")
    job = f'for host in $(cat "$RACKWAKE_HOSTFILE"); do [ -e queue/drained/$host ] || exit 1; done; {FAILS_ON_BAD}'
    for _ in range(2):
        assert site("bisect", "n[1-6]", "--yes", "--run", job).json["culprits"] == ["n2"]
        assert queue.drained == {"n2", "n6"} and "bisect.culprit" in queue.reason("n2")
    site("pool", "drain", "n6", "--reason", "another command")
    assert queue.drained == {"n2", "n6"}


def test_a_culprit_leaves_the_pool_and_returns_when_it_passes(site, pool):
    pool(4)
    site.write("bad", "n3\n")
    assert bisect(site, FAILS_ON_BAD).states == {"n1": "usable", "n2": "usable", "n3": "faulted", "n4": "usable"}
    assert site("validate", "n3").states == {"n3": "faulted"}
    assert set(bisect(site, "true", "--repeats", "2").states.values()) == {"usable"}


IDLE = ("idle", "none")
SRUN = "srun -w $RACKWAKE_HOSTS sh -c '! grep -qx $SLURMD_NODENAME bad'"
SBATCH = "sbatch --wait -J mine -w $RACKWAKE_HOSTS --wrap 'touch began; sleep 600'"


def queue_another_job(slurm, *more):
    slurm.run("sbatch", "-J", "other", *more, "--wrap", "touch landed")
    wait_for(lambda: slurm.jobs.get("other") == "PENDING")


@pytest.mark.slow
def test_plain_srun_runs_on_the_drained_hosts_and_another_job_does_not(site, rack):
    rack(1)  # for its network
    site.content = {}
    named_site(site, 5, ["n2"])
    slurm = Slurm(site, 5)
    site("pool", "drain", "n3", "--reason", "earlier")
    site("pool", "resume", "n3")  # It cannot pass the checks, so its node stays drained.
    slurm("update", "NodeName=n5", "State=DRAIN", "Reason=mine")
    user = slurm.run("id", "-un").strip()
    slurm("create", "reservation", "Reservation=theirs", "Nodes=n4", f"Users={user}", "Start=now", "Duration=60")
    job = f"touch began; until [ -e go ]; do sleep 0.1; done; [ ! -e landed ] && {SRUN}"
    run = site.start("bisect", "--all", "--yes", "--repeats", "2", "--run", job)
    wait_for((site.directory / "began").exists, 60)
    queue_another_job(slurm)
    queue_another_job(slurm, "--reservation=theirs")
    site.write("go", "")
    result = site.finish(run)
    assert (result.json["culprits"], result.json["unsettled"]) == (["n2"], ["n5"])
    assert "mine" in result.finding("n5")["message"] and slurm.reservations == ["theirs"]
    reasons = {name: reason[:24] for name, (_, reason) in slurm.shown.items() if reason != "none"}
    assert reasons.pop("n3").startswith("rackwake: ") and reasons == {"n2": "rackwake: bisect.culprit", "n5": "mine"}


@pytest.mark.slow
def test_a_batch_job_is_cancelled_and_no_other_lands_after_a_timeout_ctrl_c_or_a_crash(site, pool):
    pool(2)
    slurm = Slurm(site, 2)

    def start():
        (site.directory / "began").unlink(missing_ok=True)
        run = site.start("bisect", "--all", "--yes", "--run", SBATCH)
        wait_for((site.directory / "began").exists, 60)
        return run

    assert "did not end" in bisect(site, SBATCH, "--timeout", "3s").json["runs"][0]["failure"]
    assert (slurm.jobs, slurm.reservations, slurm.states) == ({}, [], {"n1": "idle", "n2": "idle"})

    assert set(interrupt(site, start()).states.values()) == {"usable"}
    slurm.await_states({"n1": "idle", "n2": "idle"})
    assert (slurm.jobs, slurm.reservations) == ({}, [])

    interrupt(site, start(), signal.SIGKILL)
    assert set(site("validate", "--all").states.values()) == {"usable"}
    wait_for(lambda: (slurm.jobs, slurm.reservations, slurm.states) == ({}, [], {"n1": "idle", "n2": "idle"}))

    interrupt(site, start(), signal.SIGKILL)
    slurm.run("scancel", "-n", "mine")
    queue_another_job(slurm, "-w", "n2")
    wait_for(lambda: "mine" not in slurm.jobs)
    assert len(slurm.reservations) == 1 and slurm.jobs == {"other": "PENDING"}
    assert site("validate", "n1").status == 0
    assert (slurm.reservations, slurm.jobs) == ([], {"other": "PENDING"})
    slurm.await_states({"n1": "idle", "n2": "drained"})
    assert not (site.directory / "landed").exists()


@pytest.mark.slow
def test_a_host_that_is_drained_during_the_search_leaves_it_and_costs_its_partners_nothing(site, pool):
    pool(3)
    slurm = Slurm(site, 3)
    job = f'[ "$RACKWAKE_RUN" != 1 ] || ! scontrol update NodeName=n2 State=DRAIN Reason=health && {SRUN}'
    site.write("bad", "")
    result = bisect(site, job, "--repeats", "2")
    assert (result.json["cleared"], result.json["unsettled"]) == (["n1", "n3"], ["n2"])
    assert [run["counts"] for run in result.json["runs"]] == [False, True, True]
    assert slurm.shown == {"n1": IDLE, "n2": ("drained", "health"), "n3": IDLE}

    pair = ("bisect", "n[1,3]", "--yes", "--repeats", "1", "--run")
    assert (
        site(
            *pair, "scontrol show reservation $RACKWAKE_RESERVATION | grep Users=daemon", "--job-user", "daemon"
        ).status
        == 0
    )
    assert "could not be reserved" in site(*pair, "true", "--job-user", "no-such-user").json["alarms"][0]
    assert site(*pair, '[ "$(sinfo -h -n $RACKWAKE_HOSTS -o %T)" = drained ]', "--no-reservation").status == 0
    assert (slurm.states["n1"], slurm.reservations) == ("idle", [])
