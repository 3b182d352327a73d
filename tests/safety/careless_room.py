"""A lab and its site, in which each step is carried out, logged and held against the rules."""

import collections
import json
import re
import subprocess
import time

import pytest

from careless_model import Command, Machine, Step, Truth
from careless_rotation import Logins, changed_keys, changed_password
from careless_rules import MACHINE_RULES, is_rolled, note_intent, note_outcome
from harness import RACKWAKE, MaasUser
from job_queue import JobQueue

GPUS = {"count": 2, "nvlinks": 18}
CARDS = {"id": "10de:2330", "count": 2}
EXPECT = {"gpus": GPUS, "pcie": [{**CARDS, "width": 16}]}
STAGE_SECONDS = 0.05
TIMEOUTS = {
    **dict.fromkeys(["bmc", "maas", "shutdown"], "500ms"),
    **dict.fromkeys(["boot", "power", "first_boot"], "2s"),
    **dict.fromkeys(["commission", "deploy"], "4s"),
    **dict.fromkeys(["settle", "login_retry", "login_rest"], "100ms"),
}
# The pattern that finds the pool's hosts, by name or by address, in each export.
EXPORTS = {
    "hosts": r"^(\S+)$",
    "mpi": r"^(\S+) slots",
    "slurm-nodes": r"^NodeName=(\S+)",
    "prometheus-metrics": r'^rackwake_host_usable\{[^}]*?host="([^"]+)".* 1$',
    "ansible": r"\b(gpu\d+[a-z]*)\b",
}


class Room:
    def __init__(self, site, make_lab, seed, rules, count=4):
        self.site, self.seed, self.rules = site, seed, rules
        self.machines = [Machine(number, [f"gpu{number:02}"]) for number in range(1, count + 1)]
        self.lab = make_lab(
            [machine.lab_entry() for machine in self.machines],
            timing=dict.fromkeys(["post", "commission", "deploy"], f"{STAGE_SECONDS}s"),
            pcie=[CARDS],
            platform={"gpus": GPUS},
        )
        site.edit(timeouts=TIMEOUTS, limits={"first_failures": 0}, profiles={"p": {"root_disk": None}})
        self.maas_admin = MaasUser(site)
        self.queue = JobQueue(site, wait="300ms", poll="100ms")
        self.logins = Logins(site)
        self.expecting = self.with_bmcs = True
        self.truth = Truth(self.lab.directory)
        self.listed = set()
        self.drained = set()  # by name, in the scheduler
        self.log = []
        self.seen = collections.Counter()
        self.write_site()

    @property
    def planned(self):
        return [machine for machine in self.machines if machine.planned]

    @property
    def has_ledger(self):
        return (self.site.directory / "site.db").exists()

    def write_site(self):
        self.site.edit(
            hosts=[machine.site_entry(self.with_bmcs) for machine in self.planned],
            profiles={"p": {"expect": EXPECT if self.expecting else None}},
        )

    # The kinds of step.

    def edited(self, text):
        self.write_site()
        self.end_step(f"site file: {text}")

    def in_lab(self, *words):
        self.lab(*map(str, words))
        self.end_step(" ".join(["rackwake-lab", *map(str, words)]), look=False)

    def press(self, machine, reset):
        url = f"https://{machine.bmc}/redfish/v1/Systems/1/Actions/ComputerSystem.Reset"
        login = f"root:{self.truth[machine]['bmc_password']}"
        body = ["-H", "Content-Type: application/json", "-d", json.dumps({"ResetType": reset})]
        curl = self.site.spawn("curl", "-fsk", "--noproxy", "*", "-u", login, *body, url)
        curl.communicate(timeout=60)
        assert curl.returncode == 0
        machine.our_boot = False
        if reset == "On":
            self.settle()
        self.end_step(f"a technician sends {reset} to the BMC of {machine}", look=False)

    def start_job(self, machine):
        machine.has_job = self.queue.start_job(machine.name)
        self.end_step(f"a job starts on {machine.name}", look=False)

    def end_job(self, machine):
        if machine.has_job:
            machine.has_job = False
            self.queue.end_job(machine.name)
            self.end_step(f"the job on {machine.name} ends", look=False)

    def read_drains(self):
        names = [self.drained, *list(self.queue.replay())[len(self.drained) :]]
        self.drained = self.queue.drained
        self.queue.forget()
        return [{machine for machine in self.machines if machine.name in drained} for drained in names]

    def delete_from_maas(self, machine):
        for node in self.truth.nodes(machine):
            self.maas_admin("DELETE", f"machines/{node['system_id']}/")
        self.end_step(f"an administrator deletes {machine} from MAAS", look=False)

    def run(self, *words, hosts=(), interrupt=None):
        """`hosts` is machines, or "all". `interrupt` is a signal, and the lines and then seconds to wait for first."""
        choice = ["--all"] if hosts == "all" else [",".join(machine.name for machine in hosts)] if hosts else []
        command = Command((*words, *choice), tuple(self.planned if hosts == "all" else hosts))
        process = self.site.spawn(RACKWAKE, *command.words, stderr=subprocess.STDOUT)
        ending = ""
        if interrupt:
            number, lines, seconds = interrupt
            command.output = "".join(process.stdout.readline() for _ in range(lines))
            time.sleep(seconds)
            command.interrupted = process.poll() is None
            process.send_signal(number)
            ending = f"{number.name} after line {lines}, " * command.interrupted
        command.output += process.communicate(timeout=300)[0]
        command.status = process.returncode
        # A Ctrl-C may come before the program has its handler.
        command.killed = command.interrupted and command.status in (-interrupt[0], 128 + interrupt[0])
        if command.interrupted or command.is_a("power on", "power cycle"):
            self.settle()
        self.end_step(f"rackwake {' '.join(command.words)}  [{ending}exit {command.status}]", command)
        for machine in self.machines:
            if command.has("--now") and machine in command.named:
                self.end_job(machine)
        return command

    def settle(self):
        """Lets a machine that was left on its way get through POST, an install and POST again."""
        time.sleep(8 * STAGE_SECONDS)

    # The checks.

    def end_step(self, text, command=None, look=True):
        """`look` is false where neither the ledger nor the site file can have changed."""
        self.command = command = command or Command()
        self.log.append(text)
        if command.words and command.status not in (0, 1, 2) and not command.killed:
            self.complain("exit-status", f"it ended with {command.status}")
        listed = self.read_pool() if look else self.listed
        after = Truth(self.truth.directory)
        step = Step(command, self.truth, after, self.listed, listed, self.expecting, self.read_drains(), self.logins)
        if look:
            self.log[-1] += f"  pool: {' '.join(sorted(machine.name for machine in listed)) or '-'}"
        for machine in self.machines:
            note_intent(step, machine)
            for name, rule in MACHINE_RULES.items():
                if complaint := rule(step, machine):
                    self.complain(name, f"{machine}, which is {machine.name}, {complaint}")
            self.count(step, machine)
            note_outcome(step, machine)
        self.truth, self.listed = step.after, listed
        if command.words and self.has_ledger:
            self.compare_views()

    def count(self, step, machine):
        self.seen["erases"] += bool(step.erased(machine))
        self.seen["power-offs"] += step.stopped(machine)
        self.seen["drains"] += step.command.is_a("pool drain") and machine in step.command.named and machine.drained
        self.seen["turns"] += is_rolled(step, machine) and step.command.has("--all")
        self.seen["spared jobs"] += machine.has_job and f"{machine.name}: waiting for its jobs" in step.command.output
        self.seen["rotations"] += step.command.is_a("rotate") and (
            changed_password(step, machine) or changed_keys(step, machine)
        )
        self.seen["pool entries"] += step.entered(machine)

    def view(self, *words):
        process = self.site.spawn(RACKWAKE, "pool", *words)
        out, err = process.communicate(timeout=60)
        if process.returncode not in ((0, 1) if self.has_ledger else (0, 1, 2)):
            self.complain("exit-status", f"`pool {' '.join(words)}` ended with {process.returncode}: {err}")
        return out

    def read_pool(self):
        names = self.view("list").split()
        listed = {machine for machine in self.planned if machine.name in names}
        if len(listed) != len(names):
            self.complain("views", f"`pool list` gives {names}, of which the site file lacks some")
        return listed

    def compare_views(self):
        """One other view for each step, in turn."""
        names = sorted(machine.name for machine in self.listed)
        view = [*EXPORTS, "pick", "pick"][len(self.log) % (len(EXPORTS) + 2)]
        if view == "pick":
            picked = self.view("pick", str(len(names) or 1), "--json")
            found = [host["name"] for host in json.loads(picked or "{}").get("hosts", [])]
        else:
            found = re.findall(EXPORTS[view], self.view("export", "--format", view), re.MULTILINE)
        name_at = {machine.address: machine.name for machine in self.machines}
        found = sorted({name_at.get(word, word) for word in found})
        if found != names:
            self.complain("views", f"`pool list` gives {names}, and `{view}` {found}")

    def complain(self, rule, text):
        if rule in self.rules:
            verdict = f"seed {self.seed}, step {len(self.log)}, {rule}: {text}"
            pytest.fail("\n".join([verdict, "", self.story, "", self.command.output, verdict]), pytrace=False)

    @property
    def story(self):
        return "\n".join(f"{number:4}  {text}" for number, text in enumerate(self.log, 1))
