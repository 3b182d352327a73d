"""Usage, choosing hosts, and the ledger as a file."""

import re
import sqlite3
import subprocess

import pytest

from harness import TOP

HOSTS = [{"name": "a[1-3]", "rack": "r1", "profile": "p"}, {"name": "b[1-2]", "rack": "r2"}]


@pytest.fixture(autouse=True)
def plan(site):
    site.edit(version=1, name="one", profiles={"p": {}}, hosts=HOSTS)


def test_every_command_has_help_with_an_example(site):
    commands = re.findall(r"^  (\w+) ", site.text("--help").out, re.M)
    assert len(commands) == 25
    for command in commands:
        assert f"Example:\n  rackwake {command}" in site.text(command, "--help").out


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        ([], "a1 a2 a3 b1 b2"),
        (["b1,a[2-3]"], "a2 a3 b1"),
        (["B2", "a1", "a1"], "a1 b2"),
        (["--rack", "r2"], "b1 b2"),
        (["a1,b1", "--profile", "p"], "a1"),
        (["--in", "usable,faulted"], ""),
    ],
)
def test_choosing_hosts(site, arguments, chosen):
    assert list(site("status", *arguments).hosts) == chosen.split()
    assert not (site.directory / "site.db").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stats"], "did you mean 'status'"),
        (["status", "a9"], "no host 'a9'"),
        (["status", "--rack", "r9"], "'r9' is not among the racks"),
        (["status", "--in", "broken"], "--in takes"),
        (["status", "--nope"], "--nope"),
        (["reprovision", "", "--yes"], "the list of hosts is empty"),
        (["power", "sideways"], "status|on|off|cycle"),
        (["validate", "--only", "gpus"], "--only takes"),
        (["discover"], "a[1-3],b[1-2]: the site file must give bmc.address"),
        (["validate"], "must give ssh.key"),
    ],
)
def test_bad_usage(site, arguments, message):
    result = site(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("command", ["reprovision", "power off", "power cycle", "adopt", "trust"])
def test_risky_commands_need_hosts_or_all(site, command):
    result = site(*command.split(), "--yes", "--rack", "r1")
    assert result.status == 2
    assert "name the hosts, or give --all" in result.err


def make_ledger(site, statement=None):
    assert site("trust", "a1").status == 0
    path = site.directory / "site.db"
    with sqlite3.connect(path) as ledger:
        assert ledger.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        ledger.execute(statement or "SELECT 1")
    ledger.close()
    return path


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "has format 99"),
        ("PRAGMA application_id = 7", "not a rackwake ledger"),
        ("UPDATE site SET name = 'two'", "belongs to the site 'two'"),
    ],
)
def test_a_ledger_that_is_not_ours_is_refused_unharmed(site, statement, message):
    path = make_ledger(site, statement)
    before = path.read_bytes()
    for result in (site("status"), site("trust", "--all")):
        assert result.status == 2
        assert message in result.err
    assert path.read_bytes() == before


def test_where_the_ledger_is(site):
    site.write("lab/over.yaml", "{}")
    site("trust", "a1", "-f", "site.yaml", "-f", "lab/over.yaml")
    site.edit(state="named.db")
    site("trust", "a1", "--new-ledger")
    site("trust", "a1", "--state", "flag.db")
    found = {str(path.relative_to(site.directory)) for path in site.directory.rglob("*.db")}
    assert found == {"lab/over.db", "named.db", "flag.db"}


def test_the_manual_lists_every_finding_code():
    page = subprocess.check_output(["sh", "scripts/findings-page.sh"], cwd=TOP, text=True)
    assert "| `pcie.narrow` | fail |" in page
    assert page == (TOP / "docs/findings.md").read_text(), "run `make docs`"


def test_includes_point_down_the_layers():
    above_base = {"base", "inventory"}
    allowed = {"base": {"base"}, "inventory": above_base, "vm-lab": {"base", "vm-lab"}}
    allowed |= {layer: above_base | {layer} for layer in ("redfish", "validate", "pool")}
    allowed["provision"] = above_base | {"redfish", "validate", "pool", "provision"}
    allowed["cli"] = allowed["provision"] | {"cli"}
    for layer, below in allowed.items():
        for path in (TOP / layer).rglob("*.[ch]"):
            assert set(re.findall(r'#include "([\w-]+)/', path.read_text())) <= below, path
