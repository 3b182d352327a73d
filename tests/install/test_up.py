"""`up` as far as simulated machines take the netboot installer: its guards, the dispatcher and the services."""

import gzip
import lzma
import os
import pty
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ENVIRONMENT, RACKWAKE, TOP, gpt_image, host_entry, netboot_site, wait_for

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
        ({"boot": {"port": "NIC.9"}}, "boot.no-port", "NIC.1 (52:54:00:00:01:01, link up)"),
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
    assert site("up", "--all", "--yes", *flags).codes == {"n1": ["host.in-use"]}
    assert site("reprovision", "n1", "--yes").codes == {"n1": ["host.in-use"]}
    assert lab.writes("n1") == []


def test_a_running_host_is_restarted_only_with_reboot_or_if_we_started_it(site, rack):
    lab = rack(1, power="on")
    assert site("up", "--yes").codes == {"n1": ["host.running"]}
    assert lab.writes("n1") == []
    assert site("up", "--all", "--reboot", "--yes").codes == {"n1": ["boot.no-dhcp"]}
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
    assert (lab["n1"]["power"], lab.writes("n2")) == ("on", [])
    run.kill()
    run.wait()
    wait_for(lambda: has_ended(dnsmasq))
    assert site("power", "off", "n1", "--yes").status == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_second_run_waits_for_the_interface_and_names_who_has_it(site, rack, ending):
    lab = rack(2)
    first = start_waiting(site, "n1")
    site.edit(timeouts={"boot": "1s"})
    impatient = site.start("up", "n2")
    said = impatient.stderr.readline()
    assert f"over br0 (process {first.pid}, user " in said and "rackwake up n1 --json`" in said
    impatient.send_signal(signal.SIGINT)
    result = site.finish(impatient, 5)
    assert result.status == 2 and "nothing was changed" in result.err
    patient = site.start("up", "n2")
    assert patient.stderr.readline() == said
    assert lab["n2"]["requests"] == 0
    first.send_signal(ending)
    assert site.finish(patient, 20).codes == {"n2": ["boot.no-dhcp"]}


@pytest.mark.root
@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as two users")
def test_two_users_of_one_directory_install_in_turn(site):
    """Their own groups differ, and the directory does not pass its group on."""
    with tempfile.TemporaryDirectory() as name:
        site.directory = Path(name)
        netboot_site(site, 1)
        for file, content in {"kernel": b"kernel", "initrd": b"initrd", "debian-12.raw": gpt_image()}.items():
            site.write(f"images/{file}", content)
        shutil.copy(RACKWAKE, name)
        (site.directory / "key").chmod(0o644)
        os.chown(name, 0, 60000)
        site.directory.chmod(0o775)
        rights = "+net_admin,+net_raw,+net_bind_service"
        for user in (60001, 60002):
            script = f"""ip link set lo up; ip link add br0 up type bridge; ip address add 10.77.0.1/16 dev br0
                exec setpriv --reuid {user} --regid {user} --groups 60000 --inh-caps {rights} --ambient-caps {rights} \
                ./rackwake up --json"""
            environment = {**ENVIRONMENT, "G_DEBUG": "", "ASAN_OPTIONS": "detect_leaks=0"}
            command = ["unshare", "--net", "sh", "-ec", script]
            result = subprocess.run(command, cwd=name, env=environment, capture_output=True, text=True, check=False)
            assert "bmc.unreachable" in result.stdout, result.stderr
            assert (site.directory / "site.db-netboot/br0/dnsmasq.log").stat().st_uid == user
            site.delete_ledger()
            for beside in ("site.db-locks", "site.db-key"):
                (site.directory / beside).unlink()


RACKS = [{"hosts": "n1", "network": "10.78.1.254/24"}, {"hosts": "n[2-3]", "network": "10.78.2.1/25"}]
RACK_NETWORKS = [
    {"subnet": "10.78.1.0/24", "gateway": "10.78.1.254"},
    {"subnet": "10.78.2.0/25", "gateway": "10.78.2.1"},
    {"subnet": "10.79.0.0/16", "gateway": "10.79.0.1"},
]


def offers(site, bridge, vendor_class, *numbers):
    macs = [f"52:54:00:00:{number:02}:01" for number in numbers]
    ask = site.spawn("/usr/bin/python3", TOP / "tests/support/pxe_client.py", "offer", bridge, vendor_class, *macs)
    return site.finish(ask).out.splitlines()


def start_behind_relay(site, rack, **netboot):
    """n2's address is on a tagged VLAN, n3 is not being installed, and br0's subnet is not in `networks`."""
    lab = rack(3, lab={"racks": RACKS})
    tagged = host_entry(2, address="10.79.2.9", link={"vlan": 20, "boot_subnet": "10.78.0.0/16"})
    hosts = [host_entry(1, address="10.78.1.5"), tagged, host_entry(3, address="10.78.2.3")]
    site.edit(networks=RACK_NETWORKS, hosts=hosts, install={"netboot": netboot})
    start_waiting(site, "n[1-2]")
    wait_for(lambda: lab["n2"]["power"] == "on")


@pytest.mark.slow
def test_each_rack_gets_its_own_leases_through_a_relay(site, rack):
    start_behind_relay(site, rack)
    assert offers(site, "rack1", "PXEClient", 1) == ["10.78.1.5 255.255.255.0 10.78.1.254 10.77.0.1 snponly.efi"]
    by_http, stranger = offers(site, "rack2", "HTTPClient", 2, 3)
    assert by_http == "10.78.2.9 255.255.255.128 10.78.2.1 10.77.0.1 http://10.77.0.1:8680/snponly.efi"
    assert stranger == "none"
    assert offers(site, "rack2", "PXEClient", 1) == ["none"]


def test_a_proxy_answers_through_a_relay(site, rack):
    start_behind_relay(site, rack, dhcp="proxy")
    assert offers(site, "rack1", "PXEClient:Arch:00007", 1)[0].startswith("0.0.0.0 - - 10.77.0.1")


def test_a_sites_own_ipxe_script_gets_the_boot_address(site, rack):
    site.write("templates/host.ipxe", "{{address}}/{{prefix}} via {{gateway}}")
    site.edit(templates="templates")
    start_behind_relay(site, rack)
    url = "http://10.77.0.1:8680/hosts/52-54-00-00-02-01/host.ipxe"
    fetch = f"import urllib.request as r; print(r.build_opener(r.ProxyHandler({{}})).open('{url}').read().decode())"
    assert site.finish(site.spawn("/usr/bin/python3", "-c", fetch)).out == "10.78.2.9/25 via 10.78.2.1\n"


@pytest.mark.parametrize(
    ("address", "subnet", "words"),
    [
        ("10.79.3.9", "10.78.0.0/16", "n1 would boot as 10.78.3.9, which is in none of the listed networks"),
        ("10.79.2.1", "10.78.0.0/16", "10.78.2.1, which belongs to the gateway"),
        ("10.79.7.5", "10.78.1.0/24", "10.78.1.5, which belongs to n2"),
        ("10.79.7.5", "fd00::/64", "expected an IPv4 subnet"),
    ],
)
def test_a_boot_address_that_cannot_work_is_refused_before_any_host_is_touched(site, rack, address, subnet, words):
    lab = rack(2)
    hosts = [host_entry(1, address=address, link={"boot_subnet": subnet}), host_entry(2, address="10.78.1.5")]
    site.edit(networks=RACK_NETWORKS, hosts=hosts)
    result = site("up")
    assert result.status == 2 and words in result.err + result.out
    assert lab["n1"]["requests"] == 0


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
    ask = site.spawn(
        "/usr/bin/python3", TOP / "tests/support/pxe_client.py", "dhcp", "52:54:00:00:01:01", "52:54:00:00:02:01"
    )
    assert site.finish(ask).out.split() == ["10.77.1.1" if mode == "full" else "0.0.0.0", "none"]
    ask = site.spawn(
        "/usr/bin/python3", TOP / "tests/support/pxe_client.py", "script", "52:54:00:00:01:01", "52:54:00:00:02:01"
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
    site.finish(site.spawn("/usr/bin/python3", TOP / "tests/support/pxe_client.py", action, "52:54:00:00:01:01"))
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
