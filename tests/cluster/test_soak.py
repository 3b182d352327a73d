"""`rackwake test fabric`, on the lab's model of links."""

import pytest

from clusters import adopt, cluster, leaves_by_rail, open_repairs
from fabrics import fat_tree

TREE = leaves_by_rail(8, 4)


def soak(site, *hosts, duration="8s"):
    return site("test", "fabric", *(hosts or ["--all"]), "--duration", duration, "--yes")


def faults(result):
    return {fault["subject"]: fault["code"] for fault in result.json["faults"]}


def loaded_in_model(lab):
    return [link for link in lab["fabric"]["links"] if link["a_to_z"] or link["z_to_a"]]


@pytest.mark.parametrize("routing", ["static", "adaptive"])
def test_every_link_of_three_tiers_is_loaded(site, routing):
    cables = fat_tree(4, 8)
    with cluster(site, 8, cables, rails=8, routing=routing) as lab:
        result = soak(site)
        assert (result.status, result.json["not_loaded"]) == (0, [])
        assert result.json["loaded"] == result.json["links"] == len(cables) == len(loaded_in_model(lab))


def test_a_few_hosts_are_held_only_to_the_links_between_them(site):
    with cluster(site, 8, TREE, planned=False, routing="adaptive") as lab:
        result = soak(site, "n[1-2]")
        assert (result.status, result.json["links"]) == (0, len(TREE))
        assert result.json["in_reach"] == result.json["loaded"] == len(loaded_in_model(lab)) == 12


def test_a_link_that_no_flow_crosses_is_not_proved(site):
    with cluster(site, 8, TREE) as lab:
        adopt(site)
        lab("fault", "n5", "black-hole", "mlx5_1")
        result = soak(site)
        assert (result.status, faults(result), result.codes) == (1, {}, {"n5": ["test-fabric.unknown"]})
        assert [ends[1]["device"] for ends in result.json["not_loaded"] if ends[1]["device"][0] == "n"] == ["n5"]
        assert result.json["loaded"] == len(loaded_in_model(lab))


def test_links_that_err_or_drop_have_repairs_that_only_a_pass_under_load_closes(site):
    with cluster(site, 8, TREE) as lab:
        adopt(site)
        lab("fault", "n2", "lossy-cable", "mlx5_1 90%")
        lab("fault", "fabric", "flapping-cable", "leaf2:34 80%")
        assert site("fabric", "--on", "n1").status == 0
        result = soak(site)
        assert result.status == 1
        assert faults(result) in [
            {"leaf1:2": "fabric.errors", end: "fabric.flapping"} for end in ("leaf2:34", "spine1:3")
        ]
        assert {name for name, state in result.states.items() if state != "usable"} == {"n2"}
        assert len(open_repairs(site)) == 2

        lab("repair", "fabric", "all")
        for command in (["validate"], ["fabric", "--on", "n1"], ["validate"], ["fabric", "--on", "n1"]):
            site(*command)
        assert len(open_repairs(site)) == 2
        assert soak(site, "n[1-4]").status == 0
        assert [part for device, part in open_repairs(site) if device != "n2"] == ["InfiniBand cable"]
        assert set(site("status").states.values()) == {"usable"}
        assert "Faults: 0." in site.text("test", "fabric", "--all", "--duration", "8s", "--yes").out
        assert site("fabric", "--on", "n1").status == 0 and open_repairs(site) == []


def test_a_pass_closes_what_pairs_found_to_come_and_go(site):
    with cluster(site, 8, TREE, seed=3) as lab:
        adopt(site)
        lab("fault", "n2", "slow-cable", "mlx5_1 50% chance=0.5")
        for _ in range(10):
            if site("test", "pairs", "--all", "--yes").codes.get("n2") == ["test-pairs.intermittent"]:
                break
        lab("repair", "n2", "all")
        assert site("test", "pairs", "--all", "--yes").codes == {"n2": ["test-pairs.intermittent"]}
        assert set(soak(site).states.values()) == {"usable"} and open_repairs(site) == []


def test_it_says_when_no_flow_runs_or_the_fabric_cannot_be_read(site):
    with cluster(site, 2, odd={number: {"infiniband": {"count": 2, "roce": "yes"}} for number in (1, 2)}):
        result = soak(site)
        assert result.status == 1 and "could not be read before the load" in result.json["alarms"][0]
        assert site("test", "fabric", "--all", "--on", "n3", "--yes").status == 2


@pytest.mark.seeds
@pytest.mark.parametrize("routing", ["static", "adaptive"])
def test_every_link_of_320_switches_is_loaded(site, routing):
    cables = fat_tree(32, 511)
    with cluster(site, 511, cables, rails=8, routing=routing, flow="200ms") as lab:
        result = soak(site, duration="4m")
        print({key: value for key, value in result.json.items() if key != "hosts"})
        assert result.status == 0
        assert result.json["loaded"] == len(cables) == len(loaded_in_model(lab))
