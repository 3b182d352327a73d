"""`rackwake cabling`: planned against seen, as moves."""

import csv
import io
import random

import pytest

from snapshots import lldp

RACK = {f"n{i}:eth{port}": f"leaf{port}:Ethernet1/{i}" for i in range(1, 9) for port in (0, 1)}


def look(site, plan, seen, *arguments):
    """Both map a host's port to a switch's. A port that `seen` gives None has no link."""
    hosts = sorted({end.split(":")[0] for end in plan})
    site.write(
        "cabling.yaml",
        {
            "cables": [{"a": a, "z": z} for a, z in plan.items()],
            "devices": [{"name": "leaf0", "rack": "r1", "unit": 42}],
        },
    )
    entries = [{"name": name, "rack": "r1", "unit": unit} for unit, name in enumerate(hosts, 1)]
    site.edit(version=1, cabling="cabling.yaml", hosts=entries)
    for host in hosts:
        ports = {end.split(":")[1]: far for end, far in seen.items() if end.startswith(f"{host}:")}
        facts = [
            f"/sys/class/net/{port}/{fact}\n"
            for port, far in ports.items()
            for fact in ("address:x", f"carrier:{int(bool(far))}")
        ]
        site.write(f"saved/{host}/net.txt", "".join(facts))
        site.write(
            f"saved/{host}/lldp.json",
            lldp(*((port, *far.split(":")) for port, far in ports.items() if far))["lldp.json"],
        )
    return site.text("cabling", "--from", "saved", *(arguments or ["--json"]))


def make_moves(seen, moves):
    cables = [{near, far} for near, far in seen.items() if far]
    for move in moves:
        ends = {f"{end['device']}:{end['port']}" for end in move["ends"]}
        steps = {step["from"]: step["to"] for step in move["steps"]}
        assert set(steps) <= set().union(*cables), "a move takes a plug from an empty port"
        cables = [{steps.get(end, end) for end in cable} for cable in cables]
        if move["kind"] == "plug":
            cables.append(ends)
        if move["kind"] == "unplanned":
            cables.remove(ends)
        assert len(set().union(*cables)) == 2 * len(cables), "two plugs are in one port"
    return sorted(map(sorted, cables))


def along(by, count=8, wrap=99):
    return {f"n{i}:eth0": f"leaf0:Ethernet1/{(i + by - 1) % wrap + 1}" for i in range(1, count + 1)}


def crossed(*pairs):
    return {near: RACK[other] for pair in pairs for near, other in (pair, pair[::-1])}


@pytest.mark.parametrize(
    ("changes", "kinds", "said"),
    [
        ({}, [], None),
        (crossed(("n1:eth0", "n3:eth0")), ["swap"], "leaf0:Ethernet1/3 (rack r1, U42) and leaf0:Ethernet1/1"),
        (crossed(("n2:eth0", "n2:eth1")), ["swap"], "n2:eth0 (rack r1, U2) and n2:eth1"),
        (crossed(("n1:eth0", "n2:eth0"), ("n3:eth0", "n4:eth0"), ("n5:eth0", "n6:eth0")), ["swap"] * 3, "Swap"),
        (along(1), ["shift"], "8 cables on leaf0 are 1 port off. Move each down by 1"),
        (along(1, wrap=8), ["shift"], "the one in Ethernet1/1 goes to Ethernet1/8"),
        (crossed(("n1:eth0", "n5:eth0"), ("n1:eth1", "n5:eth1")), ["exchange"], "n1 and n5 are in each other's places"),
        (crossed(*((f"n{i}:eth0", f"n{i}:eth1") for i in range(1, 9))), ["exchange"], "leaf0 and leaf1"),
        ({"n4:eth1": None}, ["plug"], "no link between n4:eth1 (rack r1, U4) and leaf1:Ethernet1/4"),
        ({"n4:eth1": "LEAF1.example.net:Eth1/40"}, ["move"], "leaf1:Eth1/40 to leaf1:Ethernet1/4"),
        ({"n4:eth1": None, "n4:eth2": RACK["n4:eth1"]}, ["move"], "n4:eth2 (rack r1, U4) to n4:eth1"),
        ({"n4:eth2": "leaf1:Ethernet1/40"}, ["unplanned"], "is not in the plan"),
    ],
)
def test_each_mistake_is_the_fewest_moves(site, changes, kinds, said):
    result = look(site, RACK, RACK | changes)
    moves = result.json["moves"]
    assert [move["kind"] for move in moves] == kinds
    assert result.status == (kinds not in ([], ["unplanned"]))
    assert not said or said in moves[0]["text"]


@pytest.mark.parametrize("seed", range(60))
def test_the_moves_undo_any_miswiring(site, seed):
    chance = random.Random(seed)
    seen = dict(RACK)
    for _ in range(chance.randint(1, 12)):
        one, other = chance.sample(sorted(seen), 2)
        free = [f"leaf{s}:Ethernet1/{i}" for s in (0, 1) for i in range(1, 30)]
        free = chance.choice([end for end in free if end not in seen.values()])
        mistake = chance.choice(["swap", "swap", "move", "unplug", "extra", "slots", "shift"])
        if mistake == "swap":
            seen[one], seen[other] = seen[other], seen[one]
        elif mistake in ("move", "unplug"):
            seen[one] = free if mistake == "move" else None
        elif mistake == "extra":
            seen[one[:-1] + "2"] = free
        elif mistake == "slots":
            for port in "01":
                a, z = one[:-1] + port, other[:-1] + port
                seen[a], seen[z] = seen[z], seen[a]
        else:
            by, switch = chance.randint(1, 2), free.split("/")[0]
            seen = {
                near: f"{switch}/{int(far.split('/')[1]) + by}" if far and far.startswith(switch) else far
                for near, far in seen.items()
            }
    moves = look(site, RACK, seen).json["moves"]
    assert make_moves(seen, moves) == sorted(map(sorted, RACK.items()))
    assert len(moves) <= sum(RACK.get(near) != far for near, far in seen.items())


def test_a_host_that_was_never_seen_is_not_taken_for_unplugged(site):
    result = look(site, RACK, {near: far for near, far in RACK.items() if not near.startswith("n8")})
    assert (result.status, result.json) == (0, {"planned": 16, "right": 14, "unseen": 2, "moves": []})


def test_the_sheet_has_rack_unit_and_port_and_no_formula(site):
    (row,) = csv.DictReader(io.StringIO(look(site, RACK, RACK | {"n2:eth0": '=cmd,"x":p1'}, "--csv").out))
    assert (row["a_device"], row["z_rack"], row["z_unit"], row["z_port"]) == ('\'=cmd,"x"', "r1", "42", "Ethernet1/2")


def test_what_is_learnt_is_a_plan_that_fits(site):
    seen = RACK | along(3) | {"n1:eth2": "mgmt:ge-0/0/1"}
    site.write("cabling.yaml", look(site, RACK, seen, "--learn").out)
    assert site("cabling", "--from", "saved").json == {"planned": 17, "right": 17, "unseen": 0, "moves": []}


@pytest.mark.parametrize(("command", "more"), [("discover", {"vendor": "idrac9"}), ("validate", {"installed": True})])
def test_it_shows_what_bmcs_or_hosts_last_saw(site, rack, command, more):
    lab = rack(3, cables=["leaf1:Ethernet1/[1-3]"], **{"power": "on", **more})
    port = "NIC.Integrated.1-1-1" if command == "discover" else "eno1"
    site.write("cabling.yaml", {"cables": [{"a": f"n[1-3]:{port}", "z": "leaf1:Ethernet1/[1-3]"}]})
    site.edit(cabling="cabling.yaml")
    lab("fault", "n1", "swap", "n3")
    site(command)
    (move,) = site("cabling").json["moves"]
    assert (move["kind"], {end["port"] for end in move["ends"]}) == ("swap", {"Ethernet1/1", "Ethernet1/3"})
    lab("repair", "n1", "swap")
    site(command, "n1")
    assert site("cabling").json == {"planned": 3, "right": 2, "unseen": 1, "moves": []}
