"""Trouble on the machine that rackwake runs on: its disk, its ledger, its clock and its limits."""

import subprocess

import pytest

from harness import RACKWAKE, FakeClock, wait_for

# The ledger is on a small filesystem of its own, which fills once the run is under way.
FILLS_UP = """
mkdir small && mount -t tmpfs -o size=8M none small || exit 99
"$1" up --state small/site.db 2>first.log &
until grep -q commissioning first.log; do sleep 0.01; done
cat /dev/zero >small/junk 2>/dev/null
wait $!; echo "first $?"
"$1" up --state small/site.db 2>second.log; echo "second $?"
rm small/junk
"$1" up --state small/site.db >/dev/null; echo "third $?"
"""


def test_a_full_disk_ends_the_run_and_the_next_goes_on(site, maas):
    lab = maas(3)
    result = site.finish(site.spawn("unshare", "--mount", "sh", "-c", FILLS_UP, "sh", RACKWAKE))
    assert result.out.split() in (["first", "1", "second", status, "third", "0"] for status in "12")
    for log in ("first.log", "second.log"):
        assert "See whether its disk is full" in (site.directory / log).read_text()
    assert {host["installs"] for host in lab.hosts.values()} == {1}


@pytest.mark.parametrize("read_only", ["site.db", "."])
def test_a_read_only_ledger_stops_a_run_before_it_touches_a_host(site, pool, read_only):
    lab = pool(1)
    before = (site.directory / "site.db").read_bytes()
    (site.directory / read_only).chmod(0o555)
    result = site("power", "off", "n1", "--yes")
    (site.directory / read_only).chmod(0o755)
    assert result.status == 2 and "must be writable" in result.err
    assert (lab.writes("n1"), (site.directory / "site.db").read_bytes()) == ([], before)
    assert site("validate").states == {"n1": "usable"}


DAMAGE = {
    "header": lambda good: bytes(100) + good[100:],
    "cut short": lambda good: good[: len(good) // 2],
    "last page": lambda good: good[:-4096] + b"\xff" * 4096,
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_ledger_is_left_as_it_is_and_a_backup_restores_it(site, pool, kind):
    lab = pool(2)
    site("pool", "drain", "n2", "--reason", "kept")
    ledger = site.directory / "site.db"
    subprocess.run(["sqlite3", "site.db", ".backup backup.db"], cwd=site.directory, check=True)
    ledger.write_bytes(damaged := DAMAGE[kind](ledger.read_bytes()))
    result = site("power", "off", "n1", "--yes")
    assert result.status == 2 and "Restore a backup" in result.err
    assert (lab.writes("n1"), ledger.read_bytes()) == ([], damaged)
    site.delete_ledger()
    ledger.write_bytes((site.directory / "backup.db").read_bytes())
    assert site("up").states == {"n1": "usable", "n2": "drained"}


def test_a_garbled_record_stops_every_reader_of_it_with_the_same_advice(site, pool):
    pool(2)
    subprocess.run(
        ["sqlite3", "site.db", "UPDATE facts SET value = '{x' WHERE host = 2"], cwd=site.directory, check=True
    )
    for command in (["status", "--json"], ["why", "n2"], ["pool", "export"], ["cabling"]):
        result = site.text(*command)
        assert (result.status, result.out) == (2, "") and "Restore a backup" in result.err


def fake_our_clock(site):
    clock = FakeClock(site)
    site.prefix += ["env", *(f"{name}={value}" for name, value in clock.settings.items())]
    return clock


@pytest.mark.parametrize("day", [-3, 3])
def test_a_jump_of_our_clock_in_a_run_ends_no_wait_and_repeats_no_install(site, maas, day):
    lab = maas(3, timing={"deploy": "3s"})
    clock = fake_our_clock(site)
    run = site.start("up")
    wait_for(lambda: "Deploying" in [machine["status"] for machine in lab.machines.values()])
    clock.set_day(day)
    clock.set_day(0)
    assert {code for codes in site.finish(run).codes.values() for code in codes} <= {"clock.skew"}
    assert site("up").status == 0
    assert {host["installs"] for host in lab.hosts.values()} == {1}

    clock.set_day(day)
    result = site("validate")
    assert "failed together" in result.json["alarms"][0] and set(result.states.values()) == {"usable"}


def test_with_few_descriptors_it_runs_narrower(site, maas):
    lab = maas(24, bmc={"latency": "5ms"})
    site.edit(install={"maas": {"requests": 8}}, hooks=[{"name": "log", "command": "cat >/dev/null"}])
    site.prefix += ["prlimit", "--nofile=100"]
    result = site("up")
    assert (result.status, result.codes, {host["installs"] for host in lab.hosts.values()}) == (0, {}, {1})
