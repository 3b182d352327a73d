"""`up` as far as simulated machines take the netboot installer: its guards, the scheduler and the services."""

import gzip
import lzma
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from harness import RACKWAKE, TOP, gpt_image, wait_for

PERFORMANCE = {"p": {"bios": {"SysProfile": "Performance", "NumLock": "On", "PowerOnDelay": "90", "QuietBoot": "True"}}}
STAGED = "bios:SysProfile=Performance,PowerOnDelay=90"


def start_waiting(site, *hosts):
    site.edit(timeouts={"boot": "60s"})
    run = site.start("up", *hosts)
    wait_for(lambda: "DHCP" in site("status", "n1").hosts["n1"].get("waiting", ""))
    return run


def test_bios_differences_and_the_network_boot_share_one_power_on(site, rack):
    lab = rack(1)
    site.edit(profiles=PERFORMANCE)
    changes = site("plan").hosts["n1"]["changes"]
    assert changes[0] == "set BIOS SysProfile: Balanced -> Performance, PowerOnDelay: 60 -> 90"
    assert lab.writes("n1") == []
    assert not (site.directory / "site.db").exists()
    result = site("up")
    assert lab.writes("n1") == [STAGED, "boot:Pxe", "On"]
    assert (result.status, result.hosts["n1"]["step"]) == (1, "network-boot")
    assert "got as far as power" in result.finding("n1")["message"]
    assert "boot port's cable" in site("why", "n1").hosts["n1"]["next"]


@pytest.mark.parametrize(
    ("profile", "code", "words"),
    [
        ({"bios": {"SysProfil": "x"}}, "bios.unknown-setting", "the nearest is SysProfile"),
        ({"bios": {"PowerOnDelay": "soon"}}, "bios.unknown-setting", "whole number"),
        ({"boot": {"port": "NIC.9"}}, "boot.no-port", "NIC.1 (52:54:00:00:01:01)"),
    ],
)
def test_a_profile_that_does_not_fit_stops_the_host_before_any_write(site, rack, profile, code, words):
    lab = rack(1)
    site.edit(profiles={"p": profile})
    finding = site("up").finding("n1")
    assert finding["code"] == code and words in finding["message"]
    assert lab.writes("n1") == []


@pytest.mark.parametrize("flags", [[], ["--reboot"], ["--reboot", "--erase-existing"]])
def test_a_host_whose_ssh_answers_is_left_alone(site, rack, flags):
    lab = rack(1, installed=True)
    site.edit(profiles=PERFORMANCE)
    assert site("up", "--yes", *flags).codes == {"n1": ["host.in-use"]}
    assert site("reprovision", "n1", "--yes").codes == {"n1": ["host.in-use"]}
    assert lab.writes("n1") == []


def test_a_running_host_is_restarted_only_with_reboot_or_if_we_started_it(site, rack):
    lab = rack(1, power="on")
    assert site("up", "--yes").codes == {"n1": ["host.running"]}
    assert lab.writes("n1") == []
    assert site("up", "--reboot", "--yes").codes == {"n1": ["boot.no-dhcp"]}
    assert site("up").codes == {"n1": ["boot.no-dhcp"]}
    assert lab.writes("n1") == ["ForceOff", "boot:Pxe", "On"] * 2


def test_an_unused_override_is_cleared_when_we_give_up(site, rack):
    lab = rack(1, faults=["stuck-in-post"])
    site("up")
    assert lab.writes("n1") == ["boot:Pxe", "On", "boot:None"]


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def has_ended(pid):
    stat = Path(f"/proc/{pid}/stat")
    return not stat.exists() or ") Z " in stat.read_text()


def test_ctrl_c_clears_the_override_and_faults_nobody(site, rack):
    lab = rack(2, faults=["stuck-in-post"])
    site.edit(limits={"installs": 1})
    run = start_waiting(site, "n1")
    (dnsmasq,) = children_of(run)
    run.send_signal(signal.SIGINT)
    result = site.finish(run, 20)
    assert (result.status, result.codes, result.hosts["n1"]["interrupted"]) == (1, {}, True)
    assert lab["n1"]["override"]["enabled"] == "Disabled"
    assert has_ended(dnsmasq)


def test_locks_are_per_host_and_die_with_the_process_as_its_children_do(site, rack):
    lab = rack(2)
    run = start_waiting(site, "n1")
    (dnsmasq,) = children_of(run)
    busy = site("power", "off", "n1", "--yes")
    assert busy.codes == {"n1": ["host.busy"]} and str(run.pid) in busy.finding("n1")["message"]
    assert site("discover", "n2").status == 0
    second = site("up", "n2")
    assert second.status == 2 and "another rackwake run is installing" in second.err
    assert (lab["n1"]["power"], lab.writes("n2")) == ("on", [])
    run.kill()
    run.wait()
    wait_for(lambda: has_ended(dnsmasq))
    assert site("power", "off", "n1", "--yes").status == 0


def test_installs_are_capped_and_stop_when_the_first_all_fail_alike(site, rack):
    lab = rack(6)
    site.edit(limits={"installs": 1, "first_failures": 2})
    result = site("up")
    assert sorted(code for (code,) in result.codes.values()) == ["boot.no-dhcp"] * 2 + ["install.halted"] * 4
    assert "The first 2 installs all failed with boot.no-dhcp" in result.err
    first, second = sorted(host["writes"][0]["time"] for host in lab.hosts.values() if host["writes"])
    assert second - first > 1
    assert list(result.states.values()).count("faulted") == 2


@pytest.mark.parametrize("mode", ["full", "proxy"])
def test_only_the_macs_being_installed_get_an_answer(site, rack, mode):
    rack(2)
    site.edit(install={"netboot": {"dhcp": mode}})
    start_waiting(site, "n1")
    ask = site.spawn("/usr/bin/python3", TOP / "tests/pxe_client.py", "dhcp", "52:54:00:00:01:01", "52:54:00:00:02:01")
    assert site.finish(ask).out.split() == ["10.77.1.1" if mode == "full" else "0.0.0.0", "none"]
    ask = site.spawn(
        "/usr/bin/python3", TOP / "tests/pxe_client.py", "script", "52:54:00:00:01:01", "52:54:00:00:02:01"
    )
    assert site.finish(ask).out.split() == ["200", "404"]


@pytest.mark.parametrize(
    ("action", "code"), [("dhcp", "boot.no-ipxe"), ("script", "boot.no-kernel"), ("key", "boot.no-ssh")]
)
def test_a_host_that_never_boots_is_reported_with_how_far_it_got(site, rack, action, code):
    lab = rack(1)
    site.edit(timeouts={"boot": "4s"})
    run = site.start("up")
    wait_for(lambda: lab["n1"]["power"] == "on")
    site.finish(site.spawn("/usr/bin/python3", TOP / "tests/pxe_client.py", action, "52:54:00:00:01:01"))
    assert site.finish(run).codes == {"n1": [code]}


def zstd(data):
    return subprocess.check_output(["zstd", "-qc"], input=data)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"QFI\xfb" + bytes(9000), "qemu-img convert -O raw 'images/debian-12.raw'"),
        (lambda: bytes(257) + b"ustar" + bytes(9000), "tar -xf"),
        (lambda: bytes(1 << 20), "no GPT"),
        (lambda: gpt_image()[:-512], "cut short"),
        (lambda: gzip.compress(gpt_image())[:-20], "cannot be unpacked"),
        (lambda: lzma.compress(b"QFI\xfb" + bytes(9000)), "unpack it, then convert"),
        (lambda: zstd(gpt_image()[:-512]), "cut short"),
    ],
)
def test_a_bad_image_is_refused_before_any_host_is_touched(site, rack, content, message):
    lab = rack(1)
    site.write("images/debian-12.raw", content())
    result = site("up")
    assert result.status == 2 and message in result.err
    assert lab["n1"]["requests"] == 0


def test_on_a_terminal_progress_is_live(site, rack):
    rack(2)
    screen, terminal = pty.openpty()
    run = site.spawn("env", "TERM=xterm", RACKWAKE, "up", stderr=terminal)
    run.communicate()
    drawn = os.read(screen, 1 << 16).decode()
    assert "installing 2" in drawn and "waiting for POST and a DHCP request" in drawn and "\x1b[J" in drawn
