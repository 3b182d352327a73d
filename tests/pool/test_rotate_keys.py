"""`rotate ssh-key`, on simulated hosts and on OpenSSH's own server, which runs inside the lab."""

import random
import signal
import stat
import subprocess
import time

import pytest

from harness import RACKWAKE, UNPACKED, wait_for

NOT_ROTATED = "ssh-key.not-rotated"


def make_key(site, name, *options):
    """Gives its public line."""
    path = site.directory / name
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", path, *options], check=True)
    return public(site, name)


def public(site, name):
    return (site.directory / f"{name}.pub").read_text()


def set_team(site, *names):
    site.write("team.keys", "".join(public(site, name) for name in names))
    site.edit(ssh={"authorized_keys": "team.keys"})


def holders(site, text):
    """The names of the test's keys that are in an authorized_keys file."""
    return {path.stem for path in site.directory.glob("*.pub") if path.read_text().split()[1] in text}


def on_hosts(site, lab):
    return [holders(site, host["authorized_keys"]) for host in lab.hosts.values()]


def rotate(site, *more):
    return site("rotate", "ssh-key", *(more or ["--all"]), "--yes")


def assert_watch_is_content(site):
    watched = site("watch", "--once")
    assert (watched.status, set(watched.states.values()), watched.codes) == (0, {"usable"}, {})


def test_a_rotation_in_two_parts(site, pool):
    lab = pool(3)
    make_key(site, "new")
    site.edit(ssh={"key": "new", "previous_key": "key"})
    assert_watch_is_content(site)
    first = site.text("rotate", "ssh-key", "n1", "--yes")
    assert first.status == 0 and "Keep ssh.previous_key" in first.out and "n[2-3]" in first.out
    assert on_hosts(site, lab) == [{"new"}, {"key"}, {"key"}]
    refused = [host["refused_logins"] for host in lab.hosts.values()]
    assert_watch_is_content(site)
    assert [host["refused_logins"] for host in lab.hosts.values()] == refused
    assert "Take ssh.previous_key out" in site.text("rotate", "ssh-key", "--all", "--yes").out
    site.edit(ssh={"previous_key": None})
    assert_watch_is_content(site)
    site.edit(ssh={"key": "key"})
    assert "this site file is out of date" in site("validate", "n1").finding("n1")["message"]


def test_the_team_of_an_install_is_known_without_the_ledger_that_made_it(site, maas):
    lab = maas(1)
    for name in ("ada", "ben", "cy"):
        make_key(site, name)
    set_team(site, "ada", "ben")
    assert site("up").status == 0
    site.delete_ledger()
    # Ada runs it. The key that made the install is not the team's, and `watch` may be using it.
    site.edit(ssh={"key": "ada"})
    assert site("adopt", "--all").status == 0
    set_team(site, "ada", "cy")
    foreseen = site("rotate", "ssh-key", "--dry-run").hosts["n1"]["changes"]
    assert on_hosts(site, lab) == [{"key", "ada", "ben"}]
    result = rotate(site)
    assert (result.status, result.codes) == (0, {"n1": ["ssh-key.unlisted"]})
    added, removed = result.hosts["n1"]["changes"]
    assert added.startswith("added") and "(cy)" in added and removed.startswith("removed") and "(ben)" in removed
    assert foreseen == [added.replace("added", "would add"), removed.replace("removed", "would remove")]
    assert on_hosts(site, lab) == [{"key", "ada", "cy"}]
    set_team(site)
    assert rotate(site).status == 0
    assert on_hosts(site, lab) == [{"key", "ada"}]


def test_bad_input_touches_nothing(site, pool):
    lab = pool(1)
    make_key(site, "new")
    assert "nothing to rotate" in rotate(site).err
    site.edit(ssh={"previous_key": "key"})
    assert "is the same as" in rotate(site).err
    site.edit(ssh={"key": "new"})
    set_team(site, "key")
    assert "still has ssh.previous_key" in rotate(site).err
    site.write("team.keys", public(site, "new")[:40])
    assert "cut short" in rotate(site).err
    set_team(site, "new")
    assert "give --yes" in site("rotate", "ssh-key", "n1").err
    assert on_hosts(site, lab) == [{"key"}]


def test_a_host_that_is_dark_or_another_is_left_and_named(site, pool):
    lab = pool(3)
    make_key(site, "new")
    site.edit(ssh={"key": "new", "previous_key": "key"})
    assert site("power", "off", "n1", "--hard", "--yes").status == 0
    lab("fault", "n2", "new-ssh-key")
    result = rotate(site)
    assert (result.status, result.codes) == (1, {"n1": [NOT_ROTATED], "n2": ["ssh.key-changed"]})
    assert result.json["rotation"]["left"] == ["n1", "n2"]
    assert on_hosts(site, lab) == [{"key"}, {"key"}, {"new"}]


@pytest.mark.slow
def test_a_kill_at_any_point_leaves_every_command_working(site, pool):
    lab = pool(2)
    dice, previous = random.Random(1), "key"
    cues = ["adding ssh.key", "replacing its authorized keys"]
    moments = [(cue, 0) for cue in cues] + [(dice.choice(cues), dice.uniform(0, 0.15)) for _ in range(6)]
    for number, (cue, seconds) in enumerate(moments):
        key, member = f"key{number}", f"member{number}"
        make_key(site, key)
        make_key(site, member)
        site.edit(ssh={"key": key, "previous_key": previous})
        set_team(site, member)
        run = site.start("rotate", "ssh-key", "--all", "--yes")
        assert any(cue in line for line in iter(run.stderr.readline, ""))
        time.sleep(seconds)
        run.send_signal(signal.SIGKILL)
        run.communicate()
        assert_watch_is_content(site)
        assert rotate(site).json["rotation"]["left"] == []
        assert on_hosts(site, lab) == [{key, member}] * 2
        previous = key


class RealHost:
    """OpenSSH's server as the host `real`. In its own view of /etc, its user's home is a folder of the test's."""

    def __init__(self, site, rack, config=""):
        rack(1)
        self.site, here = site, site.directory
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", here / "host-key"], check=True)
        (here / "host-key.pub").unlink()
        self.file = site.write("home/.ssh/authorized_keys", public(site, "key"))
        user = site.spawn("sh", "-c", "echo $(id -u):$(id -g)").communicate()[0].strip()
        site.write("passwd", f"ops:*:{user}::{here}/home:/bin/sh\nsshd:*:100:100::/:/bin/false\n")
        site.write("nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\n")
        site.write(
            "sshd_config",
            f"ListenAddress 127.0.0.1:2222\nHostKey {here}/host-key\nPidFile none\nStrictModes no\n{config}\n",
        )
        log = site.write("sshd.log", "")
        mounts = 'for f in passwd nsswitch.conf; do mount --bind $f /etc/$f || exit; done; exec "$@"'
        sshd = [UNPACKED / "usr/sbin/sshd", "-D", "-f", here / "sshd_config", "-E", log]
        site.spawn("unshare", "--mount", "sh", "-c", mounts, "sh", *sshd)
        wait_for(lambda: "Server listening" in log.read_text())
        site.edit(hosts=[{"name": "real", "address": "127.0.0.1"}], networks=[], ssh={"port": 2222})
        site.edit(timeouts={"ssh": "2m"})
        assert site("adopt", "real").status in (0, 1)

    def admits(self, key):
        options = ["IdentitiesOnly=yes", "IdentityAgent=none", "StrictHostKeyChecking=no", "BatchMode=yes"]
        options = [f"-o{option}" for option in [*options, "UserKnownHostsFile=/dev/null"]]
        return self.site.spawn("ssh", "-F", "none", *options, "-i", key, "-p2222", "ops@127.0.0.1", "true").wait() == 0


def rotation_codes(result):
    return [code for code in result.codes.get("real", []) if code.startswith("ssh")]


def test_openssh_takes_the_new_keys_and_refuses_the_old(site, rack):
    host = RealHost(site, rack)
    lines = {name: make_key(site, name) for name in ("new", "ada", "ben", "guest")}
    by_hand = f'# caf\xe9\ncommand="echo \\"a b\\"",no-pty {lines["guest"]}'.encode("latin-1")
    target = site.write("home/kept-elsewhere", by_hand + f'from="127.0.0.1" {public(site, "key")}'.strip().encode())
    target.chmod(0o640)
    host.file.unlink()
    host.file.symlink_to(target)
    site.edit(ssh={"key": "new", "previous_key": "key"})
    site.write("team.keys", f"{lines['ada'].strip()} $(touch owned) 'x\n{lines['ben']}")
    site.edit(ssh={"authorized_keys": "team.keys"})
    result = rotate(site)
    assert (result.status, rotation_codes(result)) == (0, ["ssh-key.unlisted"])
    assert [key for key in ("key", "new", "ada", "ben", "guest") if not host.admits(key)] == ["key"]
    assert target.read_bytes().startswith(by_hand + b'from="127.0.0.1" ' + lines["new"].rsplit(" ", 1)[0].encode())
    assert host.file.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o640
    assert sorted(path.name for path in target.parent.iterdir()) == [".ssh", "kept-elsewhere"]
    unchanged = target.stat().st_ino
    assert rotate(site).hosts["real"]["changes"] == [] and target.stat().st_ino == unchanged

    # The team's file would let our own key in only from another address.
    site.write("team.keys", f'{lines["ada"]}from="192.0.2.1" {lines["new"]}')
    site.edit(ssh={"previous_key": None})
    assert rotate(site, "real", "--remove-unlisted").status == 0
    assert [key for key in ("new", "ada", "ben", "guest") if host.admits(key)] == ["new", "ada"]


def test_the_old_key_stays_when_openssh_refuses_the_new(site, rack):
    host = RealHost(site, rack, "PubkeyAcceptedAlgorithms ssh-ed25519")
    make_key(site, "new", "-t", "ecdsa")
    site.edit(ssh={"key": "new", "previous_key": "key"})
    result = rotate(site)
    assert (result.status, rotation_codes(result)) == (1, [NOT_ROTATED])
    assert "no key was removed" in result.out and host.admits("key")


def test_a_key_that_openssh_takes_from_a_second_file_is_reported(site, rack):
    host = RealHost(site, rack)
    make_key(site, "new")
    site.write("home/.ssh/authorized_keys2", public(site, "key"))
    site.edit(ssh={"key": "new", "previous_key": "key"})
    for _ in range(2):
        result = rotate(site)
        assert result.json["rotation"]["left"] == ["real"] and "still takes ssh.previous_key" in result.out
    host.file.write_text("")
    assert "takes its keys from somewhere else" in rotate(site).out and host.file.read_text() == ""


def test_an_agent_proves_only_the_key_that_it_holds(site, rack):
    host = RealHost(site, rack)
    make_key(site, "new")
    site.edit(ssh={"key": "new.pub", "previous_key": "key.pub"})

    def with_agent(*keys):
        script = f'ssh-add -q {" ".join(keys)} && exec "$@"'
        return site.finish(
            site.spawn("ssh-agent", "sh", "-c", script, "sh", RACKWAKE, "rotate", "ssh-key", "real", "--yes")
        )

    lacking = with_agent("key")
    assert lacking.status == 2 and "the agent cannot sign" in lacking.err
    assert holders(site, host.file.read_text()) == {"key"}
    assert with_agent("key", "new").status == 0
    assert host.admits("new") and not host.admits("key")
