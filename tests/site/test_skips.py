"""`.ci/run` lets no test skip when the recordings are beside the checkout."""

import os
import subprocess

import pytest

from harness import TOP

SKIPS = {
    "missing recording": "def test_it(): harness.reference('redfish/absent.json')",
    "marker": "@pytest.mark.skipif(True, reason='no tool')\ndef test_it(): pass",
    "fixture": "@pytest.fixture\ndef tool(): pytest.skip('no tool')\ndef test_it(tool): pass",
    "import": "pytest.importorskip('absent_module')",
    "expected failure": "@pytest.mark.xfail(run=False)\ndef test_it(): pass",
}
ONLY_AS_ROOT = "@pytest.mark.root\n@pytest.mark.skip('not root')\ndef test_it(): pass"


def run_ci(directory, test):
    """Runs the script in a checkout of one passing test and `test`, whose other stages have nothing to do."""
    files = {
        "Makefile": "images lint tsan-fast test-vm:\ntest:\n\t/usr/bin/python3 -m pytest -n 1\n",
        "scripts/install-packages.sh": "",
        "bin/ruff": "",
        "tests/test_passing.py": "def test_it(): pass",
        "tests/test_other.py": f"import pytest, harness\n{test}",
    }
    for name in (".ci/run", "pyproject.toml", "tests/conftest.py", "tests/support/harness.py"):
        files[name] = (TOP / name).read_text()
    checkout = directory / "checkout"
    for name, text in files.items():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text(text)
        (checkout / name).chmod(0o755)
    environment = {"PATH": f"{checkout}/bin:{os.defpath}", "HOME": str(directory)}
    return subprocess.run([checkout / ".ci/run"], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("kind", SKIPS)
def test_beside_the_recordings_every_kind_of_skip_fails(tmp_path, kind):
    (tmp_path / "shared").mkdir()
    result = run_ci(tmp_path, SKIPS[kind])
    assert result.returncode != 0 and "--no-skips forbids this" in result.stdout


def test_without_the_recordings_a_recorded_test_may_skip(tmp_path):
    result = run_ci(tmp_path, SKIPS["missing recording"])
    assert result.returncode == 0 and "1 passed, 1 skipped" in result.stdout


def test_what_only_root_can_do_may_always_skip(tmp_path):
    (tmp_path / "shared").mkdir()
    result = run_ci(tmp_path, ONLY_AS_ROOT)
    assert result.returncode == 0 and "1 passed, 1 skipped" in result.stdout
