"""Drains stack, and one person's resume does not end another's."""

import json

import pytest

from harness import RACKWAKE, await_event, host_entry
from hook_log import LOG, messages


def start_as(site, person, *arguments):
    """As under sudo: the command is root, in a namespace of its own, and the variable names the person."""
    return site.spawn("unshare", "--map-root-user", "env", f"SUDO_USER={person}", RACKWAKE, *arguments, "--json")


def run_as(site, person, *arguments):
    return site.finish(start_as(site, person, *arguments))


def drains(site, name="n1"):
    return [(drain["owner"], drain["reason"]) for drain in site("status", name).hosts[name].get("drains", [])]


BOTH = [("ann", "fan noise"), ("bob", "on the bench")]


def drain_twice(site):
    for person, reason in BOTH:
        assert run_as(site, person, "pool", "drain", "n1", "--reason", reason).status == 0


def test_both_drains_show_everywhere(site, pool):
    pool(1)
    site.edit(hooks=[LOG])
    drain_twice(site)
    drain_twice(site)
    assert drains(site) == BOTH
    summary = "fan noise (ann); on the bench (bob)"
    assert site("status").hosts["n1"]["drain_reason"] == summary
    for command in (["status"], ["why", "n1"]):
        out = site.text(*command).out
        assert "fan noise (ann, 20" in out and "on the bench (bob, 20" in out
    assert summary in site.text("power", "off", "n1").err
    told = [(each["previous"], each["state"], each["reason"], len(each["drains"])) for each in messages(site)]
    assert told == [("usable", "drained", "fan noise", 1), ("drained", "drained", summary, 2)]


def test_a_resume_ends_only_ones_own_drain_however_often_it_is_run(site, pool):
    pool(1)
    drain_twice(site)
    site("power", "off", "n1", "--yes")
    for person in ("cat", "ann", "ann"):
        result = run_as(site, person, "pool", "resume", "n1")
        assert (result.status, result.codes) == (1, {"n1": ["host.still-drained"]})
    assert drains(site) == BOTH[1:]
    site("power", "on", "n1", "--yes")
    site("up", "n1", "--yes")
    result = run_as(site, "ann", "pool", "resume", "n1", "--owner", "bob")
    assert (result.status, result.states) == (0, {"n1": "usable"})
    assert result.hosts["n1"]["changes"][0].startswith("ended the drain for: on the bench (bob, ")


def test_anyone_ends_the_drains_of_one_owner_and_a_reason_picks_one(site, pool):
    pool(1)
    for reason in ("fan noise", "new optic"):
        run_as(site, "ann", "pool", "drain", "n1", "--reason", reason)
    assert run_as(site, "ann", "pool", "resume", "n1", "--reason", "no such").status == 1
    run_as(site, "ann", "pool", "resume", "n1", "--reason", "fan noise")
    assert drains(site) == [("ann", "new optic")]
    assert run_as(site, "bob", "pool", "resume", "n1").states == {"n1": "usable"}


def test_the_last_drains_end_only_if_the_host_passes(site, pool):
    lab = pool(1)
    drain_twice(site)
    lab("fault", "n1", "failed-psu")
    assert site("pool", "resume", "n1", "--owner", "ann,bob").status == 1
    assert drains(site) == BOTH


@pytest.mark.parametrize("person", ["ann", "bob"])
def test_a_drain_made_during_a_resume_outlasts_it(site, pool, person):
    lab = pool(1)
    run_as(site, "ann", "pool", "drain", "n1", "--reason", "fan noise")
    site.edit(timeouts={"request": "10m", "bmc": "10m"})
    lab("fault", "n1", "busy-bmc")
    resume = start_as(site, "ann", "pool", "resume", "n1")
    await_event(site, "n1", "waiting for a busy BMC")
    run_as(site, person, "pool", "drain", "n1", "--reason", "on the bench")
    lab("repair", "n1", "busy-bmc")
    assert site.finish(resume).states == {"n1": "drained"}
    assert drains(site) == [(person, "on the bench")]


def test_the_journal_restores_each_drain_with_its_owner_and_reads_released_lines(site, pool):
    pool(2)
    run_as(site, "ann", "pool", "drain", "n1", "--reason", "fan noise")
    site.copy_ledger("site.db", "backup.db")
    drain_twice(site)
    before = site("status").hosts["n1"]["drains"]
    with open(site.directory / "site.drains", "a") as journal:
        journal.write("\n" + json.dumps({"host": "n2", "drain": "as 0.1.0 wrote it"}))
    site.delete_ledger()
    site.copy_ledger("backup.db", "site.db")
    site.edit(hosts=[{**host_entry(1), "name": "renamed"}, host_entry(2)])
    assert site("status").hosts["renamed"]["drains"] == before
    assert drains(site, "n2") == [("unknown", "as 0.1.0 wrote it")]
    assert run_as(site, "ann", "pool", "resume", "--all").states == {"renamed": "drained", "n2": "usable"}
