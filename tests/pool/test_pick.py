"""The hosts that `pool pick` avoids."""

from fabrics import Fabric, plan

# Two hosts on each of three leaves. Only leaf0 has a link to spine2.
CABLES = [((f"n{i + 1}", "mlx5_0"), (f"leaf{i // 2}", i % 2 + 1)) for i in range(6)]
CABLES += [((f"leaf{leaf}", 3 + spine), (f"spine{spine}", leaf + 1)) for leaf in range(3) for spine in range(2)]
CABLES += [(("leaf0", 5), ("spine2", 1))]


def pick(site, *arguments):
    """The hosts, the spares and those avoided, each with its drawback."""
    result = site("pool", "pick", *arguments).json
    return [{host["name"]: host.get("drawback") for host in result[key]} for key in ("hosts", "spares", "avoided")]


def read_fabric(site, fabric):
    site.write("saved/ibnetdiscover.txt", fabric.text())
    return [fault["code"] for fault in site("fabric", "--from", "saved").json["faults"]]


def test_a_slow_host_is_picked_only_when_the_others_are_too_few(site, pool):
    pool(5)("fault", "n1", "slow-under-load")
    assert site("validate", "--long", "--all", "--yes").codes == {"n1": ["peers.slow"]}
    others, slow = dict.fromkeys(["n2", "n3", "n4", "n5"]), {"n1": "slow under load (peers.slow)"}
    assert pick(site, 4) == [others, {}, slow]
    assert pick(site, 4, "--spares", 1) == [others, slow, {}]
    assert pick(site, 1, "n[1-2]") == [{"n2": None}, {}, slow]
    assert "Avoided n1: slow under load" in site.text("pool", "pick", 4).err
    forced = site.text("pool", "pick", 5)
    assert (forced.status, sorted(forced.out.split())) == (0, ["n1", *others])
    assert "Picked n1, since the other hosts are too few: slow under load" in forced.err


def test_a_leaf_with_a_failing_uplink_is_picked_only_when_the_others_are_too_few(site, pool):
    pool(6)
    site.write("cabling.yaml", plan(CABLES))
    site.edit(cabling="cabling.yaml")
    for leaf in range(3):
        fabric = Fabric(CABLES, described=True)
        fabric.links[(f"leaf{leaf}", 3), ("spine0", leaf + 1)] = "1xEDR"
        assert read_fabric(site, fabric) == ["fabric.slow-link"]
        hosts, _, avoided = pick(site, 4)
        assert sorted(avoided) == [f"n{2 * leaf + 1}", f"n{2 * leaf + 2}"] and not any(hosts.values())
    hosts, _, avoided = pick(site, 5)
    (reason,) = filter(None, hosts.values())
    assert reason.startswith("an uplink of leaf2 is failing (fabric.slow-link ") and len(avoided) == 1

    assert read_fabric(site, Fabric(CABLES[:6] + CABLES[7:], described=True)) == ["fabric.missing-link"]
    assert sorted(pick(site, 4)[2]) == ["n1", "n2"]
    assert read_fabric(site, Fabric(CABLES[:-1], described=True)) == ["fabric.missing-switch"]
    assert sorted(pick(site, 4)[2]) == ["n1", "n2"]
    assert read_fabric(site, Fabric(CABLES, described=True)) == []
    assert pick(site, 4)[2] == {}


def test_a_fault_on_one_hosts_link_is_not_held_against_its_leaf(site, pool):
    pool(6)
    site.write("cabling.yaml", plan(CABLES))
    site.edit(cabling="cabling.yaml")
    fabric = Fabric(CABLES, described=True)
    fabric.links[CABLES[0]] = "1xEDR"
    assert read_fabric(site, fabric) == ["fabric.slow-link"]
    assert pick(site, 5) == [dict.fromkeys(["n2", "n3", "n4", "n5", "n6"]), {}, {}]
