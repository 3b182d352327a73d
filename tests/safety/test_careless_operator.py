"""A seeded model test: whatever a careless operator does, the lab's own record must show no harm.

CARELESS_SEEDS (such as "3,10-19") and CARELESS_STEPS set the long run. CARELESS_RULES (such as "lost-drain,views")
checks only those rules, so that one fault does not hide another.
"""

import os

import pytest

from careless_operator import Operator
from careless_room import Room
from careless_rules import RULES

MUST_SEE = ["erases", "power-offs", "drains", "pool entries", "turns", "spared jobs", "rotations"]


def numbers(text):
    spans = [span.split("-") for span in text.split(",")]
    return [number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]


def play(site, maas, seed, steps):
    rules = os.environ.get("CARELESS_RULES", ",".join(RULES)).split(",")
    assert set(rules) <= set(RULES)
    room = Room(site, maas, seed, rules)
    operator = Operator(room)
    operator.begin()
    assert room.listed == set(room.machines), room.story
    room.seen.clear()

    def unseen():
        return [kind for kind in MUST_SEE if not room.seen[kind]]

    # A run that has proved too little so far goes on for a while.
    while len(room.log) < steps or (unseen() and len(room.log) < steps + 150):
        operator.move()
    print(f"seed {seed}, {len(room.log)} steps: {dict(room.seen)}")
    assert not unseen(), room.story


@pytest.mark.slow
@pytest.mark.parametrize("seed", [8, 13])
def test_a_short_run(site, maas, seed):
    play(site, maas, seed, 45)


@pytest.mark.seeds
@pytest.mark.parametrize("seed", numbers(os.environ.get("CARELESS_SEEDS", "1-10")))
def test_a_long_run(site, maas, seed):
    play(site, maas, seed, int(os.environ.get("CARELESS_STEPS", "300")))
