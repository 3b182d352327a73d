"""examples/slurm/run-job.sh in Debian's real Slurm."""

import os
import re

import pytest

from failed_jobs import ECC
from harness import RACKWAKE, TOP
from slurm import Slurm

pytestmark = pytest.mark.slow

# A rank fails with the words in its host's file, if there is one.
JOB = """#!/bin/sh
echo "$SLURM_JOB_NODELIST" >>runs
srun --label sh -c 'words=$(cat "error-$SLURMD_NODENAME" 2>&-) || exit 0; echo "[rank$SLURM_PROCID]: $words"; false'
"""


def test_a_job_is_requeued_without_its_culprit_but_not_for_its_own_error_nor_for_ever(site, pool):
    pool(4)
    site.edit(profiles={"p": {"expect": {"load": {"duration": "1s"}}}}, rollout={"poll": "200ms"})
    slurm = Slurm(site, settings="AuthInfo=cred_expire=5 BatchStartTimeout=60")
    slurm.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")  # in the lab's namespace, between its nodes
    site.write("job.sh", JOB)

    def run(*settings):
        runs = site.write("runs", "")
        command = f"PATH={os.path.dirname(RACKWAKE)}:$PATH exec {TOP}/examples/slurm/run-job.sh -N 2 job.sh"
        result = site.finish(
            site.spawn("env", "RANKS_PER_HOST=1", "POLL_SECONDS=0.3", *settings, "sh", "-c", command), 300
        )
        return result, re.findall(r"Job (\d+) has its logs", result.out)[0], runs.read_text().split()

    site.write("error-n2", ECC)
    result, job, runs = run()
    assert result.status == 0 and runs[0] == "n[1-2]" and len(runs) == 2 and slurm.job_state(job) == "COMPLETED", (
        result.out
    )
    assert slurm.shown["n2"] == ("drained", f"rackwake: blamed for job {job}")
    assert site("status", "n2").hosts["n2"]["checks"]["load"] == "pass"

    slurm("update", "NodeName=n4", "State=DRAIN", "Reason=so that the job runs on n1")
    site.write("error-n1", "KeyError: 'labels'")
    result, job, runs = run()
    assert result.status == 1 and "the verdict is software" in result.err and len(runs) == 1
    assert slurm.job_state(job) == "FAILED" and slurm.states["n1"] == "idle"

    site.write("error-n1", ECC)
    result, job, runs = run("MAX_REQUEUES=0")
    assert result.status == 1 and "which is the limit" in result.err and len(runs) == 1
    assert slurm.job_state(job) == "FAILED" and slurm.states["n1"] == "drained"
