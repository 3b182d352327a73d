"""`test nccl` through real Open MPI and real Slurm. The program that they launch is a stand-in."""

import signal

import pytest

from bastion import Bastion
from harness import Site, interrupt, reference, wait_for
from real_hosts import RealHosts
from slurm import Slurm

pytestmark = pytest.mark.slow

# The ranks meet in a directory. As in a real ring, the job is as fast as its slowest host. The file faults/HOST has a
# host's GB/s or its fault, faults/ring has the most that more than two hosts reach, and faults/all holds for all.
ALL_REDUCE_PERF = r"""
cd {directory}
rank=${{OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}} size=${{OMPI_COMM_WORLD_SIZE:-$SLURM_NTASKS}}
job=jobs/${{OMPI_MCA_orte_precondition_transports:-$SLURM_JOB_ID}}
if grep -qs no-mpi faults/all; then job=$job-$rank rank=0 size=1; fi
mkdir -p $job && hostname >$job/.$rank && mv $job/.$rank $job/$rank
until [ $(ls $job | wc -l) = $size ]; do sleep 0.05; done
[ $(sort -u $job/* | wc -l) -le 2 ] || ring=ring
faults=$(for name in all $(cat $job/*) $ring; do cat faults/$name; done 2>/dev/null)
if [ $rank = 0 ]; then
    echo "# nThread 1 nGpus 1 minBytes 1073741824 maxBytes 1073741824 step: 2(factor)"
    for other in $(seq 0 $((size - 1))); do
        printf '#  Rank %2d Group  0 Pid %6d on %10s device  0 [0x0f] NVIDIA H100\n' $other $$ $(cat $job/$other)
    done
    echo "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong"
fi
case $faults in *hang*) touch hanging; trap '' TERM; exec sleep 987 ;; *wrong*) wrong=7 ;; *) wrong=0 ;; esac
[ $rank = 0 ] || exit 0
busbw=$(printf '%s\n' 470 $faults | grep '^[0-9]' | sort -n | head -n 1)
echo "  1073741824  268435456  float  sum  -1  4478.8  239.74  $busbw  $wrong  4463.7  240.55  $busbw  $wrong"
if [ $wrong = 0 ]; then echo "# Out of bounds values : 0 OK"; else echo "# Out of bounds values : 14 FAILED"; exit 1; fi
"""


def set_faults(site, **faults):
    for old in site.directory.glob("faults/*"):
        old.unlink()
    (site.directory / "hanging").unlink(missing_ok=True)
    for name, fault in faults.items():
        site.write(f"faults/{name}", f"{fault}\n")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("cluster"))
    hosts = RealHosts(site, 4)
    hosts.stand_in(None, "all_reduce_perf", ALL_REDUCE_PERF.format(directory=site.directory))
    site.edit(profiles={"p": {"expect": {"tests": {"ranks": 2, "launcher": "mpirun --bind-to none"}}}})
    yield hosts
    site.close()


@pytest.fixture
def hosts(cluster):
    """Four hosts with SSH alone, and no ledger yet."""
    for old in cluster.site.directory.glob("site.db*"):
        if old.is_file():
            old.unlink()
    set_faults(cluster.site)
    return cluster


def nccl(site, *more, hosts="--all"):
    return site("test", "nccl", hosts, "--yes", "--new-ledger", *more)


def leftovers(hosts):
    return [line for name in hosts.names for line in hosts.processes(name)]


def test_healthy_hosts_pass_in_growing_groups_and_a_ring_is_not_held_to_the_mark_of_two_hosts(hosts):
    set_faults(hosts.site, ring=365)
    result = nccl(hosts.site, "--busbw", "440")
    assert (result.status, result.json["verdict"], result.json["cleared"]) == (0, "healthy", hosts.names)
    assert [(len(run["hosts"]), run["busbw"]) for run in result.json["runs"]] == [(2, 470)] * 4 + [(4, 365)] * 2


def test_a_slow_host_is_found_by_its_peers_alone_and_returns_when_it_passes(hosts):
    site = hosts.site
    site("adopt", "--all", "--new-ledger")
    set_faults(site, n3=300)
    result = nccl(site)
    assert result.codes == {"n3": ["test-nccl.slow"]} and "300.0 GB/s" in result.finding("n3")["message"]
    assert result.states == {"n1": "usable", "n2": "usable", "n3": "faulted", "n4": "usable"}
    assert result.json["runs"][-1]["hosts"] == ["n1", "n2", "n4"]
    set_faults(site)
    text = site.text("test", "nccl", "n[2-3]", "--yes", "--repeats", "1")
    assert "470.0" in text.out and (text.status, site("status").states["n3"]) == (0, "usable")


def test_wrong_values_are_narrowed_down_to_their_host(hosts):
    set_faults(hosts.site, n1="wrong")
    result = nccl(hosts.site, "--max-hosts", "2")
    assert result.codes == {"n1": ["test-nccl.error"]} and "wrong values" in result.finding("n1")["message"]


def test_a_host_without_the_program_is_not_called_broken(hosts):
    hosts.stand_in("n4", "all_reduce_perf", "exec /opt/missing/all_reduce_perf")
    result = nccl(hosts.site, "--max-hosts", "2", "--ranks", "1")
    (hosts.site.directory / "n4/bin/all_reduce_perf").unlink()
    assert result.codes == {"n4": ["test-nccl.unknown"]} and result.json["culprits"] == []
    assert hosts.site("status").codes == {}


@pytest.mark.parametrize(
    ("faults", "flags", "verdict", "said"),
    [
        ({"all": "no-mpi"}, [], "job", "separate jobs"),
        ({"all": 400}, ["--busbw", "440"], "job", "expected 440.0 by the profile"),
        ({"ring": 340}, ["--ring-busbw", "350"], "large-groups", "expected 350.0 by the profile"),
        ({"ring": 100}, [], "large-groups", "by what two hosts reach"),
    ],
)
def test_what_holds_for_all_hosts_faults_none(hosts, faults, flags, verdict, said):
    set_faults(hosts.site, **faults)
    result = nccl(hosts.site, "--ranks", "1", *flags, hosts="n[1-3]")
    assert (result.status, result.json["verdict"], result.codes) == (1, verdict, {})
    assert said in result.json["runs"][result.json["example"]["run"] - 1]["failure"]


def test_nothing_is_left_on_the_hosts_after_a_hang_ctrl_c_or_a_crash(hosts):
    site = hosts.site
    set_faults(site, n2="hang")
    (run,) = nccl(site, "--timeout", "5s", hosts="n[1-2]").json["runs"]
    assert run["failure"] == "it hung" and leftovers(hosts) == []
    for how in (signal.SIGINT, signal.SIGKILL):
        set_faults(site, n2="hang")
        run = site.start("test", "nccl", "n[1-2]", "--yes")
        wait_for((site.directory / "hanging").exists, 60)
        interrupt(site, run, how)
        wait_for(lambda: leftovers(hosts) == [])


def test_a_host_that_goes_silent_is_left_out(hosts):
    site = hosts.site
    set_faults(site, n2="hang")
    run = site.start("test", "nccl", "--all", "--yes", "--new-ledger", "--ranks", "1", "--max-hosts", "2")
    wait_for((site.directory / "hanging").exists, 60)
    hosts.stop("n2")
    result = site.finish(run)
    hosts.start("n2")
    assert result.json["cleared"] == ["n1", "n3", "n4"] and "stopped answering" in result.finding("n2")["message"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--launcher", "torchrun"], "srun or mpirun"),
        (["--launcher", "srun"], "srun is not installed"),
        (["--nccl", "mpirun -np 8 all_reduce_perf"], "no launcher"),
        (["--busbw", "440Gb/s"], "GB/s"),
        (["--max-hosts", "1"], "at least 2"),
        ([], "differ in their number of ranks"),
    ],
)
def test_bad_input_starts_nothing(site, flags, said):
    profiles = {"p": {"expect": {"gpus": {"count": 4}}}}
    site.edit(version=1, name="test", profiles=profiles, hosts=[{"name": "n1"}, {"name": "n2", "profile": "p"}])
    result = site.text("test", "nccl", "--all", "--yes", *flags, *(["--ranks", "8"] if flags else []))
    assert result.status == 2 and said in result.err


@pytest.mark.parametrize(
    ("recording", "ranks", "failure"),
    [
        ("h100x16", "8", None),
        ("h100x16", "6", "lists 16 ranks on 2 hosts, expected 12 on 2"),
        ("a100x8_old-columns", "4", "lists 8 ranks on 1 hosts, expected 8 on 2"),
    ],
)
def test_recorded_output_is_counted_and_measured(site, recording, ranks, failure):
    site.edit(version=1, name="test", hosts=[{"name": "n[1-2]"}])
    site.write("srun", f"#!/bin/sh\ncat {reference(f'checks/nccl-tests/allreduce_{recording}.txt')}\n").chmod(0o755)
    run = nccl(site, "--launcher", "./srun", "--ranks", ranks, "--busbw", "440").json["runs"][0]
    assert failure in run["failure"] if failure else (run["passed"], run["busbw"]) == (True, 471.22)


# It prints the result at once. n9 is always slow, and n40 only in rings.
SRUN = r"""#!/bin/sh
while [ "$1" != --nodelist ]; do shift; done
rank=0 busbw=470
for host in $(echo "$2" | tr , ' '); do
    echo "#  Rank $rank Group  0 Pid 7 on $host device  0 [0x0f] NVIDIA H100"
    rank=$((rank + 1))
done
[ $rank = 2 ] || case ,$2, in *,n40,*) busbw=260 ;; *) busbw=370 ;; esac
case ,$2, in *,n9,*) busbw=120 ;; esac
echo "#  size  count  type  redop  root  time  algbw  busbw #wrong"
echo "  1073741824  268435456  float  sum  -1  4478.8  239.74  $busbw  0"
echo "# Out of bounds values : 0 OK"
"""


def test_each_size_finds_what_shows_only_from_that_size(site):
    site.edit(version=1, name="test", hosts=[{"name": "n[1-67]"}])
    site.write("srun", SRUN).chmod(0o755)
    result = nccl(site, "--launcher", "./srun", "--ranks", "1", "--busbw", "440")
    assert result.codes == {"n9": ["test-nccl.slow"], "n40": ["test-nccl.slow"]} and len(result.json["cleared"]) == 65
    assert result.json["sizes"][-1] == {**result.json["sizes"][-1], "hosts": 65, "passed": 2, "median": 370}


def slurm_site(site, rack, count):
    rack(1)  # for its network
    site.content = {}
    site.edit(version=1, name="test", hosts=[{"name": f"n[1-{count}]"}])
    program = site.write("all_reduce_perf", "#!/bin/sh" + ALL_REDUCE_PERF.format(directory=site.directory))
    program.chmod(0o755)
    return Slurm(site, count, "KillWait=1", cpus=2), ("--nccl", f"NCCL_DEBUG=WARN {program} -g 1", "--ranks", "2")


def test_srun_narrows_a_hang_down_with_no_login_to_any_host(site, rack):
    slurm, flags = slurm_site(site, rack, 4)
    set_faults(site, n4="hang")
    result = nccl(site, *flags, "--timeout", "6s")
    assert result.codes == {"n4": ["test-nccl.error"]} and "it hung" in result.finding("n4")["message"]
    assert (slurm.jobs, slurm.reservations) == ({}, [])
    assert slurm.states == {"n1": "idle", "n2": "idle", "n3": "idle", "n4": "drained"}


def test_srun_on_a_login_host_ends_its_job_when_rackwake_dies(site, rack):
    slurm, flags = slurm_site(site, rack, 2)
    bastion = Bastion(site, server="SetEnv " + " ".join(slurm.environment))
    site.edit(ssh={"jump": None, "key": "key"}, scheduler={"slurm": {"on": "login1"}})
    assert bastion("test", "nccl", "--all", "--yes", *flags).json["verdict"] == "healthy"
    set_faults(site, n1="hang")
    run = bastion.start("test", "nccl", "--all", "--yes", *flags)
    wait_for((site.directory / "hanging").exists, 60)
    interrupt(site, run, signal.SIGKILL)
    wait_for(lambda: not slurm.jobs, 60)
    assert len(slurm.reservations) == 1
