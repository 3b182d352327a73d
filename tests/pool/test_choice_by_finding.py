"""--finding, which chooses the hosts for which `status` shows a code."""

import os
import pty

import pytest

from harness import RACKWAKE


def chosen(site, codes, *more):
    return list(site("status", "--finding", codes, *more).hosts)


def test_only_the_hosts_with_bios_drift_are_restarted(site, pool):
    lab = pool(3)
    lab("fault", "n3", "clock", "600")
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}})
    site("up", "n[1-2]")
    site("validate", "n3")
    assert chosen(site, "bios.drift") == ["n1", "n2"]
    assert chosen(site, "Bios.Drift, clock.skew") == chosen(site, "bios.drift", "--finding", "clock.skew")
    assert chosen(site, "bios.drift,clock.skew", "n[2-3]") == ["n2", "n3"]
    assert chosen(site, "bios.drift,clock.skew", "--in", "faulted") == ["n3"]
    assert site.text("pool", "list", "--finding", "bios.drift").out == "n1\nn2\n"

    erase = site("reprovision", "--finding", "bios.drift", "--yes")
    assert erase.status == 2 and "name the hosts, or give --all" in erase.err
    result = site("up", "--reboot", "--finding", "bios.drift", "--yes")
    assert (result.states, result.codes) == ({"n1": "usable", "n2": "usable"}, {})
    assert ["On" in lab.writes(name) for name in ("n1", "n2", "n3")] == [True, True, False]
    again = site.text("up", "--reboot", "--finding", "bios.drift")
    assert (again.status, again.out) == (0, "No host was chosen.\n")


def test_a_finding_that_closes_before_the_host_is_locked_leaves_it_out(site, pool):
    lab = pool(1)
    lab("fault", "n1", "clock", "600")
    site("validate")
    lab("repair", "n1", "all")
    ours, theirs = pty.openpty()
    run = site.spawn(RACKWAKE, "power", "off", "--all", "--finding", "clock.skew", "--json", stdin=theirs)
    assert any("LAB0001" in line for line in run.stderr)
    assert site("validate").states == {"n1": "usable"}
    os.write(ours, b"y\n")
    result = site.finish(run)
    assert (result.hosts, lab.writes("n1")) == ({}, [])


def test_a_finding_that_the_run_closes_itself_does_not_leave_a_queueing_host_out(site, maas):
    lab = maas(3)
    site.edit(profiles={"p": {"root_disk": {"serial": "MISTYPED"}}}, limits={"first_failures": 9})
    assert site("up").codes == {name: ["install.no-disk"] for name in lab.hosts}
    site.edit(profiles={"p": {"root_disk": {"serial": "BOOT"}}}, limits={"installs": 1})
    assert list(site("up", "--finding", "install.no-disk").states.values()) == ["usable"] * 3


def test_findings_that_exist_only_in_a_result(site, pool):
    pool([{"firmware": {"CPLD": "2" if i == 3 else "1"}} for i in range(12)])
    assert site("status").codes == {"n4": ["peers.odd"]}
    assert list(site("validate", "--finding", "peers.odd").hosts) == ["n4"]


@pytest.mark.parametrize(
    ("codes", "words"),
    [
        ("bios.drfit", "there is no code 'bios.drfit'; did you mean 'bios.drift'?"),
        ("mine.failed", "there is no code 'mine.failed'"),
        ("bios.drift,", "there is no code ''"),
        ("", "the list of findings is empty"),
    ],
)
def test_a_code_that_no_host_can_have_is_a_mistake(site, codes, words):
    site.edit(version=1, hosts=[{"name": "n1"}])
    assert "there is no ledger" in site("status", "--finding", "bios.drift").err
    site("pool", "drain", "n1", "--reason", "to start the ledger")
    result = site("status", "--finding", codes)
    assert result.status == 2 and words in result.err
