"""One ledger for a team, and a site file that changes under it."""

import os
import pwd
import shutil
import sqlite3
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import ENVIRONMENT, RACKWAKE, MaasUser, Result, host_entry, wait_for


def story(site, host):
    return [event["text"] for event in site("why", host).hosts[host]["history"]]


def test_the_teams_ledger_is_made_only_when_asked(site, rack):
    rack(1)
    site.edit(state="team.db")
    for command in ("status", "discover", "up", "plan"):
        result = site(command)
        assert result.status == 2 and "--new-ledger" in result.err
    assert not list(site.directory.glob("team.db*"))
    assert site("discover", "--new-ledger").states == site("status", "--new-ledger").states == {"n1": "discovered"}
    assert all(path.stat().st_mode & stat.S_IWGRP for path in site.directory.glob("team.db*"))


@pytest.fixture
def open_directory():
    directory = Path(tempfile.mkdtemp())
    yield directory
    shutil.rmtree(directory)


@pytest.mark.root
@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as two users")
@pytest.mark.parametrize("mode", [0o2770, 0o770], ids=["setgid", "plain"])
def test_two_users_work_on_one_ledger_at_once_and_why_shows_who_did_what(site, rack, open_directory, mode):
    lab = rack(2, faults=["stuck-power"])
    lab("repair", "n2", "stuck-power")
    site.edit(state="team.db", timeouts={"power": "60s"})
    team = 4242
    shutil.copy(RACKWAKE, open_directory)
    shutil.copy(site.directory / "site.yaml", open_directory)
    os.chown(open_directory, 0, team)
    open_directory.chmod(mode)

    def start(user, *arguments):
        account = pwd.getpwnam(user)
        inside = ["nsenter", f"--net=/proc/{lab.process.pid}/ns/net"]
        become = ["setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", f"--groups={team}"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*inside, *become, "./rackwake", *arguments, "--json"]
        environment = {**ENVIRONMENT, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}  # it cannot trace a changed uid
        site.started.append(subprocess.Popen(command, cwd=open_directory, env=environment, umask=0o077, **pipes))
        return site.started[-1]

    def run(user, *arguments):
        process = start(user, *arguments)
        out, err = process.communicate(timeout=60)
        return Result(process.returncode, out, err)

    slow = start("daemon", "power", "on", "n1", "--new-ledger")
    wait_for(lambda: lab.writes("n1"))
    assert run("bin", "power", "on").codes == {"n1": ["host.busy"]}
    assert run("bin", "status", "n1").hosts["n1"]["process"] == slow.pid
    slow.terminate()
    slow.wait()
    assert run("daemon", "power", "off", "n2", "--yes").status == 0
    history = run("bin", "why", "n2").hosts["n2"]["history"]
    assert [(event["actor"], event["text"]) for event in history if event["kind"] == "intent"] == [
        ("bin", "powering on"),
        ("daemon", "powering off"),
    ]


@pytest.mark.parametrize("serial", [{}, {"serial": "LAB0001"}], ids=["by-bmc", "by-serial"])
def test_a_renamed_host_keeps_its_history(site, pool, serial):
    lab = pool(2)
    site.edit(hosts=[{**host_entry(1, **serial), "name": "gpu1"}, host_entry(2)])
    assert "adopted as it is" in story(site, "gpu1")
    result = site("up")
    assert (result.states, "dropped" in result.json) == ({"gpu1": "usable", "n2": "usable"}, False)
    assert {"adopted as it is", "renamed from n1"} <= set(story(site, "gpu1"))
    assert lab.writes("n1") == []


def test_a_host_whose_name_and_bmc_address_both_change_is_known_once_discovered(site, pool):
    pool(1)
    site.edit(hosts=[{**host_entry(1), "name": "gpu1"}])
    with sqlite3.connect(site.directory / "site.db") as ledger:  # as if its BMC had been elsewhere
        ledger.execute("UPDATE hosts SET bmc_address = '127.77.0.99'")
    assert site("discover").json["dropped"][0]["name"] == "n1"
    assert site("up").states == {"gpu1": "usable"}
    assert {"adopted as it is", "discovered"} <= set(story(site, "gpu1"))


def test_names_may_go_round_when_serials_and_bmcs_go_with_them(site, pool):
    pool(3)
    site("discover")
    site.edit(hosts=[{**host_entry(i, serial=f"LAB000{i}"), "name": f"n{i % 3 + 1}"} for i in (1, 2, 3)])
    for command in ("status", "up"):
        assert {name: host["hardware"]["serial"] for name, host in site(command).hosts.items()} == {
            "n2": "LAB0001",
            "n3": "LAB0002",
            "n1": "LAB0003",
        }
    assert set(site("status").states.values()) == {"usable"}


def test_a_mistyped_bmc_address_renames_nothing(site, pool):
    lab = pool(2)
    site("discover")
    site.edit(hosts=[host_entry(1, bmc="127.77.0.2"), host_entry(2, bmc="127.77.0.1")])
    assert set(site("power", "off", "n1", "--yes").codes["n1"]) == {"identity.machine-changed"}
    assert lab.writes("n2") == []


def test_a_spare_may_take_a_dead_hosts_name(site, pool):
    pool(2)
    site.edit(hosts=[{**host_entry(2, serial="LAB0002"), "name": "n1"}])
    result = site("up")
    assert (result.states, result.json["dropped"][0]["serial"]) == ({"n1": "usable"}, "LAB0001")


def test_a_dropped_host_is_reported_never_touched_and_can_be_forgotten(site, pool):
    lab = pool(2)
    site.edit(hosts=[host_entry(1)])
    requests = lab["n2"]["requests"]
    assert site("up").json["dropped"] == [{"name": "n2", "state": "usable", "serial": "LAB0002"}]
    assert "No longer in the site file, and left alone: n2" in site.text("status").out
    assert (list(site("pool", "list").hosts), lab["n2"]["requests"]) == (["n1"], requests)
    for arguments, words in ([], "name the hosts"), (["n[1-2]"], "still in the site file"), (["n9"], "no host 'n9'"):
        result = site("forget", *arguments)
        assert result.status == 2 and words in result.err
    assert list(site("forget", "N2").hosts) == ["n2"]
    site.edit(hosts=[host_entry(1), host_entry(2)])
    assert (site("status").states, story(site, "n2")) == ({"n1": "usable", "n2": "new"}, [])


@pytest.mark.slow
def test_a_teammate_can_log_in_and_can_reprovision_once_listed_as_an_owner(site, maas):
    lab = maas()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site.directory / "teammate"], check=True)
    site.edit(ssh={"authorized_keys": "teammate.pub"})
    assert site("up").states == {"n1": "usable"}
    site.edit(ssh={"key": "teammate"})
    assert site("validate").status == 0
    site.edit(install={"maas": {"api_key": "other:token:secret"}})
    assert "owned by the user 'admin'" in site("reprovision", "n1", "--yes").finding("n1")["message"]
    site.edit(install={"maas": {"owners": ["admin", "other"]}})
    assert site("reprovision", "n1", "--yes").states == {"n1": "usable"}
    assert (lab["n1"]["installs"], MaasUser(site)("GET", "machines/")[0]["owner"]) == (2, "other")


def test_the_boot_port_is_the_only_one_with_a_link(site, rack):
    lab = rack(2, cables=["none", "none"])
    lab("fault", "n1", "unplugged", "NIC.1")
    result = site("plan")
    assert "network-boot from 52:54:00:00:01:02" in result.hosts["n1"]["changes"][0]
    assert "NIC.1 (52:54:00:00:02:01, link up), NIC.2 (52:54:00:00:02:02, link up)" in result.finding("n2")["message"]
