"""OpenSSH's own server inside a lab, and a client that knows it."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import RACKWAKE, UNPACKED, wait_for

SSHD = UNPACKED / "usr/sbin/sshd"


class Bastion:
    """An sshd, and a wrapper that gives `ssh` a file in place of the user's ~/.ssh/config."""

    def __init__(self, site, server="", client=""):
        self.site, here = site, site.directory
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", here / "host-key"], check=True)
        site.write("known_hosts", "[127.0.0.1]:2222 " + (here / "host-key.pub").read_text())
        site.write("authorized", (here / "key.pub").read_text())
        site.write(
            "sshd_config",
            f"ListenAddress 127.0.0.1:2222\nHostKey {here}/host-key\nAuthorizedKeysFile {here}/authorized\n"
            f"PidFile none\nStrictModes no\nLogLevel DEBUG1\n{server}\n",
        )
        site.write(
            "ssh_config",
            f"{client}\nHostName 127.0.0.1\nPort 2222\nUserKnownHostsFile {here}/known_hosts\nIdentityAgent none\n",
        )
        wrapper = f'#!/bin/sh\nexec {shutil.which("ssh")} -F {here}/ssh_config "$@"\n'
        site.write("bin/ssh", wrapper).chmod(0o755)
        site.edit(ssh={"jump": "bastion"}, timeouts={"ssh": "10m"})
        site.write("sshd.log", "")
        # systemd's name service gives nobody, who runs the tests, as a locked account. Nor has it a shell.
        site.write("nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\n")
        site.write("passwd", Path("/etc/passwd").read_text().replace("/usr/sbin/nologin", "/bin/sh"))
        mounts = "mount --bind nsswitch.conf /etc/nsswitch.conf && mount --bind passwd /etc/passwd"
        private = ["unshare", "--mount", "sh", "-c", mounts + ' && exec "$@"', "sh"]
        self.server = site.spawn(*private, SSHD, "-D", "-f", here / "sshd_config", "-E", here / "sshd.log")
        wait_for(lambda: self.count("Server listening"))

    def count(self, words):
        return (self.site.directory / "sshd.log").read_text().count(words)

    def start(self, *arguments):
        path = f"PATH={self.site.directory}/bin:{os.environ['PATH']}"
        return self.site.spawn("env", path, RACKWAKE, *arguments, "--json")

    def __call__(self, *arguments):
        return self.site.finish(self.start(*arguments), 120)

    def clients(self):
        """The arguments of each running `ssh` of this test, by process id."""
        found = {}
        for file in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                words = file.read_text().split("\0")
            except (OSError, UnicodeError):
                continue
            if f"{self.site.directory}/ssh_config" in words:
                found[int(file.parent.name)] = words
        return found

    def master(self):
        """Its process id and its socket."""
        ((pid, words),) = [(pid, words) for pid, words in self.clients().items() if "-oControlMaster=yes" in words]
        return pid, Path(words[words.index("-S") + 1])
