"""`rackwake test pairs`, on the lab's model of links. tests/unit/test_pairs.c has the search's own cases."""

import collections
import re

import pytest

from clusters import adopt, cluster, leaves_by_rail, named, open_repairs
from fabrics import fat_tree
from harness import PASSWORD

TREE = leaves_by_rail(8, 4)


def pairs(site, *arguments):
    return site("test", "pairs", *(arguments or ["--all"]), "--yes")


def test_a_bad_rail_is_a_finding_and_a_repair_until_it_passes(site):
    with cluster(site, 8, TREE) as lab:
        adopt(site)
        lab("fault", "n3", "slow-adapter", "mlx5_1 70%")
        lab("fault", "n6", "black-hole", "mlx5_0")
        assert site("validate").status == 0
        result = pairs(site)
        assert named(result) == {"n3:mlx5_1": "test-pairs.slow", "n6:mlx5_0": "test-pairs.no-traffic"}
        assert (result.status, result.json["memory"], result.json["paths"]) == (1, "GPU", [])
        message = re.sub(r"n\d|27\d", "*", result.finding("n3")["message"])
        assert message == "its link to leaf1 needs 360 Gb/s, and failed with * (* Gb/s), * (* Gb/s), *, alone (* Gb/s)"
        assert {name for name, state in result.states.items() if state != "usable"} == {"n3", "n6"}
        assert open_repairs(site) == [("n3", "InfiniBand cable"), ("n6", "InfiniBand cable")]

        assert site("validate", "n3").states == {"n3": "faulted"}
        assert pairs(site, "n[1-4]", "--rails", "mlx5_0").states["n3"] == "faulted"
        assert pairs(site, "n[1-4]", "--ethernet").states["n3"] == "faulted"
        lab("repair", "n3", "all")
        shown = site.text("test", "pairs", "n[3-8]", "--yes")
        assert re.search(r"^HOST +mlx5_0 +mlx5_1\nn3 +3[89]\d +3[89]\d\n(.*\n){2}n6 +0 FAIL +3[89]\d$", shown.out, re.M)
        assert open_repairs(site) == [("n6", "InfiniBand cable")]
        assert site("status").states["n3"] == "usable"
        assert "it has passed `test pairs`" in site.text("why", "n3").out


def test_it_needs_no_profile_plan_or_ledger(site):
    with cluster(site, 8, TREE, planned=False) as lab:
        lab("fault", "n2", "slow-cable", "mlx5_0 50%")
        result = pairs(site)
        assert named(result) == {"n2:mlx5_0": "test-pairs.slow"} and set(result.codes) == {"n2"}


def test_gpu_memory_is_used_where_it_can_be(site):
    with cluster(site, 4, odd={4: {"perftest": "plain"}}) as lab:
        lab("fault", "n1", "slow-gpudirect", "mlx5_0 40%")
        result = pairs(site)
        assert (named(result), result.json["memory"]) == ({"n1:mlx5_0": "test-pairs.slow"}, "GPU and host")
        result = pairs(site, "--all", "--host-memory")
        assert (result.status, result.json["memory"]) == (0, "host")


def test_a_bad_uplink_faults_no_host(site):
    with cluster(site, 4, leaves_by_rail(4, 2)) as lab:
        adopt(site)
        for port in (33, 34):
            lab("fault", "fabric", "slow-cable", f"leaf0:{port} 25%")
        result = pairs(site)
        assert (result.status, named(result), set(site("status").states.values())) == (1, {}, {"usable"})
        assert {end["leaf"] for path in result.json["paths"] for end in path["ends"]} == {"leaf0", "leaf2"}


def test_what_could_not_be_judged_fails_the_run_and_stays_out_of_the_ledger(site):
    with cluster(site, 4, odd={4: {"perftest": "none"}}):
        adopt(site)
        result = pairs(site)
        assert (result.status, result.codes) == (1, {"n4": ["test-pairs.unknown"]})
        assert "no ib_write_bw" in result.finding("n4")["message"]

        result = pairs(site, "n[1-3]", "--bandwidth", "395")
        assert (result.status, named(result), len(result.codes)) == (1, {}, 3)
        assert "Most links stay below the mark of 395 Gb/s" in result.json["alarms"][0]

        result = pairs(site, "n[1-3]", "--args", "--no-such-flag '$(touch made)'")
        assert (result.status, named(result)) == (1, {}) and "no-such-flag" in result.json["alarms"][0]
        after = site("status")
        assert (after.codes, set(after.states.values())) == ({}, {"usable"})


def test_hosts_without_rails_get_iperf3(site, pool):
    lab = pool(4, lab={"timing": {"flow": "20ms"}})
    lab("fault", "n2", "slow-ethernet", "10%")
    result = pairs(site)
    assert (result.json["tool"], named(result)) == ("iperf3", {"n2:ethernet": "test-pairs.ethernet"})
    assert PASSWORD not in result.out + result.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["n1"], "at least 2 hosts"),
        ([], "--all"),
        (["--all", "--duration", "2h"], "--duration takes"),
        (["--all", "--bandwidth", "fast"], "--bandwidth takes"),
        (["--all", "--tolerance", "100%"], "--tolerance takes"),
        (["--all", "--args", "'open"], "--args takes"),
        (["--all", "--ethernet", "--rails", "mlx5_0"], "--rails takes"),
    ],
)
def test_bad_input_is_refused(site, arguments, said):
    site.edit(version=1, hosts=[{"name": "n[1-3]"}])
    result = site("test", "pairs", *arguments, "--yes")
    assert result.status == 2 and said in result.err


def judge_against_truth(site, hosts, cables, seed, **fabric):
    """Counts the hidden faults by what became of them."""
    with cluster(site, hosts, cables, rails=8, seed=seed, random_faults={"share": "5%"}, **fabric) as lab:
        truth = {fault["a"]: fault["chance"] for fault in lab["fabric"]["faults"]}
        result = pairs(site)
    convicted = set(named(result))
    assert convicted <= set(truth)
    assert {end for end, chance in truth.items() if chance == 1} <= convicted
    assert result.json["rounds"] <= 6
    doubted = {
        f"{host}:{rail}"
        for host, row in result.json["grid"].items()
        for rail in row
        if row[rail]["result"] == "unknown"
    }
    tally = collections.Counter(
        rounds=result.json["rounds"], waves=result.json["waves"], paths=len(result.json["paths"])
    )
    tally["sound, and in doubt"] = len(doubted - set(truth))
    for end, chance in truth.items():
        kind = "steady" if chance == 1 else "often" if chance >= 0.5 else "seldom"
        tally[kind, "named" if end in convicted else "in doubt" if end in doubted else "missed"] += 1
    return tally


def test_hidden_faults_among_32_hosts(site):
    assert judge_against_truth(site, 32, fat_tree(8, 32), 1)["steady", "named"] == 10


@pytest.mark.seeds
@pytest.mark.parametrize("seed", range(1, 11))
def test_hidden_faults_among_511_hosts(site, seed):
    print(sorted(judge_against_truth(site, 511, fat_tree(32, 511), seed, flow="200ms").items(), key=str))
