"""The `severity` key."""

import pytest

from harness import host_entry

NOT_OF_CHECKS = ["host.in-use", "ssh.key-changed", "boot.no-dhcp", "erase.incomplete", "cabling.repair"]


def watch(site):
    return site("watch", "--once", "--clean-rounds", "1")


def test_one_unplugged_supply_need_not_drain_a_host_but_the_loss_of_both_does(site, pool):
    lab = pool(2)
    site.edit(severity={"bmc.psu": "warn"})
    lab("fault", "n1", "unplugged-psu")
    lab("fault", "n2", "failed-psu")
    lab("fault", "n2", "failed-first-psu")
    watch(site)
    status = site("status")
    assert status.states == {"n1": "usable", "n2": "faulted"}
    assert status.codes["n2"] == ["bmc.psu", "bmc.psu", "bmc.power-short"]
    finding = status.finding("n1")
    assert finding["result"] == "warn"
    assert finding["message"] == "has no input power [the site file sets its severity to warn]"
    assert [repair["hosts"] for repair in site("repairs").json["repairs"]] == [["n2"]]


def test_open_findings_follow_the_file_at_once(site, pool):
    pool(1)("fault", "n1", "failed-psu")
    watch(site)
    site.edit(severity={"bmc.psu": "warn"})
    assert site("status").finding("n1")["result"] == "warn"
    watch(site)
    assert site("status").states == {"n1": "usable"}
    site.edit(severity=None)
    status = site("status")
    assert (status.states, status.finding("n1")["result"]) == ({"n1": "faulted"}, "fail")
    assert "severity" not in status.finding("n1")["message"] and site.text("pool", "list").out == ""


def test_a_host_goes_over_its_profile_and_that_over_the_site(site, pool):
    lab = pool(3)
    site.edit(
        severity={"bmc.psu": "warn", "bmc.fan": "warn"},
        profiles={"p": {"severity": {"bmc.psu": "default"}}, "q": {"extends": "p", "severity": {"bmc.clock": "fail"}}},
        hosts=[host_entry(1, severity={"bmc.psu": "warn"}), host_entry(2), host_entry(3, profile="q")],
    )
    for fault in (["failed-psu"], ["failed-fan"], ["bmc-clock", "900"]):
        lab("fault", "n[1-3]", *fault)
    watch(site)
    failures = {
        name: [finding["code"] for finding in host["findings"] if finding["result"] == "fail"]
        for name, host in site("status").hosts.items()
    }
    assert failures == {"n1": [], "n2": ["bmc.psu"], "n3": ["bmc.psu", "bmc.clock"]}


def test_raising_a_code_that_every_host_has_does_not_empty_the_pool(site, pool):
    pool(5)("fault", "n[1-5]", "bmc-clock", "900")
    watch(site)
    site.edit(severity={"bmc.clock": "fail"}, waivers=[{"hosts": "n5", "code": "bmc.clock", "reason": "no NTP"}])
    status = site("status")
    assert [status.finding(name)["result"] for name in ("n1", "n5")] == ["fail", "warn"]
    assert status.finding("n1")["message"].endswith("[the site file sets its severity to fail]")
    assert "failed together" in watch(site).err
    assert len(site("pool", "list").hosts) == 2
    site.edit(severity=None)
    assert site("status").finding("n1")["result"] == "warn"
    watch(site)
    assert len(site("pool", "list").hosts) == 5


@pytest.mark.parametrize(
    ("code", "level", "complaint"),
    [
        ("bmc.psus", "warn", "did you mean 'bmc.psu'?"),
        ("bmc.psu", "wran", "warn"),
        ("bmc.psu", "pass", "fail"),
        ("bmc.power-short", "warn", "may lose power"),
        ("peers.slow", "fail", "never stops one"),
        ("mine.failed", "warn", "exit status"),
        *[(code, "warn", "never taken for healthy") for code in ("ssh.unreachable", "gpu.unknown", "bmc.not-found")],
        *[(code, "warn", "only the findings of checks") for code in NOT_OF_CHECKS],
    ],
)
def test_a_severity_that_cannot_hold_is_refused(site, code, level, complaint):
    site.edit(version=1, hosts=[{"name": "n1"}], severity={code: level})
    at_top = site.text("check")
    site.edit(severity=None, profiles={"unused": {"severity": {code: level}}})
    for result in (at_top, site.text("check")):
        assert result.status == 2 and "site.yaml:" in result.err and complaint in result.err


def test_a_failed_erase_cannot_be_waived_either(site):
    site.edit(version=1, hosts=[{"name": "n1"}], waivers=[{"hosts": "n1", "code": "erase.incomplete", "reason": "x"}])
    assert "erase.incomplete cannot be waived" in site.text("check").err
