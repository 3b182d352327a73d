"""The probe as rackwake puts it together, run unchanged by dash, and judged by the real parsers and checks.

The host is a stand-in: a mount namespace with its own /sys, /proc and /etc/os-release, and tools that answer only the
arguments that they are given here. test_fabric_ibsim.py runs fabric.sh, with the real tools.
"""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness import BUILD, ENVIRONMENT, merged, wait_for
from snapshots import disk, lldp, lsblk
from test_gpu_checks import CX7, H100, gpu, smi, under_gpus, xid
from test_host_checks import GPU_LINE, zpool
from test_load import STRESS, fio
from test_optics import mlxlink

SHELL = """#!/bin/dash
exec unshare -rmn dash -ec '
    for place in sys run etc/os-release proc; do [ ! -e "root/$place" ] || mount -n --bind "root/$place" "/$place"; done
    PATH=$PWD/bin:/usr/bin:/bin exec dash "$@"' sh "$@"
"""
SWITCH = "sys/devices/pci0000:00/0000:00:01.0/0000:01:00.0"
GPU, NIC = f"{SWITCH}/0000:02:00.0/0000:1b:00.0", f"{SWITCH}/0000:02:01.0/0000:1c:00.0"
CPUFREQ, IB_PORT = "sys/devices/system/cpu/cpu0/cpufreq", "sys/class/infiniband/mlx5_0/ports/1"
LSBLK = "lsblk -J -b -o NAME,TYPE,SIZE,SERIAL,WWN,MODEL,TRAN,RM,LOG-SEC,MOUNTPOINTS"
UNITS = "systemctl show -p Id -p Names -p ActiveState --"
CONTAINER = "docker run --rm --pull never --network none --gpus all --entrypoint nvidia-smi -- cuda -L"
MOUNTS = "zfs list -H -d 0 -o name,mounted,canmount,mountpoint"
SMART = "smartctl -j -i -H -A -n standby /dev/sda"
READ = "dd if=/dev/sda of=/dev/null bs=4096 count=1 iflag=direct"
MODULE = "mlxlink -d * -m -c --json"
JOURNAL = "journalctl -k -b -q --no-pager -o short-monotonic"


def config_space(acs_control):
    return bytes(0x100) + bytes.fromhex("0d0001005f00") + acs_control.to_bytes(2, "little") + bytes(0xEF8)


def function(path, identifier="1000:c030", kind="0x060400"):
    vendor, device = identifier.split(":")
    files = {"vendor": f"0x{vendor}", "device": f"0x{device}", "class": kind, "config": config_space(0)}
    for which in ("current", "max"):
        files |= {f"{which}_link_width": 16, f"{which}_link_speed": "32.0 GT/s PCIe"}
    return {f"{path}/{name}": value for name, value in files.items()}


def meminfo(gib):
    return f"MemTotal:       {int(gib * (1 << 20))} kB\nMemFree:  5 kB"


def units(*states):
    return "\n".join(f"Id={name}.service\nNames={name}.service\nActiveState={state}\n" for name, state in states)


def df(columns, percent):
    return f"Filesystem Type {columns} Mounted on\n/dev/sda1 ext4 100 {percent} {100 - percent} {percent}% /\n"


def smart(passed):
    return json.dumps({"device": {"name": "/dev/sda"}, "smart_status": {"passed": passed}}, indent=2) + "\n"


def links(second):
    return under_gpus(f"\t Link 0: 26.562 GB/s\n\t Link 1: {second}\n")


def lscpu(online):
    return f"CPU(s):  8\nOn-line CPU(s) list:  {online}\nSocket(s):  2\nCPU max MHz:  3800.0000\n"


FILES = {
    "etc/os-release": 'PRETTY_NAME="Ubuntu 22.04.3 LTS"\nVERSION_ID="22.04"\nID=ubuntu',
    "run/.keep": "",
    "proc/uptime": "100.00 700.00",
    "proc/cpuinfo": "model name\t: Xeon\ncpu MHz\t\t: 3700.000\nflags\t\t: fpu",
    "proc/meminfo": meminfo(251.5),
    "proc/modules": "nvidia_peermem 16384 0 - Live\nnvidia 1 0 - Live",
    "proc/sys/kernel/osrelease": "5.15.0-91",
    "proc/sys/kernel/random/boot_id": "b007",
    "proc/driver/nvidia-nvswitch/devices/0": "",
    "sys/kernel/kexec_crash_size": 0,
    "sys/module/zfs/version": 2,
    "sys/module/nvidia/version": 570,
    "sys/devices/system/cpu/online": "0-7",
    "sys/devices/system/cpu/intel_pstate/no_turbo": 0,
    f"{CPUFREQ}/scaling_governor": "performance",
    f"{CPUFREQ}/scaling_max_freq": 3800000,
    f"{CPUFREQ}/cpuinfo_max_freq": 3800000,
    "sys/block/sda/size": 937703088,
    "sys/block/sda/device/serial": "BOOT",
    "sys/class/infiniband/mlx5_0/fw_ver": "28.40.1000",
    "sys/class/infiniband/mlx5_0/device/vendor": "0x15b3",
    f"{IB_PORT}/link_layer": "InfiniBand",
    f"{IB_PORT}/state": "4: ACTIVE",
    f"{IB_PORT}/phys_state": "5: LinkUp",
    f"{IB_PORT}/rate": "400 Gb/sec (4X NDR)",
    f"{IB_PORT}/counters/link_downed": 0,
    **{f"sys/class/dmi/id/{name}": "1" for name in ("product_serial", "product_uuid", "product_name", "bios_version")},
    **{
        f"sys/class/net/eno1/{name}": value
        for name, value in {"device/vendor": 1, "address": "02:00:00:00:00:01", "flags": "0x1003", "carrier": 1}.items()
    },
    **function(os.path.dirname(SWITCH), "8086:352a"),
    **function(SWITCH),
    **function(os.path.dirname(GPU)),
    **function(os.path.dirname(NIC)),
    **function(GPU, H100, "0x030200"),
    **function(NIC, CX7, "0x020700"),
}

# What each command prints, or its (output, exit status).
TOOLS = {
    "chronyc -n tracking": "Reference ID : 0A000001\nSystem time : 0.0001 seconds slow\nLeap status : Normal\n",
    "timedatectl": "System clock synchronized: yes\n",
    "ip -j -d address": '[{"ifname": "eno1"}]',
    "lldpctl -f json0": json.dumps(lldp(("eno1", "leaf1", "swp1"))["lldp.json"]),
    LSBLK: json.dumps(lsblk(disk("BOOT", 480103981056, name="sda", mountpoints=["/"]))["lsblk.json"]),
    "df -PlT": df("1024-blocks Used Available Capacity", 10),
    "df -PlTi": df("Inodes IUsed IFree IUse%", 10),
    SMART: smart(True),
    READ: "",
    "nvidia-smi -q -x": smi(gpu())["nvidia-smi.xml"],
    "nvidia-smi nvlink -s": links("26.562 GB/s"),
    "nvidia-smi nvlink -e": under_gpus("\t Link 0: Recovery Errors: 0\n"),
    "systemctl is-active nvidia-fabricmanager": "active\n",
    JOURNAL: "[    0.000000] n1 kernel: Linux version 5.15.0-91\n",
    "dmesg": ("", 1),
    MODULE: mlxlink(),
    "lscpu": lscpu("0-7"),
    "zpool status -p": zpool()["zpool.txt"],
    MOUNTS: "tank\tyes\ton\t/tank\n",
    "uname -r": "5.15.0-91\n",
    f"{UNITS} docker slurmd": units(("docker", "active"), ("slurmd", "active")),
    f"{UNITS} nvidia-fabricmanager nvidia-persistenced nvidia-dcgm docker containerd slurmd kubelet lldpd": units(
        ("docker", "active"), ("slurmd", "active"), ("kubelet", "inactive")
    ),
    "docker info": "Server:\n Storage Driver: zfs\n",
    CONTAINER: GPU_LINE,
}

EXPECT = {
    "cpu": {"count": 2, "threads": 8, "frequency": 3800},
    "memory": {"size": "256GiB"},
    "disks": [{"size": "480GB"}],
    "storage": {"smart": True},
    "pcie": [{"id": H100, "width": 16, "speed": 32}, {"id": CX7, "width": 16, "speed": 32}],
    "gpus": {"count": 1, "nvlinks": 2, "driver": "570.*"},
    "infiniband": {"count": 1, "rate": 400, "devices": ["mlx5_0"], "firmware": "28.40.1000"},
    "zfs": {"pools": ["tank"], "members": 2},
    "software": {
        "kernel": "5.15.*",
        "os": "ubuntu 22.04",
        "services": ["docker", "slurmd"],
        "modules": ["nvidia"],
        "docker_storage": "zfs",
        "docker_image": "cuda",
    },
}


class StandIn:
    """`changes` replace files and commands. None takes a file away."""

    def __init__(self, site, changes=None, expect=EXPECT):
        self.site = site
        self.saved = site.directory / "saved/n1"
        site.write("cabling.yaml", {"cables": [{"a": "n1:eno1", "z": "leaf1:swp1"}]})
        own = [{"name": "mounts", "command": "test ! -e /run/unmounted || exit 2"}]
        site.edit(version=1, cabling="cabling.yaml", hosts=[{"name": "n1", "expect": expect, "checks": own}])
        site.write("shell/sh", SHELL).chmod(0o755)
        self.change({**FILES, **TOOLS, **(changes or {})})
        devices = site.directory / "root/sys/bus/pci/devices"
        devices.mkdir(parents=True)
        for path in {os.path.dirname(name) for name in FILES if name.endswith("/config")}:
            (devices / os.path.basename(path)).symlink_to(f"/{path}")

    def change(self, changes):
        for name, value in changes.items():
            if not re.match("(etc|proc|run|sys)/", name):
                self.answer(name, *(value if isinstance(value, tuple) else (value, 0)))
            elif value is not None:
                self.site.write(f"root/{name}", value if isinstance(value, bytes) else f"{value}\n")

    def answer(self, command, output, status):
        """The latest answer to a command comes first in its tool. A * stands for any arguments."""
        tool, _, arguments = command.partition(" ")
        path = self.site.directory / "bin" / tool
        earlier = path.read_text().split("\n", 1)[1] if path.exists() else 'echo "unexpected: $*" >&2; exit 64\n'
        pattern = "*".join(map(shlex.quote, arguments.split("*")))
        case = f'case "$*" in {pattern}) printf %s {shlex.quote(output)}; exit {status} ;; esac\n'
        self.site.write(f"bin/{tool}", f"#!/bin/dash\n{case}{earlier}").chmod(0o755)

    def run(self, what):
        shutil.rmtree(self.saved, ignore_errors=True)
        environment = {**ENVIRONMENT, "PATH": f"{self.site.directory}/shell:{os.environ['PATH']}"}
        command = [BUILD / "tests/test_checks", what, self.saved]
        subprocess.run(command, cwd=self.site.directory, env=environment, check=True, timeout=120)
        return {path.name: path.read_text() for path in self.saved.iterdir()}

    def add(self, files):
        """Files that rackwake adds to a snapshot by itself."""
        statuses = json.loads((self.saved / "status.json").read_text()) | dict.fromkeys(files, 0)
        for name, content in {**files, "status.json": statuses}.items():
            self.site.write(f"saved/n1/{name}", content)

    def judge(self, *arguments):
        self.add({"clock.txt": "sent=100\nhost=100\nreceived=100\n"})
        return self.site("validate", "--from", "saved", *arguments).hosts["n1"]


def codes(host):
    return sorted({finding["code"] for finding in host["findings"]})


def test_a_sound_host_passes_every_check(site):
    host = StandIn(site)
    files = host.run("validate")
    assert set(json.loads(files["status.json"]).values()) == {0}
    assert [name for name in files if name.endswith(".stderr")] == []
    judged = host.judge()
    assert judged["checks"].pop("roce") == "skipped"  # its rail is InfiniBand
    assert (judged["findings"], set(judged["checks"].values()), list(judged["not_judged"])) == ([], {"pass"}, ["roce"])


def test_the_profile_of_a_host_is_what_it_has(site):
    StandIn(site, expect={}).run("profile")
    learnt = site("profile", "n1", "--from", "saved").hosts["n1"]["expect"]
    assert learnt == {
        "cpu": {"count": 2, "threads": 8, "frequency": 3800, "governor": "performance"},
        "memory": {"size": "256GiB"},
        "disks": [{"count": 1, "size": "480GB"}],
        "pcie": [{"id": one, "count": 1, "width": 16, "speed": 32} for one in (H100, CX7)],
        "gpus": {"count": 1, "nvlinks": 2, "driver": "570.1", "vbios": ["96.00.01"]},
        "infiniband": {"count": 1, "rate": 400, "firmware": ["28.40.1000"]},
        "zfs": {"pools": ["tank"], "members": 2},
        "software": {
            "kernel": "5.15.0-91",
            "os": "ubuntu 22.04",
            "services": ["docker", "slurmd"],
            "modules": ["nvidia", "zfs"],
        },
    }


# Each host has several faults, and each fault shows in only one file, so that its code proves that file's way.
FAULTS = {
    "readings": {
        "clock.skew": {"chronyc -n tracking": TOOLS["chronyc -n tracking"].replace("0.0001", "90.0")},
        "cabling.wrong-port": {"lldpctl -f json0": json.dumps(lldp(("eno1", "leaf1", "swp2"))["lldp.json"])},
        "disks.full": {"df -PlT": df("1024-blocks Used Available Capacity", 99)},
        "disks.no-inodes": {"df -PlTi": df("Inodes IUsed IFree IUse%", 99)},
        "disks.degraded": {"proc/mdstat": "md0 : active raid1 sda1[0]\n  9 blocks [2/1] [U_]\nunused devices: <none>"},
        "disks.smart": {SMART: (smart(False), 8)},
        "disks.unreadable": {READ: ("Input/output error", 1)},
        "pcie.narrow": {f"{NIC}/current_link_width": 8},
        "pcie.acs": {f"{os.path.dirname(GPU)}/config": config_space(0x1D)},
        "gpu.remap-pending": {"nvidia-smi -q -x": smi(gpu("1B", ("remapped_row_pending", "Yes")))["nvidia-smi.xml"]},
        "nvlink.down": {"nvidia-smi nvlink -s": links("<inactive>")},
        "nvlink.fabric-manager": {"systemctl is-active nvidia-fabricmanager": ("failed\n", 3)},
        "infiniband.slow": {f"{IB_PORT}/rate": "100 Gb/sec (1X NDR)"},
        "infiniband.gpudirect": {"proc/modules": "nvidia 1 0 - Live"},
        "optics.hot": {MODULE: mlxlink(temperature="78 [-10..80]")},
        "kernel-log.xid": {JOURNAL: f"[5.0] n1 kernel: {xid(48)}\n"},
        "cpu.count": {"lscpu": lscpu("0-3")},
        "cpu.capped": {f"{CPUFREQ}/scaling_max_freq": 2000000},
        "cpu.governor": {f"{CPUFREQ}/scaling_governor": "powersave"},
        "memory.missing": {"proc/meminfo": meminfo(251.5 * 31 / 32)},
        "zfs.degraded": {"zpool status -p": zpool("DEGRADED", "FAULTED 3 0 0")["zpool.txt"]},
        "zfs.unmounted": {MOUNTS: "tank\tno\ton\t/tank\n"},
        "software.kernel": {"uname -r": "6.1.0\n"},
        "software.os": {"etc/os-release": "ID=debian\nVERSION_ID=12"},
        "software.service": {f"{UNITS} docker slurmd": units(("docker", "active"), ("slurmd", "failed"))},
        "software.module": {"sys/module/nvidia/version": None},
        "software.docker": {"docker info": " Storage Driver: overlay2\n"},
        "mounts.failed": {"run/unmounted": ""},
    },
    "absences": {
        "cabling.no-link": {"sys/class/net/eno1/carrier": 0, "lldpctl -f json0": json.dumps(lldp()["lldp.json"])},
        "disks.missing": {LSBLK: TOOLS[LSBLK].replace("480103981056", "240057409536")},
        "infiniband.down": {f"{IB_PORT}/state": "1: DOWN", f"{IB_PORT}/phys_state": "2: Polling"},
        "kernel-log.off-bus": {JOURNAL: ("", 1), "dmesg": f"[5.0] {xid(79)}\n"},
        "cpu.slow": {"proc/cpuinfo": "cpu MHz\t\t: 800.000"},
        "memory.extra": {"proc/meminfo": meminfo(503)},
        "zfs.missing": {"sys/module/zfs/version": None},
        "software.docker": {CONTAINER: ("", 125)},
    },
    "failing tools": {
        "cabling.unknown": {"lldpctl -f json0": ("", 1)},
        "disks.unknown": {"df -PlTi": ("", 2)},
        "gpu.unknown": {"nvidia-smi -q -x": ("NVIDIA-SMI has failed\n", 9)},
        "nvlink.unknown": {"nvidia-smi nvlink -s": ("", 9)},
        "kernel-log.unknown": {JOURNAL: ("", 1)},
        "cpu.unknown": {"lscpu": ("", 127)},
        "memory.unknown": {"proc/meminfo": None},
        "zfs.unknown": {"zpool status -p": ("", 1)},
        "software.unknown": {f"{UNITS} docker slurmd": ("", 1)},
    },
}


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_of_the_host_reaches_its_check(site, kind):
    host = StandIn(site, {name: value for fault in FAULTS[kind].values() for name, value in fault.items()})
    host.run("validate")
    assert codes(host.judge()) == sorted(FAULTS[kind])


def test_the_crash_kernels_share_counts_as_memory(site):
    host = StandIn(site, {"proc/meminfo": meminfo(243.5), "sys/kernel/kexec_crash_size": 8 << 30})
    host.run("validate")
    assert host.judge()["checks"]["memory"] == "pass"


def test_hosts_are_compared_by_what_the_probe_reads_without_a_profile(site):
    host = StandIn(site, expect={})
    host.run("validate")
    for peer in ("n2", "n3", "n4"):
        shutil.copytree(host.saved, host.saved.with_name(peer))
    odd = {
        "kernel": {"proc/sys/kernel/osrelease": "6.1.0"},
        "os": {"etc/os-release": 'PRETTY_NAME="Debian 12"'},
        "bios": {"sys/class/dmi/id/bios_version": "0.9"},
        "threads": {"sys/devices/system/cpu/online": "0-3"},
        "memory": {"proc/meminfo": meminfo(125.7)},
    }
    for change in odd.values():
        host.change(change)
    host.run("validate")
    site.edit(cabling=None, hosts=[{"name": "n[1-4]"}])
    assert {finding["subject"] for finding in host.judge()["findings"] if finding["code"] == "peers.odd"} == set(odd)


def test_counters_that_grow_between_two_probes(site):
    host = StandIn(site)
    before = host.run("validate")
    host.change(
        {
            "proc/uptime": "160.00 900.00",
            f"{GPU}/aer_dev_fatal": "Undefined 0\nTOTAL_ERR_FATAL 1",
            f"{IB_PORT}/counters/link_downed": 1,
            "nvidia-smi nvlink -e": under_gpus("\t Link 0: Recovery Errors: 2\n"),
        }
    )
    host.run("validate")
    for name in before:
        if name.startswith("counters-"):
            host.add({f"earlier-{name}": before[name], f"earlier-{name}.boot": before["boot.txt"]})
    assert codes(host.judge()) == ["infiniband.errors", "nvlink.errors", "pcie.errors"]


@pytest.mark.parametrize(("least", "expected"), [(1, []), (10**9, ["load.slow"])])
def test_a_burn_in_is_started_awaited_and_collected(site, least, expected):
    dcgm = {"DCGM GPU Diagnostic": {"test_categories": [{"tests": [{"results": [{"status": "Pass"}]}]}]}}
    columns = "pci.bus_id, clocks_throttle_reasons.active, pcie.link.gen.current, pcie.link.gen.max, utilization.gpu"
    tools = {
        "stress-ng * --timeout 7": STRESS,
        "dcgmi diag -r 3 -j": json.dumps(dcgm),
        f"nvidia-smi --format=csv -l 5 --query-gpu={columns.replace(' ', '')}": (
            f"{columns} [%]\n00000000:1B:00.0, 0x0000000000000000, 5, 5, 99 %\n"
        ),
        "findmnt -nvo SOURCE /": "/dev/sda1\n",
        "lsblk -nslo NAME /dev/sda1": "sda1\nsda\n",
        "lsblk -dnbo NAME,TYPE,RM,SIZE,TRAN": "sda disk 0 480103981056 sata\nnvme1n1 disk 0 999 nvme\n",
        "sys/block/nvme1n1/size": 999,
        "sys/block/nvme1n1/device/transport": "rdma",  # a network volume, which fio must not be given
        "lsblk -dno SERIAL /dev/sda": "BOOT\n",
        "fio --readonly * --runtime=7 --name=root-BOOT --filename=/dev/sda": fio(root_BOOT=500)["fio.json"],
    }
    host = StandIn(site, tools, merged(EXPECT, {"load": {"duration": "7s", "cpu": least}}))
    shutil.rmtree(site.directory / "root/proc")  # the script looks for its own process there
    assert "state=none" in host.run("state")["load-state.txt"]
    assert "state=running" in host.run("start")["load-start.txt"]
    wait_for(lambda: "state=ended" in host.run("state")["load-state.txt"])
    host.run("results")
    assert codes(host.judge("--only", "load")) == expected
