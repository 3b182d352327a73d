"""Runs the cmocka programs in tests/unit."""

import subprocess

import pytest

from harness import BUILD, ENVIRONMENT, TOP


@pytest.mark.parametrize("name", sorted(path.stem for path in (TOP / "tests/unit").glob("test_*.c")))
def test_unit(name, tmp_path):
    assert subprocess.run([BUILD / "tests" / name], cwd=tmp_path, env=ENVIRONMENT).returncode == 0
