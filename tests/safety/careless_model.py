"""What a careless operator means and has done, and what the lab says has happened."""

import contextlib
import http.client
import json
import socket
from dataclasses import dataclass, field

DISK_SIZES = {"BOOT": "480GB", "DATA": "4TB", "SPARE": "960GB"}
STARTS = {"On", "ForceOn", "ForceRestart", "GracefulRestart", "PowerCycle"}
STOPS = {"ForceOff", "GracefulShutdown", "PushPowerButton", "ForceRestart", "GracefulRestart", "PowerCycle"}


@dataclass(eq=False)
class Machine:
    """One box in the rack. Its name in the site file means this box, whatever else is mistyped there."""

    number: int

    # Its entry in the site file.
    names: list
    bmc_of: "Machine" = None
    serial: str | None = None
    root_disk: str = "BOOT"
    planned: bool = True

    # What the operator's deeds allow, and demand.
    drained: bool = False
    maas_may_lag: bool = False  # it was drained when MAAS could not be told
    write_begun: bool = False  # with consent, or on a blank disk; until MAAS has it deployed
    unfinished: bool = False  # an install was asked for, and has been neither finished nor undone
    data_given_up: bool = False
    has_job: bool = False
    our_boot: bool = False  # `up` or `reprovision` started it
    may_reappear: bool = False  # an edit or a restore may bring back a record that says "usable"
    proved_as: str | None = None  # the serial that it had when it last entered this ledger's pool
    fault_boots: dict = field(default_factory=dict)  # the boot in which each fault first could be seen

    def __post_init__(self):
        self.bmc_of = self

    def __repr__(self):
        return f"box{self.number}"

    @property
    def name(self):
        return self.names[-1]

    @property
    def bmc(self):
        return f"127.77.0.{self.number}"

    @property
    def address(self):
        return f"10.77.1.{self.number}"

    @property
    def swapped(self):
        return self.bmc_of is not self

    def lab_entry(self):
        disks = [
            {"serial": f"{role}{self.number}", "size": size, "holds": "filesystem" if role == "DATA" else "nothing"}
            for role, size in DISK_SIZES.items()
        ]
        return {"name": str(self), "bmc": self.bmc, "serial": f"BOX{self.number}", "disks": disks}

    def site_entry(self, with_bmc):
        entry = {
            "name": self.name,
            "profile": "p",
            "rack": "r1",
            "address": self.address,
            "bmc": self.bmc_of.bmc if with_bmc else None,
            "serial": self.serial,
            "root_disk": {"size": DISK_SIZES[self.root_disk]},
        }
        return {key: value for key, value in entry.items() if value}


@dataclass
class Command:
    """A command line and how it ended. With no words, it stands for a step in which rackwake did not run."""

    words: tuple = ()
    named: tuple = ()  # by name, or by --all
    status: int | None = None
    interrupted: bool = False
    killed: bool = False
    output: str = ""

    def is_a(self, *verbs):
        return any(list(self.words[: len(verb.split())]) == verb.split() for verb in verbs)

    def has(self, flag):
        return flag in self.words

    def covers(self, machine):
        return bool(self.words) and machine.planned and (machine in self.named or not self.named)

    def confirms(self, machine):
        return machine in self.named and self.has("--yes")

    def may_erase(self, machine):
        return self.confirms(machine) and (self.is_a("reprovision") or self.has("--erase-existing"))

    def may_stop(self, machine):
        asks = self.is_a("power off", "power cycle") or self.has("--reboot")
        return self.may_erase(machine) or (asks and self.confirms(machine))

    @property
    def installs(self):
        return self.is_a("up", "reprovision")

    @property
    def rolls_back_in(self):
        """Whether it is a rollout whose hosts return to the pool."""
        return self.is_a("reprovision", "power cycle") or self.has("--reboot")

    @property
    def runs_every_check(self):
        checks = self.is_a("up", "reprovision", "adopt", "validate", "watch", "pool resume")
        return checks and not self.has("--only")

    @property
    def ran_to_its_end(self):
        return self.status in (0, 1) and not self.interrupted


class Truth:
    """The lab at one moment. It is read from the control socket, which costs no process."""

    def __init__(self, directory):
        self.directory = directory
        self.hosts = {host["name"]: host for host in self.read("/hosts")["hosts"]}
        self.maas = self.read("/hosts/maas")

    def read(self, path):
        with contextlib.closing(http.client.HTTPConnection("lab")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(self.directory / "control.sock"))
            connection.request("GET", path)
            return json.load(connection.getresponse())

    def __getitem__(self, machine):
        return self.hosts[str(machine)]

    def is_on(self, machine):
        return self[machine]["power"] == "on"

    def is_armed(self, machine):
        override = self[machine]["override"]
        return override["enabled"] != "Disabled" and override["target"] != "None"

    def disk(self, machine, role):
        return next(disk for disk in self[machine]["disks"] if disk["serial"].startswith(role))

    def has_system(self, machine):
        return not (self.disk(machine, "BOOT")["blank"] and self.disk(machine, "SPARE")["blank"])

    def nodes(self, machine):
        """MAAS's records of it. A new board keeps the stem of the serial."""
        return [
            node for node in self.maas["machines"] if (node["serial"] or "").split("-")[0] == f"BOX{machine.number}"
        ]

    def is_deployed(self, machine):
        return any(node["status"] == "Deployed" for node in self.nodes(machine))

    def in_maas_pool(self, machine):
        return any(node["pool"] == "usable" for node in self.nodes(machine))

    @property
    def maas_is_down(self):
        return "down" in self.maas["faults"]


@dataclass
class Step:
    """All that one step changed."""

    command: Command
    before: Truth
    after: Truth
    listed_before: set
    listed: set
    expecting: bool  # the profile has its `expect`
    drains: list  # the machines that the scheduler had drained: before, and after each change
    logins: object  # the passwords and keys in the site file

    def writes(self, machine):
        new = self.after[machine]["writes"][len(self.before[machine]["writes"]) :]
        return [write["body"] or {} for write in new if write["client"].startswith("rackwake")]

    def resets(self, machine):
        return [body["ResetType"] for body in self.writes(machine) if "ResetType" in body]

    def started(self, machine):
        return bool(STARTS.intersection(self.resets(machine)))

    def stopped(self, machine):
        """Whether rackwake ended the boot that the machine was in when the step began."""
        return self.before.is_on(machine) and bool(STOPS.intersection(self.resets(machine)))

    def wiped(self, machine):
        """The disks that were written, as they were before."""
        pairs = zip(self.before[machine]["disks"], self.after[machine]["disks"], strict=True)
        return [old for old, new in pairs if new["wipes"] > old["wipes"]]

    def erased(self, machine):
        return [disk["serial"] for disk in self.wiped(machine) if not disk["blank"]]

    def released(self, machine):
        return self.before.is_deployed(machine) and not self.after.is_deployed(machine)

    def entered(self, machine):
        return machine in self.listed - self.listed_before and not machine.may_reappear

    def entered_maas(self, machine):
        return self.after.in_maas_pool(machine) and not self.before.in_maas_pool(machine)
