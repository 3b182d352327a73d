"""A new series rolls through the simulated site while jobs come and go, and rackwake is killed at random."""

import random
import subprocess
import time

import pytest
import yaml

from harness import RACKWAKE
from job_queue import JobQueue
from simulated_site import keep_racks, start

ROLL = ["reprovision", "--outdated", "--yes"]


def play(site, seed, racks=None):
    dice = random.Random(seed)
    with start(site, quick=True, faults=False) as lab:
        site.content = yaml.safe_load((site.directory / "site.yaml").read_text())
        if racks:
            keep_racks(site, racks)
        queue = JobQueue(site, poll="1s")
        hosts = sorted(site("up").hosts)
        cap = len(hosts) // 10
        assert (len(site("pool", "list").hosts), queue.drained) == (len(hosts), set())
        queue.forget()

        def installs():
            return {name: host["installs"] for name, host in lab.hosts.items() if name in hosts}

        with queue.in_use(hosts, share=0.7, seconds=5, seed=seed):
            site.edit(install={"maas": {"series": "focal"}})
            lab("fault", "gpu[001-511]", "dead-service")
            result = site(*ROLL)
            (canary,) = [name for name, count in installs().items() if count > 1]
            assert (result.status, queue.drained) == (1, {canary})
            assert f"its canary {canary} failed" in result.json["alarms"][0]
            lab("repair", "gpu[001-511]", "all")

            began, kills = time.monotonic(), 0
            while True:
                run = site.spawn(RACKWAKE, *ROLL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                try:
                    assert run.wait(timeout=dice.uniform(0.5, 6) + kills * 0.5) == 0
                    break
                except subprocess.TimeoutExpired:
                    run.kill()
                    run.wait()
                    kills += 1
            took = time.monotonic() - began

        status = site("status")
        assert (set(status.states.values()), status.codes, queue.drained) == ({"usable"}, {}, set())
        assert "rollouts" not in status.json
        assert {machine["series"] for name, machine in lab.machines.items() if name in hosts} == {"focal"}
        assert (queue.killed(lab.hosts), queue.most_out) == (set(), cap)
        assert installs() == {**dict.fromkeys(hosts, 2), canary: 3}
        assert kills >= 2 and len(queue.spans) > len(hosts)
        print(f"seed {seed}: {took:.0f} s, {kills} kills, {len(queue.spans)} jobs, {sum(installs().values())} installs")


@pytest.mark.slow
@pytest.mark.long
def test_two_racks(site):
    play(site, 1, racks=2)


@pytest.mark.seeds
@pytest.mark.parametrize("seed", [1, 2])
def test_511_hosts(site, seed):
    play(site, seed)
