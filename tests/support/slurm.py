"""Debian's slurmctld and slurmd, inside a lab. Each node has its own namespaces, and a link to the controller."""

import os
import re
import time

from harness import UNPACKED, wait_for

# It is the first process of the node, so the node's jobs end with it.
BOOT = """
set -e
node=$1 number=$2; shift 2
hostname $node
ip link set lo up
until ip link set slurmd up 2>/dev/null; do sleep 0.05; done
ip address add 10.78.$number.2/30 dev slurmd
ip route add 10.78.0.0/16 via 10.78.$number.1
"$@"
"""


class Controller:
    """A slurmctld. The site's commands find its programs and its configuration from now on."""

    def __init__(self, site, nodes, settings):
        self.site = site
        (plugins,) = UNPACKED.glob("usr/lib/*/slurm-wlm")
        user = self.run("id", "-un").strip()
        settings += (
            f" ClusterName=lab SlurmUser={user} SlurmdUser={user} AuthType=auth/none CredType=cred/none"
            f" StateSaveLocation={site.directory} SlurmctldPidFile={site.directory}/slurm.pid MailProg=/bin/true"
            f" PluginDir={plugins} SelectType=select/cons_tres"
        )
        site.write("slurm.conf", "\n".join(settings.split()) + f"\n{nodes}PartitionName=all Nodes=ALL Default=YES\n")
        self.environment = [
            f"PATH={UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:{os.environ['PATH']}",
            f"LD_LIBRARY_PATH={plugins}",
            f"SLURM_CONF={site.directory}/slurm.conf",
        ]
        site.prefix += ["env", *self.environment]
        self.start()

    def start(self):
        with open(self.site.directory / "slurm.log", "w") as log:
            self.process = self.site.spawn("slurmctld-wlm", "-D", stdout=log, stderr=log)
        wait_for(lambda: "Running as primary" in self.log)

    @property
    def log(self):
        return (self.site.directory / "slurm.log").read_text()

    def run(self, *argv):
        result = self.site.finish(self.site.spawn(*argv))
        assert result.status == 0, result.out
        return result.out

    def __call__(self, *arguments):
        return self.run("scontrol", *arguments)


class Slurm(Controller):
    """A cluster of the nodes n1, n2..., which is the site's scheduler."""

    def __init__(self, site, count=4, settings="", cpus=1):
        self.names = [f"n{i}" for i in range(1, count + 1)]
        self.nodes = {}
        self.boots = 0
        assert site.spawn("ip", "address", "add", "10.78.0.1/32", "dev", "lo").wait() == 0
        nodes = "".join(f"NodeName={name} NodeAddr=10.78.{name[1:]}.2 CPUs={cpus}\n" for name in self.names)
        settings += (
            f" SlurmctldHost={os.uname().nodename.split('.')[0]}(10.78.0.1) MpiDefault=none"
            f" SlurmdSpoolDir={site.directory}/%n SlurmdPidFile={site.directory}/%n.pid ProctrackType=proctrack/pgid"
            " TaskPlugin=task/none SlurmdParameters=config_overrides SchedulerParameters=batch_sched_delay=0"
        )
        super().__init__(site, nodes, settings)
        site.edit(scheduler="slurm")
        for name in self.names:
            self.boot(name)
        self.await_states(dict.fromkeys(self.names, "idle"))

    def boot(self, name, *flags):
        """With -b, slurmd says that its machine has just started."""
        site, number = self.site, name[1:]
        self.boots += 1
        (site.directory / name).mkdir(exist_ok=True)
        private = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        slurmd = ["slurmd-wlm", "-D", "-N", name, "-d", UNPACKED / "usr/sbin/slurmstepd-wlm", *flags]
        with open(site.directory / f"{name}.log", "a") as log:
            node = site.spawn(*private, "sh", "-c", BOOT, "sh", name, number, *slurmd, stdout=log, stderr=log)
        self.nodes[name] = node
        ours = {os.readlink(f"/proc/{pid}/ns/net") for pid in ("self", self.process.pid)}
        wait_for(lambda: os.readlink(f"/proc/{node.pid}/ns/net") not in ours)
        link = f"slurm{self.boots}"
        wiring = (
            f"ip link add {link} type veth peer name slurmd netns {node.pid} &&"
            f" ip address add 10.78.{number}.1/30 dev {link} && ip link set {link} up"
        )
        self.run("sh", "-c", wiring)
        node.link = link

    def cut_power(self, name):
        node = self.nodes.pop(name)
        self.run("ip", "link", "delete", node.link)
        node.kill()
        node.wait()
        time.sleep(2)  # Slurm sees a restart only if it falls in a later second than the node's last answer.

    @property
    def shown(self):
        """Each node's state and reason, as sinfo gives them. The star of a node that has yet to answer is left off."""
        rows = [line.split("|", 2) for line in self.run("sinfo", "-h", "-N", "-o", "%N|%T|%E").splitlines()]
        return {name: (state.rstrip("*"), reason) for name, state, reason in rows}

    @property
    def states(self):
        return {name: state for name, (state, _) in self.shown.items()}

    def await_states(self, wanted):
        wait_for(lambda: wanted.items() <= self.states.items(), 90)

    def await_restart_seen(self, name):
        """Slurm misses a boot that is no later than the last answer, so the restart may be repeated."""
        began, repeats = time.monotonic(), 0
        while not re.search(r"State=DOWN(\+DRAIN)? ", self("show", "node", name)):
            time.sleep(0.1)
            if time.monotonic() - began > 30:
                began, repeats = time.monotonic(), repeats + 1
                assert repeats < 3, "Slurm saw no restart"
                self.cut_power(name)
                self.boot(name, "-b")
        # Slurm works the time of a boot out in whole seconds at each registration, so it may come out a second later.
        # After a resume within that second it would see a second restart.
        time.sleep(2)

    def submit(self, name):
        """Starts a job on the node, which runs until `finish`, and gives its id."""
        script = "touch started-$SLURM_JOB_ID; until [ -e finish-$SLURM_JOB_ID ]; do sleep 0.1; done"
        job = self.run("sbatch", "--parsable", "--no-requeue", "-w", name, "--wrap", script).strip()
        wait_for((self.site.directory / f"started-{job}").exists, 60)
        return job

    @property
    def reservations(self):
        return re.findall(r"^ReservationName=(\S+)", self("show", "reservation"), re.M)

    @property
    def jobs(self):
        """The state of each job that has not ended, by its name."""
        return dict(line.split("|") for line in self.run("squeue", "-h", "-o", "%j|%T").splitlines())

    def finish(self, job):
        self.site.write(f"finish-{job}", "")

    def job_state(self, job):
        return re.findall(r"JobState=(\S+)", self("show", "job", job))[0]
