"""Draining, resuming, and `watch`."""

import signal

import pytest

from harness import PASSWORD, RACKWAKE, wait_for


def usable(site):
    return site.text("pool", "list").out.split()


def test_only_resume_ends_a_drain_and_it_validates_first(site, pool):
    lab = pool(2)
    drained = site("pool", "drain", "n1", "--reason", "fan noise")
    assert (drained.status, drained.states, drained.hosts["n1"]["drain_reason"]) == (0, {"n1": "drained"}, "fan noise")
    for command in (["validate"], ["up"], ["up", "n1"], ["watch", "--once", "--clean-rounds", "1"], ["adopt", "n1"]):
        assert site(*command).status == 0
        assert usable(site) == ["n2"]
    assert "pool resume n1" in site("why", "n1").hosts["n1"]["next"]

    lab("fault", "n1", "failed-psu")
    refused = site("pool", "resume", "n1")
    assert (refused.status, refused.states, refused.codes) == (1, {"n1": "drained"}, {"n1": ["bmc.psu"]})
    lab("repair", "n1", "all")
    assert site("pool", "resume", "--all").states == {"n1": "usable"}
    history = [event["text"] for event in site("pool", "history", "n1").hosts["n1"]["history"]]
    assert history[2:4] == ["drained for: fan noise", "drained"] and {"resumed", "usable"} <= set(history[-3:])


def test_up_on_the_whole_site_does_not_power_on_a_drained_host(site, pool):
    lab = pool(1)
    site("pool", "drain", "n1", "--reason", "open on the bench")
    site("power", "off", "n1", "--yes")
    assert (site("up").states, lab["n1"]["power"]) == ({"n1": "drained"}, "off")


def test_a_drain_outlives_a_reinstall_and_maas_shows_it(site, maas):
    lab = maas()
    site("up")
    site("pool", "drain", "n1")
    assert site("reprovision", "n1", "--yes").states == {"n1": "drained"}
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("default", ["rackwake-drained"])
    site("pool", "resume", "n1")
    assert (lab.machines["n1"]["pool"], lab.machines["n1"]["tags"]) == ("usable", [])


def test_a_host_leaves_in_one_round_and_returns_after_three_clean_ones_in_a_row(site, pool):
    lab = pool(2)
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}})
    states = []
    for faulty in (True, False, False, True, False, False, False):
        lab("fault", "n1", "clock", "600" if faulty else "0")
        states.append(site("watch", "--once").states["n1"])
    assert states == ["faulted", "installed", "installed", "faulted", "installed", "installed", "usable"]
    assert (lab.writes("n1"), lab["n1"]["boots"]) == ([], 1)


def test_trouble_that_creeps_over_the_hosts_raises_the_alarm_too(site, pool):
    lab = pool(8)
    for host in ("n1", "n2", "n3"):
        lab("fault", host, "clock", "600")
        result = site("watch", "--once")
    assert "(n3), with clock.skew (after 2 others" in result.json["alarms"][0]
    assert usable(site) == [f"n{i}" for i in range(3, 9)]
    assert "n3" not in site("pool", "pick", "5").hosts
    assert site("watch", "--once", "--remove-failed").states["n3"] == "faulted"
    lab("fault", "n4", "clock", "600")
    assert site("watch", "--once").states["n4"] == "faulted"


def test_one_alarm_over_many_rounds_and_nobody_is_removed(site, pool):
    pool(4)
    site.edit(ssh={"user": "nobody"})
    result = site.text("watch", "--rounds", "4", "--interval", "10ms")
    assert (result.status, result.err.count("ALARM"), len(usable(site))) == (1, 1, 4)


def test_a_bmc_that_refused_a_login_is_left_alone(site, pool):
    lab = pool(1)
    lab("fault", "n1", "wrong-password")
    site.text("watch", "--rounds", "3", "--interval", "10ms")
    lab("fault", "n1", "clock", "600")
    assert site("watch", "--once").codes == {"n1": ["bmc.login", "clock.skew"]}
    assert lab["n1"]["refused_logins"] == 1
    lab("repair", "n1", "all")
    site.edit(timeouts={"login_rest": "10ms"})
    assert site("watch", "--once").codes == {}


def test_it_runs_beside_other_commands_outlives_a_bad_edit_and_keeps_the_page_fresh(site, pool):
    lab = pool(2, bmc={"latency": "30ms"})
    log, page = site.directory / "watch.log", site.directory / "site.html"
    with open(log, "w") as file:
        watch = site.spawn(RACKWAKE, "watch", "--interval", "300ms", "--report", page, stdout=file, stderr=file)
    wait_for(page.exists)
    assert [site("pool", verb, "n2").status for verb in ("drain", "resume", "drain")] == [0, 0, 0]
    site.edit(colour="red")
    wait_for(lambda: "this round failed" in log.read_text())
    site.edit(colour=None)
    lab("fault", "n1", "failed-fan")
    wait_for(lambda: "bmc.fan" in page.read_text())
    watch.send_signal(signal.SIGTERM)
    assert watch.wait(60) == 0


@pytest.mark.parametrize(
    ("signals", "status"), [([signal.SIGTERM], 0), ([signal.SIGINT, signal.SIGTERM], -signal.SIGTERM)]
)
def test_a_signal_while_a_round_is_starting_winds_it_down_and_a_second_ends_it(site, pool, signals, status):
    pool(1)
    vault = f"touch asked; until [ -e go ]; do sleep 0.05; done; echo '{PASSWORD}'"
    site.edit(profiles={"p": {"bmc": {"password": {"env": None, "command": vault}}}})
    watch = site.spawn(RACKWAKE, "watch")
    wait_for((site.directory / "asked").exists)
    for each in signals:
        watch.send_signal(each)
    site.write("go", "")
    assert watch.wait(60) == status
    assert site("status").states == {"n1": "usable"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("watch --interval soon", "--interval takes"),
        ("watch --clean-rounds 0", "take a number from 1"),
        ("watch --report .", "is a directory"),
        ("pool drain --reason x", "name the hosts"),
        ("pool list --reason x", "only with `pool drain`"),
        ("pool pick many", "usage: rackwake pool pick N"),
        ("pool export --format pbs", "--format takes hosts, ansible"),
        ("repairs --format pdf", "--format takes text"),
        ("repairs bundle", "for one host"),
        ("hooks drop slurm", "no message waits"),
    ],
)
def test_bad_usage(site, arguments, message):
    site.edit(version=1, hosts=[{"name": "n1"}])
    result = site(*arguments.split(), "--new-ledger")
    assert (result.status, result.out) == (2, "")
    assert message in result.err
