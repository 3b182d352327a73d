"""Discovery, power, logins, identity and secrets, against the lab's BMCs."""

import json
import os
import pty

import pytest

from harness import PASSWORD, RACKWAKE, host_entry, wait_for


def test_discover_reads_the_hardware_and_changes_nothing(site, rack):
    lab = rack(1, serial="0012E4", cables=["none", "none"], disks=[{"serial": "D1", "size": "2GiB"}])
    result = site("discover")
    hardware = result.hosts["n1"]["hardware"]
    assert (result.status, result.states) == (0, {"n1": "discovered"})
    assert (hardware["serial"], hardware["power"]) == ("0012E4", "off")
    assert hardware["nics"][1] == {
        "id": "NIC.2",
        "mac": "52:54:00:00:01:02",
        "kind": "ethernet",
        "link": "up",
        "health": "ok",
    }
    assert [(d["serial"], d["model"], d["bytes"]) for d in hardware["drives"]] == [("D1", "QEMU NVMe Ctrl", 2 << 30)]
    assert (lab["n1"]["writes"], lab["n1"]["sessions"]) == ([], 0)
    assert site("status").hosts["n1"]["hardware"] == hardware


def test_discover_only_reads_what_it_is_asked(site, rack):
    rack(1)
    hardware = site("discover", "--only", "nics").hosts["n1"]["hardware"]
    assert "nics" in hardware and "drives" not in hardware


def test_each_kind_of_bmc_trouble_has_its_finding_and_clears(site, rack):
    lab = rack(4)
    site.edit(timeouts={"request": "2s"})
    faults = {"n1": "dead-bmc", "n2": "wrong-password", "n3": "busy-bmc"}
    for host, fault in faults.items():
        lab("fault", host, fault)
    result = site("discover")
    assert result.status == 1
    assert result.codes == {"n1": ["bmc.unreachable"], "n2": ["bmc.login"], "n3": ["bmc.error"]}
    assert "temporarily unavailable" in result.finding("n3")["message"]
    assert result.err.index("n4: discovered") < result.err.index("n1: bmc.unreachable")
    for host, fault in faults.items():
        lab("repair", host, fault)
    assert set(site("discover").states.values()) == {"discovered"}


@pytest.mark.parametrize("command", ["up", "discover", "power cycle", "reprovision"])
def test_a_refused_login_is_not_repeated(site, rack, command):
    lab = rack(1, faults=["wrong-password"])
    assert site(*command.split(), "n1", *["--yes"] * (command != "discover")).codes == {"n1": ["bmc.login"]}
    assert lab["n1"]["refused_logins"] == 1


def test_power_is_changed_and_read_back(site, rack):
    lab = rack(2)
    lab("fault", "n2", "stuck-power")
    result = site("power", "on")
    assert result.hosts["n1"]["hardware"]["power"] == "on"
    assert (result.status, result.codes) == (1, {"n2": ["power.stuck"]})
    assert site("power", "on", "n1").status == 0
    assert site("power", "cycle", "n1", "--yes").status == 0
    assert site("power", "off", "n1", "--yes").status == 0
    assert lab.writes("n1") == ["On", "ForceOff", "On", "ForceOff"]
    assert site("power", "status", "n1").hosts["n1"]["hardware"]["power"] == "off"


def test_a_graceful_shutdown_that_is_ignored_is_forced(site, rack):
    lab = rack(1, power="on")
    site.edit(timeouts={"shutdown": "1s"})
    assert site("power", "off", "n1", "--graceful", "--yes").status == 0
    assert lab.writes("n1") == ["GracefulShutdown", "ForceOff"]


def test_power_ons_are_spaced_within_a_rack_only(site, rack):
    lab = rack(3)
    site.edit(limits={"power_on_spacing": "3s"}, hosts=[host_entry(1), host_entry(2), host_entry(3, rack="r2")])
    result = site("power", "on")
    first, second = (lab[host]["writes"][0]["time"] for host in ("n1", "n2"))
    assert abs(first - second) > 1.5
    assert result.err.count("its turn in the rack") == 1
    assert "n3: waiting" not in result.err


@pytest.mark.parametrize("command", ["power off", "power cycle", "reprovision", "up --reboot", "up --erase-existing"])
def test_without_a_terminal_or_yes_nothing_is_cut_or_erased(site, pool, command):
    lab = pool(1)
    result = site(*command.split(), "n1")
    assert result.status == 2
    assert "LAB0001" in result.err and "--yes" in result.err
    assert lab.writes("n1") == []
    assert site("status").states == {"n1": "usable"}


@pytest.mark.parametrize(("answer", "status", "writes"), [(b"y\n", 0, ["ForceOff"]), (b"\n", 2, []), (b"no\n", 2, [])])
def test_on_a_terminal_it_lists_the_hosts_and_asks(site, rack, answer, status, writes):
    lab = rack(1, power="on")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    result = site.finish(site.spawn(RACKWAKE, "power", "off", "n1", stdin=terminal))
    assert "LAB0001" in result.err
    assert (result.status, lab.writes("n1")) == (status, writes)


@pytest.mark.parametrize(
    ("fault", "code"),
    [(["new-certificate"], "identity.certificate-changed"), (["bmc-serial", "OTHER"], "identity.machine-changed")],
)
def test_a_changed_identity_stops_all_writes_until_it_is_trusted(site, rack, fault, code):
    lab = rack(1)
    site("discover")
    lab("fault", "n1", *fault)
    requests = lab["n1"]["requests"]
    for command in (["up"], ["power", "on"], ["reprovision"]):
        assert set(site(*command, "n1", "--yes").codes["n1"]) == {code}
    assert lab.writes("n1") == []
    assert (lab["n1"]["requests"] == requests) == (fault == ["new-certificate"])
    trusted = site("trust", "n1")
    assert " -> " in trusted.hosts["n1"]["changes"][0]
    assert (trusted.status, trusted.codes) == (0, {})
    assert site("power", "on").status == 0


def test_tls_modes(site, rack):
    lab = rack(1)
    site.edit(profiles={"p": {"bmc": {"tls": {"ca": str(lab.directory / "bmc.pem")}}}})
    assert site("discover").status == 0
    lab("fault", "n1", "new-certificate")
    assert site("discover").codes == {"n1": ["bmc.tls"]}
    site.edit(profiles={"p": {"bmc": {"tls": "insecure"}}})
    assert site("discover").status == 0


def test_another_serial_than_planned_is_never_touched_or_trusted(site, rack):
    lab = rack(1)
    site.edit(hosts=[host_entry(1, serial="PLANNED")])
    for command in (["up", "--erase-existing"], ["trust"]):
        assert site(*command, "n1", "--yes").codes == {"n1": ["identity.wrong-serial"]}
    assert lab.writes("n1") == []


def test_two_hosts_with_one_serial_both_stop(site, rack):
    lab = rack(3)
    lab("fault", "n2", "bmc-serial", "LAB0001")
    twins = {"n1": ["identity.duplicate"], "n2": ["identity.duplicate"]}
    assert site("discover").codes == twins
    assert site("up", "n[1-2]").codes == twins
    assert lab.writes("n1") + lab.writes("n2") == []
    lab("repair", "n2", "bmc-serial")
    site("trust", "n2")
    assert site("discover").codes == {}


@pytest.mark.parametrize(
    "secret",
    [PASSWORD, {"env": "BMC_PASSWORD"}, {"file": "one"}, {"file": "many", "key": "n1"}, {"command": "tail -c +4 one"}],
    ids=["literal", "env", "file", "key", "command"],
)
def test_secrets_work_and_are_written_nowhere(site, rack, secret):
    rack(1)
    site.write("one", f"\ufeff{PASSWORD}\r\n")
    site.write("many", f"n0: other\nn1: {PASSWORD}\n")
    site.edit(hosts=[host_entry(1, bmc={"address": "127.77.0.1", "password": secret})], timeouts={"boot": "0.1s"})
    results = [site("up"), site("why", "n1"), site("check")]
    assert results[0].codes == {"n1": ["boot.no-dhcp"]}
    assert PASSWORD not in "".join(result.out + result.err for result in results)
    made = [*site.directory.glob("site.db*"), *site.directory.glob("site.db-netboot/**/*")]
    assert not [path for path in made if path.is_file() and PASSWORD.encode() in path.read_bytes()]


def test_a_secret_that_cannot_be_had_stops_the_run_before_it_starts(site, rack):
    lab = rack(2)
    site.edit(hosts=[host_entry(1), host_entry(2, bmc={"address": "127.77.0.2", "password": {"env": "UNSET_ONE"}})])
    result = site("power", "on")
    assert result.status == 2
    assert "$UNSET_ONE is not set" in result.err
    assert lab["n1"]["requests"] == 0


def test_ctrl_c_leaves_no_session(site, rack):
    lab = rack(1, bmc={"latency": "500ms"})
    run = site.start("discover")
    wait_for(lambda: lab["n1"]["sessions"])
    run.send_signal(2)
    assert site.finish(run).status == 1
    assert lab["n1"]["sessions"] == 0


def test_a_low_descriptor_limit_narrows_the_run(site, rack):
    rack(40)
    run = site.spawn("sh", "-c", 'ulimit -n 64 && exec "$0" discover --json', RACKWAKE)
    assert {host["state"] for host in json.loads(site.finish(run).out)["hosts"]} == {"discovered"}
