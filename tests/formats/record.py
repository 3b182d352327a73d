"""Writes the ledgers in this folder, with the rackwake and the lab of an old commit. See README.md."""

import json
import os
import time

import pytest

from scenes import HERE, QUESTIONS, ask, kill_after_release, kill_while_writing, ledger_of, live_a_while, stop_clock

COMMIT = os.environ["COMMIT"]


def dump(site, scene):
    with ledger_of(site) as ledger:
        assert ledger.execute("SELECT DISTINCT actor FROM events").fetchall() == [("nobody",)]  # the lab's user
        lines = [
            f"PRAGMA {name} = {ledger.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("journal_mode", "application_id", "user_version")
        ]
        text = "\n".join([*lines, *ledger.iterdump(), ""])
    assert str(site.directory) not in text
    (HERE / f"{scene}-{COMMIT}.sql").write_text(text)


def test_pool(site, rack):
    live_a_while(site, rack)
    dump(site, "pool")
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 86400))
    stop_clock(site, moment)
    paths = [site.directory / name for name in ("site.yaml", "cabling.yaml", "site.drains")]
    kept = {
        "moment": moment,
        "files": {path.name: path.read_text() for path in paths if path.exists()},
        **{question: ask(site, question) for question in QUESTIONS},
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in kept.items()]
    (HERE / f"pool-{COMMIT}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


@pytest.mark.parametrize(("scene", "play"), [("writing", kill_while_writing), ("released", kill_after_release)])
def test_killed(site, maas, scene, play):
    play(site, maas)
    dump(site, scene)
