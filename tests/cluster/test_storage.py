"""`rackwake test storage`, with real fio on hosts that run OpenSSH. A script in front of fio gives a host its fault."""

import json
import shutil
import signal

import pytest

from harness import Site, interrupt, netboot_site, reference, wait_for
from real_hosts import RealHosts

FIO = shutil.which("fio")
MIB = 1 << 20
SMALL = ["--size", "4MiB", "--jobs", "2", "--yes"]
DAMAGE = "printf damaged | dd of={} bs=1 seek=1500000 conv=notrunc status=none"


class Cluster:
    """Four usable hosts, and a directory that they share."""

    def __init__(self, directory):
        self.site = Site(directory)
        self.hosts = RealHosts(self.site, 4)
        assert set(self.site("adopt", "--all").states.values()) == {"usable"}
        self.site.copy_ledger("site.db", "adopted.db")
        self.content, self.tools, self.tests = self.site.content, [], 0

    def reset(self):
        for tool in self.tools:
            tool.unlink(missing_ok=True)
        for name in set(self.hosts.names) - set(self.hosts.running):
            self.hosts.start(name)
        self.site.content = {}
        self.site.edit(**self.content)
        self.site.copy_ledger("adopted.db", "site.db")
        self.tests += 1
        self.path = self.site.write(f"storage{self.tests}/shared/theirs", "kept").parent

    def tool(self, names, tool, script):
        self.tools += [self.hosts.stand_in(name, tool, script) for name in names.split()]

    def fio(self, names, *cases, options=""):
        """Each case is a pattern for fio's arguments, and what to do then. `fio` stands for the real run."""
        branches = "".join(f"{pattern}) {action};;\n" for pattern, action in cases)
        self.tool(names, "fio", f'fio() {{ {FIO} {options} "$@"; }}\ncase "$*" in\n{branches}*) fio "$@";;\nesac')

    def mount(self, name, kind, path, options="rw"):
        self.hosts.as_root(name, "mount", "-t", kind, "-o", options, "own", path)

    def start(self, *more, hosts="n[1-4]"):
        return self.site.start("test", "storage", self.path, hosts, *SMALL, *more)

    def test(self, *more, hosts="n[1-4]"):
        result = self.site.finish(self.start(*more, hosts=hosts))
        self.assert_clean()
        return result

    def leftovers(self):
        files = [path.name for path in self.path.iterdir() if path.name != "theirs"]
        return files + [line for name in self.hosts.running for line in self.hosts.processes(name)]

    def assert_clean(self):
        wait_for(lambda: not self.leftovers(), 60)
        assert (self.path / "theirs").read_text() == "kept"

    def start_and_stall(self, *more):
        """Gives a run in which n2 has written its checkpoint, and its fio goes on until the file `go` is made."""
        wait = f"touch {self.path}/../stalled; until [ -e {self.path}/../go ]; do sleep 0.1; done"
        self.fio("n2", ("*rw=write*checkpoint*", f'fio "$@"; {wait}'))
        run = self.start(*more)
        wait_for((self.path.parent / "stalled").exists, 120)
        return run


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("storage"))
    yield made
    made.site.close()


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.reset()
    return shared_cluster


def faulted(result):
    return [name for name, state in result.states.items() if state != "usable"]


def measured(result):
    return {host["name"]: host for host in result.json["storage"]["hosts"]}


def once(path, action):
    return f'if mkdir {path} 2>/dev/null; then {action}; else fio "$@"; fi'


def test_healthy_hosts_pass_in_a_path_of_any_text_and_write_together_over_one_connection(cluster):
    cluster.path = cluster.site.write(cluster.path / "a:b 'c' \"$HOME\" `touch x` $jobnum \\ é*/theirs", "kept").parent
    other = cluster.path / "rackwake-test-0123456789ab"
    other.mkdir()
    cluster.site.edit(limits={"connections": 1})
    begun = cluster.site.write("begun", "")
    counted = f'echo >>{begun}; fio --rate=1m "$@"; wc -l <{begun} >~/begun'
    cluster.fio("n1 n2 n3 n4", ("*rw=write*checkpoint*", counted))
    result = cluster.site("test", "storage", "n[1-4]", f"{cluster.path}//", *SMALL, "--size", "6MiB")
    other.rmdir()
    cluster.assert_clean()
    assert (result.status, result.codes, faulted(result)) == (0, {}, [])
    storage, hosts = result.json["storage"], measured(result)
    assert (storage["path"], storage["leftovers"], storage["removed"]) == (str(cluster.path), [str(other)], True)
    assert [host["read_from"] for host in hosts.values()] == ["n4", "n1", "n2", "n3"]
    assert all(len(host["alone"]) == len(host["checkpoint"]) == 2 for host in hosts.values())
    assert [int((cluster.hosts.home(name) / "begun").read_text()) for name in hosts] == [4] * 4
    checkpoint = storage["checkpoint"]
    assert (checkpoint["bytes"], checkpoint["verified_bytes"], checkpoint["most_at_once"]) == (24 * MIB, 24 * MIB, 4)
    assert checkpoint["write"] == pytest.approx(24 * MIB / checkpoint["seconds"] / 1e6, abs=0.1)


def test_a_slow_host_and_one_without_the_path_are_named_and_return_once_mended(cluster):
    site = cluster.site
    cluster.fio("n2", options="--rate=1m")
    cluster.mount("n3", "tmpfs", cluster.path.parent)
    result = cluster.test()
    assert (result.status, result.codes) == (1, {"n2": ["test-storage.slow"], "n3": ["test-storage.missing"]})
    assert "it wrote" in result.finding("n2")["message"] and "it read" in result.finding("n2")["message"]
    assert (faulted(result), result.finding("n3")["subject"]) == (["n2", "n3"], str(cluster.path))
    assert "test-storage.slow" in site("repairs").out

    cluster.fio("n2")
    cluster.hosts.as_root("n3", "umount", cluster.path.parent)
    elsewhere = site.write("elsewhere/theirs", "").parent
    assert faulted(site("test", "storage", elsewhere, "n[2-3]", *SMALL)) == ["n2", "n3"]
    shown = site.text("test", "storage", cluster.path, "n[2-3]", *SMALL)
    assert shown.status == 0 and "WRITE ALONE" in shown.out and "Checkpoint: 2 hosts wrote 8.4" in shown.out
    assert faulted(site("status")) == []


def test_a_host_with_its_own_directory_there_is_not_filled_and_one_without_a_result_is_not_passed(cluster):
    cluster.mount("n1", "tmpfs", cluster.path)
    cluster.fio("n1", ("*", f"touch {cluster.path}/../ran"))
    cluster.fio("n4", ("*", "exit 0"))
    result = cluster.test()
    assert result.codes == {"n1": ["test-storage.not-shared"], "n4": ["test-storage.unknown"]}
    assert "tmpfs own" in result.finding("n1")["message"] and "fio gave no result" in result.finding("n4")["message"]
    assert (faulted(result), list(measured(result))) == (["n1"], ["n2", "n3"])
    assert not (cluster.path.parent / "ran").exists()
    assert cluster.hosts.ssh("n1", f"find {cluster.path} /var/tmp -mindepth 1") == ""


@pytest.mark.parametrize("trouble", ["no path", "nothing mounted", "no room", "no fio", "quota"])
def test_what_ails_every_host_is_an_alarm_and_faults_none(cluster, trouble):
    more, words = [], "Too many hosts fail"
    if trouble == "no path":
        shutil.rmtree(cluster.path)
    elif trouble == "nothing mounted":
        words = "is not one directory that most of these hosts share"
        for name in ("n1", "n2", "n3"):
            cluster.mount(name, "tmpfs", cluster.path)
    elif trouble == "no room":
        more, words = ["--size", "16TiB"], "--size can be at most"
    elif trouble == "no fio":
        words = "fewer than two hosts are left"
        cluster.tool("n1 n2 n3", "fio", "exec absent-fio")
    else:
        words = "the user's quota is full"
        cluster.fio("n1 n2 n3", ("*", "fio --name=full --size=1M --filename=/dev/full --rw=write --output-format=json"))
    result = cluster.site.finish(cluster.start(*more, hosts="n[1-3]"))
    assert (result.status, faulted(result), measured(result)) == (1, [], {})
    assert words in "".join(result.json["alarms"])
    assert [path.name for path in cluster.path.parent.glob("shared/*")] == ([] if trouble == "no path" else ["theirs"])


def test_hosts_that_are_all_below_the_profile_are_not_faulted_but_one_is(cluster):
    cluster.site.edit(profiles={"p": {"expect": {"tests": {"write": 10**7}}}})
    result = cluster.test(hosts="n[1-2]")
    assert (result.status, faulted(result)) == (1, [])
    assert "expect.tests.write asks too much" in "".join(result.json["alarms"])

    hosts = [{**host, "profile": host["name"]} for host in cluster.site.content["hosts"]]
    cluster.site.edit(hosts=hosts, profiles={host["name"]: {"expect": {"tests": {"read": 6}}} for host in hosts})
    cluster.fio("n2", ("*rw=read*alone.2*", 'fio --rate=1m "$@"'))
    finding = cluster.test(hosts="n[1-2]").finding("n2")
    assert (finding["code"], finding["expected"]) == ("test-storage.slow", "6.0 MB/s")


def test_a_slow_moment_or_one_error_convicts_nobody(cluster):
    cluster.fio("n1", ("*size=2M*alone*", once(cluster.path.parent / "slow", 'fio --rate=1m "$@"')))
    broken = "fio --name=x --size=1M --filename=/proc/version --rw=write --output-format=json"
    cluster.fio("n3", ("*size=2M*alone*", once(cluster.path.parent / "error", broken)))
    result = cluster.test(hosts="n[1-3]")
    assert (result.status, result.codes, faulted(result)) == (0, {"n3": ["test-storage.unsteady"]}, [])
    assert "measuring the slow hosts again" in result.err


def test_storage_that_turns_slow_midway_convicts_nobody(cluster):
    busy = cluster.path.parent / "busy"
    slow = 'fio --rate=1m "$@"'
    cluster.fio("n1 n2", ("*size=2M*alone*", f'if [ -e {busy} ]; then {slow}; else fio "$@"; fi'))
    cluster.fio("n3", ("*size=2M*alone*", f"touch {busy}; {slow}"))
    result = cluster.test(hosts="n[1-3]")
    assert (result.codes, faulted(result)) == ({"n3": ["test-storage.unknown"]}, [])
    assert "the storage is slow or busy" in "".join(result.json["alarms"])


def test_a_checkpoint_that_runs_out_of_time_is_counted_and_verified_as_far_as_it_came(cluster):
    cluster.fio("n1 n2", ("*rw=write*checkpoint*", 'fio --rate=4m "$@"'))
    result = cluster.test("--size", "64MiB", "--duration", "2s", hosts="n[1-2]")
    checkpoint = result.json["storage"]["checkpoint"]
    assert (result.status, result.codes) == (0, {})
    assert 0 < checkpoint["verified_bytes"] <= checkpoint["bytes"] < 128 * MIB


def test_wrong_data_is_laid_on_the_writer_or_the_reader(cluster):
    cluster.fio("n1", ("*rw=write*checkpoint*", f'fio "$@"; {DAMAGE.format("checkpoint.2")}'))
    copied = f"cp checkpoint.* /var/tmp; cd /var/tmp; {DAMAGE.format('checkpoint.1')}"
    cluster.fio("n3", ("*rw=read*checkpoint*", f'{copied}; fio "$@"; s=$?; rm checkpoint.*; exit $s'))
    result = cluster.test()
    assert result.codes == {"n1": ["test-storage.writes-wrong"], "n3": ["test-storage.reads-wrong"]}
    assert "verify failed at file checkpoint.2 offset 1048576" in result.finding("n1")["message"]


def test_a_file_that_is_cut_short_once_is_an_alarm_and_no_fault(cluster):
    cut = once(cluster.path.parent / "cut", 'fio "$@"; truncate -s 1M checkpoint.1')
    cluster.fio("n1", ("*rw=write*checkpoint*", cut))
    result = cluster.test(hosts="n[1-2]")
    assert (result.status, result.codes, faulted(result)) == (1, {"n1": ["test-storage.unknown"]}, [])
    assert f"the files hold {3 * MIB} bytes, and {4 * MIB} were written" in "".join(result.json["alarms"])


@pytest.mark.slow
def test_a_mount_that_hangs_and_one_that_is_read_only(cluster):
    cluster.site.edit(timeouts={"probe": "10s"})
    cluster.tool("n1", "stat", f'case "$*" in *{cluster.path}*) sleep 1000;; esac; exec /usr/bin/stat "$@"')
    cluster.hosts.as_root("n4", "mount", "--bind", "-o", "ro", cluster.path, cluster.path)
    result = cluster.test()
    assert result.codes == {"n1": ["test-storage.hung"], "n4": ["test-storage.io-error"]}
    assert "Read-only file system" in result.finding("n4")["message"]


def test_a_file_system_without_direct_io_is_tested_and_that_is_said(site):
    site.write("memory/theirs", "")
    hosts = RealHosts(site, 2)
    hosts.run("mount", "-t", "ramfs", "ram", "memory")
    for name in hosts.names:
        hosts.stop(name)
        hosts.start(name)
    # ramfs reports no free space.
    hosts.stand_in(
        None, "stat", 'case "$*" in *free_blocks*) echo free_blocks=9999;; *) exec /usr/bin/stat "$@";; esac'
    )
    assert site("adopt", "--all").status == 0
    result = site.text("test", "storage", site.directory / "memory", "--all", *SMALL)
    assert result.status == 0 and "refuses direct I/O on n[1-2]" in result.out and "verified 8.4" in result.out


def test_a_host_that_is_lost_midway_is_named_and_its_files_are_removed(cluster):
    run = cluster.start_and_stall()
    cluster.hosts.stop("n2")
    result = cluster.site.finish(run)
    cluster.assert_clean()
    assert (list(result.codes), faulted(result)) == (["n2"], ["n2"])
    assert "test-storage.unknown" in result.codes["n2"]
    assert result.json["storage"]["checkpoint"]["verified_bytes"] == 12 * MIB


def test_ctrl_c_leaves_nothing_and_gives_the_hosts_back(cluster):
    result = interrupt(cluster.site, cluster.start_and_stall())
    cluster.assert_clean()
    assert (result.status, result.json["tested"], faulted(cluster.site("status"))) == (1, False, [])


@pytest.mark.slow
def test_after_a_kill_the_hosts_stop_and_remove_the_directory_by_themselves(cluster):
    cluster.site.edit(timeouts={"ssh": "5s"})
    run = cluster.start_and_stall()
    assert cluster.leftovers()
    interrupt(cluster.site, run, signal.SIGKILL)
    cluster.assert_clean()


def test_the_recorded_hosts_have_their_recorded_rates_and_the_slow_one_is_named(cluster):
    """The recording is of fio's client, so each host is given its own row as a plain fio would print it."""
    text = reference("cluster/samples/fio/one-slow-host.txt").read_text()
    noise, report = text[: text.index("{")], json.loads(text[text.index("{") :])
    rows = {row["hostname"]: row for row in report["client_stats"] if row["jobname"] != "All clients"}
    for number in (1, 2, 3):
        row = rows[f"gpu00{number}"]
        printed = noise + json.dumps({"jobs": [{**row, "read": row["write"]}]}, indent=1)
        file = cluster.site.write(f"recorded{number}", printed)
        cluster.fio(f"n{number}", ("*", f'fio "$@" >/dev/null; cat {file}'))
    result = cluster.test(hosts="n[1-3]")
    assert (result.codes, result.finding("n2")["seen"]) == ({"n2": ["test-storage.slow"]}, "4.8 MB/s")
    (everyone,) = [row["write"] for row in report["client_stats"] if row["jobname"] == "All clients"]
    checkpoint = result.json["storage"]["checkpoint"]
    assert checkpoint["bytes"] == everyone["io_bytes"]
    assert 0 <= checkpoint["seconds"] - everyone["runtime"] / 1000 <= checkpoint["last_start"] + 0.01


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["shared", "n[1-2]"], "PATH is absolute"),
        (["/a", "/b", "n[1-2]"], "give one path"),
        (["/a\nb", "n[1-2]"], "no control characters"),
        (["/a", "n1"], "needs at least 2 hosts"),
        (["/a", "n[1-2]", "--size", "4k"], "--size takes"),
        (["/a", "n[1-2]", "--jobs", "0"], "--jobs takes"),
        (["/a", "n[1-2]", "--duration", "soon"], "--duration takes"),
    ],
)
def test_bad_arguments_are_refused(site, arguments, words):
    netboot_site(site, 2)
    result = site.text("test", "storage", *arguments, "--yes")
    assert result.status == 2 and words in result.err
