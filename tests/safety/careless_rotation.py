"""The passwords and keys in a careless operator's site file, and what must hold while they are rotated."""

import subprocess

from harness import PASSWORD

MOST_REFUSALS = 5  # in one command: each of three passwords, a key, and the proof that a key is gone


class Logins:
    """What the site file gives. The last password and the last key are the new ones."""

    def __init__(self, site):
        self.site = site
        self.given = {"bmc-password": [PASSWORD], "ssh-key": ["key"]}
        self.members = []  # Only the last is still in the team.
        self.made = 0

    def make_key(self):
        self.made += 1
        name = f"key{self.made}"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.site.directory / name], check=True)
        return name

    def public(self, name):
        return (self.site.directory / f"{name}.pub").read_text()

    def is_in(self, name, authorized_keys):
        return self.public(name).split()[1] in authorized_keys

    def is_rotating(self, kind):
        return len(self.given[kind]) > 1

    def begin(self, kind):
        if kind == "ssh-key":
            self.given[kind].append(self.make_key())
            self.members.append(self.make_key())
            self.site.write("team.pub", self.public(self.members[-1]))
        else:
            self.made += 1
            self.given[kind].append(f"Passw0rd-number-{self.made}")
        self.write()

    def end(self, kind):
        del self.given[kind][0]
        self.write()

    def write(self):
        (password, *before), (key, *former) = (reversed(given) for given in self.given.values())
        # A new board comes with the first password.
        factory = PASSWORD if password != PASSWORD and PASSWORD not in before else None
        self.site.edit(profiles={"p": {"bmc": {"password": None}}})
        self.site.edit(
            profiles={
                "p": {
                    "bmc": {
                        "password": password,
                        "previous_password": next(iter(before), None),
                        "initial_password": factory,
                    }
                }
            },
            ssh={
                "key": key,
                "previous_key": next(iter(former), None),
                "authorized_keys": "team.pub" if self.members else None,
            },
        )


def changed_password(step, machine):
    before, after = step.before[machine], step.after[machine]
    return before["serial"] == after["serial"] and before["bmc_password"] != after["bmc_password"]


def changed_keys(step, machine):
    before, after = step.before[machine], step.after[machine]
    same_system = before["installs"] == after["installs"] and all("authorized_keys" in lab for lab in (before, after))
    return same_system and before["authorized_keys"] != after["authorized_keys"]


def lost_login(step, machine):
    """The operator takes a previous password or key out of the site file when `rotate` says so."""
    lab, logins = step.after[machine], step.logins
    if lab["bmc_password"] not in [PASSWORD, *logins.given["bmc-password"]]:
        return "has a BMC password that the site file does not give"
    if machine in step.listed and "authorized_keys" in lab:
        if not any(logins.is_in(key, lab["authorized_keys"]) for key in logins.given["ssh-key"]):
            return "is in the pool, and takes no key that the site file gives"


def unasked_rotation(step, machine):
    command = step.command
    leaves_factory = command.installs and step.before[machine]["bmc_password"] == PASSWORD
    if changed_password(step, machine) and not leaves_factory:
        if not (command.is_a("rotate bmc-password") and command.confirms(machine)):
            return "was given another BMC password without being named for that"
    if changed_keys(step, machine) and not (command.is_a("rotate ssh-key") and command.confirms(machine)):
        return "was given other keys without being named for that"


def stale_login(step, machine):
    command, lab, logins = step.command, step.after[machine], step.logins
    if command.status != 0 or not command.confirms(machine) or machine not in step.listed:
        return None
    if command.is_a("rotate bmc-password") and lab["bmc_password"] != logins.given["bmc-password"][-1]:
        return "passed `rotate`, and lacks the new password"
    if command.is_a("rotate ssh-key"):
        gone = logins.members[:-1] + logins.given["ssh-key"][:-1]
        if stale := [key for key in gone if logins.is_in(key, lab["authorized_keys"])]:
            return f"passed `rotate`, and still takes {stale}"


def lock_out(step, machine):
    refusals = step.after[machine]["refused_logins"] - step.before[machine]["refused_logins"]
    if refusals > MOST_REFUSALS:
        return f"refused {refusals} logins"


ROTATION_RULES = [lost_login, unasked_rotation, stale_login, lock_out]
