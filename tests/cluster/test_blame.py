"""The verdicts of `blame`, on made-up jobs and on the reference cases."""

import json

import pytest

from failed_jobs import (
    ECC,
    HOSTS,
    LAYOUT,
    RANKS,
    STEPS,
    XID,
    address,
    dumps,
    entries,
    entry,
    host,
    lost,
    nccl,
    others,
    report,
    retries,
    save,
    standings,
    start,
    timeouts,
    verdict,
    watchdog,
)
from harness import reference

RUN = start() + STEPS
PORT = "NET/IB : Got async event : port error"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
UNKNOWN = "RuntimeError: CUDA error: unknown error"
LIMIT = "slurmstepd: error: *** JOB 7 ON n4 CANCELLED AT 2026-07-04T{} DUE TO {} ***"
RING = [(rank, address(host((rank + 2) % 12))) for rank in RANKS]
OLD = "error 12, opcode 0, len 0, vendor err 129"
NEW = "status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_RECV(128) vendor err 129"

LOGS = {
    # The speaker, under each launcher.
    "ecc": ("n6", RUN + [f"[rank5]: {ECC}"] + timeouts(others(5))),
    "ecc on two hosts": ("n3 n6", RUN + [f"[rank5]: {ECC}", f"[rank11]: {ECC}"] + timeouts(others(5, 11))),
    "ecc on every host": ("inconclusive", RUN + [f"[rank{rank}]: {ECC}" for rank in RANKS]),
    "ecc by the hostfile alone": ("n6", [f"[rank5]: {ECC}"]),
    "ecc by open mpi's tag": ("n5", [f"[1,9]<stderr>:{ECC}"]),
    "ecc by open mpi 5's tag": ("n5", [f"[prterun-n4-77@1,9]<stderr>: {ECC}"]),
    "ecc by a task that is a rank": ("n2", [f"{rank:2}: begun" for rank in RANKS] + [f" 3: {ECC}"]),
    "ecc by a task that is a host": ("n1", [f"3: [default1]:{ECC}"]),
    "ecc by a task that may be either": ("inconclusive", [f"3: {ECC}"]),
    "ecc by pdsh's label": ("n5", [f"n5: {ECC}"]),
    "ecc by a local rank and the report": ("n5", RUN + [f"[default1]:{ECC}"] + report(9, -6) + report(1, -6)),
    "ecc before a victim's report": ("n5", [f"[default1]:{ECC}"] + lost([1]) + report(1, 1) + report(9, -6)),
    "ecc behind other prefixes": (
        "n5",
        [f"[10:00:00] (Worker pid=7) {line}" for line in [f"[default1]:{ECC}", *report(9, -6)]],
    ),
    "ecc by a local rank alone": ("inconclusive", RUN + [f"[default1]:{ECC}"]),
    "ecc with a rank of a group": ("n5", [watchdog(9, f"[PG ID 3 PG GUID 7(tp) Rank 1] exception: {ECC}")]),
    "ecc with only a rank of a group": ("inconclusive", [f"[E ProcessGroupNCCL.cpp:1] [PG 3 Rank 1] {ECC}"]),
    "ecc in the old wording": ("n5", [f"[E ProcessGroupNCCL.cpp:1] [Rank 9] NCCL watchdog terminated: {ECC}"]),
    "ecc behind a progress bar": ("n6", [f"[rank0]:  4%|#  | 4/99\r  5%|#  | 5/99 [00:01<00:09][rank5]: {ECC}"]),
    "ecc in a rank's own file": ("n6", {"rank_5.err": [ECC], "rank_4.err": ["begun"]}),
    "ecc in a host's own file": ("n6", {"n6.out": [f"[default0]:{ECC}"], "n2.out": STEPS}),
    "ecc in logs joined by rank": ("n6", timeouts(range(5)) + [f"[rank5]: {ECC}"] + timeouts(range(6, 12))),
    "ecc in a log named after the first host": ("n6", {"slurm-n4.out": [f"[rank5]: {ECC}"]}),
    "ecc after the watchdog's own line": (
        "n6",
        RUN
        + [watchdog(5, "[Rank 5] Exception detected by watchdog at work: 9"), f"[rank5]: {ECC}"]
        + lost(others(5, 8)),
    ),
    "a count of ecc errors": ("healthy", RUN + ["[rank5]: uncorrectable ECC errors so far: 0"]),
    "containers": ("n6", start(lambda rank: f"c0ffee{rank // 2}") + [nccl(5, PORT, name="c0ffee2")]),
    "containers of one name": ("n6", start(lambda rank: "worker") + [nccl(5, PORT, name="worker")]),
    "full names": ("n6", start(lambda r: f"{host(r).upper()}.a.example") + [nccl(5, PORT, name="N6.a.example")]),
    # The first event counts.
    "ecc, then the time limit": ("n6", RUN + [f"[rank5]: {ECC}", LIMIT.format("11:00:00", "TIME LIMIT")]),
    "ecc, then exceptions": ("n6", RUN + [f"[rank5]: {ECC}"] + [f"[rank{r}]: ValueError: x" for r in others(5)]),
    "out of memory, then a port": ("software", RUN + [f"[rank2]: {OOM}", nccl(8, PORT)]),
    "an exception, then retries": (
        "software",
        RUN + ["[rank5]: KeyError: 'x'", retries(0, "n6"), retries(8, "n6")] + timeouts(others(5)),
    ),
    "an exception that victims overtook": ("software", RUN + lost(others(5)) + ["[rank5]: AssertionError"]),
    "an exception that was caught": ("n6", start() + ["OSError: no metrics"] + STEPS + timeouts(others(5))),
    "a port that came back": ("healthy", start() + [nccl(8, PORT)] + STEPS),
    "a port that came back, then memory": ("software", start() + [nccl(8, PORT)] + STEPS + [f"[rank2]: {OOM}"]),
    "a port that came back, then ecc": ("n6", start() + [nccl(8, PORT)] + STEPS + [f"[rank5]: {ECC}"]),
    "a port long after the timeouts": ("n6", RUN + timeouts(others(5)) + ["[2026-07-04 10:30:00] " + nccl(8, PORT)]),
    "preempted, and ecc in the next run": (
        "n6",
        RUN + [LIMIT.format("08:00:00", "PREEMPTION")] + start(pid=2000) + STEPS + [f"[rank5]: {ECC}"],
    ),
    "a hang until the time limit": ("n6", RUN + timeouts(others(5)) + [LIMIT.format("11:00:00", "TIME LIMIT")]),
    # CUDA's errors and the kernel's log.
    "an unknown error": ("inconclusive", RUN + [f"[rank5]: {UNKNOWN}"] + timeouts(others(5))),
    "an unknown error with an xid": ("n6", {"a.log": [f"[rank5]: {UNKNOWN}"], "dmesg/n6.txt": [XID.format(79)]}),
    "an unknown error with a program's xid": (
        "inconclusive",
        {"a.log": [f"[rank5]: {UNKNOWN}"], "n6.dmesg": [XID.format(31), XID.format(43)]},
    ),
    "a launch failure with syslog's xid": (
        "n6",
        {
            "a.log": [watchdog(5, "CUDA error: unspecified launch failure")],
            "syslog": [
                f"Jul  1 03:00:00 n2 kernel: {XID.format(79)}",
                f"Jul  4 10:09:58 n6 kernel: [1.0] {XID.format(48)}",
                f"Jul  4 10:09:58 n77 kernel: {XID.format(79)}",
            ],
        },
    ),
    "an xid beside the program's error": ("software", {"a.log": [f"[rank2]: {OOM}"], "n6.dmesg": [XID.format(79)]}),
    "an xid beside another host's ecc": ("n2", {"a.log": [f"[rank2]: {ECC}"], "n6.dmesg": [XID.format(79)]}),
    "an illegal access": ("software", RUN + [f"[rank5]: {ILLEGAL}"] * 2 + timeouts(others(5))),
    "an illegal access with an xid": ("n6", {"a.log": [f"[rank5]: {ILLEGAL}"], "n6.dmesg": [XID.format(48)]}),
    "an illegal access, given twice": ("software", {n: RUN + [f"[rank5]: {ILLEGAL}"] for n in ("a.log", "b.log")}),
    "an illegal access that recurs": ("n6", {f"{p}.log": start(pid=p) + [f"[rank5]: {ILLEGAL}"] for p in (100, 200)}),
    "an illegal access that moves": (
        "software",
        {f"{r}.log": start(pid=r * 100) + [f"[rank{r}]: {ILLEGAL}"] for r in (4, 5)},
    ),
    "nvlink": ("n6", RUN + ["[rank5]: RuntimeError: CUDA error: uncorrectable NVLink error detected"]),
    "nvlink everywhere": (
        "inconclusive",
        [f"[rank{r}]: RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink" for r in RANKS],
    ),
    # The network.
    "a port in the new wording": ("n5", RUN + [nccl(8, "NET/IB : mlx5_1:1 Got non-fatal async event: port error(10)")]),
    "a fatal event": ("n5", RUN + [nccl(8, "NET/IB : mlx5_1:1 async fatal event: local catastrophic error")]),
    "a harmless event": ("healthy", RUN + [nccl(8, "NET/IB : Got async event : client reregistration")]),
    "ports of many hosts": ("inconclusive", RUN + [nccl(rank, PORT) for rank in (0, 2, 4, 6)]),
    "a common peer": ("n6", RUN + [retries(0, address("n6")), retries(8, address("n6")), retries(5, address("n2"))]),
    "a common peer by name": ("n6", RUN + [retries(0, "n6.a.example", OLD), retries(8, "n6-ib0", NEW)]),
    "a common peer by ipv6": (
        "n6",
        start(own=lambda name: f"fe80::{name[1:]}%ib0") + STEPS + [retries(r, "fe80:0::6%ib1") for r in (0, 8)],
    ),
    "a common peer by a list": (
        "n6",
        {"a.log": [retries(r, "198.51.100.9") for r in (0, 8)], "hosts": ["# rails", "198.51.100.9\tfast6 n6"]},
    ),
    "a common peer that is unknown": ("inconclusive", RUN + [retries(r, "198.51.100.9") for r in (0, 8)]),
    "a common speaker": ("n6", RUN + [retries(4, "n2"), retries(5, "n3")]),
    "two common peers": ("n1 n6", RUN + [retries(0, "n6"), retries(2, "n6"), retries(8, "n1"), retries(10, "n1")]),
    "one pair": ("inconclusive", RUN + [retries(0, "n6"), retries(1, "n6"), retries(4, "n4")]),
    "one pair, and later its victims": (
        "inconclusive",
        RUN
        + [f"[2026-07-04 10:00:{s}] {retries(r, p)}" for s, r, p in [("00", 0, "n6"), (35, 2, "n4"), (36, 8, "n4")]],
    ),
    "a chain of pairs": ("inconclusive", RUN + [retries(0, "n2"), retries(2, "n6"), retries(4, "n1")]),
    "all pairs at the start": ("software", start() + [retries(*pair) for pair in RING]),
    "the first pairs, on link-local gids": (
        "software",
        start() + [retries(r, "n6", "status=12 vendor err 129 localGid fe80::1 remoteGidsfe80::2") for r in (0, 8)],
    ),
    "all pairs later": ("inconclusive", RUN + [retries(*pair) for pair in RING]),
    "retries that name no peer": ("inconclusive", RUN + [nccl(4, f"NET/IB : Got completion with {OLD}")]),
    "flushed requests": ("inconclusive", RUN + [retries(r, "n6", "status=5 opcode=0 vendor err 249") for r in (0, 8)]),
    "acs": ("software", start() + [retries(r, "n6", "error 4, opcode 0, vendor err 81") for r in (0, 8)]),
    "routes": (
        "software",
        start() + [nccl(r, "Call to ibv_modify_qp failed with 110 Connection timed out") for r in RANKS],
    ),
    "no adapter on one host": ("n5", start(without_adapter=["n5"])),
    "no adapter on any": ("software", start(without_adapter=HOSTS)),
    "closed connections": ("inconclusive", RUN + [nccl(r, "Connection closed by remote peer n6<1>") for r in RANKS]),
    # Slurm and torchrun.
    "a node failure": ("n6", [LIMIT.format("10:00:00", "NODE FAILURE"), "srun: error: Node failure on n6"]),
    "only the job's first host": ("inconclusive", RUN + [LIMIT.format("10:00:00", "NODE FAILURE")]),
    "the controller's log": (
        "n6",
        {
            "a.log": [LIMIT.format("10:00:00", "NODE FAILURE")],
            "slurmctld.log": [
                f"[2026-07-04T10:00:00.1] Killing JobId={j} on failed node {n}" for j, n in [(6, "n2"), (7, "n6")]
            ],
        },
    ),
    "a killed task": ("n6", RUN + ["srun: error: n6: task 5: Killed", "srun: error: n2: tasks 2-3: Terminated"]),
    "a killed rank": ("n6", RUN + lost(others(4, 5)) + report(5, -9) + report(0, 1)),
    "a killed rank after its victims' reports": ("n4", RUN + lost([2, 8]) + report(2, 1) + report(0, -9)),
    "memory, told after the timeouts": (
        "software",
        RUN + timeouts(others(5)) + ["[2026-07-04T10:11:00.1] error: Detected 1 oom_kill event in StepId=7.0."],
    ),
    "a rank killed for memory": (
        "software",
        RUN + lost(others(5)) + report(5, -9) + ["slurmstepd: error: Detected 1 oom_kill event in StepId=7.0."],
    ),
    "a rank killed by its kernel": (
        "software",
        {"a.log": lost(others(5)) + report(5, -9), "n6.dmesg": ["[9.1] Out of memory: Killed process 1005 (python)"]},
    ),
    "a kill after the timeouts": ("inconclusive", RUN + timeouts(RANKS) + report(5, -9, "10:11:00")),
    "a kill after scancel": (
        "inconclusive",
        RUN
        + [
            "slurmstepd: error: *** STEP 7.0 ON n4 CANCELLED AT 2026-07-04T10:00:00 ***",
            "srun: error: n6: task 5: Killed",
        ],
    ),
    "kills everywhere": ("inconclusive", RUN + [f"srun: error: {host(r)}: task {r}: Killed" for r in RANKS]),
    "a terminated rank": ("inconclusive", RUN + report(5, -15)),
    "a crash, then retries": ("inconclusive", RUN + report(5, -11) + [retries(0, "n6"), retries(8, "n6")]),
    "the time limit": ("software", RUN + [LIMIT.format("10:00:00", "TIME LIMIT"), "srun: error: n6: task 5: Killed"]),
    # Hangs, by the logs alone.
    "a silent rank": ("n6", RUN + timeouts(others(5))),
    "a silent host": ("n3", RUN + timeouts(others(10, 11))),
    "the silent host of rank 0": ("n4", RUN + timeouts(others(0, 1))),
    "a silent host, and ranks that torchrun ended": ("n3", RUN + timeouts(others(10, 11, 3, 7))),
    "a silent host, and too many other ranks": ("inconclusive", RUN + timeouts(others(10, 11, 3, 5, 7))),
    "a rank silent after an exception of no known kind": (
        "inconclusive",
        RUN + ["[rank5]: Traceback (most recent call last):", "[rank5]: data.BadBatch: 7"] + timeouts(others(5)),
    ),
    "nobody silent": ("inconclusive", RUN + timeouts(RANKS)),
    "most silent": ("inconclusive", RUN + timeouts([2, 3, 4])),
    "a silent rank 0": ("inconclusive", RUN + timeouts(others(0))),
    "rank 0 missing from a barrier": ("software", RUN + timeouts(others(0), elements=1)),
    "rank 0 at a checkpoint": ("software", RUN + ["Saving checkpoint to /ckpt"] + timeouts(others(0))),
    "rank 0 alone in a barrier": ("software", RUN + timeouts([0], elements=1)),
    "a rank late for the first barrier": ("inconclusive", start() + timeouts(others(5), 1, elements=1)),
    "a rank whose log is missing": ("inconclusive", {f"rank{r}.log": timeouts([r]) for r in others(5)}),
    "a rank whose log is empty": ("n6", {f"rank{r}.log": timeouts([r] if r != 5 else []) for r in RANKS}),
    "a log that is cut off": ("inconclusive", {"a.log": "\n".join(RUN + timeouts(others(11)) + ["[rank11]:[E7"])}),
    "a log that lacks its last newline": ("n6", {"a.log": "\n".join(RUN + timeouts(others(5)))}),
    "different operations": ("software", RUN + timeouts(others(5)) + timeouts([5], operation="BROADCAST")),
    "a rank that never enqueued": ("n6", RUN + standings(others(5), 900, 899) + standings([5], 899, 899)),
    "a rank that never completed": ("n6", RUN + standings(others(5), 900, 899) + standings([5], 900, 890)),
    "all enqueued": ("inconclusive", RUN + standings(RANKS, 900, 899)),
    "a run that went well": ("healthy", RUN),
    "only a start": ("inconclusive", start()),
    "an error of no known kind": ("inconclusive", RUN + ["FATAL: the widget broke"]),
}


def late(seconds, waited=None):
    """Steps of a second. With `waited`, the entries say how long each collective took."""
    listed = [entry(number, at=number + seconds) for number in range(10, 20)]
    for one in listed if waited is not None else []:
        one["time_discovered_completed_ns"] = one["time_created_ns"] + int(waited * 1e9)
    return listed


def two_groups(rank, first, second):
    """A step in the host's own group and then in a group across hosts, each so many seconds late."""
    steps = [
        (entry(n, group=f"tp{rank // 2}", at=n + first), entry(n, group=f"dp{rank % 2}", at=n + second + 0.01))
        for n in range(10, 20)
    ]
    return [one for step in steps for one in step]


WAITING, IDLE = entries(20), entries(20, 0)
CUT = {"fr/nccl_trace_rank_3": dumps(WAITING)["fr/nccl_trace_rank_3"][:300]}
DUMPS = {
    "all finished": ("healthy", dumps(IDLE)),
    "all finished, and one is missing": ("inconclusive", dumps(IDLE, {5: None})),
    "all wait": ("inconclusive", dumps(WAITING)),
    "one is outside": ("n6", dumps(WAITING, {5: IDLE})),
    "one is outside, as json": ("n6", dumps(WAITING, {5: IDLE}, "json")),
    "one is outside, in both forms": ("n6", dumps(WAITING, {5: IDLE}) | dumps(WAITING, {5: IDLE}, "json")),
    "one is outside, and has no entries": ("n6", dumps(WAITING, {5: []})),
    "one is outside, and another is missing": ("n6", dumps(WAITING, {5: IDLE, 8: None})),
    "one is outside, and another is cut": ("n6", dumps(WAITING, {5: IDLE}) | CUT),
    "one is outside after an exception": ("software", dumps(WAITING, {5: IDLE}) | {"a.log": ["[rank5]: KeyError: 1"]}),
    "one is outside, and srun tells only of exits": (
        "n6",
        dumps(WAITING, {5: IDLE}) | {"a.log": ["srun: error: n2: task 1: Exited with exit code 1"]},
    ),
    "rank 0 is outside a barrier": ("software", dumps(entries(20, size=1), {0: IDLE})),
    "most are outside": ("inconclusive", dumps(IDLE, {4: WAITING, 7: WAITING})),
    "only rank 0 waits": ("software", dumps(IDLE, {0: WAITING})),
    "a gpu lags": ("n6", dumps(WAITING, {5: entries(15, 6)})),
    "a gpu lags, and another rank is outside": ("n5 n6", dumps(WAITING, {5: entries(15, 6), 8: IDLE})),
    "most lag": ("inconclusive", dumps(entries(19, 2), {5: WAITING})),
    "an old send is no lag": ("inconclusive", dumps(WAITING, {5: [entry(3, False, is_p2p=True)] + WAITING})),
    "a host's are missing": ("n6", dumps(WAITING, {4: None, 5: None})),
    "the last is missing": ("n3", dumps(WAITING, {11: None})),
    "one is missing, but timed out": ("inconclusive", dumps(WAITING, {5: None}) | {"a.log": timeouts(RANKS)}),
    "one is missing after an exception": ("software", dumps(WAITING, {5: None}) | {"a.log": ["[rank5]: KeyError: 1"]}),
    "one is cut": ("inconclusive", dumps(WAITING) | CUT),
    "most are missing": ("inconclusive", dumps(None, {0: WAITING, 1: WAITING, 2: WAITING})),
    "another operation": ("software", dumps(WAITING, {5: entries(20, operation="broadcast")})),
    "another size": ("software", dumps(WAITING, {5: entries(20, size=7)})),
    "another size, where that is allowed": (
        "inconclusive",
        dumps(entries(20, operation="all_to_all"), {5: entries(20, operation="all_to_all", size=7)}),
    ),
    "another order of groups": (
        "software",
        dumps(
            [entry(1, group="a"), entry(1, group="b"), entry(2, False, "a")],
            {5: [entry(1, group="a"), entry(1, group="b"), entry(2, False, "b")]},
        ),
    ),
    "a straggler": ("n6", dumps(late(0), {5: late(0.6)})),
    "jitter": ("healthy", dumps(late(0), {5: late(0.04)})),
    "a straggler that delays its neighbour": (
        "n6",
        dumps(None, {r: two_groups(r, 0.6 * (r == 5), 0.6 * (r in (4, 5))) for r in RANKS}),
    ),
    "a clock far ahead": ("healthy", dumps(late(0), {4: late(30), 5: late(30)})),
    "a clock ahead, or a slow host": ("inconclusive", dumps(late(0), {4: late(0.6), 5: late(0.6)})),
    "a clock ahead, by the durations": ("inconclusive", dumps(late(0, 0.1), {4: late(0.6, 0.1), 5: late(0.6, 0.1)})),
    "a slow host, by the durations": ("n6", dumps(late(0, 0.7), {4: late(0.6, 0.1), 5: late(0.6, 0.1)})),
}
CASES = LOGS | DUMPS


@pytest.mark.parametrize("case", CASES)
def test_verdict(site, case):
    expected, files = CASES[case]
    save(site, files)
    result = site("blame", "job", *LAYOUT)
    assert verdict(result) == expected, result.out


def test_the_reference_cases_with_and_without_a_hostfile(site):
    cases = sorted(reference("cluster/samples/jobs").iterdir())
    assert cases
    for case in cases:
        expected = json.loads((case / "expected.json").read_text())
        site.write("hosts", "\n".join(expected["hosts"]))
        paths = [path for path in case.iterdir() if path.name != "expected.json"]
        culprits = expected["culprits"] if expected.get("decidable", True) else []
        told = site("blame", *paths, "--hostfile", "hosts", "--ranks-per-host", expected["ranks_per_host"])
        nobody = "software" if "decidable" not in expected else "inconclusive"
        assert verdict(told) == (" ".join(culprits) or ("healthy" if case.name == "gloo-healthy" else nobody)), case
        has_logs = any(path.is_file() for path in paths)
        assert verdict(site("blame", *paths)) == (verdict(told) if has_logs else "inconclusive"), case
