"""The checks of a host's own parts, on small snapshots. Each case is a host, and one run judges them all."""

import json

import pytest

from snapshots import disk, lsblk

GPU, NIC, OTHER_GPU = "10de:2330", "15b3:1021", "10de:2237"
GIB = 1 << 30


def judge_all(site, check, cases):
    """Each case is (expect, files). Gives each one's result and findings."""
    site.edit(version=1, hosts=[{"name": f"n{i}", "expect": expect} for i, (expect, _) in enumerate(cases)])
    for i, (_, files) in enumerate(cases):
        (site.directory / f"saved/n{i}").mkdir(parents=True)
        for name, content in files.items():
            site.write(f"saved/n{i}/{name}", content)
    hosts = site("validate", "--from", "saved", "--only", check).hosts
    return [(hosts[f"n{i}"]["checks"][check], hosts[f"n{i}"]["findings"]) for i in range(len(cases))]


def summary(judged):
    return " ".join([judged[0], *(finding["code"].split(".")[1] for finding in judged[1])])


def framed(*lines):
    return "".join(f"{line}\n" for line in ("begin", *lines, "end"))


def tree(gpu=GPU, gpus=(32, 32), nic=32, uplink=32, slot=32, shared=True):
    """Two GPUs and a NIC behind one switch, at these speeds."""
    root = "/sys/devices/pci0000:00/0000:00:01.0"
    up = f"{root}/0000:01:00.0"
    functions = [(root, "8086:352a", "0604", uplink, 32), (up, "1000:c030", "0604", uplink, 32)]
    for i, (card, kind, speed) in enumerate([(gpu, "0302", gpus[0]), (gpu, "0302", gpus[1]), (NIC, "0207", nic)]):
        port = f"{up}/0000:02:0{i}.0" if shared or card != NIC else "/sys/devices/pci0000:00/0000:00:02.0"
        functions += [(port, "1000:c030", "0604", speed, slot), (f"{port}/0000:0{3 + i}:00.0", card, kind, speed, 32)]
    lines = []
    for path, card, kind, speed, most in functions:
        facts = {"vendor": f"0x{card[:4]}", "device": f"0x{card[5:]}", "class": f"0x{kind}00"}
        facts |= {"current_link_width": 16, "max_link_width": 16}
        facts |= {"current_link_speed": f"{speed} GT/s PCIe", "max_link_speed": f"{most} GT/s PCIe"}
        lines += [f"{path}/{name}:{value}\n" for name, value in facts.items()]
    return {"pci.txt": "".join(lines)}


def cards(gpu=GPU, **speed):
    return {"pcie": [{"id": gpu, "count": 2, **speed}, {"id": NIC, **speed}]}


def aer(counter, before, now, seconds=600, address="01:00.0"):
    def reading(total):
        return framed(f"/sys/bus/pci/devices/0000:{address}/aer_dev_x:TOTAL_ERR_{counter} {total}")

    earlier = {"earlier-counters-aer.txt": reading(before), "earlier-counters-aer.txt.boot": "uptime=10\n"}
    return tree() | earlier | {"counters-aer.txt": reading(now), "boot.txt": f"uptime={10 + seconds}\n"}


def acs(nic_port, *more):
    return {"acs.txt": framed(*more, "0000:02:00.0 0000", "0000:02:01.0 none", f"0000:02:02.0 {nic_port}")}


PCIE = [
    ("pass", cards(speed=32), tree()),
    ("fail slow", cards(), tree(nic=16)),
    ("fail slow", cards(), tree(uplink=16)),
    ("pass", cards(), tree(gpus=(16, 16), nic=16, slot=16)),
    ("fail slow slow slow", cards(speed=32), tree(gpus=(16, 16), nic=16, slot=16)),
    ("pass", cards(OTHER_GPU, speed=32), tree(OTHER_GPU, (2.5, 32))),
    ("fail slow slow slow", cards(OTHER_GPU, speed=32), tree(OTHER_GPU, (2.5, 2.5), nic=16, slot=16)),
    ("fail slow", cards(), tree(gpus=(32, 2.5))),
    ("warn idle idle", cards(), tree(gpus=(2.5, 2.5))),
    ("fail slow unknown", cards(), tree(nic=16) | {"status.json": {"pci.txt": 0}}),
    ("fail errors", cards(), aer("NONFATAL", 5, 6)),
    ("fail errors", cards(), aer("FATAL", 0, 1)),
    ("pass", cards(), aer("NONFATAL", 5, 5)),
    ("pass", cards(), aer("FATAL", 0, 1, address="09:00.0")),
    ("warn noisy", cards(), aer("COR", 1000, 1010)),
    ("pass", cards(), aer("COR", 1000, 1009, seconds=10)),
    ("pass", cards(), aer("COR", 1000, 1100, seconds=86400)),
    ("fail acs", cards(), tree() | acs("001d")),
    ("pass", cards(), tree() | acs("0001")),
    ("pass", cards(), tree() | acs("001d", "virtual")),
    ("pass", cards(), tree(shared=False) | {"acs.txt": framed("0000:02:00.0 001d", "0000:00:02.0 001d")}),
    ("warn unjudged", cards(), tree() | acs("unreadable")),
]


def df(space=10, inodes=10):
    return {
        "df.txt": framed(
            "Filesystem Type 1024-blocks Used Available Capacity Mounted on",
            "/dev/loop0 squashfs 9 9 0 100% /opt/image",
            f"/dev/sda1 ext4 100 {space} 1 {space}% /my data",
            "Filesystem Type Inodes IUsed IFree IUse% Mounted on",
            "/dev/sda2 vfat 0 0 0 - /boot/efi",
            f"/dev/sda1 ext4 100 {inodes} 1 {inodes}% /my data",
        )
    }


def md(title, details):
    return {
        "mdstat.txt": f"Personalities : [raid1]\nmd0 : {title}\n      9 blocks {details}\n\nunused devices: <none>\n"
    }


def reads(*outcomes):
    return {"disk-reads.txt": framed("disk a SERIAL-A", "disk b SERIAL-B", *(f"read {line}" for line in outcomes))}


def smart(**log):
    health = {"critical_warning": 0, "available_spare": 100, "available_spare_threshold": 10, **log}
    return {"device": {"name": "/dev/a"}, "serial_number": "A", "nvme_smart_health_information_log": health}


ANY, SMART = {"storage": {}}, {"storage": {"smart": True}}
ONE_DISK = lsblk(disk("A", 10**12))
NO_SMART = {"smartctl": {"exit_status": 4}, "device": {"name": "/dev/a"}}
PENDING = {"smart_status": {"passed": True}, "ata_smart_attributes": {"table": [{"id": 197, "raw": {"value": 8}}]}}
DISKS = [
    ("unknown unknown", ANY, {}),
    ("pass", ANY, df(94, 94)),
    ("fail full", ANY, df(space=95)),
    ("fail full", {"storage": {"full": 80}}, df(space=80)),
    ("fail no-inodes", ANY, df(inodes=95)),
    ("pass", ANY, md("active raid1 sda[0] sdb[1] sdc[2](S)", "[2/2] [UU]")),
    ("pass", ANY, md("inactive sda[0](S)", "super external:imsm")),
    ("fail degraded", ANY, md("inactive sda[0](S)", "super 1.2")),
    ("fail degraded", ANY, md("active raid1 sda[0]", "[2/1] [U_]")),
    ("pass", ANY, reads("b 0", "a 0")),
    ("fail hung", ANY, reads("a 0")),
    (
        "fail unknown unknown hung unknown unknown unknown",
        ANY,
        {"disk-reads.txt": "begin\ndisk a A\n", "status.json": {"disk-reads.txt": -1}},
    ),
    ("fail unreadable", ANY, reads("a 0", "b 1")),
    ("warn unjudged", ANY, reads("a denied", "b denied")),
    ("pass", SMART, ONE_DISK | {"smart.json": [smart(available_spare=10, percentage_used=89)]}),
    ("fail smart", ANY, {"smart.json": [smart(available_spare=9)]}),
    ("fail smart", ANY, ONE_DISK | {"smart_nvme9.json": smart(critical_warning=8)}),
    ("fail smart", ANY, {"smartctl.json": {"smart_status": {"passed": False}}}),
    ("warn ailing", ANY, {"smart.json": smart(percentage_used=90)}),
    ("warn ailing", ANY, {"smart.json": PENDING}),
    ("pass", ANY, ONE_DISK | {"smart.json": [NO_SMART]}),
    ("unknown unknown", SMART, ONE_DISK | {"smart.json": [NO_SMART]}),
]


def lscpu(online="0-7", sockets=2):
    return {"lscpu.txt": f"CPU(s): 8\nOn-line CPU(s) list: {online}\n  Socket(s):  {sockets}\n"}


def cpufreq(limit=3800, top=3800, governor="performance", more=()):
    files = [f"scaling_governor:{governor}", f"scaling_max_freq:{limit}000", f"cpuinfo_max_freq:{top}000"]
    return {"cpufreq.txt": framed(*(f"/sys/devices/system/cpu/cpu0/cpufreq/{line}" for line in files), *more)}


def busy(mhz):
    return ["/proc/cpuinfo:cpu MHz\t\t: 800.000", f"/proc/cpuinfo:cpu MHz\t\t: {mhz}.000"]


COUNTS, FAST = {"cpu": {"count": 2, "threads": 8}}, {"cpu": {"frequency": 3800}}
STEPS = ["/sys/devices/system/cpu/cpu0/cpufreq/scaling_available_frequencies:2450000 1500000 "]
CPU = [
    ("unknown unknown", COUNTS, {}),
    ("pass", COUNTS, lscpu("0-3,4,5-7") | {"cpufreq.txt": framed()}),
    ("fail count", COUNTS, lscpu("0-3")),
    ("fail count", COUNTS, lscpu(sockets=1)),
    ("fail capped", COUNTS, lscpu() | cpufreq(limit=2000)),
    ("pass", FAST, cpufreq(limit=2450, more=STEPS)),
    ("pass", {"cpu": {"frequency": 3000}}, cpufreq(limit=3000)),
    ("fail capped", FAST, cpufreq(2000, 2000)),
    ("fail capped", FAST, {"cpufreq.txt": framed(*busy(2000))}),
    ("pass", FAST, {"cpufreq.txt": framed(*busy(2800))}),
    ("unknown unknown", FAST, {"cpufreq.txt": framed()}),
    ("warn slow", FAST, cpufreq(more=busy(2000))),
    ("warn slow", COUNTS, cpufreq(more=["/sys/devices/system/cpu/intel_pstate/no_turbo:1"])),
    ("warn governor", COUNTS, cpufreq(governor="powersave")),
    ("pass", {"cpu": {"governor": "powersave"}}, cpufreq(governor="powersave")),
]


def meminfo(gib):
    return {"meminfo.txt": f"MemTotal:  {int(gib * GIB) // 1024} kB\nMemFree: 5 kB\n"}


def fitted(size, **more):
    return {"memory": {"size": size, **more}}


MEMORY = [
    ("pass", fitted("2TiB"), meminfo(2015.4)),
    ("pass", fitted("2TiB"), meminfo(1990)),
    ("fail missing", fitted("2TiB"), meminfo(2015.4 * 31 / 32)),
    ("fail missing", fitted("256GiB"), meminfo(251.5 * 31 / 32)),
    ("fail missing", fitted("4TiB", dimms=64), meminfo(4032 * 63 / 64)),
    ("pass", fitted("256GiB"), meminfo(247.5) | {"crash-size.txt": f"{4 * GIB}\n"}),
    ("pass", fitted("1GiB"), meminfo(0.9)),
    ("warn extra", fitted("1TiB"), meminfo(2015.4)),
    ("unknown unknown", {"memory": {"dimms": 4}}, meminfo(63)),
]


def zpool(state="ONLINE", second="ONLINE 0 0 0", spare="AVAIL", errors="No known data errors"):
    rows = ["NAME STATE READ WRITE CKSUM", f"tank {state} 0 0 0", f"  mirror-0 {state} 0 0 0", "    a ONLINE 0 0 0"]
    rows += [f"    b {second}", "logs\t", "  c ONLINE 0 0 0", "spares", f"  d {spare}"]
    table = "".join(f"\t{row}\n" for row in rows)
    return {"zpool.txt": f"  pool: tank\n state: {state}\nconfig:\n\n{table}\nerrors: {errors}\n"}


TANK = {"zfs": {"pools": ["tank"], "members": 2}}
ZFS = [
    ("pass", TANK, zpool(second="ONLINE 0 0 0  (trimming)") | {"zfs-mounts.txt": framed("tank\tno\ton\tnone")}),
    ("fail degraded", TANK, zpool("DEGRADED", "FAULTED 3 1.2K 0  too many errors")),
    ("fail degraded", TANK, zpool(spare="UNAVAIL")),
    ("fail errors", TANK, zpool(second="ONLINE 0 0 2")),
    ("fail errors", TANK, zpool(errors="2 data errors, use '-v' for a list")),
    ("fail members", {"zfs": {"members": 3}}, zpool()),
    ("fail missing", {"zfs": {"pools": ["tan"]}}, zpool()),
    ("fail missing", {"zfs": {}}, {"zpool.txt": "no pools available\n"}),
    ("fail unmounted", TANK, zpool() | {"zfs-mounts.txt": framed("tank\tno\ton\t/tank")}),
    ("unknown unknown", TANK, {"zpool.txt": "The ZFS modules are not loaded.\n"}),
]


def software(**keys):
    return {"software": keys}


def units(state):
    return {
        "services.txt": f"Id=a.timer\nNames=a.timer\nActiveState=active\n\nNames=ssh.service sshd.service\n{state}\n"
    }


def docker_failed(status, said):
    return {"docker-gpus.txt": "", "docker-gpus.txt.stderr": said, "status.json": {"docker-gpus.txt": status}}


RELEASE = {"os-release.txt": 'PRETTY_NAME="Ubuntu 22.04.3 LTS"\nVERSION_ID="22.04"\nID=ubuntu\nID_LIKE=debian\n'}
CONTAINER = software(docker_image="cuda") | {"gpus": {"count": 2}}
GPU_LINE = "GPU 0: H100 (UUID: GPU-1)\n"
SOFTWARE = [
    ("pass", software(kernel=["6.1.*", "5.15.0-91-*"]), {"uname.txt": "5.15.0-91-generic\n"}),
    ("fail kernel", software(kernel="5.15.0-9"), {"uname.txt": "5.15.0-91\n"}),
    ("pass", software(os="ubuntu 22.04"), RELEASE),
    ("fail os", software(os="ubuntu 24.04"), RELEASE),
    ("pass", software(services=["sshd", "ssh.service", "a.timer"]), units("ActiveState=active")),
    ("fail service", software(services=["sshd"]), units("ActiveState=inactive")),
    ("pass", software(modules=["nvidia-peermem"]), {"modules.txt": "nvidia_peermem 16384 0 - Live\n"}),
    ("fail module", software(modules=["nvidia"]), {"modules.txt": "nvidia_uvm\n"}),
    ("pass", software(docker_storage="zfs"), {"docker-info.txt": " Storage Driver: zfs\n"}),
    ("fail docker", software(docker_storage="zfs"), {"docker-info.txt": " Storage Driver: overlay2\n"}),
    ("pass", CONTAINER, {"docker-gpus.txt": GPU_LINE * 2}),
    ("fail docker", CONTAINER, {"docker-gpus.txt": GPU_LINE}),
    ("fail docker", CONTAINER, docker_failed(125, "could not select device driver")),
    ("unknown unknown", CONTAINER, docker_failed(125, "Error response from daemon: No such image: cuda")),
    ("unknown unknown", CONTAINER, docker_failed(126, "permission denied while trying to connect")),
    ("unknown unknown", software(kernel="6*"), RELEASE),
]

CASES = {"pcie": PCIE, "disks": DISKS, "cpu": CPU, "memory": MEMORY, "zfs": ZFS, "software": SOFTWARE}


@pytest.mark.parametrize("check", CASES)
def test_each_case(site, check):
    judged = judge_all(site, check, [case[1:] for case in CASES[check]])
    assert dict(enumerate(map(summary, judged))) == {i: case[0] for i, case in enumerate(CASES[check])}


@pytest.mark.parametrize("check", CASES)
def test_no_cut_turns_a_failure_into_a_pass(site, check):
    cuts = []
    for verdict, expect, files in CASES[check]:
        if not verdict.startswith("fail") or "status.json" in files:
            continue
        name = "counters-aer.txt" if "counters-aer.txt" in files else list(files)[-1]
        text = files[name] if isinstance(files[name], str) else json.dumps(files[name])
        line_ends = [i + 1 for i, letter in enumerate(text) if letter == "\n"][-12:]
        cuts += [(expect, files | {name: text[:n]}) for n in {*range(0, len(text), len(text) // 4), *line_ends}]
    verdicts = [verdict for verdict, _ in judge_all(site, check, cuts)]
    assert [cut for cut, verdict in zip(cuts, verdicts, strict=True) if verdict not in ("fail", "unknown")] == []


def test_a_hung_drive_is_named_by_its_serial(site):
    ((_, (finding,)),) = judge_all(site, "disks", [(ANY, reads("a 0"))])
    assert finding["subject"] == "SERIAL-B"
