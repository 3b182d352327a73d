"""Lines and dumps of made-up jobs on six hosts with two ranks each, whose rank order is not their names' order."""

import json
import pickle

HOSTS = ["n4", "n2", "n6", "n1", "n5", "n3"]
RANKS = range(12)
LAYOUT = ("--hostfile", "hosts", "--ranks-per-host", "2")
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
STEPS = [f"step {step}: loss 2.1" for step in range(100, 104)]
XID = "NVRM: Xid (PCI:0000:2a:00): {}, pid=1, something"


def host(rank):
    return HOSTS[rank // 2]


def address(name):
    return f"192.0.2.{name[1:]}"


def others(*ranks):
    return [rank for rank in RANKS if rank not in ranks]


def nccl(rank, text, level="WARN", name=None, pid=1000):
    place = "" if level == "INFO" else "transport/net_ib.cc:99 "
    return f"{name or host(rank)}:{pid + rank}:{pid + 50 + rank} [{rank % 2}] {place}NCCL {level} {text}"


def start(name=host, own=address, pid=1000, without_adapter=()):
    lines = []
    for rank in RANKS:
        said = [f"NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB eth0:{own(host(rank))}<0>", "Using network IB"]
        if host(rank) in without_adapter:
            said = ["NET/IB : No device found.", "Using network Socket"]
        said += [
            f"ncclCommInitRank comm 0x1 rank {rank} nranks 12 cudaDev {rank % 2} busId 1 commId 0x2 - Init COMPLETE",
            f"ncclCommInitRank comm 0x3 rank {rank % 2} nranks 2 cudaDev {rank % 2} busId 1 commId 0x4 - Init COMPLETE",
        ]
        lines += [nccl(rank, text, "INFO", name(rank), pid) for text in said]
    return lines


def watchdog(rank, text, at="10:10:00"):
    return f"[rank{rank}]:[E704 {at}.123456789 ProcessGroupNCCL.cpp:616] {text}"


def timeouts(ranks, number=900, operation="ALLREDUCE", elements=4096, at="10:10:00"):
    work = f"WorkNCCL(SeqNum={number}, OpType={operation}, NumelIn={elements}, NumelOut={elements}, Timeout(ms)=600000)"
    return [watchdog(r, f"[Rank {r}] Watchdog caught collective operation timeout: {work} ran.", at) for r in ranks]


def standings(ranks, entered, completed):
    text = (
        "[PG ID 0 PG GUID 0(default_pg) Rank {}] Received a dump signal due to a collective timeout from  rank 2."
        f" Last enqueued NCCL work: {entered}, last completed NCCL work: {completed}."
    )
    return [watchdog(rank, text.format(rank)) for rank in ranks]


def lost(ranks):
    return [f"[rank{rank}]: RuntimeError: [pair.cc:553] Connection closed by peer [192.0.2.4]:4711." for rank in ranks]


def retries(rank, peer, status="status=12 opcode=0 len=0 vendor err 129 (Recv)"):
    return nccl(rank, f"NET/IB: Got completion from peer {peer}<4711> with {status}")


def report(rank, status, at="10:00:02", name=None, pid=1000):
    return [
        "Root Cause (first observed failure):",
        "[0]:",
        f"  time      : 2026-07-04_{at}",
        f"  host      : {name or host(rank)}.cluster.example",
        f"  rank      : {rank} (local_rank: {rank % 2})",
        f"  exitcode  : {status} (pid: {pid + rank})",
    ]


def entry(number, finished=True, group="0", operation="all_reduce", size=1024, at=None, **more):
    return {
        "process_group": (group, "default_pg" if group == "0" else "part"),
        "collective_seq_id": number,
        "profiling_name": f"nccl:{operation}",
        "time_created_ns": int((1783159200 + (number if at is None else at)) * 1e9),
        "input_sizes": [[size]],
        "input_dtypes": ["Float"],
        "state": "completed" if finished else "scheduled",
        "time_discovered_completed_ns": None,
        "retired": finished,
        "is_p2p": False,
        **more,
    }


def entries(finished, waiting=1, **last):
    """Collectives 10 to `finished`, and then those that are unfinished."""
    done = [entry(number) for number in range(10, finished + 1)]
    return done + [entry(finished + 1 + i, False, **last) for i in range(waiting)]


def dump(listed):
    config = {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(RANKS))}}
    return {"version": "2.9", "pg_config": config, "entries": listed}


def dumps(usual, special=None, form="pickle"):
    """`special` has the entries of some ranks, or None for a rank that wrote no dump."""
    chosen = {rank: (special or {}).get(rank, usual) for rank in RANKS}
    wholes = {rank: dump(listed) for rank, listed in chosen.items() if listed is not None}
    if form == "json":
        return {f"fr/trace_{rank}.json": json.dumps(whole, indent=1) for rank, whole in wholes.items()}
    return {f"fr/nccl_trace_rank_{rank}": pickle.dumps(whole, 2) for rank, whole in wholes.items()}


def save(site, files):
    """A list is the lines of job.log, and a dict has several files."""
    site.write("hosts", "\n".join(HOSTS) + "\n")
    for name, content in (files if isinstance(files, dict) else {"job.log": files}).items():
        site.write(f"job/{name}", "".join(f"{line}\n" for line in content) if isinstance(content, list) else content)


def verdict(result):
    """The suspects, as one text, or else the verdict."""
    suspects = result.json["suspects"]
    assert bool(suspects) == (result.json["verdict"] == "hardware") and all(one["evidence"] for one in suspects)
    assert result.status == (result.json["verdict"] != "healthy")
    return " ".join(one["host"] for one in suspects) or result.json["verdict"]
