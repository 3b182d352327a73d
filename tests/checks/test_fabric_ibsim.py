"""`rackwake fabric` with the real infiniband-diags and opensm, on ibsim. No node has a name of its own: hosts are known
by the GUIDs from their probes, and switches by their neighbours."""

import random
import re
import time

import pytest

from fabrics import RATE, Fabric, Simulator, fat_tree, plan, text
from harness import Lab, netboot_site

KINDS = ["swap", "move", "missing", "extra", "narrow", "slow", "errors", "flaps"]


def adopt_hosts(site, count):
    """Gives the lab, and each adapter's GUID as its host reports it."""
    netboot_site(site, 0)
    places = [(f"n{i + 1}", f"10.77.{1 + i // 250}.{i % 250 + 1}") for i in range(count)]
    machines = [
        {
            "name": name,
            "machine": "simulated",
            "bmc": address.replace("10.", "127.", 1),
            "power": "on",
            "system": {"address": address, "user": "ops", "authorized_keys": "key.pub"},
            "pcie": [{"id": "15b3:1021", "count": 8}],
            "platform": {"infiniband": {"count": 8}},
        }
        for name, address in places
    ]
    lab = Lab(site, machines)
    site.edit(cabling="cabling.yaml", hosts=[{"name": name, "address": address} for name, address in places])
    assert site("adopt", "--all").status == site("validate", "--save", "saved").status == 0
    return lab, {
        (name, adapter): int(guid.replace(":", ""), 16)
        for name, _ in places
        for adapter, guid in re.findall(
            r"(\w+)/node_guid:(\S+)", (site.directory / f"saved/{name}/infiniband.txt").read_text()
        )
    }


def spoil(fabric, count, seed, spare_port):
    """Gives each fault's code with the ends that it may name, and the counters to raise after the first reading."""
    chance = random.Random(seed)
    fabric.links = {cable: rate for cable, rate in fabric.links.items() if cable[1][0] != "core1"}
    expected, counters = [("fabric.missing-switch", {"core1"})], []
    by_device = {cable[0][0]: cable for cable in chance.sample(list(fabric.links), len(fabric.links))}
    untouched = list({cable[1][0]: cable for cable in by_device.values()}.values())
    chance.shuffle(untouched)
    spares = iter(chance.sample([f"spine{i}" for i in range(2 * (spare_port - 1))], 2 * (spare_port - 1)))
    for number in range(count - 1):
        kind, cable = KINDS[number % len(KINDS)], untouched.pop()
        ends, code = (
            set(cable),
            {
                "missing": "missing-link",
                "extra": "unplanned",
                "narrow": "slow-link",
                "slow": "slow-link",
                "errors": "errors",
                "flaps": "flapping",
            }.get(kind, "miswired"),
        )
        if kind in ("swap", "move", "missing"):
            del fabric.links[cable]
        if kind == "swap":
            del fabric.links[other := untouched.pop()]
            fabric.links |= {(cable[0], other[1]): RATE, (other[0], cable[1]): RATE}
            ends |= set(other)
        elif kind == "move":
            fabric.links[cable[0], (cable[1][0], spare_port)] = RATE
            ends.add((cable[1][0], spare_port))
        elif kind == "extra":
            ends = {(next(spares), spare_port + 1) for _ in range(2)}
            fabric.links[tuple(ends)] = RATE
        elif kind in ("narrow", "slow"):
            fabric.links[cable] = "1xEDR" if kind == "narrow" else "4xQDR"
        elif kind in ("errors", "flaps"):
            counters.append(
                (chance.choice(cable), "SymbolErrorCounter" if kind == "errors" else "LinkDownedCounter", 50)
            )
        expected.append((f"fabric.{code}", {text(end) for end in ends}))
    return expected, [*counters, (untouched.pop()[1], "PortXmitWait", 9000)]


def play(site, half, hosts, count, seed):
    cables = fat_tree(half, hosts)
    site.write("cabling.yaml", plan(cables))
    lab, guids = adopt_hosts(site, hosts)
    try:
        fabric = Fabric(cables, guids)
        expected, counters = spoil(fabric, count, seed, 2 * half + 1)
        simulator = Simulator(site, fabric)
        assert "fabric.no-subnet-manager" in {fault["code"] for fault in simulator.check("--dry-run").json["faults"]}
        simulator.start_manager()
        simulator.check()
        for counter in counters:
            simulator.count(*counter)
        site.copy_ledger("site.db", "before.db")
        result = simulator.check("--save", "reading", "--remove-failed")

        for fault in result.json["faults"]:
            named = {f"{end['device']}:{end['port']}" for end in fault.get("ends", [])} or {fault["subject"]}
            assert sum(code == fault["code"] and named <= ends for code, ends in expected) == 1, fault
        assert len(result.json["faults"]) == len(expected) == count
        switches = {"0x" + fabric.node(z)[0][2:]: z[0] for _, z in fabric.links}
        assert {switch["guid"]: switch["name"] for switch in result.json["switches"]} == switches
        spoilt = {end.split(":")[0] for _, ends in expected for end in ends if "mlx5" in end}
        assert {name for name, state in site("status").states.items() if state != "usable"} == spoilt != set()

        started = time.monotonic()
        again = site("fabric", "--from", "reading", "--state", "before.db", "--remove-failed")
        print(f"{len(switches)} switches: {time.monotonic() - started:.2f} s without the tools")
        assert again.json["faults"] == result.json["faults"]
    finally:
        site.close()
        lab.close()


@pytest.mark.slow
def test_a_small_fabric(site):
    play(site, half=8, hosts=32, count=17, seed=1)


@pytest.mark.seeds
def test_a_fabric_of_320_switches(site):
    play(site, half=32, hosts=511, count=50, seed=2)
