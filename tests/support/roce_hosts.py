"""Small VMs with Soft-RoCE, in the place of real_hosts' namespaces. Each has the adapter rxe0, and root is its user.

A VM runs Debian's generic kernel and a ramdisk, and borrows this machine's /usr, which it cannot write.
"""

import shutil
import subprocess

from harness import UNPACKED, wait_for
from real_hosts import RealHosts

MODULES = ["virtio_pci", "virtio_net", "9pnet_virtio", "9p", "crc32_generic", "rdma_rxe", "rdma_ucm", "sch_tbf"]

# The kernel gives it the settings of its command line as variables.
INIT = """#!/busybox sh
set -e
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do /busybox insmod $module; done
/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 usr /usr
exec /bin/sh /boot
"""

BOOT = """
set -e
export PATH=/usr/bin:/usr/sbin
mkdir -p /dev/shm /run/sshd
hostname $name
ip link set lo up
ip link set eth0 up
ip address add $address/16 dev eth0
rdma link add rxe0 type rxe netdev eth0
/sshd -D -e -f /etc/sshd_config -h /etc/$name.key
"""

SSHD_CONFIG = """
AuthorizedKeysFile /etc/key.pub
StrictModes no
KexAlgorithms curve25519-sha256
SetEnv PATH=/usr/bin:/usr/sbin
"""


def in_loading_order(names, files, ordered):
    for name in names:
        file = files[name.replace("-", "_")]
        if file not in ordered:
            needed = subprocess.check_output(["modinfo", "-F", "depends", file], text=True).strip()
            in_loading_order(filter(None, needed.split(",")), files, ordered)
            ordered.append(file)
    return ordered


class RoceHosts(RealHosts):
    def __init__(self, site, count):
        self.kernel = max(UNPACKED.glob("boot/vmlinuz-*"))
        super().__init__(site, count)
        site.edit(ssh={"user": "root"})
        for name, host in self.running.items():
            wait_for(
                lambda name=name, host=host: "Server listening" in self.console(name) or host.poll() is not None, 600
            )
            assert host.poll() is None, self.console(name)

    def console(self, name):
        return (self.site.directory / name / "console").read_text(errors="replace")

    def write_files(self):
        super().write_files()
        site, root = self.site, self.site.directory / "ramdisk"
        for directory in ("dev", "proc", "sys", "usr", "tmp", "root", "modules"):
            (root / directory).mkdir(parents=True)
        for link in ("bin", "sbin", "lib", "lib64"):
            (root / link).symlink_to(f"usr/{link}")
        site.write(root / "init", INIT).chmod(0o755)
        site.write(root / "boot", BOOT)
        site.write(root / "etc/sshd_config", SSHD_CONFIG)
        site.write(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\nsshd:x:100:100::/run/sshd:/bin/false\n")
        site.write(root / "etc/libibverbs.d/rxe.driver", "driver rxe\n")
        shutil.copytree("/etc/alternatives", root / "etc/alternatives", symlinks=True)
        shutil.copy(UNPACKED / "bin/busybox", root)
        shutil.copy(UNPACKED / "usr/sbin/sshd", root)
        shutil.copy(site.directory / "key.pub", root / "etc")
        for name in self.names:
            shutil.copy(site.directory / name / "host-key", root / f"etc/{name}.key")
        modules = UNPACKED / "lib/modules" / self.kernel.name.removeprefix("vmlinuz-")
        files = {file.stem.replace("-", "_"): file for file in modules.rglob("*.ko")}
        for number, file in enumerate(in_loading_order(MODULES, files, [])):
            shutil.copy(file, root / f"modules/{number:02}-{file.name}")
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initrd", shell=True, cwd=root, check=True)

    def start(self, name):
        number, tap = self.names.index(name) + 1, f"tap-{name}"
        self.run("sh", "-c", f"ip tuntap add {tap} mode tap && ip link set {tap} up master br0")
        settings = f"console=ttyS0 quiet panic=-1 mitigations=off name={name} address={self.addresses[name]}"
        machine = (
            "-nodefaults -display none -no-reboot -m 256 -smp 1,maxcpus=2 -accel tcg -cpu qemu64,+rdrand -serial stdio"
            f" -netdev tap,id=net,ifname={tap},script=no,downscript=no"
            f" -device virtio-net-pci,netdev=net,romfile=,mac=02:00:00:00:00:{number:02x}"
            " -virtfs local,path=/usr,mount_tag=usr,security_model=none,readonly=on"
        )
        boot = ["-kernel", self.kernel, "-initrd", "initrd", "-append", settings]
        with open(self.site.directory / name / "console", "w") as log:
            self.running[name] = self.site.spawn("qemu-system-x86_64", *machine.split(), *boot, stdout=log, stderr=log)

    def ssh(self, name, command):
        return self.run("ssh", f"root@{name}", command)

    def throttle(self, name, rate):
        """Limits what the host sends. A burst below one frame would lock it up."""
        how = f"tbf rate {rate} burst 16k latency 10s" if rate else "pfifo"
        self.ssh(name, f"tc qdisc replace dev eth0 root {how}")
