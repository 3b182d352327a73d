"""A few hosts that run real programs: each is OpenSSH's sshd in namespaces of its own, on a bridge with no way out.

The hosts n1, n2... have the addresses 10.76.1.1, 10.76.1.2... and know each other by name. Their user is `ops`, who is
not root, and may `ssh` from any of them to any other. They all see this machine's files, so a directory of the test is
shared storage. Only the home directory, /dev/shm, /var/tmp and the stand-in tools are a host's own.
"""

import contextlib
import os
import subprocess
from pathlib import Path

from harness import UNPACKED, wait_for

# The site's commands run here too, and have the address 10.76.0.1.
SWITCH = """
set -e
mount --bind etc/hosts /etc/hosts
mount --bind etc/nsswitch.conf /etc/nsswitch.conf
ip link set lo up
ip link add name br0 type bridge
ip address add 10.76.0.1/16 dev br0
ip link set br0 up
echo ready
exec cat
"""

# It is the first process of the host, so all that runs there ends with it. The hardware of this machine is hidden.
BOOT = """
set -e
name=$1 address=$2 sshd=$3
hostname $name
mount --bind $name/passwd /etc/passwd
mount --bind $name/boot_id /proc/sys/kernel/random/boot_id
mount -t sysfs sysfs /sys
for own in /dev/shm /var/tmp /sys/block /sys/bus/pci /sys/class/dmi /sys/class/nvme /sys/class/infiniband; do
    [ ! -d $own ] || mount -t tmpfs own $own
done
ip link set lo up
until ip link set eth0 up 2>/dev/null; do sleep 0.05; done
ip address add $address/16 dev eth0
echo 22 >/proc/sys/net/ipv4/ip_unprivileged_port_start
unshare --map-user=1000 --map-group=1000 $sshd -D -e -f $PWD/$name/sshd_config
"""

SSHD_CONFIG = """
HostKey {own}/host-key
AuthorizedKeysFile {site}/key.pub
PidFile none
StrictModes no
MaxStartups 100
KexAlgorithms curve25519-sha256
SetEnv PATH={own}/bin:{tools}:/usr/bin:/usr/sbin TMPDIR=/var/tmp
"""

SSH_CONFIG = """
User ops
IdentityFile {site}/key
IdentityAgent none
UserKnownHostsFile {site}/etc/known_hosts
LogLevel ERROR
"""


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class RealHosts:
    """Writes a site file that needs SSH alone. The site's commands run beside the hosts until the site is closed."""

    def __init__(self, site, count):
        self.site = site
        self.addresses = {f"n{i}": f"10.76.1.{i}" for i in range(1, count + 1)}
        self.names = list(self.addresses)
        self.running = {}
        self.boots = 0
        self.write_files()
        private = ["unshare", "--map-root-user", "--net", "--mount"]
        switch = site.spawn(*private, "sh", "-c", SWITCH, stdin=subprocess.PIPE, stderr=None)
        assert switch.stdout.readline() == "ready\n"
        enter = ["nsenter", "-t", switch.pid, "--user", "--net", "--mount", "--preserve-credentials"]
        site.prefix = [*enter, f"--wdns={site.directory}", "env", f"PATH={site.directory}/bin:{os.environ['PATH']}"]
        for name in self.names:
            self.start(name)

    def write_files(self):
        site, known = self.site, ""
        make_key(site.directory / "key")
        hosts = [{"name": name, "profile": "p", "address": address} for name, address in self.addresses.items()]
        site.edit(version=1, name="test", ssh={"user": "ops", "key": "key"}, profiles={"p": {}}, hosts=hosts)
        for name, address in self.addresses.items():
            own = site.directory / name
            (own / "bin").mkdir(parents=True)
            self.home(name).mkdir()
            known += f"{name},{address} {make_key(own / 'host-key')}"
            site.write(f"{name}/passwd", f"root:x:0:0::/:/bin/sh\nops:x:1000:1000::{self.home(name)}:/bin/sh\n")
            tools = f"{site.directory}/bin"
            site.write(f"{name}/sshd_config", SSHD_CONFIG.format(own=own, site=site.directory, tools=tools))
        site.write("etc/known_hosts", known)
        site.write("etc/ssh_config", SSH_CONFIG.format(site=site.directory))
        site.write("etc/hosts", "127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in self.addresses.items()))
        site.write("etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
        self.stand_in(None, "ssh", f'exec /usr/bin/ssh -F {site.directory}/etc/ssh_config "$@"')
        self.stand_in(None, "journalctl", "echo '[    0.000000] host kernel: Linux version 6.1.0'")
        (site.directory / "bin/iperf3").symlink_to(UNPACKED / "usr/bin/iperf3")

    def home(self, name):
        return self.site.directory / name / "home"

    def stand_in(self, name, tool, script):
        """Puts a script at the front of a host's PATH. With None for the name, every host and the site get it."""
        path = self.site.directory / (name or "") / "bin" / tool
        path.unlink(missing_ok=True)
        self.site.write(path, script if script.startswith("#!") else f"#!/bin/sh\n{script}\n").chmod(0o755)
        return path

    def run(self, *argv):
        """Beside the hosts, as root of their namespaces."""
        result = self.site.finish(self.site.spawn(*argv), 120)
        assert result.status == 0, result.err
        return result.out

    def ssh(self, name, command):
        return self.run("ssh", name, command)

    def enter(self, name):
        """What goes before a command so that it runs as root with the host's network and mounts."""
        return ["nsenter", "-t", self.running[name].pid, "--net", "--uts", "--mount"]

    def as_root(self, name, *argv):
        return self.run(*self.enter(name), *argv)

    def start(self, name):
        """Boots a host that is stopped. It has its files and its key, and neither throttle nor mounts."""
        site = self.site
        self.boots += 1
        site.write(f"{name}/boot_id", Path("/proc/sys/kernel/random/uuid").read_text())
        private = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        private += ["--time", f"--boottime={1000 * self.boots}"]  # No two hosts have the same uptime.
        boot = ["sh", "-c", BOOT, "sh", name, self.addresses[name], UNPACKED / "usr/sbin/sshd"]
        log = site.write(f"{name}/sshd.log", "")
        with open(log, "a") as file:
            host = self.running[name] = site.spawn(*private, *boot, stdout=file, stderr=file)
        wait_for(lambda: os.readlink(f"/proc/{host.pid}/ns/uts") != os.readlink("/proc/self/ns/uts"))
        host.port = f"port{self.boots}"
        # The same MAC in every boot keeps the others' ARP caches right.
        end = f"eth0 address 02:00:00:00:00:{self.names.index(name) + 1:02x} netns {host.pid}"
        self.run("sh", "-c", f"ip link add {host.port} up master br0 type veth peer name {end}")
        wait_for(lambda: "Server listening" in log.read_text() or host.poll() is not None)
        assert host.poll() is None, log.read_text()

    def stop(self, name):
        """Ends all that runs on the host. Its connections are closed, and a new one fails within about 3 s."""
        host = self.running.pop(name)
        host.kill()
        host.wait()

    def unplug(self, name, is_unplugged=True):
        """The host runs on, and its connections fall silent."""
        self.run("ip", "link", "set", self.running[name].port, *(["nomaster"] if is_unplugged else ["master", "br0"]))

    def throttle(self, name, rate):
        """Limits what the host sends and what it receives to a rate such as "20mbit". None lifts the limit."""
        how = ["tbf", "rate", rate, "burst", "128k", "latency", "50ms"] if rate else ["pfifo"]
        self.as_root(name, "tc", "qdisc", "replace", "dev", "eth0", "root", *how)
        self.run("tc", "qdisc", "replace", "dev", self.running[name].port, "root", *how)

    def processes(self, name):
        """The command lines of what runs on the host, besides its first process and sshd."""
        found = []
        for file in Path(f"/proc/{self.running[name].pid}/root/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                line = file.read_text(errors="replace").replace("\0", " ").strip()
                if line and file.parent.name != "1" and not line.startswith("sshd:"):
                    found.append(line)
        return found
