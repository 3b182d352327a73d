"""A fault that comes and goes stays open through quiet readings."""

import pytest

from fabrics import Fabric, fat_tree, plan
from harness import technician
from hook_log import LOG, messages

CARDS = [{"id": "10de:2330", "count": 2}, {"id": "15b3:1021", "count": 2}]
EXPECT = {"gpus": {"count": 2, "nvlinks": 18}, "infiniband": {"count": 2}, "pcie": CARDS, "load": {"duration": "1s"}}


@pytest.fixture
def lab(site, pool):
    made = pool(1, pcie=CARDS)
    site.edit(profiles={"p": {"expect": EXPECT}}, hooks=[LOG])
    return made


def come_and_go(site, lab, *fault):
    """Gives the result of the quiet reading."""
    lab("fault", "n1", *fault)
    site("validate")
    assert site("validate").states == {"n1": "faulted"}
    lab("repair", "n1", fault[0])
    return site("validate")


def open_repairs(site):
    return [(item["id"], *(each["code"] for each in item["findings"])) for item in site("repairs").json["repairs"]]


def burn_in(site):
    return site("validate", "--long", "n1", "--yes")


@pytest.mark.parametrize(
    ("fault", "code", "state"),
    [
        (["ib-errors"], "infiniband.errors", "faulted"),
        (["aer-errors"], "pcie.errors", "faulted"),
        (["nvlink-recoveries"], "nvlink.errors", "faulted"),
        (["gpu-throttled"], "gpu.throttled", "faulted"),
        (["gpu-ecc"], "gpu.ecc", "usable"),
        (["xid", "79"], "kernel-log.off-bus", "usable"),
    ],
)
def test_a_quiet_reading_closes_nothing_and_a_burn_in_does(site, lab, fault, code, state):
    quiet = come_and_go(site, lab, *fault)
    assert (quiet.states, quiet.finding("n1")["quiet"]) == ({"n1": state}, True)
    assert (site("up").states, open_repairs(site)) == ({"n1": state}, [(1, code)])
    assert "repair-closed" not in [message["event"] for message in messages(site)]
    lab("fault", "n1", "ib-busy")
    assert (burn_in(site).states, open_repairs(site)) == ({"n1": "usable"}, [])


def test_a_fault_that_comes_back_has_the_same_repair(site, lab):
    come_and_go(site, lab, "xid", "79")
    lab("fault", "n1", "xid", "79")
    again = site("validate")
    assert (again.states, open_repairs(site)) == ({"n1": "faulted"}, [(1, "kernel-log.off-bus")])
    told = [event["text"] for event in site("why", "n1").hosts["n1"]["history"] if event["kind"] == "finding"]
    assert ["quiet now" in text for text in told] == [False, True, False]


@pytest.mark.parametrize(("fault", "lack"), [("ib-errors", None), ("nvlink-recoveries", "no-dcgm")])
def test_a_burn_in_that_does_not_load_the_part_closes_nothing(site, lab, fault, lack):
    come_and_go(site, lab, fault)
    if lack:
        lab("fault", "n1", lack)
    result = burn_in(site)
    assert (result.status, result.states) == (1, {"n1": "faulted"}) and "load.untested" in result.codes["n1"]


def test_a_burn_in_that_fails_closes_nothing(site, lab):
    come_and_go(site, lab, "xid", "79")
    lab("fault", "n1", "clock", "600")
    assert "kernel-log.off-bus" in burn_in(site).codes["n1"]


def test_closing_it_by_hand_lets_the_host_in_only_if_the_errors_have_stopped(site, lab):
    lab("fault", "n1", "ib-errors")
    site("validate")
    early = site("repairs", "close", "n1", "--did", "cleaned the optic")
    assert (early.status, early.states, open_repairs(site)) == (1, {"n1": "faulted"}, [(1, "infiniband.errors")])
    lab("repair", "n1", "ib-errors")
    done = site("repairs", "close", "n1", "--did", "new optic")
    assert (done.status, done.states, open_repairs(site)) == (0, {"n1": "usable"}, [])
    assert [note["text"] for note in messages(site)[-1]["repair"]["notes"]] == ["cleaned the optic", "new optic"]


def test_the_last_boots_log_reopens_a_quiet_fault_but_not_one_that_was_mended(site, lab):
    def crash():
        technician(site, 1, "ForceRestart")
        lab("repair", "n1", "xid")

    lab("fault", "n1", "xid", "79")
    site("validate")
    crash()
    assert site("repairs", "close", "n1", "--did", "reseated the GPU").states == {"n1": "usable"}
    assert come_and_go(site, lab, "xid", "79").states == {"n1": "usable"}
    lab("fault", "n1", "xid", "79")
    crash()
    assert site("validate").states == {"n1": "faulted"}


def test_a_new_gpu_closes_the_faults_of_the_old_one(site, lab):
    come_and_go(site, lab, "gpu-ecc")
    come_and_go(site, lab, "aer-errors")  # of the first GPU; the others strike the last
    site.edit(timeouts={"boot": "60s", "power": "20s"})
    assert site("status").codes == {"n1": ["gpu.ecc", "pcie.errors"]}
    lab("replace", "n1", "gpu")
    assert site("up", "n1", "--replaced").codes == {"n1": ["pcie.errors"]}


def test_a_waiver_closes_a_quiet_fault_and_a_severity_keeps_its_host_out(site, lab):
    site.edit(severity={"gpu.ecc": "fail"})
    assert come_and_go(site, lab, "gpu-ecc").states == {"n1": "faulted"}
    site.edit(waivers=[{"hosts": "n1", "code": "gpu.ecc", "reason": "known"}])
    result = site("validate")
    assert (result.states, result.codes, open_repairs(site)) == ({"n1": "usable"}, {}, [])


TREE = fat_tree(2, 2)


def read_fabric(site, port, drops):
    fabric = Fabric(TREE, described=True)
    site.write("saved/ibnetdiscover.txt", fabric.text(1))
    site.write("saved/ibqueryerrors.txt", fabric.errors({port: {"LinkDownedCounter": drops}}))
    site("fabric", "--from", "saved")
    return open_repairs(site)


@pytest.mark.parametrize(("port", "name"), [(("spine0", 1), "spine0:1"), (("leaf0", 1), "n1")])
def test_a_flapping_link_stays_open_until_it_is_closed_and_its_replugging_is_no_flap(site, pool, port, name):
    pool(2)
    site.write("cabling.yaml", plan(TREE))
    site.edit(cabling="cabling.yaml")
    flapping = [(1, "fabric.flapping")]
    assert [read_fabric(site, port, drops) for drops in (1, 2, 2, 2)] == [[], flapping, flapping, flapping]
    assert ("n1" in site("pool", "list").hosts) == (name != "n1")
    assert site("repairs", "close", name, "--did", "new cable").status == 0
    assert list(site("pool", "list").hosts) == ["n1", "n2"]
    assert [read_fabric(site, port, drops) for drops in (3, 4)] == [[], [(2, "fabric.flapping")]]
