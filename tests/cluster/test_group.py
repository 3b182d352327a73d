"""What all tests across hosts share: rule 12, interruptions, and the tests that a profile requires."""

import signal

from clusters import adopt, cluster, named
from harness import await_event, interrupt, wait_for
from job_queue import JobQueue

PAIRS = ("test", "pairs", "--yes")


def senders(lab):
    return {port.split(":")[0] for port, sent in lab.carried.items() if sent and port.startswith("n")}


def test_it_asks_first_and_a_dry_run_loads_nothing(site):
    with cluster(site, 3) as lab:
        adopt(site)
        refused = site("test", "pairs", "--all")
        assert refused.status == 2 and "3 of the pool's 3 will be out together" in refused.err
        assert site("test", "pairs", "--all", "--dry-run").status == 0
        assert senders(lab) == set() and set(site("status").states.values()) == {"usable"}


def test_nothing_is_loaded_until_every_host_is_drained_and_idle(site):
    with cluster(site, 5) as lab:
        adopt(site)
        queue = JobQueue(site)
        site("pool", "drain", "n4", "--reason", "open for repair")
        queue.start_job("n2")
        run = site.start(*PAIRS, "--in", "usable,drained", "--all")
        await_event(site, "n1", "waiting for the other hosts")
        await_event(site, "n2", "waiting for its jobs")
        assert senders(lab) == set() and not queue.start_job("n1")
        queue.end_job("n2")
        result = site.finish(run)
        assert set(result.json["grid"]) == senders(lab) == {"n1", "n2", "n3", "n5"}
        assert queue.drained == {"n4"} and "rollouts" not in site("status").json


def test_a_host_that_stays_busy_is_given_back_and_the_rest_are_tested(site):
    with cluster(site, 4) as lab:
        adopt(site)
        queue = JobQueue(site)
        queue.start_job("n2")
        for _ in range(2):
            result = site(*PAIRS, "--all", "--wait", "1s")
            assert result.codes == {"n2": ["host.has-jobs"]} and set(result.json["grid"]) == {"n1", "n3", "n4"}
        assert "n2" not in senders(lab) and queue.drained == set()
        alone = site(*PAIRS, "n[1-2]", "--wait", "1s")
        assert (alone.status, alone.json["tested"]) == (1, False) and "Nothing was tested" in alone.json["alarms"][0]
        assert set(site("status").states.values()) == {"usable"} and queue.drained == set()
        assert site(*PAIRS, "--all", "--now").status == 0 and "n2" in senders(lab)


def test_ctrl_c_stops_the_load_and_gives_the_hosts_back_and_a_crash_keeps_them_out(site):
    with cluster(site, 3, flow="2s") as lab:
        adopt(site)
        queue = JobQueue(site)
        run = site.start(*PAIRS, "--all")
        wait_for(lambda: lab["fabric"]["running_flows"])
        result = interrupt(site, run)
        assert (result.status, result.json["tested"], result.codes) == (1, False, {})
        assert set(site("status").states.values()) == {"usable"} and queue.drained == set()

        wait_for(lambda: not lab["fabric"]["running_flows"])
        run = site.start(*PAIRS, "--all")
        wait_for(lambda: lab["fabric"]["running_flows"])
        interrupt(site, run, signal.SIGKILL)
        site("pool", "drain", "n3")
        assert site("status").states == {"n1": "installed", "n2": "installed", "n3": "drained"}
        assert queue.drained == {"n1", "n2", "n3"}
        site("watch", "--once")
        site("validate")
        assert queue.drained == {"n3"}


def test_a_profile_can_require_tests_before_the_pool(site):
    with cluster(site, 4) as lab:
        assert site("adopt", "n1").states == {"n1": "usable"}
        site.edit(profiles={"p": {"expect": {"tests": {"required": ["pairs", "fabric"]}}}})
        result = site("adopt", "n[2-4]")
        assert result.status == 1 and set(result.states.values()) == {"installed"}
        assert result.codes["n2"] == ["test-pairs.unknown", "test-fabric.unknown"]
        assert site("validate", "n1").states == {"n1": "usable"}

        lab("fault", "n4", "slow-adapter", "mlx5_0")
        assert site(*PAIRS, "--all", "--rails", "mlx5_1").codes["n2"] == ["test-pairs.unknown", "test-fabric.unknown"]
        result = site(*PAIRS, "--all")
        assert set(named(result)) == {"n4:mlx5_0"} and result.codes["n2"] == ["test-fabric.unknown"]
        result = site("test", "fabric", "--all", "--duration", "2s", "--yes")
        assert result.states == {"n1": "usable", "n2": "usable", "n3": "usable", "n4": "faulted"}


def test_the_guard_keeps_a_test_from_emptying_the_pool(site):
    with cluster(site, 12) as lab:
        adopt(site)
        lab("fault", "n[1-5]", "slow-adapter", "mlx5_0")
        result = site(*PAIRS, "--all")
        assert len(named(result)) == 5 and len(site("pool", "list").json["hosts"]) == 9
        assert "--remove-failed" in result.json["alarms"][0]
        site(*PAIRS, "--all", "--remove-failed")
        assert len(site("pool", "list").json["hosts"]) == 7


def test_a_pass_outlasts_a_restart_and_a_new_requirement_halts_no_rollout(site, pool):
    pool(3, lab={"timing": {"flow": "20ms"}})
    site.edit(profiles={"p": {"expect": {"tests": {"required": "pairs"}}}}, timeouts={"boot": "30s", "power": "20s"})
    assert site(*PAIRS, "n[1-2]").hosts["n1"]["checks"]["test pairs"] == "pass"
    assert set(site("power", "cycle", "n1,n3", "--yes").states.values()) == {"usable"}
    site("pool", "drain", "n1,n3")
    result = site("pool", "resume", "n1,n3")
    assert (result.states["n1"], result.codes) == ("usable", {"n3": ["test-pairs.unknown"]})


def test_a_sites_own_check_of_the_same_name_is_not_mixed_up_with_it(site):
    site.edit(version=1, hosts=[{"name": "n[1-2]", "checks": [{"name": "bisect", "command": "true"}]}])
    result = site("bisect", "--all", "--yes", "--run", "true")
    assert result.status == 2 and "rename that check" in result.err


def test_a_drained_host_keeps_its_reason_in_the_scheduler_meanwhile(site):
    with cluster(site, 2):
        adopt(site)
        queue = JobQueue(site)
        assert queue.start_job("n1")
        site("pool", "drain", "n1", "--reason", "new cable")
        run = site.start(*PAIRS, "n[1-2]")
        await_event(site, "n1", "waiting for its jobs")
        assert queue.reason("n1") == "rackwake: new cable"
        queue.end_job("n1")
        assert site.finish(run).json["tested"]
