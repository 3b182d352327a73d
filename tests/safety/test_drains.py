"""A drain belongs to the machine, and only `pool resume` ends it."""

import pytest

from harness import host_entry, technician, wait_for


def reason(site, name):
    return site("status", name).hosts[name].get("drain_reason")


def restore(site):
    site.delete_ledger()
    site.copy_ledger("backup.db", "site.db")


@pytest.mark.parametrize("command", [["watch", "--once"], ["up"], ["validate"]])
def test_a_drain_that_maas_missed_reaches_it_with_the_next_run(site, maas, command):
    lab = maas()
    site("up")
    lab("fault", "maas", "down")
    assert site("pool", "drain", "n1").codes == {"n1": ["mirror.stale"]}
    lab("repair", "maas", "down")
    site(*command)
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("default", ["rackwake-drained"])


@pytest.mark.parametrize("new_board", [False, True])
def test_a_drain_reaches_the_machine_of_a_host_that_was_adopted(site, maas, new_board):
    lab = maas()
    site("up")
    site.delete_ledger()
    if new_board:
        lab("replace", "n1", "board")
        technician(site, 1, "On")
    else:
        site.edit(hosts=[{"name": "n1", "address": "10.77.1.1"}])
    wait_for(lambda: site("adopt", "n1").status == 0)
    assert site("pool", "drain", "n1").codes == {}
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("default", ["rackwake-drained"])


def test_a_resume_that_maas_missed_is_not_undone_by_its_tag(site, maas):
    lab = maas()
    site("up")
    site("pool", "drain", "n1")
    lab("fault", "maas", "down")
    assert site("pool", "resume", "n1").states == {"n1": "usable"}
    lab("repair", "maas", "down")
    assert site("up").states == {"n1": "usable"}
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("usable", [])


def test_a_restored_or_lost_ledger_gets_its_drains_from_the_journal(site, pool):
    pool(3)
    site.copy_ledger("site.db", "backup.db")
    site("pool", "drain", "n[1-2]", "--reason", "bench")
    site("pool", "resume", "n2")
    site.edit(hosts=[{**host_entry(1), "name": "renamed"}, host_entry(2), host_entry(3)])
    with open(site.directory / "site.drains", "a") as journal:
        journal.write('\n{"host": "n3", "dra\0\0')
    restore(site)
    assert (list(site("pool", "list").hosts), reason(site, "renamed")) == (["n2", "n3"], "bench")
    site.delete_ledger()
    assert site("adopt", "--all").states == {"renamed": "drained", "n2": "usable", "n3": "usable"}
    assert site("pool", "resume", "renamed").states == {"renamed": "usable"}
    restore(site)
    assert len(site("pool", "list").hosts) == 3


def test_without_the_journal_the_tag_in_maas_keeps_the_drain(site, maas):
    lab = maas()
    site("up")
    site.copy_ledger("site.db", "backup.db")
    site("pool", "drain", "n1")
    site("power", "off", "n1", "--yes")
    (site.directory / "site.drains").unlink()
    restore(site)
    assert site("up", "n1").states == {"n1": "drained"}
    assert (lab["n1"]["power"], lab.machines["n1"]["tags"]) == ("off", ["rackwake-drained"])
    site.delete_ledger()
    (site.directory / "site.drains").unlink()
    site("power", "on", "n1")
    assert site("adopt", "n1").states == {"n1": "drained"}


def test_a_drain_that_cannot_be_journalled_says_so(site, pool):
    pool(1)
    (site.directory / "site.drains").symlink_to("missing/site.drains")
    result = site("pool", "drain", "n1")
    assert (result.status, result.states) == (1, {"n1": "drained"}) and "site.drains" in result.hosts["n1"]["error"]


def test_a_host_with_ssh_alone_keeps_its_drain_under_a_new_name(site, rack):
    rack(1, installed=True)
    site.edit(hosts=[{"name": "n1", "address": "10.77.1.1"}])
    site("adopt", "n1")
    site("pool", "drain", "n1", "--reason", "bench")
    site.edit(hosts=[{"name": "renamed", "address": "10.77.1.1"}])
    assert site("adopt", "renamed").states == {"renamed": "drained"}


def test_a_host_that_was_never_contacted_keeps_its_drain_under_a_new_name(site, rack):
    lab = rack(1)
    site("pool", "drain", "n1", "--reason", "bench")
    site.edit(hosts=[{**host_entry(1), "name": "renamed"}])
    assert (site("up").states, lab.writes("n1")) == ({"renamed": "drained"}, [])


def test_a_machine_that_is_recognised_only_at_its_first_contact_stays_drained_and_off(site, pool):
    lab = pool(1)
    site("pool", "drain", "n1", "--reason", "bench")
    site("power", "off", "n1", "--yes")
    site.edit(hosts=[{**host_entry(1), "name": "renamed", "bmc": "[::ffff:127.77.0.1]", "address": "10.77.2.1"}])
    for command in (["power", "on"], ["up"]):
        assert site(*command).states == {"renamed": "drained"}
    assert (lab["n1"]["power"], reason(site, "renamed")) == ("off", "bench")
