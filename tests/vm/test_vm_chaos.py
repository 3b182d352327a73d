"""kill -9 and restarting BMCs, over the netboot installer and real VMs."""

import functools
import random
from pathlib import Path

import pytest

from chaos import Chaos
from harness import host_entry

DISKS = [{"serial": "DATA", "size": "8GiB"}, {"serial": "BOOT", "size": "4GiB"}]
# Chance alone would seldom hit these, which are short and where a mistake costs most.
WAITS = ["POST and a DHCP request", "iPXE", "the ramdisk's kernel", "the disk write"]


def marker(machine):
    with open(machine["disks"][1]["path"], "rb") as file:
        file.seek(-2 << 20, 2)
        return file.read(64).rstrip(b"\0").decode().split()[1:]


def waits_for(site, waits):
    return any(host.get("waiting") in waits for host in site("status").hosts.values())


@pytest.mark.seeds
def test_chaos_on_vms(bench):
    site = bench.site
    site.write("cabling.yaml", {"cables": [{"a": "n[1-2]:NIC.1", "z": "leaf:Eth[1-2]"}]})
    site.edit(
        cabling="cabling.yaml", hosts=[host_entry(1), host_entry(2)], profiles={"p": {"root_disk": {"serial": "BOOT"}}}
    )
    lab = bench.start(*({"disks": DISKS, "cables": [f"leaf:Eth{port}"]} for port in (1, 3)))
    chaos = Chaos(site, lab, random.Random(1), bad=["n2"], has_maas=False)
    for i in range(len(WAITS)):
        reached = functools.partial(waits_for, site, WAITS[i:])
        print(chaos.kill("up", longest=2, once=reached), WAITS[i], [marker(m) for m in lab.hosts.values()])
    written = {}
    for _ in range(30):
        states = chaos.kill("up", longest=25 if written else 60)  # a network boot needs half a minute in one piece
        markers = {name: marker(machine) for name, machine in lab.hosts.items()}
        print(chaos.kills, states, markers)
        for name, now in markers.items():
            if name in written or (now and now[1] != "writing"):
                assert written.setdefault(name, now[0]) == now[0] and now[1] != "writing"
        if states["n1"] == "usable" and chaos.kills >= 10:
            break
    result = site("up")
    assert (chaos.check(), result.codes["n2"][0]) == ({"n1": "usable", "n2": "faulted"}, "cabling.wrong-port")
    assert chaos.kills >= 10
    for name, machine in lab.hosts.items():
        assert Path(machine["disks"][0]["path"]).stat().st_blocks == 0
        story = [event["text"] for event in site("why", name).hosts[name]["history"]]
        whole = next(i for i, text in enumerate(story) if "reads back whole" in text)
        assert not [text for text in story[whole:] if text.startswith("writing")]
