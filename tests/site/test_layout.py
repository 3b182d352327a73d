"""The layers within provision/, which docs/architecture.md describes."""

import re

from harness import TOP

LAYERS = [
    {"system"},
    {"views"},
    {"engine"},
    {"install"},
    {"access"},
    {"services"},
    {"steps"},
    {"maas", "netboot"},
    {"jobs"},
]


def test_includes_point_down_within_provision():
    assert {path.name for path in (TOP / "provision").iterdir() if path.is_dir()} == set().union(*LAYERS)
    below = set()
    for layer in LAYERS:
        for folder in layer:
            for path in (TOP / "provision" / folder).rglob("*.[ch]"):
                assert set(re.findall(r'#include "provision/(\w+)/', path.read_text())) <= below | {folder}, path
        below |= layer


def test_the_engine_names_no_step_installer_or_command():
    steps = re.findall(r"const Step (\w+) =", "".join(path.read_text() for path in TOP.glob("provision/**/*.c")))
    assert len(steps) > 30
    named = re.compile("|".join([*steps, "maas", "netboot", "install", "reprovision", "rackwake ", "options->"]), re.I)
    for path in (TOP / "provision/engine").iterdir():
        assert named.findall(path.read_text()) == [], path
