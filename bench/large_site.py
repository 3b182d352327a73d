"""The commands that only read, on a site that is too large to simulate. Its ledger is copies of one validated host."""

from __future__ import annotations

import os
import shutil

from fleet import RACKWAKE, Fleet, fleet, show

COMMANDS = [
    "check",
    "status",
    "pool export --format ansible",
    "pool export --format slurm-nodes",
    "pool export --format slurm-topology",
]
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


def copy_host(site: Fleet) -> None:
    with site.ledger() as ledger, ledger:
        for number, place in enumerate(site.places[1:], 2):
            ledger.execute(
                "INSERT INTO hosts SELECT ?, ?, stage, state, since, details FROM hosts WHERE id = 1",
                (number, place.name),
            )
            renamed = "replace(replace(value, 'leaf0', ?), 'Ethernet1/1', ?)"
            ledger.execute(
                f"INSERT INTO facts SELECT ?, kind, {renamed} FROM facts WHERE host = 1",
                (number, f"leaf{place.rack}", f"Ethernet1/{place.unit}"),
            )


def run() -> None:
    header = ["Command"]
    rows = [[f"`{command}`"] for command in COMMANDS]
    with fleet(1) as first:
        first.write_site()
        first.start(installed=True)
        first.measure(RACKWAKE, "adopt", "--all")
        first.measure(RACKWAKE, "discover")
        for count in (11000, 22000, 44000):
            with fleet(count) as site:
                site.write_site()
                header.append(f"{count:,} hosts, {write_cables(site):,} cables")
                shutil.copy(first.directory / "site.db", site.directory)
                copy_host(site)
                os.sync()  # or writing the ledger out would share the cores with the first command
                for row, command in zip(rows, COMMANDS, strict=True):
                    costs = sorted(
                        (site.measure(RACKWAKE, *command.split()) for _ in range(3)), key=lambda cost: cost.seconds
                    )
                    assert str(count) in costs[1].out
                    row.append(f"{costs[1].seconds:.2f} s, {costs[1].megabytes:.0f} MB")
    show("A large site", header, rows)
