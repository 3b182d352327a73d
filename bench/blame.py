"""`blame` of a job of 4,096 ranks that hung, beside Python that only loads the same dumps."""

from __future__ import annotations

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from fleet import RACKWAKE, TOP, show

RANKS, PER_HOST, ENTRIES, STUCK = 4096, 8, 2000, 2741
LOG_STEPS = 1000
PEER_SHARE = 16  # Python loads one dump in so many, and its times are scaled.
# Texts that stand for a host's own groups, so that its dumps need not be made anew.
MARK = "@@@@"
OPERATIONS = ["_all_gather_base", "_reduce_scatter_base", "all_reduce", "all_reduce"]
STACK = [{"name": f"forward_{i}", "filename": f"/opt/model/layers/block_{i}.py", "line": 40 + i} for i in range(20)]
LOAD = "import json, pickle, sys\nfor p in sys.argv[1:]: (json if p.endswith('json') else pickle).load(open(p, 'rb'))"


def dump(is_stuck: bool, has_frames: bool) -> dict[str, Any]:
    """Three collectives in the host's own group, and then one of all ranks. The last of those never ends."""
    entries = []
    for i in range(ENTRIES - is_stuck):
        is_global, is_done = i % 4 == 3, i < ENTRIES - 1
        time = 1783159200_000000000 + i * 50_000_000
        entries.append(
            {
                "record_id": 80000 + i,
                "pg_id": int(not is_global),
                "process_group": ("0", "default_pg") if is_global else (MARK, "TENSOR_MODEL_PARALLEL_GROUP"),
                "thread_name": "python3",
                "thread_id": "23456244340032",
                "collective_seq_id": 7000 + i // 4 if is_global else 21000 + i - i // 4,
                "p2p_seq_id": 0,
                "op_id": 30000 + i,
                "profiling_name": sys.intern(f"nccl:{OPERATIONS[i % 4]}"),
                "time_created_ns": time,
                "input_sizes": [[4096, 1, 5120]],
                "input_dtypes": ["BFloat16"],
                "output_sizes": [[4096, 1, 5120]],
                "output_dtypes": ["BFloat16"],
                "state": "completed" if is_done else "scheduled",
                "time_discovered_started_ns": None,
                "time_discovered_completed_ns": time + 9_000_000 if is_done else None,
                "retired": is_done,
                "timeout_ms": 600000,
                "is_p2p": False,
                **({"frames": list(STACK)} if has_frames else {}),
            }
        )
    config = {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(RANKS)))}}
    return {"version": "2.9", "pg_config": config, "pg_status": {}, "entries": entries}


def host_of(rank: int) -> str:
    return f"gpu{rank // PER_HOST + 1:03}"


def write_logs(directory: Path) -> None:
    directory.mkdir()
    steps = "".join(f"[rank{MARK}]: step {i}: loss 2.{i:04}, lr 3.0e-4, time 4377.7ms\n" for i in range(LOG_STEPS))
    for rank in range(RANKS):
        said = [f"NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB eth0:10.1.{rank // 2048}.{rank // 8 % 256}<0>"]
        said += [f"Channel {i:02}/0 : {rank}[0] -> {rank + 1}[1] via P2P/CUMEM" for i in range(100)]
        said += [f"ncclCommInitRank comm 0x1 rank {rank} nranks {RANKS} cudaDev {rank % 8} - Init COMPLETE"]
        text = "".join(f"{host_of(rank)}:{9000 + rank}:77 [{rank % 8}] NCCL INFO {line}\n" for line in said)
        text += steps.replace(MARK, str(rank))
        if rank != STUCK:
            text += (
                f"[rank{rank}]:[E704 10:10:00.1 ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog caught collective"
                " operation timeout: WorkNCCL(SeqNum=7499, OpType=ALLREDUCE, NumelIn=20971520) ran for 600010 ms.\n"
            )
        (directory / f"rank{rank}.log").write_text(text)


def write_dumps(directory: Path, form: str) -> None:
    """PyTorch puts stacks only in its pickles."""
    directory.mkdir()
    if form == "JSON":
        made = [json.dumps(dump(stuck, False), separators=(",", ":")).encode() for stuck in (False, True)]
    else:
        made = [pickle.dumps(dump(stuck, True), 2) for stuck in (False, True)]
    for rank in range(RANKS):
        name = f"trace_{rank}.json" if form == "JSON" else f"trace_{rank}"
        (directory / name).write_bytes(made[rank == STUCK].replace(MARK.encode(), b"%04d" % (1 + rank // PER_HOST)))


def measure(directory: Path, scale: int, *command: str | Path) -> tuple[str, list[str]]:
    timer = ["/usr/bin/time", "--quiet", "--output", "cost", "--format", "%e %U %S %M"]
    out = subprocess.run([*timer, *command], cwd=directory, stdout=subprocess.PIPE, text=True).stdout
    seconds, user, system, kilobytes = map(float, (directory / "cost").read_text().split())
    return out, [f"{scale * seconds:.1f} s", f"{scale * (user + system):.1f} s", f"{kilobytes / 1024:.0f} MB"]


def gigabytes(*directories: Path) -> str:
    return f"{sum(path.stat().st_size for one in directories for path in one.iterdir()) / 1e9:.1f} GB"


def run() -> None:
    rows = []
    with tempfile.TemporaryDirectory(dir=TOP / "build") as name:
        top = Path(name)
        logs, dumps = top / "logs", top / "dumps"
        write_logs(logs)
        for form in ("pickle", "JSON"):
            write_dumps(dumps, form)
            out, cost = measure(top, 1, RACKWAKE, "blame", "logs", "dumps", "--json")
            result = json.loads(out)
            assert [suspect["host"] for suspect in result["suspects"]] == [host_of(STUCK)]
            assert result["read"] == {"logs": RANKS, "dumps": RANKS}
            rows.append([f"rackwake: logs and {form}", gigabytes(logs, dumps), *cost])
            _, cost = measure(top, PEER_SHARE, sys.executable, "-c", LOAD, *sorted(dumps.iterdir())[::PEER_SHARE])
            rows.append([f"Python: only loading the {form}, scaled from 1 in {PEER_SHARE}", gigabytes(dumps), *cost])
            shutil.rmtree(dumps)
    show("blame", ["Reader", "Files", "Time", "CPU", "Memory"], rows)
