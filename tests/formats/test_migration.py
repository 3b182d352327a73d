"""Real ledgers of format 3 open whole. README.md says how they were made."""

import json
import os
import subprocess
import sys

import pytest

from fabrics import Fabric
from scenes import FABRIC, HERE, QUESTIONS, ask, kill_after_release, kill_while_writing, ledger_of, stop_clock

BOTH = pytest.mark.parametrize("commit", ["89e57e4", "dadf905"])
WRITE = ["forget", "--all"]  # opens the ledger to write, and finds nothing to change


def restore(site, name):
    with ledger_of(site) as ledger:
        ledger.executescript((HERE / f"{name}.sql").read_text())


def restore_pool(site, commit="89e57e4"):
    kept = json.loads((HERE / f"pool-{commit}.json").read_text())
    for name, text in kept["files"].items():
        site.write(name, text)
    site.content = json.loads(kept["files"]["site.yaml"])
    restore(site, f"pool-{commit}")
    stop_clock(site, kept["moment"])
    return kept


def rows(site, sql, *values):
    with ledger_of(site) as ledger:
        return ledger.execute(sql, values).fetchall()


def format_of(site):
    return rows(site, "PRAGMA user_version")[0][0]


def file_of(site):
    return (site.directory / "site.db").read_bytes()


@BOTH
def test_a_pool_gives_the_same_answers_before_and_after_its_migration(site, commit):
    kept = restore_pool(site, commit)
    before = file_of(site)
    for question in QUESTIONS:
        assert ask(site, question) == kept[question], question
    assert file_of(site) == before
    assert (site(*WRITE).status, format_of(site)) == (0, 4)
    for question in QUESTIONS:
        assert ask(site, question) == kept[question], question


@BOTH
def test_no_key_of_a_record_is_lost(site, commit):
    restore_pool(site, commit)
    old = {name: json.loads(details) for name, details in rows(site, "SELECT name, details FROM hosts")}
    site(*WRITE)
    columns = [name for _, name, *_ in rows(site, "PRAGMA table_info(hosts)")]
    for name, details in old.items():
        row = dict(zip(columns, rows(site, "SELECT * FROM hosts WHERE name = ?", name)[0], strict=True))
        ((text,),) = rows(site, "SELECT value FROM facts WHERE host = ? AND kind = 'details'", row["id"])
        ((shared,),) = rows(site, "SELECT value FROM peer_sets WHERE id = ?", row["peer_set"])
        shared, figures = json.loads(shared), map(float, row["figures"].split())
        traits = {key: next(figures) if value is None else value for key, value in shared["traits"].items()}
        hardware = {**row, "serial": row["seen_serial"], "uuid": row["seen_uuid"], "firmware": shared["firmware"]}
        new = {**row, **json.loads(text), "traits": traits}
        new["hardware"] = {key: hardware[key] for key in details["hardware"]}
        assert {key: new[key] for key in details} == details


def test_a_drain_gets_its_owner_and_time_from_its_event(site):
    restore_pool(site)
    host = site("why", "n3").hosts["n3"]
    (event,) = [event for event in host["history"] if event["kind"] == "drain"]
    assert host["drains"] == [{"owner": event["actor"], "reason": host["drain_reason"], "time": event["time"]}]


def test_the_migrated_tables_are_those_of_a_new_ledger(site):
    restore_pool(site)
    schema = "SELECT name, sql FROM sqlite_master ORDER BY name"
    site(*WRITE)
    migrated = rows(site, schema)
    assert rows(site, "PRAGMA foreign_key_check") == []
    site.delete_ledger()
    site(*WRITE, "--new-ledger")
    assert rows(site, schema) == migrated


def test_old_events_get_their_fields_and_an_outage_moves_to_its_switch(site):
    restore_pool(site)
    site(*WRITE)
    assert rows(site, "SELECT * FROM events WHERE kind = 'state' AND state IS NOT text") == []
    for action in ("opened", "closed"):
        events = "SELECT host, code, part FROM events WHERE kind = 'finding' AND action = ? ORDER BY 1, 2, 3"
        findings = f"SELECT host, code, part FROM findings WHERE {action} IS NOT NULL ORDER BY 1, 2, 3"
        assert rows(site, events, action) == rows(site, findings) != []
    repairs = "SELECT action, item ->> 'part' FROM events JOIN repairs ON repairs.id = repair WHERE host = 1"
    assert rows(site, repairs) == [("opened", "power supply"), ("closed", "power supply")]
    outages = (
        "SELECT subjects.kind, name, action, count(*) FROM events JOIN subjects ON subjects.id = subject"
        " JOIN event_hosts ON event = events.id GROUP BY 1, 2, 3 ORDER BY 3 DESC"
    )
    assert rows(site, outages) == [("switch", "leaf", "opened", 8), ("switch", "leaf", "closed", 8)]


@BOTH
def test_the_fabrics_faults_become_findings_and_keep_their_repairs(site, commit):
    kept = restore_pool(site, commit)
    site.edit(hooks=None)
    site(*WRITE)
    faults = (
        "SELECT kind, name, code, device, far_device, opened FROM findings JOIN subjects ON subjects.id = subject"
        " WHERE closed IS NULL ORDER BY findings.id"
    )
    (switch,), (link,) = rows(site, "SELECT opened FROM repairs WHERE id IN (5, 6) ORDER BY id")
    migrated = [
        ("switch", "c", "fabric.missing-switch", None, None, switch),
        ("link", "a:3", "fabric.missing-link", "a", "b", link),
    ]
    assert rows(site, faults) == migrated
    assert rows(site, "SELECT key FROM readings, json_each(readings.value) WHERE name = 'fabric'") == [("topology",)]
    site.write("saved/ibnetdiscover.txt", Fabric(FABRIC[:2], described=True).text())
    site("fabric", "--from", "saved")
    assert (rows(site, faults), ask(site, "repairs")) == (migrated, kept["repairs"])
    site.write("saved/ibnetdiscover.txt", Fabric(FABRIC, described=True).text())
    site("fabric", "--from", "saved")
    assert rows(site, faults) == rows(site, "SELECT * FROM repairs WHERE id IN (5, 6) AND closed IS NULL") == []


@BOTH
def test_waiting_messages_are_delivered_and_no_repair_opens_again(site, commit):
    restore_pool(site, commit)
    waiting = [message for (message,) in rows(site, "SELECT message FROM outbox")]
    site.write("mended", "")
    assert site("hooks", "send").json == {"hooks": []}
    assert sorted((site.directory / "messages").read_text().splitlines()) == sorted(waiting) != []


def test_an_old_waiver_that_has_ended_takes_its_host_out_at_the_next_run(site):
    restore_pool(site)
    site.edit(waivers=None)
    site("pool", "drain", "n1")
    assert rows(site, "SELECT state FROM hosts WHERE name = 'n5'") == [("faulted",)]


def test_several_runs_may_all_try_to_migrate_at_once(site):
    restore_pool(site)
    site.edit(hooks=None)
    runs = [site.start("pool", "drain", name) for name in ("n1", "n2", "n5", "n6")] + [site.start("pool", "rank")]
    assert [site.finish(run).status for run in runs] == [0] * 5
    assert list(site("status", "--in", "drained").hosts) == ["n1", "n2", "n3", "n5", "n6"]


HOLD_N1 = "import fcntl; fcntl.lockf(f := open('site.db-locks', 'w'), fcntl.LOCK_EX, 1, 1); print(flush=True); input()"


def test_the_ledger_is_not_migrated_under_an_old_run_and_can_still_be_read(site):
    kept = restore_pool(site)
    old_run = site.spawn(sys.executable, "-c", HOLD_N1, stdin=subprocess.PIPE)
    old_run.stdout.readline()
    before = file_of(site)
    result = site("pool", "drain", "n2")
    assert result.status == 2 and f"an older rackwake (process {old_run.pid}) is at work" in result.err
    kept["pool list"]["hosts"][0]["process"] = old_run.pid
    assert (ask(site, "pool list"), file_of(site)) == (kept["pool list"], before)
    old_run.communicate("\n")
    assert site("pool", "drain", "n2").states == {"n2": "drained"}


def test_a_user_who_may_not_write_the_file_can_read_it(site):
    kept = restore_pool(site)
    (site.directory / "site.db").chmod(0o444)
    if os.getuid() == 0:
        site.prefix = ["setpriv", "--bounding-set=-dac_override", *site.prefix]
    assert ask(site, "status") == kept["status"]
    result = site(*WRITE)
    assert (result.status, format_of(site)) == (2, 3) and "must be writable" in result.err


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("PRAGMA user_version = 1", "has format 1, which no release"),
        ("PRAGMA user_version = 2", "has format 2, which no release"),
        ("UPDATE site SET name = 'two'", "belongs to the site 'two'"),
        ("UPDATE hosts SET details = '{x' WHERE id = 8", "Restore a backup"),
        ("UPDATE repairs SET item = '{x'", "Restore a backup"),
        ("UPDATE readings SET value = json_remove(value, '$.faults[0].code')", "Restore a backup"),
    ],
)
def test_what_cannot_be_migrated_is_left_as_it_is(site, statement, words):
    restore_pool(site)
    rows(site, statement)
    before = file_of(site)
    for result in (site("status"), site(*WRITE)):
        assert (result.status, result.out) == (2, "") and words in result.err
    assert file_of(site) == before


def put_in_old_ledger(site, name):
    """Each lab makes its own keys and ids, so the old record gets those of the run that has just been killed."""
    keys = ["maas_id", "os_id", "ssh_key"]
    ours = dict(zip(keys, rows(site, f"SELECT {', '.join(keys)} FROM hosts")[0], strict=True))
    details = json.loads(rows(site, "SELECT value FROM facts WHERE kind = 'details'")[0][0])
    ours["bmc_certificate"] = details["bmc_certificate"]
    for key in ("id", "replaces", "maas_event", "consent_until"):
        ours[f"install.{key}"] = details["operation"].get(key)
    site.delete_ledger()
    restore(site, name)
    for key, value in ours.items():
        rows(site, "UPDATE hosts SET details = json_replace(details, ?, ?)", f"$.{key}", value)


def test_up_finishes_an_install_that_the_old_program_was_killed_in_with_no_second_erase(site, maas):
    lab = kill_while_writing(site, maas)
    put_in_old_ledger(site, "writing-89e57e4")
    assert (site("status").states, format_of(site)) == ({"n1": "installing"}, 3)
    result = site("up")
    assert (result.states, result.codes) == ({"n1": "usable"}, {})
    assert (lab["n1"]["installs"], lab["n1"]["netboots"]) == (1, 2)


def test_up_finishes_a_reprovision_whose_release_the_old_program_did_not_note(site, maas):
    lab = kill_after_release(site, maas)
    put_in_old_ledger(site, "released-89e57e4")
    assert (site("up").states, lab["n1"]["installs"]) == ({"n1": "usable"}, 2)
