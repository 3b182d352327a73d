"""`rackwake fabric`, on saved output."""

import contextlib
import re
import sqlite3

import pytest

from fabrics import Fabric, fat_tree, plan
from harness import reference

TREE = fat_tree(4, 8)
HOST_LINK = TREE[0]
UPLINK = (("leaf0", 5), ("spine0", 1))
CHAIN = [(("n1", "mlx5_0"), ("a", 1)), (("a", 2), ("b", 1)), (("a", 3), ("b", 2)), (("b", 3), ("c", 1))]


def check(site, fabric, *arguments, cables=TREE, counters=None, lid=1):
    site.write("cabling.yaml", plan(cables) if isinstance(cables, list) else cables)
    site.edit(cabling="cabling.yaml", **({} if site.content else {"version": 1, "hosts": [{"name": "n[1-8]"}]}))
    site.write("saved/ibnetdiscover.txt", fabric if isinstance(fabric, str) else fabric.text(lid))
    (site.directory / "saved/ibqueryerrors.txt").unlink(missing_ok=True)
    if counters is not None:
        site.write("saved/ibqueryerrors.txt", counters if isinstance(counters, str) else fabric.errors(counters))
    return site("fabric", "--from", "saved", *arguments)


def faults(result):
    found = [(fault["code"].removeprefix("fabric."), fault["subject"]) for fault in result.json["faults"]]
    assert result.status == any(fault["result"] != "warn" for fault in result.json["faults"])
    return found


def without(*devices, cables=TREE):
    return Fabric([cable for cable in cables if not {cable[0][0], cable[1][0]} & set(devices)], described=True)


def test_a_right_fabric_is_clean_and_every_switch_gets_its_name(site):
    fabric = without()
    assert faults(check(site, fabric, "--node-name-map", "names")) == []
    names = dict(re.findall(r'^0x(\w+) "(.*)"$', (site.directory / "names").read_text(), re.M))
    assert names == {
        fabric.node(end)[0][2:]: end[0] if isinstance(end[1], int) else " ".join(end) for cable in TREE for end in cable
    }
    assert site("cabling").json == {"planned": len(TREE), "right": len(TREE), "unseen": 0, "moves": []}


@pytest.mark.parametrize("prefix", ["", "IB"])
def test_a_plan_may_give_switch_ports_by_their_cages(site, prefix):
    def cage(end):
        return (end[0], f"{prefix}1/{(end[1] + 1) // 2}/{2 - end[1] % 2}") if isinstance(end[1], int) else end

    assert faults(check(site, without(), cables=[(cage(a), cage(z)) for a, z in TREE])) == []


def test_a_missing_switch_or_an_island_is_one_fault(site):
    assert faults(check(site, without("core3"))) == [("missing-switch", "core3")]
    result = check(site, without("b", "c", cables=CHAIN), cables=CHAIN)
    assert faults(result) == [("island", "b,c")] and "none of their 2 links" in result.json["faults"][0]["message"]


def test_a_switch_whose_cables_are_all_one_port_off_is_still_named(site):
    def shifted(end):
        return (end[0], end[1] + 1) if end[0] == "spine5" else end

    (fault,) = check(site, Fabric([(shifted(a), shifted(z)) for a, z in TREE], described=True)).json["faults"]
    assert fault["kind"] == "shift" and "8 cables on spine5 are 1 port off" in fault["message"]


def test_a_stray_cable_does_not_give_a_missing_switchs_name_to_another(site):
    fabric = without("leaf0")
    fabric.links[("n1", "mlx5_0"), ("spine9", 20)] = "4xEDR"
    result = check(site, fabric)
    assert faults(result) == [("missing-switch", "leaf0"), ("miswired", "spine9:20")]


def test_nothing_is_guessed_of_a_fabric_that_shows_no_planned_name(site):
    result = check(site, Fabric(TREE))
    assert (faults(result), result.json["hosts"]) == ([("unknown", "fabric")], [])


@pytest.mark.parametrize(("rate", "slow"), [("1xEDR", True), ("2xEDR", True), ("4xFDR", True), ("4xHDR", False)])
def test_a_link_below_the_others(site, rate, slow):
    fabric = without()
    fabric.links[UPLINK] = rate
    assert faults(check(site, fabric)) == [("slow-link", "leaf0:5")] * slow


def test_the_profiles_rate_holds_even_when_all_hosts_are_slow(site):
    site.edit(version=1, hosts=[{"name": "n1", "expect": {"infiniband": {"rate": 200}}}])
    assert faults(check(site, Fabric(CHAIN, described=True), cables=CHAIN)) == [("slow-link", "a:1")]


def test_no_command_is_offered_that_would_cut_off_a_switch(site):
    fabric = Fabric(CHAIN, described=True)
    fabric.links.update(dict.fromkeys(CHAIN[1:], "1xEDR"))
    first, *others = check(site, fabric, cables=CHAIN).json["faults"]
    assert first["command"] == f"ibportstate -G 0x{fabric.node(('a', 2))[0][2:]} 2 disable"
    assert [("command" in fault, "cut off" in fault["caution"]) for fault in others] == [(False, True)] * 2


@pytest.mark.parametrize(
    ("before", "after", "codes"),
    [
        ({}, {"SymbolErrorCounter": 500}, ["errors"]),
        ({"SymbolErrorCounter": 500}, {"SymbolErrorCounter": 501}, []),
        ({"SymbolErrorCounter": 500}, {"SymbolErrorCounter": 70}, ["errors"]),
        ({"SymbolErrorCounter": 65535}, {"SymbolErrorCounter": 65535}, ["errors"]),
        ({"LinkDownedCounter": 3}, {"LinkDownedCounter": 4}, ["flapping"]),
        ({"LinkDownedCounter": 3}, {"LinkDownedCounter": 3}, []),
        ({}, {"PortXmitWait": 10**9, "PortXmitDiscards": 5000}, []),
    ],
)
def test_counters_are_judged_by_their_growth(site, before, after, codes):
    check(site, without(), counters={UPLINK[1]: before})
    check(site, without())
    assert faults(check(site, without(), counters={UPLINK[1]: after})) == [(code, "leaf0:5") for code in codes]


def test_the_recorded_errors(site):
    nodes = {"leaf01": 0x2C90300A00100, "leaf02": 0x2C90300A00200}
    cables = [(("leaf01", 6), ("leaf02", 6)), (("leaf02", 5), ("leaf01", 5)), (("n2", "mlx5_0"), ("leaf01", 1))]
    fabric = Fabric(cables, {("n2", "mlx5_0"): 0x2C90300C00021}, described=True)
    text = fabric.text()
    for name, guid in nodes.items():
        text = text.replace(fabric.node((name, 1))[0][2:], f"{guid:016x}")
    for name, expected in {
        "errors.txt": [("errors", "leaf01:5"), ("old-errors", "leaf01:1")],
        "clean.txt": [],
        "no-sm.stderr.txt": [("no-subnet-manager", "fabric"), ("unknown", "fabric")],
    }.items():
        counters = reference(f"checks/ibqueryerrors/{name}").read_text()
        assert faults(check(site, text, "--dry-run", cables=cables, counters=counters)) == expected


def test_no_subnet_manager_an_isolated_adapter_and_output_that_is_cut_short(site):
    assert faults(check(site, without(), lid=0)) == [("no-subnet-manager", "fabric")]
    whole = without().text()
    for length in (0, 100, len(whole) // 2, len(whole) - 20):
        assert faults(check(site, whole[:length])) == [("unknown", "fabric")]
    assert faults(check(site, whole.replace("\n", "\r\n"))) == []
    assert faults(check(site, reference("checks/ibnetdiscover/isolated-hca.txt").read_text())) == [
        ("isolated", "fabric")
    ]


def test_the_recorded_fabric_fits_the_plan_learnt_from_it_until_that_is_edited(site):
    capture = reference("checks/ibnetdiscover/ndr_40-switches.txt").read_text()
    result = check(site, capture, cables=[])
    assert (result.json["links"], len(result.json["switches"]), faults(result)) == (1114, 40, [])
    learnt = site.text("fabric", "--from", "saved", "--learn").out
    assert learnt.count("protocol: ib") == 1114 - 40  # each switch has an aggregation node inside
    assert site("cabling", "--learn").json == site("fabric", "--from", "saved", "--learn").json
    assert faults(check(site, capture, cables=learnt)) == []
    (fault,) = check(site, capture, cables=learnt.replace('IBLEAF-04-04:17"', 'IBLEAF-04-04:18"')).json["faults"]
    assert "A09-P1-IBLEAF-04-04:17 to A09-P1-IBLEAF-04-04:18" in fault["message"]


def rows(site, sql, *values):
    with contextlib.closing(sqlite3.connect(site.directory / "site.db", isolation_level=None)) as ledger:
        return ledger.execute(sql, values).fetchall()


def life_of(site, code):
    """Whether each finding of this code is open, and the events that they had."""
    code = f"fabric.{code}"
    findings = rows(site, "SELECT closed IS NULL FROM findings WHERE subject AND code = ? ORDER BY id", code)
    events = rows(site, "SELECT action FROM events WHERE subject AND code = ? AND action NOTNULL ORDER BY id", code)
    return [bool(is_open) for (is_open,) in findings], [action for (action,) in events]


OPEN, CLOSED = ([True], ["opened"]), ([False], ["opened", "closed"])


def repairs(site):
    return {
        repair["id"]: [fault["code"].removeprefix("fabric.") for fault in repair["findings"]]
        for repair in site("repairs").json["repairs"]
    }


def slow(rate="1xEDR"):
    fabric = without()
    fabric.links[UPLINK] = rate
    return fabric


def unplugged():
    return without(cables=[cable for cable in TREE if cable != UPLINK])


def test_a_links_fault_opens_once_stays_one_finding_and_closes_when_it_is_mended(site):
    check(site, without())
    check(site, slow(), "--dry-run")
    assert life_of(site, "slow-link") == ([], [])
    for rate in ("1xEDR", "1xEDR", "2xEDR"):
        found = check(site, slow(rate)).json["faults"]
        (repair,) = site("repairs").json["repairs"]
        assert (life_of(site, "slow-link"), repair["id"], repair["findings"]) == (OPEN, 1, found)
    assert rows(site, "SELECT kind, name FROM subjects") == [("link", "leaf0:5")]
    assert rows(site, "SELECT key FROM readings, json_each(readings.value) WHERE name = 'fabric'") == [("topology",)]
    check(site, without())
    assert (life_of(site, "slow-link"), repairs(site)) == (CLOSED, {})
    check(site, slow())
    assert life_of(site, "slow-link") == ([False, True], ["opened", "closed", "opened"])
    assert repairs(site) == {2: ["slow-link"]}


SILENCES = {
    "a dry run": lambda site: check(site, without(), "--dry-run"),
    "learning": lambda site: check(site, without(), "--learn"),
    "cut short": lambda site: check(site, without().text()[:100]),
    "isolated": lambda site: check(site, reference("checks/ibnetdiscover/isolated-hca.txt").read_text()),
    "no planned name": lambda site: check(site, Fabric(TREE)),
    "near switch missing": lambda site: check(site, without("leaf0")),
    "far switch missing": lambda site: check(site, without("spine0")),
    "link down": lambda site: check(site, unplugged()),
}


@pytest.mark.parametrize("silence", SILENCES)
@pytest.mark.parametrize(("code", "broken"), [("slow-link", slow), ("missing-link", unplugged)])
def test_a_links_fault_outlasts_a_reading_that_does_not_show_it_mended(site, code, broken, silence):
    check(site, broken())
    SILENCES[silence](site)
    assert (life_of(site, code), repairs(site)[1]) == (OPEN, [code])
    check(site, without())
    assert (life_of(site, code), repairs(site)) == (CLOSED, {})


def test_errors_stay_open_until_someone_closes_them(site):
    errors = {UPLINK[1]: {"SymbolErrorCounter": 500}}
    check(site, without(), counters={})
    check(site, without(), counters=errors)
    for counters in (None, "cut short", errors, errors):
        check(site, without(), counters=counters)
        assert (life_of(site, "errors"), repairs(site)[1]) == (OPEN, ["errors"])
    assert site("repairs", "close", "leaf0:5", "--did", "new optic").status == 0
    assert (life_of(site, "errors"), repairs(site)) == (CLOSED, {})


def test_a_fault_closes_once_its_link_is_gone_from_the_plan_too(site):
    check(site, slow())
    check(site, unplugged(), cables=[cable for cable in TREE if cable != UPLINK])
    assert (life_of(site, "slow-link"), repairs(site)) == (CLOSED, {})


def test_a_missing_switch_outlasts_a_reading_that_matches_nothing(site):
    check(site, without("core3"))
    check(site, Fabric(TREE))
    assert life_of(site, "missing-switch") == OPEN
    check(site, without())
    assert life_of(site, "missing-switch") == CLOSED


def test_old_lids_do_not_show_a_subnet_manager_and_new_ones_do(site):
    check(site, without(), counters=reference("checks/ibqueryerrors/no-sm.stderr.txt").read_text())
    for lid in (1, 0):
        check(site, without(), lid=lid)
        assert life_of(site, "no-subnet-manager") == OPEN
    check(site, without())
    assert life_of(site, "no-subnet-manager") == CLOSED


def test_two_faults_of_one_code_and_subject_are_both_kept(site):
    for _ in range(2):
        found = check(site, Fabric(TREE), counters="cut short").json["faults"]
        assert [repair["findings"] for repair in site("repairs").json["repairs"]] == [found]
        assert life_of(site, "unknown") == ([True, True], ["opened", "opened"])
    found = check(site, Fabric(TREE)).json["faults"]
    assert [repair["findings"] for repair in site("repairs").json["repairs"]] == [found]
    assert life_of(site, "unknown") == ([True, False], ["opened", "opened", "closed"])


@pytest.mark.parametrize("table", ["readings", "findings"])
def test_the_reading_and_its_faults_are_stored_together_or_not_at_all(site, table):
    check(site, without())
    before = rows(site, "SELECT * FROM readings")
    rows(site, f"CREATE TRIGGER full BEFORE INSERT ON {table} BEGIN SELECT raise(FAIL, 'no room'); END")
    assert "no room" in check(site, slow()).err
    assert (rows(site, "SELECT * FROM readings"), life_of(site, "slow-link")) == (before, ([], []))


def test_a_fault_on_its_own_link_keeps_a_host_out_and_one_between_switches_keeps_none(site, pool):
    pool(8)
    fabric = without()
    fabric.links.update({HOST_LINK: "1xEDR", UPLINK: "1xEDR"})
    check(site, fabric, "--dry-run")
    assert len(site("pool", "list").hosts) == 8
    assert check(site, fabric).codes == {"n1": ["fabric.slow-link"]}
    assert [name for name, state in site("validate").states.items() if state != "usable"] == ["n1"]
    assert check(site, without()).json["hosts"] == []
    assert site("up", "n1").states == {"n1": "usable"}


def test_one_dead_switch_removes_hosts_only_until_they_are_many(site, pool):
    pool(8)
    result = check(site, without("leaf0"))
    assert faults(result) == [("missing-switch", "leaf0")] and "--remove-failed" in result.json["alarms"][0]
    assert len(site("pool", "list").hosts) == 5
    check(site, without("leaf0"), "--remove-failed")
    assert sorted(site("pool", "list").hosts) == ["n5", "n6", "n7", "n8"]


def test_on_a_host_it_goes_over_ssh_and_says_what_is_lacking_there(site, pool):
    pool(1)
    (fault,) = site("fabric", "--on", "n1").json["faults"]
    assert fault["code"] == "fabric.unknown" and "ibnetdiscover.txt ended with status 127" in fault["message"]
    assert site("status").states == {"n1": "usable"}
    site.edit(ssh={"user": "other"})
    result = site.text("fabric", "--on", "n1")
    assert result.status == 2 and "SSH refused our key" in result.err
