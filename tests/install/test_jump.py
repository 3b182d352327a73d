"""`ssh.jump`, with OpenSSH's own client and server. The server and all that is behind it are inside the lab."""

import os
import shutil
import signal
import stat
import subprocess

import pytest

from bastion import Bastion
from harness import wait_for

# A listener whose queue is full drops each SYN, as a dark host does. On a line of input it stops listening.
DARK = """
import socket, sys
held = []
for address in sys.argv[1:]:
    held.append(socket.create_server((address, 22), backlog=0))
    held.append(socket.create_connection((address, 22)))
print(flush=True)
sys.stdin.readline()
"""


def darken(site, count):
    """Puts dark hosts d1, d2... before the others."""
    hosts = [{"name": f"d{i}", "address": f"127.88.0.{i}"} for i in range(1, count + 1)]
    site.edit(hosts=hosts + site.content["hosts"], networks=[])
    dark = site.spawn("/usr/bin/python3", "-c", DARK, *(host["address"] for host in hosts), stdin=subprocess.PIPE)
    assert dark.stdout.readline() == "\n"
    return dark


def messages(result):
    return {name: result.finding(name)["message"] for name in result.codes}


def test_a_healthy_host_finishes_while_eight_dark_ones_hang_and_all_share_one_login(site, rack):
    rack(1, installed=True)
    bastion = Bastion(site)
    site.edit(hosts=[{"name": "n1", "address": "10.77.1.1"}])
    dark = darken(site, 8)
    run = bastion.start("adopt", "--all")
    wait_for(lambda: bastion.count("target 127.88.0.") == 8)
    wait_for(lambda: site("status", "n1").states["n1"] == "usable", 60)
    assert sum("-W" in words for words in bastion.clients().values()) >= 8
    _, socket = bastion.master()
    folder = socket.parent.stat()
    assert (stat.S_IMODE(folder.st_mode), folder.st_uid) == (0o700, os.getuid())

    dark.communicate("\n")
    found = messages(site.finish(run))
    assert len(found) == 8 and all("Connection refused" in message for message in found.values())
    assert bastion.count("Connection from") == bastion.count("Accepted publickey") == 1
    assert not bastion.clients() and not socket.parent.exists()


def test_only_the_jump_host_s_word_that_nothing_is_there_lets_an_install_begin(site, maas):
    """The jump host refuses all three channels: n1's as nothing is there, and the others as forbidden."""
    lab = maas(3)
    bastion = Bastion(site, server="PermitOpen 10.77.1.1:22")
    result = bastion("up", "--all")
    for name in ("n2", "n3"):
        assert "cannot tell whether the host is in use" in result.finding(name)["message"]
        assert "administratively prohibited" in result.finding(name)["message"]
        assert lab.writes(name) == []
    assert list(lab.machines) == ["n1"] and result.states["n1"] == "usable"


def test_the_master_dies_with_a_killed_run(site, rack):
    rack(1, installed=True)
    bastion = Bastion(site)
    darken(site, 1)
    run = bastion.start("validate", "d1")
    wait_for(lambda: bastion.count("target 127.88.0.1"))
    _, socket = bastion.master()
    run.kill()
    wait_for(lambda: not bastion.clients())
    shutil.rmtree(socket.parent)


def test_a_master_that_dies_is_started_again(site, rack):
    rack(1, installed=True)
    bastion = Bastion(site)
    site.edit(hosts=[{"name": "n1", "address": "10.77.1.1"}], limits={"connections": 1})
    darken(site, 1)
    run = bastion.start("adopt", "--all")
    wait_for(lambda: bastion.count("target 127.88.0.1"))
    os.kill(bastion.master()[0], signal.SIGKILL)
    result = site.finish(run, 120)
    assert result.states["n1"] == "usable" and "through the jump host" in result.finding("d1")["message"]
    assert bastion.count("Accepted publickey") == 2


def test_a_channel_that_fails_after_we_gave_it_up_leaves_the_master_alone(site, rack):
    rack(1, installed=True)
    bastion = Bastion(site)
    site.edit(hosts=[], limits={"connections": 1}, timeouts={"ssh": "5s"})
    dark = darken(site, 3)
    run = bastion.start("validate", "--all")
    wait_for(lambda: bastion.count("target 127.88.0.2"))
    dark.communicate("\n")
    found = messages(site.finish(run, 120))
    assert "no answer in time" in found["d1"] and "Connection refused" in found["d3"]
    assert bastion.count("Accepted publickey") == 1


@pytest.mark.parametrize(
    ("emptied", "words"), [("authorized", "Permission denied"), ("known_hosts", "Host key verification failed")]
)
def test_a_refused_login_is_tried_once(site, rack, emptied, words):
    rack(4, installed=True)
    bastion = Bastion(site)
    site.write(emptied, "")
    site.edit(limits={"connections": 1})
    found = messages(bastion("validate", "--all"))
    assert len(found) == 4 and all(words in message for message in found.values())
    assert bastion.count("Connection from") == 1


def test_a_jump_host_that_is_down_is_not_taken_for_an_empty_address(site, maas):
    lab = maas(1)
    bastion = Bastion(site)
    bastion.server.kill()
    bastion.server.wait()
    message = bastion("up", "--all").finding("n1")["message"]
    assert "cannot tell whether the host is in use" in message and "port 2222: Connection refused" in message
    assert lab.writes("n1") == []


@pytest.mark.parametrize("we_may_log_in", [True, False])
def test_the_user_s_own_master_lives_on_and_serves_where_only_they_can_log_in(site, rack, we_may_log_in):
    rack(2, installed=True)
    settings = "ControlMaster auto\nControlPath own-master\nLocalForward 127.0.0.1:2300 127.0.0.1:2222\n"
    bastion = Bastion(site, client=settings + "ExitOnForwardFailure yes\nLogLevel QUIET")
    own = site.spawn("bin/ssh", "-N", "-i", "key", "bastion")
    wait_for((site.directory / "own-master").exists)
    with open(site.directory / "ssh_config", "a") as config:
        config.write("ControlPersist yes\nForkAfterAuthentication yes\n")
    if not we_may_log_in:
        site.write("authorized", "")
    assert set(bastion("adopt", "--all").states.values()) == {"usable"}
    assert bastion.count("Accepted publickey") == 1 + we_may_log_in
    assert list(bastion.clients()) == [own.pid]
    assert site.spawn("bin/ssh", "-N", "-O", "check", "bastion").wait() == 0
