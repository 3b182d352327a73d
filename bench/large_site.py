"""Commands that use only the ledger, on a site that is too large to simulate.

The ledger is copies of one GPU server that has passed a burn-in. Each copy has its own serials, cables,
throughputs and history. One in fifty has one of several other BIOS versions, and one in thirty has a warning.
"""

from __future__ import annotations

import contextlib
import os
import random
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from fleet import RACKWAKE, SERVER, Fleet, Place, fleet, show

COMMANDS = [
    "check",
    "status",
    "pool export --format ansible",
    "pool export --format slurm-nodes",
    "pool export --format slurm-topology",
]
LEDGER_COMMANDS = [
    "status gpu05000",
    "why gpu05000",
    "status",
    "status --json",
    "pool list",
    "pool drain --all --reason one",
    "pool drain --all --reason two --json",
]
WITH_FIRMWARE = {**SERVER, "firmware": {f"Component {n}": f"22.{n}.1010" for n in range(28)}}
RAILS = 7


def write_cables(site: Fleet) -> int:
    """A line for each cable, with no ranges: two Ethernet ports and the rails of each host, and the leaves' uplinks."""
    rows = [(f"{p.name}:NIC.{n}", p.cable(side), "ethernet") for p in site.places for n, side in ((1, "a"), (2, "b"))]
    rows += [(f"{p.name}:mlx5_{n}", f"ib{p.rack}-{n}:{p.unit}", "ib") for p in site.places for n in range(RAILS)]
    rows += [
        (f"ib{i // RAILS}-{i % RAILS}:33", f"spine{i // 64}:{i % 64 + 1}", "ib") for i in range(len(site.places) // 11)
    ]
    lines = [f'  - {{a: "{a}", z: "{z}", protocol: {protocol}}}\n' for a, z, protocol in rows]
    (site.directory / "cabling.yaml").write_text("cables:\n" + "".join(lines))
    return len(rows)


def copy_rows(ledger: sqlite3.Connection, table: str, where: str, changes: dict[str, str]) -> None:
    """`changes` has an SQL expression for each column that is to differ."""
    columns = [row[1] for row in ledger.execute(f"PRAGMA table_info({table})")]
    selection = ", ".join(changes.get(column, column) for column in columns)
    ledger.execute(f"INSERT INTO {table} SELECT {selection} FROM {table} WHERE {where}")


def copy_host(ledger: sqlite3.Connection, number: int, place: Place, chance: random.Random) -> None:
    def own(column: str) -> str:
        return f"replace({column}, '0001', '{number:05}')"

    peer_set, figures = ledger.execute("SELECT peer_set, figures FROM hosts WHERE id = 1").fetchone()
    if number % 50 == 0:
        peer_set = 1000 + number // 50 % 8
    bmc, row = repr(place.address("127")), str(number)
    changes = {
        **{column: own(column) for column in ("serial", "uuid", "seen_serial", "seen_uuid", "service_tag")},
        "id": row,
        "name": repr(place.name),
        "bmc_address": bmc,
        "peer_set": str(peer_set),
        "figures": repr("".join(f"{float(figure) * chance.gauss(1, 0.03)} " for figure in figures.split())),
    }
    copy_rows(ledger, "hosts", "id = 1", changes)
    cabled = f"replace(replace(value, 'leaf0', 'leaf{place.rack}'), 'Ethernet1/1', 'Ethernet1/{place.unit}')"
    copy_rows(ledger, "facts", "host = 1", {"host": row, "value": cabled})
    copy_rows(ledger, "identities", "host = 1", {"host": row, "value": f"value || '-{number}'", "bmc_address": bmc})
    copy_rows(ledger, "events", "host = 1", {"id": "NULL", "host": row})
    if number % 30 == 0:
        ledger.execute(
            "INSERT INTO findings (host, code, result, message, remedy, opened)"
            " VALUES (?, 'clock.drift', 'warn', 'its clock is 2 s ahead', 'Check its time source.', 0)",
            (number,),
        )


@contextlib.contextmanager
def one_host() -> Iterator[Path]:
    """Gives the ledger of the host that is copied."""
    with fleet(1) as first:
        first.write_site()
        first.start(WITH_FIRMWARE, installed=True)
        first.measure(RACKWAKE, "adopt", "--all")
        first.measure(RACKWAKE, "discover")
        first.measure(RACKWAKE, "validate", "--long", "--all", "--yes")
        first.stop()
        yield first.directory / "site.db"


def fill_ledger(site: Fleet, original: Path) -> None:
    shutil.copy(original, site.directory)
    chance = random.Random(1)
    with site.ledger() as ledger, ledger:
        for n in range(8):
            other_bios = {"id": str(1000 + n), "value": f"json_set(value, '$.traits.bios', '0.{n}')"}
            copy_rows(ledger, "peer_sets", "id = (SELECT peer_set FROM hosts)", other_bios)
        for number, place in enumerate(site.places[1:], 2):
            copy_host(ledger, number, place, chance)
    os.sync()  # or writing the ledger out would share the cores with the first command


def run_ledger(original: Path) -> None:
    rows = []
    with fleet(10000) as site:
        site.write_site()
        fill_ledger(site, original)
        for command in LEDGER_COMMANDS:
            runs = 1 if "drain" in command else 3
            costs = sorted((site.measure(RACKWAKE, *command.split()) for _ in range(runs)), key=lambda cost: cost.cpu)
            cost = costs[runs // 2]
            assert "gpu05000" in cost.out or "10000" in cost.out
            rows.append([f"`{command}`", f"{cost.cpu:.2f} s", f"{cost.megabytes:.0f} MB"])
    show("A ledger of 10,000 hosts", ["Command", "CPU", "Memory"], rows)


def run_sizes(original: Path) -> None:
    header = ["Command"]
    rows = [[f"`{command}`"] for command in COMMANDS]
    for count in (11000, 22000, 44000):
        with fleet(count) as site:
            site.write_site()
            header.append(f"{count:,} hosts, {write_cables(site):,} cables")
            fill_ledger(site, original)
            for row, command in zip(rows, COMMANDS, strict=True):
                costs = sorted(
                    (site.measure(RACKWAKE, *command.split()) for _ in range(3)), key=lambda cost: cost.seconds
                )
                assert str(count) in costs[1].out
                row.append(f"{costs[1].seconds:.2f} s, {costs[1].megabytes:.0f} MB")
    show("A large site", header, rows)


def run() -> None:
    with one_host() as original:
        run_ledger(original)
        run_sizes(original)
