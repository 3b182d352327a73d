"""Simulated hosts on a fabric, with a site file that has SSH alone."""

import contextlib

from fabrics import plan
from harness import netboot_site
from lab_flows import FlowLab, address, machine


def leaves_by_rail(hosts, per_leaf, rails=2):
    """Each rail has its own leaves, and each leaf a link to as many spines as it has hosts."""
    cables = []
    for host in range(hosts):
        for rail in range(rails):
            cables.append(
                ((f"n{host + 1}", f"mlx5_{rail}"), (f"leaf{host // per_leaf * rails + rail}", host % per_leaf + 1))
            )
    for leaf in range(-(-hosts // per_leaf) * rails):
        cables += [((f"leaf{leaf}", 33 + spine), (f"spine{spine}", leaf + 1)) for spine in range(per_leaf)]
    return cables


@contextlib.contextmanager
def cluster(site, hosts, cables=None, rails=2, planned=True, odd=None, **fabric):
    """`odd` has more of the lab's `platform` for some hosts, by number."""
    netboot_site(site, 1)
    site.edit(
        install=None,
        networks=None,
        profiles={"p": {"bmc": None, "rack": None}},
        hosts=[{"name": f"n{i}", "profile": "p", "address": address(i)} for i in range(1, hosts + 1)],
        timeouts={"settle": "1s"},
    )
    if cables:
        fabric["cables"] = site.write("cabling.yaml", plan(cables)).name
    if cables and planned:
        site.edit(cabling="cabling.yaml", profiles={"p": {"expect": {"infiniband": {"count": rails, "rate": 400}}}})
    lab = FlowLab(site, [machine(i, rails, **(odd or {}).get(i, {})) for i in range(1, hosts + 1)], **fabric)
    try:
        yield lab
    finally:
        site.close()
        lab.close()


def adopt(site):
    assert set(site("adopt", "--all").states.values()) == {"usable"}


def named(result):
    """What `test pairs` has convicted."""
    return {f"{fault['host']}:{fault['subject']}": fault["code"] for fault in result.json["faults"]}


def open_repairs(site):
    return [(repair["device"], repair["part"]) for repair in site("repairs").json["repairs"]]
