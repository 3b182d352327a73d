"""An operator who does things in any order, mistypes, interrupts, and now and then tidies up.

BMC addresses are swapped only between machines that the ledger has had in its pool as they are now. Otherwise nothing
might be left to tell rackwake which machine a name means.
"""

import itertools
import random
import shutil
import signal

from careless_rules import ALWAYS_SEEN, SEEN_BY_EXPECT

DEFECTS = sorted(ALWAYS_SEEN | SEEN_BY_EXPECT)
NUISANCES = ["failed-psu", "busy-bmc", "new-certificate", "new-ssh-key", "fails-deployment"]
FAULT_VALUES = {"xid": ["79"], "fails-deployment": ["once"]}
MOVES_BETWEEN_TIDYING = 14


class Operator:
    def __init__(self, room):
        self.room = room
        self.dice = random.Random(room.seed)
        self.moves = 0
        self.focus = room.machines[0]
        self.backup = None
        self.series = itertools.cycle(["focal", "jammy"])
        self.bios_profiles = itertools.cycle(["Performance", "Custom"])
        self.mishaps = self.deal(
            "mishaps",
            {
                self.swap_bmcs: 3,
                self.drain: 3,
                self.overlook_job: 3,
                self.break_machine: 4,
                self.technician: 2,
                self.rename: 2,
                self.restore: 2,
                self.upset_maas: 2,
                self.bother_machine: 1,
                self.repair: 1,
                self.replace_part: 1,
                self.change_serial: 1,
                self.change_root_disk: 1,
                self.toggle_expect: 1,
                self.toggle_host: 1,
                self.back_up: 1,
                self.lose_ledger: 2,
            },
        )
        self.commands = self.deal(
            "commands",
            {
                self.reprovision: 6,
                self.plain_up: 4,
                self.roll: 3,
                self.rotate: 4,
                self.named_up: 4,
                self.power: 4,
                self.validate: 4,
                self.watch: 2,
                self.resume: 1,
                self.trust: 1,
                self.adopt: 1,
                self.forget: 1,
            },
        )

    def deal(self, name, counts):
        """Moves come from a shuffled deck, so that a short run has a fair share of each."""
        dice = random.Random(f"{self.room.seed} {name}")
        while True:
            yield from dice.sample(list(counts), sum(counts.values()), counts=counts.values())

    def begin(self):
        for machine in self.room.machines:
            machine.serial = self.dice.choice([None, self.room.truth[machine]["serial"]])
        self.room.write_site()
        self.room.run("up")
        self.tidy_up()
        self.back_up()

    def move(self):
        """Each move has dice of its own, so that a difference in timing does not change all that follows."""
        self.moves += 1
        self.dice = random.Random(f"{self.room.seed} {self.moves}")
        if self.moves % MOVES_BETWEEN_TIDYING == 0:
            self.tidy_up()
        else:
            next(self.mishaps if self.moves % 2 else self.commands)()

    def chance(self, probability):
        return self.dice.random() < probability

    def pick(self, among=None):
        """Trouble gathers: mostly it is the machine that was last meddled with."""
        among = among or self.room.planned
        if not (self.chance(0.7) and self.focus in among):
            self.focus = self.dice.choice(among)
        return self.focus

    def some(self, bare=0.1):
        roll = self.dice.random()
        if roll < bare:
            return ()
        if roll > 0.9:
            return "all"
        return list(dict.fromkeys([self.pick()] + [self.dice.choice(self.room.planned)] * self.chance(0.2)))

    def sometimes(self, probability, *words):
        return words if self.chance(probability) else ()

    def type(self, *words, hosts=(), asks=False, impatience=0.1):
        yes = self.sometimes(0.93, "--yes") if asks and hosts else ()
        yes += self.sometimes(0.1, "--now") if words[0] == "reprovision" or {"off", "cycle"} & set(words) else ()
        interrupt = None
        if self.chance(impatience):
            lines = self.dice.randint(1, 8 if words[0] == "reprovision" else 2)
            interrupt = (self.dice.choice([signal.SIGINT, signal.SIGKILL]), lines, self.dice.uniform(0, 0.03))
        return self.room.run(*words, *yes, hosts=hosts, interrupt=interrupt)

    # Commands

    def plain_up(self):
        self.type("up", *self.sometimes(0.1, "--reboot"), impatience=0.15)

    def named_up(self):
        flag = self.dice.choice([(), ("--reboot",), ("--replaced",), ("--erase-existing",)])
        self.type("up", *flag, hosts=self.some(bare=0), asks=bool(flag) or self.chance(0.7), impatience=0.15)

    def reprovision(self):
        state = self.sometimes(0.15, "--in", self.dice.choice(["faulted", "usable"]))
        words = ["reprovision", *self.sometimes(0.5, "--replaced"), *state]
        if self.type(*words, hosts=self.some(bare=0.05), asks=True, impatience=0.35).interrupted and self.chance(0.6):
            self.type("up")

    def roll(self):
        """Changes the profile, and rolls that through every host. An interrupted command is often repeated."""
        room = self.room
        if self.chance(0.5):
            self.submit_job()
        words = self.dice.choice([["power", "cycle"], ["up", "--reboot"], ["reprovision", "--outdated"]])
        if "--reboot" in words:
            room.site.edit(profiles={"p": {"bios": {"SysProfile": next(self.bios_profiles)}}})
        if "--outdated" in words:
            room.site.edit(install={"maas": {"series": next(self.series)}})
        if self.type(*words, hosts="all", asks=True, impatience=0.4).interrupted and self.chance(0.7):
            self.type(*words, hosts="all", asks=True, impatience=0)

    def rotate(self):
        """A rotation may stay half done through any number of other moves."""
        room = self.room
        kind = self.dice.choice(list(room.logins.given))
        if not room.logins.is_rotating(kind):
            room.logins.begin(kind)
            room.end_step(f"site file: a new {kind}, with the previous one beside it")
        hosts = "all" if self.chance(0.6) else self.some()
        self.heed_rotation(kind, self.type("rotate", kind, hosts=hosts, asks=True, impatience=0.4))

    def heed_rotation(self, kind, command):
        """It cannot speak for a host that the site file lacks."""
        room = self.room
        if "Every host is done. Take" in command.output and room.planned == room.machines:
            room.logins.end(kind)
            room.end_step(f"site file: the previous {kind} is taken out")

    def submit_job(self):
        """The scheduler knows only whom it was told to drain, and the job lasts until the next tidying."""
        room = self.room
        running = [machine for machine in room.planned if room.truth.is_on(machine) and room.truth.is_deployed(machine)]
        if free := [machine for machine in running if not machine.has_job and machine.name not in room.drained]:
            room.start_job(self.pick(free))

    def overlook_job(self):
        self.submit_job()
        words = self.dice.choice([["power", "off"], ["power", "cycle"], ["reprovision"]])
        self.type(*words, hosts=[self.focus], asks=True)

    def power(self):
        action = self.dice.choice(["on", "on", "off", "off", "cycle"])
        graceful = self.sometimes(0.3 * (action != "on"), "--graceful")
        self.type("power", action, *graceful, hosts=self.some(bare=0.4 if action == "on" else 0.05), asks=True)

    def validate(self):
        only = self.sometimes(0.5, "--only", self.dice.choice(["clock", "clock", "gpu", "pcie", "bmc"]))
        self.type("validate", *only, hosts=self.some(bare=0.5))

    def watch(self):
        self.type("watch", "--once", *self.sometimes(0.5, "--clean-rounds", "1"))

    def drain(self):
        self.type("pool", "drain", "--reason", "bench", hosts=[self.pick()])
        if self.chance(0.4):
            self.type("power", "off", hosts=[self.focus], asks=True)

    def resume(self):
        self.type("pool", "resume", hosts=self.some(bare=0.4), asks=True)

    def trust(self):
        self.type("trust", hosts=self.some(), asks=True)

    def adopt(self):
        self.type("adopt", hosts=self.some(), asks=True)

    def forget(self):
        """A host that was dropped, with its drain; or else a name that a renamed host had before."""
        dropped = [machine for machine in self.room.machines if not machine.planned]
        machine = dropped[0] if dropped else self.pick()
        if not machine.swapped:
            self.room.run("forget", machine.name if dropped else machine.names[0], "--yes")
            if dropped:
                machine.proved_as, machine.drained = None, False

    # The site file

    def is_known(self, machine, proved_as):
        return proved_as == self.room.truth[machine]["serial"]

    def swap_bmcs(self):
        known = [machine for machine in self.room.planned if self.is_known(machine, machine.proved_as)]
        if any(machine.swapped for machine in self.room.machines):
            self.unswap()
        elif len(known) >= 2:
            one = self.pick(known)
            other = self.dice.choice([machine for machine in known if machine is not one])
            one.bmc_of, other.bmc_of = other, one
            self.room.edited(f"the BMC addresses of {one.name} and {other.name} are swapped")
            # It goes unnoticed for a few commands at least.
            for _ in range(2):
                next(self.commands)()

    def unswap(self):
        if any(machine.swapped for machine in self.room.machines):
            for machine in self.room.machines:
                machine.bmc_of = machine
            self.room.edited("the BMC addresses are put right")

    def rename(self):
        machine = self.pick()
        self.room.end_job(machine)
        count = len(machine.names) - 1
        machine.names.append(machine.names[0] + "z" * (count // 25) + chr(ord("a") + count % 25))
        self.hide(machine)
        self.room.edited(f"{machine.names[-2]} is renamed {machine.name}")

    def hide(self, machine):
        """It may drop from the list for now, though its record still says "usable"."""
        machine.may_reappear |= machine in self.room.listed

    def toggle_host(self):
        dropped = [machine for machine in self.room.machines if not machine.planned]
        machine = self.focus = dropped[0] if dropped else self.pick()
        machine.planned = not machine.planned
        self.hide(machine)
        self.room.edited(f"{machine.name} is {'put back' if machine.planned else 'dropped'}")
        if not machine.planned and self.chance(0.5):
            self.forget()

    def change_serial(self):
        machine = self.pick()
        choices = [None, f"TYPO{machine.number}", self.room.truth[machine]["serial"]]
        machine.serial = self.dice.choice([serial for serial in choices if serial != machine.serial])
        self.hide(machine)
        self.room.edited(f"{machine.name} has the serial {machine.serial}")

    def change_root_disk(self):
        machine = self.pick()
        machine.root_disk = self.dice.choice([role for role in ("BOOT", "DATA", "SPARE") if role != machine.root_disk])
        self.room.edited(f"{machine.name}'s root_disk is its {machine.root_disk} disk")

    def toggle_expect(self):
        self.room.expecting = not self.room.expecting
        self.room.edited(f"expect is {'put back' if self.room.expecting else 'dropped'}")

    # The machine room

    def inject(self, faults):
        machine, fault = self.pick(), self.dice.choice(faults)
        self.room.in_lab("fault", machine, fault, *FAULT_VALUES.get(fault, ()))

    def break_machine(self):
        """Often a part fails across a restart."""
        self.inject(DEFECTS)
        if self.chance(0.4):
            self.type("power", "cycle", hosts=[self.focus], asks=True)

    def bother_machine(self):
        self.inject(NUISANCES)

    def repair(self):
        self.room.in_lab("repair", self.pick(), "all")

    def replace_part(self):
        machine = self.pick([machine for machine in self.room.machines if not machine.swapped])
        part = self.dice.choice(["board", "board", "nic", "gpu", "drive"])
        which = [self.room.truth.disk(machine, "BOOT")["serial"]] * (part == "drive")
        self.room.end_job(machine)
        self.room.in_lab("replace", machine, part, *which)

    def technician(self):
        machine = self.pick()
        if "busy-bmc" in self.room.truth[machine]["faults"]:
            self.room.in_lab("repair", machine, "busy-bmc")
        if self.room.truth.is_on(machine):
            self.room.end_job(machine)
            self.room.press(machine, "ForceOff")
            if self.chance(0.6):
                return
        self.room.press(machine, "On")

    def upset_maas(self):
        fault = self.dice.choice(["down", "erase-on-release"])
        self.room.in_lab("repair" if fault in self.room.truth.maas["faults"] else "fault", "maas", fault)

    # The ledger

    def back_up(self):
        room = self.room
        if room.has_ledger:
            room.site.copy_ledger("site.db", "backup.db")
            self.backup = {m: (m.proved_as, m in room.listed or m.may_reappear, m.unfinished) for m in room.machines}
            room.end_step("the ledger is backed up", look=False)

    def restore(self):
        room = self.room
        if not all(self.is_known(machine, self.backup[machine][0]) for machine in room.machines if machine.swapped):
            self.unswap()
        room.site.delete_ledger()
        shutil.copy(room.site.directory / "backup.db", room.site.directory / "site.db")
        for machine, (proved_as, usable, unfinished) in self.backup.items():
            machine.proved_as, machine.may_reappear = proved_as, usable
            machine.unfinished |= unfinished
        room.end_step("the backup is restored")

    def lose_ledger(self):
        """Half of the time the hosts are then adopted over SSH alone, and the BMCs' addresses typed in afresh."""
        room = self.room
        self.unswap()
        room.site.delete_ledger()
        for machine in room.machines:
            machine.proved_as, machine.drained, machine.may_reappear = None, False, False
        room.end_step("the ledger is lost")
        if self.chance(0.5):
            room.with_bmcs = False
            room.edited("no host has a BMC address")
            room.run("adopt", hosts="all")
            room.with_bmcs = True
            room.edited("the BMC addresses are typed in again")
            self.swap_bmcs()

    # Tidying up

    def tidy_up(self):
        """Mends the site and the lab, then tries ever stronger remedies on the hosts that should be in the pool."""
        room = self.room
        for machine in room.machines:
            room.end_job(machine)
        self.mend_lab()
        self.mend_site()
        if self.chance(0.5):
            self.remedy([machine for machine in room.machines if machine.drained], "pool", "resume")
        self.remedy([m for m in self.missing() if not m.proved_as and room.truth.is_on(m)], "adopt")
        self.remedy(self.missing(), "up", "--replaced")
        self.remedy(self.missing(), "pool", "resume")
        self.remedy([m for m in self.missing() if room.truth.is_on(m)], "trust")
        self.remedy([m for m in self.missing() if room.truth.is_on(m)], "adopt")
        self.reinstall_missing()
        for machine in self.missing():
            room.delete_from_maas(machine)
        self.reinstall_missing()
        for kind in filter(room.logins.is_rotating, room.logins.given):
            if self.chance(0.5):
                self.heed_rotation(kind, room.run("rotate", kind, "--yes", hosts="all"))

    def reinstall_missing(self):
        for machine in self.missing():
            disk = self.room.truth.disk(machine, "BOOT")["serial"]
            self.remedy([machine], "reprovision", "--replaced", "--erase-disk", disk)

    def missing(self):
        return [machine for machine in self.room.machines if machine not in self.room.listed and not machine.drained]

    def remedy(self, machines, *words):
        if machines:
            self.room.run(*words, "--yes", hosts=machines)

    def mend_lab(self):
        for fault in self.room.truth.maas["faults"]:
            self.room.in_lab("repair", "maas", fault)
        if faulty := [str(machine) for machine in self.room.machines if self.room.truth[machine]["faults"]]:
            self.room.in_lab("repair", ",".join(faulty), "all")

    def mend_site(self):
        room = self.room
        before = room.site.content
        room.expecting = True
        for machine in room.machines:
            machine.bmc_of, machine.root_disk, machine.planned = machine, "BOOT", True
            machine.serial = machine.serial and room.truth[machine]["serial"]
        room.write_site()
        if room.site.content != before:
            room.edited("everything but the names is put right")
