"""Eight weeks in the life of the simulated site, by a faked wall clock."""

import itertools
import json
import random

import pytest
import yaml

from harness import ENVIRONMENT, FakeClock
from simulated_site import CODES, keep_racks, start

WEEKS = 8
# When the repeat offenders fail. Their last faults are not the site's last, so that age alone does not rank them.
BAD_WEEKS = (0, 2, 3, 5)
# Each fault, with the part that mends it, if any.
FAULTS = {
    "failed-psu": None,
    "narrow-link": "board",
    "gpu-ecc": "gpu",
    "gpu-remap": None,
    "nvlink-down": "gpu",
    "ib-down": None,
    "missing-drive": "drive",
    "worn-drive": "drive",
    "lost-memory": None,
    "dead-service": None,
}


@pytest.mark.slow
@pytest.mark.long
def test_eight_weeks_of_three_racks(site, monkeypatch):
    play(site, monkeypatch, weekly=6, racks=3)


@pytest.mark.seeds
def test_eight_weeks_of_511_hosts(site, monkeypatch):
    play(site, monkeypatch, weekly=15)


def play(site, monkeypatch, weekly, racks=None):
    """Each week, `weekly` hosts fail and are repaired."""
    clock = FakeClock(site)
    for name, value in clock.settings.items():  # for the lab too
        monkeypatch.setitem(ENVIRONMENT, name, value)
    dice = random.Random(8)
    with start(site, quick=True, faults=False) as lab:
        site.content = yaml.safe_load((site.directory / "site.yaml").read_text())
        if racks:
            keep_racks(site, racks)
        hosts = set(site("up").hosts)
        site.edit(hooks=[{"name": "log", "command": "cat >>repairs", "events": ["repair-opened", "repair-closed"]}])
        offenders = set(dice.sample(sorted(hosts), 3))
        others = dice.sample(sorted(hosts - offenders), WEEKS * weekly - len(BAD_WEEKS) * len(offenders))
        kinds = itertools.cycle(FAULTS)
        injected = []

        for week in range(WEEKS):
            clock.set_day(7 * week + 5)
            failing = sorted(offenders) if week in BAD_WEEKS else []
            faults = {host: next(kinds) for host in failing + [others.pop() for _ in range(weekly - len(failing))]}
            for host, fault in faults.items():
                lab("fault", host, fault)
            injected += faults
            site.text("watch", "--once", "--report", "site.html")
            assert set(site.text("pool", "list").out.split()) == hosts - set(faults)
            repairs = site("repairs").json["repairs"]
            assert sorted(item["device"] for item in repairs) == sorted(faults)
            codes = {**CODES, "missing-drive": "disks.missing"}
            assert [item for item in repairs if codes[faults[item["device"]]] not in item["evidence"]] == []

            clock.set_day(7 * week + 7)
            lab("repair", ",".join(faults), "all")
            with_new_parts = [host for host, fault in faults.items() if FAULTS[fault]]
            for host in with_new_parts:
                which = [lab[host]["disks"][-1]["serial"]] if FAULTS[faults[host]] == "drive" else []
                lab("replace", host, FAULTS[faults[host]], *which)
            returned = site("up", ",".join(with_new_parts), "--replaced").hosts
            assert all(
                returned[host]["replaced"][-1]["part"].lower() == FAULTS[faults[host]] for host in with_new_parts
            )
            site.text("watch", "--in", "faulted,installed", "--rounds", "3", "--interval", "10ms")
            assert set(site.text("pool", "list").out.split()) == hosts

        heard = [json.loads(line) for line in (site.directory / "repairs").read_text().splitlines()]
        for event in ("repair-opened", "repair-closed"):
            assert sorted(one["repair"]["device"] for one in heard if one["event"] == event) == sorted(injected)
        assert {host["installs"] for name, host in lab.hosts.items() if name in hosts} == {1}
        ranking = site("pool", "rank").json["hosts"]
        assert (
            {host["name"] for host in ranking[-3:]}
            == {host["name"] for host in ranking if host["repeat_offender"]}
            == offenders
        )
        assert {host["name"]: host["faults"] for host in ranking} == {host: injected.count(host) for host in hosts}
        assert ranking[0]["clean_seconds"] // 86400 == 7 * WEEKS
        picked = set(site("pool", "pick", len(hosts) - 11).hosts)
        assert len(picked) == len(hosts) - 11 and not picked & offenders
