"""The lab itself: other people's Redfish clients, its isolation, and its clean-up."""

import json
import subprocess

from harness import ENVIRONMENT, LAB, PASSWORD, wait_for

SUSHY = f"""
import sushy, sys
client = sushy.Sushy("https://127.77.0.1/redfish/v1", username="root", password="{PASSWORD}", verify=sys.argv[1])
system = client.get_system()
system.set_system_boot_options(sushy.BootSource.PXE, enabled=sushy.BootSourceOverrideEnabled.ONCE)
system.bios.set_attribute("NumLock", "Off")
system.reset_system(sushy.ResetType.ON)
system.refresh()
drive = system.storage.get_members()[0].drives[0]
print(system.power_state.value, system.bios.attributes["NumLock"], drive.serial_number)
print(*system.ethernet_interfaces.summary, client.get_manager().identity)
"""


def test_sushy_drives_a_bmc(site, rack):
    lab = rack(1)
    python = ["env", "-u", "REQUESTS_CA_BUNDLE", "-u", "CURL_CA_BUNDLE", "/usr/bin/python3"]
    result = site.finish(site.spawn(*python, "-c", SUSHY, lab.directory / "bmc.pem"))
    assert result.out.split() == ["On", "Off", "DISK0001-0", "52:54:00:00:01:01", "1"]
    assert lab["n1"]["netboots"] == 1


def test_redfishtool_drives_a_bmc(site, rack):
    lab = rack(1)

    def redfishtool(*arguments):
        login = ["-r", "127.77.0.1", "-u", "root", "-p", PASSWORD, "-S", "Always", "-A", "Session"]
        result = site.finish(site.spawn("redfishtool", *login, "Systems", "-1", *arguments))
        assert result.status == 0
        return result.out

    redfishtool("setBootOverride", "Once", "Pxe")
    redfishtool("reset", "On")
    assert json.loads(redfishtool("get"))["PowerState"] == "On"
    assert (lab["n1"]["netboots"], lab["n1"]["sessions"]) == (1, 0)


def test_there_is_no_way_out(site, rack):
    rack(1)
    links = site.finish(site.spawn("ip", "-json", "link")).json
    assert {link["ifname"] for link in links if "UP" in link["flags"]} == {"lo", "br0"}
    assert not [route for route in site.finish(site.spawn("ip", "-json", "route")).json if "gateway" in route]


def run_lab(site, script):
    site.write("lab.yaml", "version: 1\nhosts: [{name: n1, machine: simulated, bmc: 127.77.0.1}]")
    return subprocess.Popen(
        [LAB, "run", "lab.yaml", "sh", "-c", script],
        cwd=site.directory,
        env={**ENVIRONMENT, "TMPDIR": "."},
        stdout=subprocess.PIPE,
        text=True,
    )


def test_run_passes_on_the_exit_status_and_leaves_nothing(site):
    lab = run_lab(site, "sleep 600 & exit 7")
    lab.communicate(timeout=30)
    assert lab.returncode == 7
    assert [path.name for path in site.directory.iterdir()] == ["lab.yaml"]


def test_kill_9_ends_all_that_runs_inside_and_the_next_lab_starts(site):
    lab = run_lab(site, "setsid sleep 600 & touch started; wait")
    wait_for((site.directory / "started").exists)
    lab.kill()
    lab.communicate(timeout=30)  # ends only when nothing holds the pipe
    assert run_lab(site, "true").wait(30) == 0


def test_mistakes_are_named(site, rack):
    lab = rack(1)
    site.prefix = []
    for arguments, message in {
        ("fault", "n1", "dead-bcm"): "did you mean 'dead-bmc'",
        ("fault", "n9", "dead-bmc"): "no such host",
        ("fault", "n1", "unplugged", "eth0"): "its ports are NIC.1",
        ("up", "lab.yaml"): "already running",
        ("up", "site.yaml"): "site.yaml:3:2: unknown key 'name'",
    }.items():
        result = site.finish(site.spawn(LAB, "--name", lab.name, *arguments))
        assert result.status == 2 and message in result.err
