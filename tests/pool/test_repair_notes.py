"""`repairs open`, `note` and `close`."""

import csv
import io
import tarfile

import pytest

from harness import await_event, plan_cables
from hook_log import LOG, messages


def items(site, *arguments):
    return site("repairs", *arguments).json["repairs"]


def notes(item):
    return [(note["kind"], note["text"]) for note in item.get("notes", [])]


def test_a_repair_opened_by_hand_keeps_its_host_out_until_it_is_closed(site, maas):
    lab = maas(1)
    site("up")
    opened = site("repairs", "open", "n1", "--reason", "wrong sums in job 7", "--part", "gpu")
    assert (opened.status, opened.states, lab.machines["n1"]["pool"]) == (0, {"n1": "faulted"}, "default")
    for command in (["up"], ["adopt", "n1"], ["watch", "--once"], ["reprovision", "n1", "--yes"]):
        assert site(*command).codes == {"n1": ["host.repair"]}
    ((number, part, evidence),) = [(item["id"], item["part"], item["evidence"]) for item in items(site)]
    assert (number, part, site("pool", "list").hosts) == (1, "GPU", {}) and "wrong sums in job 7" in evidence
    closed = site("repairs", "close", "n1", "--did", "reseated it")
    assert (closed.status, closed.states, lab.machines["n1"]["pool"]) == (0, {"n1": "usable"}, "usable")
    assert (items(site), notes(*items(site, "--closed"))) == ([], [("did", "reseated it")])


def test_closing_lets_in_no_host_whose_fault_a_check_still_finds(site, pool):
    lab = pool(1)
    lab("fault", "n1", "failed-psu")
    site("watch", "--once")
    site("repairs", "open", "n1", "--part", "power supply", "--reason", "it smells")
    early = site("repairs", "close", "1", "--did", "new cord")
    assert (early.status, early.codes, site("pool", "list").hosts) == (1, {"n1": ["bmc.psu"]}, {})
    lab("repair", "n1", "failed-psu")
    assert site("repairs", "close", "#1", "--did", "new supply").states == {"n1": "usable"}
    assert notes(*items(site, "--closed")) == [("note", "it smells"), ("did", "new cord"), ("did", "new supply")]


def test_a_host_that_is_off_for_its_repair_waits_for_up(site, pool):
    pool(1)
    site("repairs", "open", "n1", "--reason", "loose riser")
    site("power", "off", "n1", "--yes")
    closed = site("repairs", "close", "n1", "--did", "reseated it")
    assert (closed.status, closed.states, items(site)) == (0, {"n1": "installed"}, [])


def test_a_repair_that_is_opened_while_another_run_holds_the_host_outlasts_that_run(site, pool):
    lab = pool(1)
    site.edit(timeouts={"request": "10m", "bmc": "10m"})
    lab("fault", "n1", "busy-bmc")
    run = site.start("up")
    await_event(site, "n1", "waiting for a busy BMC")
    opened = site("repairs", "open", "n1", "--reason", "smoke")
    assert (opened.status, opened.json["repairs"][0]["id"], site("pool", "list").hosts) == (0, 1, {})
    lab("repair", "n1", "busy-bmc")
    assert site.finish(run).codes == {"n1": ["host.repair"]}
    assert site("pool", "list").hosts == {}


def test_notes_show_everywhere_as_text_with_who_and_when(site, pool):
    lab = pool(1)
    site.edit(hooks=[LOG])
    lab("fault", "n1", "failed-psu")
    site("watch", "--once")
    text = "RMA 4711 <b>|\x1b[2J"
    assert site("repairs", "note", "n1", "--text", text).status == 0
    (note,) = items(site)[0]["notes"]
    assert (messages(site)[-1]["event"], messages(site)[-1]["repair"]["notes"]) == ("repair-noted", [note])
    line = f"{note['time']} {note['actor']}, note: RMA 4711"
    assert line + " <b>|\\x1b[2J" in site.text("repairs").out
    assert line + " \\<b\\>\\|" in site.text("repairs", "--format", "markdown").out
    assert next(csv.DictReader(io.StringIO(site.text("repairs", "--format", "csv").out)))["notes"].startswith(line)
    assert f"{note['actor']}  repair 1, note: RMA 4711" in site.text("why", "n1").out
    site("repairs", "bundle", "n1")
    with tarfile.open(site.directory / "n1.tar.gz") as bundle:
        assert all(b"RMA 4711" in bundle.extractfile(f"n1/{name}").read() for name in ("repairs.json", "timeline.txt"))

    lab("repair", "n1", "failed-psu")
    site("up")
    assert site("repairs", "close", "1", "--did", "new supply").status == 0
    assert (messages(site)[-1]["event"], notes(messages(site)[-1]["repair"])[-1]) == (
        "repair-closed",
        ("did", "new supply"),
    )


def test_a_switch_or_a_link_is_named_as_in_the_plan(site, pool):
    pool(2, cables=["leaf:Eth[1-2]"])
    plan_cables(site, ("n[1-2]:NIC.1", "leaf:Eth[1-2]"), ("leaf:Eth48", "spine:Eth1"))
    assert site("repairs", "open", "leaf", "spine:Ethernet1", "leaf:Eth2", "--reason", "bent").status == 0
    site("up")
    assert sorted((item["device"], item["part"]) for item in items(site)) == [
        ("leaf", "cable"),
        ("leaf", "switch"),
        ("n2", "cable"),
    ]
    assert list(site("pool", "list").hosts) == ["n1"]
    for left, name in ((2, "leaf:Eth48"), (1, "leaf"), (0, "n2:NIC.1")):
        assert (site("repairs", "close", name, "--did", "mended").status, len(items(site))) == (0, left)
    assert list(site("pool", "list").hosts) == ["n1", "n2"]


def test_bad_requests_change_nothing(site, pool):
    pool(2)
    for part in ("GPU", "drive"):
        site("repairs", "open", "n1", "--part", part, "--reason", "odd")
    before = items(site)
    for arguments, words in [
        (["open", "n2"], "--reason TEXT"),
        (["open", "--reason", "x"], "names or a selector"),
        (["open", "", "--reason", "x"], "empty"),
        (["open", "n2", "n9", "--reason", "x"], "'n9' is no host"),
        (["open", "n2", "--reason", " "], "from 1 to 500"),
        (["open", "n2", "--reason", "x", "--part", "flux"], "--part takes"),
        (["note", "n1", "--did", "x"], "usage"),
        (["note", "1", "99", "--text", "x"], "no repair 99"),
        (["close", "n1", "--did", "x"], "several open repairs"),
        (["close", "n2", "--did", "x"], "no such repair"),
        (["n1", "--did", "x"], "only with `repairs close`"),
    ]:
        result = site("repairs", *arguments)
        assert result.status == 2 and words in result.err, arguments
    assert items(site) == before
    one = site("repairs", "close", "--in", "faulted", "--part", "gpu", "--did", "x")
    assert (one.states, [item["part"] for item in items(site)]) == ({"n1": "faulted"}, ["drive"])


@pytest.mark.parametrize("name", ["open", "close"])
def test_a_host_may_be_called_like_a_verb(site, name):
    site.edit(version=1, hosts=[{"name": name}, {"name": "n2"}])
    site("repairs", "open", f"{name},n2", "--reason", "dented", "--new-ledger")
    assert [item["device"] for item in items(site, name)] == [name]
    assert site("repairs", "close", name, "--did", "hammered").status == 0
