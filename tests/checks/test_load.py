"""The burn-in: how its tools' output is judged, and how it is run on simulated machines."""

import os
import subprocess

import pytest

from harness import TOP, reference, wait_for
from snapshots import codes, judge

STRESS = (
    "stress-ng: info:  [9] dispatching hogs: 64 cpu, 4 vm\n"
    "stress-ng: metrc: [9] cpu      300000    300.00  19000.00      1.00      1000.00     15.79\n"
    "stress-ng: info:  [9] successful run completed in 300.10s\n"
)
MISCOMPARE = "stress-ng: fail:  [11] vm: detected 2 bit errors while stressing memory\n"


def fio(**disks):
    """Each is MB/s, or a negative errno."""
    jobs = [
        f'{{"jobname": "{name.replace("_", "-")}", "error": {max(-rate, 0)}, "read": {{"bw": {rate * 1e6 / 1024}}}}}'
        for name, rate in disks.items()
    ]
    return {"fio.json": 'note: a warning first\n{\n"jobs": [' + ",".join(jobs) + "]}\n"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"stress-ng.txt": STRESS, **fio(root_A=400, data_B=3001)}, ["pass"]),
        ({"stress-ng.txt": STRESS.replace("1000.00", "999.00")}, ["fail", "load.slow"]),
        ({"stress-ng.txt": MISCOMPARE + STRESS}, ["fail", "load.error"]),
        ({"stress-ng.txt": STRESS.replace("successful", "unsuccessful")}, ["unknown", "load.unknown"]),
        (fio(root_A=400, data_B=2990), ["fail", "load.slow"]),
        (fio(root_A=400), ["fail", "load.slow"]),
        (fio(root_A=-5, data_B=3001), ["fail", "load.error"]),
        ({"stress-ng.txt": STRESS, "load-cpu.txt": "before=7\nafter=7\n"}, ["pass"]),
        ({"stress-ng.txt": STRESS, "load-cpu.txt": "before=7\nafter=9\n"}, ["fail", "load.throttled"]),
        ({"clock.txt": ""}, ["unknown", "load.unknown"]),
    ],
)
def test_the_tools_output(site, files, expected):
    assert codes(judge(site, "load", files, {"expect": {"load": {"cpu": 1000, "disk": 3000}}})) == expected


@pytest.mark.parametrize("files", [{"stress-ng.txt": STRESS + MISCOMPARE}, fio(data_A=3001, data_B=-5)])
def test_a_failure_cut_short_is_no_pass(site, files):
    ((name, text),) = files.items()
    for length in (0, len(text) // 2, len(text) - 70):
        assert judge(site, "load", {name: text[:length], "status.json": {name: -1}})[0] in ("fail", "unknown")


@pytest.mark.parametrize(
    ("sample", "expected"),
    [("a100x8_old-columns", ["pass"]), ("h100x16", ["pass"]), ("ipoib_slow", ["fail", "load.slow"])],
)
def test_recorded_runs_of_nccl_tests(site, sample, expected):
    files = {"nccl.txt": reference(f"checks/nccl-tests/allreduce_{sample}.txt").read_bytes()}
    assert (
        codes(judge(site, "load", files, {"expect": {"load": {"nccl": "all_reduce_perf", "busbw": 200}}})) == expected
    )


@pytest.mark.parametrize(
    ("level", "tools", "called"),
    [("", ["nvidia-smi"], "diag -r 3 -j\n"), ("2", [], "diag -r 2 -j\n"), ("0", ["nvidia-smi"], None), ("", [], None)],
)
def test_the_script_runs_dcgm_where_there_are_gpus_unless_told_otherwise(site, level, tools, called):
    for name in ("dcgmi", "stress-ng", "fio", *tools):
        site.write(f"bin/{name}", '#!/bin/sh\necho "$*"\n').chmod(0o755)
    environment = {**os.environ, "PATH": f"{site.directory}/bin:/usr/bin:/bin"}
    script = (TOP / "templates/probe/load.sh").read_text() + 'work >work.sh; sh work.sh 1 "$0" ""'
    subprocess.run(["sh", "-c", script, level], cwd=site.directory, env=environment, check=True, capture_output=True)
    output = site.directory / "dcgmi.json"
    assert (output.read_text() if output.exists() else None) == called


@pytest.mark.parametrize(("tools", "said"), [(["dcgmi"], "dcgm=installed\nstate=none\n"), ([], "state=none\n")])
def test_the_script_says_whether_dcgm_is_installed(site, tools, said):
    for name in ("id", *tools):
        site.write(f"bin/{name}", "#!/bin/sh\necho 1000\n").chmod(0o755)
    environment = {"PATH": f"{site.directory}/bin", "HOME": str(site.directory), "load_id": "1"}
    script = (TOP / "templates/probe/load.sh").read_text() + "state"
    assert subprocess.run(["/bin/sh", "-c", script], env=environment, capture_output=True, text=True).stdout == said


def require(site, **load):
    site.edit(profiles={"p": {"expect": {"load": {"required": True, "duration": "1s", **load}}}})


def test_it_needs_named_hosts_and_consent(site, pool):
    pool(1)
    assert site.text("validate", "--long", "--yes").status == 2
    result = site.text("validate", "--long", "n1")
    assert result.status == 2 and "take out of the pool" in result.err
    assert site("status").states == {"n1": "usable"}


def test_hosts_are_judged_against_the_profile_and_each_other(site, pool):
    lab = pool(5)
    lab("fault", "n1", "slow-under-load")
    lab("fault", "n2", "crashes-under-load")
    result = site("validate", "--long", "--all", "--yes", "--max-unavailable", "2", "--save", "saved")
    assert result.codes == {"n1": ["peers.slow"], "n2": ["load.error"]}
    assert [result.states[name] for name in ("n1", "n2", "n3")] == ["usable", "faulted", "usable"]
    assert site("validate", "--from", "saved", "n1,n[3-5]").codes == {"n1": ["peers.slow"]}
    assert site("validate", "n1,n[3-5]").finding("n1")["subject"] == "cpu speed"
    site.edit(profiles={"p": {"expect": {"load": {"cpu": 80000}}}})
    assert "load.slow" in site("validate", "--long", "n1", "--yes").codes["n1"]

    lab("repair", "n[1-2]", "all")
    assert site("validate", "n[1-2]").states == {"n1": "faulted", "n2": "faulted"}
    assert site("up").codes == {}


def test_a_profile_can_require_it_before_the_pool_but_loads_no_host_at_work(site, rack):
    rack(2, installed=True)
    assert site("adopt", "n1").states == {"n1": "usable"}
    require(site)
    assert site("adopt", "n2").states == {"n2": "installed"}
    result = site("validate")
    assert (result.status, result.codes) == (1, {"n2": ["load.unknown"]})
    result = site("up")
    assert result.states == {"n1": "usable", "n2": "usable"}
    assert [host["checks"].get("load") for host in result.hosts.values()] == [None, "pass"]
    assert "burn-in" not in site("up").err


def test_a_run_that_is_killed_leaves_the_host_out_and_the_next_takes_over(site, pool):
    pool(1, platform={"load": {"duration": 3}})
    run = site.start("validate", "--long", "n1", "--yes")
    wait_for(lambda: site("status").hosts["n1"].get("waiting") == "the burn-in")
    run.kill()
    run.wait()
    assert site("pool", "list").hosts == {}
    assert site("validate").states != {"n1": "usable"}
    result = site("validate", "--long", "n1", "--yes")
    assert result.states == {"n1": "usable"}
    assert "taking over" in result.err and "starting a burn-in" not in result.err
