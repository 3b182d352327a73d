"""`exec`, against OpenSSH's own server inside the lab. One server answers for all the hosts, at their addresses."""

import os
import shutil
import signal
import sqlite3
import subprocess

import pytest

from harness import RACKWAKE, UNPACKED, interrupt, wait_for

RULE = "-" * 15
NUMBER = "set -- $SSH_CONNECTION; n=${3##*.}; "


class Fleet:
    """The hosts n1 to n5 are adopted in the lab, and then moved to the server. The ledger has its key for them."""

    def __init__(self, site):
        self.site, here = site, site.directory
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", here / "host-key"], check=True)
        listens = "".join(f"ListenAddress 127.0.1.{i}:2222\n" for i in range(1, 6))
        site.write(
            "sshd_config",
            f"{listens}HostKey {here}/host-key\nAuthorizedKeysFile {here}/key.pub\nPidFile none\nStrictModes no\n"
            "LogLevel VERBOSE\n",
        )
        site.write("sshd.log", "")
        # The user who runs the tests may be locked, and may have no shell.
        site.write("nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\n")
        site.write("passwd", f"ops:*:1000:1000::{here}:/bin/sh\n")
        mounts = 'mount --bind nsswitch.conf /etc/nsswitch.conf && mount --bind passwd /etc/passwd && exec "$@"'
        as_ops = ["unshare", "--map-user=1000", "--map-group=1000"]
        server = [UNPACKED / "usr/sbin/sshd", "-D", "-f", here / "sshd_config", "-E", here / "sshd.log"]
        site.spawn("unshare", "--map-root-user", "--mount", "sh", "-c", mounts, "sh", *as_ops, *server)
        wait_for(lambda: self.count("Server listening") == 5)
        hosts = [{**host, "address": f"127.0.1.{i}"} for i, host in enumerate(site.content["hosts"], 1)]
        site.edit(hosts=hosts, networks=[{"subnet": "127.0.1.0/24"}], ssh={"port": 2222})
        self.bind(" ".join((here / "host-key.pub").read_text().split()[:2]))

    def bind(self, key, names="*"):
        with sqlite3.connect(self.site.directory / "site.db") as ledger:
            ledger.execute("UPDATE hosts SET ssh_key = ? WHERE name GLOB ?", (key, names))

    def count(self, words):
        return (self.site.directory / "sshd.log").read_text().count(words)

    def json(self, *arguments):
        return self.site.text("exec", "--json", *arguments)


@pytest.fixture
def fleet(site, pool):
    pool(5)
    return Fleet(site)


def dump(site):
    with sqlite3.connect(site.directory / "site.db") as ledger:
        return list(ledger.iterdump())


def test_equal_output_is_folded_and_the_ledger_is_left_alone(site, fleet):
    before = dump(site)
    script = NUMBER + "case $n in 1) echo odd;; 3) echo gone >&2; exit 3;; *) printf 'a\\tb\\n\\nc';; esac"
    script += "; [ $n != 4 ] || echo"
    result = site.text("exec", "--all", "--", script)
    assert result.out.splitlines() == [RULE, "n[2,4-5] (3)", RULE, "a\tb", "", "c", RULE, "n1", RULE, "odd"]
    assert (result.status, result.err) == (1, "n3: gone\nrackwake: n3: exited with status 3\n")
    assert fleet.json("n[1,3]", "--", script).json == {
        "hosts": [
            {"name": "n1", "status": 0, "stdout": "odd\n", "stderr": ""},
            {"name": "n3", "status": 3, "stdout": "", "stderr": "gone\n"},
        ]
    }
    quiet = site.text("exec", "--all", "--", "cat")
    assert (quiet.status, quiet.out, quiet.err, dump(site)) == (0, "", "", before)


def test_through_a_jump_host(site, fleet):
    here = site.directory
    site.write("known_hosts", "[127.0.1.5]:2222 " + (here / "host-key.pub").read_text())
    site.write("ssh_config", f"Port 2222\nUserKnownHostsFile {here}/known_hosts\nIdentityAgent none\n")
    site.write("bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {here}/ssh_config "$@"\n').chmod(0o755)
    site.edit(ssh={"jump": "ops@127.0.1.5"})
    path = f"PATH={here}/bin:{os.environ['PATH']}"
    result = site.finish(site.spawn("env", path, RACKWAKE, "exec", "n[1-2]", "--", "echo", "hello"))
    assert (result.out.splitlines(), fleet.count("Accepted publickey")) == ([RULE, "n[1-2] (2)", RULE, "hello"], 3)


def test_the_hosts_run_at_once(site, fleet):
    meet = NUMBER + "touch came$n; until [ $(ls came? | wc -l) = 5 ]; do sleep 0.1; done"
    assert site.text("exec", "--all", "--timeout", "60s", "--", meet).status == 0


def test_words_after_the_dashes_are_the_commands_own_and_arrive_as_they_are(site, fleet):
    words = ["--json", "--all", "--help", "--", "-f", "a  b", "$HOME", "it's", "", "; touch no", "é"]
    result = site.text("exec", "n1", "--", "printf", "[%s]", *words)
    assert result.out.splitlines() == [RULE, "n1", RULE, "".join(f"[{word}]" for word in words)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-- true", "name the hosts, or give --all"),
        ("--rack r1 -- true", "name the hosts, or give --all"),
        ("n1 true", "usage: rackwake exec HOSTS -- COMMAND"),
        ("n1 --", "usage: rackwake exec HOSTS -- COMMAND"),
        ("n9 -- true", "the site has no host 'n9'"),
        ("n1 --timeout 0 -- true", "--timeout takes"),
        ("n1 --max-output 1TB -- true", "--max-output takes"),
        ("n1 -- true", "there is no ledger"),
    ],
)
def test_bad_usage(site, arguments, words):
    site.edit(version=1, hosts=[{"name": "n1", "rack": "r1", "address": "127.0.1.1"}])
    result = site.text("exec", *arguments.split())
    assert result.status == 2 and words in result.err


def test_a_host_whose_key_is_another_or_unknown_gets_no_login(site, fleet):
    fleet.bind(" ".join((site.directory / "key.pub").read_text().split()[:2]), "n1")
    fleet.bind(None, "n2")
    hosts = site.content["hosts"]
    site.edit(hosts=[*hosts[:2], {**hosts[2], "address": "127.0.1.9"}, *hosts[3:]])
    result = fleet.json("n[1-4]", "--", NUMBER + "touch ran$n")
    errors = [host.get("error") for host in result.json["hosts"]]
    assert errors[0].startswith("not run: the host key is SHA256:") and "has no host key" in errors[1]
    assert (errors[2:], result.status) == (["not run: no SSH at port 2222: Connection refused", None], 1)
    assert ([path.name for path in site.directory.glob("ran?")], fleet.count("Accepted publickey")) == (["ran4"], 1)


def test_output_is_only_text_on_a_terminal(site, fleet):
    script = NUMBER + r"""show() { printf "\033]0;x\007\r\000\37$n\342\200\256\n"; }; show; show >&2"""
    result = site.text("exec", "n[1-2]", "--", script)
    shown = [rf"\x1b]0;x\x07\x0d\x00\x{byte}\u202e" for byte in ("f9", "fa")]
    assert result.out.splitlines() == [RULE, "n1", RULE, shown[0], RULE, "n2", RULE, shown[1]]
    assert result.err.splitlines() == [f"n1: {shown[0]}", f"n2: {shown[1]}"]


def test_too_much_output_is_cut_and_the_command_still_runs_to_its_end(site, fleet):
    result = fleet.json("n1", "--max-output", "1KiB", "--", "yes | head -c 20000000 && yes | head -c 5000000 >&2")
    kept = "y\n" * 512
    assert result.hosts["n1"] == {"name": "n1", "status": 0, "stdout": kept, "stderr": kept, "truncated": True}
    assert result.status == 1


def test_a_command_that_is_killed_or_loses_its_connection_has_no_status(fleet):
    result = fleet.json("n[1-2]", "--", NUMBER + "if [ $n = 1 ]; then kill -KILL $$; else kill -KILL $PPID; fi")
    assert [(host.get("status"), host["error"]) for host in result.json["hosts"]] == [
        (None, "ended by the signal KILL"),
        (None, "the connection broke before the command had ended"),
    ]
    assert result.status == 1


def test_the_timeout_ends_a_command_that_sleeps_floods_or_has_closed_its_output(site, fleet):
    script = """case $n in
        1) trap 'touch ended; exit' TERM; echo begun; sleep 600 & wait;;
        2) yes;;
        3) exec sleep 600 >&- 2>&-;;
    esac"""
    result = fleet.json("n[1-3]", "--timeout", "3s", "--max-output", "10", "--", NUMBER + script)
    assert [host["error"] for host in result.json["hosts"]] == ["timed out after 3s"] * 3
    assert (result.status, result.hosts["n1"]["stdout"]) == (1, "begun\n")
    wait_for((site.directory / "ended").exists)


def test_ctrl_c_ends_the_command_and_says_where_it_never_ran(site, fleet):
    site.edit(limits={"connections": 1})
    script = "trap 'touch ended; exit' TERM; echo x >>begun; sleep 600 & wait"
    run = site.spawn(RACKWAKE, "exec", "n[1-3]", "--", script)
    wait_for((site.directory / "begun").exists)
    result = interrupt(site, run, signal.SIGINT)
    assert result.status == 1
    assert "rackwake: n1: interrupted" in result.err and "rackwake: n[2-3]: not run: interrupted" in result.err
    wait_for((site.directory / "ended").exists)
    assert (site.directory / "begun").read_text() == "x\n"
