"""The netboot installer on simulated machines, which use its real DHCP, TFTP and HTTP, and play the ramdisk."""

import random
import signal

import pytest

from chaos import Chaos
from harness import ALL_AT_ONCE, DISKS, by_case, host_entry, interrupt, wait_for
from images import MIB, compressed, small_image

WHOLE = ["writing", "image", "seed", "done"]
STALLS = ["dhcp", "ipxe", "kernel", "ssh", "image", "seed", "restart"]


@pytest.fixture
def booting(site, rack):
    """Like `rack`, with machines that really network-boot, and an image that they can start."""

    def make(count=1, disks=DISKS, **keys):
        lab = rack(count, netboot="on", disks=disks, **keys)
        use_image(site, small_image(site.directory))
        site.edit(
            profiles={"p": {"root_disk": {"serial": "BOOT"}}},
            timeouts={"boot": "60s", "power": "20s", "bmc": "20s", "write": "60s", "first_boot": "60s"},
        )
        return lab

    return make


def use_image(site, image):
    site.write("images/debian-12.raw", image)


def written(machine):
    """What was written to each of a machine's disks, in order."""
    found = {}
    for write in machine["disk_writes"]:
        found.setdefault(write["disk"], []).append(write["what"])
    return found


def all_written(lab):
    return {name: written(machine) for name, machine in lab.hosts.items()}


def disks_with(boot, **more):
    return {"disks": [DISKS[0], {**DISKS[1], **boot}], **more}


def move_root(site, serial):
    site.edit(profiles={"p": {"root_disk": {"serial": serial}}})


def test_a_whole_install_writes_the_root_disk_once_and_a_second_up_changes_nothing(site, booting):
    lab = booting(faults=["shuffled-disks", "clock -600"])
    site.edit(profiles={"p": {"bios": {"SysProfile": "Performance"}}})
    host = site("up").hosts["n1"]
    assert (host["state"], host["root_disks"], host["findings"]) == ("usable", ["BOOT"], [])
    assert lab.writes("n1") == ["bios:SysProfile=Performance", "boot:Pxe", "On"]
    machine = lab["n1"]
    assert (written(machine), machine["netboots"], machine["boots"]) == ({"BOOT": WHOLE}, 1, 2)
    log = (site.directory / "site.db-netboot/br0/dnsmasq.log").read_text()
    assert log.count("DHCPACK(br0) 10.77.1.1 52:54:00:00:01:01") == 2 and "snponly.efi to" in log

    assert site("up").states == {"n1": "usable"}
    assert [lab["n1"][key] for key in ("writes", "boots", "disk_writes")] == [
        machine[key] for key in ("writes", "boots", "disk_writes")
    ]


def test_http_boot_and_every_compression(site, booting):
    lab = booting(3)
    programs, raw = ["zstd", "xz", "gzip"], small_image(site.directory)
    plain = {**site.content["profiles"]["p"], "boot": {"method": "http"}}
    for program in programs:
        site.write(program, compressed(raw, program))
    site.edit(
        profiles={program: {**plain, "image": program} for program in programs},
        hosts=[host_entry(i, profile=program) for i, program in enumerate(programs, 1)],
    )
    assert list(site("up").states.values()) == ["usable"] * 3
    assert list(all_written(lab).values()) == [{"BOOT": WHOLE}] * 3
    assert "snponly.efi to" not in (site.directory / "site.db-netboot/br0/dnsmasq.log").read_text()


def test_a_host_behind_a_relay_ends_on_its_bond_and_vlan(site, booting):
    rack = {"hosts": "n1", "network": "10.78.1.254/24", "vlan": 20, "vlan_network": "10.79.1.254/24"}
    lab = booting(lab={"racks": [rack]}, cables=["leaf1:1", "leaf2:1"])
    link = {"ports": ["NIC.1", "NIC.2"], "bond": "802.3ad", "vlan": 20, "mtu": 9000, "boot_subnet": "10.78.0.0/16"}
    site.edit(
        networks=[{"subnet": f"10.{n}.1.0/24", "gateway": f"10.{n}.1.254"} for n in (78, 79)],
        profiles={"p": {"boot": {"port": "NIC.1"}, "link": link}},
        hosts=[host_entry(1, address="10.79.1.7")],
    )
    result = site("up")
    assert (result.states, result.codes, result.hosts["n1"]["checks"]["cabling"]) == ({"n1": "usable"}, {}, "pass")
    assert "DHCP relay at 10.78.1.254" in (lab.directory / "relay.log").read_text()
    lab("fault", "n1", "unplugged", "NIC.1")
    assert site("validate").codes == {"n1": ["cabling.no-link"]}


REFUSALS = {
    "none matches": (disks_with({"serial": "OTHER"}), "install.no-disk", "no disk matches"),
    "two match": ({"disks": [DISKS[1], DISKS[1]]}, "install.several-disks", "2 disks match"),
    "too small": (disks_with({"size": "11MiB"}), "install.image-misfit", "needs 12 MiB"),
    "other sectors": (disks_with({"sector_size": 4096}), "install.image-misfit", "4096-byte sectors"),
    "data": (disks_with({"holds": "data"}), "host.in-use", "data of no known kind"),
    "partitions": (disks_with({"holds": "partitions"}), "host.in-use", "gpt"),
    "a filesystem": (disks_with({"holds": "filesystem"}), "host.in-use", "LVM2_member"),
    "a system": (disks_with({"holds": "system"}), "host.in-use", "gpt"),
    "another machine": ({"faults": ["bmc-serial ANOTHER"]}, "install.wrong-machine", "the BMC reports ANOTHER"),
}


def test_a_refusal_writes_nothing(site, booting):
    lab = booting([machine for machine, _, _ in REFUSALS.values()])
    result = site("up")
    assert by_case(REFUSALS, result.codes) == {case: [code] for case, (_, code, _) in REFUSALS.items()}
    for case, host in by_case(REFUSALS, result.hosts).items():
        assert REFUSALS[case][2] in host["findings"][0]["message"]
    assert [(machine["disk_writes"], machine["netboots"]) for machine in lab.hosts.values()] == [([], 1)] * len(
        REFUSALS
    )


def test_a_host_in_use_gets_its_power_and_bios_back_and_is_erased_only_when_asked(site, booting):
    lab = booting(**disks_with({"holds": "system"}))
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}})
    assert site("up").codes == {"n1": ["host.in-use"]}
    assert (lab["n1"]["power"], lab["n1"]["pending_bios"]) == ("off", {"NumLock": "On"})

    assert "needs the host's serial" in site("up", "n1", "--erase-existing", "--yes").finding("n1")["message"]
    assert written(lab["n1"]) == {}
    site.edit(hosts=[host_entry(1, serial="LAB0001")])
    assert site("up", "n1", "--erase-existing", "--yes").states == {"n1": "usable"}
    assert written(lab["n1"]) == {"BOOT": WHOLE}


def test_a_boot_that_stops_is_reported_by_how_far_it_got(site, booting):
    codes = {"dhcp": "boot.no-dhcp", "ipxe": "boot.no-ipxe", "kernel": "boot.no-kernel", "ssh": "boot.no-ssh"}
    lab = booting([{"faults": [f"stalls {point}"]} for point in codes])
    site.edit(timeouts={"boot": "6s"})
    assert by_case(codes, site("up").codes) == {point: [code] for point, code in codes.items()}
    assert not any(all_written(lab).values())


def test_a_write_that_reads_back_wrong_is_tried_once_more_and_never_booted(site, booting):
    lab = booting([{"faults": ["bad-write once"]}, {"faults": ["bad-write"]}])
    result = site("up")
    assert (result.states["n1"], result.codes) == ("usable", {"n2": ["install.write-failed"]})
    assert "reads back with the checksum" in result.finding("n2")["message"]
    assert all_written(lab) == {"n1": {"BOOT": WHOLE[:2] + WHOLE}, "n2": {"BOOT": WHOLE[:2] * 2}}
    assert lab["n2"]["boots"] == 1


def test_an_image_that_changes_during_the_run_is_not_booted(site, booting):
    lab = booting(faults=["stalls image"])
    run = site.start("up")
    wait_for(lambda: lab["n1"]["stalled_at"])
    with open(site.directory / "images/debian-12.raw", "r+b") as image:
        image.seek(MIB + 4096)
        image.write(b"damage")
    lab("repair", "n1", "stalls")
    assert "reads back with the checksum" in site.finish(run).finding("n1")["message"]
    assert written(lab["n1"]) == {"BOOT": WHOLE[:2] * 2}


@pytest.mark.parametrize(
    ("image", "words"),
    [({"partition_type": "linux"}, "no EFI system partition"), ({"loader": "X.EFI"}, "no boot loader")],
)
def test_an_image_that_cannot_boot_fails_the_write(site, booting, image, words):
    lab = booting()
    use_image(site, small_image(site.directory, **image))
    finding = site("up").finding("n1")
    assert finding["code"] == "install.write-failed" and words in finding["message"]
    assert "done" not in written(lab["n1"])["BOOT"]


def test_a_seed_without_our_key_is_blamed_on_cloud_init(site, booting):
    lab = booting()
    site.write("templates/user-data.yaml", "#cloud-config\nusers: [{name: ops}]\n")
    site.edit(templates="templates", timeouts={"first_boot": "5s"})
    assert site("up").codes == {"n1": ["install.cloud-init"]}
    assert lab["n1"]["refused_logins"] > 0


def test_reprovision_writes_the_root_again_and_a_root_that_moves_is_wiped_first(site, booting):
    lab = booting()
    site("up")
    first = lab["n1"]["disks"][1]["marker"]
    assert site("reprovision", "n1", "--yes").states == {"n1": "usable"}
    assert written(lab["n1"]) == {"BOOT": WHOLE * 2} and lab["n1"]["disks"][1]["marker"] != first

    move_root(site, "DATA")
    host = site("reprovision", "n1", "--yes").hosts["n1"]
    assert (host["state"], host["root_disks"]) == ("usable", ["DATA"])
    last = [(write["disk"], write["what"]) for write in lab["n1"]["disk_writes"][2 * len(WHOLE) :]]
    assert last == [("BOOT", "wipe"), *(("DATA", what) for what in WHOLE)]


def test_with_a_lost_ledger_no_disk_is_written_until_it_is_named(site, booting):
    lab = booting()
    site("up")
    site.delete_ledger()
    assert site("up", "--yes").codes == {"n1": ["host.in-use"]}
    assert site("adopt", "n1").states == {"n1": "usable"}
    assert lab["n1"]["boots"] == 2

    site("power", "off", "n1", "--yes")
    site.delete_ledger()
    assert "a system that rackwake installed" in site("up", "--yes").finding("n1")["message"]
    assert (lab["n1"]["power"], lab["n1"]["override"]["enabled"]) == ("off", "Disabled")

    move_root(site, "DATA")
    assert "could be mounted in its place" in site("up", "n1", "--yes").finding("n1")["message"]
    finding = site("reprovision", "n1", "--yes").finding("n1")
    assert (finding["code"], finding["subject"]) == ("install.other-disk", "BOOT")
    assert written(lab["n1"]) == {"BOOT": WHOLE}

    assert site("reprovision", "n1", "--erase-disk", "BOOT", "--yes").states == {"n1": "usable"}
    assert written(lab["n1"]) == {"BOOT": [*WHOLE, "wipe"], "DATA": WHOLE}


def test_new_parts_keep_the_system_unless_its_disk_or_boot_port_went(site, booting):
    lab = booting()
    site.edit(profiles={"p": {"root_disk": {"serial": None, "size": "480GB"}}})
    site("up")
    lab("replace", "n1", "board")
    assert site("up", "n1", "--replaced").states == {"n1": "usable"}
    lab("replace", "n1", "nic", "NIC.1")
    lab("replace", "n1", "drive", "BOOT")
    assert "reprovision n1 --replaced" in site("up", "n1", "--replaced").finding("n1")["remedy"]
    assert written(lab["n1"]) == {"BOOT": WHOLE}
    assert site("reprovision", "n1", "--replaced", "--yes").states == {"n1": "usable"}
    assert written(lab["n1"]) == {"BOOT": WHOLE, "BOOT-R1": WHOLE}


def written_once(before):
    """A download that loses its server with a killed run fails, unless the next run is serving by then."""
    return [{"BOOT": before + WHOLE}, {"BOOT": before + WHOLE[:2] + WHOLE}]


def stalls(lab):
    return [machine["stalled_at"] for machine in lab.hosts.values()]


@pytest.mark.parametrize("command", [["up"], ["reprovision", "--all", "--yes"]], ids=lambda command: command[0])
def test_after_kill_9_in_each_phase_up_finishes_and_repeats_no_finished_write(site, booting, command):
    """One run has a host in each phase. The last has restarted, and the run has yet to see its system."""
    points = [*STALLS, "system"]
    lab = booting(len(points))
    before = []
    if command[0] == "reprovision":
        site("up")
        site.edit(rollout=ALL_AT_ONCE)
        before = WHOLE
    for i, point in enumerate(STALLS, 1):
        lab("fault", f"n{i}", "stalls", point)
    last = f"n{len(points)}"
    lab("fault", last, "stalls", "restart")
    run = site.start(*command)
    wait_for(lambda: stalls(lab) == [*STALLS, "restart"], 60)
    interrupt(site, run, signal.SIGKILL)
    boots = lab[last]["boots"]
    lab("repair", last, "stalls")
    wait_for(lambda: lab[last]["boots"] > boots)
    assert "usable" not in site("status").states.values()

    run = site.start("up")
    lab("repair", f"n[1-{len(STALLS)}]", "stalls")
    result = site.finish(run)
    assert set(result.states.values()) == {"usable"}
    # `up` begins no erase, so a system whose disk had not been touched is kept.
    kept = STALLS[: STALLS.index("image")] if before else []
    assert by_case(points, result.codes) == dict.fromkeys(kept, ["host.not-reprovisioned"])
    for point, disks in by_case(points, all_written(lab)).items():
        if point in kept:
            assert disks == {"BOOT": before}, point
        elif point == "image":
            assert disks in written_once(before)
        else:
            assert disks == {"BOOT": before + WHOLE}, point


@pytest.mark.parametrize("power", ["on", "off"])
def test_a_stale_ledger_never_repeats_a_finished_write(site, booting, power):
    lab = booting(faults=["stalls image"])
    run = site.start("up")
    wait_for(lambda: lab["n1"]["stalled_at"])
    site.copy_ledger("site.db", "stale.db")
    lab("repair", "n1", "stalls")
    assert site.finish(run).states == {"n1": "usable"}
    if power == "off":
        assert site("power", "off", "n1", "--yes").status == 0
    site.copy_ledger("stale.db", "site.db")
    assert site("up", "--yes").states == {"n1": "usable"}
    assert written(lab["n1"]) == {"BOOT": WHOLE}


@pytest.mark.slow
def test_120_hosts_with_the_run_killed_among_their_writes(site, booting):
    count = 120
    lab = booting(count, lab={"timing": {"post": "1s", "ramdisk": "1s", "write": "2s"}})
    run = site.start("up")
    # So many hosts would fill the pipe of a log that nobody reads, and the run would stand still.
    writes = (line for line in run.stderr if "reads back whole" in line)
    assert all(next(writes) for _ in range(30))
    interrupt(site, run, signal.SIGKILL)
    result = site("up")
    assert (list(result.states.values()), result.codes) == (["usable"] * count, {})
    for name, disks in all_written(lab).items():
        assert disks in written_once([]), name


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.seeds if seed else pytest.mark.slow) for seed in range(10)]
)
def test_chaos(site, booting, seed):
    machines = [{"vendor": vendor} for vendor in ("generic", "idrac9", "idrac10", "supermicro")]
    timing = {"post": "0.3s", "ramdisk": "0.3s", "write": "0.6s", "cloud_init": "0.3s"}
    disks = [{**DISKS[0], "holds": "filesystem"}, DISKS[1]]
    lab = booting([*machines, {"faults": ["bad-write"]}], disks=disks, lab={"timing": timing}, bmc={"latency": "10ms"})
    site.edit(profiles={"p": {"bios": {"NumLock": "Off"}}}, timeouts={"bmc": "30s"}, limits={"first_failures": 0})
    chaos = Chaos(site, lab, random.Random(seed), bad=["n5"], has_maas=False)
    for _ in range(8):
        chaos.kill("up", longest=2.5)
    assert site("up").codes == {"n5": ["install.write-failed"]}
    assert (list(chaos.check().values()), chaos.kills) == (["usable"] * 4 + ["faulted"], 8)
    found = all_written(lab)
    assert all(list(disks) == ["BOOT"] for disks in found.values())
    assert "done" not in found.pop("n5")["BOOT"]
    for disks in found.values():
        assert (disks["BOOT"][-len(WHOLE) :], disks["BOOT"].count("done")) == (WHOLE, 1)
