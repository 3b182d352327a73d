"""kill -9, dropped connections, lost replies and restarts, over the MAAS installer."""

import random

import pytest

from chaos import Chaos
from harness import DISKS

HEALTHY = ["generic", "generic", "idrac9", "idrac9", "idrac10", "supermicro"]
BAD = {"n7": "failed-psu", "n8": "clock 600", "n9": "fails-deployment"}
GOOD = [f"n{i + 1}" for i in range(len(HEALTHY))]
WITH_DATA = [{**DISKS[0], "holds": "filesystem"}, DISKS[1]]


def play(site, lab, chaos, command, kills):
    """Kills this many runs, of which only the first has the command; the others resume it."""
    for _ in range(kills):
        chaos.kill(*command, longest=1.5)
        assert {lab.machines.get(host, {}).get("pool") for host in BAD} <= {"default", None}
        command = ["up"]
    for host, codes in site("up").codes.items():
        assert host in BAD or (codes, lab[host]["installs"]) == (["host.not-reprovisioned"], 1)
    assert chaos.check() == dict.fromkeys(GOOD, "usable") | dict.fromkeys(BAD, "faulted")
    assert {lab.machines[host]["pool"] for host in GOOD} == {"usable"}
    assert {host["disks"][0]["wipes"] for host in lab.hosts.values()} == {0}
    # A later run would clear such a refusal, and with it the consent to reprovision.
    story = [event["text"] for host in GOOD for event in site("why", host).hosts[host]["history"]]
    assert not [text for text in story if "host.in-use" in text]
    return {lab[host]["installs"] for host in GOOD}


def scenario(site, maas, seed):
    machines = [{"vendor": vendor} for vendor in HEALTHY] + [{"faults": [fault]} for fault in BAD.values()]
    timing = {"post": "0.3s", "commission": "0.4s", "deploy": "0.6s", "cloud_init": "0.3s"}
    lab = maas(machines, disks=WITH_DATA, timing=timing, bmc={"latency": "10ms"}, region={"latency": "10ms"})
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}}, timeouts={"bmc": "30s"}, limits={"first_failures": 0})
    if seed % 2:
        lab("fault", "maas", "lose-replies")
    chaos = Chaos(site, lab, random.Random(seed), BAD)
    assert play(site, lab, chaos, ["up"], 8) == {1}
    # A host whose release had not begun at the kill keeps its system.
    assert play(site, lab, chaos, ["reprovision", ",".join(GOOD), "--yes"], 6) <= {1, 2}
    print(f"{chaos.kills} kills")
    assert chaos.kills >= 10


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_short_run(site, maas, seed):
    scenario(site, maas, seed)


@pytest.mark.seeds
@pytest.mark.parametrize("seed", range(2, 22))
def test_chaos(site, maas, seed):
    scenario(site, maas, seed)
