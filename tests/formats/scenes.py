"""What the ledgers in this folder went through. record.py plays these scenes with an old build."""

import contextlib
import signal
import sqlite3
from pathlib import Path

from fabrics import Fabric, plan
from harness import FakeClock, interrupt, wait_for

HERE = Path(__file__).parent
QUESTIONS = [
    "why n[1-8]",
    "status",
    "status n6",
    "pool list",
    "pool history",
    "pool rank",
    "repairs",
    "cabling",
    "hooks",
]
FABRIC = [(("n1", "mlx5_0"), ("a", 1)), (("a", 2), ("b", 1)), (("a", 3), ("b", 2)), (("b", 3), ("c", 1))]


def ledger_of(site):
    return contextlib.closing(sqlite3.connect(site.directory / "site.db", isolation_level=None))


def stop_clock(site, moment):
    """Rankings and waivers depend on the time."""
    clock = FakeClock(site)
    site.write("faketime", moment + "\n")
    site.prefix = ["env", "TZ=UTC", *(f"{name}={value}" for name, value in clock.settings.items())]


def ask(site, question):
    """The JSON answer. Only `why` keeps the hardware, which the others would repeat."""
    answer = site(*question.split()).json
    for host in answer.get("hosts", []):
        host.pop("drains", None)  # 0.1.0 gave only `drain_reason`
    if not question.startswith("why"):
        for host in answer.get("hosts", []):
            host.pop("hardware", None)
    return answer


def live_a_while(site, rack):
    """Eight hosts, with a little of everything that a ledger holds."""
    lab = rack([{"cables": [f"leaf:Eth{i}"]} for i in range(1, 9)], installed=True)
    ethernet = {"a": "n[1-8]:NIC.1", "z": "leaf:Eth[1-8]"}
    site.write("cabling.yaml", {"cables": [ethernet, *plan(FABRIC)["cables"]]})
    site.edit(cabling="cabling.yaml")
    lab("fault", "n6", "bios-version", "0.9")
    lab("fault", "n5", "slow-under-load")
    assert set(site("adopt", "--all").states.values()) == {"usable"}

    lab("fault", "n[1-8]", "unplugged", "NIC.1")
    site("watch", "--once", "--remove-failed")
    lab("repair", "n[1-8]", "unplugged")
    site("validate")

    lab("fault", "n1", "failed-psu")
    site("watch", "--once")
    lab("repair", "n1", "all")
    site("up", "n1")

    lab("replace", "n2", "nic")
    site("trust", "n2")
    site("pool", "drain", "n2", "--reason", "new card")
    site("pool", "resume", "n2")

    site.edit(waivers=[{"hosts": ["n5"], "code": "clock.skew", "reason": "no battery", "until": "2099-01-01"}])
    lab("fault", "n5", "clock", "600")
    lab("fault", "n7", "swap", "n8")
    site("validate", "n[7-8]")
    site("validate", "--long", "n[1,3-6]", "--yes")

    site.write("saved/ibnetdiscover.txt", Fabric(FABRIC[:2], described=True).text())
    site("fabric", "--from", "saved")

    site.edit(hooks=[{"name": "tickets", "command": "test -e mended && cat >>messages"}])
    site("pool", "drain", "n3", "--reason", "Lüfter 'rattles'")
    lab("fault", "n4", "failed-fan")
    site("watch", "--once", "n4")


def kill_while_writing(site, maas):
    lab = maas(timing={"deploy": "3s"})
    run = site.start("up")
    wait_for(lambda: lab["n1"]["netboots"] == 2)  # the first was to commission
    interrupt(site, run, signal.SIGKILL)
    return lab


def kill_after_release(site, maas):
    lab = maas(timing={"commission": "2s"})
    site("up")
    run = site.start("reprovision", "n1", "--yes")
    wait_for(lambda: lab.machines["n1"]["status"] == "Commissioning")
    interrupt(site, run, signal.SIGKILL)
    return lab
