"""The life of one real VM: UEFI, DHCP, iPXE, the write, cloud-init and SSH. These tests run in order."""

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import RACKWAKE, TOP, Lab, host_entry, wait_for

pytestmark = pytest.mark.vm

PROFILE = {
    "bios": {"SysProfile": "Performance"},
    "boot": {"port": "NIC.1"},
    "root_disk": {"serial": "BOOT"},
    "expect": {"disks": [{"size": "8GiB"}], "pcie": [{"id": "1b36:0010", "count": 2, "width": 1}]},
}


@pytest.fixture(scope="module")
def site(vm_site):
    vm_site.write("cabling.yaml", {"cables": [{"a": "n1:NIC.[1-2]", "z": "leaf[1-2]:Ethernet1/1"}]})
    vm_site.edit(cabling="cabling.yaml", profiles={"p": PROFILE}, hosts=[host_entry(1, serial="LAB0001")])
    return vm_site


@pytest.fixture(scope="module")
def lab(site):
    machine = {
        "name": "n1",
        "bmc": "127.77.0.1",
        "disks": [{"serial": "BOOT", "size": "4GiB"}, {"serial": "DATA", "size": "8GiB"}],
        "cables": ["leaf1:Ethernet1/1", "leaf2:Ethernet1/1"],
        "faults": ["shuffled-disks", "clock -600"],
    }
    made = Lab(site, [machine])
    yield made
    made.close()


def ssh(site, command, **spawning):
    options = ["-F", "none", "-i", "key", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"]
    result = site.finish(site.spawn("ssh", *options, "ops@10.77.1.1", command, **spawning))
    assert result.status == 0
    return result.out


def disk(lab, index=0):
    return Path(lab["n1"]["disks"][index]["path"])


def marker(lab):
    with open(disk(lab), "rb") as file:
        file.seek(-2 << 20, 2)
        return file.read(64).rstrip(b"\0").decode().split()


def digest(lab):
    with open(disk(lab), "rb") as file:
        return hashlib.file_digest(file, "md5").hexdigest()


def test_kill_9_during_the_write_then_up_ends_usable_on_the_right_disk(site, lab):
    run = site.start("up")
    wait_for(lambda: run.poll() is not None or disk(lab).stat().st_blocks * 512 > 40 << 20, 600)
    run.kill()
    assert run.wait() == -9
    assert marker(lab)[2] == "writing"
    site.copy_ledger("site.db", "stale.db")

    host = site("up").hosts["n1"]
    assert (host["state"], host["root_disks"], host["findings"]) == ("usable", ["BOOT"], [])
    assert {name: result for name, result in host["checks"].items() if result != "skipped"} == dict.fromkeys(
        ["bmc", "clock", "disks", "pcie", "cabling", "kernel-log"], "pass"
    )
    assert lab.writes("n1") == ["bios:SysProfile=Performance", "boot:Pxe", "On"]
    assert disk(lab, 1).stat().st_blocks == 0
    assert "starting Boot" in (console := Path(lab["n1"]["console"]).read_text(errors="replace"))
    assert '"rackwake" from' in console
    name, root, size = ssh(site, "hostname; findmnt -nbo SOURCE,SIZE /; echo precious >kept; sync").split()
    assert (name, root) == ("n1", "/dev/nvme1n1p2")
    assert int(size) > 3 << 30
    assert ssh(site, "ip route show default; resolvectl dns").count(" 10.77.0.1") == 2


def test_up_on_a_usable_host_changes_nothing(site, lab):
    before = (lab.writes("n1"), lab["n1"]["boots"], marker(lab))
    assert site("up").states == {"n1": "usable"}
    assert (lab.writes("n1"), lab["n1"]["boots"], marker(lab)) == before
    assert ssh(site, "cat kept") == "precious\n"


def test_the_vm_could_have_a_second_cpu_so_that_qemu_keeps_its_memory_barriers(site, lab):
    assert ssh(site, "cd /sys/devices/system/cpu; cat online possible").split() == ["0", "0-1"]


def test_a_clock_set_wrong(site, lab):
    ssh(site, "sudo systemctl stop chrony; sudo date -s '+10 minutes'")
    result = site("validate", "--save", "saved")
    ssh(site, "sudo date -s '-10 minutes'; sudo systemctl start chrony")
    assert (result.states, result.codes["n1"][0]) == ({"n1": "faulted"}, "clock.skew")
    assert site("validate", "--from", "saved").hosts["n1"]["findings"] == result.hosts["n1"]["findings"]
    assert site("validate").states == {"n1": "usable"}


@pytest.mark.parametrize(
    ("profile", "check", "codes"),
    [
        ({"root_disk": {"serial": "DATA"}}, "disks", {"disks.wrong-root"}),
        ({"expect": {"pcie": [{"id": "1b36:0010", "count": 2, "width": 4}]}}, "pcie", {"pcie.narrow"}),
    ],
)
def test_hardware_other_than_planned(site, lab, profile, check, codes):
    result = with_overlay(site, {"profiles": {"p": profile}}, "validate")
    assert {code for code in result.codes["n1"] if code.startswith(check)} == codes
    assert result.states == {"n1": "faulted"}


def test_a_second_cable_pulled(site, lab):
    lab("fault", "n1", "unplugged", "NIC.2")
    failures = [finding for finding in site("validate").hosts["n1"]["findings"] if finding["result"] == "fail"]
    assert [(finding["code"], finding["subject"]) for finding in failures] == [("cabling.no-link", "NIC.2")]
    lab("repair", "n1", "unplugged")
    assert site("up").states == {"n1": "usable"}


def with_overlay(site, content, *arguments):
    site.write("other.yaml", content)
    return site(*arguments, "-f", "site.yaml", "-f", "other.yaml", "--state", "site.db")


def test_a_check_of_the_sites_own_fails_the_host(site, lab):
    site.write("mounts.sh", '#!/bin/bash\r\n[[ -d /data ]] || { echo "$(id -un) finds no /data"; exit 2; }\r\n')
    own = {"profiles": {"p": {"checks": [{"name": "mounts", "script": "mounts.sh"}]}}}
    result = with_overlay(site, own, "validate", "--only", "mounts")
    assert (result.states, result.finding("n1")["message"]) == ({"n1": "faulted"}, "root finds no /data")
    ssh(site, "sudo mkdir /data")
    assert with_overlay(site, own, "validate", "--only", "mounts").states == {"n1": "usable"}


def test_through_a_jump_host_whose_key_openssh_judges(site, lab):
    """The VM is its own jump host. The wrapper stands in for the user's ~/.ssh/config."""
    site.write(
        "jump.yaml",
        {"ssh": {"jump": "ops@10.77.1.1"}, "hosts": [{"name": "n1", "address": "127.0.0.1"}], "networks": []},
    )

    def validate(checking):
        options = f"-F none -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking={checking}"
        site.write("bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n').chmod(0o755)
        path = f"PATH={site.directory}/bin:{os.environ['PATH']}"
        files = ["-f", "site.yaml", "-f", "jump.yaml", "--state", "site.db"]
        return site.finish(site.spawn("env", path, RACKWAKE, "validate", "--only", "clock", "--json", *files))

    assert "Host key verification failed" in validate("yes").finding("n1")["message"]
    assert validate("no").states == {"n1": "usable"}


def lend(site, *programs):
    """The VM has no package mirror, and runs the same Debian release as the tests do."""
    paths = [shutil.which(program) for program in programs]
    needed = set(re.findall(r"=> (/\S+)", subprocess.check_output(["ldd", *paths], text=True)))
    needed -= set(ssh(site, f"ls {' '.join(needed)} 2>/dev/null; true").split())
    subprocess.run(["tar", "-Pchf", site.directory / "tools.tar", *paths, *needed], check=True)
    with open(site.directory / "tools.tar", "rb") as tools:
        ssh(site, "sudo tar -Px", stdin=tools)


def test_a_burn_in_runs_the_real_tools(site, lab):
    lend(site, "stress-ng", "fio")
    overlay = {"profiles": {"p": {"expect": {"load": {"duration": "3s", "cpu": 0.001, "disk": 0.001}}}}}
    result = with_overlay(site, overlay, "validate", "--long", "n1", "--yes", "--save", "loaded")
    assert (result.states, result.hosts["n1"]["checks"]["load"]) == ({"n1": "usable"}, "pass")
    assert disk(lab, 1).stat().st_blocks == 0
    assert with_overlay(site, overlay, "validate", "--from", "loaded").codes == result.codes
    overlay["profiles"]["p"]["expect"]["load"].update(cpu=10**9, disk=10**9)
    slow = with_overlay(site, overlay, "validate", "--from", "loaded", "--only", "load").hosts["n1"]["findings"]
    assert [(finding["code"], finding["subject"]) for finding in slow] == [("load.slow", "cpu"), ("load.slow", "DATA")]


def test_cloud_init_accepts_the_user_data_of_the_gpu_example(site, lab):
    site.write("key.yaml", {"ssh": {"key": "key"}})
    data = site.text("check", "-f", TOP / "examples/h100/site.yaml", "-f", "key.yaml", "--user-data", "gpu1").out
    with open(site.write("user-data", data)) as file:
        assert "Valid" in ssh(site, "cat >/tmp/data; cloud-init schema -c /tmp/data", stdin=file)


def test_a_drive_that_hangs_is_named_and_the_other_checks_still_report(site, lab):
    lab("fault", "n1", "hung-drive")
    result = site("validate", "--save", "hung")
    lab("repair", "n1", "hung-drive")
    host = result.hosts["n1"]
    assert ["DATA"] == [finding["subject"] for finding in host["findings"] if finding["code"] == "disks.hung"]
    assert {host["checks"][name] for name in ("pcie", "cabling")} == {"pass"}
    assert site("validate", "--from", "hung").hosts["n1"]["findings"] == host["findings"]
    wait_for(lambda: site("validate").states == {"n1": "usable"}, 120)


def test_with_a_lost_or_stale_ledger_a_running_host_is_left_alone(site, lab):
    before = (lab.writes("n1"), lab["n1"]["boots"])
    site.delete_ledger()
    assert site("up", "--yes").codes == {"n1": ["host.in-use"]}
    assert site("adopt", "n1").states == {"n1": "usable"}
    site.copy_ledger("stale.db", "site.db")
    assert site("up", "--yes").states == {"n1": "usable"}
    assert (lab.writes("n1"), lab["n1"]["boots"]) == before
    assert ssh(site, "cat kept") == "precious\n"


def test_a_new_board_gets_a_boot_entry_and_keeps_the_system(site, lab):
    site.edit(hosts=[host_entry(1)])
    lab("replace", "n1", "board")
    host = site("up", "n1", "--replaced").hosts["n1"]
    assert (host["state"], host["changes"][-1]) == ("usable", "made a boot entry for the root disk")
    assert lab["n1"]["bios"]["SysProfile"] == "Performance"
    assert "rackwake" in ssh(site, "sudo efibootmgr") and ssh(site, "cat kept") == "precious\n"


def test_a_new_nic_and_root_disk_need_a_reinstall_which_why_shows(site, lab):
    site.edit(profiles={"p": {"root_disk": {"serial": None, "size": "4GiB"}}})
    lab("replace", "n1", "nic", "NIC.1")
    lab("replace", "n1", "drive", "BOOT")
    assert "reprovision n1 --replaced" in site("up", "n1", "--replaced").finding("n1")["remedy"]
    host = site("reprovision", "n1", "--replaced", "--yes").hosts["n1"]
    assert (host["state"], host["root_disks"], disk(lab, 1).stat().st_blocks) == ("usable", ["BOOT-R1"], 0)
    story = site.text("why", "n1").out
    assert "replaced drive" in story and "replaced NIC" in story
    ssh(site, "echo precious >kept; sync")


def test_reprovision_by_http_boot_erases_the_root_disk_with_a_compressed_image(site, lab):
    subprocess.run(["zstd", "-q1", "images/debian-12.raw", "-o", "packed"], cwd=site.directory, check=True)
    site.edit(profiles={"p": {"image": "packed", "boot": {"method": "http"}}})
    old_install = marker(lab)[1]
    run = site.start("reprovision", "n1", "--yes")
    wait_for(lambda: run.poll() is not None or marker(lab)[2] == "writing", 600)
    site.copy_ledger("site.db", "stale.db")
    assert site.finish(run).states == {"n1": "usable"}
    assert '"UEFI HTTPv4' in Path(lab["n1"]["console"]).read_text(errors="replace")
    assert "sent /" not in (site.directory / "site.db-netboot/br0/dnsmasq.log").read_text()  # nothing by TFTP
    assert ssh(site, "ls") == ""
    assert marker(lab)[1] != old_install
    assert disk(lab, 1).stat().st_blocks == 0


def test_with_a_lost_ledger_a_host_that_is_off_is_looked_at_and_left_off(site, lab):
    assert site("power", "off", "n1", "--graceful", "--yes").status == 0
    assert lab.writes("n1")[-1] == "GracefulShutdown"
    before = digest(lab)
    site.delete_ledger()
    finding = site("up", "--yes").finding("n1")
    assert finding["code"] == "host.in-use" and "a system that rackwake installed" in finding["message"]
    assert (digest(lab), lab["n1"]["power"], lab["n1"]["override"]["enabled"]) == (before, "off", "Disabled")


def test_a_stale_ledger_never_repeats_a_finished_write(site, lab):
    site.copy_ledger("stale.db", "site.db")
    site.edit(timeouts={"first_boot": "1s"})
    result = site("up", "--yes")
    assert "restarting into the installed system" in result.err
    assert "writing" not in result.err
