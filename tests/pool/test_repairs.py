"""The repair list, bundles and the chassis LED."""

import csv
import io
import json
import tarfile

import pytest

from harness import PASSWORD, host_entry, plan_cables

GPUS = {"pcie": [{"id": "10de:2330", "count": 2}], "platform": {"gpus": {"count": 2}}}
EXPECT_GPUS = {"p": {"expect": {"gpus": {"count": 2}, "pcie": [{"id": "10de:2330", "count": 2, "width": 16}]}}}


def items(site, *arguments):
    return site("repairs", *arguments).json["repairs"]


def look(site):
    return site("watch", "--once", "--remove-failed")


def test_each_fault_is_one_item_for_the_right_trade_until_its_check_passes(site, pool):
    lab = pool(5, **GPUS)
    site.edit(profiles=EXPECT_GPUS, hosts=[host_entry(i, rack=f"r{12 - i // 4 * 10}", unit=i) for i in range(1, 6)])
    for host, *fault in [("n1", "failed-psu"), ("n2", "missing-gpu"), ("n3", "clock", "600"), ("n4", "gpu-ecc")]:
        lab("fault", host, *fault)
    assert len(look(site).codes["n2"]) > 1
    listed = items(site)
    assert [(item["rack"], item["who"], item["device"], item["unit"], item["part"]) for item in listed] == [
        ("r2", "vendor", "n4", 4, "GPU"),
        ("r12", "operator", "n3", 3, "clock"),
        ("r12", "technician", "n1", 1, "power supply"),
        ("r12", "vendor", "n2", 2, "GPU"),
    ]
    assert listed[2]["service_tag"] == "LAB0001" and "PSU 2" in listed[2]["evidence"] and "cord" in listed[2]["remedy"]
    assert site("repairs").status == 1
    assert [item["device"] for item in items(site, "--who", "vendor", "--rack", "r12")] == ["n2"]

    lab("repair", "n[1-3]", "all")
    assert len(items(site)) == 4
    look(site)
    assert [(item["id"], item["opened"]) for item in items(site)] == [(listed[0]["id"], listed[0]["opened"])]
    assert site.text("repairs", "n1").out == "No repair is open.\n"


def test_a_host_that_is_switched_off_for_its_repair_keeps_that_one_item(site, pool):
    lab = pool(1)
    site.edit(timeouts={"request": "500ms"})
    lab("fault", "n1", "failed-psu")
    look(site)
    (before,) = items(site)
    lab("fault", "n1", "dead-bmc")
    lab("fault", "n1", "unplugged", "NIC.1")
    assert set(look(site).codes["n1"]) == {"bmc.psu", "bmc.unreachable", "ssh.unreachable"}
    assert [(item["id"], item["part"]) for item in items(site)] == [(before["id"], "power supply")]


@pytest.mark.parametrize("port", [1, 2])
def test_sixteen_hosts_dark_behind_one_switch_point_at_the_switch(site, pool, port):
    lab = pool(20, cables=["a[1-5]:Eth[1-4]", "b[1-5]:Eth[1-4]"])
    plan_cables(site, ("n[1-16]:NIC.1", "a1:Eth[1-16]"), ("n[1-16]:NIC.2", "b1:Eth[1-16]"))
    lab("fault", "n[1-16]", "unplugged", f"NIC.{port}")
    site("validate", "--only", "cabling")
    (item,) = [item for item in items(site) if item["part"] == "switch"]
    assert (item["device"], item["who"], len(item["hosts"])) == ("ab"[port - 1] + "1", "technician", 16)
    assert "16 hosts, n[1-16]" in item["evidence"]
    assert not any(
        f["code"] in ("cabling.no-link", "ssh.unreachable") for i in items(site) if i != item for f in i["findings"]
    )


def test_a_few_dark_hosts_do_not_blame_their_switch_and_a_dead_switch_is_no_hosts_fault(site, pool):
    lab = pool(6, cables=["leaf:Eth[1-6]"])
    plan_cables(site, ("n[1-6]:NIC.1", "leaf:Eth[1-6]"))
    lab("fault", "n[1-6]", "unplugged", "NIC.1")
    look(site)
    assert [item["device"] for item in items(site)] == ["leaf"]
    lab("repair", "n[1-6]", "unplugged")
    site("validate")
    lab("fault", "n[1-3]", "unplugged", "NIC.1")
    look(site)
    assert [item["device"] for item in items(site)] == ["n1", "n2", "n3"]
    assert [host["faults"] for host in site("pool", "rank").json["hosts"]] == [0, 0, 0, 1, 1, 1]


def test_a_wrong_key_is_one_item_for_the_operator(site, pool):
    pool(4)
    site.edit(ssh={"user": "nobody"})
    site("validate")
    assert [(item["who"], item["part"], len(item["hosts"])) for item in items(site)] == [("operator", "many hosts", 4)]


def test_a_swap_is_one_item_whichever_host_is_checked_first(site, pool):
    lab = pool(2, cables=["leaf:Eth[1-2]"])
    plan_cables(site, ("n[1-2]:NIC.1", "leaf:Eth[1-2]"))
    lab("fault", "n1", "swap", "n2")
    site("validate", "n2")
    (first,) = items(site)
    site("validate", "n1")
    (item,) = items(site)
    assert (item["id"], item["hosts"]) == (first["id"], ["n1", "n2"])
    assert item["remedy"] == "Swap the cables in leaf:Eth1 and leaf:Eth2."


def test_what_a_bmc_or_site_file_says_stays_text_in_each_format(site, pool):
    lab = pool(1, faults=["bmc-model =cmd|'/c calc'!A1"])
    site.edit(hosts=[host_entry(1, rack='<b>|"r1')])
    lab("fault", "n1", "failed-fan")
    look(site)
    (row,) = csv.DictReader(io.StringIO(site.text("repairs", "--format", "csv").out))
    assert (row["model"], row["rack"], row["hosts"], row["part"]) == ("'=cmd|'/c calc'!A1", '<b>|"r1', "n1", "cooling")
    page = site.text("repairs", "--format", "markdown").out
    assert '## Rack \\<b\\>\\|"r1: for the technician' in page and "| 1 | n1 | - | LAB0001 | cooling |" in page
    assert json.loads(site.text("repairs", "--format", "json").out)["repairs"] == items(site)


def unpack(path):
    with tarfile.open(path) as bundle:
        return {m.name.removeprefix("n1/"): bundle.extractfile(m).read().decode() for m in bundle if m.isfile()}


def test_a_bundle_has_what_a_vendor_asks_for_even_after_a_restart(site, pool):
    lab = pool(1, **GPUS)
    site.edit(profiles=EXPECT_GPUS)
    lab("fault", "n1", "xid", "79")
    lab("fault", "n1", "log-entry", "critical")
    lab("fault", "n1", "bmc-model", f"model {PASSWORD}")
    look(site)
    lab("repair", "n1", "xid")
    history = site("why", "n1").hosts["n1"]["history"]
    assert site.text("repairs", "bundle", "n1").out == "n1.tar.gz\n"
    files = unpack(site.directory / "n1.tar.gz")
    assert json.loads(files["inventory.json"])["hardware"]["serial"] == "LAB0001"
    assert "Critical" in files["bmc-log.txt"] and "kernel-log.off-bus" in files["timeline.txt"]
    (at_fault,) = [
        text for name, text in files.items() if name.startswith("snapshot-at") and name.endswith("/dmesg.txt")
    ]
    assert "Xid" in at_fault and "Xid" not in files["snapshot/dmesg.txt"]
    assert not [name for name, text in files.items() if PASSWORD in text]
    assert (site("why", "n1").hosts["n1"]["history"], lab.writes("n1")) == (history, [])

    lab("fault", "n1", "unplugged", "NIC.1")
    lab("fault", "n1", "wrong-password")
    dark = site("repairs", "bundle", "n1", "-o", "out/dark.tgz")
    assert (dark.status, len(dark.json["missing"])) == (0, 2)
    assert {"inventory.json", "timeline.txt", "missing.json"} <= set(unpack(site.directory / "out/dark.tgz"))


def test_locate_on_each_vendor(site, rack):
    vendors = ["generic", "idrac9", "idrac10", "ilo", "xcc", "supermicro", "ami", "openbmc"]
    lab = rack([{"vendor": vendor} for vendor in vendors] + [{"faults": ["ignores-writes"]}])
    result = site("locate", "n[1-9]")
    assert (result.status, result.codes) == (1, {"n9": ["bmc.error"]})
    assert [host["led"] for host in lab.hosts.values()] == [True] * 8 + [False]
    assert site("locate", "n[1-8]", "--off").status == 0
    assert not any(host["led"] for host in lab.hosts.values())
    assert site("status").codes == {}
