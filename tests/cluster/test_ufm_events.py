"""`rackwake fabric --events`: from UFM's events to faults."""

import gzip
import json
from datetime import datetime, timedelta

import pytest

from fabrics import Fabric, Tools, faulty, plan, two_tiers
from harness import reference
from ufm import Events

CABLES = two_tiers()
UPLINK, UPLINK_NAME = ("leaf1", 35), "leaf1:35 spine2:1"
RAIL, RAIL_NAME = ("n3", "mlx5_1"), "leaf2:3 n3:mlx5_1"
DAY = 24 * 3600


@pytest.fixture
def fabric(site):
    fabric = Fabric(CABLES, described=True)
    site.write("cabling.yaml", plan(CABLES))
    site.write("saved/ibnetdiscover.txt", fabric.text())
    site.edit(version=1, hosts=[{"name": "n[1-4]"}], cabling="cabling.yaml")
    return fabric


def read(site, content, *arguments):
    site.write("events", content.log() if isinstance(content, Events) else content)
    return site("fabric", "--from", "saved", "--events", "events", *arguments)


def restart(events, name, told=True):
    down, up = (331, 332) if name.startswith("n") else (907, 908)
    events.links(329, name, 3600)
    if told:
        events.device(down, name)
    events.links(328, name, 240).links(329, name, 40).links(328, name, 30)
    if told:
        events.device(up, name)
    for end in events.ends(name):
        events.port(112, events.peers[end], 1, delta=2).port(110, events.peers[end], 3).port(116, end, 0)
    return events


def thrice(events, story):
    for _ in range(3):
        story(events)


def on_uplink(code):
    return [(code, UPLINK_NAME)]


STORIES = {
    "flapping": (lambda e: e.drop(UPLINK, 3), on_uplink("flapping")),
    "two drops in eight lines": (lambda e: e.drop(UPLINK, 2), []),
    "drops on different days": (lambda e: e.drop(UPLINK, 4, after=DAY), []),
    "drops by the counter alone": (lambda e: e.port(112, UPLINK, delta=4), on_uplink("flapping")),
    "flaps": (lambda e: thrice(e, lambda e: e.link(1321, RAIL, 200)), [("flapping", RAIL_NAME)]),
    "flapping and errors": (lambda e: e.drop(RAIL, 3).port(917, RAIL), [("flapping", RAIL_NAME)]),
    "unhealthy for flapping": (lambda e: e.port(702, ("leaf2", 3), why="FLAPPING"), [("flapping", RAIL_NAME)]),
    "unhealthy": (lambda e: e.port(702, UPLINK, why="UNRESPONSIVE"), on_uplink("unhealthy")),
    **{
        f"{c} twice": (lambda e, c=c: e.port(c, UPLINK).port(c, ("spine2", 1)), on_uplink("errors"))
        for c in (110, 111, 113, 119, 120)
    },
    "one burst of errors": (lambda e: e.port(110, RAIL).port(113, RAIL, 0).port(110, ("leaf2", 3), 0), []),
    **{f"{c}": (lambda e, c=c: e.port(c, RAIL), [("errors", RAIL_NAME)]) for c in (915, 916, 917, 918)},
    **{f"{c}": (lambda e, c=c: e.port(c, UPLINK), on_uplink("slow-link")) for c in (130, 701)},
    "slow, and trained anew": (lambda e: e.port(130, UPLINK).drop(UPLINK), []),
    "load and trouble elsewhere": (
        lambda e: [e.port(c, end) for c in (114, 115, 116, 122, 123, 920) * 3 for end in (UPLINK, RAIL)],
        [],
    ),
    "a link stays down": (lambda e: e.link(329, RAIL).port(112, ("leaf2", 3)), [("link-down", RAIL_NAME)]),
    "a host restarts": (lambda e: thrice(e, lambda e: restart(e, "n3")), []),
    "a host restarts untold": (lambda e: thrice(e, lambda e: restart(e, "n3", told=False)), []),
    "a switch restarts": (lambda e: thrice(e, lambda e: restart(e, "leaf2")), []),
    "a switch restarts untold": (lambda e: thrice(e, lambda e: restart(e, "spine2", told=False)), []),
    "a switch was rebooted": (lambda e: e.port(112, UPLINK, delta=3).device(1312, "spine2", 200), []),
    "flapping after a restart": (lambda e: restart(e, "n3").drop(RAIL, 3), [("flapping", RAIL_NAME)]),
    "a rail stays down after a restart": (
        lambda e: e.links(329, "n3").device(331, "n3").link(328, ("n3", "mlx5_0"), 300).device(332, "n3"),
        [("link-down", RAIL_NAME)],
    ),
    "a host dies": (lambda e: e.links(329, "n3").device(331, "n3"), [("host-down", "n3")]),
    "a leaf dies": (
        lambda e: e.links(329, "leaf2").device(907, "leaf2").port(702, ("spine1", 3), why="UNRESPONSIVE"),
        [("switch-down", "leaf2")],
    ),
    "a spine dies untold": (lambda e: e.links(329, "spine2"), [("switch-down", "spine2")]),
    "both leaves die": (
        lambda e: (
            e.links(329, "leaf1").links(329, "leaf2", 1).device(907, "leaf1").device(907, "leaf2").device(331, "n3")
        ),
        [("switch-down", "leaf1"), ("switch-down", "leaf2")],
    ),
    **{f"{c}": (lambda e, c=c: e.device(c, "leaf1"), [("hot-switch", "leaf1")]) for c in (392, 911, 912)},
    "hot cables": (lambda e: e.port(919, ("leaf2", 3)).port(919, ("leaf2", 33)), [("hot-switch", "leaf2")]),
    "a hot adapter": (lambda e: e.port(919, RAIL), [("hot-adapter", "n3")]),
    "394": (lambda e: e.device(394, "spine1"), [("switch-module", "spine1")]),
    "a disable": (lambda e: e.port(336, UPLINK, action="disable").link(329, UPLINK, 2).port(112, ("spine2", 1)), []),
    "resets": (lambda e: thrice(e, lambda e: e.port(336, RAIL, 900, action="reset").drop(RAIL, after=2)), []),
    "a failed action explains nothing": (
        lambda e: e.port(337, UPLINK, action="disable").link(329, UPLINK, 2),
        on_uplink("link-down"),
    ),
    "an isolation": (lambda e: e.port(702, UPLINK, why="MANUAL").link(329, UPLINK, 2), []),
    "a gap in the log": (
        lambda e: e.links(329, "n3").device(331, "n3").link(329, UPLINK).device(603, "n1").device(602, "n1"),
        [],
    ),
}


@pytest.mark.parametrize("case", STORIES)
def test_what_the_events_mean(site, fabric, case):
    """These hosts have no system, so it is not held against them that a link is down."""
    story, expected = STORIES[case]
    story(events := Events(fabric))
    result = read(site, events, "--dry-run")
    assert faulty(result) == expected
    assert set(result.hosts) == {"n3" for code, name in expected if "n3" in name and not code.endswith("down")}
    assert result.status == any(code != "hot-adapter" for code, _ in expected)


def week(fabric, **more):
    events = restart(Events(fabric, **more), "n2").drop(UPLINK, 3).port(110, RAIL).port(917, RAIL)
    return events.links(329, "spine1").device(907, "spine1")


WEEK = [("errors", RAIL_NAME), ("flapping", UPLINK_NAME), ("switch-down", "spine1")]
FORMS = {
    "2015": lambda f: week(f, year=2015).log(),
    "2023": lambda f: week(f, year=2023).log(),
    "syslog": lambda f: week(f, year=2015).syslog(),
    "without GUIDs in objects": lambda f: week(f).log().replace("Source ", "Source ?").replace("Dest: ", "Dest: ?"),
    "over several lines": lambda f: (
        week(f).log().replace(" Peer info", "\n   Peer info").replace(" Switch is", "\nSwitch is")
    ),
    "from Windows": lambda f: week(f).log().replace("\n", "\r\n\r\n").encode("utf-16"),
    "twice, and out of order": lambda f: "\n".join(week(f).lines()[::-1] * 2),
    "new reply": lambda f: week(f).rest(),
    "old reply": lambda f: week(f).rest(old=True),
    "one page": lambda f: {"data": week(f).rest(), "total_resources": 1},
    "pages": lambda f: "\ufeff" + "\n".join(json.dumps({"data": [event]}) for event in week(f).rest()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_faults(site, fabric, form):
    result = read(site, FORMS[form](fabric), "--dry-run")
    assert (faulty(result), result.json["events"]) == (WEEK, len(week(fabric).events))
    assert (result.finding("n3")["subject"], result.json.get("notes")) == ("mlx5_1", None)


@pytest.mark.parametrize(
    "fold", ["eventlog[99]: message repeated 2 times: [ WARNING - {}]", "last message repeated 2 times"]
)
def test_syslog_may_fold_lines(site, fabric, fold):
    (line,) = Events(fabric).port(112, UPLINK).lines()
    first = f"2025-05-06T09:00:31.5+00:00 ufm1 eventlog[99]: WARNING - {line}\n"
    assert faulty(read(site, first, "--dry-run")) == []
    assert faulty(read(site, first + "May  6 09:03:00 ufm1 " + fold.format(line), "--dry-run")) == on_uplink("flapping")


def test_an_adapter_is_not_taken_for_the_one_that_names_its_host(site, fabric):
    events = Events(fabric).port(110, RAIL).port(917, RAIL, 2 * DAY)
    log = events.log().replace(events.guid(RAIL), events.guid(("n3", "mlx5_0")))
    assert faulty(read(site, log, "--dry-run")) == [("errors", RAIL_NAME)]


@pytest.mark.parametrize("known", ["plan", "last reading", "nothing"])
def test_events_are_judged_when_the_fabric_cannot_be_read(site, fabric, known):
    if known == "last reading":
        site.write("saved/ibnetdiscover.txt", Fabric(CABLES, described="with switches").text())
        site("fabric", "--from", "saved")
    if known != "plan":
        site.edit(cabling=None)
    site.write("saved/ibnetdiscover.txt", "ibwarn: mad_rpc_open_port: can't open UMAD port\n")
    result = read(site, week(fabric))
    rail = ("errors", "leaf2:3 n3:HCA-19") if known == "nothing" else WEEK[0]
    assert faulty(result) == [rail, *WEEK[1:], ("unknown", "fabric")]
    assert len(site("repairs").json["repairs"]) == 3


def test_an_unread_fabric_closes_nothing(site, fabric):
    fabric.links[("n3", "mlx5_0"), ("leaf1", 3)] = fabric.links[("leaf2", 33), ("spine1", 3)] = "1xEDR"
    site.write("saved/ibnetdiscover.txt", fabric.text())
    site("fabric", "--from", "saved")
    site.write("saved/ibnetdiscover.txt", "nothing\n")
    assert read(site, Events(fabric).port(917, RAIL)).codes == {"n3": ["fabric.slow-link", "fabric.errors"]}
    assert [item["device"] for item in site("repairs").json["repairs"]] == ["leaf2", "n3"]


def test_a_live_reading_outweighs_old_events_and_a_cable_stays_one_fault(site, fabric):
    tools = Tools(site, fabric)
    site.write("events", week(fabric).port(130, ("leaf2", 35)).link(329, ("leaf2", 36)).log())
    tools.count({UPLINK: {"SymbolErrorCounter": 9}})
    assert faulty(site("fabric", "--events", "events")) == WEEK[:2]
    tools.count({UPLINK: {"SymbolErrorCounter": 900}})
    assert faulty(site("fabric", "--events", "events")) == [("errors", UPLINK_NAME), WEEK[0]]


def test_drops_in_the_counters_are_explained_by_a_restart_or_an_action(site, fabric):
    tools = Tools(site, fabric)
    site("fabric")
    events = Events(fabric, datetime.now()).port(336, RAIL, action="reset")
    dropped = [*events.ends("spine1"), *events.ends("n2"), RAIL, UPLINK]
    tools.count({events.peers[end]: {"LinkDownedCounter": 1} for end in dropped})
    assert faulty(site("fabric", "--events", site.write("events", events.log()))) == on_uplink("flapping")


def test_without_a_plan_a_dead_switch_stays_open_until_it_is_seen(site, fabric):
    site.edit(cabling=None)
    tools, events = Tools(site, fabric), Events(fabric)
    for end in events.ends("spine1"):
        tools.set(end, off=True)
    site.write("events", events.links(329, "spine1").device(907, "spine1").log())
    assert faulty(site("fabric", "--events", "events")) == [("switch-down", "spine1")]
    site("fabric")
    assert [item["device"] for item in site("repairs").json["repairs"]] == ["spine1"]
    for end in events.ends("spine1"):
        tools.set(end, off=False)
    site("fabric")
    assert site("repairs").json["repairs"] == []


@pytest.mark.parametrize("ahead", [timedelta(days=-2), timedelta(hours=9)], ids=["past", "a clock that is ahead"])
def test_old_events_do_not_open_a_closed_repair_again(site, fabric, ahead):
    events = Events(fabric, datetime.now() + ahead).drop(UPLINK, 3).port(917, RAIL).device(394, "leaf1")
    first = read(site, events)
    assert ("time_zone" in str(first.json.get("notes"))) == (ahead.days >= 0)
    assert read(site, events.rest()).json["faults"][0]["subject"] == first.json["faults"][0]["subject"]
    assert faulty(site("fabric", "--from", "saved")) == []
    assert sorted(item["id"] for item in site("repairs").json["repairs"]) == [1, 2, 3]
    assert site("repairs", "close", "spine2:1", "leaf1", "n3", "--did", "new parts").status == 0
    assert faulty(read(site, events)) == site("repairs").json["repairs"] == []
    events.time = max(events.time, datetime.now())
    assert faulty(read(site, events.drop(UPLINK, 2))) == []
    assert faulty(read(site, events.drop(UPLINK))) == on_uplink("flapping")


def test_drops_add_up_over_readings(site, fabric):
    events = Events(fabric)
    for expected in ([], [], on_uplink("flapping")):
        assert faulty(read(site, "\n".join(events.drop(UPLINK).lines()[-4:]))) == expected


def test_an_older_log_is_judged_as_things_stood_at_its_end(site, fabric):
    read(site, Events(fabric, datetime(2025, 6, 1)).drop(UPLINK))
    assert faulty(read(site, Events(fabric).links(329, "spine2").device(907, "spine2"))) == [("switch-down", "spine2")]


def test_the_time_zone_is_ufms(site, fabric):
    site.edit(fabric={"time_zone": "+02:00"})
    assert "2025-05-06T07:00:30Z" in read(site, Events(fabric).port(917, RAIL)).json["faults"][0]["message"]


def test_what_is_no_fault_may_be_a_note_and_text_stays_text(site, fabric):
    log = Events(fabric).port(110, UPLINK).device(603, "n1").port(917, RAIL).log().replace("[None]", "\x1b[2J")
    site.write("events", log.encode() + b"2025-05-06 10:00:00.000 [1] [917] MINOR [Hardware] Site [\xff]: ?\n")
    result = site.text("fabric", "--from", "saved", "--events", "events")
    assert all(words in result.out for words in ("had errors once", "may be missing", "1 events were passed over"))
    assert "\x1b" not in result.out and "\\x1b[2J" in result.out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("hello\n", "no line is an event"),
        ('[{"id": 1, "timestamp": "2025-05', "cut short"),
        ([{"name": "0002c90300000100_1"}], "no reply of UFM"),
        (gzip.compress(b"x"), "compressed"),
        (b"a\0b", "NUL"),
        (lambda: "[" + "{}," * 1_100_000 + "{}]", "past the limit"),
        (lambda: b" " * (65 << 20), "past the limit"),
    ],
    ids=range(7),
)
def test_a_file_that_is_not_ufms_is_refused(site, fabric, content, words):
    result = read(site, content() if callable(content) else content)
    assert (result.status, words in result.err) == (2, True)
    assert site("cabling").json["right"] == 0


@pytest.mark.parametrize("planned", [True, False])
@pytest.mark.parametrize(
    "case", ["flapping-uplink", "host-ber", "host-reboot", "burn-in-load", "spine-down", "own-actions"]
)
def test_the_reference_cases(site, case, planned):
    folder = reference(f"cluster/samples/ufm/ufm-{case}")
    expected = json.loads((folder / "expected.json").read_text())
    site.edit(version=1, hosts=[{"name": name} for name in expected["hosts"]])
    if planned:
        site.write("cabling.yaml", site.text("fabric", "--from", folder, "--learn").out)
        site.edit(cabling="cabling.yaml")
    result = site("fabric", "--from", folder, "--events", next(folder.glob("event*")))
    answers = [" ".join(sorted(ends)) for ends in expected["links"]] + expected.get("switches", [])
    assert ([name for _, name in faulty(result)], list(result.hosts)) == (answers, expected["culprits"])
