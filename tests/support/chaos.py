"""Runs that are killed at random moments, while the BMCs and MAAS misbehave."""

import contextlib
import sqlite3
import time

from harness import wait_for

PASSING = ["restarting-bmc", "busy-bmc"]
LASTING = ["resets-connections", "lost-reply", "expiring-tokens"]


class Chaos:
    def __init__(self, site, lab, dice, bad=(), has_maas=True):
        self.site, self.lab, self.dice, self.bad = site, lab, dice, set(bad)
        self.hosts = list(lab.hosts)
        self.has_maas = has_maas
        self.kills = 0

    def disturb(self, seconds):
        """Half of the time something is away for this long."""
        host = self.dice.choice(self.hosts)
        self.lab("fault", host, self.dice.choice(LASTING))
        away = [(host, fault) for fault in PASSING] + [("maas", "down")] * self.has_maas
        away = self.dice.sample(away, self.dice.randint(0, 1))
        for fault in away:
            self.lab("fault", *fault)
        time.sleep(seconds)
        for fault in away:
            self.lab("repair", *fault)

    def kill(self, *command, longest, once=lambda: True):
        """Within `longest` seconds of `once` being true. Now and then a second run is after the same hosts."""
        runs = [self.site.start(*command) for _ in range(1 + (self.dice.random() < 0.2))]
        wait_for(once, 400)
        moment = self.dice.uniform(0, longest)
        time.sleep(moment * 0.6)
        self.disturb(moment * 0.4)
        for run in runs:
            run.kill()
        for run in runs:
            run.communicate()
            assert run.returncode in (0, 1, 2, -9)
        self.kills += any(run.returncode == -9 for run in runs)
        return self.check()

    def check(self):
        """Gives the hosts' states."""
        states = self.site("status").states
        with contextlib.closing(sqlite3.connect(self.site.directory / "site.db")) as ledger:
            assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            if ledger.execute("PRAGMA user_version").fetchone()[0]:
                ever = ledger.execute("SELECT name FROM events JOIN hosts ON hosts.id = host WHERE text = 'usable'")
                assert not self.bad & {name for (name,) in ever}
        return states
